"""Edits: each takes a Model and returns a changed copy."""

from collections.abc import Sequence
from dataclasses import replace

from .builder import ModelBuilder
from .derived import Given, bound
from .model import Model


def splice(builder: ModelBuilder, chain: Model, inputs: Sequence[str], outputs: Sequence[str] = ()) -> list[str]:
    """Adds a chain that reads these values, and returns its outputs. New values take the names in `outputs`."""
    names = dict(zip(chain.inputs, inputs, strict=True))
    given = {inner: builder.constants.get(outer) or Given(outer) for inner, outer in names.items()}
    wanted = dict(zip(chain.outputs, outputs, strict=False))
    prefix = f"{outputs[0]}/" if outputs else ""
    for name, weights in chain.constants.items():
        names[name] = builder.constant(wanted.get(name, prefix + name), chain.tensors[name], bound(weights, given))
    for node in chain.nodes:
        hints = [wanted.get(name, prefix + name) for name in node.outputs]
        made = builder.node(node.layer, [names[name] for name in node.inputs], hints, operation=node.operation)
        names.update(zip(node.outputs, made, strict=True))
    return [names[name] for name in chain.outputs]


def without_unused_values(model: Model) -> Model:
    """Drops the tensors and constants that no node, input or output refers to."""
    used = {*model.inputs, *model.outputs, *(name for node in model.nodes for name in node.inputs + node.outputs)}
    return replace(
        model,
        tensors={name: info for name, info in model.tensors.items() if name in used},
        constants={name: weights for name, weights in model.constants.items() if name in used},
        foreign_types={name: kind for name, kind in model.foreign_types.items() if name in used},
    )
