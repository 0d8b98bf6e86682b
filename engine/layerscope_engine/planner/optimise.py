"""The steps of Arm NN's Optimize() and LoadNetwork(), in their order."""

from collections.abc import Iterable, Sequence

from ..backends import DEFAULT_TARGET, Backend, Target, backends_of, target_of
from ..backends.rules import WARNS
from ..collector import without_collections
from ..frontends import Gate, Network, RouteOptions, network_of
from ..layers import Constant, Model, Output
from . import loading, precision, rewrites, summary
from .assignment import Assigner
from .copies import add_copies
from .fusion import Fuser
from .graph import Graph
from .problems import ProblemLog, Severity
from .record import PlanRecord

DEFAULT_BACKENDS = ("CpuAcc", "CpuRef")
HOSTS = {"delegate": "LiteRT", "driver": "Android", "hal-1.2": "Android", "hal-1.3": "Android"}
"""The runtime that runs what Arm NN refuses, on the routes that have one."""


@without_collections()
def plan(
    model: Model,
    backends: Iterable[Backend | str] | Backend | str = DEFAULT_BACKENDS,
    *,
    target: Target | str = DEFAULT_TARGET,
    route: str | None = None,
    reduce_fp32_to_fp16: bool = False,
    infer_shapes: bool = False,
    allow_expanded_dims: bool = False,
) -> PlanRecord:
    """What Arm NN makes of a model. It goes on past each failure, so that all problems show at once."""
    judges, target = backends_of(backends), target_of(target)
    names = tuple(judge.name for judge in judges)
    network = network_of(
        model, route, infer_shapes=infer_shapes, allow_expanded_dims=allow_expanded_dims, backends=judges, target=target
    )
    halves = reduce_fp32_to_fp16 and judges[0].capabilities_on(target).get("HasFp16", False)
    ignored = f"Reducing Float32 to Float16 has no effect: {names[0]} has no Float16 support on {target.name}."
    graph = _optimised(network, judges, target, RouteOptions(network.route, infer_shapes, allow_expanded_dims), halves)
    layers, partitions = summary.frozen(graph, model)
    notes = [*network.notes, *summary.uncounted(layers), *[ignored] * (reduce_fp32_to_fp16 and not halves)]
    return PlanRecord(
        name=model.name,
        backends=names,
        target=target,
        route=network.route,
        reduce_fp32_to_fp16=reduce_fp32_to_fp16,
        infer_shapes=infer_shapes,
        allow_expanded_dims=allow_expanded_dims,
        layers=layers,
        problems=graph.log.grouped(),
        shares=summary.shares(layers, names),
        partitions=partitions,
        copies=summary.copies(layers, HOSTS.get(network.route)),
        notes=tuple(notes),
    )


def _optimised(
    network: Network, backends: Sequence[Backend], target: Target, options: RouteOptions, halves: bool
) -> Graph:
    host, graph = HOSTS.get(network.route), Graph(network.graph, ProblemLog())
    for objection in network.objections:
        graph.log.add_objection(objection, host)
    objected = {objection.operator for objection in network.objections if objection.finding.effect is not WARNS}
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
