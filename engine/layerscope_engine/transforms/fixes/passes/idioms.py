"""The SELECTs that spell out a function which Arm NN has: PRELU, a clamp, or an index counted from the end."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from layerscope_engine import layers
from layerscope_engine.graph import Model, Node
from layerscope_engine.graph.ops import Value
from layerscope_engine.graph.ops.elementwise import activation, binary, prelu
from layerscope_engine.graph.patterns import operation_of
from layerscope_engine.tensors import S32, S64

from ..wiring import Change
from .rewriter import Edited, Faults, Rewriter, is_static

SELECTS = ("tflite.select", "tflite.select_v2")

_PRELU = Change("Write it as PRELU", "Export the activation as PRELU or LEAKY_RELU, or as relu(x) - a × relu(-x).")
_CLAMP = Change("Write it as a maximum or a minimum", "Use maximum, minimum or clamp in place of where.")
_WRAP = Change(
    "Count negative indices from the end by arithmetic",
    "Index with a function that takes no negative indices, such as torch.index_select or an Embedding.",
)


class Idiom(NamedTuple):
    change: Change
    build: Callable[[], Value]


class _Choice(NamedTuple):
    """`low if left < right else high`. Where `is_strict` is false, equal operands choose `low` too."""

    left: Value
    right: Value
    low: Value
    high: Value
    is_strict: bool

    def mirrored(self) -> "_Choice":
        """The same choice, with its operands the other way round."""
        return _Choice(self.right, self.left, self.high, self.low, not self.is_strict)


def is_select(node: Node) -> bool:
    return node.operation is not None and node.operation.name in SELECTS and len(node.inputs) == 3


def _choice(g: Rewriter, select: Node) -> _Choice | None:
    """Reads a SELECT on an ordering, where no value is quantised and the condition has the result's rank."""
    test, chosen, other = g.index.writer(select.inputs[0]), g.of(select.inputs[1]), g.of(select.inputs[2])
    while test and operation_of(test) == "LogicalNot":
        test, chosen, other = g.index.writer(test.inputs[0]), other, chosen
    if not test or not isinstance(test.layer, layers.Comparison) or not is_static(test):
        return None
    left, right = map(g.of, test.inputs)
    result, order = select.layer.results[0], test.layer.descriptor.operation
    is_plain = result.dtype.is_float or (result.dtype in (S32, S64) and not result.is_scaled)
    if not is_plain or any(x.dtype is not result.dtype for x in (left, right, chosen, other)):
        return None
    if order in ("Equal", "NotEqual") or test.layer.output.shape != result.shape:
        return None
    if order.startswith("Greater"):
        left, right = right, left
    return _Choice(left, right, chosen, other, not order.endswith("OrEqual"))


def _number(x: Value) -> float | None:
    """Returns the one number that a constant holds, however often."""
    if not x.is_constant:
        return None
    values = x.graph.constants[x.name].read()
    return float(values.flat[0]) if np.all(values == values.flat[0]) else None


def _is_same(x: Value, y: Value) -> bool:
    return x == y or (_number(x) is not None and _number(x) == _number(y))


def _operand_beside(g: Rewriter, result: Value, operation: str, x: Value) -> Value | None:
    """Returns y, where the result is `x operation y` or `y operation x`."""
    node = g.index.writer(result.name)
    if not node or operation_of(node) != operation or x.name not in node.inputs:
        return None
    other = g.of(node.inputs[1 - node.inputs.index(x.name)])
    return other if other.dtype is x.dtype else None


def _leaky(x: Value, slope: Value) -> Value:
    number = _number(slope)
    return prelu(x, slope) if number is None else activation("LeakyReLu", x, number)


def _wrapped(index: Value, size: Value) -> Value:
    """An integer clamped between -1 and 0 is -1 just where it is negative."""
    return index - binary("Maximum", binary("Minimum", index, 0), -1) * size


def _about_zero(g: Rewriter, choice: _Choice) -> Idiom | None:
    """Recognises a choice that leaves x as it is above 0."""
    x = choice.left
    if _number(choice.right) != 0 or choice.high != x:
        return None
    if x.dtype.is_float:
        slope = _operand_beside(g, choice.low, "Mul", x)
        return Idiom(_PRELU, functools.partial(_leaky, x, slope)) if slope else None
    size = _operand_beside(g, choice.low, "Add", x)
    return Idiom(_WRAP, functools.partial(_wrapped, x, size)) if size and choice.is_strict else None


def idiom_of(g: Rewriter, node: Node) -> Idiom | None:
    """Returns the function that a node spells out, if it is a SELECT and the function is known."""
    choice = _choice(g, node) if is_select(node) and is_static(node) else None
    if not choice:
        return None
    left, right, low, high, _ = choice
    if _is_same(low, left) and _is_same(high, right):
        return Idiom(_CLAMP, functools.partial(binary, "Minimum", left, right))
    if _is_same(low, right) and _is_same(high, left):
        return Idiom(_CLAMP, functools.partial(binary, "Maximum", left, right))
    whole = node.layer.results[0].shape
    return next(filter(None, (_about_zero(g, c) for c in (choice, choice.mirrored()) if c.left.shape == whole)), None)


def selects_as_idioms(model: Model, faults: Faults) -> Edited | None:
    """Puts the function itself in the place of each SELECT that spells one out."""
    g = Rewriter(model)
    idioms = {node: idiom for node in model.nodes if (idiom := idiom_of(g, node))}
    if not idioms:
        return None
    changed = g.rewritten(lambda node: [idioms[node].build()] if node in idioms else None)
    return Edited(changed, list(dict.fromkeys(idiom.change for idiom in idioms.values())))
