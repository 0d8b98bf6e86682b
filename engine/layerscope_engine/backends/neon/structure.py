"""Constants, the conversions that Optimize() inserts, and the layers that OpenCL judges in the same way."""

from ...layers import Constant, ConvertFp16ToFp32, ConvertFp32ToFp16
from ...tensors import BF16, FLOATS, QUANTISED, S32
from ..compute_library import alike
from ..conditions import not_implemented
from ..rules import Found
from ..targets import Target
from .books import checks, dtype_in, loads, warnings

_CONSTANT_TYPES = FLOATS | QUANTISED | {BF16, S32}

alike.register(checks, loads, warnings)
checks(*alike.LACKING)(not_implemented("neon", "NeonLayerSupport.cpp"))
checks.update({ConvertFp16ToFp32: (), ConvertFp32ToFp16: ()})


@checks(Constant)
def constant(layer: Constant, target: Target) -> Found:
    return dtype_in(layer.output, "output", _CONSTANT_TYPES, " for a constant")
