"""Convolutions. In two dimensions Compute Library picks one of four methods, and checks only what that method needs."""

import math
from enum import Enum, auto

from layerscope_engine.layers import NCHW, NHWC, Convolution2d, Convolution3d
from layerscope_engine.support import Target
from layerscope_engine.support.rules import Findings, Found
from layerscope_engine.tensors import BF16, F16, F32, FLOATS, QASYMM8, QS8, QU8, S32

from ..compute_library import convolution3d, weighted
from ..compute_library.convolution import ALEXNET, MOBILENETS, VGG, Convolution
from ..compute_library.matching import IMAGE_LAYOUT
from ..compute_library.tensors import is_empty, is_per_channel, rank_of
from .half import needs_fp16_kernels
from .registry import checks

_ALWAYS_GEMM = frozenset({ALEXNET, VGG, *MOBILENETS})
_WINOGRAD_KERNELS = frozenset({(3, 3), (5, 5), (1, 3), (3, 1), (1, 5), (5, 1), (1, 7), (7, 1)})
_LARGE_INPUT_BYTES = 10_000_000
_UINT8_OUTPUTS = frozenset({QU8, S32, F32})
_GEMM_WEIGHTS = weighted.KERNEL_TYPES | {BF16}


class Method(Enum):
    GEMM = auto()
    """Cuts the input into patches, and multiplies them by the weights."""
    INDIRECT_GEMM = auto()
    """Multiplies through pointers into the input."""
    DIRECT = auto()
    WINOGRAD = auto()


GEMM, INDIRECT_GEMM, DIRECT, WINOGRAD = Method


def _suits_indirect_gemm(conv: Convolution, target: Target) -> bool:
    layer = conv.layer
    source, weights, output = layer.input.dtype, layer.weights.dtype, layer.output.dtype
    if conv.layout is not NHWC or conv.seen != conv.channels or rank_of(layer.weights) > 4:
        return False
    if source is QS8:
        return weights is QS8 or is_per_channel(layer.weights)
    if source is QU8:
        return weights in QASYMM8 and output in _UINT8_OUTPUTS
    return source is weights is output and (source is F32 or (source is F16 and target.fp16))


def _suits_direct(conv: Convolution, target: Target) -> bool:
    layer = conv.layer
    dtype = layer.input.dtype
    return (
        (dtype is F32 or (dtype is F16 and target.fp16 and conv.layout is not NHWC))
        and dtype is layer.weights.dtype is layer.output.dtype
        and conv.seen == conv.channels
        and conv.kernel[0] == conv.kernel[1]
        and rank_of(layer.weights) <= 4
        and not conv.has_output(conv.shaped(conv.convolved, conv.filters))
    )


def method_of(conv: Convolution, target: Target) -> Method:
    if conv.dilations != (1, 1):
        return GEMM
    source = conv.layer.input
    if conv.kernel[0] > 7 and math.prod(conv.source) * source.dtype.itemsize > _LARGE_INPUT_BYTES:
        if _suits_indirect_gemm(conv, target):
            return INDIRECT_GEMM
        if _suits_direct(conv, target):
            return DIRECT
    if conv.channels < 16 or conv.kernel == (1, 1) or conv.signature in _ALWAYS_GEMM:
        return GEMM
    if source.dtype is F32 is conv.layer.weights.dtype and conv.strides == (1, 1) and conv.kernel in _WINOGRAD_KERNELS:
        return WINOGRAD
    return INDIRECT_GEMM if _suits_indirect_gemm(conv, target) else GEMM


def _gemm_output(conv: Convolution) -> Found:
    """In NHWC the product is written straight into the output, whose batch and data type go unchecked."""
    layer, result = conv.layer, conv.result
    if conv.layout is NCHW:
        return conv.has_output(conv.shaped(conv.convolved, conv.filters)) + weighted.output_type(
            layer.input, layer.output
        )
    if conv.layout is not NHWC:  # The filters are miscounted, which only a single one survives.
        agree = math.prod(conv.filter[:3]) == math.prod(conv.kernel) * conv.channels
        return () if conv.filter[3] == 1 and agree else (IMAGE_LAYOUT(layout=conv.layout),)
    if is_empty(layer.output) and layer.input.dtype in FLOATS:
        return ()
    if conv.is_pointwise:
        sides = conv.sides
        fits = (result[2], result[1]) == sides
    else:
        sides = conv.convolved
        fits = result[2] * result[1] == sides[0] * sides[1]
    return () if fits and result[0] == conv.filters else (conv.wrong_output(conv.shaped(sides, conv.filters)),)


def _gemm(conv: Convolution, target: Target) -> Findings:
    layer = conv.layer
    source, weights = layer.input, layer.weights
    yield from weighted.input_type(layer, source)
    mismatch = () if source.dtype is QU8 and weights.dtype is QS8 else weighted.filter_type(layer)
    is_known = weights.dtype in _GEMM_WEIGHTS or is_per_channel(weights)
    if not is_known:
        yield from mismatch
    yield from conv.same_channels()
    yield from weighted.weights_rank(weights, 4)
    yield from weighted.biases_fit(source, conv.biases, conv.result[conv.axes[2]])
    yield from needs_fp16_kernels(source, "input", target)
    yield from conv.patches()
    if is_known:
        yield from mismatch
    yield from weighted.requantisation(source, weights, layer.output, every_scale=True)
    yield from _gemm_output(conv)


def convolve(conv: Convolution, target: Target) -> Findings:
    method, source = method_of(conv, target), conv.layer.input
    if method is GEMM:
        yield from _gemm(conv, target)
    elif method is WINOGRAD:
        yield from weighted.biases_type(source, conv.biases) + weighted.biases_rank(conv.biases)
    else:
        yield from weighted.biases_fit(source, conv.biases, conv.filters)


@checks(Convolution2d)
def convolution(layer: Convolution2d, target: Target) -> Findings:
    yield from weighted.biases_given(layer, layer.descriptor.bias_enabled, constant=True)
    if not layer.weights.constant:
        yield weighted.VARIABLE_WEIGHTS()
    yield from convolve(Convolution(layer), target)


@checks(Convolution3d)
def convolution_3d(layer: Convolution3d, target: Target) -> Findings:
    yield from convolution3d.arrangement(layer)
    yield from needs_fp16_kernels(layer.input, "input", target)
    yield from convolution3d.operands(layer)
