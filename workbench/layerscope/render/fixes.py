"""Fixes as text and as HTML."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from markupsafe import Markup

from layerscope_engine.base.wording import counted, listed
from layerscope_engine.transforms.fixes import Fix, LayerFix, ModelFix

from . import text
from .components import Card, cards, headline, stack
from .markup import card_head, muted, notes, tag
from .options import options_text

if TYPE_CHECKING:
    from ..api.fixing import Fixes

_COLOUR = "var(--ls-accent)"


def _remarks(fix: Fix) -> Iterator[str]:
    if isinstance(fix, LayerFix):
        yield f"{counted(len(fix.layers), 'layer')}: {listed([*dict.fromkeys(layer.kind for layer in fix.layers)])}."
    elif isinstance(fix, ModelFix) and not fix.writable:
        yield "It can be tried on a copy, but not saved." if fix.applies else "Only an exporter can make it."


def _fix_text(fix: Fix, number: int) -> str:
    title = f"{fix.where}: {fix.description}" if isinstance(fix, ModelFix) else fix.description
    details = [str(fix.error), f"At export: {fix.at_export}", *_remarks(fix)]
    lines = (text.wrapped(line, "    ", "    ") for line in details)
    return "\n".join([text.wrapped(title, f"[{number}] ", "    "), *lines])


def fixes_text(found: "Fixes[Any]") -> str:
    blocks = (_fix_text(fix, number) for number, fix in enumerate(found))
    return "\n\n".join([text.wrapped(found.headline), *blocks, text.wrapped(options_text(found.options))])


def fix_card(fix: Fix, number: int | None = None) -> Card:
    """Draws a fix. `number` is its index in the list that it is shown with."""
    head = card_head(fix.description if number is None else f"[{number}] {fix.description}")
    where = notes([fix.where] if isinstance(fix, ModelFix) else [])
    details = tag("p", fix.error) + tag("p", muted("At export: "), fix.at_export)
    return Card(head + where + details + notes(_remarks(fix)), _COLOUR)


def fixes_html(found: "Fixes[Any]") -> Markup:
    shown = cards(fix_card(fix, number) for number, fix in enumerate(found))
    return stack(headline(found.headline), shown, notes([options_text(found.options)]))
