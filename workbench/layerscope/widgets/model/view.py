"""The model view."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from layerscope_engine.base.errors import LayerscopeError
from layerscope_engine.layers import Layer
from layerscope_engine.support import DEFAULT_TARGET, Problem, Target

from ...api.planning import Plan, PlanComparison
from ...api.reproducing import Reproducer, reproducer
from ...api.sharing import html_report, to_csv
from ...render import markup
from ...tables import frame_of
from ..base import box, html, show
from ..frame import ViewOfModel
from ..panes import pages
from ..reproducers import reproducer_row
from ..state import State
from ..status import Status
from ..sweep import SweepPanel, Swept
from ..transfer import download
from ..verdicts import OpenLayer
from .comparison import ComparePanel
from .explorer import Explorer
from .gate import GatePanel
from .problems import ProblemsPanel
from .settings import PlanSettings

if TYPE_CHECKING:
    import pandas as pd

_LAYERS, _PROBLEMS, _COMPARE, _SWEEP = "Layers", "Problems and fixes", "Before and after", "Sweep"
_WORK, _CHECK = "Work", "Check in CI"


class ModelView(ViewOfModel):
    """Shows whether a model loads, what falls back, and what would help.

    Args:
        model: Anything that `ls.load` takes.
        shapes: The shapes of a model's inputs, by name.
        target: The build of Arm NN, such as "armv8.0".
        open_layer: A function that takes the layer whose "Open in builder" button is pressed.
        state: The workbench's, for a view that is a part of it.
    """

    def __init__(
        self,
        model: object = None,
        *,
        shapes: Mapping[str, object] | None = None,
        target: Target | str = DEFAULT_TARGET,
        open_layer: OpenLayer | None = None,
        state: State | None = None,
    ) -> None:
        super().__init__("ls-model", model, shapes, target, state)
        state = self._state
        self._notice = notice = html()
        reproducers = reproducer_row("The selected layer or the first problem", self._reproducer, notice)
        self._settings, self._explorer = PlanSettings(state), Explorer(state.lock, open_layer, reproducers)
        self._problems, self._compare = ProblemsPanel(state, self._reveal), ComparePanel(state)
        self._sweep = SweepPanel(self._swept, state.render)
        self._closing.append(self._sweep.close)
        panels = {_LAYERS: self._explorer, _PROBLEMS: self._problems, _COMPARE: self._compare, _SWEEP: self._sweep}
        contents = {name: panel.widget for name, panel in panels.items()}  # type: ignore[attr-defined]
        self._gate, self._work = GatePanel(state), html()
        contents |= {_WORK: box("ls-stack", self._work), _CHECK: self._gate.widget}
        self._page, content = pages("About the model", contents, state.render)
        shares = box("ls-buttons", download("HTML report", self._report, notice), download("CSV", self._csv, notice))
        bar = box("ls-tab-row", self._page, self._explorer.colouring, shares)
        results = box("ls-stack ls-fill", bar, notice, content)
        self._status = Status(state, "see whether it will run", results)
        self._arrange("Model", self._settings.widget, self._gate.row, self._status.widget, results)

    @property
    def plan(self) -> Plan | None:
        """The plan of the open model, with the chosen settings. Reading it waits for the planning to end."""
        judged = self._state.wait()
        return judged.plan if judged else None

    @property
    def table(self) -> "pd.DataFrame | None":
        """The model's layers × backends."""
        judged = self._state.wait()
        return frame_of(judged.grid) if judged else None

    @property
    def selected(self) -> Layer | None:
        """The layer that is selected in the graph and the table."""
        self._state.wait()
        with self._state.lock:
            self._render()
            item = self._explorer.selected
        return item.layer if item else None

    @property
    def comparison(self) -> PlanComparison | None:
        """The plan that was kept, or else the one of the model as it was opened, against the present one."""
        return self._compare.comparison()

    @property
    def sweep(self) -> "pd.DataFrame | None":
        """The table of the last sweep of this model."""
        return self._sweep.table

    def keep(self) -> None:
        """Keeps the present plan, to compare later ones with."""
        self._state.keep()

    def undo(self) -> None:
        """Takes back the last fix or new size."""
        self._state.undo()

    def _render(self) -> None:
        state = self._state
        self._settings.render()
        self._gate.render()
        show(self._explorer.colouring, self._page.value == _LAYERS)
        judged = state.shown
        if self._drawn.changed("notice", judged, self._page.value):
            self._notice.value = ""
        if judged:
            self._explorer.render(judged, state.profile, state.models_opened)
            self._page.badges = {_PROBLEMS: len(judged.plan.problems)}
            if self._page.value == _PROBLEMS:
                self._problems.render(judged)
            elif self._page.value == _COMPARE:
                self._compare.render(judged)
            elif self._page.value == _WORK and self._drawn.changed("work", judged):
                self._work.value = markup.plot(judged.plan.plot, "Plot of the plan")
        if state.model:
            self._sweep.render(Swept(state.model, state.options, state.registry_version))
        self._status.render(judged)

    def _swept(self) -> Swept:
        plan = self._state.required_plan()
        return Swept(plan.model, self._state.options, self._state.registry_version)

    def _reveal(self, problem: Problem) -> None:
        self._page.value = _LAYERS
        self._explorer.reveal(problem.places[0].operator, problem.places[0].name)

    def _reproducer(self) -> Reproducer:
        plan, item = self._state.required_plan(), self._explorer.selected
        if not (item or any(problem.operators for problem in plan.problems)):
            raise LayerscopeError("No operator has a problem. Select the layer to reproduce.")
        if item and item.operator is None:
            return reproducer(item.layer)
        return reproducer(plan, item.operator if item else None)

    def _csv(self) -> tuple[str, str]:
        return f"{self._state.stem}.plan.csv", to_csv(self._state.required_plan())

    def _report(self) -> tuple[str, str]:
        state = self._state
        return f"{state.stem}.html", html_report(state.required_plan(), profiles=state.profile or ())
