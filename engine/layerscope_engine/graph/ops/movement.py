"""Operations that rearrange, select or join values."""

import math
import operator
from collections.abc import Mapping, Sequence
from functools import partial
from itertools import groupby

import numpy as np
from numpy.typing import ArrayLike

from layerscope_engine import layers
from layerscope_engine.base.errors import ShapeError
from layerscope_engine.layers.shapes import axis_index, broadcast
from layerscope_engine.tensors import S32, Shape, TensorInfo, shape_text
from layerscope_engine.tensors.quantisation import Array

from .values import MAX_FOLDED, MAX_PARAMETERS, Inexpressible, Value

Pads = Sequence[tuple[int, int]]

_MOST_AXES = 4
"""Beyond this, backends refuse to slice or reorder, so axes that stay together are merged first."""


def axes_of(axes: Sequence[int], rank: int) -> list[int]:
    """Distinct axes, counted from the start and in order."""
    found = sorted({axis_index(axis, rank) for axis in axes})
    if len(found) != len(axes):
        raise ShapeError(f"The axes {list(axes)} repeat.")
    return found


def with_size(shape: Shape, axis: int, size: int) -> Shape:
    return (*shape[:axis], size, *shape[axis + 1 :])


def counting(size: int) -> Array:
    """0, 1, 2 and so on, for a table of positions."""
    if size > MAX_FOLDED:
        raise Inexpressible(f"It needs a table of {size:,} positions.")
    return np.arange(size)


def _carry_grid(source: Value, result: Value, axes: Sequence[int]) -> Value:
    """Hands a constant's quantisation on. `axes` holds where its quantised axis has gone, if anywhere."""
    grid = source.graph.grids.get(source.name)
    if grid and result.is_constant and (axes or not grid.scales):
        moved = {"quantization_dim": axes[0]} if grid.scales else {}
        source.graph.grids[result.name] = grid.replace(shape=result.shape, **moved)
    return result


def _quantised_axis(x: Value) -> int:
    return x.graph.grids.get(x.name, x.info).quantization_dim or 0


def reshape(x: Value, shape: Sequence[int]) -> Value:
    if min(shape, default=0) < 0 or math.prod(shape) != x.size:
        raise ShapeError(f"{shape_text(x.shape)} cannot be reshaped to {shape_text(tuple(shape))}.")
    if tuple(shape) == x.shape:
        return x
    result, old = x.graph.layer(layers.Reshape, x, fold=np.asarray, target_shape=shape), _quantised_axis(x)
    before = math.prod(x.shape[:old])
    same = [at for at, n in enumerate(shape) if (n,) == x.shape[old : old + 1] and math.prod(shape[:at]) == before]
    return _carry_grid(x, result, same)


def raised(x: Value, rank: int) -> Value:
    """With leading dimensions of 1, up to that rank."""
    return reshape(x, (1,) * (rank - x.rank) + x.shape)


def along(vector: Value, axis: int, rank: int) -> Value:
    """A vector, shaped to broadcast along one axis."""
    return reshape(vector, with_size((1,) * rank, axis, vector.size))


def unsqueeze(x: Value, axes: Sequence[int]) -> Value:
    shape = list(x.shape)
    for axis in axes_of(axes, x.rank + len(axes)):
        shape.insert(axis, 1)
    return reshape(x, shape)


def squeeze(x: Value, axes: Sequence[int]) -> Value:
    gone = axes_of(axes, x.rank)
    return reshape(x, [size for axis, size in enumerate(x.shape) if axis not in gone])


def _merged(x: Value, runs: Sequence[Sequence[int]]) -> Value:
    """With one axis for each run of neighbouring axes."""
    return reshape(x, [math.prod(x.shape[axis] for axis in run) for run in runs])


def transpose(x: Value, order: Sequence[int]) -> Value:
    order = [axis_index(axis, x.rank) for axis in order]
    if order == list(range(x.rank)):
        return x
    if x.rank > _MOST_AXES and not x.is_constant:
        long = [axis for axis in order if x.shape[axis] != 1]
        ranks = [sorted(long).index(axis) for axis in long]
        runs = [[long[at] for at, _ in run] for _, run in groupby(enumerate(ranks), lambda pair: pair[1] - pair[0])]
        if len(runs) < x.rank:
            merged = transpose(_merged(x, sorted(runs)), [sorted(runs).index(run) for run in runs])
            return reshape(merged, [x.shape[axis] for axis in order])
    result = x.graph.layer(layers.Transpose, x, fold=partial(np.transpose, axes=order), dim_mappings=order)
    return _carry_grid(x, result, [order.index(_quantised_axis(x))])


def swap(x: Value, first: int, second: int) -> Value:
    order = list(range(x.rank))
    order[first], order[second] = order[second], order[first]
    return transpose(x, order)


def cut(x: Value, slices: Mapping[int, slice]) -> Value:
    """Python's slices, by axis."""
    index = [slice(None)] * x.rank
    for axis, entry in slices.items():
        index[axis_index(axis, x.rank)] = entry
    picked = [range(size)[entry] for size, entry in zip(x.shape, index, strict=True)]
    picked = [range(r[0], r[0] + 1) if len(r) == 1 else r or range(0) for r in picked]
    if picked == [range(size) for size in x.shape]:
        return x
    if x.rank > _MOST_AXES and not x.is_constant:
        changed = {axis for axis, size in enumerate(x.shape) if picked[axis] != range(size)}
        runs = [list(run) for _, run in groupby(range(x.rank), lambda axis: axis if axis in changed else None)]
        if len(runs) < x.rank:
            merged = cut(_merged(x, runs), {at: index[run[0]] for at, run in enumerate(runs) if run[0] in changed})
            return reshape(merged, [len(r) for r in picked])
    fold, begin = operator.itemgetter(tuple(index)), [r.start for r in picked]
    if all(r.step == 1 for r in picked):
        return x.graph.layer(layers.Slice, x, fold=fold, begin=begin, size=[len(r) for r in picked])
    return x.graph.layer(
        layers.StridedSlice, x, fold=fold, begin=begin, end=[max(r.stop, 0) for r in picked],
        stride=[r.step for r in picked], end_mask=sum(1 << axis for axis, r in enumerate(picked) if r.stop < 0),
    )  # fmt: skip


def flip(x: Value, axes: Sequence[int]) -> Value:
    return cut(x, dict.fromkeys(axes, slice(None, None, -1)))


def select(x: Value, axis: int, index: int) -> Value:
    """One position of an axis, which is dropped."""
    return squeeze(cut(x, {axis: slice(index, index + 1 or None)}), [axis])


def split(x: Value, axis: int, sizes: Sequence[int]) -> list[Value]:
    """As slices: a Splitter does not load where one of its outputs goes unread."""
    axis = axis_index(axis, x.rank)
    if sum(sizes) != x.shape[axis] or min(sizes) < 0:
        raise ShapeError(f"A dimension of {x.shape[axis]} does not split into {list(sizes)}.")
    ends = np.cumsum(sizes).tolist()
    return [cut(x, {axis: slice(end - size, end)}) for size, end in zip(sizes, ends, strict=True)]


def chunks(x: Value, axis: int, size: int) -> list[Value]:
    """Parts of `size`, of which the last may be shorter."""
    whole, rest = divmod(x.shape[axis], size)
    if whole > MAX_PARAMETERS:
        raise Inexpressible(f"It makes {whole:,} parts.")
    sizes = [size] * whole
    return split(x, axis, [*sizes, rest] if rest else sizes)


def _joined(*parts: Array, axis: int) -> Array:
    return np.concatenate(parts, axis)


def concat(parts: Sequence[Value], axis: int) -> Value:
    filled = [part for part in parts if part.size] or parts
    axis = axis_index(axis, filled[0].rank)
    if len(filled) == 1:
        return filled[0]
    if (first := filled[0].info).dtype.is_quantised:  # Stored values are joined as they are.
        filled = [
            p if (p.info.scale, p.info.offset) == (first.scale, first.offset) else reinterpreted(p, first)
            for p in filled
        ]
    return parts[0].graph.layer(layers.Concat, filled, fold=partial(_joined, axis=axis), concat_axis=axis)


def stack(parts: Sequence[Value], axis: int) -> Value:
    return concat([unsqueeze(part, [axis]) for part in parts], axis)


def tile(x: Value, repeats: Sequence[int]) -> Value:
    if list(repeats) == [1] * x.rank:
        return x
    return x.graph.layer(layers.Tile, x, fold=partial(np.tile, reps=tuple(repeats)), multiples=repeats)


def expand(x: Value, shape: Sequence[int]) -> Value:
    """Broadcast together with a shape."""
    whole = broadcast(x.shape, tuple(shape))
    x = raised(x, len(whole))
    return tile(x, [wanted if size == 1 else 1 for size, wanted in zip(x.shape, whole, strict=True)])


def gather(x: Value, axis: int, indices: Value | ArrayLike) -> Value:
    axis, graph = axis_index(axis, x.rank), x.graph
    if isinstance(indices, Value) and indices.dtype.is_float:
        raise ShapeError("Its indices are not whole numbers.")
    if isinstance(indices, Value) and not (indices.is_constant and indices.size <= MAX_PARAMETERS):
        picked = graph.layer(layers.Gather, x, raised(indices, 1), axis=axis)
        return picked if indices.rank else squeeze(picked, [axis])
    at, side = indices.read() if isinstance(indices, Value) else np.asarray(indices), x.shape[axis]
    if at.size and not -side <= at.min() <= at.max() < side:
        raise ShapeError(f"An index lies outside a dimension of {side}.")
    if not at.ndim:
        return select(x, axis, int(at))
    positions = graph.array(np.where(at < 0, at + side, at), S32)
    return graph.layer(layers.Gather, x, positions, fold=partial(np.take, axis=axis), axis=axis)


def gather_nd(x: Value, indices: Value) -> Value:
    return reshape(x.graph.layer(layers.GatherNd, x, indices), indices.shape[:-1] + x.shape[indices.shape[-1] :])


def gather_elements(x: Value, axis: int, indices: Value) -> Value:
    result = x.info.replace(shape=indices.shape)
    return x.graph.kernel("gather_elements", [x, indices], result, axis=axis_index(axis, x.rank))


def pad(x: Value, pads: Pads, mode: str = "constant", value: float = 0) -> Value:
    """`mode` is constant, reflect, edge or wrap. A negative amount crops."""
    if len(pads) != x.rank:
        raise ShapeError(f"It pads {len(pads)} dimensions of {shape_text(x.shape)}.")
    if any(min(pair) < 0 for pair in pads):
        crops = {axis: slice(max(-a, 0), b if b < 0 else None) for axis, (a, b) in enumerate(pads)}
        wider = [(max(before, 0), max(after, 0)) for before, after in pads]
        return cut(pad(x, wider, mode, value), crops) if mode == "constant" else pad(cut(x, crops), wider, mode)
    if not any(map(any, pads)):
        return x
    if mode == "constant":
        fold = partial(np.pad, pad_width=pads, constant_values=value)
        return x.graph.layer(layers.Pad, x, fold=fold, pad_list=pads, pad_value=value)
    if mode == "reflect":
        return x.graph.layer(layers.Pad, x, pad_list=pads, padding_mode="Reflect")
    if mode not in ("edge", "wrap"):
        raise ShapeError(f"There is no padding mode {mode!r}.")
    for axis, (side, (before, after)) in enumerate(zip(x.shape, pads, strict=True)):
        if before or after:
            at = counting(before + side + after) - before
            x = gather(x, axis, at % side if mode == "wrap" else at.clip(0, side - 1))
    return x


def depth_to_space(x: Value, block: int, *, channels_first: bool) -> Value:
    """With `channels_first`, each output channel's block lies together, as in a pixel shuffle."""
    if channels_first and x.shape[1] != block * block:
        x = x.graph.layer(layers.ChannelShuffle, x, num_groups=x.shape[1] // (block * block), axis=1)
    return x.graph.layer(layers.DepthToSpace, x, block_size=block, data_layout="NCHW")


def space_to_depth(x: Value, block: int, *, channels_first: bool) -> Value:
    y = x.graph.layer(layers.SpaceToDepth, x, block_size=block, data_layout="NCHW")
    return x.graph.layer(layers.ChannelShuffle, y, num_groups=block * block, axis=1) if channels_first else y


def reinterpreted(x: Value, encoding: TensorInfo) -> Value:
    """The same stored values, under another quantisation."""
    output = encoding.replace(shape=x.shape, constant=False)
    return x.graph.layer(layers.Reshape, x, fold=np.asarray, output=output, target_shape=x.shape)
