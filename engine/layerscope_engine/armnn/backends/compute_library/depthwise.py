"""What both backends ask of a depthwise convolution."""

from layerscope_engine.layers import NCHW, NHWC, DepthwiseConvolution2d
from layerscope_engine.support import Rule
from layerscope_engine.support.rules import CRASHES, Found

from .convolution import Convolution

LAYOUT = Rule(
    "acl.depthwise.layout",
    must="The data layout must be NHWC or NCHW; Arm NN throws on another.",
    got="It is {layout}.",
    source="WorkloadUtils.cpp",
    effect=CRASHES,
    subject="descriptor.data_layout",
)
RANK = Rule(
    "acl.depthwise.rank",
    must="The {subject} must have 4 dimensions; Arm NN throws when it works out the depth multiplier.",
    got="The shape is {shape}.",
    advice="Weights are [1, height, width, channels × multiplier] in either layout.",
    source="WorkloadUtils.cpp",
    effect=CRASHES,
)
MULTIPLIER = Rule(
    "acl.depthwise.multiplier",
    must="The last dimension of the weights must be a whole multiple of the input's {channels} channels.",
    got="The weights are {shape}.",
    advice="Weights are [1, height, width, channels × multiplier] in either layout.",
    source="CpuDepthwiseConv2dNativeKernel.cpp",
    subject="weights",
    summary="The last dimension of the weights must be a whole multiple of the input's channels.",
)


def convertible(layer: DepthwiseConvolution2d) -> Found:
    """Whether Arm NN gets as far as asking Compute Library."""
    layout, source, weights = layer.descriptor.data_layout, layer.input, layer.weights
    if layout is not NHWC and layout is not NCHW:
        return (LAYOUT(layout=layout),)
    found: Found = ()
    if weights.rank < 4 or (layout is NCHW and weights.rank > 4):
        found += (RANK("weights", shape=weights.shape),)
    if source.rank < (4 if layout is NHWC else 2):
        found += (RANK("input", shape=source.shape),)
    return found


class Depthwise(Convolution):
    """For a `convertible` layer. `seen` is the weights' last dimension, and `filters` the channels that come out."""

    __slots__ = ()

    def __init__(self, layer: DepthwiseConvolution2d) -> None:
        super().__init__(layer)
        self.kernel, self.seen = (self.filter[2], self.filter[1]), self.filter[0]
        channels = layer.input.shape[3 if self.layout is NHWC else 1]
        self.filters = self.channels * (layer.weights.shape[3] // channels) if channels else 0

    @property
    def is_pointwise(self) -> bool:
        return False

    def whole_multiplier(self) -> Found:
        if self.filters == self.seen != 0:
            return ()
        return (MULTIPLIER(channels=self.channels, shape=self.layer.weights.shape),)

    def output_shape(self) -> Found:
        """Silent where there is no multiplier to work it out from."""
        return self.has_output(self.shaped(self.convolved, self.filters)) if self.filters else ()
