"""The values gate: layers that load and run, and compute something else than the model means."""

from ..backends import Backend, Finding, Target
from ..backends.loading import outputs
from ..backends.rules import WARNS, Findings, Rule
from ..frontends import RouteOptions
from ..layers import (
    Activation,
    Constant,
    ElementwiseBinary,
    ElementwiseUnary,
    MemCopy,
    QLstm,
    Reshape,
    Softmax,
    Transpose,
    UnidirectionalSequenceLstm,
)
from ..tensors import QS8
from .graph import Vertex
from .precision import CONVERSIONS

POWER_OF_NEGATIVE = Rule(
    "values.power.negative-base",
    must="A power is computed through the logarithm of its base, so a negative base gives NaN or an arbitrary value.",
    got="Nothing keeps this base from being negative.",
    advice="Write a whole power, such as the cube in GELU, as multiplications.",
    source="NEMath.inl",
    effect=WARNS,
    subject="input0",
)


def _int8_lstm(name: str, must: str, got: str, subject: str) -> Rule:
    advice = "Keep the LSTM in float, or export it unrolled into plain operators."
    return Rule(f"values.int8-lstm.{name}", must, got, "NEQLSTMLayer.cpp", WARNS, advice, subject)


CELL_CLIP_SWAPPED = _int8_lstm(
    "cell-clip",
    "An int8 LSTM clips its cell state with the two bounds swapped, which pins it to the lower one.",
    "The clip is {clip}.",
    "cell_state_in",
)
BIASES_IGNORED = _int8_lstm(
    "biases", "An int8 LSTM adds its gate biases only with layer normalisation.", "It has none.", "cell_bias"
)
INPUT_OFFSET = _int8_lstm(
    "input-offset", "An int8 LSTM's gates are right only for an input offset of 0.", "It is {offset}.", "input"
)

_KEEP_SIGN = (MemCopy, Reshape, Transpose, *CONVERSIONS)
_NEVER_NEGATIVE = {"Abs", "Exp", "ReLu", "Rsqrt", "Sigmoid", "SoftReLu", "SqDiff", "Sqrt", "Square"}


def _may_be_negative(vertex: Vertex) -> bool:
    """Whether a layer's output can be. A constant is given the benefit of the doubt, since its values are not read."""
    while vertex.kind in _KEEP_SIGN:
        vertex = vertex.source.owner
    if clamp := vertex.descriptor if vertex.kind is Activation else vertex.activation:
        return clamp.b < 0 if clamp.function == "BoundedReLu" else clamp.function not in _NEVER_NEGATIVE
    if vertex.kind in (ElementwiseBinary, ElementwiseUnary):
        squares = vertex.descriptor.operation == "Mul" and vertex.source is vertex.inlets[1].source
        return not squares and vertex.descriptor.operation not in _NEVER_NEGATIVE
    return vertex.kind not in (Constant, Softmax)


def _on_neon(vertex: Vertex) -> Findings:
    d = vertex.descriptor
    if vertex.kind is ElementwiseBinary and d.operation == "Power" and _may_be_negative(vertex.source.owner):
        yield POWER_OF_NEGATIVE()
    if vertex.kind in (QLstm, UnidirectionalSequenceLstm) and (given := vertex.inlets[0].info).dtype is QS8:
        if (clip := d.cell_clip if vertex.kind is QLstm else d.clipping_thres_cell) > 0:
            yield CELL_CLIP_SWAPPED(clip=clip)
        if not d.layer_norm_enabled:
            yield BIASES_IGNORED()
        if given.offset:
            yield INPUT_OFFSET(offset=given.offset)


def wrong_values(vertex: Vertex, backend: Backend, target: Target, options: RouteOptions) -> list[Finding]:
    """The backend's own warnings, but for an odd shape that is allowed or that nothing reads, and the graph's."""
    layer = vertex.current()
    found = list(_on_neon(vertex)) if backend.name == "CpuAcc" else []
    for warning in backend.check_values(layer, target):
        if warning.rule is not outputs.UNEXPECTED_SHAPE or (
            not options.allow_expanded_dims and vertex.outlet_named(warning.subject).readers
        ):
            found.append(warning)
    return found
