"""The load gate: Optimize() validates the front end's shapes, and LoadNetwork() the layers that are left at the end."""

from collections.abc import Mapping, Set

from layerscope_engine import layers
from layerscope_engine.layers import Input, Output, UnidirectionalSequenceLstm
from layerscope_engine.support import Backend, Finding, Gate, PlanOptions, Rule, Severity, Tag, Target
from layerscope_engine.support.backend import SubTensor
from layerscope_engine.support.problems import failure_severity, reasons
from layerscope_engine.support.rules import FAILS_AT_LOAD, Check
from layerscope_engine.tensors import UNKNOWN

from ..backends.core import constants, is_plain, outputs, registry
from ..backends.neon.kernel_gaps import INT16_BATCH_CONCAT
from .graph import Graph, Outlet, Vertex
from .subtensors import sub_tensor_faults, sub_tensors, unread_views
from .values import holding_rounded_integers, wrong_values

UNREAD_INPUT = Rule(
    "optimize.run.unread-input",
    must="To run, every input must lead to an output: Optimize() drops any other, and a run that is given it fails.",
    got="Nothing that is kept reads this one.",
    advice="Remove the input at export, or do not pass it.",
    source="LoadedNetwork.cpp",
    effect=FAILS_AT_LOAD,
    subject="input",
    tags=Tag.FIRST_RUN,
)
EXPANDED_DIMS = Rule(
    "optimize.shape.expanded-dims",
    must="Dimensions of 1 count in that comparison, unless the option to allow expanded dimensions is set.",
    got="The two shapes differ only in those.",
    advice="Only the TfLite parser and the delegate take it. Here it is allow_expanded_dims, or --allow-expanded-dims.",
    source="Layer.cpp",
    effect=FAILS_AT_LOAD,
    subject="output",
    tags=Tag.SHAPE,
)

_SHAPE_CHECKS: tuple[Check, ...] = (outputs.same_shape, outputs.inferred_shape)
_SHAPE_RULES = (outputs.NO_SHAPE, outputs.WRONG_SHAPE)
_EXACT_AT_LOAD = (
    layers.Activation, layers.BatchNormalization, layers.Cast, layers.Comparison, layers.ElementwiseBinary,
    layers.ElementwiseUnary, layers.Floor, layers.InstanceNormalization, layers.L2Normalization, layers.LogicalBinary,
    layers.LogSoftmax, layers.Normalization, layers.Prelu, layers.ReverseV2, layers.Softmax, layers.Stack,
)  # fmt: skip
"""Their workloads compare the shapes again, whether or not expanded dimensions are allowed."""


def validate_shapes(graph: Graph, target: Target, options: PlanOptions, objected: Set[int | None]) -> None:
    infer_shapes = options.infer_shapes
    for vertex in graph:
        if infer_shapes and vertex.kind is UnidirectionalSequenceLstm:  # Its inferred shape lands on the wrong output.
            vertex.outlet.info = vertex.outlet.info.replace(shape=vertex.outlets[-1].info.shape)
        checks = [check for check in registry.load_checks.get(vertex.kind, ()) if check in _SHAPE_CHECKS]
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
            elif infer_shapes or vertex.kind in _EXACT_AT_LOAD or outputs.squeezed(given) != outputs.squeezed(wanted):
                failures.append(finding)
            elif not options.allow_expanded_dims:
                failures += [finding, EXPANDED_DIMS()]
        if vertex.operator is None or vertex.operator not in objected:
            graph.log.add(Gate.LOAD, Severity.FAILS, vertex, reasons(None, failures))


def check_inputs(graph: Graph) -> None:
    """Logs each input that Optimize() dropped, where the application passes the inputs itself."""
    kept = {vertex for vertex in graph if vertex.kind is Input}
    for vertex in graph.inputs:
        if vertex not in kept:
            graph.log.add(Gate.LOAD, Severity.FAILS_TO_RUN, vertex, reasons(None, [UNREAD_INPUT()]))


def _is_spared(finding: Finding, vertex: Vertex, inside: Mapping[Outlet, SubTensor]) -> bool:
    """Whether the graph keeps a layer from a failure that it has on its own."""
    if finding.rule is INT16_BATCH_CONCAT:  # Joined in place, it needs no kernel.
        return all(inlet.source in inside for inlet in vertex.inlets)
    if finding.rule is constants.EMPTY:
        return vertex.kind not in (Input, Output)
    return finding.rule in _SHAPE_RULES


def load(graph: Graph, backends: Mapping[str, Backend], target: Target, options: PlanOptions) -> None:
    inside, rounded = sub_tensors(graph, backends), holding_rounded_integers(graph)
    for vertex in graph:
        backend = backends.get(vertex.backend or "")
        if backend is None or vertex.hosted:
            continue
        found = [*backend.check_load(vertex.current(), target), *unread_views(vertex, backend)]
        in_graph = list(dict.fromkeys(sub_tensor_faults(vertex, backend, inside)))
        if vertex.activation:
            in_graph += backend.check_fused(vertex.current(), vertex.activation)
        found += [finding for finding in in_graph if not finding.is_about_values]
        if found := [finding for finding in found if not _is_spared(finding, vertex, inside)]:
            graph.log.add(Gate.LOAD, failure_severity(found), vertex, reasons(backend.name, found))
        elif vertex not in graph.log.failed:
            warnings = [*wrong_values(vertex, backend, target, options, rounded), *in_graph]
            for finding in dict.fromkeys(warnings):
                graph.log.warn(vertex, finding, backend.name)
