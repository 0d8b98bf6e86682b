"""What calibration learns about a model's values. Its size does not depend on the number of samples."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from layerscope_engine.tensors.quantisation import Array

STEPS = 255
"""Between the lowest and the highest 8-bit value."""

_SHARES = np.linspace(1, 0.25, 31)
"""Of an observed extreme: where a range may end."""


class Range(NamedTuple):
    low: float
    high: float

    @property
    def step(self) -> float:
        """The distance between neighbouring 8-bit values that cover this range and zero."""
        return (max(self.high, 0) - min(self.low, 0)) / STEPS

    @property
    def peak(self) -> float:
        return max(-self.low, self.high)

    @property
    def is_finite(self) -> bool:
        return math.isfinite(self.low) and math.isfinite(self.high)

    def within(self, low: float, high: float) -> "Range":
        return Range(max(self.low, low), min(self.high, high))


@dataclass(frozen=True, slots=True)
class Statistics:
    samples: int
    extremes: Mapping[str, Range]
    """For each float value that was computed. One that held NaN reaches from -inf to inf."""
    clipped: Mapping[str, Range]
    """For each finite value: the range that rounds and clips it with the least squared error."""
    means: Mapping[str, Array]
    """For each value that a weighted layer reads: its mean along the last axis's channels."""


def best_range(extremes: Range, centres: Array, counts: Array) -> Range:
    """Returns the range that loses least of a histogram's values: a narrower one rounds finer, and clips more.

    Args:
        extremes: The lowest and the highest value.
        centres: The middle of each bin.
        counts: The values in each bin, but for zeros, which every range holds exactly.
    """
    lows, highs = min(extremes.low, 0) * _SHARES, max(extremes.high, 0) * _SHARES
    below = np.maximum(lows[:, None] - centres, 0) ** 2 @ counts
    above = np.maximum(centres - highs[:, None], 0) ** 2 @ counts
    rounding = ((highs - lows[:, None]) / STEPS) ** 2 / 12 * counts.sum()
    errors = below[:, None] + above + rounding
    low, high = np.unravel_index(errors.argmin(), errors.shape)
    return Range(float(lows[low]), float(highs[high]))
