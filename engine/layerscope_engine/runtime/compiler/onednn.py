"""oneDNN's kernels, with weights packed once, and the probes that say whether this torch and this CPU get them right.

The operators are the ones that torch's own compiler calls. Each call sets its kernel up anew, in tens of microseconds.
"""

import functools
from collections.abc import Callable
from operator import methodcaller

import torch
import torch.nn.functional as F
from torch import Tensor

from . import quint8
from .activations import NO_FINISH, Finish
from .filters import Filter, Window
from .machine import Stage, chain, on_image
from .operators import MISSING, STOPS_AT_AVX2, bound, has_onednn

_LONG_ROW = 256
"""With AVX2 and this many channels, oneDNN's 1×1 convolution is a tenth quicker than its matrix product."""


def float_kernel(filter: Filter, finish: Finish) -> Stage:
    ops, weights, bias = torch.ops.mkldnn, filter.weights.contiguous(), filter.bias.contiguous()
    if not filter.is_matrix_product or (STOPS_AT_AVX2 and filter.image[3] >= _LONG_ROW):
        convolve = on_image(convolution_kernel(weights, bias, filter.window, filter.torch_shape, finish))
        return chain(methodcaller("reshape", filter.image) if filter.is_matrix_product else None, convolve)
    packed = ops._reorder_linear_weight(weights.flatten(1), filter.pixels)
    return bound(ops._linear_pointwise.default, packed, bias, finish.name, finish.arguments, "")


def convolution_kernel(
    weights: Tensor, bias: Tensor | None, window: Window, image: list[int], finish: Finish = NO_FINISH
) -> Stage:
    """Takes and gives what `F.conv2d` or `F.conv3d` does."""
    ops, (strides, pads, *rest) = torch.ops.mkldnn, window
    packed = ops._reorder_convolution_weight(weights, pads, strides, *rest, image)
    last = finish.name, finish.arguments, ""
    return bound(ops._convolution_pointwise.default, packed, bias, pads, strides, *rest, *last)


def int8_kernel(filter: Filter, scales: Tensor) -> Stage:
    """From uint8 to uint8: the int32 sums times `scales`, plus the bias, rounded and saturated.

    Zero points are the caller's to fold into the bias: given one, oneDNN packs the weights again in every call.
    """
    if quint8.is_available():
        return quint8.convolution(filter, scales)
    ops, weights, scales = torch.ops.onednn, filter.weights.to(torch.int8).contiguous(), scales.contiguous()
    unscaled, affine = (1.0, 0), (scales, torch.zeros(len(scales), dtype=torch.int64), filter.bias.contiguous())
    packed = ops.qconv_prepack(weights, scales, *unscaled, *filter.window, filter.torch_shape)
    last = *unscaled, None, NO_FINISH.name, (), ""
    convolve = bound(ops.qconv_pointwise.default, *unscaled, packed, *affine, *filter.window, *last)
    return chain(methodcaller("reshape", filter.image), on_image(convolve))


def transposed_kernel(
    weights: Tensor, bias: Tensor | None, strides: list[int], pads: list[int], image: list[int]
) -> Stage:
    """Takes and gives what `F.conv_transpose2d` does."""
    ops, window = torch.ops.mkldnn, (pads, [0, 0], strides, [1, 1], 1)
    packed = ops._reorder_convolution_transpose_weight(weights, *window, image)
    return bound(ops._convolution_transpose_pointwise.default, packed, bias, *window, NO_FINISH.name, (), "")


def _agrees(make: Callable[[Filter], Stage], filter: Filter, image: Tensor, scale: float) -> bool:
    """Whether a kernel exists, and gives what a plain convolution does."""
    weights = filter.weights * scale
    expected = F.conv2d(image.permute(0, 3, 1, 2).float(), weights, filter.bias, *filter.window).permute(0, 2, 3, 1)
    try:
        return bool((make(filter)(image) - expected).abs().max() < 0.6)
    except MISSING:
        return False


def _extreme_filter(limit: int, channels: int, size: int) -> Filter:
    """Weights at the limit, of each sign. Below 128, half of the filters put a pair's allowance in one weight."""
    weights = torch.tensor([min(limit, 127), -limit] * 16, dtype=torch.float32)[:, None, None, None]
    weights = weights.repeat(1, channels, size, size)
    if limit < 128 and channels > 1:
        weights[16:, 0::2], weights[16:, 1::2] = weights[16:, 0::2].sign() * (2 * limit - 1), weights[16:, 1::2].sign()
    return Filter((1, 6, 6, 32), weights, torch.full((32,), 128.0))


def has_float_kernels() -> bool:
    return has_onednn() and _probe_float_kernels()


def has_transposed_kernel() -> bool:
    return has_onednn() and _probe_transposed_kernel()


def exact_weight_limit(*, depthwise: bool) -> int:
    """The size up to which int8 weights are multiplied exactly; 0 where there are no int8 kernels.

    Without VNNI, x86 adds pairs of products in 16 bits, which saturate unless the two weights average 64 at most.
    """
    return _probe_weight_limit(depthwise) if has_onednn() else 0


@functools.cache
def _probe_float_kernels() -> bool:
    filters = [_extreme_filter(1, 32, size) for size in (1, 3)]
    make = functools.partial(float_kernel, finish=NO_FINISH)
    return all(_agrees(make, filter, torch.ones(filter.image), 1) for filter in filters)


@functools.cache
def _probe_transposed_kernel() -> bool:
    image, weights = torch.arange(24.0).reshape(1, 2, 3, 4), torch.arange(54.0).reshape(2, 3, 3, 3)
    expected = F.conv_transpose2d(image, weights, stride=2, padding=1)
    try:
        return transposed_kernel(weights, None, [2, 2], [1, 1], [1, 2, 3, 4])(image).equal(expected)
    except MISSING:
        return False


@functools.cache
def _probe_weight_limit(depthwise: bool) -> int:
    def is_exact(filter: Filter) -> bool:
        scale = 100 / (255 * float(filter.weights[1].abs().sum()))
        image, scales = torch.full(filter.image, 255, dtype=torch.uint8), torch.full((32,), scale)
        return _agrees(lambda f: int8_kernel(f, scales), filter, image, scale)

    shapes = [(1, 3), (1, 5)] if depthwise else [(32, 1), (32, 3)]
    return next((limit for limit in (128, 64) if all(is_exact(_extreme_filter(limit, *shape)) for shape in shapes)), 0)
