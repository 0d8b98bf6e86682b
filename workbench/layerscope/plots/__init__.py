"""Plots of a profile. Each takes the record and the backends to draw, and returns a matplotlib Figure."""

from .accuracy import errors_along_model
from .speed import roofline
from .times import backends_side_by_side, time_by_layer, time_by_type

__all__ = ["backends_side_by_side", "errors_along_model", "roofline", "time_by_layer", "time_by_type"]
