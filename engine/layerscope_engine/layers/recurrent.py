"""The four LSTM layers."""

from collections.abc import Iterator
from typing import Any, Self

from layerscope_engine.tensors import QS8, QSYMM8, QSYMM16, QU8, S32, DataType, Shape, TensorInfo

from .common import spanning, typical
from .descriptor import Descriptor, Signed
from .layer import Layer, member, operand, result
from .shapes import ranked

GATES = ("input", "forget", "cell", "output")


def gate_bias(gate: str) -> str:
    """The name of a gate's bias tensor."""
    return "cell_bias" if gate == "cell" else f"{gate}_gate_bias"


class GateOptions(Descriptor):
    cifg_enabled: bool = True
    peephole_enabled: bool = False
    projection_enabled: bool = False
    layer_norm_enabled: bool = False
    input_intermediate_scale: float = 0.0
    forget_intermediate_scale: float = 0.0
    cell_intermediate_scale: float = 0.0
    output_intermediate_scale: float = 0.0
    hidden_state_zero_point: Signed = 0
    hidden_state_scale: float = 0.0


class LstmDescriptor(GateOptions):
    """`activation_func` is 0 for none, 1 for ReLU, 3 for ReLU6, 4 for tanh and 6 for sigmoid."""

    activation_func: int = 1
    clipping_thres_cell: float = 0.0
    clipping_thres_proj: float = 0.0
    time_major: bool = False


UnidirectionalSequenceLstmDescriptor = LstmDescriptor


class QLstmDescriptor(GateOptions):
    cell_clip: float = 0.0
    projection_clip: float = 0.0


class Gated(Layer, family="recurrent", abstract=True):
    """The weights of the four gates. Those of the input gate are absent where it is coupled to the forget gate."""

    input: TensorInfo = operand()
    input_to_input_weights: TensorInfo | None = member(optional=True)
    input_to_forget_weights: TensorInfo = member()
    input_to_cell_weights: TensorInfo = member()
    input_to_output_weights: TensorInfo = member()
    recurrent_to_input_weights: TensorInfo | None = member(optional=True)
    recurrent_to_forget_weights: TensorInfo = member()
    recurrent_to_cell_weights: TensorInfo = member()
    recurrent_to_output_weights: TensorInfo = member()
    input_gate_bias: TensorInfo | None = member(optional=True)
    forget_gate_bias: TensorInfo = member()
    cell_bias: TensorInfo = member()
    output_gate_bias: TensorInfo = member()

    def _sizes(self) -> tuple[int, int]:
        """The number of cells, and of outputs."""
        units, outputs = ranked(self.recurrent_to_forget_weights, "recurrent_to_forget_weights", 2)
        return units, outputs

    @property
    def macs(self) -> int:
        steps = self.input.size // max(self.input.shape[-1], 1) if self.input.rank else 0
        return steps * sum(tensor.size for name, tensor in self.tensors.items() if name.endswith("_weights"))


_FEATURES, _UNITS = 32, 64
_INTEGER_SCALES: dict[str, Any] = {f"{gate}_intermediate_scale": 2**-12 for gate in GATES} | {
    "hidden_state_scale": 1 / 128
}


def _sample_tensors(dtype: DataType, lead: Shape, hidden: str, cell: str, *, integer: bool) -> dict[str, Any]:
    """With `integer`, the types that go with an 8-bit input: a 16-bit cell state and 32-bit biases."""
    state = cells = weights = bias = spanning(typical((), dtype), -1, 1)
    if integer:
        cells, bias = TensorInfo((), QSYMM16, 2**-11), TensorInfo((), S32, 2**-15)
        weights = TensorInfo((), QU8, 2**-8, 128) if dtype is QU8 else TensorInfo((), QSYMM8, 2**-8)
    tensors = {
        "input": state.replace(shape=(*lead, _FEATURES)),
        hidden: state.replace(shape=(1, _UNITS)),
        cell: cells.replace(shape=(1, _UNITS)),
    }
    for gate in GATES:
        tensors[f"input_to_{gate}_weights"] = weights.replace(shape=(_UNITS, _FEATURES), constant=True)
        tensors[f"recurrent_to_{gate}_weights"] = weights.replace(shape=(_UNITS, _UNITS), constant=True)
        tensors[gate_bias(gate)] = bias.replace(shape=(_UNITS,), constant=True)
    return tensors


class FullLstm(Gated, abstract=True):
    """Adds the tensors of peepholes, projection and layer normalisation."""

    cell_to_input_weights: TensorInfo | None = member(optional=True)
    cell_to_forget_weights: TensorInfo | None = member(optional=True)
    cell_to_output_weights: TensorInfo | None = member(optional=True)
    projection_weights: TensorInfo | None = member(optional=True)
    projection_bias: TensorInfo | None = member(optional=True)
    input_layer_norm_weights: TensorInfo | None = member(optional=True)
    forget_layer_norm_weights: TensorInfo | None = member(optional=True)
    cell_layer_norm_weights: TensorInfo | None = member(optional=True)
    output_layer_norm_weights: TensorInfo | None = member(optional=True)

    def _completed_descriptor(self) -> Descriptor:
        implied = [
            (self.input_to_input_weights, "cifg_enabled", False),
            (self.cell_to_forget_weights, "peephole_enabled", True),
            (self.projection_weights, "projection_enabled", True),
            (self.forget_layer_norm_weights, "layer_norm_enabled", True),
        ]
        return self.descriptor.replace(**{flag: value for tensor, flag, value in implied if tensor})


class Lstm(FullLstm):
    """One step of a float LSTM."""

    output_state_in: TensorInfo = operand()
    cell_state_in: TensorInfo = operand()
    scratch_buffer: TensorInfo = result()
    output_state_out: TensorInfo = result()
    cell_state_out: TensorInfo = result()
    output: TensorInfo = result()
    descriptor: LstmDescriptor = LstmDescriptor()

    def infer_shapes(self) -> tuple[Shape, ...]:
        batch, (units, outputs) = ranked(self.input, "input", 2)[0], self._sizes()
        scratch = units * (3 if self.descriptor.cifg_enabled else 4)
        return (batch, scratch), (batch, outputs), (batch, units), (batch, outputs)

    def _result_like(self, position: int) -> TensorInfo:
        return self.cell_state_in if position == 2 else self.output_state_in

    @classmethod
    def _sample(cls, dtype: DataType) -> Self:
        tensors = _sample_tensors(dtype, (1,), "output_state_in", "cell_state_in", integer=False)
        return cls(**tensors, descriptor=LstmDescriptor(activation_func=4))


class UnidirectionalSequenceLstm(FullLstm):
    """An LSTM over a sequence: [batch, time, features], or [time, batch, features] with `time_major`."""

    output_state_in: TensorInfo = operand()
    cell_state_in: TensorInfo = operand()
    output_state_out: TensorInfo = result()
    cell_state_out: TensorInfo = result()
    output: TensorInfo = result()
    descriptor: LstmDescriptor = LstmDescriptor()

    def infer_shapes(self) -> tuple[Shape, ...]:
        shape, (units, outputs) = ranked(self.input, "input", 3), self._sizes()
        batch = shape[1 if self.descriptor.time_major else 0]
        return (batch, outputs), (batch, units), (*shape[:2], outputs)

    def _result_like(self, position: int) -> TensorInfo:
        return self.cell_state_in if position == 1 else self.output_state_in

    @classmethod
    def _sample(cls, dtype: DataType) -> Self:
        tensors = _sample_tensors(dtype, (1, 10), "output_state_in", "cell_state_in", integer=dtype is QS8)
        return cls(**tensors, descriptor=LstmDescriptor(activation_func=4, **(_INTEGER_SCALES if dtype is QS8 else {})))

    def _other_forms(self) -> Iterator[Self]:
        batch, steps, features = self.input.shape
        yield self.replace(input=self.input.replace(shape=(steps, batch, features)), time_major=True, output=None)
        weights = {name: tensor for name, tensor in self.tensors.items() if name.endswith("_weights")}
        yield self.replace(**{name: tensor.replace(dtype=self.input.dtype) for name, tensor in weights.items()})


class QLstm(FullLstm):
    """One step of an int8 LSTM with a 16-bit cell state."""

    previous_output_in: TensorInfo = operand()
    previous_cell_state_in: TensorInfo = operand()
    output_state_out: TensorInfo = result()
    cell_state_out: TensorInfo = result()
    output: TensorInfo = result()
    descriptor: QLstmDescriptor = QLstmDescriptor()

    def infer_shapes(self) -> tuple[Shape, ...]:
        batch, (units, outputs) = ranked(self.input, "input", 2)[0], self._sizes()
        return (batch, outputs), (batch, units), (batch, outputs)

    def _result_like(self, position: int) -> TensorInfo:
        return self.previous_cell_state_in if position == 1 else self.previous_output_in

    @classmethod
    def _sample(cls, dtype: DataType) -> Self:
        tensors = _sample_tensors(dtype, (1,), "previous_output_in", "previous_cell_state_in", integer=True)
        return cls(**tensors, descriptor=QLstmDescriptor(**_INTEGER_SCALES))


class QuantizedLstm(Gated):
    """One step of the older uint8 LSTM, whose quantisation is fixed."""

    input_to_input_weights: TensorInfo = member()
    recurrent_to_input_weights: TensorInfo = member()
    input_gate_bias: TensorInfo = member()
    previous_cell_state_in: TensorInfo = operand()
    previous_output_in: TensorInfo = operand()
    cell_state_out: TensorInfo = result()
    output: TensorInfo = result()

    def infer_shapes(self) -> tuple[Shape, ...]:
        batch, (units, _) = ranked(self.input, "input", 2)[0], self._sizes()
        return (batch, units), (batch, units)

    def _result_like(self, position: int) -> TensorInfo:
        return self.previous_output_in if position else self.previous_cell_state_in

    @classmethod
    def _sample(cls, dtype: DataType) -> Self:
        return cls(**_sample_tensors(dtype, (1,), "previous_output_in", "previous_cell_state_in", integer=True))
