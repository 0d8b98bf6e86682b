"""Puts the separately optimised parts of a model together again, so that a plan shows one network."""

from collections.abc import Sequence

from layerscope_engine.graph import Model
from layerscope_engine.layers import Constant, Input, Output
from layerscope_engine.support.routes import Part

from .graph import Graph, Outlet, Vertex
from .problem_log import ProblemLog


def hosted_graph(model: Model, part: Part, host: str, log: ProblemLog) -> Graph:
    """The layers that stand for what the runtime around Arm NN does."""
    graph = Graph(model, log, part.nodes)
    for vertex in graph:
        if vertex.kind in (Input, Constant, Output):
            vertex.backend = host
        else:
            vertex.leave_to(host)
    for name, why in part.refusals.items():
        graph.outlets[name].owner.refusals = why
    return graph


def joined(model: Model, graphs: Sequence[Graph], host: str) -> list[Vertex]:
    """All parts' vertices in an order that can run. An Output and the Inputs of its name become a connection."""
    sources: dict[str, Outlet] = {}
    outputs: dict[str, Vertex] = {}
    first: list[Vertex] = []
    inner: list[Vertex] = []
    for number, graph in enumerate(graphs):
        for vertex in graph:
            vertex.part = number
            if vertex.kind is Output:
                sources[vertex.name], outputs[vertex.name] = vertex.source, vertex
            elif vertex.kind is Input and vertex.name in sources:
                for inlet in list(vertex.outlet.readers):
                    inlet.connect(sources[vertex.name])
            elif vertex.kind is Input:
                sources[vertex.name] = vertex.outlet
                first.append(vertex)
            else:
                inner.append(vertex)
    untouched = set(model.outputs) - sources.keys()
    for node in model.nodes:
        if isinstance(node.layer, Input | Constant) and node.outputs[0] in untouched:
            first.append(Vertex(node.layer, [], node.name))
            first[-1].backend, sources[node.outputs[0]] = host, first[-1].outlet
    last = []
    for name in model.outputs:
        last.append(Vertex(Output(output=model.tensors[name]), [sources[name]], name))
        last[-1].backend = outputs[name].backend if name in outputs else sources[name].owner.backend
    return [*first, *inner, *last]
