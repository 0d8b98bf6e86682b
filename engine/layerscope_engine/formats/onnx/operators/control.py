"""Branches, loops and sequences. With fixed shapes, most can be written out."""

import itertools
from collections.abc import Sequence
from typing import Any

from onnx import GraphProto

from layerscope_engine.base.errors import ShapeError
from layerscope_engine.graph.ops import Inexpressible, Value, movement
from layerscope_engine.graph.ops.elementwise import where
from layerscope_engine.tensors import BOOL, S64

from .table import Held, Number, Operator, handles, ints, number

MAX_TURNS = 4096

handles("SequenceEmpty")(lambda dtype=1: [[]])
handles("SequenceConstruct")(lambda *parts: [list(parts)])
handles("SequenceAt")(lambda parts, at: parts[number(at)])
handles("SequenceLength")(lambda parts, op: op.graph.array(len(parts), S64))
handles("ConcatFromSequence")(
    lambda parts, axis, new_axis=0: (movement.stack if new_axis else movement.concat)(parts, axis)
)
handles("Optional", "OptionalGetElement", takes_any=True)(lambda held=None, type=None: [held])


@handles("SequenceInsert")
def insert(parts: list[Value], part: Value, position: Number = None) -> list[Held]:
    at = number(position, len(parts))
    return [[*parts[:at], part, *parts[at:]]]


@handles("SequenceErase")
def erase(parts: list[Value], position: Number = None) -> list[Held]:
    at = range(len(parts))[number(position, -1)]
    return [parts[:at] + parts[at + 1 :]]


@handles("SplitToSequence")
def split(x: Value, sizes: Value | None = None, *, axis: int = 0, keepdims: int = 1) -> list[Held]:
    if sizes:
        return [movement.split(x, axis, ints(sizes)) if sizes.rank else movement.chunks(x, axis, number(sizes))]
    return [[part if keepdims else movement.squeeze(part, [axis]) for part in movement.chunks(x, axis, 1)]]


def _tensors(held: Sequence[Held]) -> list[Value]:
    tensors = [value for value in held if isinstance(value, Value) and value.info.is_static]
    if len(tensors) < len(held):
        raise Inexpressible("It passes on a value whose shape is only known when the model runs.")
    return tensors


@handles("If")
def branch(condition: Value, *, op: Operator, then_branch: GraphProto, else_branch: GraphProto) -> Sequence[Held]:
    """Where the condition depends on the data, both branches are computed and one's results are chosen."""
    if condition.is_constant:
        return op.lowering.subgraph(then_branch if number(condition) else else_branch, op.scope)
    fitting, errors = [], []
    for body in (then_branch, else_branch):
        try:
            fitting.append(_tensors(op.lowering.subgraph(body, op.scope)))
        except ShapeError as error:
            errors.append(error)
    if not fitting:
        raise errors[0]
    if errors:
        op.graph.notes.append("Only one branch of an If fits these input shapes, so that one is always taken.")
    pairs = list(zip(fitting[0], fitting[-1], strict=True))
    if any(first.shape != second.shape for first, second in pairs):
        raise Inexpressible("Its branches give different shapes.")
    return [where(movement.reshape(condition, ()), first, second) for first, second in pairs]


@handles("Loop")
def loop(limit: Value | None, going: Value | None, *carried: Held, op: Operator, body: GraphProto) -> list[Held]:
    """Without a first condition, the body's is ignored."""
    state, true, turns = list(carried), op.graph.array(True, BOOL), list[list[Value]]()
    for turn in itertools.count():
        if (limit and turn >= number(limit)) or not number(going, True):
            break
        if turn == MAX_TURNS:
            raise Inexpressible(f"It turns more than {MAX_TURNS:,} times.")
        again, *made = op.lowering.subgraph(body, op.scope, [op.graph.array(turn, S64), going or true, *state])
        going, state = going and _tensors([again])[0], made[: len(state)]
        turns.append(_tensors(made[len(state) :]))
    return [*state, *(movement.stack(parts, 0) for parts in zip(*turns, strict=True))]


@handles("Scan")
def scan(*inputs: Value, op: Operator, body: GraphProto, num_scan_inputs: int, **ways: Any) -> list[Value]:
    def way(name: str, at: int) -> int:
        return int(ways[f"scan_{name}"][at]) if f"scan_{name}" in ways else 0

    if op.opset < 9:
        raise Inexpressible("It scans in batches, as in opset 8.")
    state, scanned, turns = list(inputs[:-num_scan_inputs]), [], []
    for at, value in enumerate(inputs[-num_scan_inputs:]):
        axis = way("input_axes", at)
        if value.shape[axis] > MAX_TURNS:
            raise Inexpressible(f"It turns more than {MAX_TURNS:,} times.")
        parts = [movement.select(value, axis, index) for index in range(value.shape[axis])]
        scanned.append(parts[::-1] if way("input_directions", at) else parts)
    for elements in zip(*scanned, strict=True):
        made = _tensors(op.lowering.subgraph(body, op.scope, [*state, *elements]))
        state = made[: len(state)]
        turns.append(made[len(state) :])
    return state + [
        movement.stack(parts[::-1] if way("output_directions", at) else parts, way("output_axes", at))
        for at, parts in enumerate(zip(*turns, strict=True))
    ]
