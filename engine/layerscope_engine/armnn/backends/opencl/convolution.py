"""Convolutions. In two dimensions Compute Library picks among the methods that take the layer, and GEMM last."""

import math

from layerscope_engine.layers import NCHW, NHWC, Convolution2d, Convolution3d
from layerscope_engine.support import Rule, Target
from layerscope_engine.support.rules import CRASHES, Findings, Found
from layerscope_engine.tensors import F32, FLOATS, QASYMM8, TensorInfo

from ..compute_library import convolution3d, weighted
from ..compute_library.convolution import ALEXNET, MOBILENETS, VGG, Convolution
from ..compute_library.matching import rank_at_most
from ..compute_library.tensors import is_empty, is_per_channel, padded, rank_of
from .gemm import Product, fits_image, passes_for_depth
from .registry import checks

_WINOGRAD_TILES = {
    (3, 3): (4, 4), (1, 3): (1, 4), (3, 1): (4, 1), (1, 5): (1, 4), (5, 1): (4, 1), (1, 7): (1, 2), (7, 1): (2, 1),
}  # fmt: skip
"""The output tile for each kernel. 5×5 and 7×7 need fast math, which is off by default."""
_SLACK = 6
"""The 32-bit values that the smallest heap block holds."""

UNTUNED_TYPE = Rule(
    "opencl.convolution.data-type-crashes",
    must="The input must be {allowed}. With another type, the support check itself segfaults.",
    got="It is {dtype}.",
    advice="Export the model in Float32, Float16 or with int8 activations (not int16x8), or leave GpuAcc out.",
    source="ClDirectConvDefaultConfigValhall.cpp",
    effect=CRASHES,
    subject="input",
)
TOO_MANY_SCALES = Rule(
    "opencl.convolution.too-many-scales",
    must="Weights can have one scale, or one for each filter if they are QSymmS8. With more, the support check writes "
    "past the end of a buffer.",
    got="They are {dtype} with {count} scales, for {filters} filters.",
    advice="Quantise them as QSymmS8 along dimension 0, or per tensor.",
    source="ClGemmConv2d.cpp",
    effect=CRASHES,
    subject="weights",
)


def tuned_for(source: TensorInfo) -> Found:
    """Compute Library looks up a kernel's tuning by data type before it checks that type."""
    if source.dtype in weighted.KERNEL_TYPES or is_per_channel(source):
        return ()
    return (UNTUNED_TYPE(allowed=weighted.KERNEL_TYPES, dtype=source.dtype),)


def _output(conv: Convolution) -> Found:
    layer = conv.layer
    shape = conv.has_output(conv.shaped(conv.convolved, conv.filters))
    return shape if is_empty(layer.output) else shape + weighted.output_type(layer.input, layer.output)


def _direct(conv: Convolution) -> Found:
    """What the direct and the indirect method ask of everything but the biases."""
    layer = conv.layer
    return (
        weighted.input_type(layer, layer.input)
        + weighted.weights_type(layer, layer.input, layer.weights)
        + conv.same_channels()
        + weighted.weights_rank(layer.weights, 4)
        + _output(conv)
        + weighted.requantisation(layer.input, layer.weights, layer.output)
    )


def _prefers_direct(conv: Convolution) -> bool:
    """For a float layer that is not NCHW."""
    height, width = conv.convolved
    if conv.filters <= 8:
        return True
    if height * width * conv.filters // 16 < 8192:
        return False
    if conv.channels < 16:
        return conv.strides != (1, 1) and conv.filters < 64
    return min(conv.kernel) >= 5 or height * width == 1


def _pads_beyond_half(conv: Convolution) -> bool:
    return any(max(pads) > size // 2 for pads, size in zip(conv.pads, conv.kernel, strict=True))


def _suits_winograd(conv: Convolution) -> bool:
    layer, tile = conv.layer, _WINOGRAD_TILES.get(conv.kernel)
    if tile is None or conv.strides != (1, 1) or not layer.input.dtype is F32 is layer.weights.dtype:
        return False
    if conv.layout is not NHWC and 7 in conv.kernel:
        return False
    if _pads_beyond_half(conv) or rank_of(layer.weights) > 4 or conv.source[4] > 1 or _output(conv):
        return False
    tiles = math.prod(-(-side // size) for side, size in zip(conv.convolved, tile, strict=True))
    points = math.prod(size + reach - 1 for size, reach in zip(tile, conv.kernel, strict=True))
    product = Product(tiles, conv.filters, conv.channels, points)
    return passes_for_depth(product, F32, conv.seen) and not fits_image(product, F32)


def _suits_fft(conv: Convolution) -> bool:
    layer, (x, y, c, _), (size, other) = conv.layer, conv.axes, conv.kernel
    return (
        size == other > 5
        and conv.channels > conv.result[c]
        and F32 is layer.input.dtype is layer.weights.dtype is layer.output.dtype
        and conv.strides[1] in (1, conv.strides[0])
        and conv.pads == ((size // 2,) * 2,) * 2
        and (conv.result[y], conv.result[x]) == conv.sides
    )


def _is_super_resolution(conv: Convolution) -> bool:
    return conv.kernel[0] == 9 and min(conv.sides[0], conv.result[conv.axes[1]]) > 720 and conv.pads[0][0] < 3


def _is_fixed_to_gemm(conv: Convolution) -> bool:
    return conv.dilations != (1, 1) or conv.signature in MOBILENETS


def is_winograd(conv: Convolution) -> bool:
    is_deep = conv.channels >= 16 if conv.layout is NCHW else conv.channels >= 8 and conv.filters > 8
    return is_deep and not _is_fixed_to_gemm(conv) and _suits_winograd(conv)


def is_direct(conv: Convolution) -> bool:
    """Whether a channels-last layer that Winograd leaves takes the direct or the indirect method."""
    prefers = _is_super_resolution(conv) or (conv.layer.input.dtype in FLOATS and _prefers_direct(conv))
    return prefers and conv.layout is not NCHW and not _is_fixed_to_gemm(conv) and not _direct(conv)


def _gemm(conv: Convolution) -> Findings:
    layer = conv.layer
    source, weights = layer.input, layer.weights
    yield from weighted.input_type(layer, source)
    if not is_per_channel(weights):
        yield from weighted.weights_type(layer, source, weights)
    yield from conv.same_channels()
    yield from weighted.weights_rank(weights, 4)
    yield from weighted.biases_fit(source, conv.biases, conv.filters)
    yield from conv.patches()
    if source.dtype in QASYMM8 and len(weights.scales) > max(conv.filters if is_per_channel(weights) else 1, _SLACK):
        yield TOO_MANY_SCALES(dtype=weights.dtype, count=len(weights.scales), filters=conv.filters)
    height, width = conv.convolved
    rows = conv.sides[0] * conv.sides[1] if conv.is_pointwise else height * width
    yield from fits_image(
        Product(rows, conv.filters, conv.kernel[0] * conv.kernel[1] * conv.seen, conv.source[3]), source.dtype
    )
    if conv.layout is not NHWC:
        yield from _output(conv)
        return
    if conv.is_pointwise:
        yield from rank_at_most(source, "input", 4)
    if not is_empty(layer.output):
        if conv.result != padded((conv.filters, rows // height, height, conv.source[3])):
            yield conv.wrong_output(conv.shaped(conv.sides if conv.is_pointwise else (height, width), conv.filters))
        yield from weighted.output_type(source, layer.output)


def _channels_first(conv: Convolution) -> Findings:
    source, biases = conv.layer.input, conv.biases
    if _is_super_resolution(conv):
        yield from tuned_for(source)
        if source.dtype in QASYMM8 and conv.kernel[1] == 9 and conv.strides[1] <= 2 and not _direct(conv):
            yield from weighted.biases_fit(source, biases, conv.filters)
            return
    if _suits_fft(conv):
        return
    if is_winograd(conv):
        yield from weighted.biases_type(source, biases) + weighted.biases_length(biases, conv.filters)
    else:
        yield from _gemm(conv)


def _channels_last(conv: Convolution) -> Findings:
    source, biases = conv.layer.input, conv.biases
    yield from tuned_for(source)
    if is_winograd(conv):
        yield from weighted.biases_type(source, biases) + weighted.biases_length(biases, conv.filters)
    elif is_direct(conv):
        yield from weighted.biases_fit(source, biases, conv.filters)
    else:
        yield from _gemm(conv)


def convolve(conv: Convolution) -> Findings:
    source, signature = conv.layer.input, conv.signature
    if conv.layout is NCHW and signature in (ALEXNET, VGG):
        conv.dilations = (1, 1)  # The direct method is fixed for these layers, and knows no dilation.
        yield from tuned_for(source) + _direct(conv) + weighted.biases_fit(source, conv.biases, conv.filters)
    elif _is_fixed_to_gemm(conv):
        yield from _gemm(conv)
    else:
        yield from _channels_first(conv) if conv.layout is NCHW else _channels_last(conv)


@checks(Convolution2d)
def convolution(layer: Convolution2d, target: Target) -> Findings:
    yield from weighted.biases_given(layer, layer.descriptor.bias_enabled, constant=True)
    if not layer.weights.constant:
        yield weighted.VARIABLE_WEIGHTS()
    yield from convolve(Convolution(layer))


@checks(Convolution3d)
def convolution_3d(layer: Convolution3d, target: Target) -> Findings:
    yield from convolution3d.arrangement(layer)
    yield from convolution3d.operands(layer)
