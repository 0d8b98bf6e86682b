"""The one builder of HTML. Any text that is not already `Markup` is escaped, so a user's names stay text."""

import base64
import io
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING

from markupsafe import Markup, escape

from layerscope_engine.base.errors import LayerscopeError
from layerscope_engine.support import Finding, Reason

from .style import Look

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_FINDINGS = 20
_PLOT_DPI = 150


def join(parts: Iterable[object]) -> Markup:
    return Markup("").join(map(escape, parts))


def tag(name: str, *children: object, **attributes: object) -> Markup:
    """Builds an element, named like a selector: `p.ls-muted`."""
    name, *classes = name.split(".")
    if classes:
        attributes["class"] = " ".join(classes)
    listed = join(Markup(' {}="{}"').format(key, value) for key, value in attributes.items())
    return Markup("<{0}{1}>{2}</{0}>").format(name, listed, join(children))


def muted(text: str) -> Markup:
    return tag("span.ls-muted", text)


def heading(title: str, about: str = "") -> Markup:
    return tag("div.ls-heading", tag("b", title), " ", muted(about))


def card_head(title: str, *beside: object) -> Markup:
    return tag("div.ls-card-head", tag("b", title), " ", *beside)


def empty(title: str, advice: str) -> Markup:
    """Draws a placeholder for content that is not there yet."""
    return tag("div.ls-empty", tag("b", title), tag("p", advice))


def busy(doing: str) -> Markup:
    return tag("div.ls-busy", doing, role="status")


def error(message: str) -> Markup:
    return tag("div.ls-error", message, role="alert")


def field_error(message: str) -> Markup:
    return tag("div.ls-field-error", message, role="alert") if message else Markup()


def breakable(name: str) -> Markup:
    """Lets a snake_case name wrap between its words."""
    return escape(name).replace("_", Markup("_<wbr>"))


def chip(look: Look, label: str = "") -> Markup:
    symbol = tag("b", look.symbol)
    return tag("span.ls-chip", symbol, label or look.label, style=f"--tone: {look.colour}", title=look.meaning)


def legend(looks: Iterable[Look]) -> Markup:
    return tag("div.ls-key", *(tag("div", chip(look), muted(look.meaning)) for look in looks))


def rule(finding: Finding) -> Markup:
    return tag("span.ls-rule", finding.id, title=f"The rule's id. Arm's check is in {finding.source}.")


def findings(found: Iterable[Finding], most: int | None = _MOST_FINDINGS) -> Markup:
    """Lists up to `most` findings, each with what must hold, what was given, what would help and its rule."""
    items = [tag("li", f.must, " ", tag("b", f.got), " ", f"{f.advice} {f.later}".strip(), " ", rule(f)) for f in found]
    if most is not None and len(items) > most + 1:
        items[most:] = [tag("li", muted(f"and {len(items) - most:,} more"))]
    return tag("ul.ls-findings", *items) if items else Markup()


def reasons(given: Iterable[Reason]) -> Markup:
    items = [tag("li", str(reason), " ", rule(reason.finding)) for reason in given]
    return tag("ul.ls-findings", *items) if items else Markup()


def facts(pairs: Iterable[tuple[str, object]]) -> Markup:
    return tag("div.ls-facts", *(tag("div", name) + tag("div", value) for name, value in pairs))


def table(cells: Sequence[Sequence[object]]) -> Markup:
    """Draws rows of cells, of which the first is the heading."""
    header, *rows = cells
    body = (tag("tr", *(tag("td", cell) for cell in row)) for row in rows)
    return tag("table.ls-table", tag("tr", *(tag("th", name) for name in header)), *body)


def notes(lines: Iterable[str]) -> Markup:
    return join(tag("p.ls-muted.ls-remark", line) for line in lines if line)


def folded(lines: Iterable[str]) -> Markup:
    """Draws notes as one line, which a click unfolds."""
    said = [line for line in lines if line]
    return tag("details.ls-folded.ls-muted", tag("summary", " ".join(said))) if said else Markup()


def image(figure: "Figure", description: str, dpi: int | None = None) -> Markup:
    """Embeds a figure as a PNG."""
    png = io.BytesIO()
    figure.savefig(png, format="png", dpi=dpi)
    source = base64.b64encode(png.getvalue()).decode()
    return Markup('<img class="ls-plot" alt="{}" src="data:image/png;base64,{}">').format(description, source)


def plot(draw: Callable[[], "Figure"], description: str) -> Markup:
    """Embeds the figure that `draw` makes, or says why there is none."""
    try:
        return image(draw(), description, _PLOT_DPI)
    except LayerscopeError as problem:
        return empty("No plot", str(problem))
