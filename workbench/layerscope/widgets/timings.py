"""A profile as a table with a column for each backend, its plots, and the buttons that save it."""

from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from layerscope_engine.base.errors import LayerscopeError
from layerscope_engine.profiles.records import BackendRecord, LayerRecord
from layerscope_engine.support import Status

from ..api.profiling import Profile
from ..api.sharing import chrome_trace, html_report
from ..render import markup
from ..render.components import Card
from ..render.style import backend_colour
from ..tables import Grid
from ..tables.timings import gflops, milliseconds, number_text, total_seconds
from .base import box, html, make, show
from .panes import Cards, Column, Table, tabs
from .transfer import download, written
from .verdicts import LAYER_COLUMNS, origin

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

Step = dict[str, LayerRecord]
"""One layer's record on each backend that has one."""


class Timings:
    """`subject` gives what the HTML report should lead with, if anything."""

    def __init__(self, subject: Callable[[], object]) -> None:
        self._subject = subject
        self._profile: Profile | None = None
        self._steps: list[Step] = []
        self._table, self._details = make(Table, "ls-short", label="Times by layer"), make(Cards, "ls-tiles")
        self._table.observe(lambda _: self._show_details(), "selected")
        self._which = tabs("Plot", _PLOTS, self._draw, "ls-tabs")
        self._caption, self._plot, notice = html(), html(), html()
        shares = box(
            "ls-buttons",
            download("HTML report", lambda: self._file(".html", self._report), notice),
            download("CSV", lambda: self._file(".profile.csv", Profile.save), notice),
            download("Trace", lambda: self._file(".trace.json", chrome_trace), notice),
            download("JSON", lambda: self._file(".profile.json", Profile.save), notice),
        )
        plots = box("ls-tab-row", self._which, shares)
        self.widget = box("ls-stack ls-hidden", self._caption, self._table, self._details, plots, notice, self._plot)

    def show(self, profile: Profile | None, grid: Grid | None = None) -> None:
        """With the model's `grid`, each backend has a column of verdicts too."""
        self._profile = None
        if profile:
            is_local = profile.record.measured_by == "layerscope"
            self._which.offer(name for name in _PLOTS if is_local or name not in _OF_THE_HOST)
            self._profile, self._steps = profile, _steps(profile)
            self._caption.value = markup.notes([profile.caption])
            self._table.selected = None
            self._table.show(*_table(profile, self._steps, grid))
        self._draw()
        show(self.widget, profile)

    def _draw(self) -> None:
        profile, name = self._profile, self._which.value
        self._plot.value = markup.plot(lambda: _PLOTS[name](profile), f"Plot: {name}") if profile else ""

    def _show_details(self) -> None:
        row = self._table.selected[0] if self._table.selected else len(self._steps)
        self._details.show([_card(*timed) for step in self._steps[row : row + 1] for timed in step.items()])

    def _file(self, suffix: str, write: Callable[[Profile, Path], object]) -> tuple[str, bytes]:
        if (profile := self._profile) is None:
            raise LayerscopeError("There is no profile to save.")
        return written(Path(profile.record.name).stem + suffix, lambda file: write(profile, file))

    def _report(self, profile: Profile, file: Path) -> None:
        subject = self._subject()
        html_report(subject or profile, file, profiles=[profile] if subject else [])


def _steps(profile: Profile) -> list[Step]:
    steps: dict[object, Step] = {}
    for result in profile.record.backends:
        seen: Counter[object] = Counter()
        for layer in result.layers:
            key = layer.position, layer.layer, layer.name
            seen[key] += 1
            steps.setdefault((key, seen[key]), {})[result.backend] = layer
    return list(steps.values())


def _statuses(grid: Grid, backend: str, layers: list[LayerRecord]) -> list[object]:
    """The verdict on the layer of the same type that the front end makes of the operator, or else its worst."""
    column, order = grid.columns.index(backend), list(Status)
    worst: dict[object, Status] = {}
    for row in sorted(grid.rows, key=lambda row: order.index(row.cells[column].status)):
        if node := row.node:
            worst[origin(node)] = worst[origin(node), node.layer.kind] = row.cells[column].status
    return [worst.get((origin(layer), layer.layer)) or worst.get(origin(layer)) for layer in layers]


def _table(profile: Profile, steps: list[Step], grid: Grid | None) -> tuple[list[Column], list[list[object]]]:
    layers = [next(iter(step.values())) for step in steps]
    columns = list(LAYER_COLUMNS)
    cells: list[list[object]] = [
        [layer.operator for layer in layers],
        [layer.operator_type or layer.layer if layer.layer == "StandIn" else layer.layer for layer in layers],
        [layer.name for layer in layers],
    ]
    for result in profile.record.backends:
        if grid and result.backend in grid.columns:
            columns.append(Column(result.backend, "status", max(62, 8 * len(result.backend) + 14), compact=True))
            cells.append(_statuses(grid, result.backend, layers))
        if total_seconds(result):
            for column, values in _time_columns(result, [step.get(result.backend) for step in steps], named=not grid):
                columns.append(column)
                cells.append(values)
    return columns, [list(row) for row in zip(*cells, strict=True)]


def _time_columns(
    result: BackendRecord, layers: list[LayerRecord | None], *, named: bool
) -> list[tuple[Column, list[object]]]:
    """A device's profile has no verdicts beside it, and so room for the first run and the backend that ran."""
    total, seconds = total_seconds(result), [layer.timing.seconds if layer else None for layer in layers]
    label = f"{result.backend} ms" if named else "ms"
    found: list[tuple[Column, list[object]]] = [
        (
            Column(label, "number", 92 if named else 62, digits=3, hint=f"The median on {result.backend}"),
            [milliseconds(time) for time in seconds],
        ),
        (Column("Share", "share", 66, digits=1), [time and time / total for time in seconds]),
    ]
    if named:
        firsts: list[object] = [layer and milliseconds(layer.timing.first) for layer in layers]
        found.append((Column("First run ms", "number", 96, digits=3), firsts))
        found.append((Column("Ran on", width=76), [layer and layer.engine for layer in layers]))
    return found


def _card(backend: str, layer: LayerRecord) -> Card:
    timing = layer.timing
    times = {"median": timing.median, "spread": timing.spread, "first run": timing.first}
    numbers = {"GFLOP/s": gflops(layer), "error vs CpuRef": layer.error}
    pairs = [
        *((name, f"{number_text(1e3 * seconds)} ms") for name, seconds in times.items() if seconds is not None),
        *((name, number_text(value)) for name, value in numbers.items() if value),
        *{"ran on": layer.engine, "computed in": layer.computed_in, "kernel": layer.kernel}.items(),
    ]
    body = markup.card_head(backend) + markup.facts(pair for pair in pairs if pair[1]) + markup.notes([layer.note])
    return Card(body, backend_colour(backend))
