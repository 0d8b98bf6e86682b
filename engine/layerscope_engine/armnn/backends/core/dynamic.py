"""Tensors whose rank or dimensions are open. Reading such a size throws, and a network that holds one does not load."""

from layerscope_engine.layers import Layer
from layerscope_engine.support import Finding, Rule, Tag
from layerscope_engine.support.rules import CRASHES
from layerscope_engine.tensors import TensorInfo, shape_text

from .registry import failure

_ADVICE = "Fix the batch size and every other dimension when you export the model."

OPEN_IN_CHECK = Rule(
    "core.tensor.dynamic-shape",
    must="The {subject} must have a fixed shape; the backend's check throws on a size that is not known.",
    got="Its shape is {shape}.",
    advice=_ADVICE,
    source="Tensor.cpp",
    effect=CRASHES,
    tags=Tag.SHAPE,
)
OPEN_AT_LOAD = failure(
    "dynamic-shape",
    "To load, the {subject} must have a fixed shape.",
    "Its shape is {shape}.",
    advice=_ADVICE,
    source="Layer.cpp",
    tags=Tag.SHAPE,
)


def _open(layer: Layer) -> dict[str, TensorInfo]:
    return {name: tensor for name, tensor in layer.tensors.items() if not tensor.is_static}


def _found(rule: Rule, tensors: dict[str, TensorInfo]) -> list[Finding]:
    return [rule(name, shape="not known" if t.unranked else shape_text(t.shape)) for name, t in tensors.items()]


def closed(layer: Layer) -> Layer:
    """The layer with each open dimension counted as 1, as Arm NN counts a tensor's values."""
    return layer.map_tensors(lambda t: t if t.is_static else t.replace(shape=tuple(map(abs, t.shape))))


def throws_on_open(layer: Layer) -> list[Finding]:
    """The findings on the open tensors, for a backend whose check reads one."""
    return _found(OPEN_IN_CHECK, _open(layer))


def open_failures(layer: Layer) -> list[Finding]:
    """Shape validation refuses an open output, and copying data into an open input throws."""
    return _found(OPEN_AT_LOAD, _open(layer))
