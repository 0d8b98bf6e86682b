"""Transposed and 3-D convolutions with constant weights, which are converted and laid out once."""

import torch
import torch.nn.functional as F
from torch import Tensor

from layerscope_engine import layers
from layerscope_engine.graph import Node
from layerscope_engine.layers.shapes import split_image

from ..kernels.images import from_channels_first, padded, to_channels_first, without_idle_stride
from . import onednn
from .lowering import Fused, LoweringGraph
from .machine import Machine, Stage, chain, dequantiser, is_8_bit, is_float, type_name


def convolution(node: Node, graph: LoweringGraph) -> Fused | None:
    layer, machine = node.layer, graph.machine
    if not isinstance(layer, layers.Convolution3d | layers.TransposeConvolution2d):
        return None
    quantised = is_8_bit(layer.input) and is_8_bit(layer.output)
    if not quantised and not (is_float(layer.input) and layer.output.dtype is layer.input.dtype):
        return None
    dtype, layout = torch.float32 if quantised else machine.held(layer.input), layer.descriptor.data_layout
    constants = [real.to(machine.device, dtype) for name in node.inputs[1:] if (real := graph.real(name)) is not None]
    if len(constants) < len(node.inputs) - 1:
        return None
    bias = constants[1].flatten() if constants[1:] and layer.descriptor.bias_enabled else None
    if isinstance(layer, layers.Convolution3d):
        convolve: Stage | None = _volume(layer, constants[0], bias, machine)
    else:
        convolve = _transposed(layer, constants[0], bias, machine)
    if convolve is None:
        return None

    def on_real(image: Tensor) -> Tensor:
        return from_channels_first(convolve(to_channels_first(image, layout)), layout)

    function = chain(dequantiser(layer.input), on_real, machine.quantiser(layer.output)) if quantised else on_real
    return Fused((node,), node.inputs[:1], function, type_name(dtype))


def _volume(layer: layers.Convolution3d, weights: Tensor, bias: Tensor | None, machine: Machine) -> Stage:
    d, filters = layer.descriptor, weights.permute(4, 3, 0, 1, 2).contiguous(memory_format=torch.channels_last_3d)
    batch, sides, channels = split_image(layer.input.shape, d.data_layout)
    strides, pads = without_idle_stride(sides[-1], (filters.shape[-1] - 1) * d.dilation_x + 1, d.strides, d.pads)
    even = [max(min(pair), 0) for pair in pads]
    rest = [(before - both, after - both) for (before, after), both in zip(pads, even, strict=True)]
    window = list(strides), even, list(d.dilations), 1
    if not (machine.for_cpu and onednn.has_float_kernels()):
        return lambda volume: F.conv3d(padded(volume, rest), filters, bias, *window)
    shape = [batch, channels, *(side + sum(pair) for side, pair in zip(sides, rest, strict=True))]
    convolve = onednn.convolution_kernel(filters, bias, window, shape)
    return lambda volume: convolve(padded(volume, rest))


def _transposed(
    layer: layers.TransposeConvolution2d, weights: Tensor, bias: Tensor | None, machine: Machine
) -> Stage | None:
    """None where the output reaches beyond what the input is spread over."""
    d = layer.descriptor
    filters = to_channels_first(weights, d.data_layout).transpose(0, 1).contiguous(memory_format=torch.channels_last)
    (batch, sides, channels), (_, wanted, _) = (
        split_image(t.shape, d.data_layout) for t in (layer.input, layer.output)
    )
    even, kept = [], []
    for side, size, stride, count, (before, _) in zip(sides, filters.shape[2:], d.strides, wanted, d.pads, strict=True):
        even.append(min(before, (side - 1) * stride + size - before - count))
        kept.append(slice(before - even[-1], before - even[-1] + count))
    if min(even) < 0:
        return None
    if machine.for_cpu and onednn.has_transposed_kernel():
        spread = onednn.transposed_kernel(filters, bias, list(d.strides), even, [batch, channels, *sides])
        return lambda image: spread(image)[..., kept[0], kept[1]]
    return lambda image: F.conv_transpose2d(image, filters, bias, d.strides, even)[..., kept[0], kept[1]]
