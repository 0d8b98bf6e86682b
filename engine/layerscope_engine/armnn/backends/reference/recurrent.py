"""CpuRef's support check of the float LSTMs. It accepts any QLstm."""

from layerscope_engine.layers import Lstm, UnidirectionalSequenceLstm
from layerscope_engine.support import Rule, Target
from layerscope_engine.support.rules import CRASHES, Findings, Found
from layerscope_engine.tensors import F32, FLOATS, QS8, QSYMM16, S32

from ..gates import members_missing, members_read
from .registry import checks, require

_STEP = FLOATS | {QSYMM16}
_STATES = ("output_state_in", "cell_state_in", "scratch_buffer", "output_state_out", "cell_state_out", "output")
_SEQUENCE = frozenset({F32, QS8})
_SEQUENCE_BIASES = _SEQUENCE | {S32}

MISSING = Rule(
    "reference.lstm.tensor-missing",
    must="An LSTM {why} needs {subject}; the check throws without it.",
    got="It was not given.",
    advice="Give the tensor, or change the descriptor.",
    source="LstmParams.hpp",
    effect=CRASHES,
)


@checks(Lstm, UnidirectionalSequenceLstm)
def complete(layer: Lstm | UnidirectionalSequenceLstm, target: Target) -> Found:
    return members_missing(layer, MISSING)


@checks(Lstm)
def step(layer: Lstm, target: Target) -> Found:
    return require.one_type(layer, _STEP, "input", *_STATES, *members_read(layer))


@checks(UnidirectionalSequenceLstm)
def sequence(layer: UnidirectionalSequenceLstm, target: Target) -> Findings:
    yield from require.dtype_in(layer.input, "input", _SEQUENCE)
    yield from require.dtype_in(layer.output, "output", _SEQUENCE)
    for name, tensor in members_read(layer).items():
        if name == "projection_bias":
            yield from require.same_dtype(tensor, name, layer.input)
        else:
            yield from require.dtype_in(tensor, name, _SEQUENCE_BIASES if name.endswith("bias") else _SEQUENCE)
