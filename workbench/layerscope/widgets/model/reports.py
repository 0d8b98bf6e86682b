"""A plan's verdict and a comparison of two, as the model view shows them."""

from collections.abc import Iterable

from markupsafe import Markup

from layerscope_engine.base.wording import percent
from layerscope_engine.support import PlanRecord, Problem

from ...api.planning import PlanComparison
from ...render.style import OUTCOME_LOOKS, backend_colour
from .. import markup
from ..markup import tag


def verdict(plan: PlanRecord) -> Markup:
    """The headline, over a bar of each backend's share of the work."""
    look, bar, key = OUTCOME_LOOKS[plan.result], [], []
    for share in plan.shares:
        tone = f"--tone: {backend_colour(share.backend or '')}"
        bar.append(tag("i", style=f"{tone}; flex-grow: {1000 * share.macs:.1f}"))
        work = f" {percent(share.macs)} of MACs, {percent(share.bytes)} of bytes"
        key.append(tag("span", tag("i", style=tone), tag("b", share.backend or "No backend"), work))
    shares = tag("div.ls-share-bar", *bar) + tag("div.ls-share-key", *key)
    body = tag("div", tag("b.ls-headline", plan.headline), shares if plan.loads else "", markup.notes(plan.notes))
    return tag("div.ls-verdict", tag("b.ls-mark", look.symbol), body, style=f"--tone: {look.colour}", role="status")


def _titles(name: str, problems: Iterable[Problem]) -> Markup:
    items = [tag("li", problem.title) for problem in problems]
    return tag("div", markup.heading(name), tag("ul.ls-findings", *items)) if items else Markup()


def comparison(both: PlanComparison) -> Markup:
    rows = [
        ("verdict", both.before.headline, both.after.headline),
        *((name, old, new if new == old else tag("mark", new)) for name, old, new in both.rows),
    ]
    groups = {"Solved": both.solved, "New": both.new, "Remaining": both.remaining}
    problems = tag("div.ls-groups", *(_titles(name, found) for name, found in groups.items()))
    return tag("b.ls-headline", both.headline) + markup.table(("", "Before", "Now"), rows) + problems
