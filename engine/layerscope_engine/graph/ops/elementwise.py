"""Operations that compute each value from the values at the same position."""

import functools
from collections.abc import Sequence

import numpy as np

from layerscope_engine import layers
from layerscope_engine.layers.shapes import broadcast
from layerscope_engine.tensors import BOOL, F32, S32, DataType, TensorInfo
from layerscope_engine.tensors.quantisation import Array

from ..casts import WRAPPING_CAST, wraps
from .movement import raised
from .values import Fold, Value

Operand = Value | float

_FLOAT32_MAX = float(np.finfo(np.float32).max)


def _divided(x: Array, y: Array) -> Array:
    """Integers divide towards zero."""
    quotient: Array = x / y if x.dtype.kind == "f" else np.sign(x) * np.sign(y) * (abs(x) // abs(y))
    return quotient


_BINARY: dict[type[layers.Layer], dict[str, Fold]] = {
    layers.ElementwiseBinary: {
        "Add": np.add, "Sub": np.subtract, "Mul": np.multiply, "Div": _divided, "Maximum": np.maximum,
        "Minimum": np.minimum, "Power": np.float_power,
    },
    layers.Comparison: {
        "Equal": np.equal, "NotEqual": np.not_equal, "Greater": np.greater, "GreaterOrEqual": np.greater_equal,
        "Less": np.less, "LessOrEqual": np.less_equal,
    },
    layers.LogicalBinary: {"LogicalAnd": np.logical_and, "LogicalOr": np.logical_or},
}  # fmt: skip
_UNARY: dict[str, Fold | None] = {
    "Abs": np.abs, "Exp": np.exp, "Sqrt": np.sqrt, "Rsqrt": None, "Neg": np.negative, "LogicalNot": np.logical_not,
    "Log": np.log, "Sin": np.sin, "Ceil": np.ceil,
}  # fmt: skip
_KERNELS: dict[str, Fold] = {
    "tflite.cos": np.cos, "tflite.round": np.round, "tflite.sign": np.sign, "tflite.floor_mod": np.mod,
    "fmod": np.fmod, "isnan": np.isnan,
}  # fmt: skip


def cast(x: Value, dtype: DataType) -> Value:
    """Converts as C does: a fraction is dropped, and an integer wraps around."""
    if x.dtype is dtype:
        return x
    if dtype is BOOL:
        return binary("NotEqual", x, 0)
    whole = cast(x, S32) if dtype.is_quantised and x.dtype.is_float else x
    made = x.graph.layer(layers.Cast, whole, fold=np.asarray, output=dtype)
    if wraps(x.dtype, dtype) and made.name not in x.graph.constants:
        x.graph.mark(WRAPPING_CAST)
    return made


def levelled(values: Sequence[Value]) -> list[Value]:
    """Returns the values at one rank, as broadcasting layers need them."""
    rank = max(value.rank for value in values)
    return [raised(value, rank) for value in values]


def binary(operation: str, x: Value, y: Operand) -> Value:
    """Adds arithmetic, a comparison or logic. Narrow integers, quantised types to Arm NN, are computed in 32 bits."""
    kind = next(kind for kind, folds in _BINARY.items() if operation in folds)
    if x.dtype.is_quantised:
        wide = binary(operation, cast(x, S32), y)
        return cast(wide, x.dtype) if kind is layers.ElementwiseBinary else wide
    operands = levelled([x, cast(x.like(y), x.dtype)])
    return x.graph.layer(kind, *operands, fold=_BINARY[kind][operation], operation=operation)


def power(x: Value, y: Operand) -> Value:
    """Raises to a power. A square or a cube is a product: the accelerated backends raise only positive numbers."""
    y = x.like(y)
    exponent = y.read().item() if y.is_constant and y.size == 1 and y.rank <= x.rank else None
    if exponent == 2:
        return x * x
    return x * x * x if exponent == 3 else binary("Power", x, y)


def affine(x: Value, gain: Value | None, shift: Value | None) -> Value:
    x = x * gain if gain else x
    return x + shift if shift else x


def unary(operation: str, x: Value) -> Value:
    return x.graph.layer(layers.ElementwiseUnary, x, fold=_UNARY[operation], operation=operation)


def floor(x: Value) -> Value:
    return x.graph.layer(layers.Floor, x, fold=np.floor)


def reciprocal(x: Value) -> Value:
    return 1 / x


def activation(function: str, x: Value, a: float = 0, b: float = 0) -> Value:
    return x.graph.layer(layers.Activation, x, function=function, a=a, b=b)


def tanh(x: Value) -> Value:
    return activation("TanH", x, 1, 1)


def clip(x: Value, low: Operand | None, high: Operand | None) -> Value:
    bounds = [b.read().item() if isinstance(b, Value) and b.is_constant and b.size == 1 else b for b in (low, high)]
    if x.is_constant or not x.dtype.is_float or any(isinstance(bound, Value) for bound in bounds):
        x = x if low is None else binary("Maximum", x, low)
        return x if high is None else binary("Minimum", x, high)
    limits = [limit if bound is None else bound for bound, limit in zip(bounds, (-np.inf, np.inf), strict=True)]
    lowest, highest = np.array(limits, float).clip(-_FLOAT32_MAX, _FLOAT32_MAX).tolist()
    if (lowest, highest) == (0, _FLOAT32_MAX):
        return activation("ReLu", x)
    return activation("BoundedReLu", x, highest, min(lowest, highest))


def hard_sigmoid(x: Value, slope: float, shift: float) -> Value:
    return clip(activation("Linear", x, slope, shift), 0, 1)


def swish(x: Value, gain: float = 1) -> Value:
    return x * activation("Sigmoid", x * gain)


def mish(x: Value) -> Value:
    return x * tanh(activation("SoftReLu", x))


def gelu(x: Value, approximate: str = "none") -> Value:
    return x.graph.kernel("tflite.gelu", [x], x.info, approximate=approximate == "tanh")


def prelu(x: Value, slope: Value) -> Value:
    return x.graph.layer(layers.Prelu, *levelled([x, slope]))


def _broadcast_info(operands: Sequence[Value], dtype: DataType) -> TensorInfo:
    return TensorInfo(functools.reduce(broadcast, [value.shape for value in operands]), dtype)


def function(kernel: str, *operands: Value, dtype: DataType | None = None) -> Value:
    """A function that Arm NN has no layer for, by the name of the engine's kernel."""
    result = _broadcast_info(operands, dtype or operands[0].dtype)
    return operands[0].graph.kernel(kernel, operands, result, _KERNELS.get(kernel))


def where(condition: Value, chosen: Value, other: Value) -> Value:
    operands = [cast(condition, BOOL), chosen, cast(other, chosen.dtype)]
    return chosen.graph.kernel("tflite.select_v2", operands, _broadcast_info(operands, chosen.dtype), np.where)


def as_float(x: Value) -> Value:
    return x if x.dtype.is_float else cast(x, F32)
