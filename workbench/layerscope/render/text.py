"""The parts that every report for a terminal is made of. Control characters in users' text are made harmless."""

import textwrap
from collections.abc import Iterable, Sequence

from layerscope_engine.base.errors import printable
from layerscope_engine.support import Problem

from .style import SEVERITY_LOOKS

Table = Sequence[Sequence[str]]
"""Rows of text, of which the first is the heading."""

_WIDTH = 120


def wrapped(line: str, first: str = "", rest: str = "") -> str:
    """Wraps a line to the reports' width. `first` and `rest` are the indents of the first line and of the others."""
    return textwrap.fill(
        printable(line), _WIDTH, initial_indent=first, subsequent_indent=rest, break_on_hyphens=False,
        break_long_words=False,
    )  # fmt: skip


def aligned(table: Table, indent: str = "") -> str:
    """Pads a table's cells into columns."""
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    return "\n".join(printable(indent + "  ".join(map(str.ljust, row, widths))).rstrip() for row in table)


def problem_list(title: str, problems: Sequence[Problem]) -> str:
    """Lists problems and their reasons under a title. With no problem, it is empty."""
    lines = [title]
    for problem in problems:
        lines.append(wrapped(problem.title, f"  {SEVERITY_LOOKS[problem.severity].symbol} ", "    "))
        lines += [wrapped(f"{why} [{why.finding.id}]", "    - ", "      ") for why in problem.reasons]
    return "\n".join(lines) if problems else ""


def report(headline: str, blocks: Iterable[str], notes: Iterable[str] = ()) -> str:
    """Joins a headline, the blocks that are not empty, and notes."""
    return "\n\n".join([printable(headline), *filter(None, blocks), *map(wrapped, notes)])
