"""TransposeConvolution2d: a direct kernel, one matrix product, or upsampling and a convolution."""

from layerscope_engine.layers import NHWC, TransposeConvolution2d
from layerscope_engine.support import Target
from layerscope_engine.support.rules import Findings
from layerscope_engine.tensors import F16, F32, QASYMM8

from ..compute_library import weighted
from ..compute_library.convolution import NO_PADS
from ..compute_library.deconvolution import Deconvolution
from ..compute_library.matching import rank_at_most
from ..compute_library.tensors import is_empty, is_per_channel
from .convolution import convolve
from .gemm import Product, fits_image, passes_for_depth
from .registry import checks

_MOST_DIRECT_FILTERS = {F32: 16, F16: 32}


def _direct(conv: Deconvolution) -> Findings:
    layer = conv.layer
    yield from conv.same_channels()
    yield from weighted.weights_rank(layer.weights, 4)
    yield from weighted.biases_fit(layer.input, conv.biases, conv.filters)
    if not is_empty(layer.output):
        yield from conv.has_output(conv.shaped(conv.grown, conv.filters))
        yield from weighted.output_type(layer.input, layer.output)


def _upsampling(conv: Deconvolution) -> Findings:
    layer, shape = conv.layer, conv.output_image()
    refused = weighted.output_type(layer.input, layer.output) + weighted.biases_type(layer.input, conv.biases) + shape
    yield from refused
    if shape or layer.input.dtype not in weighted.KERNEL_TYPES:
        yield from conv.same_channels()
    else:
        yield from convolve(conv.upsampled())


def _product(conv: Deconvolution) -> Findings:
    """Where the kernel equals the stride, every input pixel makes its own patch of the output."""
    layer, (height, width) = conv.layer, conv.sides
    source, output = layer.input, layer.output
    product = Product(height * width, conv.kernel[0] * conv.kernel[1] * conv.filters, conv.channels, conv.source[3])
    if conv.filter[4] > 1:
        yield from weighted.weights_rank(layer.weights, 4)
    yield from rank_at_most(source, "input", 4)
    yield from fits_image(product, source.dtype)
    if not passes_for_depth(product, source.dtype, conv.seen):
        yield from conv.same_channels()
    yield from weighted.requantisation(source, layer.weights, output)
    yield from weighted.biases_type(source, conv.biases) + weighted.biases_length(conv.biases, conv.filters)
    yield from conv.has_output(conv.shaped(conv.grown, conv.filters))
    if not is_empty(output) and (conv.pads != NO_PADS or source.dtype in QASYMM8):
        yield from weighted.output_type(source, output)


def is_upsampled(layer: TransposeConvolution2d) -> bool:
    """Whether Compute Library spreads the input out with zeros, and convolves that."""
    conv = Deconvolution(layer)
    is_direct = conv.layout is NHWC and conv.filters <= _MOST_DIRECT_FILTERS.get(layer.input.dtype, conv.filters)
    return is_per_channel(layer.weights) or not (conv.kernel == conv.strides or is_direct)


@checks(TransposeConvolution2d)
def deconvolution(layer: TransposeConvolution2d, target: Target) -> Findings:
    conv = Deconvolution(layer)
    yield from conv.biases_given()
    yield from weighted.input_type(layer, layer.input)
    yield from weighted.filter_type(layer)
    if is_upsampled(layer):
        yield from _upsampling(conv)
    elif conv.kernel == conv.strides:
        yield from _product(conv)
    else:
        yield from _direct(conv)
