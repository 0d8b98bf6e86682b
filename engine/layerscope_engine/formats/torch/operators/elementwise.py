"""Arithmetic, logic, activations, casts and quantisation."""

import math
from collections.abc import Callable
from typing import Any

import torch

from layerscope_engine.graph.ops import Inexpressible, Value, elementwise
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
    "floor": elementwise.floor,
    "reciprocal": elementwise.reciprocal,
    "tanh": elementwise.tanh,
    "gelu": elementwise.gelu,
    "silu": elementwise.swish,
    "mish": elementwise.mish,
    "relu": lambda x: elementwise.clip(x, 0, None),
    "relu6": lambda x: elementwise.clip(x, 0, 6),
    "hardtanh": lambda x, low=-1, high=1: elementwise.clip(x, low, high),
    "clamp": lambda x, min=None, max=None: elementwise.clip(x, min, max),
    "sigmoid": lambda x: elementwise.activation("Sigmoid", x),
    "hardswish": lambda x: elementwise.activation("HardSwish", x),
    "hardsigmoid": lambda x: elementwise.hard_sigmoid(x, 1 / 6, 0.5),
    "leaky_relu": lambda x, slope=0.01: elementwise.activation("LeakyReLu", x, slope),
    "celu": lambda x, alpha=1: elementwise.activation("Elu", x * (1 / alpha), 1) * alpha,
    "_prelu_kernel": elementwise.prelu,
    "log1p": lambda x: elementwise.unary("Log", x + 1),
    "log2": lambda x: elementwise.unary("Log", x) * (1 / math.log(2)),
    "log10": lambda x: elementwise.unary("Log", x) * (1 / math.log(10)),
}


def _typed(call: Call, operand: elementwise.Operand, dtype: DataType | None = None) -> Value:
    """In the type of the result, as torch promotes it."""
    dtype = dtype or call.dtype
    return elementwise.cast(operand, dtype) if isinstance(operand, Value) else call.graph.array(operand, dtype)


@handles(*_SIMPLE)
def simple(x: Value, *args: Any, call: Call, **kwargs: Any) -> Value:
    return _SIMPLE[call.name](_typed(call, x), *args, **kwargs)


@handles(*_UNARY)
def unary(x: Value, *, call: Call) -> Value:
    return elementwise.unary(_UNARY[call.name], _typed(call, x))


@handles(*_ARITHMETIC, "pow")
def arithmetic(x: elementwise.Operand, y: elementwise.Operand, *, call: Call) -> Value:
    left = _typed(call, x)
    if call.dtype is BOOL:
        return elementwise.binary("LogicalOr" if call.name == "maximum" else "LogicalAnd", left, _typed(call, y))
    if call.name == "pow":
        return elementwise.power(left, _typed(call, y))
    return elementwise.binary(_ARITHMETIC[call.name], left, _typed(call, y))


@handles("add", "sub")
def add(x: elementwise.Operand, y: elementwise.Operand, alpha: float = 1, *, call: Call) -> Value:
    operation = "LogicalOr" if call.dtype is BOOL else call.name.title()
    return elementwise.binary(operation, _typed(call, x), _typed(call, y) * alpha)


@handles("div")
def divide(x: elementwise.Operand, y: elementwise.Operand, *, call: Call, rounding_mode: str | None = None) -> Value:
    if rounding_mode == ("floor" if call.dtype.is_float else "trunc") or rounding_mode is None:
        quotient = _typed(call, x) / _typed(call, y)
        return elementwise.floor(quotient) if rounding_mode == "floor" else quotient
    raise Inexpressible("Arm NN's division does not round that way.")


@handles(*_COMPARISONS)
def compare(x: Value, y: elementwise.Operand, *, call: Call) -> Value:
    common = data_type(torch.result_type(call.traced(0), call.traced(1)))
    common = S32 if common.is_quantised else common
    return elementwise.binary(_COMPARISONS[call.name], _typed(call, x, common), _typed(call, y, common))


@handles(*(f"{family}_{name}" for family in ("logical", "bitwise") for name in (*_LOGICAL, "not")))
def logical(x: Value, y: elementwise.Operand = 0, *, call: Call) -> Value:
    if call.dtype is not BOOL:
        raise Inexpressible("")
    name, left = call.name.partition("_")[2], _typed(call, x)
    return (
        elementwise.unary("LogicalNot", left)
        if name == "not"
        else elementwise.binary(_LOGICAL[name], left, _typed(call, y))
    )


@handles("elu")
def elu(x: Value, alpha: float = 1, scale: float = 1, input_scale: float = 1) -> Value:
    if input_scale <= 0:
        raise Inexpressible("Its input scale is not positive.")
    return elementwise.activation("Elu", x * input_scale, alpha * input_scale) * (scale / input_scale)


@handles("softplus")
def softplus(x: Value, beta: float = 1, threshold: float = 20) -> Value:
    if threshold < 20:
        raise Inexpressible("It turns linear early.")
    return elementwise.activation("SoftReLu", x * beta) * (1 / beta)


@handles("where")
def where(condition: Value, chosen: elementwise.Operand, other: elementwise.Operand, *, call: Call) -> Value:
    return elementwise.where(condition, _typed(call, chosen), _typed(call, other))


@handles("_to_copy", "clone", "alias", "detach", "lift_fresh_copy")
def same(x: Value, **options: Any) -> Value:
    """Every handler's result is cast to the traced type."""
    return x


def _parameters(x: Value, scale: elementwise.Operand, zero: elementwise.Operand | None) -> tuple[Value, Value | None]:
    scales = elementwise.cast(scale, F32) if isinstance(scale, Value) else x.graph.array(scale, F32)
    return scales, zero if zero is None or isinstance(zero, Value) else x.graph.array(zero, S32)


@handles("quantized_decomposed.quantize_per_tensor")
def quantize(
    x: Value, scale: elementwise.Operand, zero: elementwise.Operand, low: int, high: int, _: object, *, call: Call
) -> Value:
    return quantise(x, *_parameters(x, scale, zero), call.dtype, limits=(low, high))


@handles("quantized_decomposed.dequantize_per_tensor")
def dequantize(
    x: Value, scale: elementwise.Operand, zero: elementwise.Operand, *_: object, out_dtype: object = None
) -> Value:
    return dequantise(x, *_parameters(x, scale, zero))


@handles("quantized_decomposed.dequantize_per_channel")
def dequantize_channels(x: Value, scales: Value, zeros: Value | None, axis: int, *_: object, **__: object) -> Value:
    return dequantise(x, *_parameters(x, scales, zeros), axis)
