"""The order of a detector's outputs, which Arm NN's parser takes for granted."""

from dataclasses import replace

from layerscope_engine import layers
from layerscope_engine.armnn.routes.tflite.rules import DETECTION_OUTPUTS
from layerscope_engine.base.errors import brief
from layerscope_engine.graph import Model

from ..deviation import provided
from ..wiring import Change
from .rewriter import Edited, Faults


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
