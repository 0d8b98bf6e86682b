"""Rewrites a filter whose weights an int8 kernel cannot multiply exactly: each is spread over copies of its input.

`limit` is what `onednn.exact_weight_limit` finds. At 128, a weight only has to be an int8. At 64, the kernel adds the
products of channels 0 and 1, of 2 and 3, and so on, in 16 bits. Two such weights of one sign may add up to 128.
"""

import math
from dataclasses import replace
from operator import itemgetter

import torch
from torch import Tensor

from .filters import Filter
from .machine import Stage

_BOTH_BYTES = torch.tensor(257, dtype=torch.int16, device="cpu")
_SHORTEST_FAST_COPY = 128
"""torch concatenates rows of fewer bytes than this more slowly than it widens them."""
_FEWEST_WEIGHTS_TO_JOIN = 4096
"""With this many products for each pixel of the image, sparing a quarter of them repays a slow concatenation."""
_COST_OF_PICKING = 16
"""Picking a channel costs about this many times as much as copying it with the rest."""


def _bounds(limit: int) -> tuple[int, int]:
    """The lowest and the highest weight that is exact beside any other between them."""
    return -limit, min(limit, 127)


def fits(filter: Filter, limit: int) -> bool:
    """Says whether every weight is within the limit, so that none has to be spread."""
    low, high = _bounds(limit)
    return bool(filter.weights.min() >= low and filter.weights.max() <= high)


def heightened(filter: Filter, limit: int) -> tuple[Stage, Filter]:
    """Spreads the weights of any filter without dilation over copies of each row, and says how to make that image."""
    parts = _parts(filter.weights, limit)
    copies, (batch, height, *row), ((top, bottom), sides) = len(parts), filter.image, filter.pads
    taller = replace(
        filter, image=(batch, copies * height, *row), weights=torch.stack(parts, 3).flatten(2, 3),
        strides=(copies * filter.strides[0], filter.strides[1]), pads=((copies * top, copies * bottom), sides),
    )  # fmt: skip
    return lambda image: torch.stack([image] * copies, 2).flatten(1, 2), taller


def narrowed(filter: Filter, limit: int) -> tuple[Stage | None, Filter]:
    """Spreads the weights of an ungrouped filter over copies of its channels, and says how to make that image."""
    fitting, *copies = _blocks(filter.weights, limit)
    if not copies:
        return None, filter
    channels, pickers = filter.image[3], [pick for pick, _ in copies]
    weights = torch.cat([block for _, block in (fitting, *copies)], 1)
    is_light = filter.pixels * filter.weights.numel() < _FEWEST_WEIGHTS_TO_JOIN * math.prod(filter.image[:3])
    if channels < _SHORTEST_FAST_COPY and (is_light or weights.shape[1] >= 2 * channels):
        parts = _parts(filter.weights, limit)
        if len(parts) == 2:
            return _each_byte_twice, _with_weights(filter, torch.stack(parts, 2).flatten(1, 2))
    return lambda image: torch.cat([image, *[pick(image) for pick in pickers]], -1), _with_weights(filter, weights)


def over_two_channels(filter: Filter) -> tuple[Stage | None, Filter]:
    """Spreads the weights of a filter of one channel evenly over two copies of it, and says how to make that image."""
    if filter.image[3] > 1:
        return None, filter
    half = (filter.weights / 2).floor()
    return _each_byte_twice, _with_weights(filter, torch.cat([half, filter.weights - half], 1))


def _with_weights(filter: Filter, weights: Tensor) -> Filter:
    return replace(filter, image=(*filter.image[:3], weights.shape[1]), weights=weights)


def _parts(weights: Tensor, limit: int) -> list[Tensor]:
    """Whole numbers within the limit that add up to the weights. They are exact beside any neighbour like them."""
    parts, left = list[Tensor](), weights
    while left.any() or not parts:
        parts.append(left.clamp(*_bounds(limit)))
        left = left - parts[-1]
    return parts


def _blocks(weights: Tensor, limit: int) -> list[tuple[Stage, Tensor]]:
    """Returns weights for all the channels, and then for copies of some, each with what takes those from the image."""
    channels, left = weights.shape[1], weights.clone()
    blocks: list[tuple[Stage, Tensor]] = []
    needed = torch.arange(channels)
    while len(needed):
        pick, copied = _cheapest_copy(needed, channels)
        block = _exact_part(left[:, copied], limit, in_pairs=channels % 2 == 0)
        blocks.append((pick, block))
        left[:, copied] -= block
        needed = left.abs().amax((0, 2, 3)).nonzero().flatten()
    return blocks


def _cheapest_copy(needed: Tensor, channels: int) -> tuple[Stage, Tensor]:
    """Returns what copies at least the needed channels of an image, and the channels that it copies."""
    if _COST_OF_PICKING * len(needed) <= channels:
        others = sorted(set(range(channels)) - set(needed.tolist()))
        picked = torch.tensor(needed.tolist() + others[: -len(needed) % 4])  # Kernels take four channels at a time.
        return itemgetter((..., picked)), picked
    if channels % 4 == 0 and not (needed % 2).any():
        return _even_channels, torch.arange(0, channels, 2)
    return _all_channels, torch.arange(channels)


def _exact_part(weights: Tensor, limit: int, *, in_pairs: bool) -> Tensor:
    """As much of each weight as the kernel multiplies exactly. Within a pair, the even channel gives way."""
    if limit == 128 or not in_pairs:
        return weights.clamp(*_bounds(limit))
    part = weights.clamp(*_bounds(128))
    odd = part[:, 1::2]
    part[:, 0::2].clamp_(-128 - odd.clamp(max=0), 128 - odd.clamp(min=0))
    return part


def _all_channels(image: Tensor) -> Tensor:
    return image


def _even_channels(image: Tensor) -> Tensor:
    """They are the low bytes of 16-bit numbers, which must start at an even address."""
    flat = image.contiguous().view(-1)
    pairs = (flat.clone() if flat.storage_offset() % 2 else flat).view(torch.int16)
    return pairs.byte().view(*image.shape[:-1], -1)


def _each_byte_twice(image: Tensor) -> Tensor:
    """Times 257, a byte fills both halves of a 16-bit number."""
    return image.to(torch.int16, memory_format=torch.contiguous_format).mul_(_BOTH_BYTES).view(torch.uint8)
