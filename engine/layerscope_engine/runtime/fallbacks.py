"""Which of a model's layers a backend refuses, so that they run on the CpuRef engine."""

from collections import defaultdict

from ..backends import Backend, Target, Verdict, support
from ..frontends import network_of
from ..layers import Constant, Input, Layer, Model, Node, Output, StandIn


def refusals(model: Model, backend: Backend, target: Target) -> dict[Node, Verdict]:
    """The refused nodes, each with its verdict.

    An operator is judged by the layers that Arm NN's front end makes of it, which may differ from the model's own:
    the parser turns a float convolution's quantised weights into floats, for example. Where the front end makes
    none, or refuses the operator, the model's own layers are judged.
    """
    presented: dict[int | None, list[Layer]] = defaultdict(list)
    if model.source is not None:
        for node in network_of(model).graph.nodes:
            if node.operator is not None and not isinstance(node.layer, Input | Output | Constant | StandIn):
                presented[node.operator].append(node.layer)
    refused = {}
    for node in model.nodes:
        made = presented.get(node.operator, [])
        judged = [layer for layer in made if layer.kind == node.layer.kind] or made or [node.layer]
        verdict = next((v for layer in judged if not (v := support(layer, backend, target)).runs), None)
        if verdict is not None:
            refused[node] = verdict
    return refused
