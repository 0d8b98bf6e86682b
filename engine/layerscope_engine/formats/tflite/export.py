"""An edited Model as a file: the records of untouched operators are copied, and the other layers are emitted."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any

from layerscope_engine.base.errors import LayerscopeError
from layerscope_engine.graph import Model, Node
from layerscope_engine.graph.edits import Nodes, extracted
from layerscope_engine.graph.index import Index
from layerscope_engine.tensors import TensorInfo

from .building import GraphBuilder
from .editing import Placed, calls_subgraph, rebuilt, renumbered, touched, without_idle_subgraphs
from .emitting import NoOperator, declare, emit_node
from .pins import with_pins
from .records import ABSENT, Buffer, File
from .sizes import suits_any_size
from .writer import MAX_BYTES


def export(model: Model, as_read: Model, file: File, values: Mapping[int, str]) -> tuple[File, list[int | None]]:
    """Returns the file that holds an edited model, and the model's number for each of its operators.

    Args:
        model: The edited model.
        as_read: What `file` means.
        file: The records that the model came from.
        values: The value of `as_read` that each of the file's tensors stands for, by the tensor's index.
    """
    return _Exporter(model, as_read, file, values).result()


def _by_operator(nodes: Sequence[Node]) -> list[Nodes]:
    return [tuple(run) for _, run in groupby(nodes, lambda node: node.operator)]


def _alike(first: TensorInfo, second: TensorInfo) -> bool:
    return first == second or first.replace(constant=True) == second.replace(constant=True)


class _Exporter(GraphBuilder):
    """The file's tensors keep their indices, and new ones follow them."""

    def __init__(self, model: Model, as_read: Model, file: File, values: Mapping[int, str]) -> None:
        super().__init__()
        self.model, self.as_read, self.file, self.graph, self.values = model, as_read, file, file.subgraphs[0], values
        self.tensors = [*self.graph.tensors]
        self.index = Index(model.nodes, model.outputs)
        self.original_nodes = {nodes[0].operator: nodes for nodes in _by_operator(as_read.nodes)}
        self.original_tensors = {name: index for index, name in reversed([*values.items()])}
        self.makers = {index: n for n, operator in enumerate(self.graph.operators) for index in operator.outputs}
        self.indices: dict[str, int] = {}
        self.placed: list[Placed] = []
        self.written: set[int] = set()
        self.pinned: set[str] = set()

    def result(self) -> tuple[File, list[int | None]]:
        inputs = [self._tensor_of(name) for name in self.model.inputs]
        self.written.update(inputs)
        for nodes in _by_operator(self.model.nodes):
            if not self._copy(nodes):
                self._emit(nodes)
        outputs = [self._tensor_of(name) for name in self.model.outputs]
        signatures = tuple(self._signature(s, inputs, outputs) for s in self.file.signature_defs)
        signed = replace(self.file, signature_defs=signatures)
        file, origins = rebuilt(signed, self.tensors, self.placed, inputs, outputs)
        if any(map(calls_subgraph, self.graph.operators)):
            file = without_idle_subgraphs(file)
        return with_pins(file, self.pinned), origins

    # Tensors.

    def _tensor_of(self, name: str) -> int:
        if name not in self.indices:
            self.indices[name] = self._declared(name)
        return self.indices[name]

    def _declared(self, name: str) -> int:
        """Returns the file's tensor for a value that is as it was, and adds one for any other."""
        info, weights = self.model.tensors[name], self.model.constants.get(name)
        index = self.original_tensors.get(name)
        if index is not None and not _alike(info, self.as_read.tensors.get(name, TensorInfo(None))):
            index = None
        if index is not None and weights is self.as_read.constants.get(name):
            if weights and index in self.makers:  # An operator that leaves no layer, as DENSIFY does, gives it.
                self._place(self.makers[index])
            return index
        if weights and info.nbytes > MAX_BYTES:
            raise LayerscopeError(f"The constant {name} would not fit in a file.")
        buffer = Buffer.holding(weights, info.nbytes) if weights and info.size else None
        if index is None:
            return declare(self, name, info, buffer)
        old = self.tensors[index]
        kind, signature = ("INT8" if old.type == "INT4" else old.type), () if weights else old.shape_signature
        self.tensors.append(replace(old, type=kind, buffer=buffer, sparsity=None, shape_signature=signature))
        return len(self.tensors) - 1

    def _signature(self, signature: Mapping[str, Any], inputs: list[int], outputs: list[int]) -> Mapping[str, Any]:
        """Lists the model's inputs and outputs in the first subgraph's signature, under any keys that they had."""
        if signature["subgraph_index"]:
            return signature

        def entries(side: str, names: Sequence[str], indices: list[int]) -> tuple[dict[str, Any], ...]:
            keyed = [(entry["name"], self.values.get(entry["tensor_index"])) for entry in signature[side]]
            index_of, known = dict(zip(names, indices, strict=True)), {name for _, name in keyed}
            keyed += [(name, name) for name in names if name not in known]
            return tuple({"name": key, "tensor_index": index_of[name]} for key, name in keyed if name in index_of)

        return {
            **signature,
            "inputs": entries("inputs", self.model.inputs, inputs),
            "outputs": entries("outputs", self.model.outputs, outputs),
        }

    # Operators.

    def _place(self, number: int, indices: Mapping[int, int] | None = None) -> None:
        """Copies one of the file's operators, with other tensors where `indices` gives some."""
        operator = self.graph.operators[number]
        if indices:
            operator = renumbered(operator, {index: indices.get(index, index) for index in touched(operator)})
        self.placed.append((number, operator))
        self.written.update(operator.outputs)

    def _copy(self, nodes: Nodes) -> bool:
        """Copies the record of the operator that the nodes came from, if that still describes them."""
        number = nodes[0].operator
        names = self._counterparts(nodes)
        if number is None or names is None:
            return False
        operator = self.graph.operators[number]
        data = {index: names[self.values[index]] for index in touched(operator) if self.values.get(index) in names}
        parameters = [index for index in operator.inputs if index != ABSENT and index not in data]
        if not all(map(self._is_available, parameters)):
            return False
        unrecorded = names.keys() - {self.values[index] for index in data}
        if not all(self._is_private(old, names[old], nodes) for old in unrecorded):
            return False
        self._place(number, {index: self._tensor_of(name) for index, name in data.items()})
        return True

    def _counterparts(self, nodes: Nodes) -> dict[str, str] | None:
        """Maps each value of an operator's original nodes to the one in its place, unless a layer has changed."""
        originals = self.original_nodes.get(nodes[0].operator, ())
        if len(originals) != len(nodes):
            return None
        names: dict[str, str] = {}
        for old, new in zip(originals, nodes, strict=True):
            if old is not new and (new.rewritten or old.layer != new.layer or old.operation != new.operation):
                return None
            for before, after in zip(old.inputs + old.outputs, new.inputs + new.outputs, strict=True):
                is_consistent = names.setdefault(before, after) == after
                if not is_consistent or not _alike(self.as_read.tensors[before], self.model.tensors[after]):
                    return None
        return names

    def _is_available(self, index: int) -> bool:
        """Says whether a tensor that holds an operator's parameters is stored, or has been computed."""
        return index in self.written or not (index in self.makers or index in self.graph.inputs)

    def _is_private(self, old: str, new: str, nodes: Nodes) -> bool:
        """Says whether a value that has no tensor, as that before a fused activation, can go on without one."""
        if old in self.as_read.constants:
            return self.model.constants.get(new) is self.as_read.constants[old]
        return self.index.writer(new) in nodes and self.index.is_inside(new, nodes)

    def _emit(self, nodes: Nodes) -> None:
        for node in nodes:
            for name in node.inputs + node.outputs:
                if name in self.model.foreign_types:
                    raise NoOperator(f"a changed layer on {self.model.foreign_types[name]} values")
            inputs, outputs = ([self._tensor_of(name) for name in side] for side in (node.inputs, node.outputs))
            emit_node(self, node, inputs, outputs)
            self.placed.append((node.operator, self.operators.pop()))
            self.written.update(outputs)
        piece = extracted(self.model, nodes)
        if not all(suits_any_size(node, piece) for node in nodes):
            self.pinned.update(self.tensors[self.indices[name]].name for name in piece.inputs)
