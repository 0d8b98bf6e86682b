"""The layout pass: puts the channels of every image last, with a Transpose only where it cannot cancel.

Each value is *held* in some order of its axes. A Transpose or a Reshape only changes how a held value is read. Most
other layers work in whatever order their operands come. Values move only when a layer needs another order.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from layerscope_engine import layers
from layerscope_engine.graph import Model, ModelBuilder, Node
from layerscope_engine.graph.derived import Derived
from layerscope_engine.graph.edits import without_unused_values
from layerscope_engine.graph.index import live_nodes
from layerscope_engine.graph.node import renamed, with_tensors
from layerscope_engine.layers.shapes import axis_index
from layerscope_engine.tensors import Shape, TensorInfo, same_encoding

from .orders import Order, channels_at_the_end, in_memory, permuted, runs_of, through_reshape, unchanged
from .reordering import Fields, data_count, fields_in, has_channels_first, image_fields

_RESHAPES = layers.Reshape | layers.MemCopy | layers.MemImport | layers.Debug
_MOST_AXES = 4
"""Of a Transpose that every backend takes."""

REORDERED = "/reordered"
"""Ends the name of a value whose axes are in another order than in the source."""


class _Held(NamedTuple):
    """A value's memory: that of `name`, whatever shape it has there."""

    name: str
    order: Order


def with_channels_last(model: Model, *, ends_too: bool = False) -> Model:
    """Returns the model with no layer that takes its channels first.

    Args:
        model: A model whose tensors all have fixed shapes.
        ends_too: Whether its inputs and outputs of four dimensions get their channels last as well.
    """
    return _Layout(model, ends_too).result()


def _reordered(info: TensorInfo, order: Order) -> TensorInfo:
    if order == unchanged(info.rank):
        return info
    axis = None if info.quantization_dim is None else order.index(info.quantization_dim)
    return info.replace(shape=permuted(info.shape, order), quantization_dim=axis)


class _Layout:
    def __init__(self, model: Model, ends_too: bool) -> None:
        self.model, self.ends_too, self.builder = model, ends_too, ModelBuilder()
        self.held: dict[str, _Held] = {}
        self.copies: dict[tuple[str, Order], str] = {}
        """What stands for each of the model's values in each order that was needed."""

    def result(self) -> Model:
        builder, model = self.builder, self.model
        for name in model.inputs:
            order = self._order_at_end(name)
            self.held[name] = _Held(builder.input(name, _reordered(model.tensors[name], order)), order)
        reserved = [name for name in model.outputs if name not in builder.tensors]
        builder.tensors |= {name: model.tensors[name] for name in reserved}
        for node in model.nodes:
            builder.begin(node.name, node.operator, node.operator_type)
            if not self._read_otherwise(node):
                self._add(node)
        names: dict[str, str] = {}
        for name in dict.fromkeys(reserved):
            names[self._output(name, names)] = name
        tensors = builder.tensors | {name: builder.tensors[value] for value, name in names.items()}
        nodes = live_nodes([renamed(node, names) for node in builder.nodes], model.outputs)
        return without_unused_values(replace(model, nodes=tuple(nodes), tensors=tensors, constants=builder.constants))

    def _order_at_end(self, name: str) -> Order:
        rank = self.model.tensors[name].rank
        return channels_at_the_end(rank) if self.ends_too and rank == 4 else unchanged(rank)

    def _output(self, name: str, taken: dict[str, str]) -> str:
        """Returns a value that can take an output's name. An input, a constant or another output needs a copy."""
        self.builder.begin(name)
        value = self._in_order(name, self._order_at_end(name))
        if value in taken or value in self.builder.inputs or value in self.builder.constants:
            return self.builder.add(layers.Reshape, value, target_shape=self.builder.tensors[value].shape)
        return value

    # Layers.

    def _read_otherwise(self, node: Node) -> bool:
        """Takes in a Reshape or a Transpose without adding a layer."""
        layer = node.layer
        if not isinstance(layer, _RESHAPES | layers.Transpose | layers.Permute):
            return False
        (source,), (result,) = node.inputs, node.outputs
        if not same_encoding(layer.input, layer.output) or layer.input.scales or not layer.input.size:
            return False
        own = unchanged(layer.input.rank)
        held = self.held.get(source) or _Held(self._in_order(source, own), own)
        if isinstance(layer, _RESHAPES):
            order = through_reshape(layer.input.shape, held.order, layer.output.shape)
            if order is None:
                held = _Held(self._memory(source, own), unchanged(layer.output.rank))
            self.held[result] = held if order is None else _Held(held.name, order)
        else:
            mappings = layer.descriptor.dim_mappings
            is_permute = isinstance(layer, layers.Permute)
            order = tuple([mappings[axis] if is_permute else mappings.index(axis) for axis in held.order])
            self.held[result] = _Held(held.name, order)
        return True

    def _add(self, node: Node) -> None:
        order, fields = self._choice(node)
        count = data_count(node) if order else 0
        orders = [order if n < count else unchanged(self.model.tensors[v].rank) for n, v in enumerate(node.inputs)]
        inputs = [self._in_order(value, wanted) for value, wanted in zip(node.inputs, orders, strict=True)]
        layer = node.layer
        if order:
            results = [_reordered(info, order) for info in layer.results]
            layer = with_tensors(layer, [self.builder.tensors[value] for value in inputs], results, **fields)
        hints = [name + REORDERED if order else name for name in node.outputs]
        made = self.builder.node(layer, inputs, hints, operation=node.operation)
        for name, value in zip(node.outputs, made, strict=True):
            self.held[name] = _Held(value, order or unchanged(self.model.tensors[name].rank))

    def _choice(self, node: Node) -> tuple[Order, Fields]:
        """Returns the order in which a node moves the fewest values, or () for the model's own; and its new fields."""
        layer = node.layer
        if has_channels_first(node):
            order = channels_at_the_end(layer.results[0].rank)
            return order, image_fields(node, order)
        operands = [name for name in node.inputs[: data_count(node)] if name in self.held]
        if not operands:
            return (), {}
        own = unchanged(self.model.tensors[operands[0]].rank)
        orders = [*(self.held[name].order for name in operands), own]
        if isinstance(layer, layers.Softmax | layers.LogSoftmax) and own:
            last = axis_index(layer.descriptor.axis, len(own))
            orders = [(*(axis for axis in order if axis != last), last) for order in orders]
        options = {order: {} if order == own else fields_in(node, order) for order in orders}
        possible = {order: fields for order, fields in options.items() if fields is not None}
        best = min(possible, key=lambda order: self._cost(operands, order), default=own)
        return ((), {}) if best == own else (best, possible[best])

    def _cost(self, operands: list[str], order: Order) -> tuple[int, int]:
        """Returns how many values a Transpose would have to move, and then how many a Reshape would."""
        moved = reshaped = 0
        for name in operands:
            info, held = self.model.tensors[name], self.held[name]
            if info.rank != len(order) or (name, order) in self.copies:
                continue
            if in_memory(info.shape, held.order) != in_memory(info.shape, order):
                moved += info.size
            elif self.builder.tensors[held.name].shape != permuted(info.shape, order):
                reshaped += info.size
        return moved, reshaped

    # Values.

    def _in_order(self, name: str, order: Order) -> str:
        """Returns a value of the new model that is one of the old, held in an order."""
        if (name, order) not in self.copies:
            info = _reordered(self.model.tensors[name], order)
            if name in self.held:
                self.copies[name, order] = self._reshape(self._memory(name, order), info.shape)
            else:
                weights = self.model.constants[name]
                if order != unchanged(info.rank):
                    weights = Derived(np.transpose, (weights,), info, (order,))
                self.copies[name, order] = self.builder.constant(name, info, weights)
        return self.copies[name, order]

    def _memory(self, name: str, order: Order) -> str:
        """Like `_in_order`, but in any shape."""
        shape, held = self.model.tensors[name].shape, self.held[name]
        now, wanted = in_memory(shape, held.order), in_memory(shape, order)
        if (name, order) in self.copies or now == wanted:
            return self.copies.get((name, order), held.name)
        if len(shape) <= _MOST_AXES:
            return self._transpose(held.name, permuted(shape, held.order), tuple(map(held.order.index, order)))
        runs = runs_of(tuple(map(now.index, wanted)))
        sizes = {run: math.prod(shape[now[axis]] for axis in run) for run in runs}
        lying, value = sorted(runs), held.name
        if len(runs) <= _MOST_AXES:
            return self._transpose(value, tuple([sizes[run] for run in lying]), tuple(map(lying.index, runs)))
        for run in runs:  # Each goes to the end in its turn.
            at = lying.index(run)
            before, after = (math.prod(map(sizes.__getitem__, side)) for side in (lying[:at], lying[at + 1 :]))
            if after > 1:
                value = self._transpose(value, (before, sizes[run], after), (0, 2, 1))
            lying.append(lying.pop(at))
        return value

    def _reshape(self, value: str, shape: Shape) -> str:
        builder, info = self.builder, self.builder.tensors[value]
        if value in builder.constants and info.shape != shape:
            info = info.replace(shape=shape)
            return builder.constant(value, info, Derived(np.asarray, (builder.constants[value],), info))
        return builder.reshape(value, shape)

    def _transpose(self, value: str, shape: Shape, order: Order) -> str:
        builder, value = self.builder, self._reshape(value, shape)
        if value in builder.constants:
            info = _reordered(builder.tensors[value], order)
            return builder.constant(value, info, Derived(np.transpose, (builder.constants[value],), info, (order,)))
        return builder.transpose(value, order)
