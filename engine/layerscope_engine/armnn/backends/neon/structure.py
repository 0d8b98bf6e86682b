"""Constants, the conversions that Optimize() inserts, and the layers that OpenCL judges in the same way."""

from layerscope_engine.armnn import releases
from layerscope_engine.layers import Constant, ConvertFp16ToFp32, ConvertFp32ToFp16
from layerscope_engine.support import Target
from layerscope_engine.support.rules import Found
from layerscope_engine.tensors import BF16, FLOATS, QUANTISED, S32

from ..compute_library import shared_checks
from ..conditions import not_implemented
from .registry import checks, dtype_in, load_checks, value_checks

_CONSTANT_TYPES = FLOATS | QUANTISED | {BF16, S32}

shared_checks.register(checks, load_checks, value_checks)
checks(*shared_checks.LACKING)(not_implemented("neon", "NeonLayerSupport.cpp", releases.ACCELERATED_LAYERS))
checks.update({ConvertFp16ToFp32: (), ConvertFp32ToFp16: ()})


@checks(Constant)
def constant(layer: Constant, target: Target) -> Found:
    return dtype_in(layer.output, "output", _CONSTANT_TYPES, " for a constant", layer.kind)
