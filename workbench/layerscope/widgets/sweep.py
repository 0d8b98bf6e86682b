"""The sweep panel: vary one or two things of a layer or a model, and see where support ends and how the cost grows."""

import functools
import shutil
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import ipywidgets

from layerscope_engine.base.errors import LayerscopeError
from layerscope_engine.base.progress import Progress
from layerscope_engine.base.wording import counted
from layerscope_engine.graph import Model
from layerscope_engine.layers import Layer
from layerscope_engine.support import FLAGS, PlanOptions, backends_of

from ..api.sharing import to_csv
from ..api.sweeping import load_sweep, plot_sweep, sweep, sweep_variables
from ..render import markup
from ..render.components import Card
from ..render.style import SWEEP_LOOKS
from .base import Drawn, box, control, entry, flag, html, make, show
from .panes import Cards, Column, Table
from .runner import Run, Runner
from .transfer import download

if TYPE_CHECKING:
    import pandas as pd

_NOTHING = "nothing"
_USUAL = {
    "dtype": "Float32, Float16, QAsymmS8, QAsymmU8, QSymmS16", "layout": "NHWC, NCHW", "batch": "1..16*2",
    "channels": "1..256*2", "size": "8..256*2", "length": "8..256*2",
    "kernel": "1..9", "stride": "1..4", "dilation": "1..4",
}  # fmt: skip
_HOW = "Values are a list, or a range: 1..8 counts, 8..64:8 steps and 1..64*2 doubles. Part shapes with semicolons."
_OUTDATED = "The last sweep was made before a change. Take that back to see it, or run the sweep again."
_MOST_ROWS = 20_000
_COLUMNS = {
    "backend": Column("Backend", width=70),
    "status": Column("Status", "status", 124),
    "median_ms": Column("ms", "number", 62, digits=3),
    "macs": Column("MACs", "number", 96),
    "fallback_macs": Column("Falls back", "share", 76, digits=1, hint="The share of the MACs that falls back"),
    "reason": Column("Reason", width=90, grow=1),
}


@dataclass(frozen=True)
class Swept:
    """All that a sweep's verdicts follow from, but for its axes."""

    subject: Layer | Model
    options: PlanOptions
    registry_version: int


class _Axis:
    def __init__(self, label: str, choices: list[str]) -> None:
        self._fixed = choices
        self.values = entry(f"{label}: values", classes="ls-cell ls-values", placeholder="such as 1..8", tooltip=_HOW)
        self.variable = control(ipywidgets.Dropdown, label, self._suggest, "ls-inline", options=choices)

    def offer(self, names: list[str], usual: str) -> None:
        """A choice that still applies stays, with its values."""
        name, values, options = self.variable.value, self.values.value, [*self._fixed, *names]
        self.variable.options = options
        if name in names:
            self.variable.value, self.values.value = name, values
        elif options:
            self.variable.value = usual if usual in options else options[0]
            self._suggest()

    def _suggest(self) -> None:
        self.values.value = _USUAL.get(self.variable.value, "")
        self.values.disabled = self.variable.value == _NOTHING


def _sweep(file: Path, arguments: dict[str, Any], progress: Progress, publish: Callable[[Path], None]) -> Path:
    """The results go to `file` as they come, so a cancelled sweep keeps them."""

    def report(done: int, total: int, stage: str) -> None:
        publish(file)
        progress(done, total, stage)

    try:
        sweep(arguments.pop("subject"), arguments.pop("axes"), path=file, progress=report, **arguments)
    except LayerscopeError as error:
        raise LayerscopeError(error.message, f"The values of {error.field}" if error.field else "") from None
    return file


class SweepPanel:
    """`to_sweep` gives what a click would sweep, or says why there is nothing. `finished` asks for `render`."""

    def __init__(self, to_sweep: Callable[[], Swept], finished: Callable[[], object]) -> None:
        self._to_sweep, self._finished, self._drawn = to_sweep, finished, Drawn()
        self._last: tuple[Swept, pd.DataFrame] | None = None
        self._folder: Path | None = None
        self.axes = _Axis("Vary", []), _Axis("And", [_NOTHING])
        self.times, self.runner = flag("Time each point"), Runner("Run sweep", self._prepare)
        self._plot, self._count, self._advice, notice = html(), html("ls-caption"), html(), html()
        self._rows, self._details = make(Table, label="The sweep's points"), make(Cards)
        self._rows.observe(lambda _: self._show_details(), "selected")
        save = download("CSV", lambda: ("sweep.csv", to_csv(self.table)), notice)
        panes = box("ls-beside ls-wide ls-fill", self._rows, box("ls-stack ls-side", self._details, self._plot))
        self._result = box("ls-stack ls-fill ls-hidden", box("ls-row", self._count, save), notice, panes)
        fields = (widget for axis in self.axes for widget in (axis.variable, axis.values))
        bar = box("ls-toolbar", *fields, self.times, self.runner.widget)
        self.widget = box("ls-stack ls-fill ls-sweep", bar, self._advice, self._result)

    @property
    def table(self) -> "pd.DataFrame | None":
        return self._last[1] if self._last else None

    def render(self, present: Swept | None) -> None:
        """Offers what there is to vary, and shows the last result only while it is of `present`."""
        if present and self._drawn.changed("subject", present.subject):
            names = sweep_variables(present.subject)
            if self._drawn.changed("axes", names):
                self.axes[0].offer(names, "channels" if "channels" in names else "batch")
                self.axes[1].offer(names, "dtype" if self.axes[0].variable.value != "dtype" else _NOTHING)
        swept, table = self._last or (None, None)
        is_current = swept is not None and swept == present
        if swept and table is not None and is_current and self._drawn.changed("table", id(table)):
            self._show(swept, table)
        self._advice.value = markup.notes([] if is_current else [_OUTDATED if swept else _HOW])
        show(self._result, is_current)

    def close(self) -> None:
        self.runner.close()
        self._clear()

    def _clear(self) -> None:
        if self._folder:
            shutil.rmtree(self._folder, ignore_errors=True)

    def _prepare(self) -> Run:
        swept, chosen = self._to_sweep(), [axis for axis in self.axes if axis.variable.value not in (_NOTHING, None)]
        axes, options = {axis.variable.value: axis.values.value for axis in chosen}, swept.options
        if len(axes) < len(chosen):
            raise LayerscopeError("Choose two different things to vary.")
        arguments: dict[str, Any] = {
            "subject": swept.subject,
            "axes": axes,
            "backends": backends_of(None),
            "target": options.target,
        }
        if isinstance(swept.subject, Model):
            arguments |= {"route": options.route, "allow": options.allow}
        self._clear()
        self._folder = Path(tempfile.mkdtemp(prefix="layerscope-"))
        task = functools.partial(_sweep, self._folder / "sweep.jsonl", arguments | {"times": self.times.value})
        return task, functools.partial(self._take, swept)

    def _take(self, swept: Swept, file: Path) -> None:
        self._last = swept, load_sweep(file)
        self._clear()
        self._finished()

    def _show(self, swept: Swept, table: "pd.DataFrame") -> None:
        axes, shown = table.attrs["axes"], table.head(_MOST_ROWS)
        said = [f"{counted(len(table), 'verdict')}, of which {table['runs'].sum():,} run."]
        if not table.attrs["complete"]:
            said.append("It was cancelled before its end.")
        if len(shown) < len(table):
            said.append(f"The table holds the first {len(shown):,}; the CSV has them all.")
        if isinstance(swept.subject, Model) and any(getattr(swept.options, name) for name in FLAGS):
            said.append("A sweep leaves the options that are ticked above off.")
        self._count.value = markup.muted(" ".join(said))
        names = [name for name in _COLUMNS if name in table]
        rest = shown[names].astype(object).where(shown[names].notna(), None).to_numpy().tolist()
        points = shown.iloc[:, : len(axes)].astype(str).to_numpy().tolist()
        rows = ([*point, *cells] for point, cells in zip(points, rest, strict=True))
        longest = (max(map(len, texts)) for texts in zip(axes, *points, strict=True))
        columns = [Column(name, width=min(8 * length + 18, 160)) for name, length in zip(axes, longest, strict=True)]
        columns += [_COLUMNS[name] for name in names]
        self._rows.show(columns, rows, aliases=shown["rule"].fillna(""), subject=id(table))
        self._plot.value = markup.plot(lambda: plot_sweep(table), "Plot of the sweep")

    def _show_details(self) -> None:
        table, cards = self.table, []
        if table is not None and self._rows.selected and self._rows.selected[0] < len(table):
            row = table.iloc[self._rows.selected[0]]
            look = SWEEP_LOOKS[row["status"]]
            why = markup.tag("p", row["reason"] or look.meaning, " ", markup.tag("span.ls-rule", row["rule"]))
            cards.append(Card(markup.card_head(row["backend"], markup.chip(look)) + why, look.colour))
        self._details.show(cards)
