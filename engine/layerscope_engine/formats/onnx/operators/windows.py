"""Convolutions, matrix products and pooling."""

import math
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from layerscope_engine.base.errors import ShapeError
from layerscope_engine.graph.ops import Inexpressible, Value, weighted
from layerscope_engine.graph.ops.elementwise import affine
from layerscope_engine.graph.ops.movement import expand, reshape, swap
from layerscope_engine.graph.ops.spatial import Window, adaptive_pool, pool
from layerscope_engine.layers.shapes import same_padding
from layerscope_engine.tensors import S64, TensorInfo

from .movement import scatter_elements
from .table import HANDLERS, MICROSOFT, Operator, handles, ints

Sizes = Sequence[int]

handles("MatMul")(lambda x, y: weighted.linear(x, y))
handles("Einsum")(lambda *operands, equation: weighted.einsum(equation, operands))
handles("GlobalAveragePool")(lambda x: adaptive_pool("Average", x, [1] * (x.rank - 2)))
handles("GlobalMaxPool")(lambda x: adaptive_pool("Max", x, [1] * (x.rank - 2)))


def window_of(
    sides: Sizes,
    kernel_shape: Sizes,
    *,
    strides: Sizes = (),
    dilations: Sizes = (),
    pads: Sizes = (),
    auto_pad: str = "",
) -> Window:
    count = len(kernel_shape)
    if len(sides) != count or len(pads) not in (0, 2 * count):
        raise ShapeError(f"Its kernel or its pads do not fit an input with {len(sides)} spatial dimension(s).")
    pairs = list(zip(pads[:count], pads[count:], strict=True)) or [(0, 0)] * count
    window = Window(kernel_shape, strides or [1] * count, dilations or [1] * count, pairs)
    if auto_pad not in ("SAME_UPPER", "SAME_LOWER"):
        return window
    same = map(same_padding, sides, kernel_shape, window.strides, window.dilations)
    pairs = [(a, b) if auto_pad == "SAME_UPPER" else (b, a) for a, b in same]
    return Window(kernel_shape, window.strides, window.dilations, pairs)


@handles("Conv")
def convolution(
    x: Value, weights: Value, bias: Value | None = None, *, group: int = 1, kernel_shape: Sizes = (), **sliding: Any
) -> Value:
    return weighted.convolution(x, weights, bias, window_of(x.shape[2:], weights.shape[2:], **sliding), group)


@handles("ConvTranspose")
def transposed_convolution(
    x: Value,
    weights: Value,
    bias: Value | None = None,
    *,
    group: int = 1,
    kernel_shape: Sizes = (),
    output_padding: Sizes = (),
    output_shape: Sizes = (),
    auto_pad: str = "",
    **sliding: Any,
) -> Value:
    sides = x.shape[2:]
    window, extra = window_of(sides, weights.shape[2:], **sliding), output_padding or [0] * len(sides)
    pads = list(window.pads)
    if output_shape or auto_pad.startswith("SAME"):
        for axis, (side, stride, reach) in enumerate(zip(sides, window.strides, window.reach, strict=True)):
            wanted = output_shape[axis - len(sides)] if output_shape else side * stride
            total = (side - 1) * stride + reach + extra[axis] - wanted
            before = max(total // 2 if auto_pad == "SAME_UPPER" else total - total // 2, 0)
            pads[axis] = before, total - before
    pads = [(before, after - more) for (before, after), more in zip(pads, extra, strict=True)]
    window = Window(window.kernel, window.strides, window.dilations, pads)
    return weighted.transposed_convolution(x, weights, bias, window, group)


@handles("Gemm")
def gemm(
    x: Value,
    y: Value,
    bias: Value | None = None,
    *,
    alpha: float = 1,
    beta: float = 1,
    transA: int = 0,
    transB: int = 0,
    broadcast: int = 0,
) -> Value:
    return weighted.scaled_product(swap(x, -1, -2) if transA else x, y, bias, alpha, beta, transposed=bool(transB))


@handles("FusedMatMul", domain=MICROSOFT)
def fused_product(x: Value, y: Value, *, transBatchA: int = 0, transBatchB: int = 0, **rest: Any) -> Value:
    if transBatchA or transBatchB:
        raise Inexpressible("It transposes batches.")
    return gemm(x, y, **rest)


def _activated(x: Value, activation: str, parameters: Sequence[float]) -> Value:
    if activation not in ("Relu", "Tanh", "Sigmoid", "LeakyRelu", "Clip", "HardSigmoid", "HardSwish"):
        raise Inexpressible(f"Its activation is {activation}.")
    made: Value = HANDLERS["", activation].function(x, *parameters)
    return made


@handles("FusedConv", domain=MICROSOFT)
def fused_convolution(*inputs: Value, activation: str, activation_params: Sequence[float] = (), **rest: Any) -> Value:
    made = convolution(*inputs[:3], **rest)
    return _activated(affine(made, None, inputs[3]) if inputs[3:] else made, activation, activation_params)


@handles("MaxPool")
def max_pool(x: Value, *, op: Operator, ceil_mode: int = 0, storage_order: int = 0, **sliding: Any) -> list[Value]:
    window = window_of(x.shape[2:], **sliding)
    largest = pool("Max", x, window, ceil=bool(ceil_mode))
    if op.wanted == 1 or storage_order:
        return [largest]
    return [largest, x.graph.kernel("max_pool_indices", [x], TensorInfo(largest.shape, S64), None, **asdict(window))]


@handles("MaxUnpool")
def unpool(x: Value, indices: Value, shape: Value | None = None, **sliding: Any) -> Value:
    window = window_of(x.shape[2:], **sliding)
    axes = zip(x.shape[2:], window.strides, window.kernel, window.pads, strict=True)
    whole = ints(shape) or [*x.shape[:2], *((n - 1) * stride + size - sum(pads) for n, stride, size, pads in axes)]
    zeros = expand(x.like(0), (math.prod(whole),))
    return reshape(scatter_elements(zeros, reshape(indices, (x.size,)), reshape(x, (x.size,))), whole)


@handles("AveragePool")
def average_pool(x: Value, *, ceil_mode: int = 0, count_include_pad: int = 0, **sliding: Any) -> Value:
    window = window_of(x.shape[2:], **sliding)
    return pool("Average", x, window, ceil=bool(ceil_mode), count_padding=bool(count_include_pad))


@handles("LpPool", "GlobalLpPool")
def power_pool(x: Value, *, p: float = 2, ceil_mode: int = 0, kernel_shape: Sizes = (), **sliding: Any) -> Value:
    """Arm NN's L2 pooling takes the mean of the squares, where ONNX takes their sum."""
    if p != 2 or ceil_mode:
        raise Inexpressible("Arm NN pools only the L2 norm of whole windows.")
    window = window_of(x.shape[2:], kernel_shape or x.shape[2:], **sliding)
    return pool("L2", x, window, count_padding=True) * math.sqrt(math.prod(window.kernel))
