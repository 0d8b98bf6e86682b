"""Fixes made in a .tflite file's own records, so that the result can be written."""

from .editor import Editor
from .loops import static_shapes
from .precision import in_float
from .spectra import spectrum_as_products
from .state import first_subgraph, state_outside

RESTRUCTURINGS = (state_outside, static_shapes, first_subgraph, spectrum_as_products, in_float)
"""The changes that span operators. Each edits a file, and says what it did, or returns None where it does not apply."""

__all__ = ["RESTRUCTURINGS", "Editor"]
