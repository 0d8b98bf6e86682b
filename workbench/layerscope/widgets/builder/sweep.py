"""The builder's sweep panel: vary one or two things, and see where support ends and how the cost grows."""

import functools
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import ipywidgets

from layerscope_engine.base.errors import LayerscopeError
from layerscope_engine.base.wording import counted
from layerscope_engine.layers import Layer
from layerscope_engine.support import backends_of

from ...api.sharing import to_csv
from ...api.sweeping import load_sweep, plot_sweep, sweep, sweep_variables
from ...parallel.progress import Progress
from ...render import markup
from ..base import box, control, entry, flag, html, set_class, show
from ..runner import Runner
from ..transfer import download
from ..worker import Task

if TYPE_CHECKING:
    import pandas as pd

_NOTHING = "nothing"
_USUAL = {
    "dtype": "Float32, Float16, QAsymmS8, QAsymmU8, QSymmS16", "layout": "NHWC, NCHW", "batch": "1..16*2",
    "channels": "1..256*2", "size": "8..256*2", "kernel": "1..9", "stride": "1..4", "dilation": "1..4",
}  # fmt: skip
_HOW = "Values are a list, or a range: 1..8 counts, 8..64:8 steps and 1..64*2 doubles. Part shapes with semicolons."


class _Axis:
    def __init__(self, label: str, choices: list[str]) -> None:
        self._fixed = choices
        self.values = entry(f"{label}: values", classes="ls-cell ls-values", placeholder="such as 1..8")
        self.variable = control(ipywidgets.Dropdown, label, self._suggest, options=choices)

    def offer(self, names: list[str], usual: str) -> None:
        """A choice that still applies stays, with its values."""
        name, values, options = self.variable.value, self.values.value, [*self._fixed, *names]
        self.variable.options = options
        if name in names:
            self.variable.value, self.values.value = name, values
        elif usual in options:
            self.variable.value = usual

    def _suggest(self) -> None:
        self.values.value = _USUAL.get(self.variable.value, "")
        self.values.disabled = self.variable.value == _NOTHING


def _sweep(file: Path, arguments: dict[str, Any], progress: Progress, publish: Callable[[Path], None]) -> Path:
    """The results go to `file` as they come, so a cancelled sweep keeps them."""

    def report(done: int, total: int, stage: str) -> None:
        publish(file)
        progress(done, total, stage)

    sweep(arguments.pop("layer"), arguments.pop("axes"), path=file, progress=report, **arguments)
    return file


class SweepPanel:
    """`case` gives the builder's layer and target."""

    def __init__(self, case: Callable[[], tuple[Layer, str]]) -> None:
        self.table: pd.DataFrame | None = None
        self._case = case
        self._swept: tuple[Layer, str] | None = None
        self._names: list[str] = []
        self._folder: Path | None = None
        self.axes = _Axis("Vary", []), _Axis("And", [_NOTHING])
        self.times, self.runner = flag("Time each point"), Runner("Run sweep", self._task, self._finished)
        self._plot, self._count, notice = html(), html("ls-caption"), html()
        save = download("CSV", lambda: ("sweep.csv", to_csv(self.table)), notice)
        self._result = box("ls-stack ls-hidden", box("ls-row", self._count, save), notice, self._plot)
        fields = (widget for axis in self.axes for widget in (axis.variable, axis.values))
        self.widget = box(
            "ls-stack ls-sweep",
            box("ls-toolbar", *fields),
            html(value=markup.notes([_HOW])),
            box("ls-row", self.times, self.runner.widget),
            self._result,
        )

    def follow(self) -> None:
        """Offers what the builder's layer has to vary, and dims a result that is of another layer."""
        names = sweep_variables(self._case()[0])
        if names != self._names:
            self._names = names
            self.axes[0].offer(names, "channels")
            self.axes[1].offer(names, "dtype" if self.axes[0].variable.value != "dtype" else _NOTHING)
        set_class(self._result, "ls-outdated", self._swept != self._case())

    def close(self) -> None:
        self.runner.close()
        self._clear()

    def _clear(self) -> None:
        if self._folder:
            shutil.rmtree(self._folder, ignore_errors=True)

    def _task(self) -> Task:
        chosen = [axis for axis in self.axes if axis.variable.value != _NOTHING]
        axes = {axis.variable.value: axis.values.value for axis in chosen}
        if len(axes) < len(chosen):
            raise LayerscopeError("Choose two different things to vary.")
        self._clear()
        self._folder = Path(tempfile.mkdtemp(prefix="layerscope-"))
        self._started = layer, target = self._case()
        arguments = {"layer": layer, "axes": axes, "backends": backends_of(None), "target": target}
        return functools.partial(_sweep, self._folder / "sweep.jsonl", arguments | {"times": self.times.value})

    def _finished(self, file: Path) -> None:
        self.table = table = load_sweep(file)
        self._clear()
        self._swept = self._started
        partly = "" if table.attrs["complete"] else " It was cancelled before its end."
        self._count.value = markup.muted(
            f"{counted(len(table), 'verdict')}, of which {table['runs'].sum():,} run.{partly}"
        )
        self._plot.value = markup.plot(lambda: plot_sweep(table), "Plot of the sweep")
        set_class(self._result, "ls-outdated", self._swept != self._case())
        show(self._result, True)
