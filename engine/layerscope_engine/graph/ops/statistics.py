"""Operations that reduce or normalise along some axes."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np

from layerscope_engine import layers
from layerscope_engine.base.errors import ShapeError
from layerscope_engine.layers.shapes import axis_index, reduced
from layerscope_engine.tensors import BOOL, S32, S64, TensorInfo, shape_text
from layerscope_engine.tensors.quantisation import Array

from ..node import Operation
from .elementwise import affine, binary, cast, unary
from .movement import along, axes_of, reshape, with_size
from .values import Fold, Inexpressible, Value

_REDUCTIONS: dict[str, Fold] = {"Sum": np.sum, "Max": np.max, "Min": np.min, "Mean": np.mean, "Prod": np.prod}


def reduce(operation: str, x: Value, axes: Sequence[int], keep: bool = True) -> Value:
    """Over no axes, nothing is reduced."""
    if not axes or not x.rank:
        return x
    if x.dtype is BOOL:
        return cast(reduce(operation, cast(x, S32), axes, keep), BOOL)
    axes = tuple(axes_of(axes, x.rank))
    kind, fields = (layers.Mean, {}) if operation == "Mean" else (layers.Reduce, {"reduce_operation": operation})
    fold = partial(_REDUCTIONS[operation], axis=axes) if x.size else None
    result = x.graph.layer(kind, x, fold=fold, axis=axes, keep_dims=bool(keep), **fields)
    return reshape(result, reduced(x.shape, axes, keep=keep))


def norm(x: Value, order: float, axes: Sequence[int], keep: bool = True) -> Value:
    if order == 1:
        return reduce("Sum", unary("Abs", x), axes, keep)
    if order == 2:
        return unary("Sqrt", reduce("Sum", x * x, axes, keep))
    return binary("Power", reduce("Sum", binary("Power", unary("Abs", x), order), axes, keep), 1 / order)


def arg_extreme(function: str, x: Value, axis: int, keep: bool) -> Value:
    axis = axis_index(axis, x.rank)
    found = x.graph.layer(layers.ArgMinMax, x, function=function, axis=axis, output_type=S64)
    return reshape(found, reduced(x.shape, [axis], keep=keep))


def top_k(x: Value, count: int, axis: int, largest: bool) -> list[Value]:
    """The values and their indices."""
    axis = axis_index(axis, x.rank)
    if not 0 <= count <= x.shape[axis]:
        raise ShapeError(f"{shape_text(x.shape)} has no top {count}.")
    shape = with_size(x.shape, axis, count)
    results = [x.info.replace(shape=shape, constant=False), TensorInfo(shape, S64)]
    return x.graph.opaque([x], results, Operation("top_k", {"axis": axis, "largest": bool(largest)}))


def _summed_up(x: Array, axis: Array) -> Array:
    return x.cumsum(axis.item())


def cumulative_sum(x: Value, axis: int, exclusive: bool = False, reverse: bool = False) -> Value:
    sources, fold = [x, x.graph.array(axis_index(axis, x.rank), S32)], None if exclusive or reverse else _summed_up
    return x.graph.kernel("tflite.cumsum", sources, x.info, fold, exclusive=bool(exclusive), reverse=bool(reverse))


def softmax(x: Value, axis: int, log: bool = False) -> Value:
    axis = axis_index(axis, x.rank)
    return x.graph.layer(layers.LogSoftmax if log else layers.Softmax, x, axis=-1 if axis == x.rank - 1 else axis)


def standardised(x: Value, axes: Sequence[int], epsilon: float) -> tuple[Value, Value, Value]:
    """With a mean of 0 and a variance of 1; then the mean and the deviation that it had."""
    mean = reduce("Mean", x, axes)
    centred = x - mean
    deviation = unary("Sqrt", reduce("Mean", centred * centred, axes) + epsilon)
    return centred / deviation, mean, deviation


def rms_norm(x: Value, axes: Sequence[int], gain: Value | None, epsilon: float) -> Value:
    return affine(x * unary("Rsqrt", reduce("Mean", x * x, axes) + epsilon), gain, None)


def per_channel(x: Value, gain: Value | None, shift: Value | None) -> Value:
    return affine(x, gain and along(gain, 1, x.rank), shift and along(shift, 1, x.rank))


def batch_norm_terms(
    gain: Value | None, shift: Value | None, mean: Value, variance: Value, epsilon: float
) -> tuple[Value, Value]:
    """The factor and the offset that a batch normalisation comes to."""
    factor = (gain or variance.like(1)) / unary("Sqrt", variance + epsilon)
    return factor, (shift or mean.like(0)) - mean * factor


def _as_image(x: Value) -> Value:
    return x if x.rank == 4 else reshape(x, (*x.shape[:2], 1, math.prod(x.shape[2:])))


def batch_norm(
    x: Value, gain: Value | None, shift: Value | None, mean: Value, variance: Value, epsilon: float
) -> Value:
    members = [mean, variance, shift, gain]
    if not all(member and member.is_constant and member.dtype is x.dtype for member in members):
        return per_channel(x, *batch_norm_terms(gain, shift, mean, variance, epsilon))
    if any(member and member.shape != x.shape[1:2] for member in members):
        raise ShapeError(f"Its statistics do not fit the channels of {shape_text(x.shape)}.")
    return reshape(x.graph.layer(layers.BatchNormalization, _as_image(x), *members, eps=epsilon), x.shape)


def group_norm(x: Value, groups: int, gain: Value | None, shift: Value | None, epsilon: float) -> Value:
    """An instance normalisation of the groups. Arm NN's takes only one gain and shift for all channels."""
    grouped = x if groups == x.shape[1] else reshape(x, (x.shape[0], groups, x.size // x.shape[0] // groups))
    normal = x.graph.layer(layers.InstanceNormalization, _as_image(grouped), eps=epsilon)
    return per_channel(reshape(normal, x.shape), gain, shift)


def local_response_norm(x: Value, size: int, alpha: float, beta: float, bias: float) -> Value:
    if size % 2 == 0:
        raise Inexpressible("Its window spans an even number of channels.")
    made = x.graph.layer(layers.Normalization, _as_image(x), norm_size=size, alpha=alpha / size, beta=beta, k=bias)
    return reshape(made, x.shape)
