"""Fixes made in a .tflite file's own records, so that the result can be written."""

from .editor import Editor
from .loops import static_shapes
from .precision import in_float
from .spectra import spectrum_as_products
from .state import first_subgraph, state_outside
from .storage import weights_inside

RESTRUCTURINGS = (weights_inside, state_outside, first_subgraph, spectrum_as_products, in_float, static_shapes)
"""The changes that span operators, in the order to make them. Each says what it did, or gives None."""
SIZE_BOUND = (state_outside, spectrum_as_products, static_shapes)
"""Those whose operators hold only for the present sizes of the inputs."""

__all__ = ["RESTRUCTURINGS", "SIZE_BOUND", "Editor"]
