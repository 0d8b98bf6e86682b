"""Warnings for descriptors and side tensors that do not fit the input, beyond what shape inference shows."""

from layerscope_engine import layers
from layerscope_engine.layers import NCDHW, NDHWC, ActivationFunction, Layer
from layerscope_engine.layers.common import Unary
from layerscope_engine.layers.shapes import channels_last
from layerscope_engine.support import Tag, Target
from layerscope_engine.support.rules import Findings

from .registry import oddity, value_checks, warning
from .workloads import IMAGES, lies_inside

NO_SUCH_AXIS = warning(
    "axis", "The axis should be one of the input's {rank} dimensions.", "It is {axis}.", subject="descriptor.axis"
)
LAYOUT = warning(
    "layout",
    "The layout of {kind} should be {wanted}.",
    "It is {layout}.",
    subject="descriptor.data_layout",
)
NOT_AN_IMAGE = warning(
    "not-an-image", "The input of {kind} should have 4 dimensions.", "It is {shape}.", subject="input"
)
BOUNDS = oddity(
    "activation-bounds",
    "In BoundedReLu, a is the upper bound and b the lower.",
    "Here a is {a}, below b at {b}.",
    subject="descriptor.a",
)
GROUPS = warning(
    "shuffle-groups",
    "The {channels} channels should divide into the groups.",
    "There are {groups} groups.",
    subject="descriptor.num_groups",
)
ONE_FOR_EACH = warning(
    "one-for-each", "The {subject} should have an entry for each of the {count} {things}.", "Its shape is {shape}."
)
AXES_LIST = oddity(
    "axes-list",
    "The axes should be a vector with at most one entry for each of the input's {rank} dimensions.",
    "Their shape is {shape}.",
    subject="input1",
)
BOXES = warning(
    "detection-shapes",
    "The {subject} should be {wanted}: one image, with a row for each box.",
    "The shape is {shape}.",
    tags=Tag.SHAPE,
)
RESHAPE_SIZE = warning(
    "reshape-size",
    "The output should hold as many values as the input, {wanted}.",
    "It holds {size}.",
    subject="output",
    tags=Tag.SHAPE,
)
STACKED_SHAPES = warning(
    "stacked-shapes",
    "Stacked tensors should all have the first one's shape, {wanted}.",
    "The {subject} is {shape}.",
    tags=Tag.SHAPE,
)
OUTSIDE_INPUT = warning(
    "view-outside-input", "Each view should lie inside the input, {whole}.", "One of {shape} starts at [{start}]."
)
MASK_IGNORED = warning(
    "strided-slice-masks",
    "Arm NN ignores ellipsis_mask and new_axis_mask, so they should be 0.",
    "They are {ellipsis} and {new_axis}.",
    advice="Spell out every axis, and add new axes with a reshape.",
    source="StridedSliceLayer.cpp",
    subject="descriptor.ellipsis_mask",
)

_VOLUMES = (layers.Convolution3d, layers.Pooling3d)
_NORMALISED_IMAGES = (layers.BatchNormalization, layers.InstanceNormalization, layers.Normalization)


@value_checks(*IMAGES, *_NORMALISED_IMAGES, *_VOLUMES)
def layout(layer: Layer, target: Target) -> Findings:
    given, volume = vars(layer.descriptor)["data_layout"], isinstance(layer, _VOLUMES)
    if (given in (NDHWC, NCDHW)) != volume:
        yield LAYOUT(kind=layer.kind, wanted="NDHWC or NCDHW" if volume else "NHWC or NCHW", layout=given)


@value_checks(layers.InstanceNormalization, layers.Normalization)
def image(layer: Unary, target: Target) -> Findings:
    if layer.input.rank != 4:
        yield NOT_AN_IMAGE(kind=layer.kind, shape=layer.input.shape)


@value_checks(layers.Activation)
def activation(layer: layers.Activation, target: Target) -> Findings:
    d = layer.descriptor
    if d.function is ActivationFunction.BoundedReLu and d.a < d.b:
        yield BOUNDS(a=d.a, b=d.b)


@value_checks(layers.ChannelShuffle, layers.LogSoftmax, layers.Softmax)
def along_axis(layer: layers.ChannelShuffle | layers.LogSoftmax | layers.Softmax, target: Target) -> Findings:
    shape, axis = layer.input.shape or (1,), layer.descriptor.axis
    if not -len(shape) <= axis < len(shape):
        yield NO_SUCH_AXIS(rank=len(shape), axis=axis)
    elif isinstance(layer, layers.ChannelShuffle):
        groups = layer.descriptor.num_groups
        if not groups or shape[axis] % groups:
            yield GROUPS(channels=shape[axis], groups=groups)


@value_checks(layers.BatchNormalization)
def statistics(layer: layers.BatchNormalization, target: Target) -> Findings:
    if layer.input.rank < 2:
        return
    count = layer.input.shape[-1 if channels_last(layer.descriptor.data_layout) else 1]
    for name in ("mean", "var", "beta", "gamma"):
        if ((shape := getattr(layer, name).shape) or (1,)) != (count,):
            yield ONE_FOR_EACH(name, count=count, things="channels", shape=shape)


@value_checks(layers.Fill)
def fill(layer: layers.Fill, target: Target) -> Findings:
    if layer.output.rank and layer.input.shape != (layer.output.rank,):
        yield ONE_FOR_EACH("input", count=layer.output.rank, things="output dimensions", shape=layer.input.shape)


@value_checks(layers.ReverseV2)
def reverse(layer: layers.ReverseV2, target: Target) -> Findings:
    axes = layer.input1
    if axes.rank > 1 or axes.size > (layer.input0.rank or 1):
        yield AXES_LIST(rank=layer.input0.rank, shape=axes.shape)


@value_checks(layers.DetectionPostProcess)
def detection(layer: layers.DetectionPostProcess, target: Target) -> Findings:
    count = layer.box_encodings.size // 4
    wanted = {
        "box_encodings": (1, count, 4),
        "scores": (1, count, layer.descriptor.num_classes + 1),
        "anchors": (count, 4),
    }
    for name, shape in wanted.items():
        if getattr(layer, name).shape != shape:
            yield BOXES(name, wanted=shape, shape=getattr(layer, name).shape)


@value_checks(layers.Reshape)
def reshape(layer: layers.Reshape, target: Target) -> Findings:
    if layer.input.size != layer.output.size:
        yield RESHAPE_SIZE(wanted=layer.input.size, size=layer.output.size)


@value_checks(layers.Stack)
def stack(layer: layers.Stack, target: Target) -> Findings:
    for index, tensor in enumerate(layer.inputs):
        if tensor.shape != layer.inputs[0].shape:
            yield STACKED_SHAPES(f"inputs[{index}]", wanted=layer.inputs[0].shape, shape=tensor.shape)


@value_checks(layers.Slice, layers.Splitter)
def views(layer: layers.Slice | layers.Splitter, target: Target) -> Findings:
    if isinstance(layer, layers.Slice):
        field, cut = "descriptor.begin", [(layer.descriptor.begin, layer.descriptor.size)]
    else:
        field = "descriptor.view_origins"
        cut = list(zip(layer.descriptor.view_origins, layer.descriptor.view_sizes, strict=False))
    for start, shape in cut:
        if not lies_inside(start, shape, layer.input.shape):
            yield OUTSIDE_INPUT(field, whole=layer.input.shape, shape=shape, start=list(start))


@value_checks(layers.StridedSlice)
def masks(layer: layers.StridedSlice, target: Target) -> Findings:
    d = layer.descriptor
    if d.ellipsis_mask or d.new_axis_mask:
        yield MASK_IGNORED(ellipsis=d.ellipsis_mask, new_axis=d.new_axis_mask)
