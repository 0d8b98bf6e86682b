"""Layout and padding steps that several kernel families share."""

from collections.abc import Iterable

import torch.nn.functional as F
from torch import Tensor

from ...layers import DataLayout
from ...layers.shapes import channels_last


def to_channels_first(image: Tensor, layout: DataLayout) -> Tensor:
    """A view in torch's order: batch, channels, then the sides."""
    return image.movedim(-1, 1) if channels_last(layout) else image


def from_channels_first(image: Tensor, layout: DataLayout) -> Tensor:
    return image.movedim(1, -1) if channels_last(layout) else image


def padded(values: Tensor, pads: Iterable[tuple[int, int]], fill: float = 0) -> Tensor:
    """Pads the last axes by (before, after) pairs, outermost first. A negative amount crops."""
    amounts = [amount for pair in reversed(list(pads)) for amount in pair]
    return F.pad(values, amounts, value=fill) if any(amounts) else values
