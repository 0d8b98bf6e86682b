"""Node: a layer in its place in a model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from layerscope_engine.layers import Layer
from layerscope_engine.tensors import TensorInfo


@dataclass(frozen=True, slots=True)
class Operation:
    """What a node means where its layer does not say it, as for a StandIn. The engine's kernel has this name."""

    name: str
    options: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, slots=True, eq=False)
class Node:
    """A layer in a model. One source operator may become several."""

    layer: Layer
    inputs: tuple[str, ...]
    """A value for each of `layer.sources`."""
    outputs: tuple[str, ...]
    """A value for each of `layer.results`."""
    name: str = ""
    operator: int | None = None
    """The index of the source's operator."""
    operator_type: str = ""
    """The source's name for that kind of operator, such as CONV_2D."""
    operation: Operation | None = None
    rewritten: bool = False
    """Whether an edit made it, so that the source's record of its operator no longer describes it."""


def with_tensors(layer: Layer, sources: Sequence[TensorInfo], results: Sequence[TensorInfo], **fields: Any) -> Layer:
    """Returns a layer with other tensors in the place of all its own, and with some descriptor fields changed."""
    names = [*layer.source_names, *(name for name in layer.tensors if name not in layer.source_names)]
    slots: dict[str, Any] = {}
    for name, info in zip(names, [*sources, *results], strict=True):
        slot, bracket, _ = name.partition("[")
        slots[slot] = [*slots.get(slot, ()), info] if bracket else info
    return layer.exactly(slots, layer.descriptor.replace(**fields))


def renamed(node: Node, names: Mapping[str, str]) -> Node:
    """Returns the node with other names for some of its values."""
    inputs, outputs = (tuple([names.get(value, value) for value in side]) for side in (node.inputs, node.outputs))
    return replace(node, inputs=inputs, outputs=outputs)
