"""The values gate: layers that load and run, and compute something else than the model means."""

from layerscope_engine.graph.casts import WRAPPING_CAST
from layerscope_engine.layers import (
    ArgMinMax,
    Cast,
    Concat,
    Constant,
    Gather,
    Input,
    Output,
    Pad,
    Rank,
    Shape,
    Splitter,
    Stack,
    Tile,
)
from layerscope_engine.support import Backend, Finding, PlanOptions, Rule, Target
from layerscope_engine.support.rules import WRONG_VALUES, Findings
from layerscope_engine.tensors import F16, S32, S64

from ..backends.compute_library.elementwise import CAST_TO_BOOLEAN
from ..backends.core import outputs
from ..backends.core.quantisation import COPYING, SCALE_NOT_POSITIVE
from ..backends.neon.wrong_values import POWER_OF_NEGATIVE
from .graph import Graph, Vertex
from .ranges import constant_values, range_of

EXACT_IN_FLOAT16 = 2048
_NEED_NO_SCALE = (
    *COPYING, ArgMinMax, Cast, Concat, Constant, Gather, Input, Output, Pad, Rank, Shape, Splitter, Stack, Tile,
)  # fmt: skip

CAST_SATURATES = Rule(
    "values.cast.saturates",
    must="Arm NN's Cast saturates an integer that does not fit {dtype}, where the model wraps it around.",
    got="Nothing keeps this one between {low} and {high}.",
    advice="Clamp it before the cast, or allow this rule if it always fits.",
    source="NeonCastWorkload.cpp",
    effect=WRONG_VALUES,
    subject="input",
)
INTEGERS_THROUGH_FLOAT16 = Rule(
    "values.float16.integers",
    must="Float16 holds integers exactly only up to 2,048, so a larger one comes back as a neighbour.",
    got="This Cast to {dtype} reads integers that were turned into Float16.",
    advice="Keep indices and ids in int32 from the input on, or do not reduce this model to Float16.",
    source="ConvertFp32NetworkToFp16.hpp",
    effect=WRONG_VALUES,
    subject="input",
)


def holding_rounded_integers(graph: Graph) -> set[Vertex]:
    """The layers whose float results follow from integers that Float16 may have rounded."""
    exact: set[Vertex] = set()
    rounded: set[Vertex] = set()
    for vertex in graph:
        if not vertex.inlets or not vertex.outlets or not (dtype := vertex.outlet.info.dtype).is_float:
            continue
        makers = {inlet.source.owner for inlet in vertex.inlets} if exact or rounded else set()
        if not makers.isdisjoint(rounded):
            rounded.add(vertex)
        elif _casts_large_integers(vertex) or not makers.isdisjoint(exact):
            (rounded if dtype is F16 else exact).add(vertex)
    return rounded


def _casts_large_integers(vertex: Vertex) -> bool:
    is_cast = vertex.kind is Cast and vertex.inlets[0].info.dtype in (S32, S64)
    return is_cast and not range_of(vertex.source).within(-EXACT_IN_FLOAT16, EXACT_IN_FLOAT16)


def _cast(vertex: Vertex, rounded: set[Vertex]) -> Findings:
    dtype = vertex.outlet.info.dtype
    if vertex.source.owner in rounded and dtype in (S32, S64):
        yield INTEGERS_THROUGH_FLOAT16(dtype=dtype)
    if vertex.operation == WRAPPING_CAST and not range_of(vertex.source).within(*dtype.limits):
        yield CAST_SATURATES(dtype=dtype, low=dtype.limits[0], high=dtype.limits[1])


def _base_may_be_negative(power: Vertex) -> bool:
    """Under a fractional exponent, a negative base has no right result either."""
    exponents = constant_values(power.inlets[1].source)
    is_fractional = exponents and not any(exponent.is_integer() for exponent in exponents)
    return not is_fractional and range_of(power.source).low < 0


def wrong_values(
    vertex: Vertex, backend: Backend, target: Target, options: PlanOptions, rounded: set[Vertex]
) -> Findings:
    """The backend's findings on the layer alone, less those that the graph rules out, and those that only it shows.

    `rounded` is what `holding_rounded_integers` gives.
    """
    if vertex.kind is Cast:
        yield from _cast(vertex, rounded)
    for finding in backend.check_values(vertex.current(), target):
        if not _is_ruled_out(finding, vertex, options):
            yield finding


def _is_ruled_out(finding: Finding, vertex: Vertex, options: PlanOptions) -> bool:
    if finding.rule is outputs.UNEXPECTED_SHAPE:
        return options.allow_expanded_dims or not vertex.outlet_named(finding.subject).readers
    if finding.rule is SCALE_NOT_POSITIVE:  # Plain bytes, which the delegate gives the scale 0, are only moved.
        tensors = [inlet.info for inlet in vertex.inlets] + [outlet.info for outlet in vertex.outlets]
        is_plain = not any(info.scale or info.offset or info.scales for info in tensors if info.dtype.is_quantised)
        return is_plain and vertex.kind in _NEED_NO_SCALE
    if finding.rule is CAST_TO_BOOLEAN:
        return not vertex.inlets[0].info.dtype.is_float and range_of(vertex.source).low >= 0
    return finding.rule is POWER_OF_NEGATIVE and not _base_may_be_negative(vertex)
