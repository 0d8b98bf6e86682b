"""Constants, the conversions that Optimize() inserts, and the layers that Neon judges in the same way."""

from layerscope_engine.armnn import releases
from layerscope_engine.layers import Constant, ConvertFp16ToFp32, ConvertFp32ToFp16
from layerscope_engine.support import Target
from layerscope_engine.support.rules import Findings, Found
from layerscope_engine.tensors import F16, F32, FLOATS, QUANTISED, S32

from ..compute_library import shared_checks
from ..compute_library.matching import same_shape
from ..compute_library.tensors import is_empty
from ..conditions import not_implemented
from .registry import checks, dtype_in, load_checks, value_checks

_CONSTANT_TYPES = FLOATS | QUANTISED | {S32}

shared_checks.register(checks, load_checks, value_checks)
checks(*shared_checks.LACKING)(not_implemented("opencl", "ClLayerSupport.cpp", releases.ACCELERATED_LAYERS))


@checks(Constant)
def constant(layer: Constant, target: Target) -> Found:
    return dtype_in(layer.output, "output", _CONSTANT_TYPES, " for a constant", layer.kind)


@checks(ConvertFp16ToFp32, ConvertFp32ToFp16)
def convert(layer: ConvertFp16ToFp32 | ConvertFp32ToFp16, target: Target) -> Findings:
    before, after = (F16, F32) if isinstance(layer, ConvertFp16ToFp32) else (F32, F16)
    yield from dtype_in(layer.input, "input", {before})
    yield from dtype_in(layer.output, "output", {after})
    if not is_empty(layer.output):
        yield from same_shape(layer.output, "output", layer.input)
