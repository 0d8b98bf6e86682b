"""Turns a model of any format into one that a .tflite file holds."""

from .pipeline import converted

__all__ = ["converted"]
