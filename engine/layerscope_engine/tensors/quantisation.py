"""Quantisation arithmetic in numpy: between stored values and the real numbers that they stand for."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from layerscope_engine.base.errors import ShapeError

from .info import TensorInfo

Array = NDArray[Any]


def scales_of(info: TensorInfo) -> Array:
    """Returns a tensor's scale or scales, in a shape that broadcasts against it."""
    axis = info.quantization_dim
    if axis is not None and len(info.scales) > 1 and info.shape[axis : axis + 1] != (len(info.scales),):
        raise ShapeError(f"A tensor of {info} has not one scale for each channel.")
    along = [-1 if each == axis else 1 for each in range(info.rank)]
    return np.reshape(info.scales or info.scale, along)


def encoded(real: Array, info: TensorInfo) -> Array:
    """Returns real values as `info` stores them: rounded to the nearest step, and saturated."""
    if info.is_scaled:
        real = np.clip(np.rint(real / scales_of(info)) + info.offset, *info.dtype.limits)
    return np.asarray(real).astype(info.dtype.storage)


def decoded(stored: Array, info: TensorInfo) -> Array:
    """Returns the real values that stored ones stand for."""
    return (stored.astype(float) - info.offset) * scales_of(info) if info.is_scaled else stored


def recoded(stored: Array, old: TensorInfo, new: TensorInfo) -> Array:
    """Returns the same real values in another tensor's type and quantisation."""
    return encoded(decoded(stored, old), new)
