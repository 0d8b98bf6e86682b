"""Arithmetic, logic, activations and casts."""

import functools
from collections.abc import Callable

import numpy as np

from layerscope_engine.graph.ops import Inexpressible, Value, elementwise
from layerscope_engine.graph.ops.movement import along, reshape
from layerscope_engine.tensors import BOOL, F32, S64

from ..weights import DATA_TYPES, type_name
from .table import MICROSOFT, Number, Operator, handles, number

_BINARY = {
    **{name: name for name in ("Add", "Sub", "Mul", "Div")},
    **{name: name for name in ("Equal", "Greater", "GreaterOrEqual", "Less", "LessOrEqual")},
    "And": "LogicalAnd", "Or": "LogicalOr", "Xor": "NotEqual",
}  # fmt: skip
_VARIADIC = {"Sum": "Add", "Mean": "Add", "Max": "Maximum", "Min": "Minimum"}
_UNARY = {name: name for name in ("Abs", "Exp", "Sqrt", "Neg", "Log", "Sin", "Ceil")} | {"Not": "LogicalNot"}
_FUNCTIONS = {
    **{name: f"tflite.{name.lower()}" for name in ("Cos", "Round", "Sign")},
    **{
        name: name.lower() for name in ("Erf", "Tan", "Asin", "Acos", "Atan", "Sinh", "Cosh", "Asinh", "Acosh", "Atanh")
    },
}
_SIMPLE: dict[str, Callable[..., Value]] = {
    "Floor": elementwise.floor,
    "Reciprocal": elementwise.reciprocal,
    "Tanh": elementwise.tanh,
    "Gelu": elementwise.gelu,
    "Mish": elementwise.mish,
    "Where": elementwise.where,
    "Relu": lambda x: elementwise.clip(x, 0, None),
    "Sigmoid": lambda x: elementwise.activation("Sigmoid", x),
    "Softplus": lambda x: elementwise.activation("SoftReLu", x),
    "HardSwish": lambda x: elementwise.activation("HardSwish", x),
    "Elu": lambda x, alpha=1.0: elementwise.activation("Elu", x, alpha),
    "LeakyRelu": lambda x, alpha=0.01: elementwise.activation("LeakyReLu", x, alpha),
    "Selu": lambda x, alpha=1.67326319, gamma=1.05070102: elementwise.activation("Elu", x, alpha) * gamma,
    "HardSigmoid": lambda x, alpha=0.2, beta=0.5: elementwise.hard_sigmoid(x, alpha, beta),
    "Swish": lambda x, alpha=1.0: elementwise.swish(x, alpha),
    "IsNaN": lambda x: elementwise.function("isnan", x, dtype=BOOL),
}

for _kind, _function in _SIMPLE.items():
    handles(_kind)(_function)

handles("Gelu", domain=MICROSOFT)(elementwise.gelu)
handles("BiasGelu", domain=MICROSOFT)(lambda x, bias: elementwise.gelu(x + bias))
handles("FastGelu", domain=MICROSOFT)(lambda x, bias=None: elementwise.gelu(elementwise.affine(x, None, bias), "tanh"))
handles("QuickGelu", domain=MICROSOFT)(lambda x, alpha=1.702: elementwise.swish(x, alpha))


@handles(*_BINARY)
def binary(x: Value, y: Value, *, op: Operator, broadcast: int = 0, axis: int | None = None) -> Value:
    """Before opset 7, the second input could be aligned at any axis."""
    if broadcast and axis is not None:
        y = reshape(y, y.shape + (1,) * (x.rank - y.rank - axis % x.rank))
    return elementwise.binary(_BINARY[op.node.op_type], x, y)


@handles(*_VARIADIC)
def variadic(*parts: Value, op: Operator) -> Value:
    whole = functools.reduce(functools.partial(elementwise.binary, _VARIADIC[op.node.op_type]), parts)
    return whole * (1 / len(parts)) if op.node.op_type == "Mean" else whole


@handles(*_UNARY)
def unary(x: Value, *, op: Operator) -> Value:
    return elementwise.unary(_UNARY[op.node.op_type], x)


@handles(*_FUNCTIONS)
def function(x: Value, *, op: Operator) -> Value:
    return elementwise.function(_FUNCTIONS[op.node.op_type], x)


@handles("Pow")
def power(x: Value, y: Value) -> Value:
    return elementwise.cast(elementwise.power(elementwise.as_float(x) if y.dtype.is_float else x, y), x.dtype)


@handles("Mod")
def modulo(x: Value, y: Value, *, fmod: int = 0) -> Value:
    return elementwise.function("fmod" if fmod else "tflite.floor_mod", x, y)


@handles("Clip")
def clip(x: Value, min: Number = None, max: Number = None) -> Value:
    return elementwise.clip(x, min, max)


@handles("PRelu")
def prelu(x: Value, slope: Value, *, op: Operator) -> Value:
    return elementwise.prelu(x, along(slope, 1, x.rank) if op.opset < 7 and slope.rank == 1 < x.rank else slope)


@handles("IsInf")
def is_infinite(x: Value, *, detect_negative: int = 1, detect_positive: int = 1) -> Value:
    ends = (np.inf if detect_positive else np.nan, -np.inf if detect_negative else np.nan)
    return elementwise.binary("LogicalOr", *(elementwise.binary("Equal", x, end) for end in ends))


@handles("Dropout")
def dropout(x: Value, ratio: Number = None, training: Number = None, *, seed: int = 0, is_test: int = 1) -> Value:
    if number(training) and number(ratio, 0.5):
        raise Inexpressible("It is in training mode.")
    return x


@handles("Cast")
def cast(x: Value, *, op: Operator, to: int | str, saturate: int = 1, round_mode: str = "up") -> Value:
    kind = to if isinstance(to, str) else type_name(to)
    dtype = DATA_TYPES.get(kind)
    if dtype is None or kind in ("INT4", "UINT4"):
        raise Inexpressible(f"It makes a value of type {kind.lower()}.")
    made = elementwise.cast(x, dtype)
    return made if made is x else op.lowering.typed(made, kind)


@handles("CastLike")
def cast_like(x: Value, other: Value, *, saturate: int = 1, round_mode: str = "up") -> Value:
    return elementwise.cast(x, other.dtype)


@handles("Constant")
def constant(*, op: Operator, **given: Value | float | list[float]) -> Value:
    ((name, value),) = given.items()
    if isinstance(value, Value):
        return value
    if "string" in name:
        raise Inexpressible("It holds text.")
    return op.graph.array(value, F32 if "float" in name else S64)
