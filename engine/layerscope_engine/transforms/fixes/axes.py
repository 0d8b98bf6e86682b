"""Rewrites of layout and rank, and of the layers that only move values."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from layerscope_engine import layers
from layerscope_engine.base.errors import ShapeError
from layerscope_engine.layers import NDHWC, NHWC, Layer
from layerscope_engine.layers.common import Unary
from layerscope_engine.layers.shapes import axis_index, channels_last
from layerscope_engine.tensors import S32, Shape, TensorInfo, same_encoding

from .deviation import EXACT, rounding
from .wiring import Change, Step, Wiring, rewrite

_MERGED = Change("Merge the dimensions that it leaves alone", "Reshape to fewer dimensions before it, and back after.")
_BY_AXIS = Change("Work on one axis at a time", "Reshape to [before, axis, after] for each axis, and back after.")
_IMAGES = (
    layers.Convolution2d, layers.DepthwiseConvolution2d, layers.TransposeConvolution2d, layers.Convolution3d,
    layers.Pooling2d, layers.Pooling3d, layers.Resize, layers.SpaceToDepth, layers.DepthToSpace, layers.SpaceToBatchNd,
    layers.BatchToSpaceNd, layers.BatchNormalization, layers.InstanceNormalization, layers.L2Normalization,
    layers.Normalization,
)  # fmt: skip


def around(shape: Shape, axis: int) -> Shape:
    """The shape as [before, axis, after]."""
    return math.prod(shape[:axis]), shape[axis], math.prod(shape[axis + 1 :])


def resized(shape: Shape, axis: int, size: int) -> Shape:
    return (*shape[:axis], size, *shape[axis + 1 :])


def gathered(w: Wiring, value: str, axis: int, indices: Sequence[int]) -> str:
    picks = w.constant("indices", TensorInfo((len(indices),), S32), np.array(indices, np.int32))
    return w.add(layers.Gather, value, picks, axis=axis)


@rewrite(*_IMAGES)
def channels_to_the_end(w: Wiring, layer: Any) -> Step | None:
    rank = layer.input.rank
    if channels_last(layer.descriptor.data_layout) or rank < 3 or layer.output.rank != rank:
        return None
    order, layout = (0, *range(2, rank), 1), NDHWC if rank == 5 else NHWC
    has_filters = isinstance(layer, layers.Convolution2d | layers.TransposeConvolution2d)
    values = {name: w.transpose(name, order) for name in (["input", "weights"] if has_filters else ["input"])}
    shape = [layer.output.shape[axis] for axis in order]
    fields = {"output_shape": shape} if getattr(layer.descriptor, "output_shape_enabled", False) else {}
    made = w.shaped_again(values, shape, data_layout=layout, **fields)
    deviation = rounding(layer.output) if layer.output.dtype.is_float else EXACT
    change = Change(f"Use the layout {layout}", "Export with the channels last.", deviation)
    return w.done(w.transpose(made, (0, rank - 1, *range(1, rank - 1))), change, exportable=True)


@rewrite(Unary)
def only_a_reshape(w: Wiring, layer: Any) -> Step | None:
    d, shape = layer.descriptor, layer.input.shape
    match layer:
        case layers.DepthToSpace() | layers.SpaceToDepth():
            is_idle = d.block_size == 1
        case layers.ChannelShuffle():
            is_idle = d.axis < len(shape) and d.num_groups in (1, shape[d.axis])
        case layers.Transpose():
            if any(axis >= len(shape) for axis in d.dim_mappings):
                return None
            moved = [axis for axis in d.dim_mappings if shape[axis] > 1]
            is_idle = moved == sorted(moved)
        case layers.Tile() | layers.Slice() | layers.Pad() | layers.Mean() | layers.Reduce():
            is_idle = layer.input.size == layer.output.size
        case _:
            return None
    if not is_idle or not same_encoding(layer.input, layer.output):
        return None
    return w.done("input", Change("Use a Reshape, since no value moves", "Remove the operator, or reshape."))


@rewrite(layers.Permute)
def permute_as_transpose(w: Wiring, layer: layers.Permute) -> Step:
    order = np.argsort(layer.descriptor.dim_mappings).tolist()
    made = w.add(layers.Transpose, "input", output=layer.output, dim_mappings=order)
    return w.done(made, Change("Use Transpose", "Export it as a transpose."))


@rewrite(layers.Transpose, sound_shapes=True)
def transpose_in_fewer_dimensions(w: Wiring, layer: layers.Transpose) -> Step | None:
    """Axes that stay neighbours move as one. Where too many are left, one of them goes to the end first."""
    shape = layer.input.shape
    kept = [axis for axis in range(len(shape)) if shape[axis] > 1]
    order = [kept.index(axis) for axis in layer.descriptor.dim_mappings if axis in kept]
    runs = [[a for _, a in run] for _, run in itertools.groupby(enumerate(order), lambda pair: pair[1] - pair[0])]
    if len(shape) <= 4 or not same_encoding(layer.input, layer.output):
        return None
    if len(runs) <= 4:
        merged = w.reshape("input", tuple(math.prod(shape[kept[axis]] for axis in run) for run in sorted(runs)))
        return w.done(w.transpose(merged, [sorted(runs).index(run) for run in runs]), _MERGED)
    value, now = "input", list(range(len(shape)))
    for axis in layer.descriptor.dim_mappings:
        if axis != now[-1]:
            value = w.transpose(w.reshape(value, around(tuple(shape[n] for n in now), now.index(axis))), (0, 2, 1))
            now.append(now.pop(now.index(axis)))
    return w.done(value, _BY_AXIS)


@rewrite(layers.ChannelShuffle, sound_shapes=True)
def shuffle_as_transpose(w: Wiring, layer: layers.ChannelShuffle) -> Step | None:
    if layer.descriptor.axis >= layer.input.rank or not layer.descriptor.num_groups:
        return None
    before, channels, after = around(layer.input.shape, layer.descriptor.axis)
    groups = layer.descriptor.num_groups
    made = w.transpose(w.reshape("input", (before, groups, channels // groups, after)), (0, 2, 1, 3))
    deviation = EXACT if same_encoding(layer.input, layer.output) else rounding(layer.output)
    advice = "Reshape the channels to [groups, size], transpose those two, and reshape back."
    return w.done(made, Change("Shuffle with Reshape and Transpose", advice, deviation))


def _reordered_sums(layer: Layer, change: Change) -> Change:
    result = layer.results[0]
    return Change(change.description, change.at_export, rounding(result) if result.dtype.is_float else EXACT)


@rewrite(layers.Softmax, layers.LogSoftmax)
def softmax_on_rows(w: Wiring, layer: layers.Softmax | layers.LogSoftmax) -> Step | None:
    before, size, after = around(layer.input.shape, axis_index(layer.descriptor.axis, layer.input.rank))
    if layer.input.rank <= 4 and after == 1:
        return None
    rows = w.transpose(w.reshape("input", (before, size, after)), (0, 2, 1)) if after > 1 else "input"
    shape = (before, after, size) if after > 1 else (before, size)
    made = w.shaped_again({"input": w.reshape(rows, shape)}, shape, axis=-1)
    advice = "Move the axis to the end and merge the others; undo both after."
    change = _reordered_sums(layer, Change("Normalise along the last of at most three dimensions", advice))
    return w.done(w.transpose(made, (0, 2, 1)) if after > 1 else made, change)


@rewrite(layers.ArgMinMax)
def search_in_three_dimensions(w: Wiring, layer: layers.ArgMinMax) -> Step | None:
    shape = around(layer.input.shape, axis_index(layer.descriptor.axis, layer.input.rank))
    if shape == layer.input.shape:
        return None
    return w.done(w.shaped_again({"input": w.reshape("input", shape)}, shape[::2], axis=1), _MERGED)


@rewrite(layers.Mean, layers.Reduce)
def axes_listed(w: Wiring, layer: layers.Mean | layers.Reduce) -> Step | None:
    axes = tuple(sorted(set(layer.descriptor.axis)) or range(layer.input.rank))
    if axes == layer.descriptor.axis:
        return None
    change = Change("List the axes, in rising order", "Name every axis to reduce, from the first to the last.")
    return w.done(w.again({}, layer.results, axis=axes), change, exportable=True)


@rewrite(layers.Mean, layers.Reduce, sound_shapes=True)
def reduced_over_one_axis(w: Wiring, layer: layers.Mean | layers.Reduce) -> Step | None:
    """The reduced axes become one, after a transpose if they are not neighbours."""
    shape = layer.input.shape
    axes = sorted(set(layer.descriptor.axis)) or list(range(len(shape)))
    if not axes or (len(axes) == 1 and len(shape) <= 3):
        return None
    order = [axis for axis in range(axes[0], len(shape)) if axis not in axes]
    value = w.transpose("input", [*range(axes[0]), *axes, *order])
    merged = math.prod(shape[: axes[0]]), math.prod(shape[n] for n in axes), math.prod(shape[n] for n in order)
    made = w.shaped_again({"input": w.reshape(value, merged)}, resized(merged, 1, 1), axis=[1], keep_dims=True)
    advice = "Transpose and reshape to [before, reduced, after], reduce axis 1, and reshape."
    return w.done(made, Change("Merge the reduced axes into one", advice, rounding(layer.output)))


@rewrite(layers.Concat, layers.Stack)
def joined_in_three_dimensions(w: Wiring, layer: layers.Concat | layers.Stack) -> Step | None:
    axis = layer.descriptor.concat_axis if isinstance(layer, layers.Concat) else layer.descriptor.axis
    if not layer.inputs or axis >= layer.output.rank or not layer.output.size:
        return None
    whole = before, _, after = around(layer.output.shape, axis)
    if isinstance(layer, layers.Concat) and layer.output.rank <= 3:
        return None
    parts = [w.reshape(name, (before, w.tensors[name].size // (before * after), after)) for name in w.inputs]
    made = w.add(layers.Concat, parts, output=layer.output.replace(shape=whole), concat_axis=1)
    advice = "Reshape each part to [before, axis, after], concatenate, and reshape back."
    return w.done(made, Change("Concatenate in three dimensions", advice))


@rewrite(layers.Splitter, sound_shapes=True)
def split_as_slices(w: Wiring, layer: layers.Splitter) -> Step | None:
    d = layer.descriptor
    if len(d.view_origins) != len(d.view_sizes):
        return None
    views = zip(d.view_origins, d.view_sizes, strict=True)
    parts = [w.add(layers.Slice, "input", begin=origin, size=size) for origin, size in views]
    is_exact = all(same_encoding(layer.input, info) for info in layer.outputs)
    deviation = EXACT if is_exact else rounding(*layer.outputs)
    return w.done(parts, Change("Cut each part with a Slice", "Slice in place of splitting.", deviation))


@rewrite(layers.Gather)
def gather_in_three_dimensions(w: Wiring, layer: layers.Gather) -> Step | None:
    shape = around(layer.input0.shape, axis_index(layer.descriptor.axis, layer.input0.rank))
    if layer.input0.rank <= 3 and layer.input1.rank == 1:
        return None
    change = _MERGED if layer.input1.rank else Change("Gather with a vector of one index", "Gather so, and reshape.")
    values = {"input0": w.reshape("input0", shape), "input1": w.reshape("input1", (layer.input1.size,))}
    return w.done(w.shaped_again(values, resized(shape, 1, layer.input1.size), axis=1), change)


@rewrite(layers.ReverseV2)
def reversed_by_gathering(w: Wiring, layer: layers.ReverseV2) -> Step | None:
    if "input1" not in w.options:
        return None
    value = "input0"
    for axis in {axis_index(axis, layer.input0.rank) for axis in w.options["input1"]}:
        value = gathered(w, value, axis, range(layer.input0.shape[axis])[::-1])
    return w.done(value, Change("Gather in reverse order", "Gather with falling indices in place of reversing."))


def _picked(layer: layers.Slice | layers.StridedSlice) -> list[range]:
    """The indices that a slice takes along each axis of its input."""
    if isinstance(layer, layers.Slice):
        if not len(layer.descriptor.begin) == len(layer.descriptor.size) == layer.input.rank:
            raise ShapeError("It needs a begin and a size for each axis.", "descriptor.begin")
        return [range(at, at + n) for at, n in zip(layer.descriptor.begin, layer.descriptor.size, strict=True)]
    entries = [entry for entry in layer.descriptor.index(layer.input.rank) if entry is not None]
    return [
        range(size)[entry if isinstance(entry, slice) else slice(entry, entry + 1 or None)]
        for entry, size in zip(entries, layer.input.shape, strict=True)
    ]


def sliced(w: Wiring, value: str, picked: Sequence[range]) -> str:
    begin = [indices.start for indices in picked]
    if all(indices.step == 1 or len(indices) == 1 for indices in picked):
        return w.add(layers.Slice, value, begin=begin, size=map(len, picked))
    to_start = sum(1 << axis for axis, indices in enumerate(picked) if indices.stop < 0)
    end, stride = [max(indices.stop, 0) for indices in picked], [indices.step for indices in picked]
    return w.add(layers.StridedSlice, value, begin=begin, end=end, stride=stride, end_mask=to_start, data_layout=NHWC)


@rewrite(layers.StridedSlice, sound_shapes=True)
def slice_without_masks(w: Wiring, layer: layers.StridedSlice) -> Step | None:
    if not same_encoding(layer.input, layer.output):
        return None
    advice = "Slice with a begin and an end for every dimension, and reshape in a step of its own."
    return w.done(sliced(w, "input", _picked(layer)), Change("Slice without masks, then reshape", advice))


@rewrite(layers.Slice, layers.StridedSlice, layers.Pad, layers.Tile, sound_shapes=True)
def one_axis_at_a_time(w: Wiring, layer: layers.Slice | layers.StridedSlice | layers.Pad | layers.Tile) -> Step | None:
    if layer.input.rank <= 3 or not same_encoding(layer.input, layer.output):
        return None
    value, shape = "input", layer.input.shape
    for axis, size in enumerate(layer.input.shape):
        flat = before, _, after = around(shape, axis)
        if isinstance(layer, layers.Pad):
            if any(pads := layer.descriptor.pad_list[axis]):
                padding = layer.descriptor.replace(pad_list=[(0, 0), pads, (0, 0)])
                value, size = w.add(layers.Pad, w.reshape(value, flat), descriptor=padding), size + sum(pads)
        elif isinstance(layer, layers.Tile):
            if (times := layer.descriptor.multiples[axis]) != 1:
                value, size = w.add(layers.Tile, w.reshape(value, flat), multiples=(1, times, 1)), size * times
        elif (indices := _picked(layer)[axis]) != range(size):
            value, size = sliced(w, w.reshape(value, flat), [range(before), indices, range(after)]), len(indices)
        shape = resized(shape, axis, size)
    return w.done(value, _BY_AXIS)


@rewrite(layers.Pad, sound_shapes=True)
def border_as_constant(w: Wiring, layer: layers.Pad) -> Step | None:
    d, value = layer.descriptor, "input"
    if d.padding_mode != "Constant" or not same_encoding(layer.input, layer.output):
        return None
    for axis, (before, after) in enumerate(d.pad_list):
        info = w.tensors[value]
        borders = [info.replace(shape=resized(info.shape, axis, size)) for size in (before, after)]
        if any(border.nbytes >= 2**32 for border in borders):  # More than a tensor can hold.
            return None
        filled = [np.broadcast_to(np.array(d.pad_value).astype(info.dtype.storage), b.shape) for b in borders]
        first, last = ([w.constant("border", b, v)] if b.size else [] for b, v in zip(borders, filled, strict=True))
        if first or last:
            value = w.add(layers.Concat, [*first, value, *last], concat_axis=axis)
    return w.done(value, Change("Concatenate a constant border", "Concatenate constants in place of padding."))


@rewrite(layers.SpaceToBatchNd, layers.BatchToSpaceNd, sound_shapes=True)
def blocks_in_four_dimensions(w: Wiring, layer: layers.SpaceToBatchNd | layers.BatchToSpaceNd) -> Step | None:
    d = layer.descriptor
    if layer.input.rank != 3:
        return None
    at = 2 if channels_last(d.data_layout) else 3
    source, result = ((*info.shape[:at], 1, *info.shape[at:]) for info in (layer.input, layer.output))
    border = "pad_list" if isinstance(layer, layers.SpaceToBatchNd) else "crops"
    fields = {"block_shape": (d.block_shape[0], 1), border: (getattr(d, border)[0], (0, 0))}
    made = w.shaped_again({"input": w.reshape("input", source)}, result, **fields)
    return w.done(made, Change("Add a width of 1", "Export the 1D convolution as a 2D one with a width of 1."))


@rewrite(Layer, sound_shapes=True)
def pointwise_in_fewer_dimensions(w: Wiring, layer: Layer) -> Step | None:
    """Neighbouring axes along which each operand is either whole or broadcast count as one."""
    shape = layer.results[0].shape if layer.is_pointwise else ()
    if len(shape) <= 4 or any(info.rank != len(shape) or info.scales for info in layer.sources):
        return None
    axes = [axis for axis, size in enumerate(shape) if size != 1] or [0]
    groups = [list(run) for _, run in itertools.groupby(axes, lambda a: [t.shape[a] == 1 for t in layer.sources])]
    if len(groups) >= len(shape):
        return None

    def merged(given: Shape) -> Shape:
        return tuple([math.prod(given[axis] for axis in group) for group in groups])

    return w.done(
        w.shaped_again({name: w.reshape(name, merged(w.tensors[name].shape)) for name in w.inputs}, merged(shape)),
        _MERGED,
    )
