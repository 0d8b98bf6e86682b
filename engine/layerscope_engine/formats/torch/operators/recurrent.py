"""nn.LSTM, nn.GRU and nn.RNN: a layer for each level and direction."""

from collections.abc import Sequence

from layerscope_engine.graph.ops import Inexpressible, Value
from layerscope_engine.graph.ops.movement import concat, select, stack, swap
from layerscope_engine.graph.ops.recurrent import Cell, lstm, simple_recurrence

from .table import Call, handles

_GATES = {
    "lstm": ("input", "forget", "cell", "output"), "gru": ("reset", "update", "new"), "rnn_tanh": ("new",),
    "rnn_relu": ("new",),
}  # fmt: skip


def _one_pass(name: str, x: Value, cell: Cell, states: Sequence[Value]) -> list[Value]:
    if name == "lstm":
        return lstm(x, cell, states[0], states[1])
    if name == "gru":
        return simple_recurrence(x, cell, states[0], "gru", reset_last=True)
    return simple_recurrence(x, cell, states[0], "rnn", relu=name == "rnn_relu")


@handles(*_GATES)
def recurrence(
    x: Value,
    first: Value | Sequence[Value],
    parameters: Sequence[Value],
    has_biases: bool,
    levels: int,
    dropout: float,
    training: bool,
    both_ways: bool,
    batch_first: bool,
    *,
    call: Call,
) -> list[Value]:
    count, directions = 4 if has_biases else 2, 1 + both_ways
    if len(parameters) != count * levels * directions or (training and dropout):
        raise Inexpressible("It has projections, or drops values at random.")
    x, last = swap(x, 0, 1) if batch_first else x, []
    for level in range(levels):
        passes = []
        for at in range(level * directions, (level + 1) * directions):
            weights, recurrent, *biases = parameters[at * count : (at + 1) * count]
            cell = Cell(_GATES[call.name], weights, recurrent, biases, backwards=bool(at % directions))
            states = [select(state, 0, at) for state in ([first] if isinstance(first, Value) else first)]
            passes.append(_one_pass(call.name, x, cell, states))
        x = concat([outputs for outputs, *_ in passes], 2)
        last += [states for _, *states in passes]
    return [swap(x, 0, 1) if batch_first else x, *(stack(states, 0) for states in zip(*last, strict=True))]
