"""The profile view."""

import functools
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from layerscope_engine.base.errors import LayerscopeError
from layerscope_engine.profiles.records import BackendRecord, ProfileRequest
from layerscope_engine.support import DEFAULT_TARGET, PLUMBING, Outcome, Target, backends_of
from layerscope_engine.tensors.values import read_integer, read_real

from ..api.planning import Plan, planned
from ..api.profiling import Profile, load_profile
from ..render import markup
from ..render.components import Card
from ..render.style import OUTCOME_LOOKS, SWEEP_LOOKS, backend_colour
from ..tables.plan_rows import rows_of
from .background import Derived
from .base import box, button, entry, html, make, show
from .frame import ViewOfModel
from .panes import BackendPicker, Cards
from .runner import Run, Runner
from .state import Case, State
from .status import Status
from .timings import Timings
from .transfer import upload
from .verdicts import time_line
from .worker import profiling

if TYPE_CHECKING:
    import pandas as pd

Plans = Mapping[str, Plan]
"""For each backend, the plan in which it comes first."""

_ELSEWHERE = "Not run with these options and changes. The earlier times come back with theirs."


def _plans(case: Case) -> Plans:
    return {backend.name: planned(case.model, case.options.preferring(backend)) for backend in backends_of(None)}


class ProfileView(ViewOfModel):
    """Times a model's layers on this host, in another process.

    Args:
        model: Anything that `ls.load` takes.
        shapes: The shapes of inputs, by name.
        target: The build of Arm NN whose verdicts decide what falls back.
        state: The workbench's, for a view that is a part of it.
    """

    def __init__(
        self,
        model: object = None,
        *,
        shapes: Mapping[str, object] | None = None,
        target: Target | str = DEFAULT_TARGET,
        state: State | None = None,
    ) -> None:
        super().__init__("ls-profile", model, shapes, target, state)
        state, self._notice = self._state, html()
        self._plans = Derived[Plans](state.render)
        self._running: Case | None = None
        self._backends = make(BackendPicker)
        self._backends.choose(None)
        self._backends.observe(lambda _: None if self._quiet else state.render(), "value")
        self._budget = entry("Seconds each", classes="ls-inline", value="2", tooltip="The most for a backend's repeats")
        self._threads = entry("Threads", classes="ls-inline", placeholder="auto")
        self._runner, self._timings = Runner("Run profile", self._prepare), Timings(state.lock, self._lead_of_report)
        self._closing.append(self._runner.close)
        self._tiles, self._about_saved = make(Cards, "ls-tiles"), html("ls-caption")
        self._saved = box("ls-changed", self._about_saved, button("Close", state.close_saved_profile))
        self._settings = box("ls-toolbar ls-grow", self._backends, self._budget, self._threads, self._runner.widget)
        opener = box("ls-buttons", upload("Open a saved profile", [".json"], self.read, self._notice))
        self._results = box("ls-stack ls-fill", self._tiles, self._timings.widget)
        self._status = Status(state, "see where its time goes", self._results, with_details=False)
        bar = box("ls-row", self._settings, opener)
        self._arrange("Profile", self._status.widget, bar, self._notice, self._saved, self._results)

    @property
    def profile(self) -> Profile | None:
        """The open model's times with the present options, or the saved profile that is on show."""
        return self._state.saved_profile or self._state.profile

    @property
    def table(self) -> "pd.DataFrame | None":
        """A row for each layer on each backend."""
        return self.profile.table if self.profile else None

    def run(self) -> Profile | None:
        """Presses "Run profile", and waits for the result."""
        self._runner.run()
        return self.profile

    def read(self, saved: Profile | Path | str) -> None:
        """Shows a profile, or the file that it was saved in."""
        self._state.open_profile(saved if isinstance(saved, Profile) else load_profile(saved))

    def _prepare(self) -> Run:
        case = self._state.case
        if case is None or self._state.pending:
            raise LayerscopeError("Open a model first.")
        settings: dict[str, Any] = {}
        fields = {"budget": (self._budget, read_real), "threads": (self._threads, read_integer)}
        request = functools.partial(ProfileRequest, case.model, backends_of(self._backends.value), case.options)
        for name, (field, read) in fields.items():
            try:
                settings |= {name: read(field.value)} if field.value.strip() else {}
                request(**settings)
            except LayerscopeError as error:
                raise LayerscopeError(error.message, field.description) from None
        self._running = case
        return profiling(request(**settings)), functools.partial(self._state.add_profile, case)

    def _lead_of_report(self) -> Plan | None:
        return None if self._state.saved_profile else self._state.required_plan()

    def _render(self) -> None:
        state = self._state
        case, judged, saved = state.case, state.shown, state.saved_profile
        if self._running and not any(version.model is self._running.model for version in state.versions):
            self._running = None
            self._runner.abandon()
        with self._quiet:
            self._backends.follow_registry()
        self._status.render(judged)
        show(self._status.widget, not saved)
        show(self._settings, case and not state.pending)
        show(self._saved, saved)
        if saved:
            self._about_saved.value = markup.muted(
                f"A saved profile of {saved.record.name}, and not of the open model."
            )
            show(self._results, True)
            self._show(saved, {}, [])
        elif case and judged and self.in_sight:
            plans = self._plans.job(case, lambda: _plans(case)).value
            self._show(state.profile, plans or {}, self._backends.value)

    def _show(self, profile: Profile | None, plans: Plans, chosen: list[str]) -> None:
        state = self._state
        if self._drawn.changed("tiles", profile, [*map(id, plans.values())], chosen, state.case):
            results = {result.backend: result for result in profile.record.backends} if profile else {}
            not_run = _ELSEWHERE if not profile and state.has_other_profiles else "Not run yet."
            names = dict.fromkeys([*chosen, *results])
            self._tiles.show([_tile(name, plans.get(name), results.get(name), not_run) for name in names])
        self._timings.render(profile, plans, state.models_opened, None if state.saved_profile else state.model)


def _tile(backend: str, plan: Plan | None, result: BackendRecord | None, not_run: str) -> Card:
    """Draws a backend's card: what becomes of the model with that backend first, then the time or why there is none."""
    chips = []
    if plan and plan.result is Outcome.FAILS:
        chips.append(markup.chip(OUTCOME_LOOKS[Outcome.FAILS], "Arm NN does not run the model"))
    elif plan:
        counts = Counter(row["status"] for row in rows_of(plan) if row["layer"] not in PLUMBING)
        chips += [markup.chip(look, f"{counts[s]:,} {look.label}") for s, look in SWEEP_LOOKS.items() if counts[s]]
    time = markup.notes([not_run]) if result is None else time_line(result) or markup.tag("p", "No time.")
    notes = markup.folded(reversed(result.notes) if result else ())  # The verdict, which comes first, is above already.
    return Card(markup.card_head(backend, *chips) + time + notes, backend_colour(backend))
