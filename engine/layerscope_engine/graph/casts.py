"""Casts whose meaning differs between the source formats and Arm NN."""

from layerscope_engine.tensors import BOOL, DataType

from .node import Operation

WRAPPING_CAST = Operation("wrapping_cast")
"""Marks a Cast that keeps an integer's low bits, as C does. Arm NN's own saturates."""


def wraps(source: DataType, result: DataType) -> bool:
    """Whether a cast is from integers to narrower ones of 8 or 16 bits, so that some do not fit."""
    if source.is_float or source is BOOL or not result.is_quantised:
        return False
    return source.limits[0] < result.limits[0] or source.limits[1] > result.limits[1]
