"""Any number of models or plans in one table: verdict, cost, size, values and time."""

import itertools
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from layerscope_engine.base.errors import LayerscopeError, brief
from layerscope_engine.base.progress import Progress
from layerscope_engine.base.wording import counted, listed
from layerscope_engine.support import Outcome
from layerscope_engine.transforms.variation import read_size

from ..parallel.progress import reporting
from ..render.comparisons import comparison_html, comparison_text
from ..render.components import notebook_output
from .planning import Plan, plan_of
from .saved_results import document
from .verifying import SAMPLES, as_computed

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

"""By default, the values are compared on at most so many."""


@dataclass(frozen=True, slots=True)
class Entry:
    """One model of a comparison."""

    name: str
    plan: Plan
    file_bytes: int | None
    """None for a model that no file holds, such as a torch module."""
    differences: Mapping[str, float] = field(default_factory=dict)
    """For each of the first model's outputs: how far this one's is from it. Empty where they were not compared."""
    seconds: float | None = None
    """Of a run on this host."""

    @property
    def result(self) -> Outcome:
        """The plan's verdict, or wrong values where an output has become infinite or NaN."""
        return Outcome.WRONG_VALUES if self.plan.runs and self.difference == math.inf else self.plan.result

    @property
    def accelerated_share(self) -> float | None:
        """The share of the MACs on the preferred backend. None where the model does not run."""
        return 1 - self.plan.fallback.macs if self.plan.runs else None

    @property
    def difference(self) -> float | None:
        """That of the worst output."""
        return max(self.differences.values(), default=None)

    def to_dict(self) -> dict[str, Any]:
        """Returns its row of the table, but for each output's difference."""
        plan = self.plan
        return {
            "model": self.name,
            "result": self.result.value,
            "accelerated_share": self.accelerated_share,
            "macs": plan.macs,
            "file_bytes": self.file_bytes,
            "weight_bytes": plan.weight_bytes,
            "peak_bytes": plan.peak_bytes,
            "difference": self.difference,
            "host_ms": self.seconds and 1e3 * self.seconds,
            "backends": ",".join(plan.backends),
            "target": plan.target.name,
            "route": plan.route,
            "reduce_fp32_to_fp16": plan.options.reduce_fp32_to_fp16,
        }


@dataclass(frozen=True, repr=False)
class Comparison:
    """Models side by side. Print it, or show it in a notebook, for the report."""

    entries: tuple[Entry, ...]
    notes: tuple[str, ...]

    @property
    def plans(self) -> dict[str, Plan]:
        """Each model's plan, by name. Its `model` is what to save."""
        return {entry.name: entry.plan for entry in self.entries}

    @property
    def outputs(self) -> tuple[str, ...]:
        """The outputs that were compared."""
        return tuple(self.entries[0].differences)

    @property
    def result(self) -> Outcome:
        """The gravest of the models' verdicts."""
        return max((entry.result for entry in self.entries), key=list(Outcome).index)

    @property
    def headline(self) -> str:
        """The verdicts in one sentence."""
        verbs = {
            Outcome.ACCELERATED: ("is accelerated", "are accelerated"),
            Outcome.FALLS_BACK: ("falls back", "fall back"),
            Outcome.WRONG_VALUES: ("gives wrong values", "give wrong values"),
            Outcome.FAILS: ("does not run", "do not run"),
        }
        named = {kind: [entry.name for entry in self.entries if entry.result is kind] for kind in Outcome}
        parts = [f"{listed(names, most=4)} {verbs[kind][len(names) > 1]}" for kind, names in named.items() if names]
        return f"{counted(len(self.entries), 'model')}: {'; '.join(parts)}."

    @property
    def table(self) -> "pd.DataFrame":
        """A row for each model. `difference` is the worst output's; where there are several, each has a column too."""
        import pandas as pd

        several = self.outputs if len(self.outputs) > 1 else ()
        rows = [
            e.to_dict() | {f"difference: {name}": e.differences.get(name) for name in several} for e in self.entries
        ]
        measured = ["accelerated_share", "difference", "host_ms", *(f"difference: {name}" for name in several)]
        table = pd.DataFrame(rows).astype({"file_bytes": "Int64"} | dict.fromkeys(measured, "float"))
        return table.set_index("model")

    def plot(self) -> "Figure":
        """Draws each model's difference against its size, and against its time if that was measured."""
        from ..plots.comparisons import trade_offs

        return trade_offs(self)

    def to_dict(self) -> dict[str, Any]:
        """Returns the saved format `comparison`. A difference that is not finite is the text "inf"."""

        def plain(value: float | None) -> float | str | None:
            return "inf" if value == math.inf else value

        models = [
            entry.to_dict()
            | {"difference": plain(entry.difference), "headline": entry.plan.headline}
            | {"differences": {name: plain(value) for name, value in entry.differences.items()}}
            for entry in self.entries
        ]
        return document("comparison", {"headline": self.headline, "models": models, "notes": list(self.notes)})

    def __repr__(self) -> str:
        return comparison_text(self)

    def _repr_html_(self) -> str:
        return notebook_output(comparison_html(self))


def _planned(name: str | None, subject: object, options: Mapping[str, Any]) -> Plan:
    try:
        return plan_of(subject, **options)
    except LayerscopeError as error:
        raise LayerscopeError(str(error), name or "") from None


def named_plans(models: object, options: Mapping[str, Any]) -> dict[str, Plan]:
    """Plans each model. One without a name takes its file's, with a number where that is taken."""
    if not isinstance(models, Iterable) or isinstance(models, str | bytes):
        raise LayerscopeError(f"Expected models by name, or a list of them, not {brief(models)}.")
    pairs = [(str(k), v) for k, v in models.items()] if isinstance(models, Mapping) else [(None, m) for m in models]
    plans: dict[str, Plan] = {}
    for name, subject in pairs:
        made = _planned(name, subject, options)
        plans[unique_name(made.name if name is None else name, plans)] = made
    if not plans:
        raise LayerscopeError("There is no model to compare.")
    return plans


def unique_name(name: str, taken: Mapping[str, object]) -> str:
    """Returns a name, with a number after it if it is taken."""
    candidates = itertools.chain([name], (f"{name} ({number})" for number in itertools.count(2)))
    return next(candidate for candidate in candidates if candidate not in taken)


def _file_bytes(made: Plan) -> int | None:
    try:
        return made.model.source.file_bytes(made.model)
    except LayerscopeError:  # An edit that no file can hold, which the plan's problems name.
        return None


def _differences(
    plans: Mapping[str, Plan], inputs: object, most: int, seed: int, tick: Progress
) -> tuple[dict[str, dict[str, float]], list[str]]:
    """Returns each model's differences from the first, as the root mean square over the samples; and notes."""
    from layerscope_engine.runtime.datasets import RANDOM, is_random, samples_of
    from layerscope_engine.runtime.differences import differences
    from layerscope_engine.runtime.execution import checked_seed, runnable_model

    (title, first), *rest = ((name, as_computed(made)) for name, made in plans.items())
    others, data = dict(rest), RANDOM if inputs is None else inputs
    try:
        runnable_model(first)
    except LayerscopeError as error:
        return {}, [f"The values were not compared. {error}"]
    squares = {name: dict.fromkeys(first.outputs, 0.0) for name in plans}
    notes, count = dict[str, None](), 0
    for sample in itertools.islice(samples_of(first, data, "inputs", checked_seed(seed)), most):
        for name, model in list(others.items()):
            tick(count, most, f"Comparing the values of {name}")
            try:
                found = differences(first, model, sample, lambda *_: None, by_layer=False)
            except LayerscopeError as error:
                notes[f"The values of {name} were not compared with those of {title}. {error}"] = None
                del others[name], squares[name]
                continue
            notes |= dict.fromkeys(found.notes)
            for output in found.outputs:
                squares[name][output.name] += output.difference**2
        count += 1
    if not others:
        return {}, list(notes)
    basis = counted(count, "random sample" if is_random(data) else "sample")
    caution = " Real inputs can differ far more or far less." if is_random(data) else ""
    lead = f"A difference is the norm of an output's change from {title}, over that output's norm, on {basis}.{caution}"
    means = {name: {out: math.sqrt(total / count) for out, total in row.items()} for name, row in squares.items()}
    return means, [lead, *notes]


def _value_notes(entries: Sequence[Entry]) -> list[str]:
    notes = []
    for entry in entries:
        if entry.difference == math.inf:
            why = ": a value may have overflowed Float16" if entry.plan.options.reduce_fp32_to_fp16 else ""
            notes.append(f"An output of {entry.name} is infinite or NaN{why}.")
        if entry.differences and entry.plan.result is Outcome.WRONG_VALUES:
            notes.append(f"The difference of {entry.name} leaves out the wrong values that Arm NN gives it.")
    return notes


def _timed(entry: Entry, budget: float, seed: int, tick: Progress) -> tuple[Entry, list[str]]:
    """Times whole runs on the engine of the plan's preferred backend."""
    from .profiling import profile

    def told(done: int, total: int, label: str) -> None:
        tick(done, total, f"Timing {entry.name}")

    record = profile(
        entry.plan, entry.plan.options.preferred, budget=budget, seed=seed, errors=False, progress=told
    ).record
    if not record.complete:
        raise KeyboardInterrupt
    (result,) = record.backends
    if result.whole.seconds is None:
        return entry, [" ".join([f"{entry.name} was not timed.", *result.notes])]
    basis = f"Times are this host's ({result.device}). Which precision is faster here says little about a device."
    return replace(entry, seconds=result.whole.seconds), [basis]


def compare(
    models: Mapping[str, object] | Iterable[object],
    inputs: object = None,
    *,
    times: bool = False,
    values: bool = True,
    samples: int = SAMPLES,
    budget: float = 1.0,
    seed: int = 0,
    progress: Progress | bool = True,
    **options: Any,
) -> Comparison:
    """Sets models side by side: verdict, MACs, sizes, memory, the difference from the first, and this host's time.

    Args:
        models: Plans, or anything that `load` takes: by name, or in a list.
        inputs: Samples of the first model's inputs, in any form that `quantize` takes (default: random).
        times: Whether to time each on this host.
        values: False leaves out the differences, so that nothing has to run.
        samples: The most samples to compare the values on, from the first.
        budget: The most seconds for each model's timed runs.
        seed: For the random inputs.
        progress: False hides the bar. A function is told the work done, the total and a label.
        **options: Those of `plan`, for every model. A plan keeps its own but for those given.
    """
    if inputs is not None and not values:
        raise LayerscopeError("Inputs are for the comparison of values, which is turned off.")
    most, plans = sample_count(samples), named_plans(models, options)
    with reporting(progress) as tick:
        found, notes = _differences(plans, inputs, most, seed, tick) if values and len(plans) > 1 else ({}, [])
        entries = [Entry(name, made, _file_bytes(made), found.get(name, {})) for name, made in plans.items()]
        notes += _value_notes(entries)
        for position, entry in enumerate(entries if times else ()):
            entries[position], said = _timed(entry, budget, seed, tick)
            notes += said
    return Comparison(tuple(entries), tuple(dict.fromkeys(notes)))


def sample_count(given: object) -> int:
    """Reads a user's number of samples."""
    try:
        return read_size(given)
    except LayerscopeError as error:
        raise error.within("samples") from None
