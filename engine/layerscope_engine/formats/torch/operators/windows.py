"""Convolutions, matrix products, attention, pooling and resizing."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from layerscope_engine.graph.ops import Inexpressible, Value, spatial, weighted
from layerscope_engine.graph.ops.elementwise import binary, cast, clip
from layerscope_engine.graph.ops.movement import counting, gather, squeeze, swap, unsqueeze
from layerscope_engine.graph.ops.spatial import Window
from layerscope_engine.graph.ops.statistics import reduce, softmax
from layerscope_engine.tensors import BOOL
from layerscope_engine.tensors.quantisation import Array

from .table import Call, handles

Sizes = Sequence[int]

_RESIZES = {
    "upsample_nearest1d": "nearest", "upsample_nearest2d": "nearest", "upsample_nearest3d": "nearest",
    "_upsample_nearest_exact1d": "exact", "_upsample_nearest_exact2d": "exact", "_upsample_nearest_exact3d": "exact",
    "upsample_linear1d": "linear", "upsample_bilinear2d": "linear", "upsample_trilinear3d": "linear",
    "upsample_bicubic2d": "cubic",
}  # fmt: skip

handles("mm", "bmm", "matmul")(lambda x, y: weighted.linear(x, y))
handles("addmm", "baddbmm")(lambda bias, x, y, beta=1, alpha=1: weighted.scaled_product(x, y, bias, alpha, beta))
handles("einsum")(lambda equation, operands, path=None: weighted.einsum(equation, operands))


@handles("linear")
def linear(x: Value, weights: Value, bias: Value | None = None) -> Value:
    return weighted.linear(x, weights, bias, transposed=True)


def _each(given: Sizes | int, count: int) -> list[int]:
    sizes = [given] if isinstance(given, int) else list(given)
    return sizes * (count // len(sizes))


@handles("convolution")
def convolution(
    x: Value,
    weights: Value,
    bias: Value | None,
    stride: Sizes,
    padding: Sizes,
    dilation: Sizes,
    transposed: bool,
    output_padding: Sizes,
    groups: int,
) -> Value:
    strides, pads, dilations, extra = (_each(s, x.rank - 2) for s in (stride, padding, dilation, output_padding))
    pairs = [(pad, pad - more * transposed) for pad, more in zip(pads, extra, strict=True)]
    convolve = weighted.transposed_convolution if transposed else weighted.convolution
    return convolve(x, weights, bias, Window(weights.shape[2:], strides, dilations, pairs), groups)


@handles("scaled_dot_product_attention")
def attention(
    query: Value,
    key: Value,
    value: Value,
    attn_mask: Value | None = None,
    dropout_p: float = 0,
    is_causal: bool = False,
    *,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Value:
    if dropout_p:
        raise Inexpressible("It drops values at random.")
    if enable_gqa:
        key, value = (gather(v, -3, counting(query.shape[-3]) * v.shape[-3] // query.shape[-3]) for v in (key, value))
    if is_causal:
        at = counting(query.shape[-2] * key.shape[-2]).reshape(query.shape[-2], -1)
        attn_mask = query.graph.array(at % key.shape[-2] <= at // key.shape[-2], BOOL)
    gain = 1 / math.sqrt(query.shape[-1]) if scale is None else scale
    scores = weighted.linear(query, swap(key, -1, -2)) * gain
    if attn_mask is None:
        return weighted.linear(softmax(scores, -1), value)
    # A finite floor keeps a row that is wholly masked free of NaN. As in torch, such a row gives zeros.
    floor = float(np.finfo(query.dtype.storage).min) / 2
    if attn_mask.dtype is BOOL:
        allowed = cast(attn_mask, query.dtype)
        bias = (query.like(1) - allowed) * floor
    else:
        allowed, bias = cast(binary("Greater", attn_mask, -math.inf), query.dtype), clip(attn_mask, floor, None)
    made, heard = weighted.linear(softmax(scores + bias, -1), value), reduce("Max", allowed, [-1])
    return made if heard.is_constant and heard.graph.constants[heard.name].read().all() else made * heard


def _batched(x: Value, sides: int, compute: Callable[[Value], Value]) -> Value:
    """torch also pools an image that has no batch axis."""
    return compute(x) if x.rank == sides + 2 else squeeze(compute(unsqueeze(x, [0])), [0])


def _sides(call: Call) -> int:
    return int(call.name[-2])


def _window(count: int, kernel: Sizes, stride: Sizes, padding: Sizes | int, dilation: Sizes | int) -> Window:
    pads = [(pad, pad) for pad in _each(padding, count)]
    return Window(_each(kernel, count), _each(stride or kernel, count), _each(dilation, count), pads)


@handles("max_pool1d", "max_pool2d", "max_pool3d")
def max_pool(
    x: Value,
    kernel: Sizes,
    stride: Sizes = (),
    pad: Sizes | int = 0,
    dilation: Sizes | int = 1,
    ceil: bool = False,
    *,
    call: Call,
) -> Value:
    window = _window(_sides(call), kernel, stride, pad, dilation)
    return _batched(x, _sides(call), lambda image: spatial.pool("Max", image, window, ceil=ceil))


@handles("avg_pool2d", "avg_pool3d")
def average_pool(
    x: Value,
    kernel: Sizes,
    stride: Sizes = (),
    pad: Sizes | int = 0,
    ceil: bool = False,
    count: bool = True,
    *,
    call: Call,
) -> Value:
    window = _window(_sides(call), kernel, stride, pad, 1)
    counted = count and any(map(any, window.pads))
    return _batched(x, _sides(call), lambda v: spatial.pool("Average", v, window, ceil=ceil, count_padding=counted))


@handles("adaptive_avg_pool2d", "adaptive_avg_pool3d", "adaptive_max_pool2d", "adaptive_max_pool3d")
def adaptive_pool(x: Value, _: Sizes, *, call: Call) -> Value:
    algorithm, sides = "Max" if "max" in call.name else "Average", call.shape[-_sides(call) :]
    if algorithm == "Max" or not any(old % new for old, new in zip(x.shape[-len(sides) :], sides, strict=True)):
        return _batched(x, len(sides), lambda image: spatial.adaptive_pool(algorithm, image, sides))
    for axis, new in enumerate(sides, -len(sides)):  # Windows that differ in size: a matrix averages each axis.
        old = x.shape[axis]
        at, window = np.divmod(counting(old * new).reshape(old, new), new)
        inside = (window * old // new <= at) & (at < -(-(window + 1) * old // new))
        x = swap(weighted.linear(swap(x, axis, -1), x.like(inside / inside.sum(0))), axis, -1)
    return x


def _positions(method: str, old: int, new: int, factor: float | None, align_corners: bool) -> Array:
    at, step = counting(new).astype(np.float32), np.float32(1 / factor if factor else old / new)
    if align_corners or (old == new and method != "cubic"):
        return at * np.float32((old - 1) / max(new - 1, 1))
    if method in ("nearest", "exact"):
        return np.floor((at + 0.5 * (method == "exact")) * step)
    return (at + 0.5) * step - 0.5


@handles(*_RESIZES)
def resize(x: Value, _: Sizes | None, *rest: Any, call: Call) -> Value:
    method = _RESIZES[call.name]
    align_corners, *factors = (False, *rest) if method in ("nearest", "exact") else rest
    factors = [*(factors[0] if factors and isinstance(factors[0], Sequence) else factors), *[None] * x.rank]
    if method in ("linear", "cubic") and not x.dtype.is_float:
        raise Inexpressible("It interpolates integers.")
    positions = {
        axis: _positions(method, x.shape[axis], call.shape[axis], factors[axis - 2], align_corners)
        for axis in range(2, x.rank)
    }
    return spatial.resize(x, positions, method.replace("exact", "nearest"))
