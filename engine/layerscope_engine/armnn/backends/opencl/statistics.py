"""Reductions, softmax and normalisations."""

from layerscope_engine import layers
from layerscope_engine.layers import NCHW, NHWC
from layerscope_engine.support import Rule, Target
from layerscope_engine.support.rules import Findings
from layerscope_engine.tensors import QASYMM8, S32, S64

from ..compute_library import normalisation, reduction
from ..compute_library.matching import ACTIVATIONS, IMAGE_LAYOUT, same_encoding
from ..compute_library.tensors import is_empty
from .registry import checks, dtype_in

_INDEX_TYPES = frozenset({S32, S64})

NEGATIVE_SCALE = Rule(
    "opencl.softmax.negative-scale",
    must="The input's scale cannot be negative.",
    got="It is {scale}.",
    source="ClSoftmaxKernel.cpp",
    subject="input",
)


@checks(layers.Mean)
def mean(layer: layers.Mean, target: Target) -> Findings:
    return reduction.mean(layer)


@checks(layers.Reduce)
def reduce(layer: layers.Reduce, target: Target) -> Findings:
    source, output, d = layer.input, layer.output, layer.descriptor
    yield from reduction.reduce(layer, checks_kept_shape=False)
    if len(d.axis) < 2 and not is_empty(output):
        yield from same_encoding(output, "output", source) if d.keep_dims else reduction.reshaped_result(layer)


@checks(layers.ArgMinMax)
def arg_min_max(layer: layers.ArgMinMax, target: Target) -> Findings:
    yield from reduction.arg_min_max(layer)
    if not is_empty(layer.output):
        yield from dtype_in(layer.output, "output", _INDEX_TYPES)


@checks(layers.Softmax, layers.LogSoftmax)
def softmax(layer: layers.Softmax | layers.LogSoftmax, target: Target) -> Findings:
    source = layer.input
    yield from normalisation.softmax(layer, ACTIVATIONS, checks_empty=True)
    if source.dtype in QASYMM8 and source.scale < 0:
        yield NEGATIVE_SCALE(scale=source.scale)


@checks(layers.InstanceNormalization, layers.L2Normalization, layers.Normalization)
def float_normalisation(
    layer: layers.InstanceNormalization | layers.L2Normalization | layers.Normalization, target: Target
) -> Findings:
    yield from normalisation.float_normalisation(layer)
    layout = layer.descriptor.data_layout
    if isinstance(layer, layers.Normalization) and layout is not NHWC and layout is not NCHW:
        yield IMAGE_LAYOUT(layout=layout)


@checks(layers.BatchNormalization)
def batch_normalisation(layer: layers.BatchNormalization, target: Target) -> Findings:
    return normalisation.batch_normalisation(layer)
