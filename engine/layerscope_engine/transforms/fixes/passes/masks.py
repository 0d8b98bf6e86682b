"""Booleans as *masks*: floats that are 1 for true and 0 for false.

Arm NN can make a Boolean, but cannot choose by one or turn one into a number. So the comparisons that lead to a SELECT
or a CAST are computed again in arithmetic.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from layerscope_engine import layers
from layerscope_engine.graph import Model, ModelBuilder, Node
from layerscope_engine.graph.node import renamed
from layerscope_engine.graph.ops import Value
from layerscope_engine.graph.ops.elementwise import binary, cast, floor, unary
from layerscope_engine.graph.ops.movement import expand, reshape
from layerscope_engine.graph.ops.statistics import reduce
from layerscope_engine.graph.patterns import operation_of
from layerscope_engine.tensors import BOOL, F32, QU8, S32, S64, TensorInfo
from layerscope_engine.tensors.quantisation import Array

from ..deviation import EXACT, provided
from ..wiring import Change
from .idioms import idiom_of, is_select
from .rewriter import Edited, Faults, Rewriter, is_static

_LARGEST = float(np.finfo(np.float32).max)
_REDUCTIONS = {"tflite.reduce_any": "Max", "tflite.reduce_all": "Min"}
_BROADCAST = "tflite.broadcast_to"
_INDEXED = (layers.Gather, layers.GatherNd, layers.ReverseV2)
_MOVING = (
    layers.Reshape, layers.Transpose, layers.Permute, layers.Slice, layers.StridedSlice, layers.Tile, layers.Pad,
    layers.Concat, layers.Stack, layers.Splitter, *_INDEXED,
)  # fmt: skip
_POINTWISE = (layers.Activation, layers.ElementwiseUnary, layers.ElementwiseBinary)
_PARTIAL = {"Log": 0, "Sqrt": 0, "Rsqrt": 0, "Power": 0, "Div": 1, "Softmax": 0}
"""The operations that can make a NaN, and the operand for which 1 prevents that."""
_GUARDED_DEPTH = 4
"""How many layers before a SELECT are searched for those."""

_NO_NANS = provided("Nothing that is compared or chosen from may be NaN, even where it is not chosen.")
_NOT_BOTH_INFINITE = provided("Two values that are compared must not both be infinite.")
_SMALL_INTEGERS = provided("Integers are compared exactly up to 16,777,216.")
_BYTES = Change(
    "Take the Boolean inputs as uint8",
    "Give the model its masks as float32 or int32.",
    provided("The application gives the same bytes as before: 1 for true and 0 for false."),
)


def _operation(node: Node) -> str:
    return node.operation.name if node.operation else ""


def _is_boolean(node: Node) -> bool:
    return bool(node.outputs) and all(info.dtype is BOOL for info in node.layer.results)


def _needs_mask(g: Rewriter, node: Node, faults: Faults) -> bool:
    """Says whether a node reads a Boolean in a way that Arm NN cannot."""
    if not node.inputs or node.layer.sources[0].dtype is not BOOL or not is_static(node):
        return False
    if is_select(node):
        return len({info.dtype for info in (*node.layer.sources[1:], *node.layer.results)}) == 1 and not idiom_of(
            g, node
        )
    if isinstance(node.layer, layers.LogicalBinary):  # Only the parser lacks it.
        return node.outputs[0] in faults
    return isinstance(node.layer, layers.Cast) or _operation(node) in (*_REDUCTIONS, _BROADCAST)


def _booleans_behind(model: Model, readers: Sequence[Node]) -> set[str]:
    """Returns the Booleans that these nodes read or write, and those that they follow from."""
    found = {name for node in readers for name in node.inputs + node.outputs if model.tensors[name].dtype is BOOL}
    for node in reversed(model.nodes):
        if not found.isdisjoint(node.outputs):
            found.update(name for name in node.inputs if model.tensors[name].dtype is BOOL)
    return found


def _with_byte_inputs(model: Model, names: Sequence[str]) -> Model:
    """Declares some Boolean inputs as uint8, and makes the Booleans of those."""
    builder = ModelBuilder()
    builder.tensors, builder.constants = dict(model.tensors), dict(model.constants)
    truths = {}
    for name in names:
        shape = model.tensors[name].shape
        builder.begin(name)
        builder.tensors[name] = TensorInfo(shape, QU8, 1.0)
        zero = builder.constant(f"{name}/zero", TensorInfo((1,) * len(shape), F32), np.zeros((1,) * len(shape), "f4"))
        truths[name] = builder.add(layers.Comparison, builder.add(layers.Dequantize, name), zero, operation="Greater")
    nodes = [replace(node, rewritten=True) for node in builder.nodes]
    nodes += [node if truths.keys().isdisjoint(node.inputs) else renamed(node, truths) for node in model.nodes]
    return replace(model, nodes=tuple(nodes), tensors=builder.tensors, constants=builder.constants)


def _negated(mask: Value) -> Value:
    return mask * -1 + 1


def _is_not_negative(x: Value) -> Value:
    """Between -1 and 0, only 0 itself is not rounded down to -1. So the mask is exact, however near to 0 x lies."""
    return floor(binary("Maximum", binary("Minimum", x, 0), -1)) + 1


def _finite(x: Value) -> Value:
    """Returns finite numbers in the same order. Halving makes room for the infinities beyond all others."""
    return binary("Maximum", binary("Minimum", x * 0.5, _LARGEST), -_LARGEST)


def _values(x: Value) -> Array | None:
    return x.graph.constants[x.name].read() if x.is_constant else None


def _keeps_apart(node: Node, mask: Value) -> bool:
    """Says whether a node's results at the positions that a mask chooses follow only from its inputs at those."""
    layer = node.layer
    if isinstance(layer, layers.Softmax):
        return layer.input.rank == mask.rank and mask.shape[layer.descriptor.axis :][:1] == (1,)
    return isinstance(layer, _POINTWISE)


def _chosen(mask: Value, chosen: Value, other: Value) -> Value:
    """Chooses among floats with minima and maxima, since a product of 0 and infinity is NaN."""
    if not chosen.dtype.is_float:
        whole = cast(mask, S32)
        ones, zeros = (cast(part, chosen.dtype) for part in (whole, _negated(whole)))
        return ones * chosen + zeros * other
    signed, parts = cast(mask, chosen.dtype) - 0.5, []
    for branch, infinity in ((chosen, math.inf), (other, -math.inf)):
        values = _values(branch)
        if values is None or np.any(values != -math.inf):  # As an attention mask's is, which no maximum would take.
            parts.append(binary("Minimum", branch, signed * infinity))
    return binary("Maximum", *parts) if len(parts) == 2 else next(iter(parts), chosen)


class _Masker(Rewriter):
    """Computes a mask beside each Boolean that is `wanted`, and puts arithmetic on masks in the place of `readers`."""

    def __init__(self, model: Model, readers: Sequence[Node]) -> None:
        super().__init__(model)
        self.readers, self.wanted = set(readers), _booleans_behind(model, readers)
        self.masks: dict[str, Value] = {}
        self.deviation = EXACT
        self.replaced = 0

    def replacement(self, node: Node) -> Sequence[Value] | None:
        is_wanted = _is_boolean(node) and not self.wanted.isdisjoint(node.outputs)
        if not (is_wanted or node in self.readers) or not is_static(node) or not self._has_masks(node):
            return None
        if is_wanted:
            self.masks.update(zip(node.outputs, self._masks_of(node), strict=False))
        if node not in self.readers:
            return None
        self.replaced += 1
        result = node.layer.results[0]
        if is_wanted:
            return [binary("Greater", self.masks[node.outputs[0]], 0.5)]
        if is_select(node):
            return [self._selected(node)]
        mask = self._mask(node.inputs[0])
        if result.is_scaled:  # A CAST stores 0 and 1, whatever real values those stand for.
            return [(mask - result.offset) * result.scale]
        return [cast(cast(mask, S32) if result.dtype is S64 else mask, result.dtype)]

    def _has_masks(self, node: Node) -> bool:
        booleans = [name for name in node.inputs if self.tensors[name].dtype is BOOL]
        is_foreign = not self.original.foreign_types.keys().isdisjoint(node.inputs + node.outputs)
        return not is_foreign and all(name in self.masks or name in self.constants for name in booleans)

    def _mask(self, name: str) -> Value:
        if name not in self.masks:
            self.masks[name] = cast(self.of(name), F32)
        return self.masks[name]

    def _masks_of(self, node: Node) -> Sequence[Value]:
        """Returns a mask for each of a node's outputs, or nothing where no arithmetic gives them."""
        layer, operation = node.layer, _operation(node)
        if isinstance(layer, layers.Comparison):
            return [self._compared(layer.descriptor.operation, *map(self._number, node.inputs))]
        if not node.inputs:
            return []
        if isinstance(layer, layers.Cast) and layer.input.dtype is not BOOL:
            x = self._number(node.inputs[0])
            stored_zero = -layer.input.offset * layer.input.scale if layer.input.is_scaled else 0
            return [self._compared("NotEqual", x, x.like(stored_zero))]
        if layer.sources[0].dtype is not BOOL:
            return []
        mask, shape = self._mask(node.inputs[0]), layer.results[0].shape
        if isinstance(layer, layers.Cast):
            return [mask]
        if operation_of(node) == "LogicalNot":
            return [_negated(mask)]
        if isinstance(layer, layers.LogicalBinary):
            extreme = "Minimum" if layer.descriptor.operation == "LogicalAnd" else "Maximum"
            return [binary(extreme, mask, self._number(node.inputs[1]))]
        if is_select(node):
            return [self._selected(node)]
        if node.operation and operation in _REDUCTIONS:
            return [reshape(reduce(_REDUCTIONS[operation], mask, node.operation.options["axes"]), shape)]
        if operation == _BROADCAST:
            return [expand(mask, shape)]
        return self._moved(node) if isinstance(layer, _MOVING) else []

    def _moved(self, node: Node) -> Sequence[Value]:
        sources = [self._mask(name) if self.tensors[name].dtype is BOOL else self.of(name) for name in node.inputs]
        layer = node.layer.map_tensors(lambda info: info.with_dtype(F32) if info.dtype is BOOL else info)
        return self.placed(layer, sources)

    def _number(self, name: str) -> Value:
        """Returns an operand of a comparison in Float32."""
        if self.tensors[name].dtype is BOOL:
            return self._mask(name)
        x = self.real(self.of(name))
        if x.dtype in (S32, S64):
            self.deviation |= _SMALL_INTEGERS
        return cast(x, F32)

    def _compared(self, operation: str, x: Value, y: Value) -> Value:
        constants = [values for values in map(_values, (x, y)) if values is not None]
        if any(np.isinf(values).any() for values in constants):
            x, y = _finite(x), _finite(y)
        elif not constants:
            self.deviation |= _NOT_BOTH_INFINITE
        if operation in ("Greater", "LessOrEqual"):
            x, y = y, x
        mask = _is_not_negative(unary("Abs", x - y) * -1 if operation in ("Equal", "NotEqual") else x - y)
        return _negated(mask) if operation in ("Less", "Greater", "NotEqual") else mask

    def _selected(self, node: Node) -> Value:
        mask, result = self._mask(node.inputs[0]), node.layer.results[0]
        if _operation(node) == "tflite.select" and mask.rank == 1:  # A vector of conditions runs along the first axis.
            mask = reshape(mask, mask.shape + (1,) * (result.rank - 1))
        branches = []
        for name, is_chosen in zip(node.inputs[1:], (True, False), strict=True):
            if result.dtype is BOOL:
                branches.append(self._mask(name))
            else:
                branch = self.real(self._guarded(name, mask, is_chosen, _GUARDED_DEPTH))
                branches.append(cast(branch, S32) if branch.dtype.is_quantised else branch)
        if branches[0].dtype.is_float:
            self.deviation |= _NO_NANS
        made = expand(_chosen(mask, *branches), result.shape)
        return made if result.dtype is BOOL or result.is_scaled else cast(made, result.dtype)

    def _guarded(self, name: str, mask: Value, is_chosen: bool, depth: int) -> Value:
        """Computes a branch such as log(x) on 1 in place of x wherever it is not chosen, so that it is no NaN there."""
        node, original = self.index.writer(name), self.of(name)
        if not depth or not node or not _keeps_apart(node, mask) or not original.dtype.is_float:
            return original
        given = [self.of(source) for source in node.inputs]
        operands = [*given]
        if isinstance(node.layer, _POINTWISE):
            operands = [self._guarded(source, mask, is_chosen, depth - 1) for source in node.inputs]
        at = _PARTIAL.get(operation_of(node))
        if at is not None and not operands[at].is_constant:
            x, one = operands[at], operands[at].like(1)
            operands[at] = _chosen(mask, x, one) if is_chosen else _chosen(mask, one, x)
        if operands == given:
            return original
        return self.layer(type(node.layer), *operands, descriptor=node.layer.descriptor)


def booleans_as_masks(model: Model, faults: Faults) -> Edited | None:
    """Does without each SELECT, and each CAST or reduction of Booleans. It leaves SELECTs that are known idioms."""

    def readers_in(model: Model) -> list[Node]:
        g = Rewriter(model)
        return [node for node in model.nodes if _needs_mask(g, node, faults)]

    if not (readers := readers_in(model)):
        return None
    wanted = _booleans_behind(model, readers)
    fed = [name for name in model.inputs if name in wanted and name not in model.outputs]
    if fed:
        model = _with_byte_inputs(model, fed)
        readers = readers_in(model)
    masker = _Masker(model, readers)
    changed = masker.rewritten(masker.replacement)
    if not masker.replaced:
        return None
    advice = "Keep masks as floats of 0 and 1, and multiply or add them in place of where, masked_fill or a cast."
    change = Change("Compute the conditions as masks of 0 and 1, in arithmetic", advice, masker.deviation)
    return Edited(changed, [change, _BYTES] if fed else [change])
