"""A plan's problems, beside the fixes for them."""

import dataclasses
import functools
from collections.abc import Callable, Sequence

from layerscope_engine.support import Problem, Severity
from layerscope_engine.transforms.fixes import ModelFix

from ...api.fixing import Fixes, fixes
from ...api.planning import Plan
from ...render import markup
from ...render.components import Card, problem_card
from ...render.fixes import fix_card
from ..background import Derived
from ..base import Drawn, box, button, html, make, reporting, show
from ..panes import Cards
from ..state import Judged, State

_NONE = Card(markup.notes(["Nothing is refused, falls back or is known to give wrong values."]))


class ProblemsPanel:
    """`reveal` shows a problem's layers."""

    def __init__(self, state: State, reveal: Callable[[Problem], None]) -> None:
        self._state, self._reveal, self._drawn = state, reveal, Drawn()
        self._searches = Derived[Fixes[ModelFix]](state.render)
        self._apply_all: Callable[[], None] = lambda: None
        self._problems, self._fixes, self._notice = make(Cards), make(Cards), html()
        self._all = button("Apply all", lambda: self._apply_all(), "ls-primary ls-hidden")
        about = html("ls-caption", markup.heading("Fixes", "each checked on a copy"))
        self.widget = box(
            "ls-columns ls-halves",
            box("ls-stack", html("ls-column-head", markup.heading("Problems", "grouped by cause")), self._problems),
            box("ls-stack", box("ls-row ls-column-head", about, self._all), self._notice, self._fixes),
        )

    def render(self, judged: Judged) -> None:
        """Finding fixes plans the model several times, so call this only while the panel is in sight."""
        plan = judged.plan
        search = self._searches.job(judged, lambda: fixes(plan))
        found, error = search.value, search.error
        if not self._drawn.changed("plan", judged, found is None, error):
            return
        self._problems.show([self._problem_card(problem) for problem in plan.problems] or [_NONE])
        self._notice.value = markup.error(error) if error else ""
        if found is None:
            self._fixes.show([] if error else [Card(markup.busy("Looking for fixes…"))])
        else:
            self._fixes.show([self._fix_card(plan, fix) for fix in found] or [Card(markup.notes([found.headline]))])
        self._apply_all = functools.partial(self._apply, plan, found or ())
        show(self._all, sum(fix.applies for fix in found or ()) > 1)

    def _problem_card(self, problem: Problem) -> Card:
        is_placed = any(place.operator is not None or place.name for place in problem.places)
        actions: dict[str, Callable[[], object]] = {"Show in graph": lambda: self._reveal(problem)} if is_placed else {}
        if problem.severity in (Severity.WRONG_VALUES, Severity.ALLOWED):
            wanted, rule = problem.severity is Severity.WRONG_VALUES, problem.reasons[0].finding.id
            actions["Allow" if wanted else "Stop allowing"] = functools.partial(self._state.allow, rule, wanted)
        return dataclasses.replace(problem_card(problem), actions=actions)

    def _fix_card(self, plan: Plan, fix: ModelFix) -> Card:
        actions = {"Apply": functools.partial(self._apply, plan, [fix])} if fix.applies else {}
        return dataclasses.replace(fix_card(fix), actions=actions)

    def _apply(self, plan: Plan, chosen: Sequence[ModelFix]) -> None:
        if chosen:
            with reporting(self._notice):
                self._state.apply(plan, chosen)
