"""The load gate: Optimize() validates the front end's shapes, and LoadNetwork() the layers that are left at the end."""

from collections.abc import Mapping, Set

from ..backends import Backend, Finding, Target
from ..backends.loading import books, is_plain, outputs
from ..backends.rules import FAILS_AT_LOAD, Check, Rule
from ..frontends import Gate, RouteOptions
from ..layers import Splitter
from ..tensors import UNKNOWN, Shape
from .graph import Graph, Vertex
from .problems import Severity, failure_severity, reasons
from .values import wrong_values

UNREAD_VIEW = Rule(
    "optimize.splitter.unread-output",
    must="To load, every output of a Splitter must be read: the backend looks at each reader to share its memory.",
    got="Nothing reads {subject}.",
    advice="Cut out the parts that are used with slices instead.",
    source="SplitterLayer.cpp",
    effect=FAILS_AT_LOAD,
)

_SHAPE_CHECKS: tuple[Check, ...] = (outputs.same_shape, outputs.inferred_shape)
_SHAPE_RULES = {rule.id for rule in (outputs.NO_SHAPE, outputs.WRONG_SHAPE)}
_PADDED_ON_NEON = {
    "ArgMinMax", "Convolution2d", "DepthToSpace", "DepthwiseConvolution2d", "Dequantize", "FullyConnected", "Gather",
    "Lstm", "Mean", "Permute", "Pooling2d", "Quantize", "QuantizedLstm", "Stack", "TransposeConvolution2d",
}  # fmt: skip


def _squeezed(shape: Shape) -> list[int]:
    return [size for size in shape if size != 1]


def validate_shapes(graph: Graph, target: Target, options: RouteOptions, objected: Set[int | None]) -> None:
    infer_shapes = options.infer_shapes
    for vertex in graph:
        checks = [check for check in books.loads.get(vertex.kind, ()) if check in _SHAPE_CHECKS]
        if not checks or not all(inlet.info.is_static for inlet in vertex.inlets):
            continue
        layer = vertex.current()
        if not (is_plain(layer) or (infer_shapes and not all(info.is_static for info in layer.results))):
            continue  # The backend's check or the load says what is wrong with it.
        failures = []
        for finding in checks[0](layer, target):
            if finding.rule is not outputs.WRONG_SHAPE:
                failures.append(finding)
                continue
            given, wanted = finding.values["shape"], finding.values["wanted"]
            if (
                infer_shapes
                and len(given) <= len(wanted)
                and all(n in (UNKNOWN, m) for n, m in zip(given, wanted, strict=False))
            ):
                outlet = vertex.outlet_named(finding.subject)
                outlet.info = outlet.info.replace(shape=wanted)
            elif infer_shapes or not options.allow_expanded_dims or _squeezed(given) != _squeezed(wanted):
                failures.append(finding)
        if vertex.operator is None or vertex.operator not in objected:
            graph.log.add(Gate.LOAD, Severity.FAILS, vertex, reasons(None, failures))


def _unread_views(vertex: Vertex) -> list[Finding]:
    """A backend with sub-tensors goes through a Splitter's readers until one of them needs padded memory."""
    if vertex.kind is not Splitter or vertex.backend not in ("CpuAcc", "GpuAcc"):
        return []
    whole, part = vertex.inlets[0].info.shape, vertex.outlet.info.shape if vertex.outlets else ()
    divided = next((axis for axis, (n, m) in enumerate(zip(whole, part, strict=False)) if n != m), 0)
    pads_matter = vertex.backend == "CpuAcc" and len(whole) >= 3 and divided >= len(whole) - 2
    for position, outlet in enumerate(vertex.outlets):
        if not outlet.readers:
            return [UNREAD_VIEW(f"outputs[{position}]")]
        if pads_matter and next(iter(outlet.readers)).owner.layer.kind in _PADDED_ON_NEON:
            break
    return []


def load(graph: Graph, backends: Mapping[str, Backend], target: Target, options: RouteOptions) -> None:
    for vertex in graph:
        backend = backends.get(vertex.backend or "")
        if backend is None or vertex.hosted:
            continue
        found = [*backend.check_load(vertex.current(), target), *_unread_views(vertex)]
        if found := [finding for finding in found if finding.id not in _SHAPE_RULES]:
            graph.log.add(Gate.LOAD, failure_severity(found), vertex, reasons(backend.name, found))
        elif vertex not in graph.log.failed:
            for reason in reasons(backend.name, wrong_values(vertex, backend, target, options)):
                graph.log.add(Gate.VALUES, Severity.WARNS, vertex, [reason])
