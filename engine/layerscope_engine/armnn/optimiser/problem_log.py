"""Collects a plan's problems as the optimiser meets them, and groups them by cause."""

from collections.abc import Container, Sequence
from itertools import compress
from typing import Protocol

from layerscope_engine.layers import Layer
from layerscope_engine.support import Finding, Gate, Objection, Place, Problem, Reason, Severity
from layerscope_engine.support.problems import failure_severity
from layerscope_engine.support.rules import FAILS_AT_LOAD, WARNS


class Located(Protocol):
    layer: Layer
    name: str
    operator: int | None
    operator_type: str
    backend: str | None


class ProblemLog:
    """Collects problems a layer at a time, so that the planner can go on past each."""

    def __init__(self, allowed: Container[str] = ()) -> None:
        self._allowed = allowed
        self._problems: list[Problem] = []
        self.failed: set[Located] = set()

    def add(self, gate: Gate, severity: Severity, vertex: Located, why: Sequence[Reason]) -> None:
        if why:
            if severity is Severity.FAILS:
                self.failed.add(vertex)
            place = Place(vertex.operator, vertex.operator_type, vertex.name)
            self._problems.append(Problem(gate, severity, tuple(why), (place,), vertex.layer.kind, vertex.backend))

    def fail(self, vertex: Located, finding: Finding, backend: str | None = None) -> None:
        self.add(Gate.LOAD, Severity.FAILS, vertex, [Reason(backend, finding)])

    def warn(self, vertex: Located, finding: Finding, backend: str | None = None) -> None:
        self.add(Gate.VALUES, self._severity_for_values(finding), vertex, [Reason(backend, finding)])

    def _severity_for_values(self, finding: Finding) -> Severity:
        if finding.effect is WARNS:
            return Severity.WARNS
        return Severity.ALLOWED if finding.id in self._allowed else Severity.WRONG_VALUES

    def add_objection(self, objection: Objection, host: str | None) -> None:
        effect, backend = objection.finding.effect, None
        if objection.fatal:
            gate = Gate.LOAD if effect is FAILS_AT_LOAD else Gate.FRONT_END
            severity = failure_severity([objection.finding])
        elif objection.finding.is_about_values or host is None:
            gate, severity = Gate.VALUES, self._severity_for_values(objection.finding)
        else:
            gate, severity, backend = Gate.FRONT_END, Severity.FALLS_BACK, host
        place = Place(objection.operator, objection.operator_type)
        self._problems.append(Problem(gate, severity, (Reason(None, objection.finding),), (place,), backend=backend))

    def grouped(self) -> tuple[Problem, ...]:
        """By gate, the gravest first, then in the model's order."""
        groups: dict[tuple[object, ...], list[Problem]] = {}
        for problem in _without_echoes(self._problems):
            groups.setdefault(problem.cause, []).append(problem)
        problems = [_merged(group) for group in groups.values()]
        gates, severities = list(Gate), list(Severity)
        return tuple(
            sorted(problems, key=lambda p: (gates.index(p.gate), severities.index(p.severity), p.operators[:1]))
        )


def _without_echoes(problems: Sequence[Problem]) -> list[Problem]:
    """Of an operator that fails, only the failures of its own layers are worth reading, not what follows from them."""
    failures = [p.severity is Severity.FAILS and p.layer != "Constant" for p in problems]
    failing = {p.places[0].operator for p in compress(problems, failures)} - {None}
    return [p for p, fails in zip(problems, failures, strict=True) if fails or p.places[0].operator not in failing]


def _merged(group: list[Problem]) -> Problem:
    group.sort(key=lambda problem: problem.places[0].operator or 0)
    first = group[0]
    merged = tuple(
        Reason(head.backend, head.finding, tuple(r.finding for r in rest if r.finding != head.finding))
        for head, *rest in zip(*(problem.reasons for problem in group), strict=True)
    )
    places = tuple(problem.places[0] for problem in group)
    return Problem(first.gate, first.severity, merged, places, first.layer, first.backend)
