"""Reductions, softmax and normalisations."""

from layerscope_engine.layers import (
    ArgMinMax,
    BatchNormalization,
    InstanceNormalization,
    L2Normalization,
    LogSoftmax,
    Mean,
    Normalization,
    Reduce,
    Softmax,
)
from layerscope_engine.support import Target
from layerscope_engine.support.rules import Findings
from layerscope_engine.tensors import BF16, S32

from ..compute_library import normalisation, reduction
from ..compute_library.matching import ACTIVATIONS, axis_exists, not_empty, same_type
from ..compute_library.tensors import is_empty
from .half import needs_fp16_kernels, refuses_fp16
from .registry import checks, dtype_in

_SOFTMAX_TYPES = ACTIVATIONS | {BF16}
_INDEX_TYPES = frozenset({S32})


@checks(Mean)
def mean(layer: Mean, target: Target) -> Findings:
    yield from needs_fp16_kernels(layer.input, "input", target)
    yield from reduction.mean(layer)


@checks(Reduce)
def reduce(layer: Reduce, target: Target) -> Findings:
    source, output, d = layer.input, layer.output, layer.descriptor
    yield from needs_fp16_kernels(source, "input", target)
    yield from reduction.reduce(layer, checks_kept_shape=True)
    if len(d.axis) < 2 and not d.keep_dims:
        yield from not_empty(output, "output") or reduction.reshaped_result(layer)
    elif len(d.axis) < 2 and not is_empty(output):
        yield from same_type(output, "output", source)


@checks(ArgMinMax)
def arg_min_max(layer: ArgMinMax, target: Target) -> Findings:
    yield from axis_exists(layer.descriptor.axis, layer.input) or needs_fp16_kernels(layer.input, "input", target)
    yield from reduction.arg_min_max(layer)
    yield from dtype_in(layer.output, "output", _INDEX_TYPES)
    yield from not_empty(layer.output, "output")


@checks(Softmax, LogSoftmax)
def softmax(layer: Softmax | LogSoftmax, target: Target) -> Findings:
    yield from axis_exists(layer.descriptor.axis, layer.input) or needs_fp16_kernels(layer.input, "input", target)
    yield from normalisation.softmax(layer, _SOFTMAX_TYPES, checks_empty=False)


@checks(InstanceNormalization, L2Normalization, Normalization)
def float_normalisation(layer: InstanceNormalization | L2Normalization | Normalization, target: Target) -> Findings:
    yield from needs_fp16_kernels(layer.input, "input", target)
    yield from normalisation.float_normalisation(layer)


@checks(BatchNormalization)
def batch_normalisation(layer: BatchNormalization, target: Target) -> Findings:
    yield from refuses_fp16(layer.input, "input", target)
    yield from normalisation.batch_normalisation(layer)
    if not is_empty(layer.input):
        yield from not_empty(layer.output, "output")
