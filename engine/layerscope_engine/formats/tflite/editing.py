"""Small steps on a file's records, which the export and the passes over a file share."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from layerscope_engine.graph import Model
from layerscope_engine.tensors.quantisation import Array

from .importer import LiteRtImporter
from .records import ABSENT, Buffer, File, Operator, Subgraph, Tensor

Placed = tuple[int | None, Operator]
"""An operator, with the number of the original's that it stands for."""


def touched(operator: Operator) -> list[int]:
    return [index for index in (*operator.inputs, *operator.outputs, *operator.intermediates) if index != ABSENT]


def renumbered(operator: Operator, indices: Mapping[int, int]) -> Operator:
    sides = {name: getattr(operator, name) for name in ("inputs", "outputs", "intermediates")}
    changes: dict[str, Any] = {
        name: tuple([ABSENT if index == ABSENT else indices[index] for index in side]) for name, side in sides.items()
    }
    return replace(operator, **changes)


def holding(tensor: Tensor, values: Array) -> Tensor:
    """The tensor as a dense constant."""
    buffer = Buffer.of(values.tobytes()) if values.size else None
    kind = "INT8" if tensor.type == "INT4" else tensor.type
    return replace(tensor, shape=values.shape, type=kind, buffer=buffer, sparsity=None, shape_signature=())


def calls_subgraph(operator: Operator) -> bool:
    return any(name.endswith("subgraph_index") or name == "subgraph" for name in operator.settings)


def import_alone(
    operator: Operator, tensors: Mapping[int, Tensor] | Sequence[Tensor]
) -> tuple[Model, LiteRtImporter, list[int]]:
    """What one operator computes, its reading, and the index of each of that reading's tensors."""
    indices = list(dict.fromkeys(touched(operator)))
    own = tuple(tensors[index] for index in indices)
    alone = renumbered(operator, {index: position for position, index in enumerate(indices)})
    fed = [n for n in dict.fromkeys(alone.inputs) if n != ABSENT and not own[n].buffer and own[n].size]
    importer = LiteRtImporter(Subgraph(own, (alone,), tuple(fed), alone.outputs))
    return importer.model(""), importer, indices


def rebuilt(
    file: File, tensors: Sequence[Tensor], operators: Sequence[Placed], inputs: Sequence[int], outputs: Sequence[int]
) -> tuple[File, list[int | None]]:
    """Gives a file's first subgraph other contents, less what the change leaves unused.

    `tensors` starts with the subgraph's own, at their indices. Also returns the origin of each operator that is left.
    """
    graph = file.subgraphs[0]
    live = [*_live(graph, operators, outputs)][::-1]
    used = {*inputs, *outputs, *(index for _, operator in live for index in touched(operator))}
    idle = set(range(len(graph.tensors))).difference(graph.inputs, graph.outputs, *map(touched, graph.operators))
    indices = {index: position for position, index in enumerate(sorted(used | idle))}
    main = replace(
        graph,
        tensors=tuple(tensors[index] for index in indices),
        operators=tuple(renumbered(operator, indices) for _, operator in live),
        inputs=tuple(indices[index] for index in inputs),
        outputs=tuple(indices[index] for index in outputs),
    )
    signatures = tuple(s if s["subgraph_index"] else _renumbered_signature(s, indices) for s in file.signature_defs)
    changed = replace(file, subgraphs=(main, *file.subgraphs[1:]), signature_defs=signatures)
    return changed, [origin for origin, _ in live]


def without_idle_subgraphs(file: File) -> File:
    """Drops all subgraphs but the first, unless an operator or a signature refers to one."""
    main = file.subgraphs[0]
    is_needed = any(s["subgraph_index"] for s in file.signature_defs) or any(map(calls_subgraph, main.operators))
    return file if is_needed else replace(file, subgraphs=(main,))


def _live(graph: Subgraph, operators: Sequence[Placed], outputs: Sequence[int]) -> Iterator[Placed]:
    """Yields, from last to first, the operators that are needed, and those of the original that never had a reader."""
    was_read = {*graph.outputs, *(index for operator in graph.operators for index in operator.inputs)}
    idle = {(o.type, o.outputs) for o in graph.operators if was_read.isdisjoint(o.outputs)}
    needed = {*outputs}
    for origin, operator in reversed(operators):
        if (operator.type, operator.outputs) in idle or not needed.isdisjoint(operator.outputs):
            needed.update(operator.inputs)
            yield origin, operator


def _renumbered_signature(signature: Mapping[str, Any], indices: Mapping[int, int]) -> dict[str, Any]:
    def moved(side: str) -> tuple[dict[str, Any], ...]:
        entries = (entry for entry in signature[side] if entry["tensor_index"] in indices)
        return tuple({**entry, "tensor_index": indices[entry["tensor_index"]]} for entry in entries)

    return {**signature, "inputs": moved("inputs"), "outputs": moved("outputs")}
