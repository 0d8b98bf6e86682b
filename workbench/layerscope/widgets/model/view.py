"""The model view."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import traitlets

from layerscope_engine.base.errors import LayerscopeError
from layerscope_engine.graph import Model
from layerscope_engine.layers import Layer
from layerscope_engine.support import DEFAULT_TARGET, Problem, Target

from ...api.planning import Plan, PlanComparison, compare_plans, planned
from ...api.profiling import Profile
from ...api.reproducing import Reproducer, reproducer
from ...api.sharing import html_report, to_csv
from ...render import markup
from ...render.components import verdict_banner
from ...render.plans import comparison_html
from ...tables import frame_of, layer_grid
from ..base import box, button, html, reporting, show
from ..opener import ViewOfModel
from ..panes import pages
from ..reproducers import reproducer_row
from ..transfer import download
from ..verdicts import OpenLayer
from .explorer import Explorer
from .problems import ProblemsPanel
from .settings import PlanSettings

if TYPE_CHECKING:
    import pandas as pd

_LAYERS, _PROBLEMS, _COMPARE = "Layers", "Problems and fixes", "Compare"
_NO_MODEL = markup.empty("No model is open", "Choose a file, upload one or take a sample to see whether it will run.")
_NO_BASELINE = markup.empty(
    "Nothing to compare yet",
    "Keep this plan, then change the backends, the route, the target or the model. A fix keeps it for you.",
)


class ModelView(ViewOfModel):
    """Shows whether a model loads, what falls back, and what would help.

    Args:
        model: Anything that `ls.load` takes.
        shapes: The shapes of a model's inputs, by name.
        target: The build of Arm NN, such as "armv8.0".
        open_layer: A function that takes the layer whose "Open in builder" button is pressed.
    """

    plan = traitlets.Instance(Plan, allow_none=True, help="For the open model, with the chosen settings.")
    profile = traitlets.Instance(Profile, allow_none=True, help="Set it to colour the graph by time.")

    def __init__(
        self,
        model: object = None,
        *,
        shapes: Mapping[str, object] | None = None,
        target: Target | str = DEFAULT_TARGET,
        open_layer: OpenLayer | None = None,
    ) -> None:
        super().__init__("ls-model", model, shapes, target)
        self._baseline: Plan | None = None
        self._settings, self._explorer = PlanSettings(self.refresh), Explorer(open_layer)
        self._notice, self._verdict, self._comparison = html(), html(), html()
        self._problems = ProblemsPanel(self._reveal, self._opener.change, self._settings.allow)
        reproducers = reproducer_row("The selected layer or the first problem", self._reproducer)
        keep = button("Keep this plan to compare with", self.keep)
        self._page, content = pages(
            "About the model",
            {
                _LAYERS: box("ls-stack", self._explorer.widget, reproducers),
                _PROBLEMS: self._problems.widget,
                _COMPARE: box("ls-stack", box("ls-row", keep), self._comparison),
            },
            self._show_problems,
        )
        shares = box(
            "ls-buttons",
            download("HTML report", self._report, self._notice),
            download("CSV", lambda: (f"{self._stem}.plan.csv", to_csv(self.plan)), self._notice),
        )
        self._empty = html(value=_NO_MODEL)
        self._results = box("ls-stack", self._verdict, box("ls-tab-row", self._page, shares), content)
        self._arrange("Model", self._opener.widget, self._settings.widget, self._notice, self._empty, self._results)
        self.observe(lambda _: self._show_layers(is_new=False), "profile")
        self.refresh()

    @property
    def table(self) -> "pd.DataFrame | None":
        """The model's layers × backends."""
        return frame_of(self._grid) if self.plan else None

    @property
    def selected(self) -> Layer | None:
        """The layer that is selected in the graph and the table."""
        item = self._explorer.selected
        return item.layer if item else None

    @property
    def comparison(self) -> PlanComparison | None:
        """The plan that was kept, against the present one."""
        return compare_plans(self._baseline, self.plan) if self._baseline and self.plan else None

    def keep(self) -> None:
        """Keeps the present plan, to compare later ones with."""
        self._baseline = self.plan
        self._show_comparison()

    def undo(self) -> None:
        """Takes back the last fix or new size."""
        self._opener.undo()

    def refresh(self) -> None:
        before, made = self.plan, None
        if before and before.model is not self.model:
            self.profile = None
        with reporting(self._notice):
            made = self._planned(self.model) if self.model else None
        self.plan = made
        show(self._empty, not self.model)
        show(self._settings.widget, self.model)
        show(self._results, made)
        if made:
            earlier = [model for model, _ in self._opener.history]
            is_changed = before is not None and before.model in earlier
            if before and is_changed and before.model is earlier[0]:
                self._baseline = before
            self._verdict.value = verdict_banner(made)
            self._show_layers(is_new=before is None or not (is_changed or before.name == made.name))
            self._page.badges = {_PROBLEMS: len(made.problems)}
            self._show_comparison()
            self._show_problems()

    def _planned(self, model: Model) -> Plan:
        self._settings.suit(model)
        made = planned(model, self._settings.options(self.target))
        self._grid = layer_grid(model, None, made.options)
        return made

    def _show_layers(self, *, is_new: bool) -> None:
        if self.plan and self.plan.model is self.model:
            self._explorer.show(self._grid, self.plan, self.profile, is_new=is_new)

    def _show_problems(self) -> None:
        if self.plan and self._page.value == _PROBLEMS:
            self._problems.show(self.plan)

    def _show_comparison(self) -> None:
        both = self.comparison
        self._comparison.value = comparison_html(both) if both else _NO_BASELINE

    def _reveal(self, problem: Problem) -> None:
        self._page.value = _LAYERS
        self._explorer.reveal(problem.places[0].operator, problem.places[0].name)

    def _reproducer(self) -> Reproducer:
        item = self._explorer.selected
        if item and item.operator is None:
            return reproducer(item.layer)
        return reproducer(self.plan, item.operator if item else None)

    @property
    def _stem(self) -> str:
        if not self.model:
            raise LayerscopeError("Open a model first.")
        return Path(self.model.name).stem

    def _report(self) -> tuple[str, str]:
        return f"{self._stem}.html", html_report(self.plan, profiles=self.profile or ())
