"""The HTML components that notebook outputs, widgets and the shared report are all made of."""

import functools
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from importlib.resources import files

from markupsafe import Markup

from layerscope_engine.base.wording import percent, short_count, size_text
from layerscope_engine.support import Finding, PlanRecord, Problem, Severity, Share, Verdict
from layerscope_engine.support.fallback_time import FallbackTime

from .markup import card_head, chip, findings, folded, heading, notes, reasons, tag
from .options import options_text
from .style import OUTCOME_LOOKS, SEVERITY_LOOKS, STATUS_LOOKS, Look, backend_colour

Actions = Mapping[str, Callable[[], object]]
"""A card's buttons, by label."""


@dataclass(frozen=True)
class Card:
    """A box with a coloured edge. Only a widget shows its buttons."""

    body: Markup
    colour: str = ""
    actions: Actions = field(default_factory=dict)


@functools.cache
def stylesheet(name: str = "components.css") -> Markup:
    """Reads one of this package's stylesheets."""
    return Markup((files(__package__) / name).read_text(encoding="utf-8"))


def notebook_output(content: Markup) -> str:
    """Wraps content with its stylesheet, for `_repr_html_`. The classes keep MathJax off dollar signs in names."""
    return str(tag("div.ls-output.tex2jax_ignore.mathjax_ignore", tag("style", stylesheet()), content))


def stack(*parts: object) -> Markup:
    """Sets the parts that are not empty one below another."""
    return tag("div.ls-parts", *filter(None, parts))


def headline(text: str) -> Markup:
    return tag("b.ls-headline", text)


def cards(shown: Iterable[Card]) -> Markup:
    """Draws cards without their buttons, in the elements that the widgets' cards.js makes."""
    items = [
        tag("div.ls-card", tag("div.ls-card-body", card.body), role="listitem", style=f"--tone: {card.colour}")
        for card in shown
    ]
    return tag("div.ls-cards", *items, role="list") if items else Markup()


def problem_card(problem: Problem) -> Card:
    look = SEVERITY_LOOKS[problem.severity]
    head = card_head(f"{look.symbol} {problem.title}", tag("span.ls-tag", f"{problem.gate} gate"))
    return Card(head + reasons(problem.reasons), look.colour)


def problem_section(title: str, problems: Sequence[Problem]) -> Markup:
    """Draws a card for each problem under a title. With no problem, it is empty."""
    return stack(heading(title), cards(map(problem_card, problems))) if problems else Markup()


def verdict_card(verdict: Verdict, causes: Iterable[Finding]) -> Card:
    """Draws one backend's verdict on a layer, with its causes and warnings."""
    look = STATUS_LOOKS[verdict.status]
    warnings = verdict.cautions
    looks = [look, SEVERITY_LOOKS[Severity.WARNS]] if warnings else [look]
    why = findings(causes) + findings(warnings)
    return Card(card_head(verdict.backend, *map(chip, looks)) + (why or notes([look.meaning])), look.colour)


def share_bar(shares: Iterable[Share], time: FallbackTime | None = None) -> Markup:
    """Draws each backend's share of the work as a bar, over its key, which ends with the fallback's likely time."""
    bar, key = [], []
    for share in shares:
        tone = f"--tone: {backend_colour(share.backend or '')}"
        bar.append(tag("i", style=f"{tone}; flex-grow: {1000 * share.macs:.1f}"))
        work = f" {percent(share.macs)} of MACs, {percent(share.bytes)} of bytes "
        key.append(tag("span", tag("i", style=tone), tag("b", share.backend or "No backend"), work))
    if time:
        key.append(tag("span", "Likely time on CpuRef: ", tag("b", time.span)))
    return tag("div.ls-share-bar", *bar) + tag("div.ls-share-key", *key)


def banner(look: Look, title: str, figure: object = "", remarks: Iterable[str] = ()) -> Markup:
    """Draws a headline beside its mark, over a figure and notes."""
    body = tag("div", headline(title), figure, notes(remarks))
    return tag("div.ls-verdict", tag("b.ls-mark", look.symbol), body, style=f"--tone: {look.colour}", role="status")


def cost_text(plan: PlanRecord) -> str:
    """States a plan's MACs and memory."""
    memory = f"{size_text(plan.peak_bytes)} at the peak, of which {size_text(plan.weight_bytes)} are weights"
    return f"A run takes {short_count(plan.macs)} MACs. Its tensors take {memory}."


def time_notes(plan: PlanRecord) -> list[str]:
    """Says what a fallback to CpuRef likely costs on a device. Without one, it is empty."""
    return [str(time)] if (time := plan.fallback_time) else []


def verdict_banner(plan: PlanRecord) -> Markup:
    """Draws a plan's headline, with its share bar, its notes and the options that it was made for."""
    shares = share_bar(plan.shares, plan.fallback_time) if plan.loads else ""
    remarks = [cost_text(plan), *time_notes(plan), *plan.notes, options_text(plan.options)]
    return banner(OUTCOME_LOOKS[plan.result], plan.headline, shares, remarks)


def short_verdict_banner(plan: PlanRecord, *, with_details: bool) -> Markup:
    """Draws a plan's headline for a view that shows the options itself. The details are the share bar and the notes."""
    shares = share_bar(plan.shares, plan.fallback_time) if plan.loads else Markup()
    details = shares + folded([*plan.notes, *time_notes(plan), cost_text(plan)])
    return banner(OUTCOME_LOOKS[plan.result], plan.headline, details if with_details else "")
