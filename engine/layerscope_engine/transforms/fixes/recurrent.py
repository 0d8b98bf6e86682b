"""Rewrites that unroll a recurrent layer in time, into matrix products and arithmetic in Float32."""

from collections.abc import Callable, Sequence

import numpy as np

from layerscope_engine import layers
from layerscope_engine.base.errors import LayerscopeError
from layerscope_engine.layers import StandIn
from layerscope_engine.layers.recurrent import GATES, gate_bias
from layerscope_engine.tensors import F32, TensorInfo
from layerscope_engine.tensors.quantisation import Array

from .deviation import Deviation, provided, rounding
from .terms import Term
from .weights import cut
from .wiring import Change, Step, Wiring, rewrite

MAX_STEPS = 4096

AnyLstm = layers.Lstm | layers.UnidirectionalSequenceLstm

_ACTIVATIONS: dict[int, Callable[[Term], Term]] = {
    0: lambda x: x,
    1: lambda x: x.through(layers.Activation, function="ReLu"),
    2: lambda x: _clipped(x, 1),
    3: lambda x: x.through(layers.Activation, function="BoundedReLu", a=6),
    4: Term.tanh,
    6: lambda x: _sigmoid(x),
}
"""By Android's codes, which an LSTM's descriptor holds."""
_LAYER_NORM_EPSILON = 1e-30
_INTEGER_GATE_LIMIT = 8.0
"""An integer LSTM sums each gate in 16 bits, so the input's share saturates here before the state's is added."""


def _sigmoid(x: Term) -> Term:
    return x.through(layers.Activation, function="Sigmoid")


def _clipped(x: Term, limit: float) -> Term:
    return x.at_most(limit).at_least(-limit) if limit > 0 else x


def _shaped(x: Term, *shape: int) -> Term:
    return Term(x.wiring, x.wiring.reshape(x.value, shape))


def _product(x: Term, weights: str, biases: str | None = None) -> Term:
    """Returns `x @ weights.T + biases`."""
    w = x.wiring
    is_constant = w.is_weight(weights)
    made = w.add(
        layers.FullyConnected, x.value, weights, biases, transpose_weight_matrix=True, constant_weights=is_constant
    )
    return Term(w, made)


def _rows(x: Term, start: int, count: int) -> Term:
    rows, width = x.wiring.tensors[x.value].shape
    return x if count == rows else x.through(layers.Slice, begin=(start, 0), size=(count, width))


def _columns(x: Term, part: int, parts: int) -> Term:
    """Returns one gate's columns. A Splitter's parts would be sub-tensors, which some kernels of CpuAcc misread."""
    rows, width = x.wiring.tensors[x.value].shape
    return x if parts == 1 else x.through(layers.Slice, begin=(0, part * width // parts), size=(rows, width // parts))


def _in_time(outputs: Sequence[Term]) -> Term:
    """Joins each step's [batch, units] into [time, batch, units]."""
    w = outputs[0].wiring
    values = [output.value for output in outputs]
    joined = Term(w, w.add(layers.Concat, values, concat_axis=0)) if len(values) > 1 else outputs[0]
    return _shaped(joined, len(values), *w.tensors[values[0]].shape)


def _steps_of(x: Term) -> tuple[Term, int, int]:
    """Returns a sequence of [time, batch, features] as rows, with its time and its batch."""
    time, batch, features = x.wiring.tensors[x.value].shape
    if not 0 < time <= MAX_STEPS:
        raise LayerscopeError(f"It takes {time:,} steps, and at most {MAX_STEPS:,} are unrolled.")
    return _shaped(x, time * batch, features), time, batch


def _unrolled(w: Wiring, results: Sequence[Term]) -> Step:
    """A result that is there twice, as the last output and the state can be, needs a layer of its own each time."""
    values: list[str] = []
    for result in results:
        is_taken, shape = result.value in values, w.tensors[result.value].shape
        values.append(w.add(layers.Reshape, result.value, target_shape=shape) if is_taken else result.value)
    advice = "Export the recurrent layer unrolled, such as with unroll=True on a Keras RNN."
    if not (stored := w.layer.results[-1]).is_scaled:
        return w.done(values, Change("Unroll it in time", advice, rounding(*w.layer.results)))
    caveat = provided("This holds for one step from the same state. Over many, the differences can add up.")
    return w.done(values, Change("Unroll it in time, in Float32", advice, Deviation(2 * stored.scale) | caveat))


@rewrite("rnn", "gru")
def unrolled_recurrence(w: Wiring, layer: StandIn) -> Step:
    sequence, hidden = (Term.of(w, name) for name in w.inputs[:2])
    weights, recurrence, bias, recurrent_bias = map(w.real, w.inputs[2:])
    rows, time, batch = _steps_of(sequence)
    from_input, outputs = _product(rows, weights, bias), []
    step = (
        _gru_step(w, recurrence, recurrent_bias) if w.operation == "gru" else _rnn_step(w, recurrence, recurrent_bias)
    )
    for moment in range(time):
        hidden = step(_rows(from_input, moment * batch, batch), hidden)
        outputs.append(hidden)
    return _unrolled(w, [_in_time(outputs), hidden])


def _rnn_step(w: Wiring, recurrence: str, bias: str) -> Callable[[Term, Term], Term]:
    activate = _ACTIVATIONS[1 if w.options["relu"] else 4]
    return lambda given, last: activate(given + _product(last, recurrence, bias))


def _gru_step(w: Wiring, recurrence: str, bias: str) -> Callable[[Term, Term], Term]:
    """With `reset_last`, the reset gate scales the recurrent product; otherwise the state that enters it."""
    update, reset, new = map(w.options["gates"].index, ("update", "reset", "new"))
    units = w.tensors[recurrence].shape[1]

    def of_new_gate(value: str) -> str:
        info = w.tensors[value]
        return w.derive(value, info.replace(shape=(units, *info.shape[1:])), cut, 0, new * units, (new + 1) * units)

    new_weights, new_bias = of_new_gate(recurrence), of_new_gate(bias)

    def step(given: Term, last: Term) -> Term:
        inner = _product(last, recurrence, bias)
        gates = _sigmoid(given + inner)
        admitted = _columns(gates, reset, 3)
        if w.options["reset_last"]:
            recalled = admitted * _columns(inner, new, 3)
        else:
            recalled = _product(admitted * last, new_weights, new_bias)
        candidate = (_columns(given, new, 3) + recalled).tanh()
        return candidate + _columns(gates, update, 3) * (last - candidate)

    return step


def cell_limit(layer: AnyLstm) -> float:
    """Returns what an LSTM clips its cell state to, or 0 for nothing. An integer state also ends with its range."""
    state, clip = layer.cell_state_in, layer.descriptor.clipping_thres_cell
    if not state.is_scaled:
        return clip
    largest = state.dtype.limits[1] * state.scale
    return min(clip, largest) if clip > 0 else largest


class _LstmCell:
    """An LSTM's weights as the values of a chain, with those of all gates stacked, and one step with them."""

    def __init__(self, w: Wiring, layer: AnyLstm) -> None:
        self.w, self.options = w, layer.descriptor
        self.limit, self.output = cell_limit(layer), layer.output
        self.gates = GATES[1:] if self.options.cifg_enabled else GATES
        self.input_weights = self._stacked([f"input_to_{gate}_weights" for gate in self.gates])
        self.recurrent_weights = self._stacked([f"recurrent_to_{gate}_weights" for gate in self.gates])
        self.biases = None if self.options.layer_norm_enabled else self._stacked(list(map(gate_bias, self.gates)))
        self._vectors: dict[str, Term] = {}

    def _real(self, name: str) -> str:
        if name not in self.w.tensors:
            raise LayerscopeError(f"The LSTM lacks its {name}.")
        return self.w.real(name)

    def _stacked(self, names: Sequence[str]) -> str:
        parts = list(map(self._real, names))
        if not all(part in self.w.constants or self.w.tensors[part].constant for part in parts):
            return self.w.add(layers.Concat, parts, concat_axis=0)
        first = self.w.tensors[parts[0]]
        if any(self.w.tensors[part].shape != first.shape for part in parts):
            raise LayerscopeError(f"The LSTM's {names[0]} has another shape than those of its other gates.")
        info = TensorInfo((len(parts) * first.shape[0], *first.shape[1:]), F32)
        return self.w.combine(parts, info, _joined)

    def _vector(self, name: str) -> Term:
        if name not in self._vectors:
            value = self._real(name)
            self._vectors[name] = Term(self.w, self.w.reshape(value, (1, self.w.tensors[value].size)))
        return self._vectors[name]

    def _gate(self, gate: str, totals: Term, state: Term) -> Term:
        """Returns a gate before its activation."""
        total = _columns(totals, self.gates.index(gate), len(self.gates))
        if self.options.peephole_enabled and gate != "cell":
            total += state * self._vector(f"cell_to_{gate}_weights")
        if not self.options.layer_norm_enabled:
            return total
        centred = total - total.through(layers.Mean, axis=[1], keep_dims=True)
        variance = (centred * centred).through(layers.Mean, axis=[1], keep_dims=True)
        normal = centred * (variance + _LAYER_NORM_EPSILON).apply("Rsqrt")
        return normal * self._vector(f"{gate}_layer_norm_weights") + self._vector(gate_bias(gate))

    def step(self, from_input: Term, output: Term, state: Term) -> tuple[Term, Term]:
        """Returns the next output and cell state."""
        d, activate = self.options, _ACTIVATIONS[self.options.activation_func]
        totals = from_input + _product(output, self.recurrent_weights)
        forget = _sigmoid(self._gate("forget", totals, state))
        admit = -forget + 1 if d.cifg_enabled else _sigmoid(self._gate("input", totals, state))
        state = _clipped(forget * state + admit * activate(self._gate("cell", totals, state)), self.limit)
        output = _sigmoid(self._gate("output", totals, state)) * activate(state)
        if d.projection_enabled:
            biases = self._real("projection_bias") if "projection_bias" in self.w.tensors else None
            output = _clipped(_product(output, self._real("projection_weights"), biases), d.clipping_thres_proj)
        if self.output.is_scaled:  # The next step of a quantised LSTM sees the output as it is stored.
            output = Term.of(self.w, self.w.convert(output.value, self.output))
        return output, state


def _joined(*parts: Array) -> Array:
    return np.concatenate(parts)


def _first(w: Wiring, state: str) -> Term:
    """Returns the state to start from. A constant one is copied: a .tflite file stores no values for a variable."""
    return Term.of(w, w.derive(state, w.tensors[state], np.copy) if w.is_weight(state) else state)


def can_unroll(layer: AnyLstm) -> bool:
    """Says whether an LSTM's activation is known, and each of its tensors stands for real numbers."""
    is_real = all(info.dtype.is_float or info.is_scaled for info in layer.sources)
    return is_real and layer.descriptor.activation_func in _ACTIVATIONS


@rewrite(layers.Lstm, layers.UnidirectionalSequenceLstm, sound_shapes=True)
def unrolled_lstm(w: Wiring, layer: AnyLstm) -> Step | None:
    """What a quantised one means differs between front ends, so `passes.lstms` takes those of a .tflite file."""
    return unrolled(w, layer) if layer.input.dtype.is_float and can_unroll(layer) else None


def unrolled(w: Wiring, layer: AnyLstm) -> Step:
    """Builds the steps of an LSTM that `can_unroll` accepts."""
    sequence, output, state = Term.of(w, "input"), _first(w, "output_state_in"), _first(w, "cell_state_in")
    is_batch_major = not isinstance(layer, layers.Lstm) and not layer.descriptor.time_major
    if isinstance(layer, layers.Lstm):
        sequence = _shaped(sequence, 1, *layer.input.shape)
    elif is_batch_major:
        sequence = Term(w, w.transpose(sequence.value, (1, 0, 2)))
    cell, (rows, time, batch) = _LstmCell(w, layer), _steps_of(sequence)
    from_input, outputs = _product(rows, cell.input_weights, cell.biases), []
    if layer.input.is_scaled and not layer.descriptor.layer_norm_enabled:
        from_input = _clipped(from_input, _INTEGER_GATE_LIMIT)
    for moment in range(time):
        output, state = cell.step(_rows(from_input, moment * batch, batch), output, state)
        outputs.append(output)
    if isinstance(layer, layers.Lstm):
        scratch = w.constant(
            "scratch", layer.scratch_buffer.with_dtype(F32), np.zeros(layer.scratch_buffer.shape, "f4")
        )
        return _unrolled(w, [Term(w, scratch) * 1, output, state, output])
    every = _in_time(outputs)
    return _unrolled(w, [output, state, Term(w, w.transpose(every.value, (1, 0, 2))) if is_batch_major else every])
