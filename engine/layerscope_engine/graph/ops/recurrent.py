"""Recurrent layers over [time, batch, features], in one direction."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass

from layerscope_engine import layers
from layerscope_engine.base.errors import ShapeError
from layerscope_engine.layers.recurrent import GATES, gate_bias
from layerscope_engine.tensors import TensorInfo, shape_text

from ..node import Operation
from .movement import expand, flip, split
from .values import Value

_TANH = 4


@dataclass(frozen=True, slots=True)
class Cell:
    """The weights and the two biases of all gates, one gate after another along the first axis."""

    gates: Sequence[str]
    """An LSTM's are named as Arm NN's. A GRU's are update, reset and new; a plain RNN has one."""
    weights: Value
    recurrence: Value
    biases: Sequence[Value] = ()
    backwards: bool = False

    @property
    def units(self) -> int:
        return self.recurrence.shape[-1]

    def zeros(self, *shape: int) -> Value:
        return expand(self.weights.like(0), shape)

    def by_gate(self, value: Value) -> dict[str, Value]:
        return dict(zip(self.gates, split(value, 0, [self.units] * len(self.gates)), strict=True))

    def both_biases(self) -> Sequence[Value]:
        return self.biases or [self.zeros(self.weights.shape[0])] * 2

    def ordered(self, sequence: Value) -> Value:
        return flip(sequence, [0]) if self.backwards else sequence

    def started(self, x: Value, states: Sequence[Value | None]) -> list[Value]:
        """The first states, once all shapes are known to fit."""
        rows, batch = len(self.gates) * self.units, x.shape[1]
        filled = [state or self.zeros(batch, self.units) for state in states]
        given = [value.shape for value in (self.weights, self.recurrence, *self.both_biases(), *filled)]
        wanted = [(rows, *x.shape[2:]), (rows, self.units), (rows,), (rows,)] + [(batch, self.units)] * len(states)
        if x.rank != 3 or given != wanted:
            raise ShapeError(f"Its weights or states do not fit an input of {shape_text(x.shape)}.")
        return filled


def lstm(
    x: Value, cell: Cell, hidden: Value | None, state: Value | None, peepholes: Sequence[Value] = ()
) -> list[Value]:
    """Every output, the last one, and the last cell state. `peepholes` are the input, output and forget gates'."""
    hidden, state = cell.started(x, [hidden, state])
    sources = {"input": cell.ordered(x), "output_state_in": hidden, "cell_state_in": state}
    weights, recurrence, biases = map(cell.by_gate, (cell.weights, cell.recurrence, operator.add(*cell.both_biases())))
    for gate in GATES:
        sources[f"input_to_{gate}_weights"] = weights[gate]
        sources[f"recurrent_to_{gate}_weights"] = recurrence[gate]
        sources[gate_bias(gate)] = biases[gate]
    for gate, vector in zip(("input", "output", "forget"), peepholes, strict=False):
        sources[f"cell_to_{gate}_weights"] = vector
    infos = {name: value.info for name, value in sources.items()}
    layer = layers.UnidirectionalSequenceLstm(**infos, activation_func=_TANH, time_major=True)  # type: ignore[arg-type, call-arg]
    hidden, state, outputs = x.graph.placed(layer, [sources[name] for name in layer.source_names])
    return [cell.ordered(outputs), hidden, state]


def simple_recurrence(x: Value, cell: Cell, hidden: Value | None, kernel: str, **options: object) -> list[Value]:
    """Every output and the last one of a "gru" or an "rnn", which Arm NN has no layer for."""
    (hidden,) = cell.started(x, [hidden])
    sources = [cell.ordered(x), hidden, cell.weights, cell.recurrence, *cell.both_biases()]
    results = [TensorInfo((*x.shape[:2], cell.units), x.dtype), TensorInfo(hidden.shape, x.dtype)]
    outputs, hidden = x.graph.opaque(sources, results, Operation(kernel, {"gates": tuple(cell.gates), **options}))
    return [cell.ordered(outputs), hidden]
