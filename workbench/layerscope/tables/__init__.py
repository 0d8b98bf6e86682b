"""Verdicts as tables. pandas is imported only when a DataFrame is made."""

from .grids import Grid, Row, layer_grid, type_grid
from .matrices import frame_of, styled, support_matrix, target_difference, type_matrix
from .spreadsheets import csv_text

__all__ = [
    "Grid", "Row", "csv_text", "frame_of", "layer_grid", "styled", "support_matrix", "target_difference", "type_grid",
    "type_matrix",
]  # fmt: skip
