"""What fixes do to a filter's weights."""

from collections.abc import Sequence

import numpy as np

from layerscope_engine.tensors.quantisation import Array


def cut(values: Array, axis: int, start: int, stop: int) -> Array:
    return values.take(range(start, stop), axis)


def spread(values: Array, dilations: Sequence[int], zero: int) -> Array:
    """A kernel with zeros between its taps along its first axes."""
    sides = [(size - 1) * dilation + 1 for size, dilation in zip(values.shape, dilations, strict=False)]
    wide = np.full((*sides, *values.shape[len(sides) :]), zero, values.dtype)
    wide[tuple(slice(None, None, dilation) for dilation in dilations)] = values
    return wide


def gain_of(variance: Array, gamma: Array, epsilon: float) -> Array:
    """Returns what a batch normalisation multiplies each channel by."""
    gain: Array = gamma / np.sqrt(variance.astype(float) + epsilon)
    return gain


def shift_of(mean: Array, variance: Array, beta: Array, gamma: Array, epsilon: float) -> Array:
    """Returns what a batch normalisation adds to each channel, after that."""
    shift: Array = beta - mean * gain_of(variance, gamma, epsilon)
    return shift
