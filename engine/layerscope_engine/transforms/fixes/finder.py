"""Finds a model's fixes. Each is tried on a copy, and offered only if the plan of that copy is better."""

import functools
import operator
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from layerscope_engine import layers
from layerscope_engine.armnn.optimiser import plan
from layerscope_engine.armnn.routes.tflite.networks import NOT_WRITABLE
from layerscope_engine.base.errors import LayerscopeError
from layerscope_engine.base.wording import listed
from layerscope_engine.formats.open_inputs import MissingShapes
from layerscope_engine.graph import Model, Node
from layerscope_engine.layers import Layer
from layerscope_engine.support import Finding, PlanRecord, Severity

from .applying import ModelFix, Substitution, with_substitutions
from .deviation import EXACT, Deviation, provided
from .layer_fixes import worded
from .media import Medium, medium_of
from .passes import LAST_RESORTS, MODEL_PASSES, Faults, ModelPass
from .passes.integers import needs_64_bits
from .search import Search, Solution, joined
from .tflite import FilePass, run_pass
from .wiring import Change, with_parameter

_GRAVITY = {Severity.FALLS_BACK: 1, Severity.WRONG_VALUES: 2, Severity.FAILS_TO_RUN: 3, Severity.FAILS: 4}
_FALLS_BACK, _WRONG_VALUES, _FAILS_TO_RUN, _FAILS = _GRAVITY.values()
_SIZED = (layers.Reshape, layers.Slice, layers.StridedSlice, layers.Tile, layers.TransposeConvolution2d)
"""Their operators state the batch size."""
_AT_THIS_BATCH = provided("It holds at this batch size.")


class SeverityByOperator(dict[int | None, dict[tuple[str, str], int]]):
    """For each operator, and for None as the whole model: how gravely it breaks each rule.

    The key is the rule's id and the type of operator, since a pass may put others in its place that break the rule too.
    """

    def of(self, number: int | None) -> int:
        return max(self.get(number, {}).values(), default=0)

    @property
    def gravest(self) -> int:
        return max(map(self.of, self), default=0)


class _Solved(NamedTuple):
    solution: Solution
    substitution: Substitution


def model_fixes(model: Model, before: PlanRecord) -> list[ModelFix]:
    """Returns the best fix for each operator that has a problem in a plan of the model. No two touch the same one."""
    if not before.problems:
        return []
    medium = medium_of(model)
    with medium.unchanged_on_disk():
        return list(_Finder(model, medium, before).fixes())


def missing_sizes(model: Model, before: PlanRecord) -> str:
    """Says which inputs need a size before a plan's problems can be fixed, and how to give it. Empty if none does."""
    medium = medium_of(model)
    inputs, numbers = medium.open_inputs(), {number for problem in before.problems for number in problem.operators}
    touched = (name for node in model.nodes if node.operator in numbers for name in node.inputs + node.outputs)
    return MissingShapes(inputs).message if inputs and any(any(medium.open_axes(name)) for name in touched) else ""


def _worst(deviations: Iterable[Deviation]) -> Deviation:
    return functools.reduce(operator.or_, deviations, EXACT)


def _not_in(model: Model, nodes: Sequence[Node]) -> list[Node]:
    """Returns those of the nodes that a model lacks."""
    held = {(node.layer, node.inputs, node.outputs) for node in model.nodes}
    return [node for node in nodes if (node.layer, node.inputs, node.outputs) not in held]


class _Finder:
    """Works on a copy of the model whose operators are numbered as the medium says."""

    def __init__(self, model: Model, medium: Medium, before: PlanRecord) -> None:
        self.original, self.medium, self.options = model, medium, before.options
        self.positions: dict[int, list[int]] = {}
        nodes = []
        for position, (node, number) in enumerate(zip(model.nodes, medium.numbers(), strict=True)):
            self.positions.setdefault(number, []).append(position)
            nodes.append(node if node.operator == number else replace(node, operator=number))
        self.model = medium.as_judged(replace(model, nodes=tuple(nodes)))
        self.advice = {
            number: problem.reasons[0].finding.advice
            for problem in reversed(before.problems)
            for number in problem.operators
        }
        self.kinds = {place.operator: place.operator_type for problem in before.problems for place in problem.places}
        self.severities = self._severities(self.model)
        self.claimed: set[int] = set()
        """The operators, by their numbers here, that have a fix."""
        self.accelerated = Search(functools.partial(self._objections, _FALLS_BACK))
        """Looks for layers that the first backend runs."""
        self.right = Search(functools.partial(self._objections, _WRONG_VALUES))
        """Looks for layers that at least run rightly on some backend."""

    def fixes(self) -> Iterator[ModelFix]:
        if not self.severities:
            return
        faults = self._unclaimed_faults()
        yield from filter(None, map(self._by_file_pass, self.medium.passes))
        yield from filter(None, (self._by_model_pass(each, faults) for each in MODEL_PASSES))
        solved = {n: self._solved(n) for n in sorted(self.positions) if n in self.severities and n not in self.claimed}
        yield from self._by_rewrites(solved, drop_in=True)
        yield from filter(None, (self._by_model_pass(each, self._unclaimed_faults()) for each in LAST_RESORTS))
        yield from self._by_rewrites(solved, drop_in=False)

    def _unclaimed_faults(self) -> Faults:
        return {
            name: frozenset(rule for rule, _ in self.severities[node.operator])
            for node in self.model.nodes
            if node.operator in self.severities and node.operator not in self.claimed
            for name in node.outputs
        }

    # Judging.

    def _objections(self, least: int, layer: Layer) -> list[Finding]:
        """Returns what the plan of a model of this one layer holds against it, from this gravity on."""
        try:
            alone = self.medium.alone(layer)
        except LayerscopeError as error:
            return [NOT_WRITABLE(cause=error.message)]
        problems = [p for p in plan(alone, self.options).problems if _GRAVITY.get(p.severity, 0) >= least]
        return [reason.finding for problem in problems for reason in problem.reasons]

    def _severities(self, model: Model, origins: Sequence[int | None] | None = None) -> SeverityByOperator:
        """Plans a copy, and returns each operator's problems. `origins` turns its numbers into the original's."""
        found = SeverityByOperator()
        for problem in plan(model, self.options).problems:
            if problem.severity in _GRAVITY:
                for place in problem.places:
                    number = place.operator if origins is None or place.operator is None else origins[place.operator]
                    key = problem.reasons[0].finding.id, place.operator_type
                    found.setdefault(number, {})[key] = _GRAVITY[problem.severity]
        return found

    def _confirmed(self, group: Mapping[int, _Solved]) -> Mapping[int, _Solved]:
        """Returns the members of a group that get better in the whole model, provided that nothing else gets worse."""
        before = self.severities
        try:
            changed = with_substitutions(self.model, self.medium, [solved.substitution for solved in group.values()])
            after = self._severities(changed)
        except LayerscopeError:
            return {}
        better = {number: solved for number, solved in group.items() if after.of(number) < before.of(number)}
        if better and len(better) < len(group):
            return self._confirmed(better)
        hidden = _WRONG_VALUES if _FAILS in map(before.of, group) else 0  # A failure can hide lesser problems after it.
        return {} if any(after.of(number) > max(before.of(number), hidden) for number in after) else better

    # Finding.

    def _helped(self, after: SeverityByOperator) -> set[int | None]:
        """Returns where a pass ends a problem. It may bring others to light, but none graver than the model has."""
        before = self.severities
        if after.gravest > before.gravest:
            return set()
        return {number for number, rules in before.items() if rules.keys() - after.get(number, {}).keys()}

    def _by_rewrites(self, solved: Mapping[int, _Solved | None], *, drop_in: bool) -> Iterator[ModelFix]:
        """Yields one fix for each group of operators whose solutions read alike."""
        groups: dict[tuple[str, str], dict[int, _Solved]] = {}
        for number, each in solved.items():
            if each and each.solution.changes and each.solution.drop_in == drop_in and number not in self.claimed:
                groups.setdefault(worded(each.solution.changes), {})[number] = each
        for group in groups.values():
            if kept := self._confirmed(group) if drop_in else group:
                solutions, substitutions = zip(*kept.values(), strict=True)
                error = _worst(solution.deviation for solution in solutions)
                yield self._fix(solutions[0].changes, error, kept, substitutions=substitutions if drop_in else ())

    def _by_file_pass(self, file_pass: FilePass) -> ModelFix | None:
        try:
            passed = run_pass(self.model, file_pass)
        except LayerscopeError:
            return None
        if not passed:
            return None
        if not (helped := self._helped(self._severities(passed.model, passed.origins))):
            return None
        numbers = passed.operators | {number for number in helped if number is not None}
        if not self.claimed.isdisjoint(numbers):
            return None
        return self._fix([passed.change], passed.change.deviation, numbers, passes=(file_pass,))

    def _by_model_pass(self, model_pass: ModelPass, faults: Faults) -> ModelFix | None:
        try:
            edited = model_pass(self.model, faults)
            helped = self._helped(self._severities(edited.model)) if edited else set()
        except LayerscopeError:
            return None
        if not edited or not helped:
            return None
        gone, new = _not_in(edited.model, self.model.nodes), _not_in(self.model, edited.model.nodes)
        open_axes = {
            axis for node in gone for name in node.inputs + node.outputs for axis in self.medium.open_axes(name)
        }
        if open_axes - {0}:
            return None
        error = _worst(change.deviation for change in edited.changes)
        if open_axes and any(isinstance(node.layer, _SIZED) for node in new):
            error |= _AT_THIS_BATCH
        numbers = {number for number in (*helped, *(node.operator for node in gone)) if number is not None}
        if not self.claimed.isdisjoint(numbers):
            return None
        return self._fix(edited.changes, error, numbers, model_passes={model_pass: faults})

    def _solved(self, number: int) -> _Solved | None:
        positions = tuple(self.positions[number])
        piece = self.medium.piece(tuple(self.model.nodes[position] for position in positions))
        open_axes = {axis for value in piece.tensors for axis in self.medium.open_axes(value)}
        if open_axes - {0} or any(needs_64_bits(piece, node) for node in piece.nodes):
            return None
        nodes = [with_parameter(node, piece) for node in piece.nodes]
        attempts = [(self.accelerated, False), (self.right, False), (self.accelerated, True)]
        for search, free in attempts:
            if search is self.right and self.severities.of(number) == _FALLS_BACK:
                continue
            parts = tuple(part for node in nodes if (part := search.best(node, free=free)))
            if len(parts) == len(nodes):
                solution = self._described(number, joined(piece, parts), has_open_batch=bool(open_axes))
                return _Solved(solution, Substitution(positions, parts))
        return None

    # Wording.

    def _described(self, number: int, solution: Solution, *, has_open_batch: bool) -> Solution:
        """Where no layer had to change, the fix is to write what the operator means in the usual way."""
        if has_open_batch and any(isinstance(layer, _SIZED) for layer in solution.layers):
            solution = replace(solution, deviation=solution.deviation | _AT_THIS_BATCH)
        if solution.changes:
            return solution
        made = list(dict.fromkeys(map(self.medium.operator_for, solution.layers)))
        if None in made:
            return solution
        description = f"Write it as {listed(made)}"
        if made == [self._origin(number)[1]]:
            description = "Write it with options and parameters that Arm NN reads"
        return replace(solution, changes=(Change(description, self.advice.get(number) or f"{description}."),))

    def _origin(self, number: int) -> tuple[int | None, str]:
        """Returns the source's number and name for an operator. One that leaves no layer is known from the plan."""
        if number not in self.positions:
            return number, self.kinds.get(number, "")
        node = self.original.nodes[self.positions[number][0]]
        return node.operator, node.operator_type or node.layer.kind

    def _fix(
        self,
        changes: Sequence[Change],
        error: Deviation,
        numbers: Collection[int],
        *,
        substitutions: tuple[Substitution, ...] = (),
        model_passes: Mapping[ModelPass, Faults] | None = None,
        passes: tuple[FilePass, ...] = (),
    ) -> ModelFix:
        """Makes the fix for some operators, which it claims."""
        self.claimed.update(numbers)
        origins = [self._origin(number) for number in sorted(numbers)]
        applies = bool(substitutions or model_passes or passes)
        return ModelFix(
            *worded(changes, "" if applies else " (at export, with its neighbours)"),
            error,
            operators=tuple(dict.fromkeys(number for number, _ in origins if number is not None)),
            operator_types=tuple(dict.fromkeys(kind for _, kind in origins if kind)),
            applies=applies,
            writable=applies and self.medium.is_writable,
            model=self.original,
            substitutions=substitutions,
            model_passes=model_passes or {},
            passes=passes,
        )
