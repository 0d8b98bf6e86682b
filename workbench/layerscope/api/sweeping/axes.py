"""The values of a sweep's axes, as programs pass them and as people type them."""

import itertools
import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from layerscope_engine.base.errors import LayerscopeError, brief
from layerscope_engine.tensors import shape_text

_SPAN = re.compile(r"(-?\d{1,18})\s*\.\.\s*(-?\d{1,18})(?:\s*(:|step|\*)\s*(\d{1,18}))?", re.IGNORECASE)

Values = Sequence[Sequence[Any]]
"""An axis in pieces, so that a huge range can be counted without being listed."""


def _span(text: str) -> Sequence[Any]:
    """`1..8` counts, `8..64:8` steps and `1..64*2` multiplies. Both ends are included."""
    found = _SPAN.fullmatch(text)
    if not found:
        return [text]
    first, last, step = int(found[1]), int(found[2]), int(found[4] or 1)
    if found[3] != "*" and step and first <= last:
        return range(first, last + 1, step)
    if found[3] == "*" and step > 1 and 0 < first <= last:
        return list(itertools.takewhile(last.__ge__, (first * step**power for power in itertools.count())))
    raise LayerscopeError(f"{brief(text)} does not rise from its first number to its last.")


def _typed(text: str) -> Values:
    """Items are parted by semicolons or line ends if there are any, and otherwise by commas outside brackets."""
    items = re.split(r"[;\n]" if re.search(r"[;\n]", text.strip()) else r",(?![^\[(]*[\])])", text)
    return [_span(item.strip()) for item in items if item.strip()]


def pieces(given: object, most: int) -> Values:
    """An iterator is read no further than one past `most`."""
    if isinstance(given, str):
        return _typed(given)
    if isinstance(given, Sequence):
        return [given]
    if isinstance(given, Iterable) and not isinstance(given, Mapping):
        return [list(itertools.islice(given, most + 1))]
    return [[given]]


def count(values: Values) -> int:
    return sum(
        max(0, math.ceil((piece.stop - piece.start) / piece.step)) if isinstance(piece, range) else len(piece)
        for piece in values
    )


def read_values(values: Values, read: Callable[[Any], Any]) -> list[Any]:
    """Each distinct value, in the order given."""
    found = list(dict.fromkeys(map(read, itertools.chain(*values))))
    if not found:
        raise LayerscopeError("Give at least one value.")
    return found


def label(value: Any) -> Any:
    """A value as the table and the results file hold it: a number, a flag or text."""
    if isinstance(value, tuple):
        return shape_text(value) if all(isinstance(n, int) and n >= 0 for n in value) else str(list(value))
    return str(value) if isinstance(value, str) else value
