"""The checks that Arm NN's core makes whatever the backend, and warnings about what it lets through."""

from layerscope_engine.base.discovery import import_families
from layerscope_engine.layers import Layer
from layerscope_engine.support import Finding, Target

from .constants import tensor_failures
from .dynamic import closed, open_failures, throws_on_open
from .limits import is_plain, unrepresentable
from .quantisation import tensor_contradictions
from .registry import load_checks, value_checks
from .rewrites import RESHAPING, added_reshape, as_asked, widened, widening_failures

__all__ = [
    "RESHAPING", "added_reshape", "as_asked", "closed", "contradictions", "failures", "is_plain", "open_failures",
    "throws_on_open", "unrepresentable", "widened", "widening_failures",
]  # fmt: skip


def failures(layer: Layer, target: Target) -> list[Finding]:
    """Why a static layer that a backend accepts fails shape validation or its workload's checks."""
    return load_checks.findings(layer, target) + tensor_failures(layer)


def contradictions(layer: Layer, target: Target) -> list[Finding]:
    """Warnings for the tensors of a static layer that contradict each other."""
    return [*value_checks.findings(layer, target), *tensor_contradictions(layer)]


import_families(__name__)
