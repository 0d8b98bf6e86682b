"""Arithmetic, logic, activations, casts and quantisation."""

import math
from collections.abc import Callable
from typing import Any

import torch

from layerscope_engine.graph.ops import Inexpressible, Value
from layerscope_engine.graph.ops import elementwise as e
from layerscope_engine.graph.ops.quantised import dequantise, quantise
from layerscope_engine.tensors import BOOL, F32, S32, DataType

from .table import Call, data_type, handles

_ARITHMETIC = {"mul": "Mul", "maximum": "Maximum", "minimum": "Minimum"}
_COMPARISONS = {
    "eq": "Equal", "ne": "NotEqual", "gt": "Greater", "ge": "GreaterOrEqual", "lt": "Less", "le": "LessOrEqual",
}  # fmt: skip
_LOGICAL = {"and": "LogicalAnd", "or": "LogicalOr", "xor": "NotEqual"}
_UNARY = {name.lower(): name for name in ("Abs", "Exp", "Sqrt", "Rsqrt", "Neg", "Log", "Sin", "Ceil")}
_SIMPLE: dict[str, Callable[..., Value]] = {
    "floor": e.floor,
    "reciprocal": e.reciprocal,
    "tanh": e.tanh,
    "gelu": e.gelu,
    "silu": e.swish,
    "mish": e.mish,
    "relu": lambda x: e.clip(x, 0, None),
    "relu6": lambda x: e.clip(x, 0, 6),
    "hardtanh": lambda x, low=-1, high=1: e.clip(x, low, high),
    "clamp": lambda x, min=None, max=None: e.clip(x, min, max),
    "sigmoid": lambda x: e.activation("Sigmoid", x),
    "hardswish": lambda x: e.activation("HardSwish", x),
    "hardsigmoid": lambda x: e.hard_sigmoid(x, 1 / 6, 0.5),
    "leaky_relu": lambda x, slope=0.01: e.activation("LeakyReLu", x, slope),
    "celu": lambda x, alpha=1: e.multiply(e.activation("Elu", e.multiply(x, 1 / alpha), 1), alpha),
    "_prelu_kernel": e.prelu,
    "log1p": lambda x: e.unary("Log", e.add(x, 1)),
    "log2": lambda x: e.multiply(e.unary("Log", x), 1 / math.log(2)),
    "log10": lambda x: e.multiply(e.unary("Log", x), 1 / math.log(10)),
}


def _typed(call: Call, operand: e.Operand, dtype: DataType | None = None) -> Value:
    """In the type of the result, as torch promotes it."""
    dtype = dtype or call.dtype
    return e.cast(operand, dtype) if isinstance(operand, Value) else call.graph.array(operand, dtype)


@handles(*_SIMPLE)
def simple(x: Value, *args: Any, call: Call, **kwargs: Any) -> Value:
    return _SIMPLE[call.name](_typed(call, x), *args, **kwargs)


@handles(*_UNARY)
def unary(x: Value, *, call: Call) -> Value:
    return e.unary(_UNARY[call.name], _typed(call, x))


@handles(*_ARITHMETIC, "pow")
def arithmetic(x: e.Operand, y: e.Operand, *, call: Call) -> Value:
    left = _typed(call, x)
    if call.dtype is BOOL:
        return e.binary("LogicalOr" if call.name == "maximum" else "LogicalAnd", left, _typed(call, y))
    if call.name == "pow":
        return e.power(left, _typed(call, y))
    return e.binary(_ARITHMETIC[call.name], left, _typed(call, y))


@handles("add", "sub")
def add(x: e.Operand, y: e.Operand, alpha: float = 1, *, call: Call) -> Value:
    operation = "LogicalOr" if call.dtype is BOOL else call.name.title()
    return e.binary(operation, _typed(call, x), e.multiply(_typed(call, y), alpha))


@handles("div")
def divide(x: e.Operand, y: e.Operand, *, call: Call, rounding_mode: str | None = None) -> Value:
    if rounding_mode == ("floor" if call.dtype.is_float else "trunc") or rounding_mode is None:
        quotient = e.divide(_typed(call, x), _typed(call, y))
        return e.floor(quotient) if rounding_mode == "floor" else quotient
    raise Inexpressible("Arm NN's division does not round that way.")


@handles(*_COMPARISONS)
def compare(x: Value, y: e.Operand, *, call: Call) -> Value:
    common = data_type(torch.result_type(call.traced(0), call.traced(1)))
    common = S32 if common.is_quantised else common
    return e.binary(_COMPARISONS[call.name], _typed(call, x, common), _typed(call, y, common))


@handles(*(f"{family}_{name}" for family in ("logical", "bitwise") for name in (*_LOGICAL, "not")))
def logical(x: Value, y: e.Operand = 0, *, call: Call) -> Value:
    if call.dtype is not BOOL:
        raise Inexpressible("")
    name, left = call.name.partition("_")[2], _typed(call, x)
    return e.unary("LogicalNot", left) if name == "not" else e.binary(_LOGICAL[name], left, _typed(call, y))


@handles("elu")
def elu(x: Value, alpha: float = 1, scale: float = 1, input_scale: float = 1) -> Value:
    if input_scale <= 0:
        raise Inexpressible("Its input scale is not positive.")
    return e.multiply(e.activation("Elu", e.multiply(x, input_scale), alpha * input_scale), scale / input_scale)


@handles("softplus")
def softplus(x: Value, beta: float = 1, threshold: float = 20) -> Value:
    if threshold < 20:
        raise Inexpressible("It turns linear early.")
    return e.multiply(e.activation("SoftReLu", e.multiply(x, beta)), 1 / beta)


@handles("where")
def where(condition: Value, chosen: e.Operand, other: e.Operand, *, call: Call) -> Value:
    return e.where(condition, _typed(call, chosen), _typed(call, other))


@handles("_to_copy", "clone", "alias", "detach", "lift_fresh_copy")
def same(x: Value, **options: Any) -> Value:
    """Every handler's result is cast to the traced type."""
    return x


def _parameters(x: Value, scale: e.Operand, zero: e.Operand | None) -> tuple[Value, Value | None]:
    scales = e.cast(scale, F32) if isinstance(scale, Value) else x.graph.array(scale, F32)
    return scales, zero if zero is None or isinstance(zero, Value) else x.graph.array(zero, S32)


@handles("quantized_decomposed.quantize_per_tensor")
def quantize(x: Value, scale: e.Operand, zero: e.Operand, low: int, high: int, _: object, *, call: Call) -> Value:
    return quantise(x, *_parameters(x, scale, zero), call.dtype, limits=(low, high))


@handles("quantized_decomposed.dequantize_per_tensor")
def dequantize(x: Value, scale: e.Operand, zero: e.Operand, *_: object, out_dtype: object = None) -> Value:
    return dequantise(x, *_parameters(x, scale, zero))


@handles("quantized_decomposed.dequantize_per_channel")
def dequantize_channels(x: Value, scales: Value, zeros: Value | None, axis: int, *_: object, **__: object) -> Value:
    return dequantise(x, *_parameters(x, scales, zeros), axis)
