"""DepthwiseConvolution2d: one NHWC kernel, with permutations around it for NCHW."""

from layerscope_engine.layers import NCHW, ActivationDescriptor, DepthwiseConvolution2d
from layerscope_engine.support import Rule, Target
from layerscope_engine.support.rules import FAILS_AT_LOAD, Findings, Found

from ..compute_library import weighted
from ..compute_library.depthwise import Depthwise, convertible
from ..compute_library.matching import rank_at_most
from ..compute_library.tensors import equal_types, is_empty, is_per_channel
from .convolution import tuned_for
from .registry import checks

FUSED_DOES_NOT_COMPILE = Rule(
    "optimize.fusion.quantised-depthwise",
    must="GpuAcc fuses any activation into a quantised depthwise convolution of the same quantisation, "
    "but the kernel compiles only with ReLu or BoundedReLu.",
    got="The function is {function}.",
    advice="Give the activation's output another quantisation than its input, which keeps the two apart.",
    source="CLDepthwiseConvolutionLayerNativeKernel.cpp, tile_helpers.h",
    effect=FAILS_AT_LOAD,
    subject="layer",
)


@checks(DepthwiseConvolution2d)
def depthwise(layer: DepthwiseConvolution2d, target: Target) -> Findings:
    source, weights = layer.input, layer.weights
    crashes = convertible(layer)
    yield from crashes
    yield from weighted.biases_given(layer, layer.descriptor.bias_enabled, constant=False)
    if not weights.constant:
        yield weighted.VARIABLE_WEIGHTS()
    if crashes:
        return
    conv = Depthwise(layer)
    yield from conv.fits(conv.reach)
    if source.dtype.is_quantised and not is_per_channel(weights) and not equal_types(source, weights):
        yield from weighted.input_type(layer, source)  # Refused for its weights before it can crash.
    if conv.layout is NCHW:
        yield from rank_at_most(source, "input", 4)
    yield from tuned_for(source)
    yield from weighted.input_type(layer, source)
    yield from weighted.filter_type(layer)
    yield from conv.positive_strides()
    yield from conv.positive_dilations()
    yield from conv.whole_multiplier()
    yield from weighted.biases_fit(source, conv.biases, conv.seen)
    yield from conv.output_shape()
    if not is_empty(layer.output):
        yield from weighted.output_type(source, layer.output)
        yield from weighted.requantisation(source, weights, layer.output)


def fused(layer: DepthwiseConvolution2d, activation: ActivationDescriptor) -> Found:
    if layer.input.dtype.is_quantised and activation.function not in ("ReLu", "BoundedReLu"):
        return (FUSED_DOES_NOT_COMPILE(function=activation.function),)
    return ()
