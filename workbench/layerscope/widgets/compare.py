"""The compare view: the open model beside its Float16 and int8 variants, and beside other files."""

import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import cloudpickle
from markupsafe import Markup

from layerscope_engine.base.errors import LayerscopeError
from layerscope_engine.base.files import expanded
from layerscope_engine.formats import load
from layerscope_engine.formats.loading import SUFFIXES
from layerscope_engine.formats.open_inputs import MissingShapes
from layerscope_engine.graph import Model
from layerscope_engine.support import DEFAULT_TARGET, Target

from ..api.comparing import Comparison, compare
from ..api.quantising import FLOAT16, FLOAT32, INT8, NEEDS_CALIBRATION, has_floats
from ..api.saving import save_tflite
from ..api.sharing import to_csv
from ..render import markup
from ..render.comparisons import comparison_html, sensitivity_html
from .background import Derived, Job
from .base import box, button, entry, flag, html, on_edit, reporting, show, unquoted
from .compare_tasks import Request, Subjects
from .frame import ViewOfModel
from .runner import Run, Runner
from .state import Case, State
from .status import Status
from .transfer import download, upload, written

if TYPE_CHECKING:
    import pandas as pd

_SAMPLES, _KEEP = "Samples", "Keep in float"
_COSTLIEST = 10
_OUTDATED = "What was measured is for other options or another version of the model. It comes back with them."


@dataclass(frozen=True, eq=False)
class _Measured:
    request: Request
    comparison: Comparison
    figure: Markup


class CompareView(ViewOfModel):
    """Sets the open model beside its variants in Float16 and int8, and beside other models.

    Args:
        model: Anything that `ls.load` takes. The others' values are compared with its own.
        samples: The path of a .npy or .npz file or of a folder of them, or "random".
        shapes: The shapes of inputs, by name.
        target: The board or the build of Arm NN.
        state: The workbench's, for a view that is a part of it.
    """

    def __init__(
        self,
        model: object = None,
        samples: Path | str = "",
        *,
        shapes: Mapping[str, object] | None = None,
        target: Target | str = DEFAULT_TARGET,
        state: State | None = None,
    ) -> None:
        super().__init__("ls-compare", model, shapes, target, state)
        self._others: tuple[Model, ...] = ()
        self._measured: _Measured | None = None
        self._costs: tuple[Case, pd.DataFrame] | None = None
        self._running: Case | None = None
        self._uploads: dict[str, Path] = {}
        self._unmeasured = Derived[Comparison](self._state.render)
        self._next: Callable[[], Run] = self._variants_run
        self._runner = Runner("Add Float16 and int8", self._prepare)
        self._closing.append(self._runner.close)
        self._notice, self._table, self._plot, self._details, self._ranking = (html() for _ in range(5))
        self._results = box(
            "ls-stack",
            *self._controls(str(samples)),
            self._table,
            self._plot,
            self._details,
            self._ranking,
            self._downloads(),
        )
        self._status = Status(self._state, "compare its precisions", self._results)
        self._arrange("Compare", self._status.widget, self._results)

    def _controls(self, samples: str) -> list[Any]:
        hint = "A .npy or .npz file of real inputs, a folder of them, or random"
        self._samples = entry(_SAMPLES, classes="ls-inline ls-path", value=samples, placeholder=hint)
        self._keep = entry(_KEEP, classes="ls-inline", placeholder="such as 0, 14, SOFTMAX")
        self._times = flag("Time on this host")
        self._other = entry("Another model", classes="ls-inline ls-path", placeholder="The path of a model to add")
        on_edit(self._other, self._quiet, self._path_entered)
        self._clear = button("Remove the added models", lambda: self._set_others(()))
        self._rank = button("Find the costliest layers", lambda: self._start(self._costs_run))
        measure = button(
            "Measure", lambda: self._start(self._measuring_run), tooltip="Compare the values of these models"
        )
        data = upload("Upload samples", [".npy", ".npz"], self._samples_uploaded, self._notice)
        return [
            box("ls-toolbar", self._samples, data, self._keep),
            box("ls-toolbar", self._other, upload("Upload a model", SUFFIXES, self.add, self._notice), self._clear),
            box("ls-toolbar", self._runner.widget, measure, self._rank, self._times),
            self._notice,
        ]

    def _downloads(self) -> Any:
        self._files = [
            download(f"Download {name} .tflite", functools.partial(self._variant_file, name), self._notice)
            for name in (FLOAT16, INT8)
        ]
        table = download(
            "Download CSV", lambda: (f"{self._state.stem}.comparison.csv", to_csv(self.comparison)), self._notice
        )
        return box("ls-buttons", *self._files, table)

    # What a cell can ask for and do.

    @property
    def comparison(self) -> Comparison | None:
        """What is on show: with differences once they are measured. Its `plans` hold the variants."""
        subjects = self._subjects()
        if measured := self._current(subjects):
            return measured.comparison
        return self._job(subjects).result() if subjects else None

    @property
    def table(self) -> "pd.DataFrame | None":
        """A row for each model."""
        return both.table if (both := self.comparison) else None

    def add(self, model: object) -> None:
        """Adds anything that `ls.load` takes. Open dimensions take the open model's shapes."""
        try:
            loaded = load(model)
        except MissingShapes as missing:
            first = self._state.model
            if first is None or not missing.inputs.keys() <= set(first.inputs):
                raise
            loaded = load(model, {name: first.tensors[name].shape for name in missing.inputs})
        self._set_others((*self._others, loaded))

    def run(self) -> Comparison | None:
        """Presses "Add Float16 and int8", and waits for the result."""
        self._runner.run()
        return self.comparison

    # The user's actions.

    def _set_others(self, others: tuple[Model, ...]) -> None:
        with self._state.changing():
            self._others = others

    def _path_entered(self, text: str) -> None:
        if typed := unquoted(text):
            with reporting(self._notice):
                self.add(expanded(typed))
                with self._quiet:
                    self._other.value = ""

    def _samples_uploaded(self, file: Path) -> None:
        self._samples.value = label = f"{file.name} (uploaded)"
        self._uploads[label] = file

    def _start(self, run: Callable[[], Run]) -> None:
        """Starts other work than that of the runner's own button."""
        self._next = run
        try:
            self._runner.start()
        finally:
            self._next = self._variants_run

    def _prepare(self) -> Run:
        return self._next()

    def _request(self, *, with_variants: bool) -> Request:
        subjects, typed = self._subjects(), unquoted(self._samples.value)
        if subjects is None:
            raise LayerscopeError("Open a model first.")
        if with_variants and not typed:
            raise LayerscopeError(NEEDS_CALIBRATION, _SAMPLES)
        parts = filter(None, (part.strip() for part in self._keep.value.split(",")))
        kept = tuple(int(part) if part.isdecimal() else part for part in parts)
        self._running = subjects.case
        return Request(subjects, str(self._uploads.get(typed, typed)) or None, kept, with_variants, self._times.value)

    def _variants_run(self) -> Run:
        request = self._request(with_variants=True)
        return request.comparison, functools.partial(self._compared, request)

    def _measuring_run(self) -> Run:
        last = self._measured
        has_variants = bool(last and last.request.with_variants and last.request.subjects.case.model is self.model)
        if not (has_variants or self._others or self._times.value):
            raise LayerscopeError("There is nothing to compare with yet. Add the variants, or another model.")
        request = self._request(with_variants=has_variants)
        return request.comparison, functools.partial(self._compared, request)

    def _costs_run(self) -> Run:
        request = self._request(with_variants=True)
        return request.costs, functools.partial(self._ranked, request.subjects.case)

    def _compared(self, request: Request, pickled: bytes) -> None:
        both = cloudpickle.loads(pickled)
        figure = markup.plot(both.plot, "Error against size and time") if both.outputs else Markup()
        with self._state.changing():
            self._measured = _Measured(request, both, figure)

    def _ranked(self, case: Case, costs: "pd.DataFrame") -> None:
        with self._state.changing():
            self._costs = case, costs

    def _variant_file(self, precision: str) -> tuple[str, bytes]:
        measured = self._current(self._subjects())
        if not (measured and measured.request.with_variants):
            raise LayerscopeError("Add the variants first.")
        made = measured.comparison.plans[precision]
        return written(f"{self._state.stem}.{precision}.tflite", lambda path: save_tflite(made, path))

    # Drawing.

    def _subjects(self) -> Subjects | None:
        state = self._state
        case = state.case
        if case is None or state.pending:
            return None
        return Subjects(case, tuple((other, state.options_for(other)) for other in self._others))

    def _current(self, subjects: Subjects | None) -> _Measured | None:
        return self._measured if self._measured and self._measured.request.subjects == subjects else None

    def _job(self, subjects: Subjects) -> Job[Comparison]:
        """Returns the job that finds all that needs no run."""
        return self._unmeasured.job(subjects, lambda: compare(subjects.plans(), values=False, progress=False))

    def _render(self) -> None:
        state, subjects = self._state, self._subjects()
        if self._running and not any(version.model is self._running.model for version in state.versions):
            self._running = None
            self._runner.abandon()
        self._status.render(state.shown)
        show(self._status.widget, not state.shown)  # The table has the verdict.
        if not (subjects and state.shown and self.in_sight):
            return
        measured, is_float = self._current(subjects), has_floats(subjects.case.model)
        job = None if measured else self._job(subjects)
        both = measured.comparison if measured else job and job.value
        costs = self._costs[1] if self._costs and self._costs[0] == subjects.case else None
        self._runner.button.disabled = self._rank.disabled = not is_float
        show(self._clear, self._others)
        for widget in self._files:
            show(widget, measured and measured.request.with_variants)
        if self._drawn.changed("costs", id(costs)):
            self._ranking.value = "" if costs is None else sensitivity_html(costs, _COSTLIEST)
        if self._drawn.changed("table", subjects, measured, job and job.done.is_set()):
            waiting = markup.error(job.error) if job and job.error else markup.busy("Planning…")
            self._table.value = comparison_html(both) if both else waiting
            self._plot.value = measured.figure if measured else ""
            self._details.value = markup.notes(_changes(measured) if measured else self._hints(is_float))

    def _hints(self, is_float: bool) -> list[str]:
        last = self._measured and self._measured.request.subjects
        if last and last.case == self._state.case:
            return ["Press Measure for the values of these models."]
        if last and any(version.model is last.case.model for version in self._state.versions):
            return [_OUTDATED]
        return [] if is_float else ["This model is quantised already. Open the float one to make variants of it."]


def _changes(measured: _Measured) -> list[str]:
    """Says how each variant was made, beyond what all three share."""
    if not measured.request.with_variants:
        return []
    plans = measured.comparison.plans
    shared = plans[FLOAT32].changes
    own = [f"{name}: {change}" for name in (FLOAT16, INT8) for change in plans[name].changes[len(shared) :]]
    return [*(f"All three: {change}" for change in shared), *own]
