"""Operators that rearrange, select or join values."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from layerscope_engine.graph.ops import Inexpressible, Value, movement
from layerscope_engine.graph.ops.elementwise import cast
from layerscope_engine.layers.shapes import axis_index

from .table import Call, handles

handles("view", "_unsafe_view", "squeeze", "unsqueeze")(lambda x, *_, call: movement.reshape(x, call.shape))
handles("expand")(lambda x, *_, call, implicit=False: movement.expand(x, call.shape))
handles("permute")(lambda x, order: movement.transpose(x, order))
handles("select")(lambda x, axis, index: movement.select(x, axis, index))
handles("slice")(lambda x, axis=0, start=None, end=None, step=1: movement.cut(x, {axis: slice(start, end, step)}))
handles("flip")(lambda x, axes: movement.flip(x, axes))
handles("split_with_sizes")(lambda x, sizes, axis=0: movement.split(x, axis, sizes))
handles("repeat")(lambda x, repeats: movement.tile(movement.raised(x, len(repeats)), repeats))
handles("cat")(lambda parts, axis=0, *, call: movement.concat([cast(part, call.dtype) for part in parts], axis))
handles("copy")(lambda _, source, non_blocking=False, *, call: movement.expand(source, call.shape))
handles("embedding")(lambda table, indices, *_: movement.gather(table, 0, indices))
handles("index_select")(lambda x, axis, indices: movement.gather(x, axis, movement.reshape(indices, (indices.size,))))
handles("gather")(lambda x, axis, indices, sparse_grad=False: movement.gather_elements(x, axis, indices))
handles("pixel_shuffle")(lambda x, block: movement.depth_to_space(x, block, channels_first=True))
handles("pixel_unshuffle")(lambda x, block: movement.space_to_depth(x, block, channels_first=True))


@handles("full_like")
def filled(_: Value, value: float, *, call: Call, **options: Any) -> Value:
    return movement.expand(call.graph.array(value, call.dtype), call.shape)


@handles("pad", "constant_pad_nd")
def pad(x: Value, amounts: Sequence[int], *rest: Any) -> Value:
    """The amounts run from the last axis backwards."""
    mode = rest[0] if rest and isinstance(rest[0], str) else "constant"
    value = next((given for given in rest if isinstance(given, int | float)), 0)
    pairs = list(zip(amounts[::2], amounts[1::2], strict=True))[::-1]
    mode = {"replicate": "edge", "circular": "wrap"}.get(mode, mode)
    return movement.pad(x, [(0, 0)] * (x.rank - len(pairs)) + pairs, mode, value)


@handles("index")
def index(x: Value, indices: Sequence[Value | None]) -> Value:
    given = [(axis, at) for axis, at in enumerate(indices) if at]
    if len(given) != 1 or given[0][1].dtype.itemsize < 4:
        raise Inexpressible("It indexes several axes at once, or by a mask.")
    return movement.gather(x, *given[0])


@handles("slice_scatter")
def replace_slice(
    x: Value, part: Value, axis: int = 0, start: int | None = None, end: int | None = None, step: int = 1
) -> Value:
    """What an assignment to a slice becomes."""
    if step != 1:
        raise Inexpressible("It assigns to a slice with a step.")
    first = range(x.shape[axis])[start:end].start
    after = movement.cut(x, {axis: slice(first + part.shape[axis], None)})
    return movement.concat([movement.cut(x, {axis: slice(first)}), cast(part, x.dtype), after], axis)


@handles("select_scatter")
def replace_entry(x: Value, part: Value, axis: int, at: int) -> Value:
    return replace_slice(x, movement.unsqueeze(part, [axis_index(axis, x.rank)]), axis, at, at + 1 or None)


@handles("unfold")
def frames(x: Value, axis: int, size: int, step: int, *, call: Call) -> Value:
    axis = axis_index(axis, x.rank)
    at = movement.counting(call.shape[axis] * size).reshape(-1, size)
    framed = movement.gather(x, axis, at // size * step + at % size)
    return movement.transpose(framed, [*range(axis + 1), *range(axis + 2, x.rank + 1), axis + 1])


def _offsets(traced: Any) -> Any:
    """Where each element lies in the tensor's memory, in order."""
    at = np.unravel_index(movement.counting(traced.numel()), tuple(traced.shape) or (1,))
    return traced.storage_offset() + sum(itertools.starmap(np.multiply, zip(at, traced.stride() or (0,), strict=True)))


@handles("as_strided")
def restrided(x: Value, *_: Any, call: Call) -> Value:
    """It goes by how torch laid the input out in memory, which the engine does not follow."""
    held, wanted = _offsets(call.traced(0)), _offsets(call.result)
    order = np.argsort(held, kind="stable")
    at = order[np.searchsorted(held[order], wanted).clip(max=x.size - 1)]
    if not np.array_equal(held[at], wanted):
        raise Inexpressible("It reads memory outside its input.")
    moved = x if np.array_equal(at, np.arange(x.size)) else movement.gather(movement.reshape(x, (x.size,)), 0, at)
    return movement.reshape(moved, call.shape)
