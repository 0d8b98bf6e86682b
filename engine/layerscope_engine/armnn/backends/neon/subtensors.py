"""The Neon kernels that get a sub-tensor wrong."""

import math

from layerscope_engine import layers
from layerscope_engine.layers import Layer
from layerscope_engine.support.backend import SubTensor, SubTensors
from layerscope_engine.support.rules import Findings

from ..compute_library.subtensors import READS_FROM_SPLIT, WRITES_INTO_CONCAT

_MERGES_OUTER_AXES = (
    layers.Activation, layers.DepthwiseConvolution2d, layers.Dequantize, layers.L2Normalization, layers.Pooling2d,
    layers.Quantize,
)  # fmt: skip
"""Their kernels step through all but the last two dimensions as one."""


def _mishandles(layer: Layer, tensor: SubTensor) -> bool:
    """Whether the layer's kernel gets the sub-tensor wrong, be it read or written."""
    if isinstance(layer, layers.BatchMatMul):
        return math.prod(tensor.part[:-2]) > 1
    return isinstance(layer, _MERGES_OUTER_AXES) and tensor.has_gaps(ignored=2)


def _writes_flat(layer: Layer, read: SubTensors) -> bool:
    """These kernels run over one flat range wherever their inputs allow it, without a look at the output."""
    arithmetic = isinstance(layer, layers.Addition | layers.Subtraction | layers.Multiplication) or (
        isinstance(layer, layers.ElementwiseBinary) and layer.descriptor.operation in ("Add", "Sub", "Mul")
    )
    if not (arithmetic or isinstance(layer, layers.Activation | layers.Quantize)):
        return False
    return not any(tensor.has_gaps() for tensor in read) and len({info.size for info in layer.sources}) == 1


def faults(layer: Layer, read: SubTensors, written: SubTensors) -> Findings:
    is_softmax = isinstance(layer, layers.Softmax | layers.LogSoftmax)
    for tensor in read:
        if _mishandles(layer, tensor) or (is_softmax and tensor.has_gaps(ignored=1)):
            yield READS_FROM_SPLIT(whole=tensor.whole)
    for tensor in written:
        if _mishandles(layer, tensor) or (tensor.has_gaps() and _writes_flat(layer, read)):
            yield WRITES_INTO_CONCAT(whole=tensor.whole)
