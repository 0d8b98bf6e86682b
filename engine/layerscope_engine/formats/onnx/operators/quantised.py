"""Quantised operators. Each is spelt as Dequantize, float layers and Quantize, which are then fused."""

from collections.abc import Callable
from typing import Any

from layerscope_engine.graph.ops import Inexpressible, Value
from layerscope_engine.graph.ops.elementwise import activation, as_float, cast
from layerscope_engine.graph.ops.movement import concat, counting, gather, transpose
from layerscope_engine.graph.ops.quantised import dequantise, quantise
from layerscope_engine.graph.ops.spatial import adaptive_pool
from layerscope_engine.graph.ops.weighted import linear
from layerscope_engine.tensors import F32, S32

from ..weights import DATA_TYPES, type_name
from .statistics import softmax_in
from .table import MICROSOFT, Operator, handles
from .windows import average_pool, convolution, gemm

_LIMITS = {"UINT16": (0, 65535), "INT4": (-8, 7), "UINT4": (0, 15)}


def _unblocked(x: Value, parameter: Value, axis: int, block_size: int) -> Value:
    return gather(parameter, axis, counting(x.shape[axis]) // block_size) if block_size else parameter


@handles("QuantizeLinear")
@handles("QuantizeLinear", domain=MICROSOFT)
def quantize(
    x: Value,
    scale: Value,
    zero: Value | None = None,
    *,
    op: Operator,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
    saturate: int = 1,
    precision: int = 0,
) -> Value:
    kind = op.lowering.types.get(zero.name, "") if zero else type_name(output_dtype) if output_dtype else "UINT8"
    if kind and kind not in DATA_TYPES:
        raise Inexpressible(f"It makes a value of type {kind.lower()}.")
    scale, zero = _unblocked(x, scale, axis, block_size), zero and _unblocked(x, zero, axis, block_size)
    return quantise(as_float(x), scale, zero, zero.dtype if zero else DATA_TYPES[kind], axis, _LIMITS.get(kind))


@handles("DequantizeLinear")
@handles("DequantizeLinear", domain=MICROSOFT)
def dequantize(
    x: Value, scale: Value, zero: Value | None = None, *, axis: int = 1, block_size: int = 0, output_dtype: int = 0
) -> Value:
    real = dequantise(x, _unblocked(x, scale, axis, block_size), zero and _unblocked(x, zero, axis, block_size), axis)
    return cast(real, DATA_TYPES[type_name(output_dtype)]) if output_dtype else real


def _stored(real: Value, scale: Value, zero: Value | None, like: Value) -> Value:
    return quantise(real, scale, zero, (zero or like).dtype)


@handles("QLinearConv")
def quantised_convolution(*inputs: Value, **attributes: Any) -> Value:
    x, x_scale, x_zero, weights, scale, zero, y_scale, y_zero, *bias = inputs
    offsets = dequantise(bias[0], scale * x_scale, None, 0) if any(bias) else None
    made = convolution(dequantise(x, x_scale, x_zero), dequantise(weights, scale, zero, 0), offsets, **attributes)
    return _stored(made, y_scale, y_zero, x)


@handles("QLinearMatMul")
def quantised_product(
    x: Value, x_scale: Value, x_zero: Value, y: Value, y_scale: Value, y_zero: Value, scale: Value, zero: Value
) -> Value:
    return _stored(linear(dequantise(x, x_scale, x_zero, -2), dequantise(y, y_scale, y_zero, -1)), scale, zero, x)


@handles("QGemm", domain=MICROSOFT)
def quantised_gemm(
    x: Value,
    x_scale: Value,
    x_zero: Value,
    y: Value,
    y_scale: Value,
    y_zero: Value,
    bias: Value | None = None,
    scale: Value | None = None,
    zero: Value | None = None,
    *,
    alpha: float = 1,
    transA: int = 0,
    transB: int = 0,
) -> Value:
    factors = dequantise(x, x_scale, x_zero), dequantise(y, y_scale, y_zero, 0 if transB else 1)
    offsets = bias and dequantise(bias, y_scale * x_scale, None, -1)
    made = gemm(*factors, offsets, alpha=alpha, beta=alpha, transA=transA, transB=transB)
    return _stored(made, scale, zero, x) if scale else made


def _centred(x: Value, zero: Value | None, axis: int) -> Value:
    return dequantise(x, x.graph.array(1, F32), zero, axis)


@handles("MatMulInteger")
def integer_product(x: Value, y: Value, x_zero: Value | None = None, y_zero: Value | None = None) -> Value:
    """In Float32, which is exact while a sum stays under 2**24."""
    return cast(linear(_centred(x, x_zero, -2), _centred(y, y_zero, -1)), S32)


@handles("ConvInteger")
def integer_convolution(
    x: Value, weights: Value, x_zero: Value | None = None, zero: Value | None = None, **attributes: Any
) -> Value:
    return cast(convolution(_centred(x, x_zero, 1), _centred(weights, zero, 0), **attributes), S32)


def _channels_first(function: Callable[..., Value]) -> Callable[..., Value]:
    def pooled(x: Value, channels_last: int = 0, **attributes: Any) -> Value:
        if not channels_last:
            return function(x, **attributes)
        made = function(transpose(x, (0, x.rank - 1, *range(1, x.rank - 1))), **attributes)
        return transpose(made, (0, *range(2, x.rank), 1))

    return pooled


_FLOAT_FORMS: dict[str, Callable[..., Value]] = {
    "QLinearAdd": lambda x, y: x + y,
    "QLinearMul": lambda x, y: x * y,
    "QLinearSigmoid": lambda x: activation("Sigmoid", x),
    "QLinearLeakyRelu": lambda x, alpha=0.01: activation("LeakyReLu", x, alpha),
    "QLinearSoftmax": lambda x, opset, axis=-1: softmax_in(opset, x, axis),
    "QLinearAveragePool": _channels_first(average_pool),
    "QLinearGlobalAveragePool": _channels_first(lambda x: adaptive_pool("Average", x, [1] * (x.rank - 2))),
}


def _real(inputs: tuple[Value, ...]) -> list[Value]:
    """Of inputs that come in threes: a tensor, its scale and its zero point."""
    return [dequantise(inputs[at], inputs[at + 1], inputs[at + 2]) for at in range(0, len(inputs) - 2, 3)]


@handles(*_FLOAT_FORMS, domain=MICROSOFT)
def quantised_form(*inputs: Value, op: Operator, **attributes: Any) -> Value:
    scale, *zero = inputs[len(inputs) // 3 * 3 :]
    made = _FLOAT_FORMS[op.node.op_type](*_real(inputs), **attributes)
    return _stored(made, scale, zero[0] if zero else None, inputs[0])


@handles("QLinearConcat", domain=MICROSOFT)
def quantised_concat(scale: Value, zero: Value, *inputs: Value, axis: int) -> Value:
    return _stored(concat(_real(inputs), axis), scale, zero, inputs[0])
