"""Fixes for a whole model. Each is tried on a copy, and offered only if the plan of that copy is better."""

import contextlib
import functools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from layerscope_engine import layers
from layerscope_engine.armnn.optimiser import plan
from layerscope_engine.base.errors import LayerscopeError, brief
from layerscope_engine.base.wording import listed
from layerscope_engine.formats.tflite import File, TfLiteSource, lower
from layerscope_engine.formats.tflite.emitting import file_of
from layerscope_engine.graph import Model, Node, Operation
from layerscope_engine.layers import Layer
from layerscope_engine.support import Finding, PlanRecord, Rule, Severity
from layerscope_engine.tensors import MAX_ARMNN_RANK

from .deviation import EXACT, provided
from .layer_fixes import Fix, worded
from .nodes import NodeEditor
from .search import Search, Solution, joined
from .tflite import RESTRUCTURINGS, SIZE_BOUND, Editor
from .wiring import Change

NOT_WRITABLE = Rule("fixes.no-operator", "A .tflite file must be able to hold the layer.", "{cause}", "schema.fbs")

_GRAVITY = {Severity.FALLS_BACK: 1, Severity.WRONG_VALUES: 2, Severity.FAILS_TO_RUN: 3, Severity.FAILS: 4}
_SIZED = (layers.Reshape, layers.Slice, layers.StridedSlice, layers.Tile, layers.TransposeConvolution2d)
"""Their operators state the batch size."""
_DAMAGE = (LayerscopeError, LookupError, ValueError, TypeError, ArithmeticError)
"""What an edit meets in an operator whose inputs and options do not fit each other."""

Edit = Callable[[Any], object]
Troubles = dict[int | None, dict[str, int]]
"""For each operator, and for None as the whole model, how gravely it breaks each rule."""


@dataclass(frozen=True, repr=False, eq=False)
class ModelFix(Fix):
    operators: tuple[int, ...]
    """Those that it changes, numbered as in the model that it was found for."""
    operator_types: tuple[str, ...]
    applies: bool
    """Whether it can be applied to a copy. If not, only an exporter can make it."""
    writable: bool
    """Whether that copy can be written as a .tflite."""
    model: Model = field(kw_only=True)
    edits: tuple[Edit, ...] = field(kw_only=True)

    @property
    def where(self) -> str:
        """Such as "CONV_2D (operators 2 and 5)"."""
        kinds = listed(self.operator_types, most=3) or "The model"
        return (
            f"{kinds} (operator{'s' * (len(self.operators) > 1)} {listed(self.operators)})" if self.operators else kinds
        )

    def to_dict(self) -> dict[str, Any]:
        places = {"operators": list(self.operators), "operator_types": list(self.operator_types)}
        return super().to_dict() | places | {"applies": self.applies, "writable": self.writable}

    def __repr__(self) -> str:
        return f"<fix of {self.where}: {self.description} {self.error}>"


def _edited(model: Model, edits: Iterable[Edit] = ()) -> Editor | NodeEditor:
    editor = Editor(model.source.file, model.name) if isinstance(model.source, TfLiteSource) else NodeEditor(model)
    for edit in sorted(edits, key=lambda edit: RESTRUCTURINGS.index(edit) if edit in RESTRUCTURINGS else -1):
        edit(editor)
        if edit in SIZE_BOUND and isinstance(editor, Editor):
            editor.pinned.update(editor.graph.inputs)
    return editor


def _alone(layer: Layer) -> File:
    return file_of(layer, lambda info: bytes(info.nbytes))


def _substitute(number: int, parts: Sequence[Solution], editor: Editor | NodeEditor) -> None:
    editor.substitute(number, joined(editor.piece(number), parts).chain)


def _with_parameter(node: Node, piece: Model) -> Node:
    """Rewrites see no values, so a constant exponent or list of axes is handed to them as an option."""
    is_power = isinstance(node.layer, layers.ElementwiseBinary) and node.layer.descriptor.operation == "Power"
    if not (is_power or isinstance(node.layer, layers.ReverseV2)) or node.inputs[1] not in piece.constants:
        return node
    info = node.layer.sources[1]
    if info.size > MAX_ARMNN_RANK or info.dtype.is_quantised:
        return node
    values = piece.constants[node.inputs[1]].read().ravel().tolist()
    return replace(node, operation=Operation(node.layer.kind, {"input1": values}))


def _worst(troubles: Troubles, number: int | None) -> int:
    return max(troubles.get(number, {}).values(), default=0)


class _Finder:
    def __init__(self, model: Model, before: PlanRecord) -> None:
        self.model, self.editor = model, _edited(model)
        self.plan: Callable[[Model], PlanRecord] = functools.partial(plan, options=before.options)
        self.advice = {
            operator: reason.finding.advice
            for problem in reversed(before.problems)
            for reason in problem.reasons[:1]
            for operator in problem.operators
        }
        self.troubles = self._troubles(self.editor)
        self.searches = [Search(functools.partial(self._objections, least)) for least in (1, 2)]
        """For layers that the first backend runs, and for layers that at least run rightly somewhere."""

    def _objections(self, least: int, layer: Layer) -> list[Finding]:
        """What the plan of a model of this one layer holds against it."""
        if isinstance(self.editor, NodeEditor):
            alone = replace(Model.of(layer), source=self.editor.source)
        else:
            try:
                alone = lower(_alone(layer))
            except LayerscopeError as error:
                return [NOT_WRITABLE(cause=error.message)]
        problems = [problem for problem in self.plan(alone).problems if _GRAVITY.get(problem.severity, 0) >= least]
        return [reason.finding for problem in problems for reason in problem.reasons]

    def _troubles(self, editor: Editor | NodeEditor) -> Troubles:
        """Those of the edited copy, by the original's numbers."""
        copy, origins = editor.result(by_node=True) if isinstance(editor, NodeEditor) else editor.result()
        found: Troubles = {}
        for problem in self.plan(copy).problems:
            for place in problem.places if problem.severity in _GRAVITY else ():
                number = None if place.operator is None else origins[place.operator]
                found.setdefault(number, {})[problem.reasons[0].finding.id] = _GRAVITY[problem.severity]
        return found

    def _origin(self, number: int) -> tuple[int | None, str]:
        if isinstance(self.editor, Editor):
            return number, self.editor.graph.operators[number].kind
        node = self.model.nodes[number]
        return node.operator, node.operator_type or node.layer.kind

    def _fix(self, changes: Sequence[Change], numbers: Iterable[int], edits: Sequence[Edit]) -> ModelFix:
        origins = [self._origin(number) for number in sorted(numbers)]
        return ModelFix(
            *worded(changes, "" if edits else " (at export, with its neighbours)"),
            functools.reduce(lambda worst, change: worst | change.deviation, changes, EXACT),
            operators=tuple(dict.fromkeys(operator for operator, _ in origins if operator is not None)),
            operator_types=tuple(dict.fromkeys(kind for _, kind in origins)),
            applies=bool(edits),
            writable=bool(edits) and isinstance(self.editor, Editor) and not self.editor.file.newer,
            model=self.model,
            edits=tuple(edits),
        )

    def fixes(self) -> Iterator[ModelFix]:
        claimed: set[int] = set()
        for edit in RESTRUCTURINGS if self.troubles else ():
            fix = self._restructured(edit, Editor(self.editor.file, "")) if isinstance(self.editor, Editor) else None
            if fix and claimed.isdisjoint(fix.operators):
                claimed.update(fix.operators)
                yield fix
        groups: dict[tuple[tuple[str, str], bool], dict[int, tuple[Solution, Edit]]] = {}
        for number in sorted(n for n in self.troubles if n is not None and n not in claimed):
            if (found := self._solved(number)) and found[0].changes:
                key = worded(found[0].changes), found[0].drop_in
                groups.setdefault(key, {})[number] = found
        for (_, drop_in), group in groups.items():
            if kept := self._confirmed(group) if drop_in else group:
                solutions, edits = zip(*kept.values(), strict=True)
                fix = self._fix(solutions[0].changes, kept, edits * drop_in)
                yield replace(fix, error=functools.reduce(lambda worst, s: worst | s.deviation, solutions, EXACT))

    def _restructured(self, edit: Callable[[Editor], Change | None], editor: Editor) -> ModelFix | None:
        """It has to end some trouble. It may bring others to light, but none graver than the model has."""
        try:
            change = edit(editor)
            if not change or editor.is_unchanged():
                return None
            after = self._troubles(editor)
        except _DAMAGE:
            return None
        helped = {number for number, rules in self.troubles.items() if rules.keys() - after.get(number, {}).keys()}
        gravest = [max((_worst(side, number) for number in side), default=0) for side in (self.troubles, after)]
        if not helped or gravest[1] > gravest[0]:
            return None
        return self._fix([change], editor.changed() | {number for number in helped if number is not None}, [edit])

    def _solved(self, number: int) -> tuple[Solution, Edit] | None:
        if self.editor.is_open(number, 1):
            return None
        try:
            piece = self.editor.piece(number)
            nodes = [_with_parameter(node, piece) for node in piece.nodes]
        except _DAMAGE:
            return None
        searches = self.searches[: 1 + (_worst(self.troubles, number) > 1)]
        for search, free in [*((search, False) for search in searches), (searches[0], True)]:
            parts = [part for node in nodes if (part := search.best(node, free=free))]
            if len(parts) == len(nodes):
                return self._described(number, joined(piece, parts)), functools.partial(_substitute, number, parts)
        return None

    def _described(self, number: int, solution: Solution) -> Solution:
        """Where no layer had to change, the fix is to write what the operator means in the usual way."""
        if self.editor.is_open(number) and any(isinstance(layer, _SIZED) for layer in solution.layers):
            solution = replace(solution, deviation=solution.deviation | provided("It holds at this batch size."))
        if solution.changes or isinstance(self.editor, NodeEditor):
            return solution
        made = list(dict.fromkeys(_alone(layer).subgraphs[0].operators[0].kind for layer in solution.layers))
        description = f"Write it as {listed(made)}" if made else "Fold it into the weights"
        if made == [self._origin(number)[1]]:
            description = "Write it with options and parameters that Arm NN reads"
        return replace(solution, changes=(Change(description, self.advice.get(number) or f"{description}."),))

    def _confirmed(self, group: Mapping[int, tuple[Solution, Edit]]) -> Mapping[int, tuple[Solution, Edit]]:
        """The members of a group that get better in the whole model, provided that nothing else gets worse."""
        try:
            after = self._troubles(_edited(self.model, [edit for _, edit in group.values()]))
        except _DAMAGE:
            return {}
        better = {n: found for n, found in group.items() if _worst(after, n) < _worst(self.troubles, n)}
        if better and len(better) < len(group):
            return self._confirmed(better)
        failed = any(_worst(self.troubles, n) == _GRAVITY[Severity.FAILS] for n in group)
        floor = _GRAVITY[Severity.WRONG_VALUES] if failed else 0  # A failure can hide lesser troubles after it.
        return {} if any(_worst(after, n) > max(_worst(self.troubles, n), floor) for n in after) else better


def model_fixes(model: Model, before: PlanRecord) -> list[ModelFix]:
    """The best fix for each operator that has a problem in a plan of the model. No two touch the same operator."""
    if not before.problems:
        return []
    origin = model.source.file.origin if isinstance(model.source, TfLiteSource) else None
    with origin.open() if origin else contextlib.nullcontext():  # Else a changed file would pass for one with no fix.
        return list(_Finder(model, before).fixes())


def apply_fixes(model: Model, fixes: Iterable[ModelFix]) -> Model:
    """A copy with the fixes. Those that only an exporter can make are passed over, unless there are no others."""
    chosen = list(dict.fromkeys(fixes))
    for fix in chosen:
        if not isinstance(fix, ModelFix):
            raise LayerscopeError(f"Expected fixes that were found for a model, not {brief(fix)}.")
        if fix.model is not model and fix.model.layers != model.layers:
            raise LayerscopeError(
                f"“{fix.description}” was found for another model, or for this one before a change. Look again."
            )
    if not chosen:
        return model
    if not any(fix.applies for fix in chosen):
        raise LayerscopeError(f"Only an exporter can make this fix. {' '.join(fix.at_export for fix in chosen)}")
    editor = _edited(model, [edit for fix in chosen for edit in fix.edits])
    made = (f"{fix.where}: {fix.description}" for fix in chosen if fix.applies)
    return replace(editor.result()[0], changes=(*model.changes, *made))
