"""What the LSTM workloads demand, and the tensors that disagree with an LSTM's sizes or options."""

from collections.abc import Iterator

from layerscope_engine.layers import Lstm, QLstm, QuantizedLstm, UnidirectionalSequenceLstm
from layerscope_engine.layers.recurrent import Gated
from layerscope_engine.support import Tag, Target
from layerscope_engine.support.rules import Findings, Found, Stage
from layerscope_engine.tensors import F32, QS8, QSYMM8, QSYMM16, QU8, S32, DataType, Shape, TensorInfo, float32

from ..gates import AnyLstm, members_missing, members_read, why_needed
from .datatypes import ANY_FLOAT
from .registry import failure, load_checks, oddity, require, same_quantisation, value_checks, warning
from .weighted import BIAS_OFFSET

MISSING = failure(
    "lstm-tensor-missing", "To load, an LSTM {why} needs {subject}.", "It was not given.", source="Network.cpp"
)
WRONG_SHAPE = failure(
    "lstm-shape",
    "To load, the {subject} must be {wanted}, to fit the input and the other tensors.",
    "The shape is {shape}.",
    tags=Tag.SHAPE,
)
NEGATIVE_CLIP = failure("lstm-clipping", "To load, a clipping threshold cannot be negative.", "It is {value}.")
HIDDEN_STATE = failure(
    "lstm-hidden-quantisation",
    "To load without a projection, the hidden state must be quantised as the output: scale {scale}, offset {offset}.",
    "It has scale {hidden_scale}, offset {hidden_offset}.",
    subject="descriptor.hidden_state_scale",
)
UNEXPECTED_SHAPE = warning(
    "lstm-shape",
    "The {subject} should be {wanted}, to fit the input and the other tensors.",
    "The shape is {shape}.",
    tags=Tag.SHAPE,
)
IGNORED = oddity(
    "lstm-tensor-ignored",
    "Only an LSTM {why} reads {subject}.",
    "It was given to one that ignores it.",
    advice="Change the descriptor, or leave the tensor out.",
)
NO_PROJECTION = warning(
    "lstm-output-size",
    "Without a projection, an LSTM should have as many outputs as cells, {cells}.",
    "It has {outputs}.",
    subject="output",
)

_STEP = ANY_FLOAT | {QSYMM16}
_SEQUENCE = frozenset({F32, QS8})
_KINDS = (Lstm, QLstm, QuantizedLstm, UnidirectionalSequenceLstm)
_CELL_STATES = frozenset({"cell_state_in", "previous_cell_state_in", "cell_state_out"})
_ONLY_MEASURED = ("input_to_output_weights", "recurrent_to_output_weights")
"""A float LSTM takes its sizes from these, and checks nothing else about their shapes."""


def _read(layer: Gated) -> dict[str, TensorInfo]:
    """The tensors that Arm NN looks at."""
    held = layer.__dict__
    if not isinstance(layer, AnyLstm):
        return {name: held[name] for name in layer.slots}
    edges = {name: held[name] for name, slot in layer.slots.items() if slot.role != "member"}
    return edges | members_read(layer)


def _cells_and_outputs(layer: Gated) -> tuple[int, int]:
    return (layer.input_to_output_weights.shape or (1,))[0], layer.recurrent_to_output_weights.shape[1]


def _wanted_shapes(layer: Gated, tensors: dict[str, TensorInfo]) -> Iterator[tuple[str, TensorInfo, Shape]]:
    """Each tensor whose shape does not fit, given an input of the right rank and matrices of recurrent weights."""
    *lead, features = layer.input.shape
    cells, outputs = _cells_and_outputs(layer)
    batch = lead[-1] if vars(layer.descriptor).get("time_major") else lead[0]
    outputs = cells if isinstance(layer, QuantizedLstm) else outputs
    special = {
        "input": layer.input.shape,
        "output": (*lead, outputs),
        "projection_weights": (outputs, cells),
        "projection_bias": (outputs,),
        "scratch_buffer": (batch, cells * (4 - vars(layer.descriptor).get("cifg_enabled", False))),
    }
    for name, tensor in tensors.items():
        if name in special:
            wanted = special[name]
        elif layer.slots[name].role != "member":
            wanted = (batch, cells if name in _CELL_STATES else outputs)
        elif name.startswith("input_to"):
            wanted = (cells, features)
        else:
            wanted = (cells, outputs) if name.startswith("recurrent") else (cells,)
        if (tensor.shape or (1,)) != wanted:
            yield name, tensor, wanted


def _wrong_ranks(layer: Gated) -> Findings:
    yield from require.rank_is(layer.input, "input", 3 if isinstance(layer, UnidirectionalSequenceLstm) else 2)
    if layer.recurrent_to_output_weights.rank < 2:
        yield from require.rank_is(layer.recurrent_to_output_weights, "recurrent_to_output_weights", 2)


@load_checks(*_KINDS)
def sizes(layer: Gated, target: Target) -> Findings:
    """Constants are compared only by rank and number of values, and a sequence's state outputs not at all."""
    if wrong := list(_wrong_ranks(layer)):
        yield from wrong
        return
    for name, tensor, wanted in _wanted_shapes(layer, _read(layer)):
        if isinstance(layer, UnidirectionalSequenceLstm) and name.endswith("_out"):
            continue
        if isinstance(layer, Lstm | UnidirectionalSequenceLstm) and name in _ONLY_MEASURED:
            continue
        transposed = layer.slots[name].role == "member" and tensor.shape == wanted[::-1]
        if not transposed:
            yield WRONG_SHAPE(name, wanted=wanted, shape=tensor.shape)


@load_checks(Lstm, QLstm, UnidirectionalSequenceLstm)
def complete(layer: AnyLstm, target: Target) -> Found:
    return members_missing(layer, MISSING)


@load_checks(Lstm, UnidirectionalSequenceLstm)
def floating(layer: Lstm | UnidirectionalSequenceLstm, target: Target) -> Findings:
    yield from require.dtype_in(layer.input, "input", _STEP if isinstance(layer, Lstm) else _SEQUENCE)
    if isinstance(layer, Lstm):
        for name, slot in layer.slots.items():
            if slot.role != "member":
                yield from require.same_dtype(getattr(layer, name), name, layer.input)
    for field in ("clipping_thres_cell", "clipping_thres_proj"):
        if (value := getattr(layer.descriptor, field)) < 0:
            yield NEGATIVE_CLIP(f"descriptor.{field}", value=value)


def _integer_types(layer: Gated, states: DataType, matrices: DataType) -> Findings:
    for name, tensor in _read(layer).items():
        if layer.slots[name].role != "member":
            wanted = QSYMM16 if name in _CELL_STATES else states
        elif name.endswith("bias"):
            wanted = S32
        else:
            wanted = QSYMM16 if name.startswith("cell_to") or "layer_norm" in name else matrices
        if tensor.dtype is not wanted:
            yield from require.dtype_in(tensor, name, {wanted})


@load_checks(QLstm)
def signed(layer: QLstm, target: Target) -> Findings:
    """The hidden state passes if either its scale or its offset is the output's."""
    yield from _integer_types(layer, QS8, QSYMM8)
    d, output = layer.descriptor, layer.output
    scale, offset = float32(d.hidden_state_scale), d.hidden_state_zero_point
    if not d.projection_enabled and output.scale != scale and output.offset != offset:
        yield HIDDEN_STATE(scale=output.scale, offset=output.offset, hidden_scale=scale, hidden_offset=offset)


@load_checks(QuantizedLstm)
def unsigned(layer: QuantizedLstm, target: Target) -> Findings:
    yield from _integer_types(layer, QU8, QU8)
    for name, tensor in _read(layer).items():
        if name.endswith("bias"):
            if tensor.offset:
                yield BIAS_OFFSET(name, offset=tensor.offset)
            continue
        state = "previous_cell_state_in" if name in _CELL_STATES else "input"
        like = "input_to_input_weights" if name.endswith("weights") else state
        yield from same_quantisation(tensor, name, getattr(layer, like), like)


@value_checks(*_KINDS, stage=Stage.LAST)
def consistent(layer: Gated, target: Target) -> Findings:
    read = _read(layer)
    for name in layer.tensors:
        if name not in read:
            yield IGNORED(name, why=why_needed(name))
    if any(_wrong_ranks(layer)):
        return
    for name, tensor, wanted in _wanted_shapes(layer, read):
        if layer.slots[name].role != "result":
            yield UNEXPECTED_SHAPE(name, wanted=wanted, shape=tensor.shape)
    cells, outputs = _cells_and_outputs(layer)
    if cells != outputs and not vars(layer.descriptor).get("projection_enabled"):
        yield NO_PROJECTION(cells=cells, outputs=outputs)
