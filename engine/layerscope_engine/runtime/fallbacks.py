"""Which of a model's layers a backend refuses, so that they run on the CpuRef engine."""

from collections import defaultdict
from dataclasses import replace

from layerscope_engine.armnn.optimiser import plan
from layerscope_engine.graph import Model, Node
from layerscope_engine.layers import Layer, StandIn
from layerscope_engine.support import PLUMBING, Backend, Outcome, PlannedLayer, PlanOptions, PlanRecord, Target, support


def _numbered(model: Model) -> Model:
    if model.is_imported:
        return model
    return replace(model, nodes=tuple(replace(node, operator=n) for n, node in enumerate(model.nodes)))


def engine_plan(model: Model, backend: Backend, target: Target) -> PlanRecord:
    """The plan that decides what a backend's engine runs. It numbers the operators where no front end has."""
    return plan(_numbered(model), PlanOptions.of([backend, "CpuRef"], target=target))


def verdict_notes(planned: PlanRecord) -> list[str]:
    """The engine runs what the model means, so a profile has to say where Arm NN would not."""
    if planned.result in (Outcome.FAILS, Outcome.WRONG_VALUES):
        return [f"{planned.headline} These are the times of what the model means."]
    return []


def refusals(model: Model, record: PlanRecord) -> dict[Node, str]:
    """The nodes that the first backend of the model's `engine_plan` refuses, each with the first reason.

    An operator is judged by the layers that it has become in the plan, which may differ from the model's own: the
    parser turns a float convolution's quantised weights into floats, and Optimize() levels unequal ranks. Where the
    plan has none, as for an operator that the front end refuses, the model's own layers are judged.
    """
    numbered, backend, target = _numbered(model), record.options.backends[0], record.target
    planned: dict[int | None, list[PlannedLayer]] = defaultdict(list)
    for made in record.layers:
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
    return [] if verdict.loads else list(map(str, verdict.reasons))
