"""Pooling, resizing and the kernels that trade an image's space for depth or batch."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from layerscope_engine import layers
from layerscope_engine.layers.shapes import split_image
from layerscope_engine.tensors import Shape, float32

from .images import from_channels_first, padded, to_channels_first
from .registry import kernel
from .storage import copying, in_float, moving, requantise, rounded, shaped


def _window_sums(image: Tensor, window: Shape, strides: Shape) -> Tensor:
    pool = F.avg_pool2d if len(window) == 2 else F.avg_pool3d
    return pool(image, window, strides, divisor_override=1)


@kernel(layers.Pooling2d, layers.Pooling3d)
@in_float
def pooling(layer: layers.Pooling2d | layers.Pooling3d, x: Tensor) -> Tensor:
    """The output's size says how many windows there are. One that holds only padding gives 0."""
    d = layer.descriptor
    image = to_channels_first(x, d.data_layout)
    sides, (_, counts, _) = image.shape[2:], split_image(layer.output.shape, d.data_layout)
    window, strides, pads = d.kernel, d.strides, d.pads
    if not any(strides):
        window, strides, pads = sides, sides, ((0, 0),) * len(sides)
    covered = [
        (before, (count - 1) * stride + size - before - side)
        for side, count, size, stride, (before, _) in zip(sides, counts, window, strides, pads, strict=True)
    ]

    if d.pool_type == "Max":
        pool = F.max_pool2d if len(sides) == 2 else F.max_pool3d
        largest: Tensor = pool(padded(image, covered, -math.inf), window, strides)
        holds_values = pool(padded(image.new_ones((1, 1, *sides)), covered), window, strides) > 0
        return from_channels_first(largest.where(holds_values, 0), d.data_layout)

    counted = image.new_ones((1, 1, *sides))
    if d.padding_method == "IgnoreValue":  # The stated padding counts as zeros; what Ceiling adds beyond it does not.
        counted = padded(
            padded(counted, pads, 1), [(0, end - pad[1]) for (_, end), pad in zip(covered, pads, strict=True)]
        )
    else:
        counted = padded(counted, covered)
    areas = _window_sums(counted, window, strides).clamp(min=1)
    means = _window_sums(padded(image.square() if d.pool_type == "L2" else image, covered), window, strides) / areas
    return from_channels_first(means.sqrt() if d.pool_type == "L2" else means, d.data_layout)


def _resized(image: Tensor, axis: int, size: int, d: layers.ResizeDescriptor) -> Tensor:
    side = image.shape[axis]
    scale = float32((side - 1) / (size - 1) if d.align_corners and size > 1 else side / max(size, 1))
    shift = 0.5 if d.half_pixel_centers else 0
    at = (torch.arange(size, dtype=torch.float32, device=image.device) + shift) * scale
    if d.method == "NearestNeighbor":
        return image.index_select(axis, (rounded(at) if d.align_corners else at).long().clamp(max=side - 1))
    at = (at - shift).clamp(0, side - 1)
    weight = at.frac().reshape(-1, *[1] * (image.dim() - 1 - axis))
    return torch.lerp(image.index_select(axis, at.long()), image.index_select(axis, at.ceil().long()), weight)


@kernel(layers.Resize)
@in_float
def resize(layer: layers.Resize, x: Tensor) -> Tensor:
    d = layer.descriptor
    _, (rows, columns), _ = split_image((0, 1, 2, 3), d.data_layout)
    return _resized(_resized(x, columns, layer.output.shape[columns], d), rows, layer.output.shape[rows], d)


def _split_blocks(image: Tensor, blocks: Shape) -> Tensor:
    """[batch, channels, *sides] as [*blocks, batch, channels, *smaller sides]."""
    split = [size for side, block in zip(image.shape[2:], blocks, strict=True) for size in (side // block, block)]
    inner = tuple(range(3, 2 + len(split), 2))
    return image.reshape(*image.shape[:2], *split).movedim(inner, tuple(range(len(blocks))))


def _join_blocks(pieces: Tensor, blocks: Shape) -> Tensor:
    """The inverse of `_split_blocks`."""
    count = len(blocks)
    batch, channels, *sides = pieces.shape[count:]
    joined = pieces.movedim(tuple(range(count)), tuple(range(3, 2 + 2 * count, 2)))
    return joined.reshape(batch, channels, *[side * block for side, block in zip(sides, blocks, strict=True)])


@kernel(layers.SpaceToDepth)
@moving
def space_to_depth(layer: layers.SpaceToDepth, x: Tensor) -> Tensor:
    block, layout = layer.descriptor.block_size, layer.descriptor.data_layout
    pieces = _split_blocks(to_channels_first(x, layout), (block, block))
    return from_channels_first(pieces.movedim(2, 0).flatten(1, 3), layout)


@kernel(layers.DepthToSpace)
@copying
def depth_to_space(layer: layers.DepthToSpace, x: Tensor) -> Tensor:
    block, layout = layer.descriptor.block_size, layer.descriptor.data_layout
    pieces = to_channels_first(x, layout).unflatten(1, (block, block, -1)).movedim(0, 2)
    return from_channels_first(_join_blocks(pieces, (block, block)), layout)


@kernel(layers.SpaceToBatchNd)
def space_to_batch(layer: layers.SpaceToBatchNd, x: Tensor) -> Tensor:
    d, output = layer.descriptor, layer.output
    image = to_channels_first(requantise(x, layer.input, output), d.data_layout)
    pieces = _split_blocks(padded(image, d.pad_list, output.offset if output.dtype.is_quantised else 0), d.block_shape)
    return shaped(from_channels_first(pieces.flatten(0, len(d.block_shape)), d.data_layout), output)


@kernel(layers.BatchToSpaceNd)
@moving
def batch_to_space(layer: layers.BatchToSpaceNd, x: Tensor) -> Tensor:
    d = layer.descriptor
    image = _join_blocks(to_channels_first(x, d.data_layout).unflatten(0, (*d.block_shape, -1)), d.block_shape)
    return from_channels_first(padded(image, [(-before, -after) for before, after in d.crops]), d.data_layout)
