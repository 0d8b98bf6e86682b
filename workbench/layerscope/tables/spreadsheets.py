"""CSV that a spreadsheet opens safely."""

import csv
import io
from collections.abc import Iterable, Sequence

from layerscope_engine.base.errors import printable_lines

_FORMULA_STARTS = ("=", "+", "-", "@")


def _cell(value: object) -> object:
    if not isinstance(value, str):
        return value
    is_formula = value.lstrip().startswith(_FORMULA_STARTS)
    return f"'{printable_lines(value)}" if is_formula else printable_lines(value)


def csv_text(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Text that a spreadsheet would take for a formula gets a leading apostrophe. None is an empty cell."""
    text = io.StringIO()
    csv.writer(text).writerows(map(_cell, row) for row in (header, *rows))
    return text.getvalue()
