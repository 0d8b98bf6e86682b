"""What the formats that are lowered through array operations keep of a model."""

from collections.abc import Mapping
from dataclasses import dataclass

from layerscope_engine.graph import Source


@dataclass(frozen=True, eq=False, repr=False)
class ArraySource(Source):
    obstacles: Mapping[int | None, str]
    """Why an operator has no layers, by its index, where its kind is not the reason."""
    notes: tuple[str, ...]
