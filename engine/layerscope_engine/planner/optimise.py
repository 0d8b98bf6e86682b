"""The steps of Arm NN's Optimize() and LoadNetwork(), in their order."""

from dataclasses import replace

from ..collector import without_collections
from ..frontends import Gate, Network, RouteOptions, network_of
from ..layers import Constant, Model, Output
from . import loading, precision, rewrites, summary
from .assignment import Assigner
from .copies import add_copies
from .fusion import Fuser
from .graph import Graph
from .options import PlanOptions
from .problems import ProblemLog, Severity
from .record import PlanRecord

HOSTS = {"delegate": "LiteRT", "driver": "Android", "hal-1.2": "Android", "hal-1.3": "Android"}
"""The runtime that runs what Arm NN refuses, on the routes that have one."""


@without_collections()
def plan(model: Model, options: PlanOptions) -> PlanRecord:
    """What Arm NN makes of a model. It goes on past each failure, so that all problems show at once."""
    first, target = options.backends[0], options.target
    network = network_of(
        model, options.route, infer_shapes=options.infer_shapes, allow_expanded_dims=options.allow_expanded_dims,
        backends=options.backends, target=target,
    )  # fmt: skip
    halves = options.reduce_fp32_to_fp16 and first.capabilities_on(target).get("HasFp16", False)
    graph = _optimised(network, options, halves)
    layers, partitions = summary.frozen(graph, model)
    notes = [*network.notes, *summary.uncounted(layers)]
    if options.reduce_fp32_to_fp16 and not halves:
        notes.append(
            f"Reducing Float32 to Float16 has no effect: {first.name} has no Float16 support on {target.name}."
        )
    return PlanRecord(
        name=model.name,
        changes=model.changes,
        options=replace(options, route=network.route),
        layers=layers,
        problems=graph.log.grouped(),
        shares=summary.shares(layers, options.backend_names),
        partitions=partitions,
        copies=summary.copies(layers, HOSTS.get(network.route)),
        notes=tuple(notes),
    )


def _optimised(network: Network, chosen: PlanOptions, halves: bool) -> Graph:
    backends, target = chosen.backends, chosen.target
    options = RouteOptions(network.route, chosen.infer_shapes, chosen.allow_expanded_dims)
    host, graph = HOSTS.get(network.route), Graph(network.graph, ProblemLog(chosen.allow))
    for objection in network.objections:
        graph.log.add_objection(objection, host)
    objected = {objection.operator for objection in network.objections if not objection.finding.is_about_values}
    assigner = Assigner(graph, backends, target, objected)

    graph.sweep(rewrites.level_ranks)
    if host:
        assigner.leave_refused_to(host, keeps_choice=network.route != "delegate")
    loading.validate_shapes(graph, target, options, objected)
    rewrites.rewrite(graph)
    if halves:
        graph.sweep(precision.reduce_to_fp16)
        graph.sweep(precision.match_members)
    assigner.assign()
    graph.sweep(precision.cancel_conversions)
    for backend in reversed(assigner.selected.values()):
        Fuser(graph, backend, target).run()
    graph.sweep(precision.match_members)
    add_copies(graph)
    loading.load(
        graph, {backend.name: backend for backend in (*backends, *assigner.selected.values())}, target, options
    )
    if network.route == "parser" and not graph.log.failed and not objected:
        loading.check_inputs(graph)
    _note_fallbacks(graph)
    return graph


def _note_fallbacks(graph: Graph) -> None:
    """Only now, since a layer that was refused may have been dropped. A constant counts if it has to be copied."""
    for vertex in graph:
        if not vertex.backend or not vertex.refusals or vertex.kind is Output:
            continue
        if vertex.kind is not Constant or any(i.owner.backend != vertex.backend for i in vertex.outlet.readers):
            graph.log.add(Gate.BACKEND, Severity.FALLS_BACK, vertex, vertex.refusals)
