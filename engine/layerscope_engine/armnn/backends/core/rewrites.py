"""How the layer that Arm NN loads differs from the one that the support check was asked about."""

from layerscope_engine.layers import (
    LAYER_TYPES,
    ArgMinMax,
    ChannelShuffle,
    Comparison,
    Layer,
    LogicalBinary,
    Permute,
    Reshape,
    ReverseV2,
    Transpose,
)
from layerscope_engine.layers.weighted import Weighted
from layerscope_engine.support import Finding
from layerscope_engine.tensors import BOOL, F16, F32, S32, Shape, TensorInfo

from .registry import failure, role_of

MIXED_OPERANDS = failure(
    "float16-mixed-operands",
    "To load without Float16 kernels, every input must be Float16: Optimize() converts them all to Float32.",
    "The {subject} is {dtype}.",
    source="NetworkUtils.cpp",
)

LEVELLED = frozenset(kind for kind in LAYER_TYPES.values() if kind.broadcasts) - {Comparison, LogicalBinary}
"""The layer types whose operands Optimize() gives one rank."""
RESHAPING = LEVELLED | {Permute, Transpose}
"""The layer types that Optimize() may give a Reshape, or turn into one."""


def as_asked(layer: Layer) -> Layer:
    """The layer that Optimize() asks a backend about, which for a few types is not the one in the network."""
    if isinstance(layer, ArgMinMax | Comparison):
        return layer.replace(output=layer.output.replace(dtype=S32 if isinstance(layer, ArgMinMax) else BOOL))
    if isinstance(layer, ReverseV2):
        return layer.replace(input1=layer.input1.replace(dtype=S32))
    if isinstance(layer, ChannelShuffle):
        return layer.replace(output=layer.input)
    if isinstance(layer, Weighted) and layer.biases and not vars(layer.descriptor)["bias_enabled"]:
        return layer.replace(biases=None)
    return layer


def widened(layer: Layer) -> Layer:
    """What is loaded in place of a Float16 layer where there are no Float16 kernels."""
    return layer.map_tensors(lambda tensor: tensor.replace(dtype=F32) if tensor.dtype is F16 else tensor)


def widening_failures(layer: Layer) -> list[Finding]:
    """Optimize() looks at each operand's type only where one of them is a constant."""
    operands = {name: tensor for name, tensor in layer.tensors.items() if role_of(layer, name) == "operand"}
    if not operands or layer.sources[0].dtype is not F16 or any(tensor.constant for tensor in operands.values()):
        return []
    return [MIXED_OPERANDS(name, dtype=tensor.dtype) for name, tensor in operands.items() if tensor.dtype is not F16]


def _reshape(source: TensorInfo, output: TensorInfo) -> Layer:
    return Reshape.exactly({"input": source, "output": output}, {"target_shape": output.shape})


def _keeps_order(sizes: Shape, axes: tuple[int, ...]) -> bool:
    """Whether the axes whose sizes are above 1 stay in their order."""
    moved = [axis for size, axis in zip(sizes, axes, strict=False) if size > 1]
    return moved == sorted(moved)


def added_reshape(layer: Layer) -> Layer | None:
    """The Reshape that stands in for a Permute or Transpose that moves no data, or that evens out two ranks."""
    if isinstance(layer, Permute | Transpose):
        sizes = layer.input.shape if isinstance(layer, Permute) else layer.output.shape
        return _reshape(layer.input, layer.output) if _keeps_order(sizes, layer.descriptor.dim_mappings) else None
    first, second = (getattr(layer, slot.name) for slot in layer.source_slots)
    short, long = (first, second) if first.rank < second.rank else (second, first)
    if short.constant or (short.rank or 1) == (long.rank or 1):
        return None
    return _reshape(short, short.replace(shape=(1,) * (long.rank - short.rank) + short.shape))
