"""Filter: a convolution, a depthwise convolution or a fully connected layer in one form, and rewrites of it."""

import math
from dataclasses import dataclass, replace
from operator import methodcaller

import torch
from torch import Tensor

from layerscope_engine.tensors import Shape

from ..kernels.images import Pads, without_idle_stride
from .machine import Stage

Window = tuple[list[int], list[int], list[int], int]
"""The strides, padding, dilations and groups, as torch's convolutions take them."""
NO_PADS = (0, 0), (0, 0)


@dataclass(frozen=True, slots=True)
class Filter:
    """A grouped convolution between NHWC images. Kernels take only even padding: see `evenly_padded`.

    The kernel of one that `is_matrix_product` takes any shape that ends in the channels.
    """

    image: Shape
    weights: Tensor
    """In float32, as [filters, channels of one group, height, width]."""
    bias: Tensor
    strides: Shape = (1, 1)
    dilations: Shape = (1, 1)
    pads: Pads = NO_PADS

    @property
    def groups(self) -> int:
        return self.image[3] // self.weights.shape[1]

    @property
    def reaches(self) -> list[int]:
        return [
            (size - 1) * dilation + 1 for size, dilation in zip(self.weights.shape[2:], self.dilations, strict=True)
        ]

    @property
    def result(self) -> Shape:
        spans = zip(self.image[1:3], self.pads, self.reaches, self.strides, strict=True)
        sides = [(side + sum(pads) - reach) // stride + 1 for side, pads, reach, stride in spans]
        return (self.image[0], *sides, len(self.weights))

    @property
    def pixels(self) -> int:
        return math.prod(self.result[:3])

    @property
    def is_depthwise(self) -> bool:
        return 1 < self.groups == self.image[3] == len(self.weights)

    @property
    def is_matrix_product(self) -> bool:
        return self.weights.shape[1:] == (self.image[3], 1, 1) and self.strides == (1, 1) and self.pads == NO_PADS

    @property
    def window(self) -> Window:
        return list(self.strides), [before for before, _ in self.pads], list(self.dilations), self.groups

    @property
    def torch_shape(self) -> list[int]:
        return [self.image[axis] for axis in (0, 3, 1, 2)]


def evenly_padded(filter: Filter, fill: int) -> tuple[Stage | None, Filter, Stage | None]:
    """A filter with as many zeros before as after, and what to do before and after it to get the same result.

    The uneven padding of a strided layer is grown by whole strides and the extra results are cropped, where
    that copies less than padding the image does.
    """
    strides, pads = without_idle_stride(filter.image[2], filter.reaches[1], filter.strides, filter.pads)
    filter = replace(filter, strides=strides, pads=pads)
    if filter.pads == NO_PADS:
        return None, filter, None
    skipped = [
        max(-((before - after) // stride), 0)
        for (before, after), stride in zip(filter.pads, filter.strides, strict=True)
    ]
    grown = [
        before + skip * stride for (before, _), skip, stride in zip(filter.pads, skipped, filter.strides, strict=True)
    ]
    even = replace(filter, pads=tuple((pad, pad) for pad in grown))
    if not fill and all(pad < reach for pad, reach in zip(grown, filter.reaches, strict=True)):
        if even.result == filter.result:
            return None, even, None
        if math.prod(even.result) < math.prod(filter.image) and not even.is_matrix_product:
            rows, columns = (slice(skip, skip + side) for skip, side in zip(skipped, filter.result[1:3], strict=True))
            return None, even, lambda image: image[:, rows, columns].contiguous()
    (top, bottom), (left, right) = filter.pads
    batch, height, width, channels = filter.image
    padded = replace(filter, image=(batch, top + height + bottom, left + width + right, channels), pads=NO_PADS)
    return lambda image: torch.constant_pad_nd(image, (0, 0, left, right, top, bottom), fill), padded, None


def widened(filter: Filter, lanes: int) -> tuple[Stage | None, Filter]:
    """A matrix product that takes several pixels as one, where its few filters would leave most of `lanes` idle."""
    filters, channels = filter.weights.shape[:2]
    fitting = [n for n in (8, 4, 2) if filter.pixels % n == 0 and n * filters <= lanes and n * channels <= 64]
    if not filter.is_matrix_product or not fitting or filter.pixels < 1024:
        return None, filter
    count = fitting[0]
    shape = 1, 1, filter.pixels // count, count * channels
    weights = torch.block_diag(*[filter.weights.flatten(1)] * count)[..., None, None]
    return methodcaller("reshape", shape), Filter(shape, weights, filter.bias.repeat(count))


def subsampled(filter: Filter) -> tuple[Stage | None, Filter]:
    """Turns a strided, ungrouped 1×1 filter into a matrix product, and says how to pick the pixels that it reads."""
    plain = replace(filter, image=(*filter.result[:3], filter.image[3]), strides=(1, 1))
    if filter.strides == (1, 1) or not plain.is_matrix_product:
        return None, filter
    down, across = filter.strides
    return lambda image: image[:, ::down, ::across].contiguous(), plain
