"""Verdicts in rows and columns. The DataFrames and the widgets are both views of these."""

import functools
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress

from layerscope_engine.armnn.optimiser.folding import nodes_as_asked
from layerscope_engine.base.errors import LayerscopeError, brief
from layerscope_engine.base.wording import own_name
from layerscope_engine.formats import load
from layerscope_engine.graph import Model, Node
from layerscope_engine.layers import LAYER_TYPES, Constant, Input, Layer, Output, StandIn
from layerscope_engine.support import (
    DEFAULT_TARGET,
    Backend,
    Finding,
    Objection,
    PlanOptions,
    Status,
    Target,
    Verdict,
    backends_of,
    route_of,
    support,
    target_of,
)
from layerscope_engine.tensors import DataType

from ..render.options import route_and_extras_text
from .in_context import Context
from .plan_rows import WHOLE_MODEL

Backends = Iterable[Backend | str] | Backend | str | None

_TERMINALS = (Input, Output, Constant)


@dataclass(frozen=True, slots=True)
class Row:
    label: str
    """Unique within its grid."""
    cells: tuple[Verdict, ...]
    node: Node | None = None
    objections: tuple[Objection, ...] = ()
    """What the front end says about this row's operator."""

    def reasons(self, column: int) -> tuple[Finding, ...]:
        """Why the cell is not native. For an operator that never became a layer, that is the front end's reason."""
        verdict = self.cells[column]
        if isinstance(verdict.layer, StandIn) and self.objections:
            return tuple(objection.finding for objection in self.objections)
        return verdict.reasons


@dataclass(frozen=True, slots=True)
class Grid:
    title: str
    columns: tuple[str, ...]
    rows: tuple[Row, ...]
    target: Target
    options: str = ""
    """In words: the route, the flags and the allowed rules that the verdicts are for."""

    @property
    def caption(self) -> str:
        return ". ".join(filter(None, (f"{self.title} on {self.target}", self.options)))


def _unique(labels: Iterable[str]) -> list[str]:
    taken: dict[str, None] = {}
    copies: Counter[str] = Counter()
    for label in labels:
        unique = label
        while unique in taken:
            copies[label] += 1
            unique = f"{label} #{copies[label] + 1}"
        taken[unique] = None
    return list(taken)


def layer_grid(layers: object, backends: Backends = None, options: PlanOptions | None = None) -> Grid:
    """Layers × backends, for a layer, several (in a list, or by name), a model or a model's path.

    `backends` are the columns. `options` give the target and the rest; their own list of backends plays no part.
    """
    judges, options = backends_of(backends), options or PlanOptions.of()
    named = named_layers(layers)
    if named is None:
        return _model_grid(load(layers), judges, options)
    if options.route:
        raise LayerscopeError("Only a model has a route into Arm NN, and these are single layers.", "route")
    rows = (
        Row(label, tuple(support(layer, judge, options.target).allowing(options.allow) for judge in judges))
        for label, (_, layer) in zip(_unique(name for name, _ in named), named, strict=True)
    )
    names = tuple(judge.name for judge in judges)
    return Grid(
        "Layers", names, tuple(rows), options.target, route_and_extras_text(PlanOptions.of(allow=options.allow))
    )


def _model_grid(model: Model, judges: Sequence[Backend], options: PlanOptions) -> Grid:
    route = route_of(model, options.route)
    network = route.network(model, replace(options, route=route.name, backends=()))
    objections: dict[int | None, list[Objection]] = {}
    for objection in network.objections:
        if objection.operator is not None:
            objections.setdefault(objection.operator, []).append(objection)
    nodes = nodes_as_asked(network, route)
    return grid_of_nodes(model, nodes, judges, replace(options, route=route.name), objections)


def grid_of_nodes(
    model: Model,
    nodes: list[Node],
    judges: Sequence[Backend],
    options: PlanOptions,
    objections: Mapping[int | None, Sequence[Objection]],
) -> Grid:
    """A row for each of a model's nodes that does work or has a problem, and one for a failure of the whole model."""
    contexts = {judge: Context(model, nodes, judge, options) for judge in judges}

    def cell(node: Node, judge: Backend) -> Verdict:
        alone = support(node.layer, judge, options.target)
        is_weight = isinstance(node.layer, Constant)  # It has the number of the operator that reads it.
        return alone if is_weight else contexts[judge].applied(alone, node)

    judged = ((node, tuple(cell(node, judge) for judge in judges)) for node in nodes)
    present = [not judge.absence(options.target) for judge in judges]  # A backend that the board lacks refuses all.
    shown = [
        (node, row) for node, row in judged if not (isinstance(node.layer, _TERMINALS) and all(compress(row, present)))
    ]
    if any(context.failures_of_the_whole for context in contexts.values()):
        whole = Node(StandIn.exactly({"inputs": [], "outputs": []}), (), (), WHOLE_MODEL, None, "Model")
        failures = ((judge, context.failures_of_the_whole) for judge, context in contexts.items())
        cells = tuple(
            Verdict(whole.layer, judge, options.target, Status.FAILS_AT_LOAD if found else Status.NATIVE, found)
            for judge, found in failures
        )
        shown.insert(0, (whole, cells))
    labels = _unique(map(own_name, _own_names(model, [node for node, _ in shown])))
    rows = (
        Row(label, row, node, tuple(objections.get(node.operator, ())))
        for label, (node, row) in zip(labels, shown, strict=True)
    )
    title = f"A changed copy of {model.name}" if model.changes else model.name
    names = tuple(judge.name for judge in judges)
    return Grid(title, names, tuple(rows), options.target, route_and_extras_text(options))


def _own_names(model: Model, nodes: Iterable[Node]) -> Iterator[str]:
    """Names each of a front end's layers as the model does: by its operator's layer of that type, or else its first."""
    by_operator: dict[int | None, list[Node]] = {}
    for node in model.nodes:
        if node.operator is not None and node.name:
            by_operator.setdefault(node.operator, []).append(node)
    used: set[Node] = set()
    for node in nodes:
        own = [] if isinstance(node.layer, _TERMINALS) else by_operator.get(node.operator, [])
        twin = next((other for other in own if other.layer.kind == node.layer.kind and other not in used), None)
        if twin:
            used.add(twin)
            yield twin.name
        elif own:
            yield own[0].name
        elif isinstance(node.layer, StandIn) and node.operator is not None:
            yield f"{node.operator_type} (operator {node.operator})"
        else:
            yield node.name or node.layer.kind


def named_layers(given: object) -> list[tuple[str, Layer]] | None:
    """None where what is given is a model, or a source of one."""
    if isinstance(given, Layer):
        return [(given.kind, given)]
    if isinstance(given, Mapping):
        by_name = all(isinstance(layer, Layer) for layer in given.values())
        return [(str(name), layer) for name, layer in given.items()] if by_name else None
    if isinstance(given, str) or not isinstance(given, Iterable) or callable(given):
        return None
    layers = list(given)
    for layer in layers:
        if not isinstance(layer, Layer):
            raise LayerscopeError(f"Expected layers, such as ls.Softmax(...), not {brief(layer)}.")
    return [(layer.kind, layer) for layer in layers]


@functools.cache
def _samples(name: str, dtype: DataType) -> list[Layer]:
    return LAYER_TYPES[name].samples(dtype)


def type_grid(backend: Backend | str, target: Target | str = DEFAULT_TARGET) -> Grid:
    """Layer types × data types. Each cell is the verdict on the first of `Type.samples(dtype)` that gets furthest."""

    def best(name: str, dtype: DataType) -> Verdict:
        verdicts = (support(sample, backend, target) for sample in _samples(name, dtype))
        return max(verdicts, key=lambda verdict: (verdict.runs, verdict.loads, verdict.supported))

    rows = tuple(Row(name, tuple(best(name, dtype) for dtype in DataType)) for name in sorted(LAYER_TYPES))
    return Grid(rows[0].cells[0].backend, tuple(dtype.value for dtype in DataType), rows, target_of(target))
