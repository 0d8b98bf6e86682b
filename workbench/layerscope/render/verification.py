"""The differences between two models' values, as text and as HTML."""

from typing import TYPE_CHECKING

from markupsafe import Markup

from layerscope_engine.support import Outcome

from . import text
from .components import banner, stack
from .markup import table
from .style import OUTCOME_LOOKS

if TYPE_CHECKING:
    from ..api.verifying import Verification


def _cells(checked: "Verification") -> text.Table:
    cells = [("output", "difference", "largest change", "within", "first layer that strays")]
    for row in checked.rows:
        layer = row["strays_at"] or ""
        if row["operator"] is not None:
            layer = f"operator {row['operator']}, {layer}"
        within = "yes" if row["within"] else "no"
        cells.append((row["output"], f"{row['difference']:.2g}", f"{row['largest']:.2g}", within, layer))
    return cells if any(row[-1] for row in cells[1:]) else [row[:-1] for row in cells]


def verification_text(checked: "Verification") -> str:
    return text.report(checked.headline, [text.aligned(_cells(checked), "  ")], checked.notes)


def verification_html(checked: "Verification") -> Markup:
    look = OUTCOME_LOOKS[Outcome.ACCELERATED if checked.passed else Outcome.WRONG_VALUES]
    return stack(banner(look, checked.headline, remarks=checked.notes), table(_cells(checked)))
