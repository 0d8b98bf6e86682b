"""What Arm NN takes for granted of a model's outputs: a detector's order, and that every input leads to one."""

from dataclasses import replace

from layerscope_engine import layers
from layerscope_engine.armnn.routes.tflite.rules import DETECTION_OUTPUTS
from layerscope_engine.base.errors import brief
from layerscope_engine.base.wording import listed
from layerscope_engine.graph import Model
from layerscope_engine.graph.index import live_nodes

from ..deviation import provided
from ..wiring import Change
from .rewriter import Edited, Faults, Rewriter


def detections_in_order(model: Model, faults: Faults) -> Edited | None:
    """Lists the outputs in the order of DetectionPostProcess's results, each where the one that it follows from is."""
    places: dict[str, int] = {}
    for node in model.nodes:
        sources = [places[name] for name in node.inputs if name in places]
        if isinstance(node.layer, layers.DetectionPostProcess):
            places.update({name: place for place, name in enumerate(node.outputs, len(places))})
        elif sources:
            places.update(dict.fromkeys(node.outputs, sources[0]))
    if not all(name in places for name in model.outputs):
        return None
    outputs = tuple(sorted(model.outputs, key=places.__getitem__))
    if outputs == model.outputs:
        return None
    caveat = provided(f"An application that reads outputs by position finds {', '.join(map(brief, outputs))}.")
    change = Change("List the outputs as boxes, classes, scores and count", DETECTION_OUTPUTS.advice, caveat)
    return Edited(replace(model, outputs=outputs), [change])


def unread_inputs_echoed(model: Model, faults: Faults) -> Edited | None:
    """Copies each input that leads to no output into an output of its own: a run that is given it would fail."""
    read = {*model.outputs, *(name for node in live_nodes(model.nodes, model.outputs) for name in node.inputs)}
    unread = [name for name in model.inputs if name not in read and model.tensors[name].is_static]
    if not unread:
        return None
    g, echoes = Rewriter(model), []
    for name in unread:
        g.begin(f"{name}:unread")
        info = model.tensors[name]
        echoes.append(g.add(layers.Reshape, name, target_shape=info.shape or (1,), named=f"{name}:unread"))
    nodes = (*model.nodes, *(replace(node, rewritten=True) for node in g.nodes))
    caveat = provided(f"The application can ignore {listed([brief(name) for name in echoes])}.")
    change = Change("Copy each unread input to a further output", "Remove the input at export.", caveat)
    return Edited(replace(model, nodes=nodes, tensors=g.tensors, outputs=(*model.outputs, *echoes)), [change])
