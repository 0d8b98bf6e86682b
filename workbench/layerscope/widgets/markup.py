"""The views' HTML. Any text that is not already `Markup` is escaped, so a user's names stay text."""

import base64
import io
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING

from markupsafe import Markup, escape

from layerscope_engine.base.errors import LayerscopeError
from layerscope_engine.support import Finding, Reason

from ..render.style import Look

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_FINDINGS = 20
_PLOT_DPI = 150


def join(parts: Iterable[object]) -> Markup:
    return Markup("").join(map(escape, parts))


def tag(name: str, *children: object, **attributes: object) -> Markup:
    """An element, named like a selector: `p.ls-muted`."""
    name, *classes = name.split(".")
    if classes:
        attributes["class"] = " ".join(classes)
    listed = join(Markup(' {}="{}"').format(key, value) for key, value in attributes.items())
    return Markup("<{0}{1}>{2}</{0}>").format(name, listed, join(children))


def muted(text: str) -> Markup:
    return tag("span.ls-muted", text)


def heading(title: str, about: str = "") -> Markup:
    return tag("div.ls-heading", tag("b", title), muted(about))


def card_head(title: str, *beside: object) -> Markup:
    return tag("div.ls-card-head", tag("b", title), *beside)


def empty(title: str, advice: str) -> Markup:
    """What stands in place of content that is not there yet."""
    return tag("div.ls-empty", tag("b", title), tag("p", advice))


def error(message: str) -> Markup:
    return tag("div.ls-error", message, role="alert")


def field_error(message: str) -> Markup:
    return tag("div.ls-field-error", message, role="alert") if message else Markup()


def breakable(name: str) -> Markup:
    """A snake_case name that wraps between its words."""
    return escape(name).replace("_", Markup("_<wbr>"))


def chip(look: Look, label: str = "") -> Markup:
    symbol = tag("b", look.symbol)
    return tag("span.ls-chip", symbol, label or look.label, style=f"--tone: {look.colour}", title=look.meaning)


def legend(looks: Iterable[Look]) -> Markup:
    return tag("div.ls-key", *(tag("div", chip(look), muted(look.meaning)) for look in looks))


def rule(finding: Finding) -> Markup:
    return tag("span.ls-rule", finding.id, title=f"The rule's id. Arm's check is in {finding.source}.")


def findings(found: Iterable[Finding]) -> Markup:
    """Each with what must hold, what was given, what would help and its rule."""
    items = [tag("li", f.must, " ", tag("b", f.got), " ", f.advice, " ", rule(f)) for f in found]
    if len(items) > _MOST_FINDINGS + 1:
        items[_MOST_FINDINGS:] = [tag("li", muted(f"and {len(items) - _MOST_FINDINGS:,} more"))]
    return tag("ul.ls-findings", *items) if items else Markup()


def reasons(given: Iterable[Reason]) -> Markup:
    items = [tag("li", str(reason), " ", rule(reason.finding)) for reason in given]
    return tag("ul.ls-findings", *items) if items else Markup()


def facts(pairs: Iterable[tuple[str, object]]) -> Markup:
    return tag("div.ls-facts", *(tag("span", name) + tag("span", value) for name, value in pairs))


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> Markup:
    body = (tag("tr", *(tag("td", cell) for cell in row)) for row in rows)
    return tag("table.ls-table", tag("tr", *(tag("th", name) for name in header)), *body)


def notes(lines: Iterable[str]) -> Markup:
    return join(tag("p.ls-muted", line) for line in lines if line)


def plot(draw: Callable[[], "Figure"], description: str) -> Markup:
    """The figure as an image, or why there is none."""
    png = io.BytesIO()
    try:
        draw().savefig(png, format="png", dpi=_PLOT_DPI)
    except LayerscopeError as problem:
        return empty("No plot", str(problem))
    source = base64.b64encode(png.getvalue()).decode()
    return Markup('<img class="ls-plot" alt="{}" src="data:image/png;base64,{}">').format(description, source)
