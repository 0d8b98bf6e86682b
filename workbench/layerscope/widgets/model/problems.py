"""A plan's problems, beside the fixes for them."""

import dataclasses
import functools
from collections.abc import Callable, Sequence

from layerscope_engine.graph import Model
from layerscope_engine.support import Problem, Severity
from layerscope_engine.transforms.fixes import ModelFix

from ...api.fixing import apply_fixes, fixes
from ...api.planning import Plan
from ...render import markup
from ...render.components import Card, problem_card
from ...render.fixes import fix_card
from ..base import box, button, html, make, reporting, show
from ..panes import Cards

_NONE = Card(markup.notes(["Nothing is refused, falls back or is known to give wrong values."]))


class ProblemsPanel:
    """`reveal` shows a problem's layers. `change` takes a fixed copy of the model, and what was done to it.

    `allow` takes a rule's id, and whether its wrong values are now accepted.
    """

    def __init__(
        self,
        reveal: Callable[[Problem], None],
        change: Callable[[Model, str], None],
        allow: Callable[[str, bool], None],
    ) -> None:
        self._reveal, self._change, self._allow = reveal, change, allow
        self._plan: Plan | None = None
        self._found: Sequence[ModelFix] = ()
        self.problems, self.fixes = make(Cards), make(Cards)
        self._about, self._notice = html("ls-caption"), html()
        self._all = button("Apply all", lambda: self._apply(self._found), "ls-primary ls-hidden")
        self.widget = box(
            "ls-columns ls-halves",
            box("ls-stack", html("ls-column-head", markup.heading("Problems", "grouped by cause")), self.problems),
            box("ls-stack", box("ls-row ls-column-head", self._about, self._all), self._notice, self.fixes),
        )

    def show(self, plan: Plan) -> None:
        """Finding fixes plans the model several times, so call this only while the panel is in sight."""
        if plan is self._plan:
            return
        self._plan, self._found = plan, ()
        self.problems.show([self._problem_card(problem) for problem in plan.problems] or [_NONE])
        self._show_fixes(Card(markup.notes(["Looking for fixes…"])))
        with reporting(self._notice):
            self._found = found = fixes(plan)
            self._show_fixes(Card(markup.notes([found.headline])))

    def _problem_card(self, problem: Problem) -> Card:
        is_placed = any(place.operator is not None or place.name for place in problem.places)
        actions: dict[str, Callable[[], object]] = {"Show in graph": lambda: self._reveal(problem)} if is_placed else {}
        if problem.severity in (Severity.WRONG_VALUES, Severity.ALLOWED):
            wanted, rule = problem.severity is Severity.WRONG_VALUES, problem.reasons[0].finding.id
            actions["Allow" if wanted else "Stop allowing"] = functools.partial(self._allow, rule, wanted)
        return dataclasses.replace(problem_card(problem), actions=actions)

    def _show_fixes(self, otherwise: Card) -> None:
        self._about.value = markup.heading("Fixes", "each checked on a copy")
        self.fixes.show([self._fix_card(fix) for fix in self._found] or [otherwise])
        show(self._all, sum(fix.applies for fix in self._found) > 1)

    def _fix_card(self, fix: ModelFix) -> Card:
        actions = {"Apply": functools.partial(self._apply, [fix])} if fix.applies else {}
        return dataclasses.replace(fix_card(fix), actions=actions)

    def _apply(self, chosen: Sequence[ModelFix]) -> None:
        with reporting(self._notice):
            done = " ".join(f"{fix.where}: {fix.description}" for fix in chosen if fix.applies)
            self._change(apply_fixes(self._plan, chosen), done)
