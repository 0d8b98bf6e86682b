"""Seeded random layer cases for every Arm NN layer type, in the format that ../README.md describes."""

from layerscope_engine.base.discovery import import_families

from .drawing import cases, each_tensor, fill_data, spoil
from .products import weighted
from .tensors import DTYPES, MAKERS, QUANTISED, RANGES, Draw, image

__all__ = [
    "DTYPES", "MAKERS", "QUANTISED", "RANGES", "Draw", "cases", "each_tensor", "fill_data", "image", "spoil",
    "weighted",
]  # fmt: skip

import_families(__name__)
