"""A plan as text for a terminal, and as HTML that takes a notebook's theme."""

import textwrap
from collections.abc import Iterable, Mapping, Sequence
from html import escape

from layerscope_engine.base.errors import printable
from layerscope_engine.base.wording import counted, listed, percent, size_text
from layerscope_engine.support import Gate, PlanRecord, Problem

from .style import SEVERITY_LOOKS, backend_colour

Sections = Mapping[str, Sequence[Problem]]
Table = Sequence[Sequence[str]]
"""Rows of text, of which the first is the heading."""

_WIDTH = 120
_MOST_ROWS = 8


def _called(backend: str | None) -> str:
    return backend or "no backend"


def _by_gate(plan: PlanRecord) -> Sections:
    return {f"{gate.capitalize()} gate": [p for p in plan.problems if p.gate is gate] for gate in Gate}


def _shortened(rows: list[tuple[str, ...]]) -> list[tuple[str, ...]]:
    if len(rows) <= _MOST_ROWS + 1:
        return rows
    return [*rows[:_MOST_ROWS], (f"and {len(rows) - _MOST_ROWS:,} more", *[""] * (len(rows[0]) - 1))]


def _label(plan: PlanRecord, position: int) -> str:
    layer = plan.layers[position]
    return f"{layer.kind} ({layer.name if layer.operator is None else f'operator {layer.operator}'})"


def _tables(plan: PlanRecord) -> list[Table]:
    work = [(_called(s.backend), f"{s.layers:,}", percent(s.macs), percent(s.bytes)) for s in plan.shares]
    tables: list[Table] = [[("Backend" if plan.loads else "Backend, as it stands", "Layers", "MACs", "Bytes"), *work]]
    if plan.loads and len(plan.partitions) > 1:
        parts: list[tuple[str, ...]] = []
        for number, part in enumerate(plan.partitions):
            operators = sorted({n for position in part.layers for n in plan.layers[position].operators})
            span = listed(operators) if len(operators) < 4 else f"{operators[0]} … {operators[-1]}"
            parts.append((str(number), _called(part.backend), f"{len(part.layers):,}", span))
        tables.append([("Partition", "Backend", "Layers", "Operators"), *_shortened(parts)])
    if plan.loads and plan.copies:
        copies: list[tuple[str, ...]] = [
            (f"{c.from_backend} → {c.to_backend}", size_text(c.nbytes), _label(plan, c.source), _label(plan, c.reader))
            for c in sorted(plan.copies, key=lambda copy: -copy.nbytes)
        ]
        tables.append([("Copy", "Size", "From", "To"), *_shortened(copies)])
    return tables


def changes_text(plan: PlanRecord) -> list[str]:
    """What sets a planned copy apart from its file. Empty for the file itself."""
    if not plan.changes:
        return []
    lead = f"This is about a copy of {plan.name}, not about that file. The copy has these changes:"
    return [lead, *(f"{number}. {change}" for number, change in enumerate(plan.changes, 1))]


def _footnotes(plan: PlanRecord) -> list[str]:
    return [*changes_text(plan), *plan.notes, f"Backends: {', '.join(plan.backends)}. Target: {plan.target}."]


def measures(plan: PlanRecord, backends: Iterable[str | None]) -> dict[str, str]:
    """What a comparison shows of one plan."""
    found = {
        "model": plan.subject,
        "backends": ", ".join(plan.backends),
        "target": plan.target.name,
        "route": plan.route,
    }
    found |= {
        "result": plan.result.value,
        "loads": "yes" if plan.loads else "no",
        "problems": f"{len(plan.problems):,}",
    }
    shares = {share.backend: share for share in plan.shares}
    for backend in backends:
        share = shares.get(backend)
        work = (
            share
            and f"{counted(share.layers, 'layer')}, {percent(share.macs)} of MACs, {percent(share.bytes)} of bytes"
        )
        found[f"on {_called(backend)}"] = work or "nothing"
    copies = f"{len(plan.copies):,} ({size_text(plan.copied_bytes)})"
    return found | {"partitions": f"{len(plan.partitions):,}", "copies": copies}


def wrapped(line: str, first: str = "", rest: str = "") -> str:
    return textwrap.fill(
        printable(line), _WIDTH, initial_indent=first, subsequent_indent=rest, break_on_hyphens=False,
        break_long_words=False,
    )  # fmt: skip


def text(headline: str, sections: Sections, tables: Sequence[Table], notes: Sequence[str] = ()) -> str:
    blocks = [printable(headline)]
    for title, problems in sections.items():
        lines = [title]
        for problem in problems:
            lines.append(wrapped(problem.title, f"  {SEVERITY_LOOKS[problem.severity].symbol} ", "    "))
            lines += [wrapped(f"{why} [{why.finding.id}]", "    - ", "      ") for why in problem.reasons]
        blocks += ["\n".join(lines)] if problems else []
    for table in tables:
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        blocks.append("\n".join(printable("  ".join(map(str.ljust, row, widths)).rstrip()) for row in table))
    return "\n\n".join([*blocks, *map(wrapped, notes)])


def _problem_html(problem: Problem) -> str:
    look = SEVERITY_LOOKS[problem.severity]
    reasons = "".join(
        f'<li>{escape(str(why))} <code style="opacity:.7">{escape(why.finding.id)}</code></li>'
        for why in problem.reasons
    )
    return (
        f'<div style="border-left:4px solid {look.colour};background:{look.tint};padding:4px 10px;margin:4px 0">'
        f'<b>{look.symbol} {escape(problem.title)}</b><ul style="margin:2px 0">{reasons}</ul></div>'
    )


def _table_html(table: Table) -> str:
    rows = (
        "".join(f'<{tag} style="text-align:left;padding:2px 12px 2px 4px">{escape(cell)}</{tag}>' for cell in row)
        for number, row in enumerate(table)
        for tag in ["td" if number else "th"]
    )
    return f'<table style="margin:8px 0">{"".join(f"<tr>{row}</tr>" for row in rows)}</table>'


def _bar_html(plan: PlanRecord) -> str:
    cells = "".join(
        f'<div title="{escape(_called(share.backend))}: {escape(percent(share.macs))} of the MACs" '
        f'style="flex:{share.macs:.4f};min-width:3px;background:{backend_colour(_called(share.backend))}"></div>'
        for share in plan.shares
    )
    return f'<div style="display:flex;height:8px;max-width:40em;margin:6px 0">{cells}</div>'


def html(headline: str, sections: Sections, tables: Sequence[Table], notes: Sequence[str] = (), lead: str = "") -> str:
    """`lead` is markup to follow the headline. The classes keep MathJax away from dollar signs in names."""
    parts = [f"<p><b>{escape(headline)}</b></p>", lead]
    for title, problems in sections.items():
        if problems:
            parts += [f'<p style="margin:8px 0 2px">{escape(title)}</p>', *map(_problem_html, problems)]
    parts += [*map(_table_html, tables), *(f'<p style="opacity:.7">{escape(note)}</p>' for note in notes)]
    return f'<div class="tex2jax_ignore mathjax_ignore" style="overflow-wrap:anywhere">{"".join(parts)}</div>'


def plan_text(plan: PlanRecord) -> str:
    return text(plan.headline, _by_gate(plan), _tables(plan), _footnotes(plan))


def plan_html(plan: PlanRecord) -> str:
    return html(plan.headline, _by_gate(plan), _tables(plan), _footnotes(plan), _bar_html(plan))
