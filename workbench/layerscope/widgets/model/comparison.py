"""The present plan beside the one that the user kept, or else the one of the model as it was opened."""

from ...api.planning import Plan, PlanComparison, compare_plans, planned
from ...render import markup
from ...render.plans import comparison_html
from ..background import Derived, Job
from ..base import Drawn, box, button, html
from ..state import Judged, State

_NO_BASELINE = markup.empty(
    "Nothing to compare yet",
    "Keep this plan, then change the backends, the route or the target, or reload another export. "
    "A fix or a new size is compared with the model as it was opened.",
)


class ComparePanel:
    def __init__(self, state: State) -> None:
        self._state, self._drawn = state, Drawn()
        self._originals = Derived[Plan](state.render)
        self._about, self._report = html("ls-caption"), html()
        keep = button("Keep this plan to compare with", self._keep)
        self.widget = box("ls-stack", box("ls-row", keep, self._about), self._report)

    def _original(self) -> Job[Plan] | None:
        """The job that plans the model as it was opened, with the present options, unless a plan was kept."""
        state = self._state
        with state.lock:
            if state.kept or len(state.versions) < 2:
                return None
            model = state.versions[0].model
            options = state.options_for(model)
            return self._originals.job((model, options, state.registry_version), lambda: planned(model, options))

    def comparison(self) -> PlanComparison | None:
        """Waits for both plans."""
        original, after = self._original(), self._state.wait()
        before = original.result() if original else self._state.kept
        return compare_plans(before, after.plan) if before and after else None

    def render(self, judged: Judged) -> None:
        original = self._original()
        before, error = (original.value, original.error) if original else (self._state.kept, "")
        if not self._drawn.changed("plans", judged, before, error, original):
            return
        if before:
            self._report.value = comparison_html(compare_plans(before, judged.plan))
        elif original:
            self._report.value = markup.error(error) if error else markup.busy("Planning the model as it was opened…")
        else:
            self._report.value = _NO_BASELINE
        which = "the model as it was opened" if original else "the plan that you kept"
        self._about.value = markup.muted(f"“Before” is {which}.") if before else ""

    def _keep(self) -> None:
        if self._state.shown:
            self._state.keep()
