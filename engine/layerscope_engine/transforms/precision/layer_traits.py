"""How each kind of layer treats 8-bit values."""

import math

from layerscope_engine import layers
from layerscope_engine.graph import Node
from layerscope_engine.layers import Layer
from layerscope_engine.layers.elementwise import function_of
from layerscope_engine.layers.weighted import Weighted

from .statistics import Range

_FIXED_RANGES = {"Softmax": Range(0, 255 / 256), "Sigmoid": Range(0, 255 / 256), "TanH": Range(-1, 127 / 128)}
_SATURATED_BEYOND = {"Sigmoid": Range(-6.5, 6.5), "TanH": Range(-3.25, 3.25), "HardSwish": Range(-3, math.inf)}


def data_inputs(node: Node) -> tuple[str, ...]:
    """Returns the values that a node computes with, without its indices, weights and biases."""
    return node.inputs[:1] if node.layer.takes_indices or isinstance(node.layer, Weighted) else node.inputs


def fixed_range(layer: Layer) -> Range | None:
    """Returns the only range that the kernels allow for a layer's output, if they insist on one."""
    return _FIXED_RANGES.get(function_of(layer))


def saturated_beyond(layer: Layer) -> Range | None:
    """Returns the inputs beyond which a layer's 8-bit output no longer changes."""
    return _SATURATED_BEYOND.get(function_of(layer))


def clamp_of(layer: Layer) -> Range | None:
    """Returns a ReLU's bounds."""
    if isinstance(layer, layers.Activation) and function_of(layer) == "BoundedReLu":
        return Range(layer.descriptor.b, layer.descriptor.a)
    return Range(0, math.inf) if function_of(layer) == "ReLu" else None


def merges(layer: Layer) -> bool:
    """Says whether a layer picks among values from several sources, which must all have its output's scale."""
    pads_with_value = isinstance(layer, layers.Pad) and bool(layer.descriptor.pad_value)
    return pads_with_value or function_of(layer) in ("Concat", "Stack", "Maximum", "Minimum")


def keeps_scale(layer: Layer) -> bool:
    """Says whether a layer's outputs must have the scale of its one input."""
    return not merges(layer) and (layer.moves_values or isinstance(layer, layers.Pooling2d | layers.Resize))


def commutes_with_clipping(layer: Layer) -> bool:
    """Says whether clipping a layer's inputs to its output's range leaves that output as it is."""
    picks = getattr(layer.descriptor, "pool_type", "") == "Max"
    picks |= getattr(layer.descriptor, "method", "") == "NearestNeighbor"
    return picks or layer.moves_values or merges(layer) or clamp_of(layer) is not None
