"""Kernels that compute each output value from the values at the same position."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor

from layerscope_engine import layers
from layerscope_engine.layers.elementwise import OLDER_BINARY

from .registry import kernel, operation
from .storage import TORCH_TYPES, in_float, in_float_or_integers, quantise, shaped

ACTIVATIONS: dict[str, Callable[[Tensor, float, float], Tensor]] = {
    "Sigmoid": lambda x, a, b: x.sigmoid(),
    "TanH": lambda x, a, b: a * (b * x).tanh(),
    "Linear": lambda x, a, b: a * x + b,
    "ReLu": lambda x, a, b: x.relu(),
    "BoundedReLu": lambda x, a, b: x.clamp(b, a),
    "SoftReLu": lambda x, a, b: F.softplus(x),
    "LeakyReLu": lambda x, a, b: F.leaky_relu(x, a),
    "Abs": lambda x, a, b: x.abs(),
    "Sqrt": lambda x, a, b: x.sqrt(),
    "Square": lambda x, a, b: x * x,
    "Elu": lambda x, a, b: F.elu(x, a),
    "HardSwish": lambda x, a, b: F.hardswish(x),
}

UNARY: dict[str, Callable[[Tensor], Tensor]] = {
    "Abs": torch.abs,
    "Exp": torch.exp,
    "Sqrt": torch.sqrt,
    "Rsqrt": torch.rsqrt,
    "Neg": torch.neg,
    "LogicalNot": torch.logical_not,
    "Log": torch.log,
    "Sin": torch.sin,
    "Ceil": torch.ceil,
}


def _divide(x: Tensor, y: Tensor) -> Tensor:
    """Integers divide towards zero, and by zero give zero as an Arm CPU's do."""
    if x.is_floating_point():
        return x / y
    return torch.div(x.long(), y.masked_fill(y == 0, 1), rounding_mode="trunc") * (y != 0)


BINARY: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "Add": torch.add,
    "Sub": torch.sub,
    "Mul": torch.mul,
    "Div": _divide,
    "Maximum": torch.maximum,
    "Minimum": torch.minimum,
    "SqDiff": lambda x, y: (x - y).square(),
    "Power": torch.pow,
    "Equal": torch.eq,
    "NotEqual": torch.ne,
    "Greater": torch.gt,
    "GreaterOrEqual": torch.ge,
    "Less": torch.lt,
    "LessOrEqual": torch.le,
    "LogicalAnd": torch.logical_and,
    "LogicalOr": torch.logical_or,
}


@kernel(layers.Activation)
@in_float_or_integers
def activation(layer: layers.Activation, x: Tensor) -> Tensor:
    d = layer.descriptor
    return ACTIVATIONS[d.function](x if x.is_floating_point() else x.double(), d.a, d.b)


@kernel(layers.ElementwiseUnary)
@in_float_or_integers
def unary(layer: layers.ElementwiseUnary, x: Tensor) -> Tensor:
    return UNARY[layer.descriptor.operation](x)


@kernel(layers.Floor)
@in_float_or_integers
def floor(layer: layers.Floor, x: Tensor) -> Tensor:
    return x.floor()


@kernel(layers.Quantize, layers.Dequantize, layers.ConvertFp16ToFp32, layers.ConvertFp32ToFp16)
@in_float
def convert(layer: layers.Layer, x: Tensor) -> Tensor:
    return x


@operation("round_to_float16")
def round_to_float16(layer: layers.StandIn, x: Tensor, *, saturates: bool) -> Tensor:
    """Gives the Float32 values that Float16 can hold. One that overflows saturates, or else becomes infinite."""
    largest = torch.finfo(torch.float16).max
    return (x.clamp(-largest, largest) if saturates else x).half().float()


@kernel(layers.Cast)
def cast(layer: layers.Cast, x: Tensor) -> Tensor:
    """Scales and offsets are ignored. A quantised type rounds and saturates."""
    wide = x.float() if x.dtype is torch.float16 else x
    return shaped(quantise(wide, layer.output.with_dtype(layer.output.dtype)), layer.output)


@operation("wrapping_cast")
def wrapping_cast(layer: layers.Cast, x: Tensor) -> Tensor:
    return shaped(x.to(TORCH_TYPES[layer.output.dtype]), layer.output)


@kernel(layers.ElementwiseBinary, layers.Comparison, layers.LogicalBinary)
@in_float_or_integers
def binary(layer: layers.ElementwiseBinary | layers.Comparison | layers.LogicalBinary, x: Tensor, y: Tensor) -> Tensor:
    return BINARY[layer.descriptor.operation](x, y)


@kernel(*OLDER_BINARY)
@in_float_or_integers
def older_binary(layer: layers.Layer, x: Tensor, y: Tensor) -> Tensor:
    return BINARY[OLDER_BINARY[type(layer)]](x, y)


@kernel(layers.Prelu)
@in_float_or_integers
def prelu(layer: layers.Prelu, x: Tensor, alpha: Tensor) -> Tensor:
    return torch.where(x < 0, x * alpha, x)
