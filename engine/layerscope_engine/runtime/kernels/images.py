"""Layout and padding steps that several kernel families share."""

from collections.abc import Iterable

import torch.nn.functional as F
from torch import Tensor

from layerscope_engine.layers import DataLayout
from layerscope_engine.layers.shapes import channels_last
from layerscope_engine.tensors import Shape

Pads = tuple[tuple[int, int], ...]


def to_channels_first(image: Tensor, layout: DataLayout) -> Tensor:
    """A view in torch's order: batch, channels, then the sides."""
    return image.movedim(-1, 1) if channels_last(layout) else image


def from_channels_first(image: Tensor, layout: DataLayout) -> Tensor:
    return image.movedim(1, -1) if channels_last(layout) else image


def padded(values: Tensor, pads: Iterable[tuple[int, int]], fill: float = 0) -> Tensor:
    """Pads the last axes by (before, after) pairs, outermost first. A negative amount crops."""
    amounts = [amount for pair in reversed(list(pads)) for amount in pair]
    return F.pad(values, amounts, value=fill) if any(amounts) else values


def without_idle_stride(width: int, reach: int, strides: Shape, pads: Pads) -> tuple[Shape, Pads]:
    """The same windows, with a stride of 1 along a width that holds only one: the rest is cropped.

    With the stride left in, oneDNN 3.12's AVX-512 convolutions misread an image of one channel.
    """
    before, after = pads[-1]
    if before < reach <= before + width + after < reach + strides[-1]:
        return (*strides[:-1], 1), (*pads[:-1], (before, reach - width - before))
    return strides, pads
