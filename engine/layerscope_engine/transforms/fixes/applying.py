"""A fix for a whole model, and how it is applied."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from layerscope_engine.base.errors import LayerscopeError, brief
from layerscope_engine.base.wording import listed
from layerscope_engine.graph import Model
from layerscope_engine.graph.edits import substituted

from .layer_fixes import Fix
from .media import Medium, medium_of
from .passes import LAST_RESORTS, MODEL_PASSES, Faults, ModelPass
from .search import Solution, joined
from .tflite import FilePass, run_pass


@dataclass(frozen=True, slots=True)
class Substitution:
    """A solution for each of some nodes, which are given by their positions in the model."""

    positions: tuple[int, ...]
    parts: tuple[Solution, ...]


@dataclass(frozen=True, repr=False, eq=False)
class ModelFix(Fix):
    """One change to a model, at every operator that needs it."""

    operators: tuple[int, ...]
    """Those that it changes, numbered as in the model that it was found for."""
    operator_types: tuple[str, ...]
    applies: bool
    """Whether it can be applied to a copy. If not, only an exporter can make it."""
    writable: bool
    """Whether that copy can be written as a .tflite."""
    model: Model = field(kw_only=True)
    substitutions: tuple[Substitution, ...] = field(kw_only=True)
    model_passes: Mapping[ModelPass, Faults] = field(kw_only=True)
    """Each with the problems that it was found for."""
    passes: tuple[FilePass, ...] = field(kw_only=True)

    @property
    def where(self) -> str:
        """What it changes, such as "CONV_2D (operators 2 and 5)"."""
        kinds = listed(self.operator_types, most=3) or "The model"
        noun = "operator" if len(self.operators) == 1 else "operators"
        return f"{kinds} ({noun} {listed(self.operators)})" if self.operators else kinds

    def to_dict(self) -> dict[str, Any]:
        places = {"operators": list(self.operators), "operator_types": list(self.operator_types)}
        return super().to_dict() | places | {"applies": self.applies, "writable": self.writable}

    def __repr__(self) -> str:
        return f"<fix of {self.where}: {self.description} {self.error}>"


def with_substitutions(model: Model, medium: Medium, substitutions: Iterable[Substitution]) -> Model:
    """Returns the model with each substitution made. `medium` is that of a model with the same layers."""
    chains = {}
    for substitution in substitutions:
        nodes = tuple(model.nodes[position] for position in substitution.positions)
        chains[nodes] = joined(medium.piece(nodes), substitution.parts).chain
    return substituted(model, chains) if chains else model


def apply_fixes(model: Model, fixes: Iterable[ModelFix]) -> Model:
    """Returns a copy with the fixes. Those that only an exporter can make are passed over, unless all are such."""
    chosen = list(dict.fromkeys(fixes))
    for fix in chosen:
        if not isinstance(fix, ModelFix):
            raise LayerscopeError(f"Expected fixes that were found for a model, not {brief(fix)}.")
        if fix.model is not model and fix.model.layers != model.layers:
            raise LayerscopeError(
                f"“{fix.description}” was found for another model, or for this one before a change. Look again."
            )
    if not chosen:
        return model
    if not any(fix.applies for fix in chosen):
        raise LayerscopeError(f"Only an exporter can make this fix. {' '.join(fix.at_export for fix in chosen)}")
    medium = medium_of(model)
    fixed = with_substitutions(model, medium, [each for fix in chosen for each in fix.substitutions])
    faults = {model_pass: given for fix in chosen for model_pass, given in fix.model_passes.items()}
    for model_pass in (*MODEL_PASSES, *LAST_RESORTS):
        if model_pass in faults and (edited := model_pass(fixed, faults[model_pass])):
            fixed = edited.model
    for file_pass in medium.passes:
        if any(file_pass in fix.passes for fix in chosen) and (passed := run_pass(fixed, file_pass)):
            fixed = passed.model
    made = (f"{fix.where}: {fix.description}" for fix in chosen if fix.applies)
    return replace(fixed.source.read_back(fixed), changes=(*model.changes, *made))
