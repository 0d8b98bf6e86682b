"""Convolutions and matrix products."""

import torch
import torch.nn.functional as F
from torch import Tensor

from layerscope_engine import layers
from layerscope_engine.layers.shapes import channels_last, split_image

from .images import from_channels_first, padded, to_channels_first, without_idle_stride
from .registry import kernel
from .storage import in_float, in_float_or_integers

Convolution = layers.Convolution2d | layers.DepthwiseConvolution2d | layers.Convolution3d


def _bias(
    layer: Convolution | layers.TransposeConvolution2d | layers.FullyConnected, bias: Tensor | None
) -> Tensor | None:
    return bias.flatten() if bias is not None and layer.descriptor.bias_enabled else None


def _convolve(layer: Convolution, x: Tensor, weights: Tensor, bias: Tensor | None, groups: int = 1) -> Tensor:
    """`weights` are in torch's order: filters, channels of one group, then the sides."""
    d = layer.descriptor
    image, reach = to_channels_first(x, d.data_layout), (weights.shape[-1] - 1) * d.dilations[-1] + 1
    strides, pads = without_idle_stride(image.shape[-1], reach, d.strides, d.pads)
    convolve = F.conv2d if len(strides) == 2 else F.conv3d
    result = convolve(padded(image, pads), weights, _bias(layer, bias), strides, 0, d.dilations, groups)
    return from_channels_first(result, d.data_layout)


@kernel(layers.Convolution2d)
@in_float
def convolution2d(layer: layers.Convolution2d, x: Tensor, weights: Tensor, bias: Tensor | None = None) -> Tensor:
    return _convolve(layer, x, to_channels_first(weights, layer.descriptor.data_layout), bias, layer.groups)


@kernel(layers.DepthwiseConvolution2d)
@in_float
def depthwise(layer: layers.DepthwiseConvolution2d, x: Tensor, weights: Tensor, bias: Tensor | None = None) -> Tensor:
    _, _, channels = split_image(x.shape, layer.descriptor.data_layout)
    return _convolve(layer, x, weights.permute(3, 0, 1, 2), bias, groups=channels)


@kernel(layers.Convolution3d)
@in_float
def convolution3d(layer: layers.Convolution3d, x: Tensor, weights: Tensor, bias: Tensor | None = None) -> Tensor:
    return _convolve(layer, x, weights.permute(4, 3, 0, 1, 2), bias)


@kernel(layers.TransposeConvolution2d)
@in_float
def transpose_convolution(
    layer: layers.TransposeConvolution2d, x: Tensor, weights: Tensor, bias: Tensor | None = None
) -> Tensor:
    """The leading padding crops the full result, which is then cut or extended to the output's size."""
    d, layout = layer.descriptor, layer.descriptor.data_layout
    weights = to_channels_first(weights, layout).transpose(0, 1)
    full = F.conv_transpose2d(to_channels_first(x, layout), weights, stride=d.strides)
    _, sides, _ = split_image(layer.output.shape, layout)
    fitted = zip(full.shape[2:], sides, d.pads, strict=True)
    image = padded(full, [(-before, wanted + before - side) for side, wanted, (before, _) in fitted])
    bias = _bias(layer, bias)
    return from_channels_first(image if bias is None else image + bias[:, None, None], layout)


@kernel(layers.FullyConnected)
@in_float
def fully_connected(layer: layers.FullyConnected, x: Tensor, weights: Tensor, bias: Tensor | None = None) -> Tensor:
    rows = weights if layer.descriptor.transpose_weight_matrix else weights.T
    return F.linear(x.reshape(-1, rows.shape[1]), rows, _bias(layer, bias))


def _adjugate(matrices: Tensor) -> Tensor:
    """The transposed cofactors, by way of singular values so that a singular matrix has them too."""
    size = matrices.shape[-1]
    if size == 1:
        return matrices  # CpuRef's convention.
    left, singular, right = torch.linalg.svd(matrices.double())
    own = torch.eye(size, dtype=torch.bool, device=matrices.device)
    others = torch.where(own, 1, singular.unsqueeze(-2)).prod(-1)
    sign = torch.linalg.det(left @ right)[..., None, None]
    adjugate: Tensor = sign * (right.mT * others.unsqueeze(-2)) @ left.mT
    return adjugate.to(matrices.dtype)


def _operand(values: Tensor, layout: layers.DataLayout, *, transpose: bool, adjoint: bool) -> Tensor:
    matrices = values.movedim(-1, -3) if channels_last(layout) else values
    if not matrices.is_floating_point():
        matrices = matrices.double()  # Not every device multiplies integer matrices.
    return matrices.mT if transpose else _adjugate(matrices) if adjoint else matrices


@kernel(layers.BatchMatMul)
@in_float_or_integers
def batch_mat_mul(layer: layers.BatchMatMul, x: Tensor, y: Tensor) -> Tensor:
    """Arm NN's `adjoint` is the adjugate, not the transpose that TensorFlow means by it."""
    d = layer.descriptor
    left = _operand(x, d.data_layout_x, transpose=d.transpose_x, adjoint=d.adjoint_x)
    product = left @ _operand(y, d.data_layout_y, transpose=d.transpose_y, adjoint=d.adjoint_y)
    return product.movedim(-3, -1) if channels_last(d.data_layout_x) else product
