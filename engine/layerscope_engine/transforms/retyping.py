"""Gives a model's values other types or shapes, for conversion and for fixes alike."""

from collections.abc import Callable, Collection
from dataclasses import replace

import numpy as np

from layerscope_engine import layers
from layerscope_engine.base.errors import ShapeError
from layerscope_engine.graph import Model, ModelBuilder, Node
from layerscope_engine.graph.derived import Derived
from layerscope_engine.graph.edits import retyped
from layerscope_engine.graph.index import Index
from layerscope_engine.graph.node import renamed
from layerscope_engine.layers import Layer
from layerscope_engine.tensors import S32, S64, TensorInfo
from layerscope_engine.tensors.quantisation import Array

Adapter = Callable[[TensorInfo, TensorInfo], Layer]
"""Makes the layer that turns the first tensor into the second."""


def with_ends_of(original: Model, changed: Model, adapter: Adapter) -> Model:
    """Gives a retyped copy the original's inputs and outputs again. Each adapter counts to the operator beside it."""
    builder, index = ModelBuilder(), Index(original.nodes, original.outputs)
    builder.tensors = dict(changed.tensors)
    ends = [name for name in original.inputs + original.outputs if changed.tensors[name] != original.tensors[name]]
    inner = {name: builder.value(f"{name}/inner", changed.tensors[name]) for name in dict.fromkeys(ends)}
    first, last = [], []
    for name, value in inner.items():
        outside, inside = original.tensors[name].replace(constant=False), changed.tensors[name]
        builder.tensors[name] = outside
        beside = index.writer(name) or next(iter(index.readers(name)), None)
        number, kind = (beside.operator, beside.operator_type) if beside else (None, "")
        if name in original.inputs:
            first.append(Node(adapter(outside, inside), (name,), (value,), name, number, kind, rewritten=True))
        else:
            last.append(Node(adapter(inside, outside), (value,), (name,), name, number, kind, rewritten=True))
    body = [
        node if inner.keys().isdisjoint(node.inputs + node.outputs) else renamed(node, inner) for node in changed.nodes
    ]
    constants = {inner.get(name, name): weights for name, weights in changed.constants.items()}
    return replace(changed, nodes=(*first, *body, *last), tensors=builder.tensors, constants=constants)


def retyped_inside(model: Model, change: Callable[[TensorInfo], TensorInfo], adapter: Adapter) -> Model:
    """Changes every tensor but the inputs and outputs, which get an adapter layer that converts to or from theirs."""
    if all(change(info) == info for info in model.tensors.values()):
        return model
    return with_ends_of(model, retyped(model, lambda _, info: change(info)), adapter)


def _reshape(source: TensorInfo, result: TensorInfo) -> Layer:
    return layers.Reshape(input=source, output=result)


def without_scalars(model: Model, among: Collection[str] | None = None) -> Model:
    """Makes each scalar a vector of one value, since the parser takes a scalar for a tensor of unknown shape.

    Args:
        model: The model, whose inputs and outputs keep their shapes.
        among: The values to look at, if not all.
    """
    names = model.tensors if among is None else among
    scalars = {name for name in names if not model.tensors[name].rank and not model.tensors[name].unranked}
    if not scalars:
        return model
    changed = retyped(model, lambda name, info: info.replace(shape=(1,)) if name in scalars else info)
    vectors, builder = with_ends_of(model, changed, _reshape), ModelBuilder()
    builder.tensors = dict(vectors.tensors)
    for node in vectors.nodes:
        builder.nodes += _with_inferred_shape(node, builder)
    return replace(vectors, nodes=tuple(builder.nodes), tensors=builder.tensors)


def _drops_every_axis(layer: Layer) -> bool:
    """Says whether a layer is a reduction that gives LiteRT a scalar, whatever shape its output is declared with."""
    if not isinstance(layer, layers.Mean | layers.Reduce) or layer.descriptor.keep_dims:
        return False
    return len(set(layer.descriptor.axis)) in (0, layer.input.rank)


def _with_inferred_shape(node: Node, builder: ModelBuilder) -> list[Node]:
    """A vector in a scalar's place can add a dimension to a result, as in a Gather. A Reshape then removes that."""
    layer = node.layer
    if _drops_every_axis(layer):
        inferred = layer.replace(output=layer.results[0].replace(shape=(1,) * layer.sources[0].rank), keep_dims=True)
    elif node.rewritten and isinstance(layer, layers.Reshape):
        inferred = _reshape(layer.input, layer.output)
    elif node.rewritten and isinstance(layer, layers.Gather | layers.Stack):
        try:
            inferred = layer.replace(output=None)
        except ShapeError:
            return [node]
        if inferred.results[0].shape == layer.output.shape:
            return [node]
    else:
        return [node]
    (made,), (wanted,), node = inferred.results, layer.results, replace(node, layer=inferred, rewritten=True)
    if made.shape == wanted.shape:
        return [node]
    wide = builder.value(f"{node.outputs[0]}/wide", made)
    return [replace(node, outputs=(wide,)), replace(node, layer=_reshape(made, wanted), inputs=(wide,))]


def _saturated(values: Array) -> Array:
    """The largest int64 often stands for "no limit", and must stay large."""
    return np.clip(values, *S32.limits)


def _settled(node: Node) -> Node:
    layer = node.layer
    if isinstance(layer, layers.ArgMinMax) and layer.descriptor.output_type is not layer.output.dtype:
        return replace(node, layer=layer.replace(output_type=layer.output.dtype))
    if isinstance(layer, layers.Cast) and node.rewritten and layer.input.dtype is layer.output.dtype is S32:
        return replace(node, layer=layers.Reshape(input=layer.input, output=layer.output))
    return node


def is_int64(info: TensorInfo) -> bool:
    """Says whether a tensor holds plain 64-bit integers, as the scaled biases of int16x8 are not."""
    return info.dtype is S64 and not info.is_scaled


def with_32_bit_integers(model: Model, among: Collection[str] | None = None) -> Model:
    """Returns the model with Signed32 for every plain Signed64, its inputs and outputs included.

    Args:
        model: The model.
        among: The values to look at, if not all.
    """
    wide = {name for name in (model.tensors if among is None else among) if is_int64(model.tensors[name])}
    if not wide:
        return model
    narrow = retyped(model, lambda name, info: info.replace(dtype=S32) if name in wide else info)
    constants = {
        name: Derived(_saturated, (weights,), narrow.tensors[name])
        for name, weights in model.constants.items()
        if name in wide
    }
    return replace(narrow, nodes=tuple(map(_settled, narrow.nodes)), constants={**narrow.constants, **constants})
