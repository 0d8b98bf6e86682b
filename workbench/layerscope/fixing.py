"""Fixes for a layer or a model."""

from layerscope_engine.backends import DEFAULT_TARGET, Backend, Target
from layerscope_engine.layers import Layer
from layerscope_engine.planner.fixes import LayerFix, layer_fixes


def fixes(layer: Layer, backend: Backend | str = "CpuAcc", *, target: Target | str = DEFAULT_TARGET) -> list[LayerFix]:
    """The smallest changes that get a layer accepted, the best first."""
    return layer_fixes(layer, backend, target)
