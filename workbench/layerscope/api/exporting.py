"""The whole job in one call: convert a model, fix it, write it, and check the written file."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from layerscope_engine.base.errors import LayerscopeError
from layerscope_engine.base.files import PathLike
from layerscope_engine.base.progress import Progress
from layerscope_engine.formats import load
from layerscope_engine.graph import Model
from layerscope_engine.support import Target
from layerscope_engine.transforms.fixes import ModelFix

from ..parallel.progress import reporting
from ..render.components import notebook_output
from ..render.exports import export_html, export_text
from .fixing import Backends, Fixes, fixes, repair
from .planning import Plan, PlanComparison, options_for, planned
from .saved_results import document
from .saving import check_destination, planned_as_tflite, save_tflite
from .verifying import Verification, checked_tolerance, given_samples, verify


@dataclass(frozen=True, repr=False)
class Export:
    """What came of writing a model for Arm NN. It is true if the file is wholly accelerated and no output strays."""

    before: Plan
    """Of the model as a .tflite, with no fix."""
    applied: Fixes[ModelFix]
    path: Path | None
    """None where nothing could be improved, so that no file was written."""
    plan: Plan
    """Of the written file, read back."""
    verification: Verification | None = None
    unverified: str = ""
    """Why there is no verification, where there was something to verify."""

    @property
    def passed(self) -> bool:
        return self.plan.accelerated and (self.verification is None or self.verification.passed)

    @functools.cached_property
    def left(self) -> Fixes[ModelFix]:
        """The fixes that were not applied."""
        return fixes(self.plan)

    @property
    def comparison(self) -> PlanComparison:
        """The problems that the fixes solved and left."""
        return PlanComparison(self.before, self.plan)

    def __bool__(self) -> bool:
        return self.passed

    def to_dict(self) -> dict[str, Any]:
        """Returns the saved format `fixes`."""
        applied, left = ([fix.to_dict() for fix in found] for found in (self.applied, self.left))
        body = {"applied": applied, "written": self.path and str(self.path), "fixes": left, "plan": self.plan.to_dict()}
        checked = None if self.verification is None else self.verification.to_dict()
        return document("fixes", body | {"verification": checked, "unverified": self.unverified or None})

    def __repr__(self) -> str:
        return export_text(self)

    def _repr_html_(self) -> str:
        return notebook_output(export_html(self))


def with_verification(made: Export, original: Model, inputs: object, tick: Progress, **options: Any) -> Export:
    """Adds the comparison of values, or why the engine cannot make it. A user's inputs are never passed over."""
    try:
        checked = verify(original, made.plan, inputs, progress=tick, **options)
    except LayerscopeError as error:
        if inputs is not None:
            raise
        return replace(made, unverified=f"The values were not compared. {error}")
    if made.plan.wrong_values:
        checked = replace(checked, notes=("These are the engine's values: Arm NN's will be wrong.", *checked.notes))
    return replace(made, verification=checked)


def written_and_read_back(
    before: Plan, after: Plan, applied: Fixes[ModelFix], path: PathLike, name: str = ""
) -> Export:
    """Writes the model of `after`, and plans the file, under `name` if that is given."""
    file = save_tflite(after, path)
    if file.is_file():  # A pipe cannot be read again.
        after = planned(replace(model := load(file), name=name or model.name), after.options)
    return Export(before, applied, file, after)


def export(
    model: object,
    path: PathLike,
    backends: Backends | None = None,
    *,
    target: Target | str | None = None,
    shapes: Mapping[str, object] | None = None,
    example_inputs: object = None,
    inputs: object = None,
    tolerance: float | None = None,
    seed: int = 0,
    verify: bool = True,
    unbounded: bool = False,
    channels_last: bool = False,
    progress: Progress | bool = True,
    **options: Any,
) -> Export:
    """Writes a model as a .tflite that Arm NN runs, and checks that file's verdict and values. It is `fix -o`.

    Args:
        model: A plan, whose options then hold, or anything that `load` takes.
        path: Where to write. It cannot be the file that the model came from.
        backends: Names or backends, in order of preference.
        target: The board or build, such as "raspberry-pi-5" or "armv8.0".
        shapes: The shapes of inputs, by name.
        example_inputs: For a torch module, in place of `shapes`: what to call it with.
        inputs: What to compare the values on, as for `verify` (default: random).
        tolerance: As for `verify`.
        seed: For the random inputs.
        verify: False leaves out the comparison of values.
        unbounded: Also apply the fixes that change values by an amount that depends on the data.
        channels_last: As for `convert`.
        progress: False hides the bar. A function is told the work done, the total and a label.
        **options: The other arguments of `plan`. They say how the new file will be used.
    """
    check_destination(path)
    if not verify and (inputs is not None or tolerance is not None):
        raise LayerscopeError("Inputs and a tolerance are for the comparison of values, which is turned off.")
    if tolerance is not None:
        checked_tolerance(tolerance)
    chosen = options_for(model, backends=backends, target=target, **options)
    with reporting(progress) as tick:
        tick(0, 1, "Reading the model")
        original = load(model.model if isinstance(model, Plan) else model, shapes, example_inputs=example_inputs)
        if inputs is not None or seed:  # Read now, so that bad ones are refused before the work.
            from layerscope_engine.runtime.execution import checked_seed

            inputs, seed = given_samples(original, inputs) or None, checked_seed(seed)
        tick(0, 1, "Planning")
        before = planned_as_tflite(original, chosen, channels_last=channels_last)
        after, applied = repair(before, unbounded=unbounded, progress=tick)
        if not (after.accelerated or after.changes):
            return Export(before, applied, None, after)
        tick(0, 1, "Writing the file")
        made = written_and_read_back(before, after, applied, path)
        if not verify or (after.model is original and inputs is None):
            return made
        comparing = {"tolerance": tolerance, "seed": seed, "channels_last": channels_last}
        return with_verification(made, original, inputs, tick, **comparing)
