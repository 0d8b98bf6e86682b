"""Edits of a model. Each returns a changed copy, which plans, runs and saves as what it now holds."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from layerscope_engine.base.errors import LayerscopeError, brief, words
from layerscope_engine.base.wording import counted, listed
from layerscope_engine.graph import InMemory, Model, Node, edits
from layerscope_engine.layers import Layer
from layerscope_engine.tensors import TensorInfo, shape_text

from .planning import model_of

Which = int | str | Node


def _changed(before: Model, after: Model, sentence: str) -> Model:
    edits.check(after)
    return replace(after, changes=(*before.changes, sentence))


def _values(model: Model, names: Iterable[str] | str, argument: str) -> list[str]:
    if not isinstance(names, Iterable):
        raise LayerscopeError(f"Expected the names of values, not {brief(names)}.", argument)
    known = words("value", model.tensors)
    return [name if name in model.tensors else known[name] for name in ([names] if isinstance(names, str) else names)]


def _nodes(model: Model, which: Which) -> tuple[Node, ...]:
    if isinstance(which, Node):
        found = [node for node in model.nodes if node is which]
    elif isinstance(which, str):
        names = [node.name for node in model.nodes]
        name = which if which in names else words("layer", names)[which]
        found = [node for node in model.nodes if node.name == name]
    else:
        found = [node for node in model.nodes if node.operator is not None and node.operator == which]
    if not found:
        raise LayerscopeError(f"{model.name} has no layer {brief(which)}. Give an operator's index, a name or a node.")
    if len({node.operator for node in found}) > 1:
        raise LayerscopeError(f"Several operators are named {brief(which)}. Give one's index.")
    return tuple(found)


def _label(nodes: tuple[Node, ...]) -> str:
    node = nodes[0]
    return node.name if node.operator is None else f"{node.operator_type} (operator {node.operator})"


def cut(model: object, inputs: Iterable[str] | str = (), outputs: Iterable[str] | str = ()) -> Model:
    """Returns the part of a model between some of its values.

    Args:
        model: A Model, a plan, or anything that `load` takes.
        inputs: The values at which the part starts. The model's own inputs stay, where the part still needs them.
        outputs: The values at which it ends; by default, the model's outputs. `model.tensors` has every name.
    """
    whole = model_of(model)
    first, last = _values(whole, inputs, "inputs"), _values(whole, outputs, "outputs")
    if not first and not last:
        raise LayerscopeError("Say where to cut: give `inputs`, `outputs` or both.")
    ends = [f"{word} {listed(names)}" for word, names in (("from", first), ("to", last)) if names]
    return _changed(whole, edits.cut(whole, first, last or whole.outputs), f"Keep the part {' '.join(ends)}.")


def remove_layer(model: object, which: Which) -> Model:
    """Returns a model without a layer whose output is like its first input. Its readers get that input.

    Args:
        model: A Model, a plan, or anything that `load` takes.
        which: An operator's index, a layer's name, or one of `model.nodes`.
    """
    whole = model_of(model)
    nodes = _nodes(whole, which)
    return _changed(whole, edits.bypassed(whole, nodes), f"Remove {_label(nodes)}.")


def _check_fit(what: str, wanted: list[TensorInfo], given: list[TensorInfo]) -> None:
    if [info.replace(constant=False) for info in wanted] != [info.replace(constant=False) for info in given]:
        expected, found = (" and ".join(f"({info})" for info in side) or "none" for side in (wanted, given))
        raise LayerscopeError(f"Its {what} must be {expected}, not {found}.", "new")


def replace_layer(model: object, which: Which, new: Layer | Model) -> Model:
    """Returns a model with another layer, or a chain of layers, in the place of one.

    Args:
        model: A Model, a plan, or anything that `load` takes.
        which: An operator's index, a layer's name, or one of `model.nodes`. An operator can be several layers.
        new: A layer with the same tensors, weights included; or a Model with the same inputs and outputs, which brings
            its own weights.
    """
    whole = model_of(model)
    nodes = _nodes(whole, which)
    piece = edits.extracted(whole, nodes)
    if isinstance(new, Layer):
        sources, chain = nodes[0].inputs, Model.of(new)
    elif isinstance(new, Model):
        sources, chain = piece.inputs, new
    else:
        raise LayerscopeError(f"Expected a layer or a Model, not {brief(new)}.", "new")
    _check_fit("inputs", [whole.tensors[name] for name in sources], [chain.tensors[name] for name in chain.inputs])
    _check_fit("outputs", [whole.tensors[name] for name in piece.outputs], [chain.tensors[n] for n in chain.outputs])
    changed = edits.substituted(whole, {nodes: edits.reading(chain, sources)})
    made = new.kind if isinstance(new, Layer) else counted(len(new.nodes), "layer")
    return _changed(whole, changed, f"Replace {_label(nodes)} with {made}.")


def set_weights(model: object, name: str, values: ArrayLike) -> Model:
    """Returns a model with other values for one of its constants.

    Args:
        model: A Model, a plan, or anything that `load` takes.
        name: One of `model.constants`.
        values: An array of the constant's shape, as stored: whole numbers where it is quantised.
    """
    whole = model_of(model)
    name = name if name in whole.constants else words("constant", whole.constants)[name]
    info, given = whole.tensors[name], np.asarray(values)
    if given.shape != info.shape or given.dtype.kind not in "biuf":
        raise LayerscopeError(
            f"Expected {shape_text(info.shape)} numbers, not {shape_text(given.shape)} of {given.dtype}.", "values"
        )
    with np.errstate(all="ignore"):
        stored = given.astype(info.dtype.storage)
    if not info.dtype.is_float and not np.array_equal(stored, given):
        raise LayerscopeError(f"They must be whole numbers that {info.dtype} can store.", "values")
    changed = replace(whole, constants={**whole.constants, name: InMemory(stored)})
    return _changed(whole, changed, f"Give {name} other values.")
