"""Reads an .onnx file, and puts a graph's operators in an order that can run."""

import heapq
from collections import defaultdict
from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from google.protobuf.message import DecodeError, Message  # type: ignore[import-untyped]
from onnx import GraphProto, ModelProto, NodeProto, OperatorSetIdProto, TensorProto, TypeProto

from layerscope_engine.base.errors import LayerscopeError, brief
from layerscope_engine.base.files import PathLike, checked_path, name_of

from ..open_inputs import Declared
from .weights import External, Stored, densified, external_buffer, stored, type_name

MAX_FILE_BYTES = 1 << 31
"""Protocol buffers hold no more. Larger models keep their weights in other files."""


@dataclass(frozen=True, eq=False, repr=False)
class Document:
    name: str
    folder: Path
    proto: ModelProto
    """Without the main graph's initialisers."""
    initialisers: Mapping[str, Stored]
    nbytes: int
    """Of the file, and of the initialisers that it keeps in other files."""

    @property
    def inputs(self) -> dict[str, TypeProto]:
        return {given.name: given.type for given in self.proto.graph.input if given.name not in self.initialisers}

    @property
    def declared(self) -> dict[str, TypeProto]:
        """What the file says of its values."""
        graph = self.proto.graph
        return {given.name: given.type for given in (*graph.output, *graph.input, *graph.value_info)}


def domain_of(entry: NodeProto | OperatorSetIdProto) -> str:
    return "" if entry.domain == "ai.onnx" else str(entry.domain)


def opsets_of(entries: Sequence[OperatorSetIdProto]) -> dict[str, int]:
    return {domain_of(entry): entry.version for entry in entries}


def declared_type(declared: TypeProto) -> str:
    """Such as FLOAT, or SEQUENCE for what is no tensor."""
    kind = declared.WhichOneof("value") or "tensor_type"
    return type_name(declared.tensor_type.elem_type) if kind == "tensor_type" else kind.removesuffix("_type").upper()


def declared_shape(declared: TypeProto) -> Declared:
    if not declared.tensor_type.HasField("shape"):
        return None
    sizes = declared.tensor_type.shape.dim
    return tuple([n.dim_value if n.HasField("dim_value") and n.dim_value >= 0 else n.dim_param or "?" for n in sizes])


def initialisers_of(graph: GraphProto, folder: Path) -> dict[str, Stored]:
    dense = {tensor.name: stored(tensor, folder) for tensor in graph.initializer}
    return dense | {tensor.values.name: densified(tensor) for tensor in graph.sparse_initializer}


def _tensors_in(message: Message) -> Iterator[TensorProto]:
    """Yields the tensors at any depth. Damage shows on the way, as a name that is not text."""
    for field, held in message.ListFields():
        items = [held] if isinstance(held, Message | str | bytes | int | float) else held
        if field.type == field.TYPE_STRING and field.name != "doc_string" and bytes in map(type, items):
            raise DecodeError
        if field.type == field.TYPE_MESSAGE:
            for item in items:
                yield from [item] if isinstance(item, TensorProto) else _tensors_in(item)


def read_document(path: PathLike) -> Document:
    file = checked_path(path, MAX_FILE_BYTES)
    folder = file.parent.resolve()
    try:
        proto = ModelProto.FromString(file.read_bytes())
        graph = proto.graph
        if not (graph.node or graph.output) or any(isinstance(tensor.name, bytes) for tensor in graph.initializer):
            raise DecodeError
        dense = {tensor.name: stored(tensor, folder) for tensor in graph.initializer}
        graph.ClearField("initializer")
        proto = ModelProto.FromString(proto.SerializeToString())  # Only a new message gives the memory back.
        nested = list(_tensors_in(proto))
    except DecodeError:
        raise LayerscopeError(f"{file} is not an ONNX model, or it is damaged or cut short.") from None
    for tensor in nested:  # Brought in now, or the onnx package would look for them, and wherever they point.
        if tensor.data_location == TensorProto.EXTERNAL:
            tensor.raw_data = bytes(external_buffer(tensor, folder).read())
            tensor.data_location = TensorProto.DEFAULT
    if not proto.graph.output:
        raise LayerscopeError(f"{file} has no outputs.")
    outside = sum(each.weights.buffer.size for each in dense.values() if isinstance(each.weights, External))
    return Document(
        name_of(file), folder, proto, dense | initialisers_of(proto.graph, folder), file.stat().st_size + outside
    )


def subgraphs(node: NodeProto) -> list[GraphProto]:
    return [attribute.g for attribute in node.attribute if attribute.HasField("g")]


def reads(node: NodeProto) -> list[str]:
    """Its inputs, then what its subgraphs take from the graphs around them."""
    names = list(node.input)
    for graph in subgraphs(node):
        own = {value.name for value in (*graph.input, *graph.initializer)} | {n for op in graph.node for n in op.output}
        inner = [name for op in graph.node for name in reads(op)] + [value.name for value in graph.output]
        names += [name for name in inner if name not in own]
    return [name for name in dict.fromkeys(names) if name]


def describe(node: NodeProto, index: int) -> str:
    return f"operator {index} ({node.op_type}{' ' + brief(node.name) if node.name else ''})"


def running_order(nodes: Sequence[NodeProto], given: Container[str], outputs: Sequence[str]) -> list[int]:
    """The file's own order where that can run. Refuses cycles, and values that are made twice or never."""
    makers: dict[str, int] = {}
    for index, node in enumerate(nodes):
        for name in filter(None, node.output):
            if name in makers or name in given:
                raise LayerscopeError(f"Tensor {brief(name)} is written twice: again by {describe(node, index)}.")
            makers[name] = index
    if lost := [name for name in outputs if name not in makers and name not in given]:
        raise LayerscopeError(f"Output {brief(lost[0])} is dangling: nothing computes it.")
    waiting, readers = [], defaultdict(list)
    for index, node in enumerate(nodes):
        needed = [name for name in reads(node) if name not in given]
        if lost := [name for name in needed if name not in makers]:
            raise LayerscopeError(
                f"Tensor {brief(lost[0])} is dangling: {describe(node, index)} reads it, but nothing computes it."
            )
        waiting.append({makers[name] for name in needed})
        for maker in waiting[-1]:
            readers[maker].append(index)
    order, ready = [], [index for index, earlier in enumerate(waiting) if not earlier]
    while ready:
        order.append(heapq.heappop(ready))
        for reader in readers[order[-1]]:
            waiting[reader].remove(order[-1])
            if not waiting[reader]:
                heapq.heappush(ready, reader)
    if len(order) < len(nodes):
        index, seen = next(index for index, earlier in enumerate(waiting) if earlier), set()
        while index not in seen:
            seen.add(index)
            index = min(waiting[index])
        raise LayerscopeError(f"The graph has a cycle: {describe(nodes[index], index)} depends on its own output.")
    return order
