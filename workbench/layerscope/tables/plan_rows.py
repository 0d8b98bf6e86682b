"""A plan as rows: one for each optimised layer, and one for each problem's place that has no layer."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from layerscope_engine.support import PLUMBING, Place, PlannedLayer, PlanRecord, Problem, Severity
from layerscope_engine.support.problems import origin

COLUMNS = (
    "layer", "backend", "operator", "operator_type", "name", "operators", "activation", "macs", "bytes", "partition",
    "why", "status", "model_result",
)  # fmt: skip
WHOLE_MODEL = "the whole model"

_STATUSES = {
    Severity.FAILS: "fails",
    Severity.FAILS_TO_RUN: "fails",
    Severity.WRONG_VALUES: "wrong_values",
    Severity.FALLS_BACK: "falls_back",
    Severity.CONVERTS: "via_fp32",
}
"""The gravest first. They are the words of a sweep."""


def rows_of(plan: PlanRecord) -> list[dict[str, Any]]:
    rows = [layer.to_dict() for layer in plan.layers]
    problems: defaultdict[int, list[Problem]] = defaultdict(list)
    index = _Index(plan.layers)
    for problem in plan.problems:
        for place in problem.places:
            if not (positions := index.rows_for(place, problem)):
                positions = index.add(place, len(rows))
                rows.append(_row_without_layer(place, problem))
            for position in positions:
                problems[position].append(problem)
    for position, row in enumerate(rows):
        layer = plan.layers[position] if position < len(plan.layers) else None
        row["why"] = " ".join(dict.fromkeys(_reasons(layer, problems[position])))
        row["status"] = _status(plan, layer, problems[position])
        row["model_result"] = plan.result.value
    return rows


class _Index:
    """Finds the rows of a problem's place: by its operator or, where it has none, by its name."""

    def __init__(self, layers: Sequence[PlannedLayer]) -> None:
        self._layers = layers
        self._rows: defaultdict[int | str, list[int]] = defaultdict(list)
        self._added: dict[int | str, list[int]] = {}
        for position, layer in enumerate(layers):
            for key in layer.operators or (layer.name,):
                self._rows[key].append(position)

    def rows_for(self, place: Place, problem: Problem) -> list[int]:
        """The layers of the problem's type, or else all that do the operator's work."""
        near = [(position, self._layers[position].kind) for position in self._rows.get(origin(place), ())]
        same = [position for position, kind in near if kind == problem.layer]
        working = [position for position, kind in near if kind not in PLUMBING]
        folded = [position for position, _ in near if problem.layer]
        return same or working or folded or self._added.get(origin(place), [])

    def add(self, place: Place, position: int) -> list[int]:
        return self._added.setdefault(origin(place), [position])


def _row_without_layer(place: Place, problem: Problem) -> dict[str, Any]:
    """For an operator that the front end refuses and nothing reads. A problem of the whole model is its outputs'."""
    is_whole = place.operator is None and not place.name
    return {
        "layer": "Output" if is_whole else problem.layer or "StandIn",
        "operator": place.operator,
        "operator_type": place.operator_type,
        "name": WHOLE_MODEL if is_whole else place.name,
        "operators": [] if place.operator is None else [place.operator],
        "macs": 0,
        "bytes": 0,
    }


def _reasons(layer: PlannedLayer | None, problems: Sequence[Problem]) -> Iterator[str]:
    """A layer's own refusals hold its own values, where a problem's hold those of all its places."""
    refusals = layer.refusals if layer else ()
    told = {(reason.backend, reason.finding.id) for reason in refusals}
    yield from map(str, refusals)
    yield from (
        str(why) for problem in problems for why in problem.reasons if (why.backend, why.finding.id) not in told
    )


def _status(plan: PlanRecord, layer: PlannedLayer | None, problems: Sequence[Problem]) -> str:
    severities = {problem.severity for problem in problems}
    if status := next((status for severity, status in _STATUSES.items() if severity in severities), None):
        return status
    if layer is None or layer.kind in PLUMBING or layer.backend == plan.preferred:
        return "native"
    return "falls_back" if layer.backend else "fails"
