"""Kernels that reduce or normalise along some axes."""

from collections.abc import Callable

import torch
from torch import Tensor

from layerscope_engine import layers
from layerscope_engine.layers.shapes import channels_last

from .images import from_channels_first, padded, to_channels_first
from .registry import kernel
from .storage import in_float, in_float_or_integers

Axes = tuple[int, ...]


def _product(x: Tensor, axes: Axes) -> Tensor:
    for axis in axes:
        x = x.prod(axis, keepdim=True)
    return x


REDUCTIONS: dict[str, Callable[[Tensor, Axes], Tensor]] = {
    "Sum": torch.sum,
    "Max": torch.amax,
    "Min": torch.amin,
    "Mean": lambda x, axes: (x if x.is_floating_point() else x.double()).mean(axes),
    "Prod": _product,
}


def _axes(given: Axes, x: Tensor) -> Axes:
    return tuple(sorted(set(given)) or range(x.dim()))


@kernel(layers.Mean)
@in_float_or_integers
def mean(layer: layers.Mean, x: Tensor) -> Tensor:
    return REDUCTIONS["Mean"](x, _axes(layer.descriptor.axis, x))


@kernel(layers.Reduce)
@in_float_or_integers
def reduce(layer: layers.Reduce, x: Tensor) -> Tensor:
    return REDUCTIONS[layer.descriptor.reduce_operation](x, _axes(layer.descriptor.axis, x))


@kernel(layers.ArgMinMax)
@in_float_or_integers
def arg_min_max(layer: layers.ArgMinMax, x: Tensor) -> Tensor:
    find = torch.argmax if layer.descriptor.function == "Max" else torch.argmin
    return find(x.byte() if x.dtype is torch.bool else x, layer.descriptor.axis)


@kernel(layers.Softmax)
@in_float
def softmax(layer: layers.Softmax, x: Tensor) -> Tensor:
    return (x * layer.descriptor.beta).softmax(layer.descriptor.axis)


@kernel(layers.LogSoftmax)
@in_float
def log_softmax(layer: layers.LogSoftmax, x: Tensor) -> Tensor:
    return (x * layer.descriptor.beta).log_softmax(layer.descriptor.axis)


@kernel(layers.BatchNormalization)
@in_float
def batch_normalization(
    layer: layers.BatchNormalization, x: Tensor, mean: Tensor, variance: Tensor, beta: Tensor, gamma: Tensor
) -> Tensor:
    d = layer.descriptor
    per_channel = (-1,) if channels_last(d.data_layout) else (-1, *[1] * (x.dim() - 2))
    factor = gamma / (variance + d.eps).sqrt()
    return x * factor.reshape(per_channel) + (beta - factor * mean).reshape(per_channel)


@kernel(layers.InstanceNormalization)
@in_float
def instance_normalization(layer: layers.InstanceNormalization, x: Tensor) -> Tensor:
    d = layer.descriptor
    image = to_channels_first(x, d.data_layout)
    variance, mean = torch.var_mean(image, tuple(range(2, x.dim())), correction=0, keepdim=True)
    return from_channels_first((image - mean) * d.gamma / (variance + d.eps).sqrt() + d.beta, d.data_layout)


@kernel(layers.L2Normalization)
@in_float
def l2_normalization(layer: layers.L2Normalization, x: Tensor) -> Tensor:
    """A tensor of fewer than four dimensions lacks the leading ones."""
    x = x.reshape(*[1] * (4 - x.dim()), *x.shape)
    squares = x.square().sum(-1 if channels_last(layer.descriptor.data_layout) else 1, keepdim=True)
    return x * squares.clamp(min=layer.descriptor.eps).rsqrt()


def _neighbourhood_sums(x: Tensor, axes: Axes, radius: int) -> Tensor:
    for axis in axes:
        reach = min(radius, x.shape[axis])
        line = padded(x.movedim(axis, -1), [(reach, reach)])
        x = line.unfold(-1, 2 * reach + 1, 1).sum(-1).movedim(-1, axis)
    return x


@kernel(layers.Normalization)
@in_float
def normalization(layer: layers.Normalization, x: Tensor) -> Tensor:
    """LocalContrast, which Arm NN names but never computes, first subtracts each neighbourhood's mean."""
    d = layer.descriptor
    image, radius = to_channels_first(x, d.data_layout), d.norm_size // 2
    axes = (1,) if d.norm_channel_type == "Across" else tuple(range(2, x.dim()))
    if d.norm_method_type == "LocalContrast":
        counts = _neighbourhood_sums(torch.ones_like(image), axes, radius)
        image = image - _neighbourhood_sums(image, axes, radius) / counts
    energy = _neighbourhood_sums(image.square(), axes, radius)
    return from_channels_first(image * (d.k + d.alpha * energy) ** -d.beta, d.data_layout)
