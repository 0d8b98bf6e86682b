"""The four LSTM layers."""

from itertools import takewhile

from layerscope_engine.layers import Lstm, QLstm, QuantizedLstm, UnidirectionalSequenceLstm
from layerscope_engine.support import Rule, Target
from layerscope_engine.support.rules import CRASHES, WRONG_VALUES, Findings
from layerscope_engine.tensors import QS8, QSYMM8

from ..compute_library import lstm, qlstm
from ..compute_library import wrong_values as shared
from ..compute_library.matching import require, unexpected_shape
from ..compute_library.tensors import dims, equal_types, is_per_channel
from .half import needs_fp16_kernels, refuses_fp16
from .registry import checks, dtype_in, value_checks

_INT8_STATES = qlstm.state_types("output_state_in", "cell_state_in")
_INT8_WEIGHTS = frozenset({QS8, QSYMM8})

INT8_BATCH_MAJOR = Rule(
    "neon.lstm.int8-batch-major",
    must="A batch-major int8 sequence must have as many steps as its batch: Arm NN checks the transposed input against "
    "the untransposed shape.",
    got="The batch is {batch} and there are {steps} steps.",
    advice="Transpose the input and the output, and set time_major.",
    source="NeonUnidirectionalSequenceLstmWorkload.cpp",
    subject="descriptor.time_major",
)
CELL_SATURATES = shared.CELL_SATURATES("neon.lstm.int8-cell-saturates", source="NEQLSTMLayer.cpp")
PROJECTION_ACCUMULATES = shared.PROJECTION_ACCUMULATES(
    "neon.lstm.int8-projection-accumulates", source="NEQLSTMLayer.cpp"
)
NO_ACTIVATION = Rule(
    "neon.lstm.no-activation",
    must="A float LSTM without an activation gives a wrong output, although its cell state is right.",
    got="activation_func is 0.",
    advice="Train the LSTM with an activation, such as tanh.",
    source="NELSTMLayer.cpp",
    effect=WRONG_VALUES,
    subject="descriptor.activation_func",
)


def _float_extras(step: lstm.Step) -> Findings:
    layer = step.layer
    if layer.input.dtype.is_float and not layer.input_to_forget_weights.dtype.is_quantised:
        for name in step.peepholes:
            yield from require.same_dtype(step[name], name, layer.input)
    weights, width = layer.recurrent_to_output_weights, dims(step["output_state_in"])[0]
    if dims(weights)[0] != width:
        yield unexpected_shape(weights, "recurrent_to_output_weights", (step.units, width))


def _int8_weights(step: lstm.Step) -> Findings:
    """Symmetric forget weights are converted, and may then differ from all the others, which must agree."""
    forget = step.layer.input_to_forget_weights
    yield from dtype_in(forget, "input_to_forget_weights", _INT8_WEIGHTS)
    if is_per_channel(forget):
        yield qlstm.PER_AXIS_WEIGHTS("input_to_forget_weights", count=len(forget.scales))
    model = "input_to_cell_weights" if forget.dtype is not QS8 else "input_to_forget_weights"
    yield from dtype_in(step[model], model, _INT8_WEIGHTS)
    for name in step.from_input + step.recurrent + step.projection:
        weights = step[name]
        if name != "input_to_forget_weights" and not equal_types(weights, step[model]):
            odd = name if is_per_channel(weights) else model
            yield from require.same_dtype(weights, name, step[model], model) or (
                qlstm.PER_AXIS_WEIGHTS(odd, count=len(step[odd].scales)),
            )


def _int8_sequence(layer: UnidirectionalSequenceLstm) -> Findings:
    if crashes := lstm.too_few_dimensions(layer, input=3, output=3):
        yield from crashes
        return
    step = lstm.sequence_step(layer)
    if missing := step.missing():
        yield from missing
        return
    if not layer.descriptor.time_major and step.batch != layer.input.shape[1]:
        yield INT8_BATCH_MAJOR(batch=step.batch, steps=layer.input.shape[1])
    yield from require.rank_is(layer.input, "input", 3)
    yield from qlstm.integer_step(step, "output_state_in", "cell_state_in")
    yield from _int8_weights(step)
    yield from lstm.sequence_output(step, layer)


@checks(Lstm)
def float_lstm(layer: Lstm, target: Target) -> Findings:
    if step := (yield from lstm.single_step(layer)):
        yield from _float_extras(step)
        yield from needs_fp16_kernels(layer.input, "input", target)


@checks(UnidirectionalSequenceLstm)
def sequence_lstm(layer: UnidirectionalSequenceLstm, target: Target) -> Findings:
    odd = [name for name, dtype in _INT8_STATES.items() if getattr(layer, name).dtype is not dtype]
    if not odd:
        yield from _int8_sequence(layer)
    elif layer.input.dtype is QS8:  # Arm NN takes it for a float LSTM, but an int8 one was meant.
        yield from takewhile(lambda found: found.effect is CRASHES, lstm.float_sequence(layer))
        for name in odd:
            yield from dtype_in(getattr(layer, name), name, {_INT8_STATES[name]}, " in an int8 LSTM")
    elif step := (yield from lstm.float_sequence(layer)):
        yield from _float_extras(step)
        yield from refuses_fp16(layer.input, "input", target)


@checks(QLstm)
def int8_lstm(layer: QLstm, target: Target) -> Findings:
    if step := (yield from qlstm.qlstm(layer)):
        yield from _int8_weights(step)


@checks(QuantizedLstm)
def uint8_lstm(layer: QuantizedLstm, target: Target) -> Findings:
    return qlstm.quantized_lstm(layer)


@value_checks(Lstm, UnidirectionalSequenceLstm, QLstm)
def wrong_values(layer: Lstm | UnidirectionalSequenceLstm | QLstm, target: Target) -> Findings:
    if isinstance(layer, QLstm) or (isinstance(layer, UnidirectionalSequenceLstm) and layer.input.dtype is QS8):
        yield from shared.int8_lstm(layer, CELL_SATURATES, PROJECTION_ACCUMULATES)
    elif layer.descriptor.activation_func == 0:
        yield NO_ACTIVATION()
