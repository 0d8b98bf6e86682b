"""Rewrites of convolutions, matrix products, pooling and resizing."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from layerscope_engine import layers
from layerscope_engine.base.errors import ShapeError
from layerscope_engine.layers.shapes import broadcast, channels_last, join_image, split_image
from layerscope_engine.layers.weighted import Weighted
from layerscope_engine.support import Tag
from layerscope_engine.tensors import Shape, TensorInfo, float32, shape_text

from .axes import gathered, resized, sliced
from .deviation import EXACT, Deviation, rounding, unbounded
from .weights import cut, spread
from .wiring import MAX_LAYERS, Change, Step, Wiring, rewrite

Convolution = layers.Convolution2d | layers.DepthwiseConvolution2d | layers.Convolution3d
Pooling = layers.Pooling2d | layers.Pooling3d
Pads = Sequence[tuple[int, int]]

_LONGEST_GATHER = 1 << 20
_SIDES = (("front", "back"), ("top", "bottom"), ("left", "right"))


def _pad_fields(pads: Pads) -> dict[str, int]:
    pairs = zip(_SIDES[-len(pads) :], pads, strict=True)
    return {f"pad_{side}": size for sides, sizes in pairs for side, size in zip(sides, sizes, strict=True)}


def _summed(layer: layers.Layer) -> Deviation:
    """Integer sums are the same in any order."""
    return rounding(*layer.results) if layer.results[0].dtype.is_float else EXACT


def _padded(w: Wiring, pads: Pads, layout: layers.DataLayout, stored: float) -> str:
    pad_list = [(0, 0), *pads, (0, 0)] if channels_last(layout) else [(0, 0), (0, 0), *pads]
    return w.add(layers.Pad, "input", pad_list=pad_list, pad_value=stored) if np.any(pads) else "input"


def _part(w: Wiring, value: str, start: int, stop: int) -> str:
    """Some filters of the weights or the biases."""
    info = w.tensors[value]
    if not info.rank or info.shape[0] < stop:
        raise ShapeError(f"It has fewer than {stop} filters.", value)
    scales = {"scales": info.scales[start:stop]} if info.scales else {}
    return w.derive(value, info.replace(shape=resized(info.shape, 0, stop - start), **scales), cut, 0, start, stop)


@rewrite(layers.Convolution2d, sound_shapes=True)
def groups_as_depthwise(w: Wiring, layer: layers.Convolution2d) -> Step | None:
    last = channels_last(layer.descriptor.data_layout)
    if layer.groups == 1 or layer.weights.shape[3 if last else 1] != 1 or not w.is_weight("weights"):
        return None
    weights = w.transpose("weights", (3, 1, 2, 0) if last else (1, 2, 3, 0))
    biases = "biases" if layer.biases else None
    made = w.add(
        layers.DepthwiseConvolution2d, "input", weights, biases, output=layer.output, **layer.descriptor.to_dict()
    )
    advice = "Export it as a depthwise convolution: each group has one input channel."
    return w.done(made, Change("Use DepthwiseConvolution2d", advice, _summed(layer)))


@rewrite(layers.Convolution2d, sound_shapes=True)
def groups_split(w: Wiring, layer: layers.Convolution2d) -> Step | None:
    groups, axis = layer.groups, 3 if channels_last(layer.descriptor.data_layout) else 1
    if not 1 < groups < MAX_LAYERS or not all(map(w.is_weight, w.inputs[1:])):
        return None
    view, filters = resized(layer.input.shape, axis, layer.weights.shape[axis]), layer.weights.shape[0] // groups
    parts = []
    for n, part in enumerate(w.add_all(layers.Splitter, {"input": "input"}, view_sizes=[view] * groups)):
        values = {name: _part(w, name, n * filters, (n + 1) * filters) for name in w.inputs[1:]}
        parts.append(w.shaped_again({"input": part, **values}, resized(layer.output.shape, axis, filters)))
    advice = "Split the channels, give each group a convolution of its own, and concatenate the results."
    change = Change("Split it into one convolution for each group", advice, _summed(layer))
    return w.done(w.add(layers.Concat, parts, concat_axis=axis), change)


@rewrite(layers.Convolution2d, layers.DepthwiseConvolution2d, layers.Convolution3d, mends=Tag.PADDING)
def convolution_after_pad(w: Wiring, layer: Convolution) -> Step | None:
    d = layer.descriptor
    if not np.any(d.pads):
        return None
    padded = _padded(w, d.pads, d.data_layout, layer.input.offset)
    made = w.again({"input": padded}, layer.results, **_pad_fields([(0, 0)] * len(d.pads)))
    return w.done(
        made, Change("Pad in a layer of its own", "Pad first, then convolve without padding.", _summed(layer))
    )


@rewrite(Weighted)
def biases_added_after(w: Wiring, layer: Weighted) -> Step | None:
    """It is for computed biases, and for any of a transpose convolution, which the delegate takes only without.

    A quantised one is computed in floats, since the sums without their biases could leave the output's range.
    """
    is_transposed = isinstance(layer, layers.TransposeConvolution2d)
    if not layer.biases or (not is_transposed and (layer.biases.constant or not layer.output.dtype.is_float)):
        return None
    result = layer.output if layer.output.dtype.is_float else TensorInfo(layer.output.shape)
    real = {name: name if result is layer.output else w.real(name) for name in w.inputs}
    last, rank = channels_last(getattr(layer.descriptor, "data_layout", layers.NHWC)), layer.output.rank
    (made,) = w.again({**real, "biases": None}, [result], bias_enabled=False)
    biases = w.reshape(real["biases"], resized((1,) * rank, rank - 1 if last else 1, layer.biases.size))
    change = Change("Add the biases in a layer of their own", "Add the biases after it.", rounding(layer.output))
    return w.done(w.binary("Add", made, biases), change)


@rewrite(layers.Convolution3d, sound_shapes=True)
def dilation_as_zeros(w: Wiring, layer: layers.Convolution3d) -> Step | None:
    dilations, info = layer.descriptor.dilations, layer.weights
    if max(dilations) == 1 or not w.is_weight("weights"):
        return None
    sides = [(size - 1) * dilation + 1 for size, dilation in zip(info.shape, dilations, strict=False)]
    weights = w.derive("weights", info.replace(shape=(*sides, *info.shape[3:])), spread, dilations, info.offset)
    made = w.again({"weights": weights}, layer.results, dilation_x=1, dilation_y=1, dilation_z=1)
    advice = "Put zeros between the kernel's taps in place of dilating. It takes more MACs."
    return w.done(made, Change("Spread the kernel out with zeros", advice, rounding(layer.output)))


@rewrite(layers.TransposeConvolution2d, sound_shapes=True)
def cropped_after(w: Wiring, layer: layers.TransposeConvolution2d) -> Step | None:
    """Zeros at the input's end give the output what it has beyond the full result."""
    d, layout = layer.descriptor, layer.descriptor.data_layout
    if layer.output.rank != layer.input.rank or not all(d.strides):
        return None
    (batch, wanted, filters), (_, kernel, _) = (split_image(t.shape, layout) for t in (layer.output, layer.weights))
    ends = [before + side for (before, _), side in zip(d.pads, wanted, strict=True)]
    axes = list(zip(split_image(layer.input.shape, layout)[1], d.strides, kernel, ends, strict=True))
    extra = [max(0, math.ceil((end - size) / stride) + 1 - side) for side, stride, size, end in axes]
    full = [(side + more - 1) * stride + size for (side, stride, size, _), more in zip(axes, extra, strict=True)]
    if tuple(full) == wanted:
        return None
    padded = _padded(w, [(0, more) for more in extra], layout, layer.input.offset)
    fields = _pad_fields([(0, 0)] * 2) | {"output_shape_enabled": False, "output_shape": ()}
    made = w.shaped_again({"input": padded}, join_image(batch, full, filters, layout), **fields)
    begin = join_image(0, [before for before, _ in d.pads], 0, layout)
    kept = [range(at, at + size) for at, size in zip(begin, layer.output.shape, strict=True)]
    advice = "Upsample with VALID padding and no output padding, and slice the result."
    return w.done(sliced(w, made, kept), Change("Crop with a Slice in place of padding", advice, _summed(layer)))


@rewrite(layers.FullyConnected, sound_shapes=True)
def flattened_first(w: Wiring, layer: layers.FullyConnected) -> Step | None:
    ((rows, units),) = layer.infer_shapes()
    flat = rows, layer.input.size // rows
    if (layer.input.shape, layer.output.shape) == (flat, (rows, units)):
        return None
    made = w.shaped_again({"input": w.reshape("input", flat)}, (rows, units))
    return w.done(made, Change("Reshape the input to [rows, features]", "Flatten before it, and reshape after."))


@rewrite(layers.BatchMatMul)
def adjoint_as_transpose(w: Wiring, layer: layers.BatchMatMul) -> Step | None:
    d = layer.descriptor
    if not d.adjoint_x and not d.adjoint_y:
        return None
    swaps = {"transpose_x": d.transpose_x or d.adjoint_x, "transpose_y": d.transpose_y or d.adjoint_y}
    other = unbounded("TensorFlow's adjoint is this transpose, but CpuRef takes the adjugate matrix.")
    change = Change("Transpose in place of taking the adjoint", "Set transpose in place of adjoint.", other)
    return w.done(w.again({}, layer.results, adjoint_x=False, adjoint_y=False, **swaps), change)


@rewrite(layers.BatchMatMul, sound_shapes=True)
def batches_repeated(w: Wiring, layer: layers.BatchMatMul) -> Step | None:
    d, shapes = layer.descriptor, (layer.input0.shape, layer.input1.shape)
    if shapes[0][:-2] == shapes[1][:-2] or channels_last(d.data_layout_x) or channels_last(d.data_layout_y):
        return None
    batches, values = broadcast(shapes[0][:-2], shapes[1][:-2]), {}
    for name, shape in zip(w.inputs, shapes, strict=True):
        values[name] = repeated(w, name, (*batches, *shape[-2:]))
    advice = "Tile the operands to the same batch dimensions before the product."
    return w.done(w.again(values, layer.results), Change("Repeat what is broadcast", advice, _summed(layer)))


def repeated(w: Wiring, value: str, shape: Shape) -> str:
    """The value broadcast to a shape."""
    given = w.tensors[value].shape
    if 0 in given or broadcast(given, shape) != shape:
        raise ShapeError(f"{shape_text(given)} does not broadcast to {shape_text(shape)}.", value)
    given = (1,) * (len(shape) - len(given)) + given
    multiples = [wanted // size for wanted, size in zip(shape, given, strict=True)]
    return (
        w.reshape(value, shape) if given == shape else w.add(layers.Tile, w.reshape(value, given), multiples=multiples)
    )


def _covered(layer: Pooling) -> list[tuple[int, int]]:
    """The padding that the windows reach."""
    d = layer.descriptor
    sides, counts = (split_image(info.shape, d.data_layout)[1] for info in (layer.input, layer.output))
    axes = zip(sides, counts, d.kernel, d.strides, d.pads, strict=True)
    return [(before, max(0, (n - 1) * stride + size - before - side)) for side, n, size, stride, (before, _) in axes]


@rewrite(layers.Pooling2d, layers.Pooling3d, sound_shapes=True)
def rounded_down(w: Wiring, layer: Pooling) -> Step | None:
    if layer.output.rank != layer.input.rank:
        return None
    d, covered = layer.descriptor, _covered(layer)
    is_wider = any(new[1] > old[1] for new, old in zip(covered, d.pads, strict=True))
    if not all(d.strides) or (is_wider and d.pool_type != "Max" and d.padding_method == "IgnoreValue"):
        return None
    made = w.again({}, layer.results, output_shape_rounding="Floor", **_pad_fields(covered))
    change = Change("Round down, and pad just as far as the windows reach", "Pool without ceil_mode, padding the end.")
    return w.done(made, change, exportable=True)


@rewrite(layers.Pooling2d, layers.Pooling3d, sound_shapes=True)
def pooling_after_pad(w: Wiring, layer: Pooling) -> Step | None:
    """Where padding counts as zeros, it may as well be zeros."""
    d = layer.descriptor
    if layer.output.rank != layer.input.rank:
        return None
    if not all(d.strides) or d.pool_type == "Max" or d.padding_method != "IgnoreValue":
        return None
    beyond = [(0, max(0, new[1] - old[1])) for new, old in zip(_covered(layer), d.pads, strict=True)]
    padded = _padded(w, d.pads, d.data_layout, layer.input.offset)
    fields = _pad_fields(beyond) | {"padding_method": "Exclude", "output_shape_rounding": "Floor"}
    change = Change("Pad in a layer of its own", "Pad first, then pool without padding.", rounding(layer.output))
    return w.done(w.again({"input": padded}, layer.results, **fields), change)


@rewrite(layers.Pooling2d, layers.Pooling3d, sound_shapes=True)
def empty_windows_as_pad(w: Wiring, layer: Pooling) -> Step | None:
    """A window that holds only padding gives 0."""
    d, layout = layer.descriptor, layer.descriptor.data_layout
    if layer.output.rank != layer.input.rank:
        return None
    (batch, counts, channels), sides = (
        split_image(layer.output.shape, layout),
        split_image(layer.input.shape, layout)[1],
    )
    if not all(d.strides) or (d.pool_type != "Max" and d.padding_method == "IgnoreValue"):
        return None
    empty, pads, kept = [], [], []
    for side, count, size, stride, (before, _) in zip(sides, counts, d.kernel, d.strides, d.pads, strict=True):
        first, last = max(0, (before - size) // stride + 1), min(count - 1, (before + side - 1) // stride)
        start, end = first * stride - before, last * stride - before + size
        empty.append((first, count - 1 - last))
        pads.append((max(0, -start), max(0, end - side)))
        kept.append(max(0, start))
    if not np.any(empty):
        return None
    begin = join_image(0, kept, 0, layout)
    source = sliced(w, "input", list(map(range, begin, layer.input.shape))) if any(kept) else "input"
    shape = join_image(batch, [n - sum(ends) for n, ends in zip(counts, empty, strict=True)], channels, layout)
    made = w.shaped_again({"input": source}, shape, output_shape_rounding="Floor", **_pad_fields(pads))
    pad_list = [(0, 0), *empty, (0, 0)] if channels_last(layout) else [(0, 0), (0, 0), *empty]
    change = Change("Pad the result in place of pooling only padding", "Pad by less than the window's size.")
    return w.done(w.add(layers.Pad, made, pad_list=pad_list, pad_value=layer.output.offset), change)


def _positions(side: int, size: int, d: layers.ResizeDescriptor) -> Any:
    """Where along a side each output pixel is taken from."""
    scale = np.float32(float32((side - 1) / (size - 1) if d.align_corners and size > 1 else side / size))
    shift = np.float32(0.5 if d.half_pixel_centers else 0)
    at = (np.arange(size, dtype=np.float32) + shift) * scale
    if d.method == "NearestNeighbor":
        return np.minimum(np.floor(at.astype(float) + (0.5 if d.align_corners else 0)), side - 1)
    return np.clip(at - shift, 0, side - 1)


@rewrite(layers.Resize, sound_shapes=True)
def resize_as_gathers(w: Wiring, layer: layers.Resize) -> Step | None:
    d = layer.descriptor
    if (not d.align_corners and not d.half_pixel_centers) or layer.output.size > 1 << 31:
        return None
    if layer.output.rank != 4 or max(layer.output.shape) > _LONGEST_GATHER:
        return None
    value = w.real("input") if d.method == "Bilinear" else "input"
    for axis in reversed(split_image((0, 1, 2, 3), d.data_layout)[1]):
        at = _positions(layer.input.shape[axis], layer.output.shape[axis], d)
        below, fractions = gathered(w, value, axis, at.astype(int)), (at % 1).reshape(-1, *[1] * (3 - axis))
        if fractions.any():
            above = gathered(w, value, axis, np.ceil(at).astype(int))
            shares = [w.binary("Mul", v, w.numbers(f, v)) for v, f in ((below, 1 - fractions), (above, fractions))]
            below = w.binary("Add", *shares)
        value = below
    advice = "Resize with neither align_corners nor half_pixel_centers and fine-tune, or gather the pixels."
    return w.done(value, Change("Gather and blend the same pixels", advice, rounding(layer.output)))
