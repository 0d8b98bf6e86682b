"""Reductions and normalisations. A batch normalisation is folded into the weights before it."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from layerscope_engine.graph.ops import Inexpressible, Value, statistics
from layerscope_engine.graph.ops.elementwise import affine, binary, cast
from layerscope_engine.graph.ops.movement import along, reshape
from layerscope_engine.tensors import BOOL

from .table import Call, handles, name_of
from .windows import convolution, linear

Axes = Sequence[int] | int | None

_REDUCTIONS = {"sum": "Sum", "mean": "Mean", "prod": "Prod", "amax": "Max", "amin": "Min", "any": "Max", "all": "Min"}

handles("_softmax", "_log_softmax")(lambda x, axis, _, call: statistics.softmax(x, axis, log="log" in call.name))
handles("cumsum")(lambda x, axis, *, call, dtype=None: statistics.cumulative_sum(cast(x, call.dtype), axis))


def _axes(x: Value, given: Axes) -> Sequence[int]:
    return [given] if isinstance(given, int) else given or range(x.rank)


@handles(*_REDUCTIONS)
def reduce(x: Value, dim: Axes = None, keepdim: bool = False, *, call: Call, dtype: object = None) -> Value:
    x = cast(x, BOOL if call.name in ("any", "all") else call.dtype)
    return statistics.reduce(_REDUCTIONS[call.name], x, _axes(x, dim), keepdim)


@handles("argmax", "argmin")
def arg_extreme(x: Value, dim: int | None = None, keepdim: bool = False, *, call: Call) -> Value:
    rows = reshape(x, (x.size,)) if dim is None else x
    return reshape(statistics.arg_extreme(call.name[-3:].title(), rows, dim or 0, keepdim), call.shape)


@handles("max", "min")
def extreme(x: Value, dim: Value | int | None = None, keepdim: bool = False, *, call: Call) -> list[Value]:
    function = call.name.title()
    if isinstance(dim, Value):
        return [binary(f"{function}imum", cast(x, call.dtype), dim)]
    values = statistics.reduce(function, x, _axes(x, dim), keepdim)
    return [values] if dim is None else [values, statistics.arg_extreme(function, x, dim, keepdim)]


@handles("var")
def variance(
    x: Value,
    dim: Axes = None,
    unbiased: bool = True,
    keepdim: bool = False,
    *,
    call: Call,
    correction: float | None = None,
) -> Value:
    axes = _axes(x, None if isinstance(dim, bool) else dim)
    unbiased = dim if isinstance(dim, bool) else unbiased
    centred, count = x - statistics.reduce("Mean", x, axes), x.size // call.result.numel()
    mean = statistics.reduce("Mean", centred * centred, axes, keepdim)
    return mean * (count / (count - (unbiased if correction is None else correction)))


@handles("linalg_vector_norm")
def norm(x: Value, order: float = 2, dim: Axes = None, keepdim: bool = False, *, dtype: object = None) -> Value:
    if not 0 < order < np.inf:
        raise Inexpressible(f"Its order is {order}.")
    return statistics.norm(x, order, _axes(x, dim), keepdim)


@handles("layer_norm", "native_layer_norm")
def layer_norm(
    x: Value, shape: Sequence[int], gain: Value | None = None, shift: Value | None = None, eps: float = 1e-5, *_: Any
) -> Value:
    return affine(statistics.standardised(x, range(-len(shape), 0), eps)[0], gain, shift)


@handles("group_norm")
def group_norm(
    x: Value, groups: int, gain: Value | None = None, shift: Value | None = None, eps: float = 1e-5, *_: Any
) -> Value:
    return statistics.group_norm(x, groups, gain, shift, eps)


@handles("_native_batch_norm_legit")
def instance_norm(x: Value, gain: Value | None, shift: Value | None, training: bool, _: float, eps: float) -> Value:
    """With the statistics of the input itself. An instance normalisation comes so, with its batch as channels."""
    if x.shape[0] == 1:
        return statistics.group_norm(x, x.shape[1], gain, shift, eps)
    return statistics.per_channel(statistics.standardised(x, [0, *range(2, x.rank)], eps)[0], gain, shift)


@handles("_native_batch_norm_legit_no_training")
def batch_norm(
    x: Value, gain: Value | None, shift: Value | None, mean: Value, variance: Value, _: float, eps: float, *, call: Call
) -> Value:
    gain, shift = gain or mean.like(np.ones(mean.shape)), shift or mean.like(np.zeros(mean.shape))
    folded = _folded(call, *statistics.batch_norm_terms(gain, shift, mean, variance, eps))
    return folded or statistics.batch_norm(x, gain, shift, mean, variance, eps)


def _folded(call: Call, factor: Value, offset: Value) -> Value | None:
    """The layer before, once more, with the factor in its weights. Quantised weights are left as they are."""
    maker: Any = call.node.args[0]
    weighs_channels = name_of(maker) == "convolution" or (name_of(maker) == "linear" and len(call.shape) == 2)
    if not weighs_channels or len(maker.users) > 1:
        return None
    source, weights, *rest = call.lowering.resolved(maker.args)
    bias, *sliding = rest or [None]
    if not all(v.is_constant for v in (weights, bias, offset) if v) or weights.name in call.graph.grids:
        return None
    call.graph.begin(*call.lowering.origins[maker])
    bias = bias * factor + offset if bias else offset
    if not sliding:
        return linear(source, _scaled(weights, factor, transposed=False, groups=1), bias)
    return convolution(source, _scaled(weights, factor, transposed=sliding[3], groups=sliding[5]), bias, *sliding)


def _scaled(weights: Value, factor: Value, *, transposed: bool, groups: int) -> Value:
    """Each filter times its channel's factor."""
    if not transposed:
        return weights * along(factor, 0, weights.rank)
    grouped = reshape(weights, (groups, weights.shape[0] // groups, weights.shape[1], math.prod(weights.shape[2:])))
    return reshape(grouped * reshape(factor, (groups, 1, weights.shape[1], 1)), weights.shape)
