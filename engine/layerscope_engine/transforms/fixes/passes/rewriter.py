"""What a pass over a Model takes, gives and builds with."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from layerscope_engine import layers
from layerscope_engine.graph import Model, Node
from layerscope_engine.graph.derived import Derived
from layerscope_engine.graph.edits import with_nodes
from layerscope_engine.graph.index import Index
from layerscope_engine.graph.node import renamed
from layerscope_engine.graph.ops import ArrayBuilder, Value
from layerscope_engine.tensors import F32, TensorInfo
from layerscope_engine.tensors.quantisation import recoded

from ..wiring import Change

Faults = Mapping[str, Collection[str]]
"""For each value that an operator with a problem writes, the ids of the rules that the operator breaks."""


@dataclass(frozen=True, slots=True)
class Edited:
    """What a pass made of a model."""

    model: Model
    changes: Sequence[Change]


ModelPass = Callable[[Model, Faults], Edited | None]
"""It returns None where there is nothing for it to do. Values that stay keep their names."""


def faulty_nodes(model: Model, faults: Faults) -> list[Node]:
    """Returns the nodes of the operators that have a problem."""
    return [node for node in model.nodes if not faults.keys().isdisjoint(node.outputs)]


def is_static(node: Node) -> bool:
    """Says whether each of a node's tensors has a known shape, and some elements."""
    return all(info.is_static and info.size for info in node.layer.tensors.values())


class Rewriter(ArrayBuilder):
    """Copies a model a node at a time, with what `graph.ops` builds in the place of some."""

    def __init__(self, original: Model) -> None:
        super().__init__()
        self.original, self.index = original, Index(original.nodes, original.outputs)
        self.tensors, self.constants = dict(original.tensors), dict(original.constants)
        self._names: dict[str, str] = {}
        """The original's name for each new value that takes the place of one."""

    def of(self, name: str) -> Value:
        """Returns one of the original's values."""
        return Value(self, name)

    def real(self, x: Value) -> Value:
        """Returns the real numbers that a quantised value stands for, and any other value as it is."""
        if not x.info.is_scaled:
            return x
        info = TensorInfo(x.shape, F32)
        if x.is_constant:
            return self.weights(x.name, info, Derived(recoded, (self.constants[x.name],), info, (x.info, info)))
        return self.layer(layers.Dequantize, x, output=info)

    def copy(self, x: Value) -> Value:
        """Adds a Reshape that changes nothing."""
        return self.layer(layers.Reshape, x, target_shape=x.shape)

    def rewritten(self, replacement: Callable[[Node], Sequence[Value] | None]) -> Model:
        """Returns the copy, less what is no longer read.

        Args:
            replacement: Builds the values that take the place of a node's outputs, or returns None to keep the node.
        """
        for node in self.original.nodes:
            self.begin(node.name, node.operator, node.operator_type)
            first = len(self.nodes)
            made = replacement(node)
            for name, value in zip(node.outputs, made or (), strict=False):
                self._give(name, value, first)
            self.nodes[first:] = [replace(new, rewritten=True) for new in self.nodes[first:]]
            if made is None:
                self.nodes.append(node)
        names = self._names
        nodes = [renamed(node, names) if node.rewritten else node for node in self.nodes]
        return with_nodes(replace(self.original, tensors=self.tensors, constants=self.constants), nodes)

    def _give(self, name: str, value: Value, first: int) -> None:
        """Makes a value the original's of that name. It needs a copy unless a node from `first` on has just made it."""
        wanted = self.original.tensors[name]
        if wanted.is_scaled and not value.info.is_scaled:
            value = self.layer(layers.Quantize, value, output=wanted)
        if value.name in self._names or not any(value.name in node.outputs for node in self.nodes[first:]):
            value = self.copy(value)
        self._names[value.name] = name
