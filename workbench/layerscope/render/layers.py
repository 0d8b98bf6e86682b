"""The verdicts on single layers: one layer's as text, and a grid of them as HTML."""

from collections.abc import Iterable

from markupsafe import Markup

from layerscope_engine.layers import Layer
from layerscope_engine.support import PlanOptions, Verdict

from ..tables import Grid, Row
from .markup import findings, muted, notes, tag
from .options import options_text
from .style import STATUS_LOOKS
from .text import wrapped

MAX_MATRIX_ROWS = 5000


def layer_headline(layer: Layer, verdicts: Iterable[Verdict], options: PlanOptions) -> str:
    answers = ", ".join(f"{verdict.backend} {STATUS_LOOKS[verdict.status].label}" for verdict in verdicts)
    return f"{layer.kind} on {options.target.name}: {answers}."


def layer_text(layer: Layer, verdicts: list[Verdict], options: PlanOptions) -> str:
    lines = [layer_headline(layer, verdicts, options), "", str(layer), ""]
    for verdict in verdicts:
        lines.append(f"{verdict.backend}: {STATUS_LOOKS[verdict.status]}")
        for prefix, found in (("", verdict.reasons), ("Warning: ", verdict.cautions)):
            lines += [wrapped(f"{prefix}{finding} [{finding.id}]", "  - ", "    ") for finding in found]
    return "\n".join([*lines, "", wrapped(options_text(options))])


def _cell(row: Row, column: int, *, opened: bool) -> Markup:
    verdict = row.cells[column]
    content: object = STATUS_LOOKS[verdict.status]
    if why := findings([*row.reasons(column), *verdict.cautions], most=None):
        summary = tag("summary", content, ", with a warning" if verdict.cautions else "")
        content = tag("details", summary, why, open="") if opened else tag("details", summary, why)
    return tag(f"td.{verdict.status.value}", content)


def matrix_html(grid: Grid, *, opened: bool) -> Markup:
    """Draws a grid whose cells fold out to their reasons. With `opened`, they start folded out."""
    rows = [tag("tr", *(tag("th", name) for name in ("Layer", *grid.columns)))]
    for row in grid.rows[:MAX_MATRIX_ROWS]:
        name = tag("td", row.cells[0].layer.kind, " ", muted(row.label) if row.node else "")
        rows.append(tag("tr", name, *(_cell(row, column, opened=opened) for column in range(len(row.cells)))))
    said = [f"{grid.target}. {grid.options} Open a cell for its reasons."]
    if len(grid.rows) > MAX_MATRIX_ROWS:
        said.append(f"The first {MAX_MATRIX_ROWS:,} of {len(grid.rows):,} layers are shown.")
    return notes(said) + tag("table.ls-table.ls-cells", *rows)
