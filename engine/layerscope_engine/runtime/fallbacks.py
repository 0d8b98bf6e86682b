"""Which of a model's layers a backend refuses, so that they run on the CpuRef engine."""

from collections import defaultdict
from dataclasses import replace

from layerscope_engine.armnn.optimiser import plan
from layerscope_engine.base.errors import LayerscopeError
from layerscope_engine.graph import Model, Node
from layerscope_engine.layers import Layer, StandIn
from layerscope_engine.support import (
    PLUMBING,
    Backend,
    Outcome,
    PlannedLayer,
    PlanOptions,
    PlanRecord,
    Target,
    support,
)


def with_numbers(model: Model) -> Model:
    """Returns a model in which each node has an operator: its position, where no format's reader gave it one."""
    if model.is_imported:
        return model
    return replace(model, nodes=tuple(replace(node, operator=n) for n, node in enumerate(model.nodes)))


def engine_plan(model: Model, backend: Backend, options: PlanOptions) -> PlanRecord:
    """Returns the plan that decides what a backend's engine runs. It numbers the operators where no front end has.

    Args:
        model: What is to be run.
        backend: The backend that is preferred to all others.
        options: The user's. Their order of backends holds if it starts with `backend`; otherwise only the
            reference backend follows that one.
    """
    if absent := backend.absence(options.target):
        raise LayerscopeError(f"{backend.name} is absent: {absent.got}")
    return plan(with_numbers(model), options.preferring(backend))


def verdict_notes(planned: PlanRecord) -> list[str]:
    """Returns a note if Arm NN would fail or give wrong values, since the engine runs what the model means."""
    if planned.result in (Outcome.FAILS, Outcome.WRONG_VALUES):
        return [f"{planned.headline} These are the times of what the model means."]
    return []


def time_notes(planned: PlanRecord) -> list[str]:
    """Returns a note on a fallback's time on a device, where the real CpuRef is far slower than the plain kernels."""
    time = planned.fallback_time
    return [f"The shares of time on this host are not a device's. {time}"] if time else []


def refusals(model: Model, record: PlanRecord) -> dict[Node, str]:
    """Returns the nodes that the first backend of the model's `engine_plan` refuses, each with the first reason.

    An operator is judged by the layers that it has become in the plan, which may differ from the model's own: the
    parser turns a float convolution's quantised weights into floats, and Optimize() levels unequal ranks. Where the
    plan has none, as for an operator that the front end refuses, the model's own layers are judged. An operator
    that the route leaves to its host runtime counts as refused, whatever the backend says of its layers.
    """
    numbered, backend, target = with_numbers(model), record.options.preferred, record.target
    planned: dict[int | None, list[PlannedLayer]] = defaultdict(list)
    for made in record.layers:
        if made.kind not in PLUMBING and not isinstance(made.layer, StandIn):
            for operator in made.operators:
                planned[operator].append(made)

    hosted, refused = _left_to_host(record), {}
    for node, twin in zip(model.nodes, numbered.nodes, strict=True):
        all_made = planned.get(twin.operator, [])
        judged = [made for made in all_made if made.kind == node.layer.kind] or all_made
        reasons = [str(reason.finding) for made in judged for reason in made.refusals]
        for layer in [made.layer for made in judged] or [node.layer]:
            reasons = reasons or _reasons(layer, backend, target)
        if reasons:
            refused[node] = reasons[0]
        elif twin.operator in hosted:
            refused[node] = hosted[twin.operator]
    return refused


def _left_to_host(record: PlanRecord) -> dict[int | None, str]:
    """Returns the operators that stay with the runtime around Arm NN, each with the first reason."""
    host = record.taken.host
    if host is None:
        return {}
    causes: dict[int, str] = {}
    for problem in record.problems:
        if problem.backend == host and problem.reasons:
            for operator in problem.operators:
                causes.setdefault(operator, f" {problem.reasons[0].finding}")
    left = {made.operator for made in record.layers if made.backend == host and made.kind not in PLUMBING}
    return {
        operator: f"Its operator is left to {host}.{causes.get(operator, '')}"
        for operator in left
        if operator is not None
    }


def _reasons(layer: Layer, backend: Backend, target: Target) -> list[str]:
    verdict = support(layer, backend, target)
    return [] if verdict.loads else list(map(str, verdict.reasons))
