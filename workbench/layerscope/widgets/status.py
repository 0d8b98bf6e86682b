"""The line that heads a view of the model: its verdict, or why there is none."""

from typing import Any

from ..api.other_route import with_note
from ..render import markup
from ..render.components import short_verdict_banner
from .base import Drawn, html, set_class, show
from .state import Judged, State


class Status:
    """Shows the verdict above `results`, which are hidden without a model and dimmed while it is being planned.

    `purpose` ends the sentence that invites the user to open a model.
    """

    def __init__(self, state: State, purpose: str, results: Any, *, with_details: bool = True) -> None:
        self._with_details = with_details
        self._state, self._results, self._drawn = state, results, Drawn()
        self._no_model = markup.empty("No model is open", f"Choose a file, upload one or take a sample to {purpose}.")
        self._drawn_model = 0
        self.widget = html("ls-status-line")

    def render(self, shown: Judged | None) -> None:
        state, job = self._state, self._state.planning
        is_planning = job is not None and not shown and not state.pending and not job.error
        if shown:
            self._drawn_model = state.models_opened
            if self._drawn.changed("verdict", shown):
                plan = with_note(shown.plan, shown.other_route)
                self.widget.value = short_verdict_banner(plan, with_details=self._with_details)
        else:
            self._drawn.changed("verdict", None)
            if state.pending:
                self.widget.value = ""
            elif job and state.model:
                self.widget.value = (
                    markup.error(job.error) if job.error else markup.busy(f"Planning {state.model.name}…")
                )
            else:
                self.widget.value = self._no_model
        set_class(self._results, "ls-waiting", is_planning)
        show(self._results, shown or (is_planning and self._drawn_model == state.models_opened))
