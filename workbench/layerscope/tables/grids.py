"""Verdicts in rows and columns. The DataFrames and the widgets are both views of these."""

import functools
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from layerscope_engine.backends import (
    DEFAULT_TARGET,
    Backend,
    Finding,
    Target,
    Verdict,
    backends_of,
    support,
    target_of,
)
from layerscope_engine.errors import LayerscopeError, brief
from layerscope_engine.frontends import Objection, load, network_of
from layerscope_engine.layers import LAYER_TYPES, Constant, Input, Layer, Model, Node, Output, StandIn
from layerscope_engine.planner.folding import nodes_as_asked
from layerscope_engine.tensors import DataType

Backends = Iterable[Backend | str] | Backend | str | None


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


def layer_grid(
    layers: object,
    backends: Backends = None,
    target: Target | str = DEFAULT_TARGET,
    route: str | None = None,
    *,
    infer_shapes: bool = False,
    allow_expanded_dims: bool = False,
) -> Grid:
    """Layers × backends, for a layer, several (in a list, or by name), a model or a model's path."""
    judges, target = backends_of(backends), target_of(target)

    def cells(layer: Layer) -> tuple[Verdict, ...]:
        return tuple(support(layer, judge, target) for judge in judges)

    named = _named_layers(layers)
    if named is not None:
        labels = _unique(name for name, _ in named)
        rows = [Row(label, cells(layer)) for label, (_, layer) in zip(labels, named, strict=True)]
        return Grid("Layers", tuple(judge.name for judge in judges), tuple(rows), target)

    model = layers if isinstance(layers, Model) else load(layers)
    network = network_of(
        model, route, infer_shapes=infer_shapes, allow_expanded_dims=allow_expanded_dims, target=target
    )
    objections: dict[int | None, list[Objection]] = {}
    for objection in network.objections:
        if objection.operator is not None:
            objections.setdefault(objection.operator, []).append(objection)
    judged = ((node, cells(node.layer)) for node in nodes_as_asked(network))
    shown = [
        (node, row) for node, row in judged if not (isinstance(node.layer, Input | Output | Constant) and all(row))
    ]
    labels = _unique(node.name or node.layer.kind for node, _ in shown)
    rows = [
        Row(label, row, node, tuple(objections.get(node.operator, ())))
        for label, (node, row) in zip(labels, shown, strict=True)
    ]
    return Grid(model.name, tuple(judge.name for judge in judges), tuple(rows), target)


def _named_layers(given: object) -> list[tuple[str, Layer]] | None:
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
        return max(verdicts, key=lambda verdict: (verdict.runs, verdict.supported))

    rows = tuple(Row(name, tuple(best(name, dtype) for dtype in DataType)) for name in sorted(LAYER_TYPES))
    return Grid(rows[0].cells[0].backend, tuple(dtype.value for dtype in DataType), rows, target_of(target))
