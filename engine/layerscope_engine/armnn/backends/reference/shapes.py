"""The few conditions that CpuRef's support check puts on shapes. To Arm NN a scalar has one dimension."""

from layerscope_engine import layers
from layerscope_engine.layers.common import Binary, Unary
from layerscope_engine.layers.elementwise import OLDER_BINARY
from layerscope_engine.support import Rule, Tag, Target
from layerscope_engine.support.rules import Findings, Found

from .registry import checks, require

NO_BROADCAST = Rule(
    "reference.broadcast.output-shape",
    must="Each dimension of the {subject} must be 1 or equal the output's, counting from the last.",
    got="It is {shape} and the output is {output}.",
    source="LayerSupportRules.hpp",
    tags=Tag.SHAPE | Tag.BROADCAST,
)
NOT_A_MATRIX = Rule(
    "reference.batch-matmul.needs-matrices",
    must="The {subject} must have at least 2 dimensions.",
    got="Its shape is {shape}.",
    advice="Reshape a vector to a matrix of one row or column.",
    source="RefLayerSupport.cpp",
)
TOO_MANY_AXES = Rule(
    "reference.mean.too-many-axes",
    must="Mean can list at most as many axes as the input has, {rank}.",
    got="It lists {axes}.",
    source="RefLayerSupport.cpp",
    subject="descriptor.axis",
)

SAME_SIZE = (
    layers.Cast, layers.Dequantize, layers.ElementwiseUnary, layers.InstanceNormalization, layers.L2Normalization,
    layers.Normalization, layers.Quantize,
)  # fmt: skip


@checks(*SAME_SIZE)
def same_size(layer: Unary, target: Target) -> Found:
    return require.same_size(layer.output, layer.input)


@checks(layers.Activation)
def same_rank(layer: layers.Activation, target: Target) -> Found:
    return require.rank_is(layer.output, "output", layer.input.rank or 1)


@checks(layers.Mean)
def mean(layer: layers.Mean, target: Target) -> Found:
    rank, axes = layer.input.rank or 1, layer.descriptor.axis
    if layer.descriptor.keep_dims:
        return require.rank_is(layer.output, "output", rank)
    if len(axes) > rank:
        return (TOO_MANY_AXES(rank=rank, axes=list(axes)),)
    return require.rank_is(layer.output, "output", max(rank - len(axes), 1) if axes else 1)


@checks(layers.Prelu, *OLDER_BINARY)
def broadcasts(layer: Binary | layers.Prelu, target: Target) -> Findings:
    """An input with more dimensions than the output is never looked at."""
    output = layer.output.shape or (1,)
    for slot in layer.source_slots:
        shape = getattr(layer, slot.name).shape
        if shape == output or len(shape) > len(output):
            continue
        if any(size not in (1, wanted) for size, wanted in zip(shape[::-1], output[::-1], strict=False)):
            yield NO_BROADCAST(slot.name, shape=shape, output=layer.output.shape)


@checks(layers.BatchMatMul)
def matrices(layer: layers.BatchMatMul, target: Target) -> Findings:
    for name, tensor in (("input0", layer.input0), ("input1", layer.input1)):
        if tensor.rank < 2:
            yield NOT_A_MATRIX(name, shape=tensor.shape)
