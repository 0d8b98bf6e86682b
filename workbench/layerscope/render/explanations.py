"""What a log's warnings mean, as text and as HTML."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from markupsafe import Markup

from layerscope_engine.base.errors import printable
from layerscope_engine.base.wording import listed

from . import text
from .components import Card, cards, headline, stack
from .markup import card_head, facts, notes
from .style import NEUTRAL, backend_colour

if TYPE_CHECKING:
    from ..api.explaining import Explained, Explanation

MOST_GROUPS = 50
_LONGEST_QUOTE = 400


def _labelled_lines(group: "Explained") -> Iterator[tuple[str, str]]:
    joiner = "And" if group.culprits else "Or"
    for number, cause in enumerate(group.causes):
        yield joiner if number else "Cause", f"{cause.must} [{cause.rule}]"
    if group.fix:
        yield "Fix", group.fix
    if group.later:
        yield "Later", group.later
    if group.operators:
        yield "Operators", listed(group.operators, most=20)
    if group.names:
        yield "Layers", listed(group.names, most=4)
    said = group.messages[0].text or "(no reason)"
    yield "Arm NN", said if len(said) <= _LONGEST_QUOTE else f"{said[:_LONGEST_QUOTE]}…"


def _group_text(group: "Explained") -> str:
    lines = (text.wrapped(line, f"  {label:11}", " " * 13) for label, line in _labelled_lines(group))
    return "\n".join([printable(group.title), *lines])


def _group_card(group: "Explained") -> Card:
    colour = backend_colour(group.backend) if group.known else NEUTRAL
    return Card(card_head(group.title) + facts(_labelled_lines(group)), colour)


def explanation_text(explanation: "Explanation") -> str:
    return text.report(explanation.headline, map(_group_text, explanation.groups[:MOST_GROUPS]), explanation.notes)


def explanation_html(explanation: "Explanation") -> Markup:
    shown = cards(map(_group_card, explanation.groups[:MOST_GROUPS]))
    return stack(headline(explanation.headline), shown, notes(explanation.notes))
