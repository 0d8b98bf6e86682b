"""A .tflite file while fixes change it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from layerscope_engine.base.errors import LayerscopeError
from layerscope_engine.formats.tflite import (
    ABSENT,
    Buffer,
    File,
    GraphBuilder,
    Operator,
    Subgraph,
    Tensor,
    lower,
    values_of,
)
from layerscope_engine.formats.tflite.emitting import emit, emit_layer
from layerscope_engine.formats.tflite.importer import LiteRtImporter
from layerscope_engine.formats.tflite.pins import with_pins
from layerscope_engine.formats.tflite.sizes import suits_any_size
from layerscope_engine.formats.tflite.writer import MAX_BYTES
from layerscope_engine.graph import Model
from layerscope_engine.layers import Reshape
from layerscope_engine.tensors import TensorInfo
from layerscope_engine.tensors.quantisation import Array, recoded

UNPACKING = ("DEQUANTIZE", "DENSIFY")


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


def meaning_of(
    operator: Operator, tensors: Mapping[int, Tensor] | Sequence[Tensor]
) -> tuple[Model, LiteRtImporter, list[int]]:
    """What one operator computes, its reading, and the index of each of that reading's tensors."""
    indices = list(dict.fromkeys(touched(operator)))
    own = tuple(tensors[index] for index in indices)
    alone = renumbered(operator, {index: position for position, index in enumerate(indices)})
    fed = [n for n in dict.fromkeys(alone.inputs) if n != ABSENT and not own[n].buffer and own[n].size]
    meaning = LiteRtImporter(Subgraph(own, (alone,), tuple(fed), alone.outputs))
    return meaning.model(""), meaning, indices


class Editor(GraphBuilder):
    """`slots` holds what stands in the place of each of the original's operators. Tensors keep their indices."""

    def __init__(self, file: File, name: str) -> None:
        super().__init__()
        self.file, self.name, self.graph = file, name, file.subgraphs[0]
        self.tensors, self.inputs, self.outputs = [*self.graph.tensors], [*self.graph.inputs], [*self.graph.outputs]
        self.signatures = [dict(signature) for signature in file.signature_defs]
        self.slots = [[operator] for operator in self.graph.operators]
        self.makers = {index: number for number, [operator] in enumerate(self.slots) for index in operator.outputs}
        self.drops_subgraphs = False
        """Whether the other subgraphs go, once nothing refers to them."""
        self.pinned: set[int] = set()
        """The tensors whose sizes the new operators rely on."""

    def numbered(self, *kinds: str) -> list[tuple[int, Operator]]:
        """The original's operators of these kinds."""
        return [(number, operator) for number, operator in enumerate(self.graph.operators) if operator.kind in kinds]

    def place(self, number: int) -> None:
        """Puts the operators that were added since the last call in the place of one of the original's."""
        self.slots[number], self.operators = self.operators, []

    def changed(self) -> set[int]:
        """The operators that were replaced, or whose tensors have other shapes."""
        old = self.graph.tensors
        return {
            number
            for number, operator in enumerate(self.graph.operators)
            if self.slots[number] != [operator] or any(self.tensors[i].shape != old[i].shape for i in touched(operator))
        }

    def is_unchanged(self) -> bool:
        return not self.drops_subgraphs and not self.changed() and tuple(self.tensors) == self.graph.tensors

    def info(self, index: int) -> TensorInfo:
        return LiteRtImporter(Subgraph((self.tensors[index],), (), (), ())).describe(0)

    def copy(self, source: int, result: int) -> None:
        """Adds a RESHAPE."""
        layer = Reshape.exactly({"input": self.info(source), "output": self.info(result)})
        emit_layer(self, layer, [source], [result])

    def real_values(self, index: int) -> Array:
        info = self.info(index)
        return recoded(values_of(self.unpacked(index)), info, TensorInfo(info.shape))

    def unpacked(self, index: int) -> Tensor:
        """A tensor, as a constant if the file only decompresses it from one."""
        tensor = self.tensors[index]
        maker = self.graph.operators[self.makers[index]] if index in self.makers and not tensor.buffer else None
        if not maker or maker.type not in UNPACKING or len(maker.inputs) != 1 or maker.inputs[0] == ABSENT:
            return tensor
        source = self.unpacked(maker.inputs[0])
        if not source.buffer or tensor.nbytes > MAX_BYTES:
            return tensor
        return holding(tensor, values_of(source) if maker.type == "DENSIFY" else self.real_values(maker.inputs[0]))

    def piece(self, number: int) -> Model:
        """What one of the original's operators computes."""
        return self._piece(number)[0]

    def _piece(self, number: int) -> tuple[Model, dict[str, int]]:
        """Also gives the tensor of each value that the file holds as the piece does."""
        operator = self.graph.operators[number]
        if any(self.tensors[i].sparsity and self.tensors[i].nbytes > MAX_BYTES for i in touched(operator)):
            raise LayerscopeError("Its dense weights would not fit in a file.")
        tensors = {i: self.tensors[i] if i in operator.outputs else self.unpacked(i) for i in touched(operator)}
        model, meaning, indices = meaning_of(operator, tensors)
        sources = {value: indices[n] for n, value in meaning.values.items() if indices[n] not in operator.outputs}
        return model, {value: index for value, index in sources.items() if tensors[index] is self.tensors[index]}

    def is_open(self, number: int, start: int = 0) -> bool:
        """Whether the operator has a tensor with an open dimension, from this one on."""
        return any(-1 in self.tensors[i].shape_signature[start:] for i in touched(self.graph.operators[number]))

    def substitute(self, number: int, chain: Model) -> None:
        """Replaces an operator by a chain that has the inputs and constants of its piece, and may have more."""
        outputs, placed = self.graph.operators[number].outputs, self._piece(number)[1]
        for name, index in zip(chain.outputs, outputs, strict=True):
            if name in chain.constants:
                self.tensors[index] = holding(self.tensors[index], np.asarray(chain.constants[name].read()))
            placed[name] = index
        emit(self, chain, placed, self.tensors[outputs[0]].name)
        if not all(suits_any_size(node, chain) for node in chain.nodes):
            self.pinned.update(placed[name] for name in chain.inputs)
        self.place(number)

    def _live(self) -> Iterator[tuple[int, Operator]]:
        """From last to first, without the operators that the changes left with no reader."""
        graph = self.graph
        was_read = {*graph.outputs, *(index for operator in graph.operators for index in operator.inputs)}
        needed = {*self.outputs}
        for number in reversed(range(len(self.slots))):
            for operator in reversed(self.slots[number]):
                was_idle = operator is graph.operators[number] and was_read.isdisjoint(operator.outputs)
                if was_idle or not needed.isdisjoint(operator.outputs):
                    needed.update(operator.inputs)
                    yield number, operator

    def result(self) -> tuple[Model, list[int]]:
        """The changed model, and for each of its operators the number of the one that it stands for."""
        live, graph = [*self._live()][::-1], self.graph
        used = {*self.inputs, *self.outputs, *(index for _, operator in live for index in touched(operator))}
        idle = set(range(len(graph.tensors))).difference(graph.inputs, graph.outputs, *map(touched, graph.operators))
        indices = {index: position for position, index in enumerate(sorted(used | idle))}
        main = replace(
            graph,
            tensors=tuple(self.tensors[index] for index in indices),
            operators=tuple(renumbered(operator, indices) for _, operator in live),
            inputs=tuple(indices[index] for index in self.inputs),
            outputs=tuple(indices[index] for index in self.outputs),
        )
        is_needed = any(s["subgraph_index"] for s in self.signatures) or any(map(calls_subgraph, main.operators))
        others = () if self.drops_subgraphs and not is_needed else self.file.subgraphs[1:]
        signatures = tuple(s if s["subgraph_index"] else _renumbered_signature(s, indices) for s in self.signatures)
        file = replace(self.file, subgraphs=(main, *others), signature_defs=signatures)
        file = with_pins(file, (self.tensors[index].name for index in self.pinned))
        return lower(file, self.name), [number for number, _ in live]


def _renumbered_signature(signature: Mapping[str, Any], indices: Mapping[int, int]) -> dict[str, Any]:
    def moved(side: str) -> tuple[dict[str, Any], ...]:
        entries = (entry for entry in signature[side] if entry["tensor_index"] in indices)
        return tuple({**entry, "tensor_index": indices[entry["tensor_index"]]} for entry in entries)

    return {**signature, "inputs": moved("inputs"), "outputs": moved("outputs")}
