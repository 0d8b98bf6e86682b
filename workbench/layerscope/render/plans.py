"""A plan, and a comparison of two, as text and as HTML."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from markupsafe import Markup

from layerscope_engine.base.wording import counted, listed, percent, short_count, size_text
from layerscope_engine.support import Gate, PlanRecord, Problem

from . import text
from .components import cards, cost_text, headline, problem_card, problem_section, stack, time_notes, verdict_banner
from .markup import notes, table, tag
from .options import extra_options, options_text
from .text import Table

if TYPE_CHECKING:
    from ..api.planning import PlanComparison

_MOST_ROWS = 8
_NONE = "–"


def _called(backend: str | None) -> str:
    return backend or "no backend"


def _by_gate(plan: PlanRecord) -> dict[str, Sequence[Problem]]:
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


def _changes(plan: PlanRecord) -> list[str]:
    """Says what sets a planned copy apart from its file. It is empty for the file itself."""
    if not plan.changes:
        return []
    lead = f"This is about a copy of {plan.name}, not about that file. The copy has these changes:"
    return [lead, *(f"{number}. {change}" for number, change in enumerate(plan.changes, 1))]


def plan_text(plan: PlanRecord) -> str:
    problems = (text.problem_list(title, found) for title, found in _by_gate(plan).items())
    footnotes = [*_changes(plan), cost_text(plan), *time_notes(plan), *plan.notes, options_text(plan.options)]
    return text.report(plan.headline, [*problems, *map(text.aligned, _tables(plan))], footnotes)


def plan_html(plan: PlanRecord) -> Markup:
    problems = cards(problem_card(problem) for found in _by_gate(plan).values() for problem in found)
    return stack(verdict_banner(plan), notes(_changes(plan)), problems, *map(table, _tables(plan)))


def _measures(plan: PlanRecord, extras: Iterable[str], backends: Iterable[str | None]) -> dict[str, str]:
    """Returns what a comparison shows of one plan, with a value for each of these extra options and backends."""
    found = {
        "model": plan.subject,
        "backends": ", ".join(plan.backends),
        "target": plan.target.name,
        "route": plan.route,
        **dict.fromkeys(extras, "none"),
        **extra_options(plan.options),
        "result": plan.result.value,
        "loads": "yes" if plan.loads else "no",
        "problems": f"{len(plan.problems):,}",
        "MACs": short_count(plan.macs),
        "weights": size_text(plan.weight_bytes),
        "peak memory": size_text(plan.peak_bytes),
    }
    shares = {share.backend: share for share in plan.shares}
    for backend in backends:
        share = shares.get(backend)
        work = (
            share
            and f"{counted(share.layers, 'layer')}, {percent(share.macs)} of MACs, {percent(share.bytes)} of bytes"
        )
        found[f"on {_called(backend)}"] = work or "nothing"
    found["CpuRef's likely time"] = time.span if (time := plan.fallback_time) else _NONE
    copies = f"{len(plan.copies):,} ({size_text(plan.copied_bytes)})"
    return found | {"partitions": f"{len(plan.partitions):,}", "copies": copies}


def comparison_rows(before: PlanRecord, after: PlanRecord) -> list[tuple[str, str, str]]:
    """Lists each measure with its value in both plans."""
    extras = extra_options(before.options) | extra_options(after.options)
    backends = dict.fromkeys(share.backend for side in (before, after) for share in side.shares)
    old, new = (_measures(side, extras, backends) for side in (before, after))
    return [(name, value, new[name]) for name, value in old.items() if (value, new[name]) != (_NONE, _NONE)]


def comparison_text(both: "PlanComparison") -> str:
    problems = (text.problem_list(title, found) for title, found in both.problem_groups.items())
    return text.report(both.headline, [*problems, text.aligned([("", "before", "after"), *both.rows])])


def comparison_html(both: "PlanComparison") -> Markup:
    rows = [
        ("", "Before", "After"),
        ("verdict", both.before.headline, both.after.headline),
        *((name, old, new if new == old else tag("mark", new)) for name, old, new in both.rows),
    ]
    problems = (problem_section(title, found) for title, found in both.problem_groups.items())
    return stack(headline(both.headline), tag("div.ls-comparison", table(rows)), *problems)
