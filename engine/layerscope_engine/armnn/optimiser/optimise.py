"""The steps of Arm NN's Optimize() and LoadNetwork(), in their order."""

from collections.abc import Iterable, Set
from dataclasses import replace

from layerscope_engine.base.collector import without_collections
from layerscope_engine.graph import Model
from layerscope_engine.layers import Constant, Output
from layerscope_engine.support import Gate, Network, PlanOptions, PlanRecord, Route, Severity, route_of

from . import depthwise, loading, parts, precision, rewrites, summary
from .absent import with_absent_backends
from .assignment import Assigner
from .booleans import check_truths
from .copies import add_copies
from .fusion import Fuser
from .graph import Graph, Vertex
from .problem_log import ProblemLog


@without_collections()
def plan(model: Model, options: PlanOptions) -> PlanRecord:
    """What Arm NN makes of a model. It goes on past each failure, so that all problems show at once."""
    if (present := options.present) == options.backends:
        return _plan(model, options)
    return with_absent_backends(_plan(model, replace(options, backends=present or options.backends)), options)


def _plan(model: Model, options: PlanOptions) -> PlanRecord:
    first, target = options.backends[0], options.target
    route = route_of(model, options.route)
    options = replace(options, route=route.name)
    network = route.network(model, options)
    halves = options.reduce_fp32_to_fp16 and first.capabilities_on(target).get("HasFp16", False)
    heeded = options if route.takes_shape_options else replace(options, infer_shapes=False, allow_expanded_dims=False)
    log = ProblemLog(options.allow)
    vertices = _optimised(network, route, heeded, halves, log)
    for other in network.others:
        check_truths(_optimised(other, route, heeded, halves, log), log)
    _note_fallbacks(vertices, log)
    check_truths(vertices, log)
    layers, partitions = summary.frozen(vertices, model)
    notes = [*network.notes, *summary.uncounted(layers)]
    if heeded != options:
        notes.append(f"Inferring shapes and allowing expanded dimensions have no effect on {route.format} files.")
    if options.reduce_fp32_to_fp16 and not halves:
        notes.append(
            f"Reducing Float32 to Float16 has no effect: {first.name} has no Float16 support on {target.name}."
        )
    return PlanRecord(
        name=model.name,
        changes=model.changes,
        options=options,
        taken=route,
        layers=layers,
        problems=log.grouped(),
        shares=summary.shares(layers, options.backend_names),
        partitions=partitions,
        copies=summary.copies(layers, route.host),
        notes=tuple(notes),
    )


def _optimised(network: Network, route: Route, options: PlanOptions, halves: bool, log: ProblemLog) -> list[Vertex]:
    """The layers that are left at the end, of the whole network or of each of its parts."""
    model, host = network.graph, route.host
    for objection in network.objections:
        log.add_objection(objection, host)
    objected = {objection.operator for objection in network.objections if not objection.finding.is_about_values}
    if not (network.parts and host):
        graph = Graph(model, log)
        _optimise(graph, options, halves, objected, host)
        if route.passes_inputs and not log.failed and not objected:
            loading.check_inputs(graph)
        return list(graph)
    graphs = []
    for part in network.parts:
        if part.hosted:
            graphs.append(parts.hosted_graph(model, part, host, log))
        else:
            graphs.append(Graph(model, log, part.nodes))
            _optimise(graphs[-1], options, halves, objected)
    return parts.joined(model, graphs, host)


def _optimise(
    graph: Graph, options: PlanOptions, halves: bool, objected: Set[int | None], host: str | None = None
) -> None:
    """With a `host`, the graph still holds the operators that no backend takes, and they are left to it."""
    backends, target = options.backends, options.target
    assigner = Assigner(graph, backends, target, objected)

    graph.sweep(rewrites.level_ranks)
    if host:
        assigner.leave_refused_to(host)
    loading.validate_shapes(graph, target, options, objected)
    rewrites.rewrite(graph)
    if halves:
        graph.sweep(precision.reduce_to_fp16)
        graph.sweep(precision.match_members)
    assigner.assign()
    graph.sweep(precision.cancel_conversions)
    depthwise.permute_weights(graph, assigner.selected)
    for backend in reversed(assigner.selected.values()):
        Fuser(graph, backend, target).run()
    graph.sweep(precision.match_members)
    add_copies(graph)
    loading.load(
        graph, {backend.name: backend for backend in (*backends, *assigner.selected.values())}, target, options
    )


def _note_fallbacks(vertices: Iterable[Vertex], log: ProblemLog) -> None:
    """Only now, since a layer that was refused may have been dropped. A constant counts if it has to be copied."""
    for vertex in vertices:
        if not vertex.backend or not vertex.refusals or vertex.kind is Output:
            continue
        if vertex.kind is not Constant or any(i.owner.backend != vertex.backend for i in vertex.outlet.readers):
            log.add(Gate.BACKEND, Severity.FALLS_BACK, vertex, vertex.refusals)
