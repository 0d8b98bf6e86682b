"""Shapes, and operators that rearrange, select or join values."""

import math

import numpy as np

from layerscope_engine.base.errors import ShapeError
from layerscope_engine.formats.positional.operators import stretched
from layerscope_engine.graph.ops import MAX_FOLDED, Inexpressible, Value, movement
from layerscope_engine.graph.ops.elementwise import binary, cast, where
from layerscope_engine.layers.shapes import axis_index
from layerscope_engine.tensors import F32, S32, S64, shape_text
from layerscope_engine.tensors.quantisation import Array

from .table import Held, Ints, Number, Operator, handles, ints, number

handles("Concat")(lambda *parts, axis=1: movement.concat(parts, axis))
handles("Unsqueeze")(lambda x, axes: movement.unsqueeze(x, ints(axes)))
handles("Expand")(lambda x, shape: movement.expand(x, _sizes(shape)))
handles("Tile")(lambda x, repeats: movement.tile(x, _sizes(repeats)))
handles("Size")(lambda x: x.graph.array(x.size, S64))
handles("Shape")(lambda x, start=0, end=None: x.graph.array(x.shape[start:end], S64))
handles("Gather")(lambda x, indices, axis=0: movement.gather(x, axis, indices))
handles("GatherElements")(lambda x, indices, axis=0: movement.gather_elements(x, axis, indices))
handles("Transpose")(lambda x, perm=None: movement.transpose(x, perm or range(x.rank)[::-1]))
handles("DepthToSpace")(
    lambda x, blocksize, mode="DCR": movement.depth_to_space(x, blocksize, channels_first=mode == "CRD")
)
handles("SpaceToDepth")(
    lambda x, blocksize, mode="DCR": movement.space_to_depth(x, blocksize, channels_first=mode == "CRD")
)


def _sizes(given: Ints) -> list[int]:
    sizes = ints(given)
    if not all(0 <= size < 1 << 31 for size in sizes):
        raise ShapeError(f"The sizes {sizes[:8]} are impossible.")
    return sizes


@handles("Identity", takes_any=True)
def identity(x: Held) -> list[Held]:
    return [x]


@handles("Reshape")
def reshape(x: Value, shape: Ints, *, op: Operator, allowzero: int = 0) -> Value:
    """A batch size that was fixed at export follows the one that the user gave."""
    sizes = [x.shape[axis] if not size and not allowzero else size for axis, size in enumerate(ints(shape))]
    if not x.is_constant and op.lowering.inputs.batch == (*sizes[:1], *x.shape[:1]):
        rebatched = [x.shape[0], *sizes[1:]]
        sizes = rebatched if x.size % math.prod(rebatched) == 0 and math.prod(sizes) != x.size else sizes
    return movement.reshape(x, stretched(sizes, x.size))


@handles("Flatten")
def flatten(x: Value, *, axis: int = 1) -> Value:
    axis = axis if axis == x.rank else axis_index(axis, x.rank)
    return movement.reshape(x, (math.prod(x.shape[:axis]), math.prod(x.shape[axis:])))


@handles("Squeeze")
def squeeze(x: Value, axes: Ints = None) -> Value:
    return movement.squeeze(x, ints(axes) or [axis for axis, size in enumerate(x.shape) if size == 1])


@handles("Slice")
def cut(x: Value, starts: Ints, ends: Ints, axes: Ints = None, steps: Ints = None) -> Value:
    """Unlike Python's, a backward slice that starts before the first element starts at it."""
    count, slices = len(ints(starts)), {}
    entries = zip(ints(axes) or range(count), ints(starts), ints(ends), ints(steps) or [1] * count, strict=True)
    for axis, start, end, step in entries:
        if not step:
            raise ShapeError("A step cannot be 0.")
        slices[axis] = slice(max(start, -x.shape[axis_index(axis, x.rank)]), end, step)
    return movement.cut(x, slices)


@handles("Split")
def split(x: Value, split: Ints = None, *, op: Operator, axis: int = 0, num_outputs: int = 0) -> list[Value]:
    side, count = x.shape[axis_index(axis, x.rank)], len(op.node.output)
    part = -(-side // count)
    return movement.split(x, axis, ints(split) or [part] * (count - 1) + [side - part * (count - 1)])


@handles("Pad")
def pad(
    x: Value,
    pads: Ints = None,
    value: Number = None,
    axes: Ints = None,
    *,
    mode: str = "constant",
    paddings: Ints = None,
) -> Value:
    amounts, chosen = ints(pads or paddings), [axis_index(axis, x.rank) for axis in ints(axes)] or range(x.rank)
    if len(amounts) != 2 * len(chosen):
        raise ShapeError(f"{len(amounts)} pads do not fit {len(chosen)} axes.")
    by_axis = {axis: (amounts[at], amounts[at + len(chosen)]) for at, axis in enumerate(chosen)}
    return movement.pad(x, [by_axis.get(axis, (0, 0)) for axis in range(x.rank)], mode, number(value))


@handles("ConstantOfShape")
def constant_of_shape(shape: Value, *, value: Value | None = None) -> Value:
    if value and value.name in shape.graph.foreign_types:
        raise Inexpressible("Arm NN has no such type.")
    return movement.expand(movement.reshape(value, ()) if value else shape.graph.array(0, F32), _sizes(shape))


@handles("Range")
def count_up(start: Value, limit: Value, delta: Value, *, stash_type: int = 1) -> Value:
    first, last, step = map(number, (start, limit, delta))
    if not step or not math.isfinite(last - first):
        raise ShapeError(f"Counting from {first} to {last} in steps of {step} never ends.")
    (count,) = _sizes([max(math.ceil((last - first) / step), 0)])
    return start.like(first + movement.counting(count) * step)


@handles("Trilu")
def triangle(x: Value, k: Value | None = None, *, upper: int = 1) -> Value:
    rows, columns = x.shape[-2:]
    if rows * columns > MAX_FOLDED:
        raise Inexpressible(f"It needs a mask of {rows}×{columns}.")
    above = np.arange(columns) - np.arange(rows)[:, None]
    return where(x.graph.array(above >= number(k) if upper else above <= number(k), S32), x, x.like(0))


@handles("OneHot")
def one_hot(indices: Value, depth: Value, values: Value, *, axis: int = -1) -> Value:
    axis, (count,) = axis_index(axis, indices.rank + 1), _sizes(depth)
    at, classes = movement.unsqueeze(cast(indices, S32), [axis]), movement.counting(count)
    hits = (binary("Equal", at, movement.along(at.like(table), axis, at.rank)) for table in (classes, classes - count))
    return where(binary("LogicalOr", *hits), movement.select(values, 0, 1), movement.select(values, 0, 0))


@handles("GatherND")
def gather_nd(x: Value, indices: Value, *, batch_dims: int = 0) -> Value:
    """Batch axes become coordinates like the others."""
    shape = (*indices.shape[:-1], 1)
    batches = [
        movement.along(indices.like(movement.counting(shape[axis])), axis, len(shape)) for axis in range(batch_dims)
    ]
    return movement.gather_nd(x, movement.concat([*(movement.expand(batch, shape) for batch in batches), indices], -1))


def _check_reduction(reduction: str) -> None:
    if reduction not in ("none", "add", "mul", "max", "min"):
        raise Inexpressible("")


@handles("ScatterND")
def scatter_nd(x: Value, indices: Value, updates: Value, *, reduction: str = "none") -> Value:
    if updates.shape != indices.shape[:-1] + x.shape[indices.shape[-1] :]:
        raise ShapeError(f"Updates of {shape_text(updates.shape)} do not fit its indices and data.")
    _check_reduction(reduction)
    fold = _scattered if reduction == "none" else None
    return x.graph.kernel("scatter_nd", [x, indices, updates], x.info, fold, reduction=reduction) if updates.size else x


def _scattered(x: Array, indices: Array, updates: Array) -> Array:
    changed = x.copy()
    changed[tuple(np.moveaxis(indices, -1, 0))] = updates
    return changed


@handles("ScatterElements", "Scatter")
def scatter_elements(x: Value, indices: Value, updates: Value, *, axis: int = 0, reduction: str = "none") -> Value:
    _check_reduction(reduction)
    sources = [x, indices, updates]
    return x.graph.kernel("scatter_elements", sources, x.info, axis=axis_index(axis, x.rank), reduction=reduction)
