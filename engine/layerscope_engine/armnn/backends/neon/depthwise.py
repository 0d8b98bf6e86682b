"""DepthwiseConvolution2d: the assembly kernels where they take the layer, and a generic kernel otherwise."""

from layerscope_engine.layers import NCHW, NHWC, DepthwiseConvolution2d
from layerscope_engine.support import Rule, Target
from layerscope_engine.support.rules import Findings

from ..compute_library import weighted
from ..compute_library.depthwise import Depthwise, convertible
from ..compute_library.tensors import is_empty, is_per_channel
from .half import needs_fp16_kernels
from .registry import checks

SCALE_COUNT = Rule(
    "neon.depthwise.scale-count",
    must="Per-axis weights need one scale for each of their {channels} channels, along dimension 3.",
    got="They have {count}, along dimension {axis}.",
    source="CpuDepthwiseConv2dNativeKernel.cpp",
    subject="weights",
)


def _suits_assembly(conv: Depthwise) -> bool:
    """Those kernels ask all that the generic one does, except for a whole multiplier and positive strides."""
    (rows, columns), (down, across) = conv.reach, conv.pads
    return conv.layout is NHWC and conv.filters > 0 and max(down) < rows and max(across) < columns


def _either_kernel(conv: Depthwise) -> Findings:
    layer = conv.layer
    source, weights = layer.input, layer.weights
    yield from weighted.input_type(layer, source)
    yield from conv.fits(conv.reach)
    yield from conv.positive_dilations()
    yield from weighted.filter_type(layer)
    if is_per_channel(weights) and len(weights.scales) != conv.seen:
        yield SCALE_COUNT(channels=conv.seen, count=len(weights.scales), axis=weights.quantization_dim)
    yield from weighted.biases_fit(source, conv.biases, conv.seen)
    if not is_empty(layer.output):
        yield from weighted.output_type(source, layer.output)


@checks(DepthwiseConvolution2d)
def depthwise(layer: DepthwiseConvolution2d, target: Target) -> Findings:
    crashes = convertible(layer)
    yield from crashes
    yield from weighted.biases_given(layer, layer.descriptor.bias_enabled, constant=True)
    if crashes:
        return
    conv = Depthwise(layer)
    shape, generic = conv.output_shape(), conv.whole_multiplier() + conv.positive_strides()
    if conv.layout is NCHW:  # The output is permuted, and so measured, before any kernel is asked.
        yield from shape if conv.filters else generic
    yield from needs_fp16_kernels(layer.input, "input", target)
    found = (*_either_kernel(conv), *shape)
    if generic and (found or not _suits_assembly(conv)):
        yield from generic
    yield from found
