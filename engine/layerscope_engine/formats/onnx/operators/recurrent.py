"""LSTM, GRU and RNN."""

from collections.abc import Sequence

from layerscope_engine.graph.ops import Inexpressible, Value
from layerscope_engine.graph.ops.movement import chunks, select, stack, swap, transpose
from layerscope_engine.graph.ops.recurrent import Cell, lstm, simple_recurrence

from .table import Operator, handles, ints

_GATES = {"LSTM": ("input", "output", "forget", "cell"), "GRU": ("update", "reset", "new"), "RNN": ("new",)}
_ACTIVATIONS = {"LSTM": [["sigmoid", "tanh", "tanh"]], "GRU": [["sigmoid", "tanh"]], "RNN": [["tanh"], ["relu"]]}
_BACKWARDS = {"forward": [False], "reverse": [True], "bidirectional": [False, True]}


def _activations(kind: str, given: Sequence[str], direction: int) -> list[str]:
    usual = _ACTIVATIONS[kind]
    count = len(usual[0])
    chosen = [name.lower() for name in given[direction * count : (direction + 1) * count]] or usual[0]
    if chosen not in usual:
        raise Inexpressible(f"Its activations are {', '.join(given)}.")
    return chosen


@handles(*_GATES)
def recurrence(
    x: Value,
    weights: Value,
    recurrent: Value,
    biases: Value | None = None,
    lengths: Value | None = None,
    hidden: Value | None = None,
    state: Value | None = None,
    peepholes: Value | None = None,
    *,
    op: Operator,
    direction: str = "forward",
    activations: Sequence[str] = (),
    activation_alpha: Sequence[float] = (),
    activation_beta: Sequence[float] = (),
    hidden_size: int = 0,
    layout: int = 0,
    linear_before_reset: int = 0,
    input_forget: int = 0,
) -> list[Value]:
    kind, passes = op.node.op_type, []
    if layout:
        x, hidden, state = swap(x, 0, 1), hidden and swap(hidden, 0, 1), state and swap(state, 0, 1)
    if input_forget or any(length != x.shape[0] for length in ints(lengths)):
        raise Inexpressible("Its gates are coupled, or its sequences differ in length.")
    for at, backwards in enumerate(_BACKWARDS[direction]):
        bias, first, memory, peeps = (v and select(v, 0, at) for v in (biases, hidden, state, peepholes))
        halves = chunks(bias, 0, bias.size // 2) if bias else ()
        cell = Cell(_GATES[kind], select(weights, 0, at), select(recurrent, 0, at), halves, backwards)
        relu = _activations(kind, activations, at) == ["relu"]
        if kind == "LSTM":
            passes.append(lstm(x, cell, first, memory, chunks(peeps, 0, cell.units) if peeps else ()))
        elif kind == "GRU":
            passes.append(simple_recurrence(x, cell, first, "gru", reset_last=bool(linear_before_reset)))
        else:
            passes.append(simple_recurrence(x, cell, first, "rnn", relu=relu))
    sequences, *states = zip(*passes, strict=True)
    outputs = stack(sequences, 1)
    return [transpose(outputs, (2, 0, 1, 3)) if layout else outputs, *(stack(last, layout) for last in states)]
