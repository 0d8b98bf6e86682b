"""What the workloads of layers without weights demand of ranks, sizes and descriptors."""

from layerscope_engine import layers
from layerscope_engine.armnn import releases
from layerscope_engine.layers import NCHW, NHWC, Layer
from layerscope_engine.layers.common import Binary, Unary
from layerscope_engine.layers.elementwise import OLDER_BINARY
from layerscope_engine.support import Target
from layerscope_engine.support.rules import Findings, Found
from layerscope_engine.tensors import F32, Shape, TensorInfo

from .registry import failure, load_checks, require, same_quantisation

UNEQUAL_RANKS = failure(
    "unequal-ranks",
    "To load, both inputs of {kind} must have as many dimensions: Optimize() evens them out only for arithmetic.",
    "They are {first} and {second}.",
    advice="Reshape {subject} to {wanted}.",
    general_advice="Reshape the input of lower rank, adding leading dimensions of 1.",
    endings=releases.UNEQUAL_RANKS,
)
SCALAR_OPERAND = failure(
    "scalar-operand",
    "To load, an operand of {kind} cannot be a scalar: Optimize() throws when it reads the shape.",
    "The {subject} is one.",
    advice="Give it the shape [1].",
    source="Tensor.cpp",
)
VOLUME_LAYOUT = failure(
    "layout",
    "To load, the layout of {kind} must be NHWC or NCHW.",
    "It is {layout}.",
    source="DataLayoutIndexed.cpp",
    subject="descriptor.data_layout",
)
FOLDED_TO_HALF = failure(
    "constant-dequantize",
    "To load, Dequantize of a constant must give Float32: Optimize() folds it into a Float32 constant.",
    "The output is {dtype}.",
    source="ConvertConstDequantisationLayersToConstLayers.hpp",
    subject="output",
)
RANK_ABOVE_FOUR = failure(
    "rank-above-four",
    "To load, the {subject} can have at most 4 dimensions.",
    "It has 5: {shape}.",
    advice="Merge two neighbouring dimensions with a reshape.",
)
BOTH_RESIZE_MODES = failure(
    "resize-modes",
    "To load, a Resize can set align_corners or half_pixel_centers, not both.",
    "Both are set.",
    advice="Clear one of them.",
    source="ResizeLayer.cpp",
    subject="descriptor.align_corners",
)
OUTSIDE_INPUT = failure(
    "view-outside-input",
    "To load, each view must have a start for every dimension and lie inside the input, {whole}.",
    "One of {shape} starts at [{start}].",
)
ORIGIN_COUNT = failure(
    "view-count",
    "To load, a Splitter needs an origin for each of its {wanted} outputs.",
    "It has {count}.",
    subject="descriptor.view_origins",
)
CONCAT_AXIS = failure(
    "concat-axis",
    "To load, the axis must be one of the output's {rank} dimensions.",
    "It is {axis}.",
    subject="descriptor.concat_axis",
)
FILL_SHAPE = failure(
    "fill-dimensions",
    "To load, the input must list one size for each of the output's {rank} dimensions.",
    "Its shape is {shape}.",
    source="FillLayer.cpp",
    subject="input",
)
STATISTICS_DIFFER = failure(
    "batch-normalization-vectors",
    "To load, mean, var, beta and gamma must be vectors of one length.",
    "The {subject} is {shape} and the mean is {mean}.",
)
OVERLAP_THRESHOLD = failure(
    "detection-threshold",
    "To load, nms_iou_threshold must be above 0 and at most 1.",
    "It is {value}.",
    subject="descriptor.nms_iou_threshold",
)
CLASS_COUNT = failure(
    "detection-classes",
    "To load, the scores need a column for the background and one for each of the {classes} classes.",
    "They have {columns}.",
    subject="scores",
)

IMAGES = (
    layers.BatchToSpaceNd, layers.Convolution2d, layers.DepthToSpace, layers.DepthwiseConvolution2d, layers.Pooling2d,
    layers.Resize, layers.SpaceToBatchNd, layers.SpaceToDepth, layers.TransposeConvolution2d,
)  # fmt: skip
"""The layer types whose output shape follows from a layout of 4 dimensions."""


@load_checks(*IMAGES)
def image_layout(layer: Layer, target: Target) -> Found:
    layout = layer.descriptor.__dict__["data_layout"]
    return () if layout is NHWC or layout is NCHW else (VOLUME_LAYOUT(kind=layer.kind, layout=layout),)


@load_checks(layers.Comparison, layers.ElementwiseBinary, *OLDER_BINARY)
def no_scalars(layer: Binary, target: Target) -> Found:
    if layer.input0.rank and layer.input1.rank:
        return ()
    return (SCALAR_OPERAND("input1" if layer.input0.rank else "input0", kind=layer.kind),)


@load_checks(layers.Prelu)
def prelu(layer: layers.Prelu, target: Target) -> Found:
    """A scalar passes unless it has to be reshaped to the other operand's rank."""
    low, high = sorted((layer.input.rank, layer.alpha.rank))
    return () if low or high < 2 else (SCALAR_OPERAND("alpha" if layer.input.rank else "input", kind=layer.kind),)


@load_checks(layers.Dequantize)
def folded(layer: layers.Dequantize, target: Target) -> Found:
    return (FOLDED_TO_HALF(dtype=layer.output.dtype),) if layer.input.constant and layer.output.dtype is not F32 else ()


def _at_most_four(tensor: TensorInfo, name: str) -> Found:
    return () if tensor.rank <= 4 else (RANK_ABOVE_FOUR(name, shape=tensor.shape),)


@load_checks(layers.InstanceNormalization, layers.L2Normalization, layers.Mean, layers.Reduce, layers.Slice)
def up_to_four(layer: Unary, target: Target) -> Found:
    return _at_most_four(layer.input, "input")


@load_checks(layers.StridedSlice)
def strided_slice(layer: layers.StridedSlice, target: Target) -> Found:
    return _at_most_four(layer.input, "input") + same_quantisation(layer.output, "output", layer.input)


@load_checks(layers.ReverseV2)
def reverse(layer: layers.ReverseV2, target: Target) -> Found:
    axes = require.rank_is(layer.input1, "input1", 1) if layer.input1.rank > (layer.input0.rank or 1) else ()
    return _at_most_four(layer.input0, "input0") + axes


@load_checks(layers.Comparison, layers.LogicalBinary)
def equal_ranks(layer: Binary, target: Target) -> Found:
    first, second = layer.input0, layer.input1
    if (first.rank or 1) == (second.rank or 1):
        return ()
    name, shorter = ("input0", first) if first.rank < second.rank else ("input1", second)
    wanted = (1,) * abs(first.rank - second.rank) + shorter.shape
    return (UNEQUAL_RANKS(name, kind=layer.kind, first=first.shape, second=second.shape, wanted=wanted),)


@load_checks(layers.Reshape)
def reshape(layer: layers.Reshape, target: Target) -> Found:
    return require.same_size(layer.output, layer.input)


@load_checks(layers.Resize)
def resize(layer: layers.Resize, target: Target) -> Found:
    return (BOTH_RESIZE_MODES(),) if layer.descriptor.align_corners and layer.descriptor.half_pixel_centers else ()


def lies_inside(start: Shape, shape: Shape, whole: Shape) -> bool:
    whole = whole or (1,)
    return len(start) == len(whole) and all(map(int.__le__, map(int.__add__, start, shape), whole))


def _inside(field: str, start: Shape, shape: Shape, whole: Shape) -> Found:
    if lies_inside(start, shape, whole):
        return ()
    return (OUTSIDE_INPUT(field, whole=whole, shape=shape, start=list(start)),)


@load_checks(layers.Slice)
def sliced(layer: layers.Slice, target: Target) -> Found:
    return _inside("descriptor.begin", layer.descriptor.begin, layer.descriptor.size, layer.input.shape)


@load_checks(layers.Splitter)
def splitter(layer: layers.Splitter, target: Target) -> Findings:
    origins = layer.descriptor.view_origins
    if len(origins) != len(layer.outputs):
        yield ORIGIN_COUNT(wanted=len(layer.outputs), count=len(origins))
    for origin, tensor in zip(origins, layer.outputs, strict=False):
        yield from _inside("descriptor.view_origins", origin, tensor.shape, layer.input.shape)


@load_checks(layers.Concat)
def concat(layer: layers.Concat, target: Target) -> Found:
    """The axis one past the last slips through."""
    rank, axis = layer.output.rank or 1, layer.descriptor.concat_axis
    return (CONCAT_AXIS(rank=rank, axis=axis),) if axis > rank else ()


@load_checks(layers.Fill)
def fill(layer: layers.Fill, target: Target) -> Found:
    rank = layer.output.rank or 1
    return () if (layer.input.shape or (1,)) == (rank,) else (FILL_SHAPE(rank=rank, shape=layer.input.shape),)


@load_checks(layers.BatchNormalization)
def batch_normalization(layer: layers.BatchNormalization, target: Target) -> Findings:
    mean = layer.mean.shape
    for name in ("mean", "var", "beta", "gamma"):
        shape = layer.__dict__[name].shape
        if shape != mean or len(shape) > 1:
            yield STATISTICS_DIFFER(name, shape=shape, mean=mean)


@load_checks(layers.DetectionPostProcess)
def detection(layer: layers.DetectionPostProcess, target: Target) -> Findings:
    d = layer.descriptor
    yield from require.rank_is(layer.box_encodings, "box_encodings", 3)
    yield from require.rank_is(layer.scores, "scores", 3)
    yield from require.rank_is(layer.anchors, "anchors", 2)
    if not 0 < d.nms_iou_threshold <= 1:
        yield OVERLAP_THRESHOLD(value=d.nms_iou_threshold)
    if layer.scores.rank == 3 and layer.scores.shape[2] != d.num_classes + 1:
        yield CLASS_COUNT(classes=d.num_classes, columns=layer.scores.shape[2])
