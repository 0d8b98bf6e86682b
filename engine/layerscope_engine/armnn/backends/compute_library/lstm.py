"""What both backends ask of a float LSTM, and of the sequence around an LSTM step."""

from collections.abc import Generator, Iterable

from layerscope_engine.layers import Lstm, QLstm, UnidirectionalSequenceLstm
from layerscope_engine.layers.recurrent import GATES
from layerscope_engine.support import Finding, Rule
from layerscope_engine.support.rules import CRASHES, Findings, Found
from layerscope_engine.tensors import FLOATS, Shape, TensorInfo

from ..gates import AnyLstm, Names, members_missing, members_of
from .matching import rank_at_most, require, same_shape, unexpected_shape
from .tensors import dims, has_shape, is_empty

_ACTIVATIONS = frozenset({0, 1, 3, 4, 6})

MISSING_TENSOR = Rule(
    "acl.lstm.tensor-missing",
    must="An LSTM {why} needs {subject}; Arm NN throws without it.",
    got="It was not given.",
    advice="Give the tensor, or change the descriptor.",
    source="LstmParams.hpp",
    effect=CRASHES,
)
ACTIVATION = Rule(
    "acl.lstm.activation",
    must="The activation must be 0 (none), 1 (ReLU), 3 (ReLU6), 4 (tanh) or 6 (sigmoid); Arm NN throws on another.",
    got="It is {activation}.",
    source="ArmComputeUtils.hpp",
    effect=CRASHES,
    subject="descriptor.activation_func",
)
TOO_FEW_DIMENSIONS = Rule(
    "acl.lstm.sequence-rank",
    must="The {subject} must have {wanted} dimensions; Arm NN throws when it has fewer.",
    got="It is {shape}.",
    source="NeonUnidirectionalSequenceLstmFloatWorkload.cpp",
    effect=CRASHES,
)
HYBRID_WEIGHTS = Rule(
    "acl.lstm.hybrid-weights",
    must="A float LSTM needs float weights: there is no hybrid (dynamic-range quantised) kernel.",
    got="The input is {wanted} and the {subject} are {dtype}.",
    advice="Export the model wholly in float.",
    source="NELSTMLayer.cpp",
)
SINGLE_STEP = Rule(
    "acl.lstm.single-step-batch",
    must="A batch-major sequence of a single step must have a batch of 1.",
    got="The batch is {batch}.",
    advice="Reshape the input and the output to [1, {batch}, features], and set time_major.",
    source="NeonUnidirectionalSequenceLstmFloatWorkload.cpp",
    subject="input",
    general_advice="Reshape the input and the output to [1, batch, features], and set time_major.",
)


class Step:
    """One step of an LSTM: its sizes, the tensors that its descriptor puts to use, and conditions on them."""

    def __init__(self, layer: AnyLstm, *, batch: int) -> None:
        self.layer, self.batch = layer, batch
        self.features = dims(layer.input)[0]
        self.units = dims(layer.input_to_output_weights)[1]
        self.gates = GATES[layer.descriptor.cifg_enabled :]
        members = members_of(layer)
        self.from_input, self.recurrent, self.biases = members.from_input, members.recurrent, members.biases
        self.peepholes, self.norms = members.peepholes, members.norms
        self.projection, self.projection_bias = members.projection, members.projection_bias

    def __getitem__(self, name: str) -> TensorInfo:
        tensor: TensorInfo = getattr(self.layer, name)
        return tensor

    def missing(self) -> Found:
        """No other condition may be asked while a tensor is missing."""
        return members_missing(self.layer, MISSING_TENSOR)

    def shaped(self, names: Iterable[str], *wanted: Shape) -> Findings:
        """Each tensor has the first of these shapes, or gets by with another."""
        for name in names:
            tensor = self[name]
            if tensor.shape != wanted[0] and not any(has_shape(tensor, shape) for shape in wanted):
                yield unexpected_shape(tensor, name, wanted[0])

    def ranked(self, names: Iterable[str], most: int) -> Findings:
        for name in names:
            yield from rank_at_most(self[name], name, most)


def _float_types(step: Step, states: Names) -> Findings:
    source = step.layer.input
    if source.dtype not in FLOATS:
        yield from require.dtype_in(source, "input", FLOATS)
        return
    is_hybrid = False
    for name in step.from_input + step.recurrent + step.projection:
        dtype = step[name].dtype
        if not dtype.is_quantised:
            yield from require.same_dtype(step[name], name, source)
        elif not is_hybrid:
            is_hybrid = True
            yield HYBRID_WEIGHTS(name, wanted=source.dtype, dtype=dtype)
    for name in (*step.biases, *step.norms, *step.projection_bias, *states, "output"):
        yield from require.same_dtype(step[name], name, source)


def _peepholes(step: Step, cell: TensorInfo) -> Findings:
    """They multiply the cell state, with broadcasting."""
    units, batch, held = step.units, step.batch, dims(cell)
    broadcast = [(1,)] if held[0] == units else []
    yield from step.shaped(step.peepholes, (units,), *broadcast)
    if step.peepholes and (held[1] != batch or held[0] not in (1, units)):
        yield unexpected_shape(cell, "cell_state_in", (batch, units))


def _float_step(step: Step, layer: Lstm | UnidirectionalSequenceLstm) -> Findings:
    """All but the input's rank, the output's shape and the scratch buffer's. Some recurrent weights go unmeasured."""
    units, batch = step.units, step.batch
    states = ("output_state_in", "cell_state_in", "output_state_out", "cell_state_out")
    yield from _float_types(step, states)
    yield from step.ranked(step.from_input + step.recurrent + step.projection + states, 2)
    yield from step.ranked(step.biases + step.norms + step.peepholes + step.projection_bias, 1)
    yield from step.shaped(step.from_input, (units, step.features))
    width = dims(layer.output_state_in)[0]
    for name in ("recurrent_to_input_weights", "recurrent_to_output_weights"):
        if name in step.recurrent and dims(step[name])[1] != units:
            yield unexpected_shape(step[name], name, (units, width))
    yield from step.shaped(["output_state_in"], (batch, width))
    yield from step.shaped(step.norms, (units,))
    if step.norms:
        yield from step.shaped(step.biases, (units,), (1,))
    yield from _peepholes(step, layer.cell_state_in)
    if layer.projection_weights is not None and step.projection:
        outputs = dims(layer.projection_weights)[1]
        yield from step.shaped(step.projection, (outputs, units))
        yield from step.shaped(["output_state_out"], (batch, outputs))
    if not is_empty(layer.cell_state_out):
        yield from step.shaped(["cell_state_out"], (batch, units))


def _activation(layer: Lstm | UnidirectionalSequenceLstm) -> Found:
    activation = layer.descriptor.activation_func
    return () if activation in _ACTIVATIONS else (ACTIVATION(activation=activation),)


def _cell_bias(step: Step) -> Findings:
    """It is measured against the scratch buffer, which may hold three gates or four."""
    if step.units * len(step.gates) not in (dims(step.layer.cell_bias)[0] * count for count in (3, 4)):
        yield unexpected_shape(step.layer.cell_bias, "cell_bias", (step.units,))


def output_is_state(layer: Lstm | QLstm) -> Found:
    """A single step's output is a copy of its state."""
    return (
        () if is_empty(layer.output) else same_shape(layer.output, "output", layer.output_state_out, "output_state_out")
    )


def single_step(layer: Lstm) -> Generator[Finding, None, Step | None]:
    """Returns the step for a backend's own conditions, unless a tensor is missing."""
    step = Step(layer, batch=dims(layer.input)[1])
    missing = step.missing()
    yield from missing + _activation(layer)
    if missing:
        return None
    yield from _float_step(step, layer)
    yield from require.same_dtype(layer.scratch_buffer, "scratch_buffer", layer.input)
    yield from step.ranked(["input", "scratch_buffer", "output"], 2)
    yield from step.shaped(["scratch_buffer"], (step.batch, step.units * len(step.gates)))
    yield from _cell_bias(step)
    yield from output_is_state(layer)
    return step


def too_few_dimensions(layer: UnidirectionalSequenceLstm, **wanted: int) -> Found:
    return tuple(
        TOO_FEW_DIMENSIONS(name, wanted=rank, shape=tensor.shape)
        for name, rank in wanted.items()
        if (tensor := getattr(layer, name)).rank < rank
    )


def sequence_step(layer: UnidirectionalSequenceLstm) -> Step:
    """For an input of at least three dimensions."""
    step = Step(layer, batch=layer.input.shape[layer.descriptor.time_major])
    step.features = layer.input.shape[2]
    return step


def sequence_output(step: Step, layer: UnidirectionalSequenceLstm) -> Findings:
    """The steps' outputs are joined. A single time-major step is written without looking at the outer sizes."""
    shape, time_major = layer.input.shape, layer.descriptor.time_major
    steps, outputs = shape[not time_major], dims(layer.output_state_out)[0]
    yield from step.shaped(["output_state_out"], (step.batch, outputs))
    if steps == 1 and not time_major and step.batch != 1:
        yield SINGLE_STEP(batch=step.batch)
    wanted = (*shape[:2], outputs)
    if layer.output.shape[2] != outputs or not (has_shape(layer.output, wanted) or (steps == 1 and time_major)):
        yield unexpected_shape(layer.output, "output", wanted)


def float_sequence(layer: UnidirectionalSequenceLstm) -> Generator[Finding, None, Step | None]:
    """Returns the step for a backend's own conditions, unless the tensors do not make one."""
    if layer.input.rank != 3:
        yield from require.rank_is(layer.input, "input", 3)
        return None
    step = sequence_step(layer)
    crashes = too_few_dimensions(layer, output=3, cell_state_in=2) + step.missing()
    yield from crashes + _activation(layer)
    if crashes:
        return None
    yield from _float_step(step, layer)
    yield from sequence_output(step, layer)
    if layer.cell_state_in.shape[1] != step.units:
        yield unexpected_shape(layer.cell_state_in, "cell_state_in", (step.batch, step.units))
    yield from _cell_bias(step)
    return step
