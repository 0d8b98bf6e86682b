"""The geometry of a convolution as Compute Library reads it, and the conditions on it that both backends set."""

from layerscope_engine.layers import NHWC, Convolution2d, DataLayout, DepthwiseConvolution2d, TransposeConvolution2d
from layerscope_engine.support import Finding, Rule, Tag
from layerscope_engine.support.rules import Found
from layerscope_engine.tensors import Shape, TensorInfo

from ..conditions import ungrouping
from .matching import IMAGE_AXES
from .tensors import dims, is_empty, user_shape

Pair = tuple[int, int]
Pads = tuple[Pair, Pair]
"""Top and bottom, then left and right."""

NO_PADS: Pads = ((0, 0), (0, 0))
_INT32_MAX = 2**31 - 1

# Layers of well-known networks, whose method is fixed: sides, kernel, channels, filters, strides, padding.
ALEXNET = ((27, 27), (5, 5), 48, 128, (1, 1), ((2, 2), (2, 2)))
VGG = ((224, 224), (3, 3), 3, 64, (1, 1), ((1, 1), (1, 1)))
MOBILENETS = (
    ((224, 224), (3, 3), 3, 32, (2, 2), ((0, 1), (0, 1))),
    ((160, 160), (3, 3), 3, 24, (2, 2), ((0, 1), (0, 1))),
)

GROUPED = Rule(
    "acl.convolution.grouped",
    must="Arm NN has no grouped convolution: each filter must span all {channels} input channels.",
    got="This is a grouped convolution ({groups} groups): each filter spans {seen}.",
    advice="{remedy}",
    source="CpuGemmConv2d.cpp",
    subject="weights",
    general_advice="Split it into a convolution for each group, or use a depthwise convolution where it is one.",
    summary="Arm NN has no grouped convolution: each filter must span all input channels.",
)
CHANNELS = Rule(
    "acl.convolution.channels",
    must="Each filter must span the input's {channels} channels.",
    got="The weights, {shape} in {layout}, span {seen}.",
    advice="Check the data layout, and the order of the weights' dimensions.",
    source="CpuGemmConv2d.cpp",
    subject="weights",
    summary="Each filter must span the input's channels.",
)
ZERO_DILATION = Rule(
    "acl.convolution.zero-dilation",
    must="A dilation must be at least 1.",
    got="The dilations are {dilations}.",
    advice="Use 1 for an undilated kernel.",
    source="CpuIm2ColKernel.cpp",
)
ZERO_STRIDE = Rule(
    "acl.convolution.zero-stride",
    must="A stride must be at least 1.",
    got="The strides are {strides}.",
    source="Utils.cpp",
)
KERNEL_TOO_LARGE = Rule(
    "acl.convolution.kernel-exceeds-input",
    must="The kernel must fit inside the padded input.",
    got="It spans {reach}, and the padded input is {padded}.",
    advice="Pad the input more.",
    source="CpuIm2ColKernel.cpp",
    subject="weights",
)
PADDED_POINTWISE = Rule(
    "acl.convolution.padded-pointwise",
    must="An NHWC convolution with a 1×1 kernel and stride 1 cannot pad: its output must keep the input's {sides}.",
    got="The padding makes it {padded}.",
    advice="Move the padding into a Pad layer before the convolution.",
    source="CpuGemmConv2d.cpp",
    subject="descriptor.pad_left",
    tags=Tag.PADDING,
    summary="An NHWC convolution with a 1×1 kernel and stride 1 cannot pad.",
)
OUTPUT_SHAPE = Rule(
    "acl.convolution.output-shape",
    must="The output must have the shape {wanted}, which follows from the input, the kernel, the strides and the "
    "padding.",
    got="It is {shape}.",
    source="ShapeCalculator.h",
    subject="output",
    tags=Tag.SHAPE,
    summary="The output must have the shape that follows from the input, the kernel, the strides and the padding.",
)


def _positions(side: int, reach: int, stride: int) -> int:
    """How often a window fits along a padded side: at least once. A stride of 0 divides a float by zero."""
    if side <= reach:
        return 1
    return (side - reach) // stride + 1 if stride else _INT32_MAX


class Convolution:
    """A two-dimensional convolution. Pairs are (height, width); `source`, `filter` and `result` are `dims`."""

    __slots__ = (
        "axes", "biases", "channels", "dilations", "filter", "filters", "kernel", "layer", "layout", "pads", "result",
        "seen", "sides", "source", "strides",
    )  # fmt: skip

    def __init__(self, layer: Convolution2d | DepthwiseConvolution2d | TransposeConvolution2d) -> None:
        d = layer.descriptor
        self.layer = layer
        self.biases: TensorInfo | None = layer.biases if d.bias_enabled else None
        self.layout: DataLayout = d.data_layout
        self.axes = x, y, c, n = IMAGE_AXES[d.data_layout]
        self.source = source = dims(layer.input)
        self.filter = weights = dims(layer.weights)
        self.result = dims(layer.output)
        self.sides: Pair = source[y], source[x]
        self.channels = source[c]
        self.kernel: Pair = weights[y], weights[x]
        self.seen, self.filters = weights[c], weights[n]
        """The channels that a filter spans, and the number of filters."""
        self.strides: Pair = d.stride_y, d.stride_x
        self.pads: Pads = (d.pad_top, d.pad_bottom), (d.pad_left, d.pad_right)
        self.dilations: Pair = (1, 1)
        if not isinstance(layer, TransposeConvolution2d):
            self.dilations = layer.descriptor.dilation_y, layer.descriptor.dilation_x

    @property
    def signature(self) -> tuple[object, ...]:
        return self.sides, self.kernel, self.seen, self.filters, self.strides, self.pads

    @property
    def padded(self) -> Pair:
        (top, bottom), (left, right) = self.pads
        return self.sides[0] + top + bottom, self.sides[1] + left + right

    @property
    def reach(self) -> Pair:
        """What the dilated kernel spans."""
        (height, width), (down, across) = self.kernel, self.dilations
        return (height - 1) * down + 1, (width - 1) * across + 1

    @property
    def convolved(self) -> Pair:
        (height, width), (rows, columns) = self.padded, self.reach
        return _positions(height, rows, self.strides[0]), _positions(width, columns, self.strides[1])

    @property
    def is_pointwise(self) -> bool:
        """Whether the input is multiplied as it lies, so that padding is ignored."""
        return self.layout is NHWC and self.kernel == (1, 1) and self.strides == (1, 1)

    def shaped(self, sides: Pair, channels: int) -> Shape:
        """The input's `dims` with other sides and channels."""
        sizes, (x, y, c, _) = list(self.source), self.axes
        sizes[y], sizes[x], sizes[c] = *sides, channels
        return tuple(sizes)

    def same_channels(self) -> Found:
        if self.seen == self.channels:
            return ()
        layer = self.layer
        if isinstance(layer, Convolution2d) and layer.groups > 1:
            return (GROUPED(channels=self.channels, groups=layer.groups, seen=self.seen, remedy=ungrouping(layer)),)
        return (CHANNELS(channels=self.channels, shape=layer.weights.shape, layout=self.layout, seen=self.seen),)

    def positive_dilations(self) -> Found:
        if 0 not in self.dilations:
            return ()
        return (ZERO_DILATION(f"descriptor.dilation_{'yx'[self.dilations.index(0)]}", dilations=list(self.dilations)),)

    def positive_strides(self) -> Found:
        if 0 not in self.strides:
            return ()
        return (ZERO_STRIDE(f"descriptor.stride_{'yx'[self.strides.index(0)]}", strides=list(self.strides)),)

    def fits(self, reach: Pair) -> Found:
        padded = self.padded
        return (
            () if reach[0] <= padded[0] and reach[1] <= padded[1] else (KERNEL_TOO_LARGE(reach=reach, padded=padded),)
        )

    def patches(self) -> Found:
        """What cutting the input into patches asks for. It overlooks the dilation when it fits the kernel."""
        return () if self.is_pointwise else self.positive_dilations() + self.fits(self.kernel)

    def has_output(self, wanted: Shape) -> Found:
        return () if self.result == wanted or is_empty(self.layer.output) else (self.wrong_output(wanted),)

    def wrong_output(self, wanted: Shape) -> Finding:
        """The cause of an output that is not the one wanted."""
        for finding in self.positive_strides():
            return finding
        output = self.layer.output
        if (
            self.is_pointwise
            and self.pads != NO_PADS
            and self.result == self.shaped(self.padded, self.filters) != wanted
        ):
            return PADDED_POINTWISE(sides=self.sides, padded=self.padded)
        return OUTPUT_SHAPE(wanted=user_shape(wanted, min(self.layer.input.rank, 4)), shape=output.shape)
