"""What both backends ask of the two integer LSTMs."""

from collections.abc import Generator, Iterable

from layerscope_engine.layers import QLstm, QuantizedLstm
from layerscope_engine.layers.recurrent import GATES, gate_bias
from layerscope_engine.support import Finding, Rule, Tag
from layerscope_engine.support.rules import Findings, Found
from layerscope_engine.tensors import QS8, QSYMM16, QU8, S32, DataType, TensorInfo

from ..conditions import quantisations
from .lstm import Step, output_is_state
from .matching import rank_at_most, require, same_quantisation, unexpected_shape
from .tensors import dims, equal_quantisations, has_shape

_LARGEST_CELL_SCALE = 2**-9
_FIXED_CELL = TensorInfo((), QSYMM16, 2**-11)
_FIXED_OUTPUT = TensorInfo((), QU8, 2**-7, 128)

CELL_SCALE = Rule(
    "acl.qlstm.cell-scale",
    must="The cell state's scale can be at most 2^-9 (0.00195312), which gives it a range of ±64.",
    got="The {subject} has scale {scale}.",
    advice="Calibrate or clip the cell state to a smaller range.",
    source="NEQLSTMLayer.cpp",
)
INNER_SCALE = Rule(
    "acl.qlstm.scale-not-positive",
    must="Every scale that an integer LSTM rescales by must be positive.",
    got="That of {subject} is {scale}.",
    advice="The converter sets the descriptor's scales from the operator's intermediate tensors.",
    source="NEQLSTMLayer.cpp",
)
PER_AXIS_WEIGHTS = Rule(
    "acl.qlstm.per-axis-weights",
    must="An integer LSTM's weights must have a single scale.",
    got="The {subject} have {count}.",
    advice="Quantise them per tensor.",
    source="NEQLSTMLayer.cpp",
)
FIXED_QUANTISATION = Rule(
    "acl.quantized-lstm.fixed-quantisation",
    must="The {subject} must have scale {wanted_scale} and offset {wanted_offset}.",
    got="It has scale {scale}, offset {offset}.",
    source="NELSTMLayerQuantized.cpp",
    tags=Tag.FIXED_QUANTISATION,
)


def typed(step: Step, names: Iterable[str], dtype: DataType) -> Findings:
    for name in names:
        if step[name].dtype is not dtype:
            yield from require.dtype_in(step[name], name, {dtype})


def state_types(hidden_in: str, cell_in: str) -> dict[str, DataType]:
    """The types by which Arm NN tells an int8 LSTM."""
    return dict.fromkeys(("input", hidden_in, "output_state_out", "output"), QS8) | dict.fromkeys(
        (cell_in, "cell_state_out"), QSYMM16
    )


def _scales(step: Step, hidden_in: str, cell_in: str) -> Findings:
    cell_scale, options = step[cell_in].scale, step.layer.descriptor
    if not 0 <= cell_scale <= _LARGEST_CELL_SCALE:
        yield CELL_SCALE(cell_in, scale=cell_scale)
    for field in (*(f"{gate}_intermediate_scale" for gate in step.gates), "hidden_state_scale"):
        if (scale := getattr(options, field)) <= 0:
            yield INNER_SCALE(f"descriptor.{field}", scale=scale)
    if step.projection and not step[hidden_in].scale:
        yield INNER_SCALE(hidden_in, scale=0.0)
    rescaled = [name for name in step.peepholes if name != "cell_to_output_weights"]
    for name in ("input", hidden_in, *step.from_input, *step.recurrent, *rescaled, *step.projection):
        if step[name].scale < 0:
            yield INNER_SCALE(name, scale=step[name].scale)


def integer_step(step: Step, hidden_in: str, cell_in: str) -> Findings:
    """All but the types of the states and of the gates' weights, and the ranks of the input and the output."""
    units, batch = step.units, step.batch
    outputs = dims(step["output_state_out"])[0]
    for name in ("input_to_output_weights", "recurrent_to_output_weights", cell_in, hidden_in):
        yield from require.rank_is(step[name], name, 2)
    yield from step.ranked(step.biases + step.norms if step.norms else ["forget_gate_bias"], 1)
    if step.peepholes:
        yield from step.ranked(["cell_to_forget_weights"], 1)
    if units != outputs:
        yield from step.ranked(["output_state_out"], 2)
    yield from step.shaped(step.from_input, (units, step.features))
    yield from step.shaped(step.recurrent, (units, outputs))
    yield from step.shaped(step.biases + step.peepholes + step.norms, (units,))
    yield from step.shaped(step.projection, (outputs, units))
    yield from step.shaped(step.projection_bias, (outputs,), (1,))
    yield from step.shaped([cell_in, "cell_state_out"], (batch, units))
    yield from step.shaped([hidden_in, "output_state_out"], (batch, outputs))
    yield from typed(step, step.biases + step.projection_bias, S32)
    yield from typed(step, step.peepholes + step.norms, QSYMM16)
    yield from _scales(step, hidden_in, cell_in)


def qlstm(layer: QLstm) -> Generator[Finding, None, Step | None]:
    """Returns the step for a backend's own conditions, unless a tensor is missing."""
    step = Step(layer, batch=dims(layer.input)[1])
    for name, dtype in state_types("previous_output_in", "previous_cell_state_in").items():
        yield from typed(step, [name], dtype)
    if missing := step.missing():
        yield from missing
        return None
    yield from require.rank_is(layer.input, "input", 2)
    yield from integer_step(step, "previous_output_in", "previous_cell_state_in")
    yield from output_is_state(layer)
    return step


def _fixed(tensor: TensorInfo, name: str, like: TensorInfo) -> Found:
    if tensor.dtype is not like.dtype or equal_quantisations(tensor, like):
        return ()
    return (FIXED_QUANTISATION(name, **quantisations(tensor, like)),)


def alike(tensors: dict[str, TensorInfo]) -> Findings:
    """All have the quantisation of the first."""
    (other_name, other), *rest = tensors.items()
    for name, tensor in rest:
        if tensor.dtype is other.dtype:
            yield from same_quantisation(tensor, name, other, other_name)


def quantized_lstm(layer: QuantizedLstm) -> Findings:
    """The gates' weights are joined into one matrix, and the states' quantisation is fixed."""
    (features, batch, *_), units = dims(layer.input), dims(layer.input_to_input_weights)[1]
    from_input = [f"input_to_{gate}_weights" for gate in GATES]
    recurrent = [f"recurrent_to_{gate}_weights" for gate in GATES]
    cells, outputs = ["previous_cell_state_in", "cell_state_out"], ["previous_output_in", "output"]
    tensors = layer.tensors
    for names, dtype, shape in (
        (["input"], QU8, (batch, features)),
        (from_input, QU8, (units, features)),
        (recurrent, QU8, (units, units)),
        (map(gate_bias, GATES), S32, (units,)),
        (cells, QSYMM16, (batch, units)),
        (outputs, QU8, (batch, units)),
    ):
        for name in names:
            yield from require.dtype_in(tensors[name], name, {dtype})
            if not has_shape(tensors[name], shape):
                yield unexpected_shape(tensors[name], name, shape)
    for name, most in (("input", 2), (from_input[0], 2), ("input_gate_bias", 1), (outputs[0], 2)):
        yield from rank_at_most(tensors[name], name, most)
    for names in (from_input, recurrent):
        yield from alike({name: tensors[name] for name in names})
    for names, like in ((cells, _FIXED_CELL), (outputs, _FIXED_OUTPUT)):
        for name in names:
            yield from _fixed(tensors[name], name, like)
    if layer.input_to_input_weights.scale < 0:
        yield INNER_SCALE(from_input[0], scale=layer.input_to_input_weights.scale)
