"""Float formulas that exporters spell out as many small layers, and that torch has one kernel for."""

import functools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F

from layerscope_engine import layers
from layerscope_engine.graph import Node

from .graph import Fused, Graph, operation
from .machine import Stage, is_float, type_name

Pattern = str | float | tuple[Any, ...]
"""A name stands for any value, the same wherever it recurs; a number for that scalar constant; a tuple for an
operation and its inputs. Add and Mul match either way round."""
Bound = dict[str, str]


@dataclass(frozen=True, slots=True)
class Formula:
    pattern: tuple[Any, ...]
    """Of the input "x" and of constants."""
    kernel: Callable[[Bound, Graph], Stage | None]


def _always(function: Stage) -> Callable[[Bound, Graph], Stage]:
    return lambda bound, graph: function


def _gelu(bound: Bound, graph: Graph) -> Stage:
    if not graph.machine.for_cpu:
        return functools.partial(F.gelu, approximate="tanh")
    # The same function by way of the sigmoid, which takes a CPU a fifth of the time of tanh.
    return lambda x: torch.add(x, x.pow(3), alpha=0.044715).mul_(math.sqrt(8 / math.pi)).sigmoid_().mul_(x)


def _layer_norm(bound: Bound, graph: Graph) -> Stage | None:
    source = graph.info(bound["x"])
    constants = {
        role: values for role, name in bound.items() if role != "x" and (values := graph.real(name)) is not None
    }
    if len(constants) != len(bound) - 1 or (epsilon := constants.pop("epsilon")).numel() != 1:
        return None
    width = source.shape[-1]
    if any(values.numel() != width or values.shape[-1:] != (width,) for values in constants.values()):
        return None
    held = {
        role: values.flatten().to(graph.machine.device, graph.machine.held(source))
        for role, values in constants.items()
    }
    return functools.partial(F.layer_norm, normalized_shape=(width,), eps=epsilon.item(), **held)


_MEAN = ("RowMean", "x")
_CENTRED = ("Sub", "x", _MEAN)
_GAIN = ("Mul", ("Rsqrt", ("Add", ("RowMean", ("SqDiff", "x", _MEAN)), "epsilon")), "weight")
_SQUARES = [("Power", _CENTRED, 2.0), ("Mul", _CENTRED, _CENTRED), ("Square", _CENTRED)]
_STANDARDISED = [("Div", _CENTRED, ("Sqrt", ("Add", ("RowMean", square), "epsilon"))) for square in _SQUARES]
_GATE = ("Add", ("TanH", ("Mul", ("Add", "x", ("Mul", ("Power", "x", 3.0), 0.044715)), math.sqrt(2 / math.pi))), 1.0)

FORMULAS = (
    Formula(("Add", ("Mul", "x", _GAIN), ("Sub", "bias", ("Mul", _MEAN, _GAIN))), _layer_norm),
    *[Formula(("Add", ("Mul", standardised, "weight"), "bias"), _layer_norm) for standardised in _STANDARDISED],
    Formula(("Mul", ("Mul", "x", 0.5), _GATE), _gelu),
    Formula(("Mul", "x", ("Mul", _GATE, 0.5)), _gelu),
    Formula(("Mul", "x", ("Sigmoid", "x")), _always(F.silu)),
    Formula(("Div", ("Mul", "x", ("ReLu6", ("Add", "x", 3.0))), 6.0), _always(F.hardswish)),
    Formula(("Mul", ("Mul", "x", ("ReLu6", ("Add", "x", 3.0))), 1 / 6), _always(F.hardswish)),
)


def formula(node: Node, graph: Graph) -> Fused | None:
    if len(node.outputs) != 1 or not is_float(result := node.layer.results[0]):
        return None
    for each in FORMULAS:
        for bound, found in _matches(each.pattern, node.outputs[0], graph, {}):
            nodes = tuple(sorted(set(found), key=graph.position.__getitem__))
            same_type = all(info.dtype is result.dtype for inner in nodes for info in inner.layer.tensors.values())
            closed = all(graph.is_inside(inner.outputs[0], nodes) for inner in nodes[:-1])
            fits = same_type and closed and graph.info(bound["x"]).shape == result.shape
            if fits and (kernel := each.kernel(bound, graph)):
                return Fused(nodes, (bound["x"],), kernel, type_name(graph.machine.held(result)))
    return None


def _name(node: Node) -> str:
    """The node's operation, told apart by the parameters that the formulas depend on."""
    layer, name = node.layer, operation(node)
    if isinstance(layer, layers.Activation) and name in ("TanH", "BoundedReLu"):
        known = {("TanH", 1.0, 1.0): "TanH", ("BoundedReLu", 6.0, 0.0): "ReLu6"}
        return known.get((name, layer.descriptor.a, layer.descriptor.b), "")
    if isinstance(layer, layers.Mean) or (
        isinstance(layer, layers.Reduce) and layer.descriptor.reduce_operation == "Mean"
    ):
        shape = layer.input.shape
        return (
            "RowMean" if layer.descriptor.axis == (len(shape) - 1,) and layer.output.shape == (*shape[:-1], 1) else ""
        )
    return name


def _matches(pattern: Pattern, value: str, graph: Graph, bound: Bound) -> Iterator[tuple[Bound, tuple[Node, ...]]]:
    """Each way in which the value is computed as the pattern says: the values that its names take, and the nodes."""
    if isinstance(pattern, str):
        if bound.get(pattern, value) == value:
            yield bound | {pattern: value}, ()
    elif not isinstance(pattern, tuple):
        scalar = graph.real(value) if graph.info(value).size == 1 else None
        if scalar is not None and torch.allclose(scalar, torch.tensor(pattern), rtol=1e-6, atol=0):
            yield bound, ()
    elif (node := graph.writer(value)) and _name(node) == pattern[0]:
        if len(node.inputs) == 1:
            for inner, nodes in _matches(pattern[1], node.inputs[0], graph, bound):
                yield inner, (*nodes, node)
            return
        for first, second in [node.inputs, node.inputs[::-1]] if pattern[0] in ("Add", "Mul") else [node.inputs]:
            for partly, before in _matches(pattern[1], first, graph, bound):
                for wholly, after in _matches(pattern[2], second, graph, partly):
                    yield wholly, (*before, *after, node)
