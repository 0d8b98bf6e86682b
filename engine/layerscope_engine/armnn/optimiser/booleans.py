"""Compute Library's comparisons write 255 for true, which matters to a layer that reads a Boolean as a number."""

from collections.abc import Iterable

from layerscope_engine.layers import Cast, Comparison, Concat, Stack
from layerscope_engine.support import Rule
from layerscope_engine.support.rules import WRONG_VALUES
from layerscope_engine.tensors import BOOL

from ..backends.neon import CpuAcc
from ..backends.opencl import GpuAcc
from .graph import Vertex
from .problem_log import ProblemLog
from .ranges import PASSING_ON

TRUE_IS_255 = Rule(
    "values.comparison.true-is-255",
    must="A comparison on CpuAcc or GpuAcc writes 255 for true, so nothing may read its result as a number.",
    got="This {kind} does, and expects 1.",
    advice="Choose between 1 and 0 with SELECT_V2 in place of a cast, and compare Booleans with logical operators.",
    source="NeonComparisonWorkload.cpp",
    effect=WRONG_VALUES,
    subject="input",
)


def check_truths(vertices: Iterable[Vertex], log: ProblemLog) -> None:
    """Logs each layer that casts such a result, or compares it with another kind of Boolean. The host's count too."""
    saturated: set[Vertex] = set()
    for vertex in vertices:
        layer = vertex.layer
        if not vertex.inlets or not (saturated or isinstance(layer, Comparison)):
            continue
        from_comparison = [inlet.source.owner in saturated for inlet in vertex.inlets]
        is_cast = isinstance(layer, Cast) and layer.output.dtype is not BOOL and from_comparison[0]
        is_mixed = isinstance(layer, Comparison) and any(from_comparison) and not all(from_comparison)
        if (is_cast or is_mixed) and vertex not in log.failed:
            log.warn(vertex, TRUE_IS_255(kind=layer.kind))
        makes_it = isinstance(layer, Comparison) and vertex.backend in (CpuAcc.name, GpuAcc.name)
        if makes_it or (isinstance(layer, (*PASSING_ON, Concat, Stack)) and any(from_comparison)):
            saturated.add(vertex)
