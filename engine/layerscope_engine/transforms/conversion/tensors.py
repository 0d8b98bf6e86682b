"""Gives a model's tensors the forms that TfLite and Arm NN's parser expect."""

from collections.abc import Callable
from dataclasses import replace

from layerscope_engine import layers
from layerscope_engine.base.errors import ShapeError
from layerscope_engine.graph import Model, ModelBuilder, Node
from layerscope_engine.graph.edits import retyped
from layerscope_engine.graph.node import renamed
from layerscope_engine.layers import Layer
from layerscope_engine.layers.weighted import Weighted
from layerscope_engine.tensors import F16, F32, QS8, QU8, TensorInfo


def with_true_constants(model: Model) -> Model:
    """Marks as constant just the values that the model holds. A single layer's weights are inputs like any other."""
    flagged = retyped(model, lambda name, info: info.replace(constant=name in model.constants))
    return replace(flagged, constants=model.constants)


def _inside(
    model: Model,
    change: Callable[[TensorInfo], TensorInfo],
    adapter: Callable[[TensorInfo, TensorInfo], Layer],
) -> Model:
    """Changes every tensor but the inputs and outputs, which get an adapter layer that converts to or from theirs."""
    if all(change(info) == info for info in model.tensors.values()):
        return model
    changed = retyped(model, lambda _, info: change(info))
    builder = ModelBuilder()
    builder.tensors = dict(changed.tensors)
    ends = [name for name in model.inputs + model.outputs if changed.tensors[name] != model.tensors[name]]
    inner = {name: builder.value(f"{name}/inner", changed.tensors[name]) for name in dict.fromkeys(ends)}
    first, last = [], []
    for name, value in inner.items():
        outside, inside = model.tensors[name].replace(constant=False), changed.tensors[name]
        builder.tensors[name] = outside
        if name in model.inputs:
            first.append(Node(adapter(outside, inside), (name,), (value,), name))
        else:
            last.append(Node(adapter(inside, outside), (value,), (name,), name))
    nodes = (*first, *(renamed(node, inner) for node in changed.nodes), *last)
    constants = {inner.get(name, name): weights for name, weights in changed.constants.items()}
    return replace(changed, nodes=nodes, tensors=builder.tensors, constants=constants)


def _reshape(source: TensorInfo, result: TensorInfo) -> Layer:
    return layers.Reshape(input=source, output=result)


def without_scalars(model: Model) -> Model:
    """Makes each scalar a vector of one value, since the parser takes a scalar for a tensor of unknown shape."""
    vectors = _inside(model, lambda info: info if info.rank or info.unranked else info.replace(shape=(1,)), _reshape)
    if vectors is model:
        return model
    builder = ModelBuilder()
    builder.tensors = dict(vectors.tensors)
    for node in vectors.nodes:
        builder.nodes += _with_inferred_shape(node, builder) if node.rewritten else [node]
    return replace(vectors, nodes=tuple(builder.nodes), tensors=builder.tensors)


def _with_inferred_shape(node: Node, builder: ModelBuilder) -> list[Node]:
    """A vector in a scalar's place can add a dimension to a result, as in a Gather. A Reshape then removes that."""
    layer = node.layer
    if isinstance(layer, layers.Reshape):
        return [replace(node, layer=_reshape(layer.input, layer.output))]
    if not isinstance(layer, layers.Gather | layers.Stack):
        return [node]
    try:
        inferred = layer.replace(output=None)
    except ShapeError:
        return [node]
    if inferred.output.shape == layer.output.shape:
        return [node]
    wide = builder.value(f"{node.outputs[0]}/wide", inferred.output)
    reshape = _reshape(inferred.output, layer.output)
    return [replace(node, layer=inferred, outputs=(wide,)), replace(node, layer=reshape, inputs=(wide,))]


def in_float32(model: Model) -> Model:
    """Computes a Float16 model in Float32: LiteRT has hardly a kernel for Float16, and Arm NN can reduce it again."""
    return _inside(
        model,
        lambda info: info.replace(dtype=F32) if info.dtype is F16 else info,
        lambda source, result: layers.Cast(input=source, output=result),
    )


def with_one_signedness(model: Model) -> Model:
    """Stores uint8 values as int8 where the weights are int8, since TfLite has no operator that mixes the two."""
    weighted = [layer for layer in model.layers if isinstance(layer, Weighted)]
    if not any(layer.input.dtype is QU8 and layer.weights.dtype.storage == "int8" for layer in weighted):
        return model
    plain = {
        info.replace(constant=False)
        for layer in model.layers
        if type(layer) is layers.Cast
        for info in layer.tensors.values()
    }

    def signed(info: TensorInfo) -> TensorInfo:
        is_real = info.dtype is QU8 and not info.scales and info.replace(constant=False) not in plain
        return info.replace(dtype=QS8, offset=info.offset - 128) if is_real else info

    return _inside(model, signed, lambda source, result: layers.Quantize(input=source, output=result))
