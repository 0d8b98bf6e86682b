"""The pattern matcher: finds a formula that a model spells out in several layers.

A pattern is a tree of tuples, such as `("Mul", "x", ("Sigmoid", "x"))`:

- A tuple is an operation, as `operation_of` names it, and a pattern for each of its inputs.
- A name stands for any value, the same one wherever the name recurs.
- A number stands for a constant of one element with that real value.

Add, Mul, Maximum and Minimum match with their inputs in either order.
"""

import math
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from layerscope_engine import layers
from layerscope_engine.layers.elementwise import OLDER_BINARY
from layerscope_engine.tensors.quantisation import Array, decoded

from .index import Index
from .model import Model
from .node import Node

Pattern = str | float | tuple[Any, ...]

_COMMUTATIVE = ("Add", "Mul", "Maximum", "Minimum")
_TOLERANCE = 1e-6
"""How far, relatively, a constant may lie from a pattern's number: a file holds it in float32."""


@dataclass(frozen=True, slots=True)
class Match:
    """One place where a model computes a pattern."""

    values: Mapping[str, str]
    """The value that each of the pattern's names stands for."""
    nodes: tuple[Node, ...]
    """In running order. The last gives the result, and nothing outside them needs the others' outputs."""


def operation_of(node: Node) -> str:
    """Returns what an elementwise node computes, such as "Add" or "TanH", or any other node's layer type."""
    layer = node.layer
    if isinstance(layer, layers.Activation):
        return layer.descriptor.function
    if isinstance(layer, layers.ElementwiseBinary | layers.ElementwiseUnary):
        return layer.descriptor.operation
    return OLDER_BINARY.get(type(layer), layer.kind)


class Matcher:
    """Matches patterns against one model.

    Three operations in a pattern also fix parameters: "TanH" is the unscaled function, "ReLu6" is a BoundedReLu from
    0 to 6, and "RowMean" is a mean over the last axis that keeps that axis.

    Args:
        model: The model to search.
        index: The index of its nodes, where the caller has one.
        usable: The nodes that a match may contain (default: all). It may shrink between searches.
        real_values: Gives a constant's real values by name, or None for any other value. The default reads the
            model's constants; a caller that has folded further ones passes its own.
    """

    def __init__(
        self,
        model: Model,
        index: Index | None = None,
        usable: Container[Node] | None = None,
        real_values: Callable[[str], Array | None] | None = None,
    ) -> None:
        self._model = model
        self._index = index or Index(model.nodes, model.outputs)
        self._usable = self._index.position if usable is None else usable
        self._real_values = real_values or self._stored_constant

    def matches(self, pattern: tuple[Any, ...], node: Node) -> Iterator[Match]:
        """Yields each way in which a node ends a pattern, so that one layer could replace the matched ones.

        Args:
            pattern: An operation and its inputs.
            node: The node that would give the pattern's result.
        """
        if len(node.outputs) != 1:
            return
        for values, found in self._bindings(pattern, node.outputs[0], {}):
            nodes = tuple(sorted(set(found), key=self._index.position.__getitem__))
            if all(self._index.is_inside(name, nodes) for inner in nodes[:-1] for name in inner.outputs):
                yield Match(values, nodes)

    def _stored_constant(self, name: str) -> Array | None:
        weights = self._model.constants.get(name)
        return None if weights is None else decoded(weights.read(), self._model.tensors[name])

    def _is_number(self, value: str, number: float) -> bool:
        info = self._model.tensors[value]
        real = self._real_values(value) if info.is_static and info.size == 1 else None
        return real is not None and math.isclose(real.item(), number, rel_tol=_TOLERANCE)

    def _bindings(
        self, pattern: Pattern, value: str, bound: dict[str, str]
    ) -> Iterator[tuple[dict[str, str], tuple[Node, ...]]]:
        """Yields each way in which a value is computed as the pattern says: the names' values, and the nodes."""
        if isinstance(pattern, str):
            if bound.get(pattern, value) == value:
                yield bound | {pattern: value}, ()
        elif not isinstance(pattern, tuple):
            if self._is_number(value, pattern):
                yield bound, ()
        elif (node := self._index.writer(value)) and node in self._usable and _is_operation(node, pattern):
            orders = [node.inputs, node.inputs[::-1]] if pattern[0] in _COMMUTATIVE else [node.inputs]
            for inputs in orders:
                for values, nodes in self._all_bindings(pattern[1:], inputs, bound):
                    yield values, (*nodes, node)

    def _all_bindings(
        self, patterns: Sequence[Pattern], inputs: Sequence[str], bound: dict[str, str]
    ) -> Iterator[tuple[dict[str, str], tuple[Node, ...]]]:
        """Yields each way in which every input matches its pattern."""
        if not patterns:
            yield bound, ()
            return
        for partly, before in self._bindings(patterns[0], inputs[0], bound):
            for wholly, after in self._all_bindings(patterns[1:], inputs[1:], partly):
                yield wholly, (*before, *after)


def _is_operation(node: Node, pattern: tuple[Any, ...]) -> bool:
    return len(node.inputs) == len(pattern) - 1 and _exact_operation(node) == pattern[0]


def _exact_operation(node: Node) -> str | None:
    """Returns the node's name in patterns, or None where its parameters make it another function."""
    layer, name = node.layer, operation_of(node)
    if isinstance(layer, layers.Activation) and name in ("TanH", "BoundedReLu"):
        known = {("TanH", 1.0, 1.0): "TanH", ("BoundedReLu", 6.0, 0.0): "ReLu6"}
        return known.get((name, layer.descriptor.a, layer.descriptor.b))
    if isinstance(layer, layers.Mean) or (
        isinstance(layer, layers.Reduce) and layer.descriptor.reduce_operation == "Mean"
    ):
        shape = layer.input.shape
        over_rows = layer.descriptor.axis == (len(shape) - 1,) and layer.output.shape == (*shape[:-1], 1)
        return "RowMean" if over_rows else None
    return name
