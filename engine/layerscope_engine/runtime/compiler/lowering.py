"""A model's nodes as the lowerings see them: what is constant, what may be fused, and what is taken already."""

import math
from collections.abc import Callable, Sequence, Set
from dataclasses import dataclass

from torch import Tensor

from layerscope_engine import layers
from layerscope_engine.base.errors import ShapeError
from layerscope_engine.graph import Model, Node
from layerscope_engine.graph.index import Index
from layerscope_engine.graph.patterns import Matcher
from layerscope_engine.tensors import TensorInfo
from layerscope_engine.tensors.quantisation import Array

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


class LoweringGraph(Index):
    """The index of the nodes that are left after constant folding, with those that are not lowered yet.

    Args:
        machine: What the model is compiled for.
        model: What is compiled.
        refused: The nodes that no lowering may take.
    """

    def __init__(self, machine: Machine, model: Model, refused: Set[Node]) -> None:
        self.machine, self.model = machine, model
        self.constants, nodes = fold_constants(model)
        super().__init__(nodes, model.outputs)
        self.free = {node for node in nodes if node not in refused and _is_regular(node, model)}
        """The nodes that a lowering may still take."""

    def matcher(self) -> Matcher:
        """Returns a matcher over the free nodes, which knows the folded constants."""
        return Matcher(self.model, self, self.free, self._real_array)

    def info(self, name: str) -> TensorInfo:
        return self.model.tensors[name]

    def real(self, name: str) -> Tensor | None:
        """Returns a constant's real values in float32, or None where the value is not constant."""
        return dequantise(self.constants[name], self.info(name)) if name in self.constants else None

    def _real_array(self, name: str) -> Array | None:
        values = self.real(name)
        return None if values is None else values.numpy()

    def free_writer(self, name: str) -> Node | None:
        """Returns the node that computes a value, if it is free."""
        node = self.writer(name)
        return node if node in self.free else None

    def follower(self, node: Node) -> Node | None:
        """Returns the free node that alone needs this node's output."""
        reader = self.only_reader(node.outputs[0])
        return reader if reader in self.free else None

    def leader(self, node: Node) -> Node | None:
        """Returns the free node whose output is this node's first input, and is needed by nothing else."""
        name = node.inputs[0]
        return self.free_writer(name) if node.inputs.count(name) == 1 and self.only_reader(name) is node else None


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
