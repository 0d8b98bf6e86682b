"""Fixes for one layer on one backend."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from layerscope_engine.base.errors import words
from layerscope_engine.graph import InMemory, Model
from layerscope_engine.graph.derived import bound
from layerscope_engine.layers import Layer
from layerscope_engine.support import Backend, Target, backend_of, target_of

from .deviation import Deviation
from .search import Search, Solution, objections
from .wiring import Change

MAX_FIXES = 5


@dataclass(frozen=True, repr=False, eq=False)
class Fix:
    """What all fixes say of themselves."""

    description: str
    at_export: str
    """What to do in the exporter to get the same result."""
    error: Deviation

    @property
    def values_change(self) -> bool:
        return self.error.changes_values

    def to_dict(self) -> dict[str, Any]:
        error = self.error
        bounds = {"absolute": error.absolute, "relative": error.relative} if error.is_bounded else {}
        return {
            "description": self.description,
            "at_export": self.at_export,
            "values_change": self.values_change,
            "error": {"text": str(error), **bounds},
        }

    def __repr__(self) -> str:
        return f"<fix: {self.description} {self.error}>"


def worded(changes: Sequence[Change], ending: str = "") -> tuple[str, str]:
    """The description of some changes, and what to do about them at export."""
    first, *rest = dict.fromkeys(change.description for change in changes)
    description = "; ".join([first, *(text[0].lower() + text[1:] for text in rest)])
    return f"{description}{ending}.", " ".join(dict.fromkeys(change.at_export for change in changes))


@dataclass(frozen=True, repr=False, eq=False)
class LayerFix(Fix):
    layers: tuple[Layer, ...]
    """What replaces the layer. The backend runs each of them, without a warning."""
    drop_in: bool
    """Whether they take and give the layer's own tensors. If not, its neighbours have to change at export too."""
    chain: Model = field(kw_only=True)

    def model(self, weights: Mapping[str, ArrayLike] | None = None) -> Model:
        """The fix as a model to run, from the layer's sources to its results, converting where it is no drop-in.

        `weights` holds the original's values of the constant sources, by name. The other sources are the inputs.
        """
        chain, names = self.chain, words("source", self.chain.inputs)
        given = {names[name]: InMemory(np.asarray(values)) for name, values in (weights or {}).items()}
        constants = {name: bound(values, given) for name, values in chain.constants.items()} | given
        return replace(chain, inputs=tuple(name for name in chain.inputs if name not in given), constants=constants)

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {"drop_in": self.drop_in, "layers": [layer.to_dict() for layer in self.layers]}


def _fix(solution: Solution) -> LayerFix:
    ending = "" if solution.drop_in else " (at export, with its neighbours)"
    return LayerFix(
        *worded(solution.changes, ending), solution.deviation, solution.layers, solution.drop_in, chain=solution.chain
    )


def layer_fixes(layer: Layer, backend: Backend | str, target: Target | str) -> list[LayerFix]:
    """Finds the fixes for a layer: those that keep the values first, then the smaller.

    There are none where the layer runs without a warning.

    Args:
        layer: The layer to get accepted.
        backend: The backend that has to run it, or its name.
        target: The build of Arm NN, or its name.
    """
    search = Search(functools.partial(objections, backend_of(backend), target_of(target)))
    if not search.judge(layer):
        return []
    return [_fix(solution) for solution in search.ranked(Model.of(layer).nodes[0])[:MAX_FIXES]]
