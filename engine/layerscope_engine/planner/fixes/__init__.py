"""The smallest changes that get a layer or a model accepted, each checked before it is offered."""

from . import arithmetic, axes, encodings, windows  # noqa: F401  They declare their rewrites.
from .deviation import Deviation
from .layer_fixes import Fix, LayerFix, layer_fixes

__all__ = ["Deviation", "Fix", "LayerFix", "layer_fixes"]
