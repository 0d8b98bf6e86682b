"""Fixes for a layer or a model: find them, apply them to a copy, and save that copy."""

from collections.abc import Iterable
from typing import Any, TypeVar

from layerscope_engine.base.errors import LayerscopeError
from layerscope_engine.base.progress import Progress
from layerscope_engine.base.wording import counted
from layerscope_engine.graph import Model
from layerscope_engine.layers import Layer
from layerscope_engine.support import (
    Backend,
    Outcome,
    PlanOptions,
    Target,
)
from layerscope_engine.transforms import fixes as engine
from layerscope_engine.transforms.fixes import Fix, LayerFix, ModelFix

from ..parallel.progress import reporting
from ..render.components import notebook_output
from ..render.fixes import fixes_html, fixes_text
from .planning import Plan, model_of, plan_of, planned

F = TypeVar("F", bound=Fix)
Backends = Iterable[Backend | str] | Backend | str

MAX_ROUNDS = 10
"""Of finding and applying fixes: one fix can bring the need for another to light."""


class Fixes(list[F]):
    """A list of fixes that prints well.

    `headline` says what they are for, or why there are none. `options` are those that they were checked with.
    """

    def __init__(self, found: Iterable[F], headline: str, options: PlanOptions) -> None:
        super().__init__(found)
        self.headline, self.options = headline, options

    def __repr__(self) -> str:
        return fixes_text(self)

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(repr(self))

    def _repr_html_(self) -> str:
        return notebook_output(fixes_html(self))


def _of_layer(layer: Layer, options: PlanOptions) -> Fixes[LayerFix]:
    backend, target = options.backends[0], options.target
    found, about = engine.layer_fixes(layer, backend, target), f"{layer.kind} on {backend.name}"
    if found:
        headline = f"{counted(len(found), 'fix', 'fixes')} for {about}, the best first. Each is enough."
    elif engine.objections(backend, target, layer):
        headline = f"No fix is known for {about}."
    else:
        headline = f"{about} needs no fix."
    return Fixes(found, headline, options)


def _of_plan(made: Plan) -> Fixes[ModelFix]:
    found, about = engine.model_fixes(made.model, made), f"{made.name} on {', '.join(made.backends)}"
    sizes = "" if made.result is Outcome.ACCELERATED else engine.missing_sizes(made.model, made)
    if found:
        headline = f"{counted(len(found), 'fix', 'fixes')} for {about}. Any of them can be applied together."
        headline += f" Others may need a size. {sizes}" if sizes else ""
    elif sizes:
        headline = f"A fix for {about} needs a size. {sizes}"
    elif made.result is not Outcome.ACCELERATED:
        headline = (
            f"No fix is known for {about}. The plan's problems, which `layerscope check` prints, say what to change."
        )
    else:
        headline = f"{about} needs no fix."
    return Fixes(found, headline, made.options)


def fixes(
    subject: object,
    backends: Backends | None = None,
    *,
    target: Target | str | None = None,
    backend: Backend | str | None = None,
    **options: Any,
) -> Fixes[Any]:
    """Finds the smallest changes that end a layer's refusal or a model's problems.

    Each is checked by the rules first. For a layer they are alternatives; for a model they are the best one for each
    operator.

    Args:
        subject: A layer, a plan, or anything that `plan` takes.
        backends: In order of preference. A layer is fixed for the first.
        target: The board or build, such as "raspberry-pi-5" or "armv8.0".
        backend: Another name for `backends`.
        **options: The other arguments of `plan`. A plan keeps its own but for those given.
    """
    if backend is not None and backends is not None:
        raise LayerscopeError("Give `backends` or `backend`, not both.")
    backends = backend if backends is None else backends
    if isinstance(subject, Layer) and not options:
        first = PlanOptions.of(backends, target=target or None).preferred
        return _of_layer(subject, PlanOptions.of(first, target=target or None))
    return _of_plan(plan_of(subject, backends=backends, target=target, **options))


def apply_fixes(model: object, fixes: Iterable[ModelFix] | ModelFix) -> Model:
    """Applies fixes to a copy of a model, and returns the copy.

    Args:
        model: A plan, or anything that `load` takes.
        fixes: One or more of the model's fixes. Those that only an exporter can make are passed over.
    """
    return engine.apply_fixes(model_of(model), fixes if isinstance(fixes, Iterable) else [fixes])


def repair(
    subject: object,
    backends: Backends | None = None,
    *,
    target: Target | str | None = None,
    unbounded: bool = False,
    progress: Progress | bool = True,
    **options: Any,
) -> tuple[Plan, Fixes[ModelFix]]:
    """Applies fixes to a copy of a model until none is left.

    It returns the plan of the copy, whose `.model` is that copy, and the fixes that were applied.

    Args:
        subject: A plan, or anything that `plan` takes.
        backends: Names or backends, in order of preference.
        target: The board or build, such as "raspberry-pi-5" or "armv8.0".
        unbounded: Also apply the fixes that change values by an amount that depends on the data.
        progress: False hides the bar. A function is told the rounds done, the most that there can be and a label.
        **options: The other arguments of `plan`. A plan keeps its own but for those given.
    """
    made, applied = plan_of(subject, backends=backends, target=target, **options), list[ModelFix]()
    with reporting(progress) as tick:
        for done in range(MAX_ROUNDS):
            tick(done, MAX_ROUNDS, "Finding fixes")
            found = [fix for fix in _of_plan(made) if fix.applies and (unbounded or fix.error.is_bounded)]
            if not found:
                break
            made = planned(apply_fixes(made, found), made.options)
            applied += found
    headline = f"{counted(len(applied), 'fix', 'fixes')} applied to a copy of {made.name}."
    return made, Fixes(applied, headline, made.options)
