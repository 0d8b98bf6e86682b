"""Small .tflite files for the delegate: all of the parser's, and those for what only the delegate does.

The first part of a further name says what the file is about, not how it ends.
"""

# Each adds its files to the table, in this order.
# ruff: noqa: F401, I001
from . import scalars, constants, parameters, dynamic, options, booleans, quantised, partitions
from .registry import CASES

__all__ = ["CASES"]
