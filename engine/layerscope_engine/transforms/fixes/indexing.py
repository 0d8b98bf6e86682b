"""Rewrites of the layers and StandIns that pick values by indices, into a plain Gather or arithmetic."""

import functools
import math

import numpy as np

from layerscope_engine import layers
from layerscope_engine.layers import StandIn
from layerscope_engine.tensors import F32, S32, Shape, TensorInfo
from layerscope_engine.tensors.quantisation import Array

from .deviation import provided
from .terms import Term
from .wiring import Change, Step, Wiring, rewrite

_MOST_CLASSES = 1 << 24
"""Float32 holds every integer up to this."""


def _weighted_sum(coordinates: Array, strides: Shape) -> Array:
    return np.asarray(coordinates.reshape(-1, len(strides)) @ np.array(strides))


@rewrite(layers.GatherNd, sound_shapes=True)
def coordinates_as_rows(w: Wiring, layer: layers.GatherNd) -> Step | None:
    data, indices = layer.input0, layer.input1
    if not indices.rank or data.scales:
        return None
    sizes = data.shape[: indices.shape[-1]]
    strides, count = tuple([math.prod(sizes[axis + 1 :]) for axis in range(len(sizes))]), indices.size // len(sizes)
    if w.is_weight("input1"):
        rows = w.derive("input1", TensorInfo((count,), S32), _weighted_sum, strides)
    else:
        table = w.reshape(w.convert("input1", TensorInfo((), S32)), (count, len(sizes)))
        columns = (w.add(layers.Slice, table, begin=(0, axis), size=(count, 1)) for axis in range(len(sizes)))
        terms = [w.binary("Mul", column, n) if n > 1 else column for column, n in zip(columns, strides, strict=True)]
        rows = w.reshape(functools.reduce(functools.partial(w.binary, "Add"), terms), (count,))
    matrix = w.reshape("input0", (math.prod(sizes), data.size // math.prod(sizes)))
    change = Change("Gather the rows of a matrix", "Reshape the tensor to a matrix, and gather with flat indices.")
    return w.done(w.add(layers.Gather, matrix, rows, axis=0), change)


@rewrite("gather")
def batches_as_offsets(w: Wiring, layer: StandIn) -> Step | None:
    """A GATHER with `batch_dims` picks from all batches at once, with each batch's indices moved to its own part."""
    (data, indices), axis, batches = layer.inputs, w.options["axis"], w.options["batches"]
    if not data.size or not indices.size or data.scales:
        return None
    count, between, length = math.prod(data.shape[:batches]), math.prod(data.shape[batches:axis]), data.shape[axis]
    given = w.reshape(w.convert(w.inputs[1], TensorInfo((), S32)), (count, 1, indices.size // count))
    starts = w.numbers(np.arange(count * between).reshape(count, between, 1) * length, given)
    rows = w.binary("Add", given, starts)
    matrix = w.reshape(w.inputs[0], (count * between * length, math.prod(data.shape[axis + 1 :])))
    made = w.add(layers.Gather, matrix, w.reshape(rows, (w.tensors[rows].size,)), axis=0)
    return w.done(
        made, Change("Gather from all batches at once", "Add each batch's offset to its indices, and gather.")
    )


@rewrite("one_hot")
def one_hot(w: Wiring, layer: StandIn) -> Step | None:
    indices, result, axis = layer.inputs[0], layer.outputs[0], w.options["axis"]
    if len(w.inputs) != 4 or result.dtype not in (F32, S32) or not result.size or result.shape[axis] > _MOST_CLASSES:
        return None
    floats = TensorInfo((), F32)
    spread = math.prod(indices.shape[:axis]), 1, math.prod(indices.shape[axis:])
    given = Term(w, w.reshape(w.convert(w.inputs[0], floats), spread))
    classes = Term(w, w.numbers(np.arange(result.shape[axis]).reshape(-1, 1), given.value))
    missed = (given - classes).apply("Abs").at_most(1)
    on, off = (Term(w, w.reshape(w.convert(name, floats), (1, 1, 1))) for name in w.inputs[2:])
    advice = "Gather from an identity matrix, or from the weights that follow."
    change = Change("Compare with each class in arithmetic", advice, provided("Its two values must be finite."))
    return w.done((missed * off + (-missed + 1) * on).value, change)
