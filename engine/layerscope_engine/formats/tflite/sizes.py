"""Which layers stay right, once written as TfLite operators, when the model's input is resized."""

from layerscope_engine import layers
from layerscope_engine.graph import Model, Node

_POINTWISE = (
    layers.Activation, layers.ElementwiseUnary, layers.Floor, layers.Cast, layers.Quantize, layers.Dequantize,
    layers.Transpose,
)  # fmt: skip


def suits_any_size(node: Node, chain: Model) -> bool:
    """False wherever a size may be built in: as a shape, as indices, or as the choice between SAME and VALID."""
    layer = node.layer
    if isinstance(layer, layers.ElementwiseBinary):
        constants = (chain.tensors[name] for name in node.inputs if name in chain.constants)
        return all(info.size == 1 for info in constants)
    if isinstance(layer, layers.Convolution2d | layers.DepthwiseConvolution2d):
        d = layer.descriptor
        return any(map(any, d.pads)) or d.strides == (1, 1) or layer.weights.shape[1:3] == (1, 1)
    if isinstance(layer, layers.Splitter):
        return all(part.shape[:-1] == layer.input.shape[:-1] for part in layer.outputs)
    return isinstance(layer, (*_POINTWISE, layers.Concat))
