"""A comparison of several models, and a table of what each layer costs in accuracy, as text and as HTML."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from markupsafe import Markup

from layerscope_engine.base.wording import counted, listed, percent, short_count, size_text

from ..tables.timings import shortened
from . import text
from .components import banner, stack
from .markup import chip, heading, notes, table, tag
from .options import options_text
from .style import OUTCOME_LOOKS

if TYPE_CHECKING:
    import pandas as pd

    from ..api.comparing import Comparison, Entry

_NONE = "–"


def _difference_text(value: float | None) -> str:
    return _NONE if value is None or math.isnan(value) else f"{value:.2g}"


def _size(nbytes: int | None, first: int | None) -> str:
    if nbytes is None:
        return _NONE
    return size_text(nbytes) + (f" ({nbytes / first:.0%})" if first and nbytes != first else "")


def _row(entry: "Entry", first: "Entry") -> dict[str, str]:
    plan = entry.plan
    return {
        "model": entry.name,
        "verdict": entry.result.value,
        "accelerated": _NONE if entry.accelerated_share is None else percent(entry.accelerated_share),
        "MACs": short_count(plan.macs),
        "file": _size(entry.file_bytes, first.file_bytes),
        "weights": size_text(plan.weight_bytes),
        "peak memory": size_text(plan.peak_bytes),
        "difference": _difference_text(entry.difference),
        "host time": _NONE if entry.seconds is None else f"{1e3 * entry.seconds:,.2f} ms",
    }


def _summary(both: "Comparison") -> list[list[str]]:
    """Returns the main table, without the columns that no model has a value for."""
    rows = [_row(entry, both.entries[0]) for entry in both.entries]
    shown = [name for name in rows[0] if any(row[name] != _NONE for row in rows) or name == "model"]
    return [shown, *([row[name] for name in shown] for row in rows)]


def _by_output(both: "Comparison") -> list[list[str]]:
    """Returns each output's differences, where there are several outputs."""
    compared = [entry for entry in both.entries[1:] if entry.differences]
    rows = [[name, *(_difference_text(entry.differences[name]) for entry in compared)] for name in both.outputs]
    return [["difference of", *(entry.name for entry in compared)], *rows] if len(rows) > 1 else []


def _remarks(both: "Comparison") -> list[str]:
    """Returns the verdict of each model that is not accelerated, the notes, and the options of each."""
    by_options: dict[str, list[str]] = {}
    for entry in both.entries:
        by_options.setdefault(options_text(entry.plan.options), []).append(entry.name)
    stated = [said if len(by_options) == 1 else f"For {listed(names)}: {said}" for said, names in by_options.items()]
    verdicts = [f"{entry.name}: {entry.plan.headline}" for entry in both.entries if not entry.plan.accelerated]
    return [*verdicts, *both.notes, *stated]


def comparison_text(both: "Comparison") -> str:
    return text.report(both.headline, map(text.aligned, (_summary(both), _by_output(both))), _remarks(both))


def comparison_html(both: "Comparison") -> Markup:
    header, *rows = _summary(both)
    cells: list[Sequence[object]] = [header]
    for entry, (name, verdict, *rest) in zip(both.entries, rows, strict=True):
        cells.append([tag("b", name), chip(OUTCOME_LOOKS[entry.result], verdict), *rest])
    tables = (tag("div.ls-wide", table(each)) for each in (cells, _by_output(both)) if each)
    return stack(banner(OUTCOME_LOOKS[both.result], both.headline), *tables, notes(_remarks(both)))


def _costliest(costs: "pd.DataFrame", top: int) -> tuple[str, text.Table]:
    """Returns a title, and the first rows of what `ls.sensitivity` gives."""
    rows: list[Any] = list(costs.head(top).itertuples())
    cells = [
        (str(row.operator), row.type, shortened(row.name), _difference_text(row.error), f"{row.largest:.3g}", row.note)
        for row in rows
    ]
    precision, basis = costs.attrs["precision"], counted(costs.attrs["samples"], "sample")
    title = f"The error at the outputs with one layer alone in {precision}, on {basis}"
    return title, [("operator", "type", "name", "error", "largest value", ""), *cells]


def sensitivity_text(costs: "pd.DataFrame", top: int) -> str:
    title, cells = _costliest(costs, top)
    return text.report(f"{title}:", [text.aligned(cells)])


def sensitivity_html(costs: "pd.DataFrame", top: int) -> Markup:
    title, cells = _costliest(costs, top)
    return stack(heading("Costliest layers", title), table(cells))
