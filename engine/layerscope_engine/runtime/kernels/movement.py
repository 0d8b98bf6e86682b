"""Kernels that rearrange, select or join values without arithmetic."""

import torch
from torch import Tensor

from layerscope_engine import layers
from layerscope_engine.tensors import Shape

from .registry import kernel
from .storage import TORCH_TYPES, copying, moving, quantise, requantise, shaped


def _box(origin: Shape, size: Shape) -> tuple[slice, ...]:
    return tuple(slice(start, start + length) for start, length in zip(origin, size, strict=True))


@kernel(layers.Reshape)
@copying
def reshape(layer: layers.Reshape, x: Tensor) -> Tensor:
    return x


@kernel(layers.MemCopy, layers.MemImport, layers.Debug)
@copying
def copy(layer: layers.Layer, x: Tensor) -> Tensor:
    return x.clone()


@kernel(layers.Permute)
@copying
def permute(layer: layers.Permute, x: Tensor) -> Tensor:
    return x.movedim(tuple(range(x.dim())), layer.descriptor.dim_mappings)


@kernel(layers.Transpose)
@copying
def transpose(layer: layers.Transpose, x: Tensor) -> Tensor:
    return x.permute(layer.descriptor.dim_mappings)


@kernel(layers.ChannelShuffle)
@moving
def channel_shuffle(layer: layers.ChannelShuffle, x: Tensor) -> Tensor:
    axis = layer.descriptor.axis
    return torch.unflatten(x, axis, (layer.descriptor.num_groups, -1)).transpose(axis, axis + 1)


def _mirrored(x: Tensor, axis: int, before: int, after: int, *, repeat_edge: bool) -> Tensor:
    size = x.shape[axis]
    period = max(2 * size - (0 if repeat_edge else 2), 1)
    at = torch.arange(-before, size + after, device=x.device) % period
    return x.index_select(axis, torch.where(at < size, at, period - repeat_edge - at))


@kernel(layers.Pad)
def pad(layer: layers.Pad, x: Tensor) -> Tensor:
    d, output = layer.descriptor, layer.output
    x = requantise(x, layer.input, output)
    if d.padding_mode == "Constant":  # The value is a stored one, whatever the scale.
        fill = quantise(torch.full((), d.pad_value, device=x.device), output.with_dtype(output.dtype))
        frame = fill.expand([size + sum(pads) for size, pads in zip(x.shape, d.pad_list, strict=True)]).clone()
        frame[_box(tuple(before for before, _ in d.pad_list), x.shape)] = x
        return shaped(frame, output)
    for axis, (before, after) in enumerate(d.pad_list):
        if before or after:
            x = _mirrored(x, axis, before, after, repeat_edge=d.padding_mode == "Symmetric")
    return shaped(x, output)


@kernel(layers.Slice)
@copying
def cut(layer: layers.Slice, x: Tensor) -> Tensor:
    return x[_box(layer.descriptor.begin, layer.descriptor.size)]


def forward_slices(layer: layers.StridedSlice, shape: Shape) -> tuple[tuple[slice, ...], list[int]]:
    """Returns a slice for each axis, and the axes to flip afterwards: torch takes no negative step."""
    entries = [entry for entry in layer.descriptor.index(len(shape)) if entry is not None]
    forwards, flipped = [], []
    for axis, (entry, size) in enumerate(zip(entries, shape, strict=True)):
        picked = range(size)[entry if isinstance(entry, slice) else slice(entry, entry + 1 or None)]
        if picked.step < 0:
            picked = picked[::-1]
            flipped.append(axis)
        forwards.append(slice(picked.start, picked.stop, picked.step) if picked else slice(0))
    return tuple(forwards), flipped


@kernel(layers.StridedSlice)
@copying
def strided_slice(layer: layers.StridedSlice, x: Tensor) -> Tensor:
    forwards, flipped = forward_slices(layer, x.shape)
    return x[forwards].flip(flipped) if flipped else x[forwards]


@kernel(layers.Tile)
@moving
def tile(layer: layers.Tile, x: Tensor) -> Tensor:
    return x.tile(layer.descriptor.multiples)


def from_start(indices: Tensor, size: int) -> Tensor:
    """A negative index counts from the end. One out of range must not reach CUDA, which would never recover."""
    outside = (indices < -size) | (indices >= size)
    if outside.any():
        raise IndexError(f"the index {int(indices[outside][0])} is outside an axis of size {size}.")
    return torch.where(indices < 0, indices + size, indices).long()


@kernel(layers.Gather)
@moving
def gather(layer: layers.Gather, x: Tensor, indices: Tensor) -> Tensor:
    axis = layer.descriptor.axis
    return x.index_select(axis, from_start(indices.flatten(), x.shape[axis]))


@kernel(layers.GatherNd)
@moving
def gather_nd(layer: layers.GatherNd, x: Tensor, indices: Tensor) -> Tensor:
    coordinates = indices.reshape(-1, indices.shape[-1]).unbind(-1)
    return x[tuple(from_start(along, x.shape[axis]) for axis, along in enumerate(coordinates))]


@kernel(layers.ReverseV2)
@moving
def reverse(layer: layers.ReverseV2, x: Tensor, axes: Tensor) -> Tensor:
    """The axes are data, so each axis is chosen on the device, without reading them back."""
    for axis in range(x.dim()):
        x = torch.where((axes % x.dim() == axis).any(), x.flip(axis), x)
    return x


def _in_output_encoding(layer: layers.Concat | layers.Stack, parts: tuple[Tensor, ...]) -> list[Tensor]:
    return [requantise(part, info, layer.output) for part, info in zip(parts, layer.inputs, strict=True)]


@kernel(layers.Concat)
def concat(layer: layers.Concat, *parts: Tensor) -> Tensor:
    d, converted = layer.descriptor, _in_output_encoding(layer, parts)
    if not d.view_origins or not layer.output.is_static:
        return shaped(torch.cat(converted, d.concat_axis), layer.output)
    whole = parts[0].new_zeros(layer.output.shape, dtype=TORCH_TYPES[layer.output.dtype])
    for origin, part in reversed(list(zip(d.view_origins, converted, strict=True))):  # The first view wins an overlap.
        whole[_box(origin, part.shape)] = part
    return whole


@kernel(layers.Stack)
def stack(layer: layers.Stack, *parts: Tensor) -> Tensor:
    return shaped(torch.stack(_in_output_encoding(layer, parts), layer.descriptor.axis), layer.output)


@kernel(layers.Splitter)
@moving
def split(layer: layers.Splitter, x: Tensor) -> list[Tensor]:
    d = layer.descriptor
    return [x[_box(origin, size)] for origin, size in zip(d.view_origins, d.view_sizes, strict=True)]
