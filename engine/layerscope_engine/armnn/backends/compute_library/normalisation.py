"""Softmax and the normalisations, as both backends check them."""

from collections.abc import Set

from layerscope_engine.layers import (
    BatchNormalization,
    InstanceNormalization,
    L2Normalization,
    LogSoftmax,
    Normalization,
    Softmax,
)
from layerscope_engine.support import Rule
from layerscope_engine.support.rules import Findings
from layerscope_engine.tensors import FLOATS, QASYMM8, DataType, float32

from .matching import (
    IMAGE_AXES,
    axis_exists,
    axis_survives,
    mirrors,
    quantised_as,
    rank_at_most,
    require,
    same_shape,
    same_type,
)
from .tensors import dims, is_empty

EVEN_SIZE = Rule(
    "acl.normalization.even-size",
    must="The window must have an odd size.",
    got="It is {size}.",
    source="NENormalizationLayerKernel.cpp, CLNormalizationLayerKernel.cpp",
    subject="descriptor.norm_size",
)
ZERO_EPSILON = Rule(
    "acl.instance-normalization.zero-epsilon",
    must="Epsilon cannot be 0.",
    got="It is 0.",
    advice="Use a small value such as 1e-12.",
    source="NEInstanceNormalizationLayerKernel.cpp, CLInstanceNormalizationLayerKernel.cpp",
    subject="descriptor.eps",
)
CHANNEL_COUNT = Rule(
    "acl.batch-normalization.channels",
    must="The statistics must hold a value for each of the input's {channels} channels, as {layout} counts them.",
    got="The mean is {shape}.",
    source="NEBatchNormalizationLayerKernel.cpp, CLBatchNormalizationLayerKernel.cpp",
    subject="mean",
)


def softmax(layer: Softmax | LogSoftmax, allowed: Set[DataType], *, checks_empty: bool) -> Findings:
    """`checks_empty` says whether the backend checks an output that holds no values."""
    source, output = layer.input, layer.output
    yield from axis_exists(layer.descriptor.axis, source) or axis_survives(layer.descriptor.axis, source)
    yield from rank_at_most(source, "input", 4)
    yield from require.dtype_in(source, "input", allowed)
    if is_empty(output) and not checks_empty:
        return
    yield from same_type(output, "output", source) + same_shape(output, "output", source)
    if source.dtype in QASYMM8 and output.dtype is source.dtype:
        lowest, highest = source.dtype.limits
        steps, offset = (16, highest) if isinstance(layer, LogSoftmax) else (256, lowest)
        yield from quantised_as(output, steps, offset, layer.kind, source)


def float_normalisation(layer: InstanceNormalization | L2Normalization | Normalization) -> Findings:
    yield from require.dtype_in(layer.input, "input", FLOATS)
    if isinstance(layer, Normalization) and not layer.descriptor.norm_size % 2:
        yield EVEN_SIZE(size=layer.descriptor.norm_size)
    if isinstance(layer, InstanceNormalization) and not float32(layer.descriptor.eps):
        yield ZERO_EPSILON()
    yield from mirrors(layer.input, layer.output)


def batch_normalisation(layer: BatchNormalization) -> Findings:
    source, mean, layout = layer.input, layer.mean, layer.descriptor.data_layout
    yield from require.dtype_in(source, "input", FLOATS)
    yield from mirrors(source, layer.output)
    yield from same_type(mean, "mean", source)
    for name, tensor in (("var", layer.var), ("beta", layer.beta), ("gamma", layer.gamma)):
        yield from same_type(tensor, name, source)
        yield from same_shape(tensor, name, mean, "mean")
    channels = dims(source)[IMAGE_AXES[layout][2]]
    if channels != dims(mean)[0]:
        yield CHANNEL_COUNT(channels=channels, layout=layout, shape=mean.shape)
