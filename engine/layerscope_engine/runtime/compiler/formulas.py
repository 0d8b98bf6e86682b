"""Float formulas that exporters spell out as many small layers, and that torch has one kernel for."""

import functools
import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F

from layerscope_engine.graph import Node

from .activations import HARD_SWISH, SWISH, Finish
from .lowering import Fused, LoweringGraph
from .machine import Stage, is_float, type_name

Bound = Mapping[str, str]
"""The value that each name in a pattern stands for."""


@dataclass(frozen=True, slots=True)
class Formula:
    """A pattern, and what makes the kernel that replaces it. That gives None where the constants do not suit."""

    pattern: tuple[Any, ...]
    """Of the input "x" and of constants."""
    kernel: Callable[[Bound, LoweringGraph], Stage | None]


def _always(function: Stage) -> Callable[[Bound, LoweringGraph], Stage]:
    return lambda bound, graph: function


def _gelu(bound: Bound, graph: LoweringGraph) -> Stage:
    if not graph.machine.for_cpu:
        return functools.partial(F.gelu, approximate="tanh")
    # The same function by way of the sigmoid, which takes a CPU a fifth of the time of tanh.
    slope = torch.tensor(math.sqrt(8 / math.pi))
    curve = 0.044715 * float(slope)
    return lambda x: torch.addcmul(slope, x, x, value=curve).mul_(x).sigmoid_().mul_(x)


def _layer_norm(bound: Bound, graph: LoweringGraph) -> Stage | None:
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
)
_GATED = ("Mul", "x", ("ReLu6", ("Add", "x", 3.0)))
GATES = {
    Formula(("Mul", "x", ("Sigmoid", "x")), _always(F.silu)): SWISH,
    Formula(("Div", _GATED, 6.0), _always(F.hardswish)): HARD_SWISH,
    Formula(("Mul", _GATED, 1 / 6), _always(F.hardswish)): HARD_SWISH,
}
"""The formulas that can also finish a convolution's kernel, each with that finish."""


def formula(node: Node, graph: LoweringGraph) -> Fused | None:
    """Lowers the first of the `FORMULAS` that ends at this node."""
    return _lowered(node, graph, FORMULAS)


def gate(node: Node, graph: LoweringGraph) -> Fused | None:
    """Lowers one of the `GATES` that no convolution has taken."""
    return _lowered(node, graph, GATES)


def gate_after(value: str, graph: LoweringGraph) -> tuple[tuple[Node, ...], Finish] | None:
    """Finds one of the `GATES` that is all that reads a value, and returns its nodes with its finish."""
    readers = graph.readers(value)
    if len(readers) != 2 or readers[-1] not in graph.free:
        return None
    for end in filter(None, (readers[-1], graph.follower(readers[-1]))):
        for each, finish in GATES.items():
            fused = _lowered(end, graph, [each])
            if fused and fused.inputs == (value,) and graph.is_inside(value, fused.nodes):
                return fused.nodes, finish
    return None


def _lowered(node: Node, graph: LoweringGraph, formulas: Iterable[Formula]) -> Fused | None:
    if len(node.outputs) != 1 or not is_float(result := node.layer.results[0]):
        return None
    matcher = graph.matcher()
    for each in formulas:
        for match in matcher.matches(each.pattern, node):
            source = match.values["x"]
            same_type = all(
                info.dtype is result.dtype for inner in match.nodes for info in inner.layer.tensors.values()
            )
            if same_type and graph.info(source).shape == result.shape and (kernel := each.kernel(match.values, graph)):
                return Fused(match.nodes, (source,), kernel, type_name(graph.machine.held(result)))
    return None
