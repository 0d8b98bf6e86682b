"""The profile view."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import traitlets

from layerscope_engine.armnn.optimiser import plan
from layerscope_engine.base.errors import LayerscopeError
from layerscope_engine.graph import Model, Node
from layerscope_engine.profiles.records import BackendRecord, ProfileRecord, ProfileRequest
from layerscope_engine.support import DEFAULT_TARGET, PLUMBING, PlanOptions, Target, backends_of, target_of
from layerscope_engine.tensors.values import read_integer, read_real

from ..api.planning import Plan
from ..api.profiling import Profile
from ..render import markup
from ..render.components import Card
from ..render.style import STATUS_LOOKS, backend_colour
from ..tables import Grid
from ..tables.grids import grid_of_nodes
from .base import box, entry, html, make, show
from .opener import ViewOfModel
from .panes import BackendPicker, Cards
from .runner import Runner
from .timings import Timings
from .verdicts import time_line
from .worker import Task, profiling

if TYPE_CHECKING:
    import pandas as pd

_NO_MODEL = markup.empty("No model is open", "Choose a file, upload one or take a sample to see where its time goes.")


class ProfileView(ViewOfModel):
    """Times a model's layers on this host, in another process.

    Args:
        model: Anything that `ls.load` takes.
        shapes: The shapes of inputs, by name.
        target: The build of Arm NN whose verdicts decide what falls back.
    """

    profile = traitlets.Instance(Profile, allow_none=True, help="Of the open model, once it has been run.")
    plan = traitlets.Instance(Plan, allow_none=True, help="Set it to a plan of the open model to follow its options.")

    def __init__(
        self,
        model: object = None,
        *,
        shapes: Mapping[str, object] | None = None,
        target: Target | str = DEFAULT_TARGET,
    ) -> None:
        super().__init__("ls-profile", model, shapes, target)
        self._case: tuple[Model | None, PlanOptions] | None = None
        self._grid: Grid | None = None
        self._backends = make(BackendPicker)
        self._backends.choose(None)
        self._backends.observe(lambda _: self._show_tiles(), "value")
        self._budget = entry("Seconds each", classes="ls-narrow", value="2", tooltip="The most for a backend's repeats")
        self._threads = entry("Threads", classes="ls-narrow", placeholder="auto")
        self._runner, self._timings = Runner("Run profile", self._task, self._timed), Timings(lambda: self.model)
        self._closing.append(self._runner.close)
        self._tiles, self._empty = make(Cards, "ls-tiles"), html(value=_NO_MODEL)
        settings = box("ls-toolbar", self._backends, self._budget, self._threads, self._runner.widget)
        self._body = box("ls-stack", settings, self._tiles, self._timings.widget)
        self._arrange("Profile", self._opener.widget, self._empty, self._body)
        self.observe(lambda _: self._show_profile(), "profile")
        self.observe(lambda _: self._follow(), "plan")
        self.refresh()

    @property
    def table(self) -> "pd.DataFrame | None":
        """A row for each layer on each backend."""
        return self.profile.table if self.profile else None

    def run(self) -> Profile | None:
        """Presses "Run profile", and waits for the result."""
        self._runner.run()
        return self.profile

    def _plan_options(self) -> PlanOptions:
        """Returns the options of `plan` for this view's target, or the defaults if that is not of the open model."""
        if self.plan is not None and self.plan.model is self.model:
            return replace(self.plan.options, target=target_of(self.target))
        return PlanOptions.of(target=self.target)

    def _follow(self) -> None:
        if (self.model, self._plan_options()) != self._case:
            self.refresh()

    def refresh(self) -> None:
        options = self._plan_options()
        if (self.model, options) != self._case:
            self._runner.abandon()
            self._case, self.profile = (self.model, options), None
        self._grid = _optimised_grid(self.model, options) if self.model else None
        self._backends.follow_registry()
        self._show_tiles()
        show(self._empty, not self.model)
        show(self._body, self.model)

    def _task(self) -> Task:
        if not self.model:
            raise LayerscopeError("Open a model first.")
        settings: dict[str, Any] = {}
        for name, field, read in (("budget", self._budget, read_real), ("threads", self._threads, read_integer)):
            try:
                settings |= {name: read(field.value)} if field.value.strip() else {}
            except LayerscopeError as error:
                raise error.within(field.description) from None
        backends = backends_of(self._backends.value)
        return profiling(ProfileRequest(self.model, backends, self._plan_options(), **settings))

    def _timed(self, record: ProfileRecord) -> None:
        self.profile = Profile(record)

    def _show_profile(self) -> None:
        self._show_tiles()
        self._timings.show(self.profile, self._grid)

    def _show_tiles(self) -> None:
        results = {result.backend: result for result in self.profile.record.backends} if self.profile else {}
        grid, shown = self._grid, {*self._backends.value, *results}
        self._tiles.show(
            [_tile(grid, name, results.get(name)) for name in grid.columns if name in shown] if grid else []
        )


def _optimised_grid(model: Model, options: PlanOptions) -> Grid:
    """Returns the verdicts after Optimize()'s rewrites, which is where a run takes its fallbacks from."""
    made = plan(model, replace(options, backends=backends_of("CpuRef")))
    layers = [layer for layer in made.layers if layer.kind not in PLUMBING]
    nodes = [Node(layer.layer, (), (), layer.name, layer.operator) for layer in layers]
    return grid_of_nodes(model, nodes, backends_of(None), made.options, {})


def _tile(grid: Grid, backend: str, result: BackendRecord | None) -> Card:
    """Draws a backend's card: how many layers have each verdict, then the time or why there is none."""
    column = grid.columns.index(backend)
    counts = Counter(row.cells[column].status for row in grid.rows)
    chips = (markup.chip(look, f"{counts[s]:,} {look.label}") for s, look in STATUS_LOOKS.items() if counts[s])
    time = markup.notes(["Not run yet."]) if result is None else time_line(result) or markup.tag("p", "No time.")
    body = markup.card_head(backend) + markup.tag("div.ls-chips", *chips) + time
    return Card(body + markup.notes(result.notes if result else ()), backend_colour(backend))
