"""Whole models: will it load, what falls back, and does that matter."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from layerscope_engine.armnn import optimiser
from layerscope_engine.base.errors import LayerscopeError, brief
from layerscope_engine.base.wording import counted, percent
from layerscope_engine.formats import load
from layerscope_engine.graph import Model
from layerscope_engine.support import (
    DEFAULT_BACKENDS,
    DEFAULT_TARGET,
    Backend,
    Outcome,
    PlanOptions,
    PlanRecord,
    Problem,
    Target,
)

from ..render import plans as plan_reports
from ..render.components import notebook_output
from ..render.options import options_text
from ..tables import plan_rows

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure


@dataclass(frozen=True, repr=False)
class Plan(PlanRecord):
    """What Arm NN makes of a model. Print it, or show it in a notebook, for the report."""

    model: Model = field(kw_only=True, compare=False)

    @property
    def table(self) -> "pd.DataFrame":
        """A row for each layer of the optimised network. `status` and `why` hold its problems, at any gate."""
        import pandas as pd

        table = pd.DataFrame(plan_rows.rows_of(self), columns=plan_rows.COLUMNS)
        table.attrs = {"model": self.name, "headline": self.headline, "target": str(self.target), "route": self.route}
        table.attrs["options"] = options_text(self.options)
        return table.astype({"operator": "Int64", "partition": "Int64"})

    def plot(self) -> "Figure":
        """Plots each backend's share of the work, and the MACs of each layer in its backend's colour."""
        from ..plots.plans import plan_figure

        return plan_figure(self)

    def __repr__(self) -> str:
        return plan_reports.plan_text(self)

    def _repr_html_(self) -> str:
        return notebook_output(plan_reports.plan_html(self))


def plan(
    model: object,
    backends: Iterable[Backend | str] | Backend | str = DEFAULT_BACKENDS,
    *,
    target: Target | str = DEFAULT_TARGET,
    route: str | None = None,
    reduce_fp32_to_fp16: bool = False,
    infer_shapes: bool = False,
    allow_expanded_dims: bool = False,
    allow: Iterable[str] | str = (),
    shapes: Mapping[str, object] | None = None,
) -> Plan:
    """Follows Arm NN's front end, Optimize() and LoadNetwork() for a model, and says what comes of it.

    Args:
        model: A Model, or anything that `load` takes.
        backends: In order of preference.
        target: The board or build, such as "raspberry-pi-5" or "armv8.0".
        route: "parser" or "delegate" for a .tflite. Left out, it is the usual way for the model's format.
        reduce_fp32_to_fp16: Optimize()'s option of that name.
        infer_shapes: The parser's option to work out the shapes that the file leaves open.
        allow_expanded_dims: The parser's option to ignore dimensions of 1 when it compares shapes.
        allow: The ids of the rules whose wrong values you accept.
        shapes: The shapes of inputs, by name.
    """
    options = PlanOptions.of(
        backends, target=target, route=route, reduce_fp32_to_fp16=reduce_fp32_to_fp16, infer_shapes=infer_shapes,
        allow_expanded_dims=allow_expanded_dims, allow=allow,
    )  # fmt: skip
    return planned(load(model, shapes), options)


def planned(model: Model, options: PlanOptions) -> Plan:
    """Plans a model that is loaded, with options that are read."""
    return Plan(**vars(optimiser.plan(model, options)), model=model)


def model_of(subject: object) -> Model:
    """Returns a plan's model, or loads one."""
    return subject.model if isinstance(subject, Plan) else load(subject)


def options_for(subject: object, **options: Any) -> PlanOptions:
    """Returns a plan's options, or the defaults for anything else, changed by those given that are not None."""
    kept = subject.options.as_arguments() if isinstance(subject, Plan) else {}
    return PlanOptions.of(**kept | {name: value for name, value in options.items() if value is not None})


def plan_of(subject: object, *, shapes: Mapping[str, object] | None = None, **options: Any) -> Plan:
    """Plans anything that `plan` takes, or a plan's model.

    A plan keeps its options but for those given, and is returned as it is where they change nothing.
    """
    if not isinstance(subject, Plan):
        return planned(load(subject, shapes), options_for(subject, **options))
    if all(value is None for value in options.values()) and not shapes:
        return subject
    wanted = options_for(subject, **options)
    return subject if wanted == subject.options and not shapes else planned(load(subject.model, shapes), wanted)


def _only_in(first: PlanRecord, second: PlanRecord) -> tuple[Problem, ...]:
    causes = {problem.cause for problem in second.problems}
    return tuple(problem for problem in first.problems if problem.cause not in causes)


@dataclass(frozen=True, repr=False)
class PlanComparison:
    """Two plans side by side. Problems are matched by cause, so they need not keep their operator numbers."""

    before: PlanRecord
    after: PlanRecord

    @property
    def solved(self) -> tuple[Problem, ...]:
        return _only_in(self.before, self.after)

    @property
    def new(self) -> tuple[Problem, ...]:
        return _only_in(self.after, self.before)

    @property
    def remaining(self) -> tuple[Problem, ...]:
        causes = {problem.cause for problem in self.before.problems}
        return tuple(problem for problem in self.after.problems if problem.cause in causes)

    @property
    def headline(self) -> str:
        before, after = self.before, self.after
        if after.result is Outcome.WRONG_VALUES:
            verdict = f"The model {'still' if before.result is after.result else 'now'} gives wrong values"
        elif before.result is Outcome.WRONG_VALUES and after.runs:
            verdict = "The model no longer gives wrong values"
        elif before.runs and after.runs:
            old, new = percent(before.fallback.macs), percent(after.fallback.macs)
            change = f"goes from {old} to {new}" if old != new else f"stays at {new}"
            verdict = f"The share of MACs that falls back {change}"
        elif before.runs == after.runs:
            verdict = "The model still does not run"
        else:
            verdict = "The model now runs" if after.runs else "The model no longer runs"
        problems = (
            f"{counted(len(self.solved), 'problem')} solved, {len(self.new)} new, {len(self.remaining)} remaining"
        )
        return f"{verdict}: {problems}."

    @property
    def rows(self) -> list[tuple[str, str, str]]:
        """Each measure with its value before and after, as text."""
        return plan_reports.comparison_rows(self.before, self.after)

    @property
    def table(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame(self.rows, columns=["measure", "before", "after"]).set_index("measure")

    @property
    def problem_groups(self) -> dict[str, tuple[Problem, ...]]:
        """The solved, new and remaining problems, by title."""
        return {"Solved": self.solved, "New": self.new, "Remaining": self.remaining}

    def to_dict(self) -> dict[str, Any]:
        problems = {name.lower(): [p.to_dict() for p in found] for name, found in self.problem_groups.items()}
        return {"headline": self.headline, "before": self.before.to_dict(), "after": self.after.to_dict(), **problems}

    def __repr__(self) -> str:
        return plan_reports.comparison_text(self)

    def _repr_html_(self) -> str:
        return notebook_output(plan_reports.comparison_html(self))


def compare_plans(before: PlanRecord, after: PlanRecord) -> PlanComparison:
    """Sets two plans side by side, to show what a fix, another size, other backends or another target changes.

    Args:
        before: The plan to compare with.
        after: The plan after the change.
    """
    for side in (before, after):
        if not isinstance(side, PlanRecord):
            raise LayerscopeError(f"Expected two plans made by ls.plan, not {brief(side)}.")
    return PlanComparison(before, after)
