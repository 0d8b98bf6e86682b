"""The smallest changes that get a layer or a model accepted, each checked before it is offered."""

from . import (  # noqa: F401  They declare their rewrites.
    arithmetic,
    axes,
    encodings,
    error_function,
    expansions,
    indexing,
    recurrent,
    volumes,
    windows,
)
from .applying import ModelFix, apply_fixes
from .deviation import Deviation
from .finder import missing_sizes, model_fixes
from .layer_fixes import Fix, LayerFix, layer_fixes
from .search import objections

__all__ = [
    "Deviation",
    "Fix",
    "LayerFix",
    "ModelFix",
    "apply_fixes",
    "layer_fixes",
    "missing_sizes",
    "model_fixes",
    "objections",
]
