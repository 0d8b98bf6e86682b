"""A model's nodes as the lowerings see them: what is constant, what may be fused, and what is taken already."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence, Set
from dataclasses import dataclass

from torch import Tensor

from layerscope_engine import layers
from layerscope_engine.base.errors import ShapeError
from layerscope_engine.graph import Model, Node
from layerscope_engine.layers.elementwise import OLDER_BINARY
from layerscope_engine.tensors import TensorInfo

from ..kernels.storage import dequantise
from ..plain import fold_constants
from .machine import Machine, is_8_bit, zero_point


@dataclass(frozen=True, slots=True)
class Fused:
    """Some nodes as one function, from held values to held values. It gives the outputs of the latest node."""

    nodes: tuple[Node, ...]
    """The main one first."""
    inputs: tuple[str, ...]
    function: Callable[..., Tensor | Sequence[Tensor]]
    computed_in: str


class Graph:
    def __init__(self, machine: Machine, model: Model, refused: Set[Node]) -> None:
        self.machine, self.model = machine, model
        self.constants, self.nodes = fold_constants(model)
        self.position = {node: index for index, node in enumerate(self.nodes)}
        self.free = {node for node in self.nodes if node not in refused and _is_regular(node, model)}
        """The nodes that a lowering may still take."""
        self._writers = {name: node for node in self.nodes for name in node.outputs}
        self._readers: dict[str, list[Node]] = defaultdict(list)
        for node in self.nodes:
            for name in dict.fromkeys(node.inputs):
                self._readers[name].append(node)

    def info(self, name: str) -> TensorInfo:
        return self.model.tensors[name]

    def real(self, name: str) -> Tensor | None:
        """A constant's real values in float32, or None where the value is not constant."""
        return dequantise(self.constants[name], self.info(name)) if name in self.constants else None

    def writer(self, name: str) -> Node | None:
        """The free node that computes the value."""
        node = self._writers.get(name)
        return node if node in self.free else None

    def readers(self, name: str) -> list[Node]:
        return self._readers[name]

    def is_inside(self, name: str, nodes: Sequence[Node]) -> bool:
        """Whether only these nodes need the value, so that fusing them may do away with it."""
        return name not in self.model.outputs and all(reader in nodes for reader in self._readers[name])

    def follower(self, node: Node) -> Node | None:
        """The free node that alone needs this node's output."""
        readers = self._readers[node.outputs[0]][:1]
        return readers[0] if readers and readers[0] in self.free and self.is_inside(node.outputs[0], readers) else None

    def leader(self, node: Node) -> Node | None:
        """The free node whose output is this node's first input, and is needed by nothing else."""
        name = node.inputs[0]
        return self.writer(name) if node.inputs.count(name) == 1 and self.is_inside(name, [node]) else None


def operation(node: Node) -> str:
    """What an elementwise node computes, such as "Add" or "TanH"; for any other node, its layer type."""
    layer = node.layer
    if isinstance(layer, layers.Activation):
        return layer.descriptor.function
    if isinstance(layer, layers.ElementwiseBinary | layers.ElementwiseUnary):
        return layer.descriptor.operation
    return OLDER_BINARY.get(type(layer), layer.kind)


def _is_regular(node: Node, model: Model) -> bool:
    """Whether the node's tensors are fixed, not empty and agree with each other. Odd nodes get their plain kernel."""
    layer, names = node.layer, node.inputs + node.outputs
    if not node.inputs or isinstance(layer, layers.StandIn) or any(name in model.foreign_types for name in names):
        return False
    for name, info in zip(names, layer.sources + layer.results, strict=True):
        if (
            not info.is_static
            or not info.size
            or info.replace(constant=True) != model.tensors[name].replace(constant=True)
        ):
            return False
        if is_8_bit(info) and not (info.scale > 0 and 0 <= zero_point(info) <= 255):
            return False
    try:
        shapes = layer.infer_shapes()
    except ShapeError:
        return False
    if isinstance(layer, layers.Reshape):
        return layer.input.size == layer.output.size
    if isinstance(layer, layers.FullyConnected | layers.Mean | layers.Reduce | layers.StridedSlice):
        return math.prod(shapes[0]) == layer.output.size
    return shapes == tuple(info.shape for info in layer.results)
