"""Gives each layer to the first backend of a preference list that takes it."""

from collections.abc import Sequence, Set

from layerscope_engine.layers import (
    Concat,
    Constant,
    Dequantize,
    DetectionPostProcess,
    Gather,
    GatherNd,
    Input,
    Layer,
    LogicalBinary,
    MemCopy,
    Output,
    Permute,
    QLstm,
    Quantize,
    QuantizedLstm,
    Softmax,
    StandIn,
)
from layerscope_engine.support import Backend, Finding, Gate, Reason, Rule, Severity, Target, backend_of
from layerscope_engine.support.problems import failure_severity, reasons
from layerscope_engine.support.rules import CONVERTS, CRASHES, WRONG_VALUES
from layerscope_engine.tensors import F16, F32, QU8

from ..backends.core import as_asked
from ..backends.core.quantisation import within_a_step
from ..backends.reference import CpuRef
from .graph import Graph, Vertex
from .precision import CONVERSIONS, keep_in_fp32

NO_SUCH_LAYER = Rule(
    "optimize.layer.no-such-layer",
    must="Arm NN must have a layer for the operator.",
    got="It has none for {operator}.",
    advice="Express the operator with others at export, or run it outside Arm NN.",
    source="Network.cpp",
    subject="layer",
)
SOFTMAX_REQUANTISED = Rule(
    "optimize.softmax.requantised",
    must="Optimize() gives a QAsymmU8 Softmax's output the scale 1/256 and offset 0, whatever the model says.",
    got="The model says scale {scale}, offset {offset}.",
    advice="Export the output with scale 1/256 and offset 0.",
    source="Network.cpp",
    effect=WRONG_VALUES,
    subject="output",
)

_NOT_WIDENED: dict[type[Layer], str] = {Concat: "output", Dequantize: "input", Gather: "input1", GatherNd: "input1"}
_NEVER_WIDENED = {DetectionPostProcess, LogicalBinary, QLstm, Quantize, QuantizedLstm, *CONVERSIONS}


def _in_fp32(layer: Layer) -> Layer:
    widened = layer.map_tensors(lambda info: info.replace(dtype=F32, scale=info.scale))
    kept = _NOT_WIDENED.get(type(layer))
    return as_asked(widened.replace(**{kept: getattr(layer, kept)}) if kept else widened)


def _is_half(vertex: Vertex) -> bool:
    return any(o.info.dtype is F16 for o in (*(i.source for i in vertex.inlets[:1]), *vertex.outlets[:1]))


def _supported(findings: Sequence[Finding]) -> bool:
    return not findings or findings[0].effect is CONVERTS


def _crashed(findings: Sequence[Finding]) -> bool:
    return bool(findings) and findings[0].effect is CRASHES


class Assigner:
    """Assigns layers to backends. `selected` holds those that were given a layer, in the order of their first."""

    def __init__(self, graph: Graph, backends: Sequence[Backend], target: Target, objected: Set[int | None]) -> None:
        self.graph = graph
        self.backends = backends
        self.target = target
        self.objected = objected
        self.selected: dict[str, Backend] = {}

    def leave_refused_to(self, host: str) -> None:
        """A driver claims an operator only if each of its layers has a backend, and Optimize() keeps that choice."""
        refused: set[int | None] = set()
        inner = [vertex for vertex in self.graph if vertex.kind not in (Input, Constant, Output)]
        for vertex in inner:
            if vertex.kind is StandIn:
                vertex.refusals = self._stand_in(vertex)
            if vertex.kind is StandIn or not self._claim(vertex):
                vertex.leave_to(host)
                refused.add(vertex.operator)
        for vertex in inner:
            if vertex.operator is not None and vertex.operator in refused:
                vertex.leave_to(host)

    def _claim(self, vertex: Vertex) -> bool:
        """False if every backend refuses. A check that crashes is left for `assign` to report."""
        for backend in self.backends:
            found = backend.check(vertex.current(), self.target)
            if _supported(found) or _crashed(found):
                vertex.backend = None if found else backend.name
                return True
            vertex.refusals += reasons(backend.name, found)
        return False

    def _stand_in(self, vertex: Vertex) -> tuple[Reason, ...]:
        explained = vertex.operator in self.objected
        return () if explained else (Reason(None, NO_SUCH_LAYER(operator=vertex.operator_type or vertex.name)),)

    def assign(self) -> None:
        """A layer that was claimed for a backend is not asked about again, unless it is Float16."""
        by_name = {backend.name: backend for backend in self.backends}
        for vertex in self.graph:
            if vertex.kind is not Input and not vertex.hosted:
                self._requantise_softmax(vertex)
                if (claimant := by_name.get(vertex.backend or "")) and not _is_half(vertex):
                    self.selected.setdefault(claimant.name, claimant)
                else:
                    self._place(vertex)
        for vertex in self.graph:
            if vertex.kind is Input and vertex.outlet.readers:
                vertex.backend = next(iter(vertex.outlet.readers)).owner.backend

    def _requantise_softmax(self, vertex: Vertex) -> None:
        if vertex.kind is Softmax and (info := vertex.outlet.info).dtype is QU8:
            if (info.scale, info.offset) != (1 / 256, 0):
                found = SOFTMAX_REQUANTISED(scale=info.scale, offset=info.offset)
                is_rounding = within_a_step(info, info.replace(scale=1 / 256, offset=0))
                self.graph.log.warn(vertex, found.as_warning() if is_rounding else found)
            vertex.outlet.info = info.replace(scale=1 / 256, offset=0)

    def _place(self, vertex: Vertex) -> None:
        neighbours = [i.source.owner for i in vertex.inlets] + [i.owner for o in vertex.outlets for i in o.readers]
        if vertex.kind in (Constant, Output) and neighbours:
            if all(other.hosted for other in neighbours):
                vertex.backend = neighbours[0].backend
                return
            if all(other.kind is StandIn and other.operator in self.objected for other in neighbours):
                return
        vertex.backend, vertex.refusals = None, ()
        if vertex.kind is StandIn and vertex.operator in self.objected:
            return
        for backend in self.backends:
            if self._attempt(vertex, backend):
                self.selected.setdefault(backend.name, backend)
                return
        if vertex.kind in (Constant, MemCopy, Permute) and not any(backend.is_reference for backend in self.backends):
            vertex.backend = CpuRef.name  # Optimize() falls back to it for these, even if it is not listed.
            self.selected.setdefault(CpuRef.name, backend_of(CpuRef.name))
            return
        if vertex.kind is StandIn:
            vertex.refusals = self._stand_in(vertex)
        self.graph.log.add(Gate.BACKEND, Severity.FAILS, vertex, vertex.refusals)

    def _attempt(self, vertex: Vertex, backend: Backend) -> bool:
        layer = vertex.current()
        found = backend.check(as_asked(layer), self.target)
        if not found:
            vertex.backend = backend.name
            return True
        if _is_half(vertex) and not _crashed(found) and vertex.kind not in _NEVER_WIDENED:
            again = backend.check(_in_fp32(layer), self.target)
            if _supported(again):
                vertex.backend = backend.name
                if vertex.kind not in (Constant, Output):
                    self.graph.log.add(Gate.BACKEND, Severity.CONVERTS, vertex, reasons(backend.name, found))
                for conversion in keep_in_fp32(self.graph, vertex):
                    self._place_conversion(conversion, backend)
                if failures := backend.check_widened([inlet.info for inlet in vertex.inlets]):
                    self.graph.log.add(Gate.LOAD, failure_severity(failures), vertex, reasons(backend.name, failures))
                return True
            found = again if _crashed(again) else found
        why = reasons(backend.name, found)
        if _crashed(found):
            self.graph.log.add(Gate.BACKEND, Severity.FAILS, vertex, why)
        vertex.refusals += why
        return False

    def _place_conversion(self, vertex: Vertex, preferred: Backend) -> None:
        for backend in dict.fromkeys((preferred, *self.backends)):
            found = backend.check(vertex.current(), self.target)
            if _supported(found):
                vertex.backend = backend.name
                return
            vertex.refusals += reasons(backend.name, found)
        self.graph.log.add(Gate.BACKEND, Severity.FAILS, vertex, vertex.refusals)
