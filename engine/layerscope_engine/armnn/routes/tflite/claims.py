"""Which operators the delegate claims: it asks the backends about each one's layers, before Optimize() sees any."""

from collections.abc import Iterator, Mapping, Sequence

from layerscope_engine import layers
from layerscope_engine.formats.tflite import Operator, Subgraph
from layerscope_engine.graph import Node
from layerscope_engine.layers import Layer
from layerscope_engine.support import PlanOptions, Reason
from layerscope_engine.support.problems import reasons
from layerscope_engine.support.rules import CONVERTS, CRASHES
from layerscope_engine.tensors import UNKNOWN, TensorInfo

_SHAPE_THEIR_SCALARS = {"STRIDED_SLICE", "TILE", "EXPAND_DIMS", "SQUEEZE"}
_LEVELLED = (layers.ElementwiseBinary, layers.Comparison, layers.LogicalBinary)
_BIASED = (layers.Convolution2d, layers.Convolution3d, layers.DepthwiseConvolution2d, layers.FullyConnected)
_THROWN = {
    "core.tensor.dynamic-shape", "core.tensor.rank-above-five", "core.descriptor.not-a-permutation",
    "acl.pad.data-type", "acl.pad.value-overflows", "acl.reduction.too-many-axes", "acl.gather-nd.scalar",
    "acl.blocks.rank", "acl.lstm.tensor-missing", "acl.lstm.activation", "acl.lstm.sequence-rank",
    "reference.lstm.tensor-missing",
}  # fmt: skip
"""The checks that end in an exception, which the delegate catches. Any other that crashes ends the process."""


def has_shapeless_result(graph: Subgraph, operator: Operator) -> bool:
    """Whether an output is a scalar, which the delegate takes for a tensor of unknown rank."""
    of_constant = operator.type == "DEQUANTIZE" and all(graph.tensors[index].buffer for index in operator.inputs)
    if of_constant or operator.type in _SHAPE_THEIR_SCALARS:
        return False
    return any(not graph.tensors[index].shape for index in operator.outputs)


def questions(
    nodes: Sequence[Node], declared: Mapping[TensorInfo, TensorInfo], *, is_shapeless: bool
) -> Iterator[tuple[Node, Layer]]:
    """The nodes of an operator that the delegate asks about, each with the layer as it describes it then.

    `declared` gives LiteRT's tensor for each operand that the delegate itself makes in another shape.
    """
    for node in nodes:
        layer = node.layer
        if isinstance(layer, layers.Reshape) and len(nodes) > 1:
            continue
        if declared or not all(info.size for info in layer.sources + layer.results):
            layer = layer.map_tensors(lambda info: _zeros_open(declared.get(info, info)))
        if isinstance(layer, _LEVELLED):
            rank = max(info.rank for info in layer.sources)
            first, second = (info.replace(shape=(1,) * (rank - info.rank) + info.shape) for info in layer.sources)
            layer = layer.replace(input0=first, input1=second)
        elif isinstance(layer, _BIASED) and layer.biases is None:
            layer = layer.replace(biases=TensorInfo((1,), layer.input.dtype), bias_enabled=False)
        is_chained = isinstance(layer, layers.Reduce) and len(layer.descriptor.axis) > 1  # No check reads its output.
        if is_shapeless and "output" in layer.slots and not is_chained:
            layer = layer.replace(output=layer.results[0].replace(shape=None))
        yield node, layer


def _zeros_open(info: TensorInfo) -> TensorInfo:
    return info.replace(shape=[size or UNKNOWN for size in info.shape])


def refusals(layer: Layer, options: PlanOptions) -> tuple[Reason, ...]:
    """Why no backend takes the layer, or nothing if one does. A check that aborts is left for Optimize() to report."""
    why: tuple[Reason, ...] = ()
    for backend in options.backends:
        found = backend.check(layer, options.target)
        if not found or found[0].effect is CONVERTS:
            return ()
        why += reasons(backend.name, found)
        if found[0].effect is CRASHES:
            return why if found[0].id in _THROWN else ()
    return why
