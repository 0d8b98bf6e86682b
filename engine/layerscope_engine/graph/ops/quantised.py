"""Quantisation spelt out in operators, and the quantised layers that it stands for."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from layerscope_engine import layers
from layerscope_engine.layers.shapes import axis_index
from layerscope_engine.tensors import QS8, QSYMM8, DataType, TensorInfo
from layerscope_engine.tensors.quantisation import encoded

from ..index import Index, live_nodes
from ..node import Node, renamed
from .building import ArrayBuilder
from .elementwise import cast, clip, function
from .movement import along, reinterpreted, reshape
from .values import MAX_PARAMETERS, Value

_COMPUTING = (
    layers.Convolution2d, layers.DepthwiseConvolution2d, layers.TransposeConvolution2d, layers.Convolution3d,
    layers.FullyConnected, layers.BatchMatMul, layers.ElementwiseBinary, layers.Activation, layers.Prelu,
    layers.Pooling2d, layers.Softmax, layers.Mean, layers.Resize, layers.Concat,
)  # fmt: skip
"""The layers whose quantised form stands for the float one between Dequantize and Quantize."""


def _encoding(x: Value, dtype: DataType, scale: Value, zero: Value | None, axis: int) -> TensorInfo | None:
    """Returns the quantisation as a TensorInfo holds it, if one can."""
    if not all(value.is_constant and value.size <= MAX_PARAMETERS for value in (scale, zero) if value):
        return None
    scales, zeros = scale.read().ravel(), zero.read().ravel() if zero else np.zeros(1, int)
    if not (np.isfinite(scales) & (scales > 0)).all():
        return None
    if len(scales) == len(zeros) == 1:
        return TensorInfo(x.shape, dtype, scales.item(), zeros.item())
    axis = axis_index(axis, x.rank)
    if zeros.any() or scale.rank > 1 or len(scales) != x.shape[axis]:
        return None
    return TensorInfo(x.shape, QSYMM8 if dtype is QS8 else dtype, scales=scales.tolist(), quantization_dim=axis)


def _spread(parameter: Value, x: Value, axis: int) -> Value:
    if parameter.size == 1:
        return reshape(parameter, (1,) * x.rank)
    return along(parameter, axis_index(axis, x.rank), x.rank) if parameter.rank == 1 else parameter


def quantise(
    x: Value, scale: Value, zero: Value | None, dtype: DataType, axis: int = 1, limits: tuple[int, int] | None = None
) -> Value:
    """Returns real values as stored ones. `limits` are those of a narrower type that `dtype` holds."""
    encoding = _encoding(x, dtype, scale, zero, axis)
    if encoding and not encoding.scales and not x.is_constant and limits in (None, dtype.limits):
        return x.graph.layer(layers.Quantize, x, output=encoding)
    steps = function("tflite.round", x / _spread(scale, x, axis))
    return cast(clip(steps + _spread(zero, x, axis) if zero else steps, *(limits or dtype.limits)), dtype)


def dequantise(x: Value, scale: Value, zero: Value | None, axis: int = 1) -> Value:
    graph, encoding = x.graph, _encoding(x, x.dtype, scale, zero, axis)
    if encoding and not encoding.scales and x.dtype.is_quantised and not x.is_constant:
        if x.name in graph.inputs and not any(x.name in node.inputs for node in graph.nodes):
            graph.tensors[x.name] = encoding
        return graph.layer(
            layers.Dequantize, x if x.info == encoding else reinterpreted(x, encoding), output=scale.dtype
        )
    steps = cast(x, scale.dtype)
    real = (steps - _spread(zero, x, axis) if zero else steps) * _spread(scale, x, axis)
    if encoding and real.is_constant:
        graph.grids[real.name] = encoding
    return real


class _Fusion:
    """Rewrites the float layers between Dequantize and Quantize to read and write quantised values."""

    def __init__(self, graph: ArrayBuilder, nodes: Sequence[Node], outputs: Sequence[str]) -> None:
        self.graph = graph
        self.index = Index(nodes, outputs)
        self.stored: dict[str, str] = {}
        """The quantised value that each float one was made from."""
        self.replaced: dict[str, str] = {}

    def destination(self, name: str) -> TensorInfo | None:
        """Returns the quantisation that a value ends up in, if only moves and clamps lie before that."""
        while reader := self.index.only_reader(name):
            layer = reader.layer
            if isinstance(layer, layers.Quantize):
                return layer.output
            clamps = isinstance(layer, layers.Activation) and layer.descriptor.function in ("ReLu", "BoundedReLu")
            if not (clamps or layer.copies_stored_values):
                break
            name = reader.outputs[0]
        return None

    def source(self, name: str) -> str | None:
        if name not in self.stored and (grid := self.graph.grids.get(name)):
            weights = self.graph.folded(partial(encoded, info=grid), [Value(self.graph, name)], grid)
            return weights.name if weights else None
        return self.stored.get(name)

    def add(self, node: Node) -> None:
        graph, layer, result = self.graph, node.layer, node.outputs[0]
        graph.begin(node.name, node.operator, node.operator_type)
        if isinstance(layer, layers.Dequantize):
            self.stored[result] = node.inputs[0]
        elif isinstance(layer, layers.Quantize) and (stored := self.stored.get(node.inputs[0])):
            if graph.tensors[stored] == layer.output:
                self.replaced[result] = stored
                graph.titles[stored] = graph.titles.get(result, stored)
                return
        elif (layer.copies_stored_values or isinstance(layer, _COMPUTING)) and (stored := self.quantised_twin(node)):
            self.stored[result] = stored
            back = layers.Dequantize(input=graph.tensors[stored], output=layer.results[0])
            node = Node(back, (stored,), node.outputs, node.name, node.operator, node.operator_type)
        graph.nodes.append(node)

    def quantised_twin(self, node: Node) -> str | None:
        layer, sources = node.layer, [source for name in node.inputs if (source := self.source(name))]
        if len(sources) < len(node.inputs):
            return None
        encoding = self.graph.tensors[sources[0]] if layer.copies_stored_values else self.destination(node.outputs[0])
        if not encoding:
            return None
        slots = (
            {"inputs": sources}
            if isinstance(layer, layers.Concat)
            else dict(zip(layer.source_names, sources, strict=True))
        )
        output = encoding.replace(shape=layer.results[0].shape)
        return self.graph.add_all(type(layer), slots, output=output, descriptor=layer.descriptor)[0]


def fuse_quantisation(graph: ArrayBuilder, outputs: Sequence[str]) -> list[str]:
    """Turns Dequantize, a layer and Quantize into a quantised layer. Returns the outputs, as they are now named."""
    nodes, graph.nodes = live_nodes(graph.nodes, outputs), []
    fusion = _Fusion(graph, nodes, outputs)
    for node in nodes:
        fusion.add(renamed(node, fusion.replaced) if fusion.replaced else node)
    return [fusion.replaced.get(name, name) for name in outputs]
