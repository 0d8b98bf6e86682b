"""Filter: a convolution, a depthwise convolution or a fully connected layer in one form, and rewrites of it."""

import math
from dataclasses import dataclass, replace
from operator import methodcaller

import torch
import torch.nn.functional as F
from torch import Tensor

from layerscope_engine.tensors import Shape

from ..kernels.images import Pads, without_idle_stride
from .machine import Stage

Window = tuple[list[int], list[int], list[int], int]
"""The strides, padding, dilations and groups, as torch's convolutions take them."""
NO_PADS = (0, 0), (0, 0)
_BOTH_BYTES = torch.tensor(257, dtype=torch.int16, device="cpu")
_SHORTEST_FAST_COPY = 128
"""torch concatenates rows of fewer bytes than this more slowly than it widens them."""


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


def _parts(weights: Tensor, limit: int) -> list[Tensor]:
    """Whole numbers from -limit to below limit that add up to the weights."""
    parts, left = list[Tensor](), weights
    while left.any() or not parts:
        parts.append(left.clamp(-limit, min(limit, 127)))
        left = left - parts[-1]
    return parts


def heightened(filter: Filter, limit: int) -> tuple[Stage, Filter]:
    """As `narrowed`, for any filter without dilation: a larger weight is spread over copies of its row."""
    parts = _parts(filter.weights, limit)
    copies, (batch, height, *row), ((top, bottom), sides) = len(parts), filter.image, filter.pads
    taller = replace(
        filter, image=(batch, copies * height, *row), weights=torch.stack(parts, 3).flatten(2, 3),
        strides=(copies * filter.strides[0], filter.strides[1]), pads=((copies * top, copies * bottom), sides),
    )  # fmt: skip
    return lambda image: torch.stack([image] * copies, 2).flatten(1, 2), taller


def _each_byte_twice(image: Tensor) -> Tensor:
    """Times 257, a byte fills both halves of a 16-bit number."""
    return image.to(torch.int16, memory_format=torch.contiguous_format).mul_(_BOTH_BYTES).view(torch.uint8)


def narrowed(filter: Filter, limit: int) -> tuple[Stage | None, Filter]:
    """An ungrouped filter whose whole-number weights are from -limit to below limit, and how to make its image.

    A larger weight is spread over copies of its channel, which is exact.
    """
    parts = _parts(filter.weights, limit)
    if len(parts) == 1:
        return None, filter
    if len(parts) == 2 and filter.image[3] < _SHORTEST_FAST_COPY:
        doubled = replace(
            filter, image=(*filter.image[:3], 2 * filter.image[3]), weights=torch.stack(parts, 2).flatten(1, 2)
        )
        return _each_byte_twice, doubled
    used = [part.abs().amax((0, 2, 3)).nonzero().flatten() for part in parts[1:]]
    extra, copies = torch.cat(used), len(parts)
    if 8 * len(extra) > filter.image[3]:  # Picking a channel costs several times as much as copying it with the rest.
        weights = torch.cat(parts, 1)

        def spread(image: Tensor) -> Tensor:
            return torch.cat([image] * copies, -1)
    else:
        spare = -len(extra) % 4  # Kernels multiply four channels at a time.
        picked = [part[:, channels] for part, channels in zip(parts[1:], used, strict=True)]
        weights, extra = F.pad(torch.cat([parts[0], *picked], 1), (0, 0, 0, 0, 0, spare)), F.pad(extra, (0, spare))

        def spread(image: Tensor) -> Tensor:
            return torch.cat([image, image[..., extra]], -1)

    return spread, replace(filter, image=(*filter.image[:3], weights.shape[1]), weights=weights)
