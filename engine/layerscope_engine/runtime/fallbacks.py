"""Which of a model's layers a backend refuses, so that they run on the CpuRef engine."""

from collections import defaultdict
from dataclasses import replace

from ..backends import Backend, Target, support
from ..layers import Layer, Model, Node, StandIn
from ..planner import PLUMBING, PlannedLayer, plan


def refusals(model: Model, backend: Backend, target: Target) -> dict[Node, str]:
    """The refused nodes, each with the first reason.

    An operator is judged by the layers that it has become in the plan, which may differ from the model's own: the
    parser turns a float convolution's quantised weights into floats, and Optimize() levels unequal ranks. Where the
    plan has none, as for an operator that the front end refuses, the model's own layers are judged.
    """
    numbered = model
    if model.source is None:  # No front end has numbered the operators.
        numbered = replace(model, nodes=tuple(replace(node, operator=n) for n, node in enumerate(model.nodes)))
    planned: dict[int | None, list[PlannedLayer]] = defaultdict(list)
    for made in plan(numbered, [backend, "CpuRef"], target=target).layers:
        if made.kind not in PLUMBING and not isinstance(made.layer, StandIn):
            for operator in made.operators:
                planned[operator].append(made)

    refused = {}
    for node, twin in zip(model.nodes, numbered.nodes, strict=True):
        all_made = planned.get(twin.operator, [])
        judged = [made for made in all_made if made.kind == node.layer.kind] or all_made
        reasons = [str(reason.finding) for made in judged for reason in made.refusals]
        for layer in [made.layer for made in judged] or [node.layer]:
            reasons = reasons or _reasons(layer, backend, target)
        if reasons:
            refused[node] = reasons[0]
    return refused


def _reasons(layer: Layer, backend: Backend, target: Target) -> list[str]:
    verdict = support(layer, backend, target)
    return [] if verdict.runs else list(map(str, verdict.reasons))
