"""STABLEHLO_COMPOSITE: a named operation whose meaning is a subgraph of plain operators, its decomposition."""

from collections.abc import Sequence
from dataclasses import replace

from layerscope_engine.base.errors import LayerscopeError
from layerscope_engine.graph.edits import splice

from .editing import renumbered, touched
from .importer import LiteRtImporter, own
from .records import ABSENT, Operator, Subgraph, Tensor

COMPOSITE = "STABLEHLO_COMPOSITE"
MAX_NESTING = 8
MAX_INLINED = 10_000
"""The most operators that one composite stands for, with those nested in it."""


def decomposition_of(operator: Operator, subgraphs: Sequence[Subgraph]) -> Subgraph:
    """Returns a composite's subgraph, or raises a LayerscopeError if that does not fit it."""
    number: int = operator.settings["decomposition_subgraph_index"]
    if not 0 < number < len(subgraphs):
        raise LayerscopeError("The file lacks its decomposition.")
    graph = subgraphs[number]
    counts = [(len(side.inputs), len(side.outputs)) for side in (graph, operator)]
    if counts[0] != counts[1] or ABSENT in operator.inputs:
        raise LayerscopeError("Its decomposition has other inputs or outputs than it has.")
    return graph


class _Inliner:
    def __init__(self, tensors: list[Tensor], subgraphs: Sequence[Subgraph]) -> None:
        self.tensors, self.subgraphs = tensors, subgraphs
        self.operators: list[Operator] = []
        self.steps = 0

    def add(self, operator: Operator, depth: int = 0) -> None:
        self.steps += 1
        if self.steps > MAX_INLINED or depth > MAX_NESTING:
            raise LayerscopeError("Its decomposition is too large, or holds itself.")
        if operator.type != COMPOSITE:
            self.operators.append(operator)
            return
        graph = decomposition_of(operator, self.subgraphs)
        computed = {index for inner in graph.operators for index in inner.outputs}
        indices = dict(zip(graph.inputs, operator.inputs, strict=True))
        for inner, outer in zip(graph.outputs, operator.outputs, strict=True):
            if inner in computed:
                indices.setdefault(inner, outer)
        prefix = self.tensors[operator.outputs[0]].name if operator.outputs else ""
        for index in [*graph.outputs, *(index for inner in graph.operators for index in touched(inner))]:
            if index not in indices:
                indices[index] = len(self.tensors)
                self.tensors.append(
                    replace(graph.tensors[index], name=f"{prefix}/{graph.tensors[index].name or index}")
                )
        for part in graph.operators:
            self.add(renumbered(part, indices), depth + 1)
        for inner, outer in zip(graph.outputs, operator.outputs, strict=True):
            if indices[inner] != outer:  # It is an input, a constant or an earlier output.
                shape = {"new_shape": self.tensors[outer].shape}
                self.operators.append(Operator("RESHAPE", (indices[inner],), (outer,), shape))


def inlined(operator: Operator, tensors: list[Tensor], subgraphs: Sequence[Subgraph]) -> list[Operator]:
    """Returns the plain operators that a composite stands for.

    Args:
        operator: The composite.
        tensors: Those that it refers to. The decomposition's own are added.
        subgraphs: All of the file's.
    """
    inliner = _Inliner(tensors, subgraphs)
    inliner.add(operator)
    return inliner.operators


@own(COMPOSITE)
def composite(op: LiteRtImporter) -> Sequence[str]:
    """Its layers are those of its decomposition."""
    indices = {index: position for position, index in enumerate(dict.fromkeys(touched(op.operator)))}
    tensors, alone = [op.graph.tensors[index] for index in indices], renumbered(op.operator, indices)
    fed = {}
    for index in set(op.operator.inputs) - {ABSENT}:
        tensor, value = op.graph.tensors[index], op.values[index]
        if not (tensor.buffer and value in op.builder.constants):
            fed[indices[index]] = value
            tensors[indices[index]] = replace(tensor, shape=op.builder.tensors[value].shape, buffer=None)
    operators = inlined(alone, tensors, op.subgraphs)
    importer = LiteRtImporter(
        Subgraph(tuple(tensors), tuple(operators), tuple(fed), alone.outputs), subgraphs=op.subgraphs
    )
    chain = importer.model("")
    if importer.foreign_types():
        raise LayerscopeError("Its decomposition has values of a type that Arm NN lacks.")
    op.builder.begin(op.label, op.index, op.operator.kind)
    return splice(op.builder, chain, list(fed.values()))
