"""A model's integers as TfLite and the backends take them: in 32 bits, and indices never negative."""

from collections.abc import Sequence

import numpy as np

from layerscope_engine import layers
from layerscope_engine.graph import Model, ModelBuilder, Node
from layerscope_engine.graph.casts import WRAPPING_CAST, wraps
from layerscope_engine.graph.derived import Derived, Given
from layerscope_engine.graph.edits import Nodes, reading, substituted
from layerscope_engine.tensors import F32, S32, TensorInfo


def _counted_from_start(model: Model, node: Node) -> Model:
    """Returns the chain for a gather whose indices first get the size of their axis added, where they are negative."""
    layer, builder = node.layer, ModelBuilder()
    data, indices = layer.sources
    source, given = builder.input("data", data), builder.input("indices", indices)
    if isinstance(layer, layers.Gather):
        sizes: tuple[int, ...] = (data.shape[layer.descriptor.axis],)
    else:
        sizes = data.shape[: indices.shape[-1]]
    if node.inputs[1] in model.constants:
        wrapped = builder.constant(
            "indices", indices, Derived(np.mod, (Given(given),), indices, (sizes[0] if len(sizes) == 1 else sizes,))
        )
        return reading(builder.finish(builder.node(layer, [source, wrapped])), node.inputs)

    def combined(operation: str, value: str, numbers: Sequence[int]) -> str:
        shape = (*[1] * (indices.rank - 1), len(numbers))
        constant = builder.constant("constant", TensorInfo(shape, S32), np.array(numbers, np.int32).reshape(shape))
        return builder.add(layers.ElementwiseBinary, value, constant, operation=operation)

    minus_one_if_negative = combined("Maximum", combined("Minimum", given, [0]), [-1])
    wrapped = builder.add(
        layers.ElementwiseBinary, given, combined("Mul", minus_one_if_negative, sizes), operation="Sub"
    )
    return reading(builder.finish(builder.node(layer, [source, wrapped])), node.inputs)


def without_negative_indices(model: Model) -> Model:
    """Makes indices that count from the end, as ONNX's and torch's may, count from the start."""
    chains: dict[Nodes, Model] = {
        (node,): _counted_from_start(model, node)
        for node in model.nodes
        if isinstance(node.layer, layers.Gather | layers.GatherNd)
        if node.layer.input1.dtype is S32 and node.layer.input0.size
    }
    return substituted(model, chains) if chains else model


def _clamped(node: Node) -> Model:
    (source,), (result,), builder = node.layer.sources, node.layer.results, ModelBuilder()
    value = builder.input("input", source)
    if source.dtype is not F32:
        value = builder.add(layers.Cast, value, output=TensorInfo(source.shape, F32))
    low, high = result.dtype.limits
    for operation, number in (("Add", 0.5), ("Minimum", high), ("Maximum", low)):
        shape = (1,) * source.rank
        constant = builder.constant("constant", TensorInfo(shape, F32), np.full(shape, number, np.float32))
        value = builder.add(layers.ElementwiseBinary, value, constant, operation=operation)
    made = builder.add(layers.Cast, builder.add(layers.Floor, value), output=result)
    return reading(builder.finish([made]), node.inputs)


def with_saturating_casts(model: Model) -> Model:
    """Spells out that Arm NN's Cast to a narrow integer rounds and saturates, where TfLite's would wrap around."""
    chains: dict[Nodes, Model] = {
        (node,): _clamped(node)
        for node in model.nodes
        if isinstance(layer := node.layer, layers.Cast) and node.operation != WRAPPING_CAST
        if layer.output.dtype.is_quantised
        if layer.input.dtype.is_float or wraps(layer.input.dtype, layer.output.dtype)
    }
    return substituted(model, chains) if chains else model
