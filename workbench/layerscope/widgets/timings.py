"""A profile as a table with a column for each backend, its plots, and the buttons that save it."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from layerscope_engine.base.errors import LayerscopeError
from layerscope_engine.base.wording import own_name
from layerscope_engine.graph import Model
from layerscope_engine.profiles.records import BackendRecord, LayerRecord
from layerscope_engine.support import PLUMBING
from layerscope_engine.support.problems import origin

from ..api.planning import Plan
from ..api.profiling import Profile
from ..api.sharing import chrome_trace, html_report
from ..render import markup
from ..render.components import Card
from ..render.style import backend_colour
from ..tables.plan_rows import rows_of
from ..tables.timings import gflops, milliseconds, number_text, total_seconds
from .background import Lock, holding
from .base import Drawn, box, html, make, show
from .panes import Cards, Column, Table, gravity, tabs
from .transfer import download, written
from .verdicts import LAYER_COLUMNS, Names, own_names, type_aliases

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_PLOTS: dict[str, Callable[[Profile], "Figure"]] = {
    "By layer": Profile.plot_layers,
    "By type": Profile.plot_types,
    "Backends": Profile.plot_backends,
    "Roofline": Profile.plot_roofline,
    "Errors": Profile.plot_errors,
}
_OF_THE_HOST = ("Roofline", "Errors")


class Step(NamedTuple):
    """A row of the table."""

    layer: LayerRecord
    timed: dict[str, LayerRecord]
    """Its record on each backend that has one."""


class Timings:
    """`subject` gives what the HTML report should lead with, if anything."""

    def __init__(self, lock: Lock, subject: Callable[[], object]) -> None:
        self._subject, self._drawn = subject, Drawn()
        self._profile: Profile | None = None
        self._plotted: Profile | None = None
        self._steps: list[Step] = []
        self._statuses: dict[str, list[str | None]] = {}
        self._table, self._details = make(Table, "ls-times", label="Times by layer"), make(Cards, "ls-tiles")
        self._table.observe(lambda _: holding(lock, self._show_details)(), "selected")
        self._which = tabs("Plot", _PLOTS, holding(lock, self._draw))
        self._caption, self._plot, notice = html("ls-caption"), html(), html()
        shares = box(
            "ls-buttons",
            download("HTML report", lambda: self._file(".html", self._report), notice),
            download("CSV", lambda: self._file(".profile.csv", Profile.save), notice),
            download("Trace", lambda: self._file(".trace.json", chrome_trace), notice),
            download("JSON", lambda: self._file(".profile.json", Profile.save), notice),
        )
        side = box("ls-stack ls-side", self._details, box("ls-row", self._which), self._plot)
        panes = box("ls-beside ls-wide ls-fill", self._table, side)
        self.widget = box("ls-stack ls-fill ls-hidden", box("ls-row", self._caption, shares), notice, panes)

    def render(
        self, profile: Profile | None, plans: Mapping[str, Plan], subject: object, model: Model | None = None
    ) -> None:
        """Draws a profile.

        Args:
            profile: The times.
            plans: For each backend that is to have a column of verdicts, the plan in which it comes first.
            subject: As for `Table.show`.
            model: The model that ran, for the layers' own names.
        """
        self._profile = profile
        if profile and self._drawn.changed("table", profile, [*map(id, plans.values())], model):
            self._steps = _steps(profile) or _untimed_steps(plans)
            layers, timed = [step.layer for step in self._steps], [r.backend for r in profile.record.backends]
            self._statuses = {name: _statuses(plans[name], layers) for name in timed if name in plans}
            names = own_names(model) if model else {}
            table, self._plotted = _table(profile, self._steps, self._statuses, names), _renamed(profile, names)
            self._table.show(*table, aliases=_aliases(layers, plans), subject=subject)
            self._caption.value = markup.notes([profile.caption])
            is_local = profile.record.measured_by == "layerscope"
            self._which.offer(name for name in _PLOTS if is_local or name not in _OF_THE_HOST)
            self._show_details()
        self._draw()
        show(self.widget, profile)

    def _draw(self) -> None:
        profile, name = self._plotted, self._which.value
        if profile and self._drawn.changed("plot", profile, name):
            self._plot.value = markup.plot(lambda: _PLOTS[name](profile), f"Plot: {name}")

    def _show_details(self) -> None:
        row = self._table.selected[0] if self._table.selected else len(self._steps)
        self._details.show(
            [
                _card(backend, layer, self._statuses[backend][row] if backend in self._statuses else None)
                for step in self._steps[row : row + 1]
                for backend, layer in step.timed.items()
            ]
        )

    def _file(self, suffix: str, write: Callable[[Profile, Path], object]) -> tuple[str, bytes]:
        if (profile := self._profile) is None:
            raise LayerscopeError("There is no profile to save.")
        return written(Path(profile.record.name).stem + suffix, lambda file: write(profile, file))

    def _report(self, profile: Profile, file: Path) -> None:
        subject = self._subject()
        html_report(subject or profile, file, profiles=[profile] if subject else [])


def _renamed(profile: Profile, names: Names) -> Profile:
    """The profile with each layer under its operator's own name, as in the table."""
    results = (
        replace(result, layers=tuple(replace(n, name=names.get(n.operator, n.name)) for n in result.layers))
        for result in profile.record.backends
    )
    return Profile(replace(profile.record, backends=tuple(results)))


def _steps(profile: Profile) -> list[Step]:
    steps: dict[object, Step] = {}
    for result in profile.record.backends:
        seen: Counter[object] = Counter()
        for layer in result.layers:
            key = layer.position, layer.layer, layer.name
            seen[key] += 1
            steps.setdefault((key, seen[key]), Step(layer, {})).timed[result.backend] = layer
    return list(steps.values())


def _untimed_steps(plans: Mapping[str, Plan]) -> list[Step]:
    """The model's layers, for a profile in which no backend could run."""
    nodes = next((plan.model.nodes for plan in plans.values()), ())
    return [Step(LayerRecord(n.layer.kind, n.name, at, n.operator, n.operator_type), {}) for at, n in enumerate(nodes)]


def _statuses(plan: Plan, layers: list[LayerRecord]) -> list[str | None]:
    """What the plan says of each layer's operator: of its layer of the same type, or else the gravest of any."""
    worst: dict[object, str] = {}
    for row in sorted(rows_of(plan), key=lambda row: gravity(row["status"])):
        if row["layer"] not in PLUMBING or row["status"] != "native":
            for key in row["operators"] or [row["name"]]:
                worst[key] = worst[key, row["layer"]] = row["status"]
    return [worst.get((origin(layer), layer.layer)) or worst.get(origin(layer)) for layer in layers]


def _aliases(layers: list[LayerRecord], plans: Mapping[str, Plan]) -> list[str]:
    """Each layer's other names, with the one in Arm NN's messages."""
    made = (layer for plan in plans.values() for layer in plan.layers if layer.kind not in PLUMBING)
    in_armnn = {origin(layer): layer.name for layer in made}
    return [
        " ".join([own_name(n.name), in_armnn.get(origin(n), ""), n.operator_type, type_aliases(n.layer), n.dtype])
        for n in layers
    ]


def _table(
    profile: Profile, steps: list[Step], statuses: Mapping[str, list[str | None]], names: Names
) -> tuple[list[Column], list[list[object]]]:
    layers, columns = [step.layer for step in steps], list(LAYER_COLUMNS)
    cells: list[Sequence[object]] = [
        [layer.operator for layer in layers],
        [layer.operator_type or layer.layer if layer.layer == "StandIn" else layer.layer for layer in layers],
        [own_name(names.get(layer.operator, layer.name)) for layer in layers],
    ]
    for result in profile.record.backends:
        if result.backend in statuses:
            columns.append(Column(result.backend, "status", max(56, 7 * len(result.backend) + 14), compact=True))
            cells.append(statuses[result.backend])
        if total_seconds(result):
            timed = [step.timed.get(result.backend) for step in steps]
            for column, values in _time_columns(result, timed, named=result.backend not in statuses):
                columns.append(column)
                cells.append(values)
    return columns, [list(row) for row in zip(*cells, strict=True)]


def _time_columns(
    result: BackendRecord, layers: list[LayerRecord | None], *, named: bool
) -> list[tuple[Column, list[object]]]:
    """A device's profile has no verdicts beside it, and so room for the first run and the backend that ran."""
    total, seconds = total_seconds(result), [layer.timing.seconds if layer else None for layer in layers]
    is_repeated = any(layer.timing.runs for layer in result.layers)
    unit, what = ("ms", "median") if is_repeated else ("1st ms", "first run")
    label = f"{result.backend} {unit}" if named else unit
    found: list[tuple[Column, list[object]]] = [
        (
            Column(label, "number", 104 if named else 62, digits=3, hint=f"The {what} on {result.backend}"),
            [milliseconds(time) for time in seconds],
        ),
        (Column("Share", "share", 56, digits=1), [time and time / total for time in seconds]),
    ]
    if named:
        firsts: list[object] = [layer and milliseconds(layer.timing.first) for layer in layers]
        found.append((Column("First run ms", "number", 96, digits=3), firsts))
        found.append((Column("Ran on", width=76), [layer and layer.engine for layer in layers]))
    return found


def _card(backend: str, layer: LayerRecord, status: str | None) -> Card:
    timing, ran_on = layer.timing, "ran on" if status is None else "timed as on"
    note = "Arm NN does not run this layer: the time is only the engine's." if status == "fails" else ""
    times = {"median": timing.median, "spread": timing.spread, "first run": timing.first}
    numbers = {"GFLOP/s": gflops(layer), "error vs CpuRef": layer.error}
    pairs = [
        *((name, f"{number_text(1e3 * seconds)} ms") for name, seconds in times.items() if seconds is not None),
        *((name, number_text(value)) for name, value in numbers.items() if value),
        *{ran_on: "" if note else layer.engine, "computed in": layer.computed_in, "kernel": layer.kernel}.items(),
    ]
    body = (
        markup.card_head(backend) + markup.facts(pair for pair in pairs if pair[1]) + markup.notes([note, layer.note])
    )
    return Card(body, backend_colour(backend))
