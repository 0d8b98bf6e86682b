"""The activations that can finish another layer's work, in place or inside a oneDNN kernel."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F

from layerscope_engine import layers
from layerscope_engine.graph import Node

from .machine import Stage


@dataclass(frozen=True, slots=True)
class Finish:
    name: str
    """oneDNN's name for it, as torch spells it."""
    arguments: tuple[float, ...]
    in_place: Stage | None


NO_FINISH = Finish("none", (), None)
SWISH = Finish("swish", (), lambda values: F.silu(values, inplace=True))
HARD_SWISH = Finish("hardswish", (), lambda values: F.hardswish(values, inplace=True))


def bounded(low: float, high: float) -> Finish:
    return Finish("hardtanh", (float(low), float(high)), lambda values: values.clamp_(low, high))


def finish_of(node: Node | None) -> Finish | None:
    """The node as a Finish, where it is a float activation that can be one."""
    layer = node and node.layer
    if not isinstance(layer, layers.Activation) or layer.input.dtype is not layer.output.dtype:
        return None
    a, b = layer.descriptor.a, layer.descriptor.b
    return {
        "ReLu": Finish("relu", (), torch.relu_),
        "BoundedReLu": bounded(b, a) if b <= a else None,
        "LeakyReLu": Finish("leaky_relu", (a,), lambda values: F.leaky_relu_(values, a)),
        "HardSwish": HARD_SWISH,
        "Sigmoid": Finish("sigmoid", (), torch.sigmoid_),
    }.get(layer.descriptor.function)
