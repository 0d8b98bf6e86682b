"""CpuRef's support check of convolutions and FullyConnected."""

from collections.abc import Set

from layerscope_engine.layers import (
    Convolution2d,
    Convolution3d,
    DepthwiseConvolution2d,
    FullyConnected,
    TransposeConvolution2d,
)
from layerscope_engine.layers.weighted import Weighted
from layerscope_engine.support import Rule, Target
from layerscope_engine.support.rules import CRASHES, Findings, Found
from layerscope_engine.tensors import BF16, FLOATS, QS8, QSYMM8, QSYMM16, QUANTISED_8, S32, DataType, TensorInfo

from .datatypes import ANY_REAL, REAL
from .registry import checks, require

_SOURCE = "RefLayerSupport.cpp"
_BIASES = FLOATS | {S32}

HYBRID_WEIGHTS = Rule(
    "reference.weights.hybrid",
    must="A float input needs weights of its own type: there are no hybrid (dynamic-range) kernels.",
    got="The input is {input} and the weights are {weights}.",
    advice="Export the model in float, or quantise the activations as well.",
    source=_SOURCE,
    subject="weights",
)
INT16X8 = Rule(
    "reference.weights.int16x8",
    must="A QSymmS16 input needs QSymmS16 weights: int16x8 quantisation is not implemented.",
    got="The weights are {weights}.",
    advice="Quantise the activations to 8 bits.",
    source=_SOURCE,
    subject="weights",
)
SYMMETRIC_WEIGHTS = Rule(
    "reference.fully-connected.symmetric-weights",
    must="FullyConnected needs weights of the input's type, QAsymmS8.",
    got="They are QSymmS8.",
    advice="Declare them QAsymmS8 with offset 0, which holds the same values.",
    source=_SOURCE,
    subject="weights",
)
QUANTISED_BIASES = Rule(
    "reference.biases.quantised",
    must="Biases must be Signed32 in a quantised layer, and float in a float one.",
    got="They are {dtype}.",
    advice="Quantise them to Signed32, with the input's scale times the weights' and offset 0.",
    source=_SOURCE,
    subject="biases",
)
NO_BIAS_TYPE = Rule(
    "reference.fully-connected.weights-have-no-bias-type",
    must="With a bias, the weights must be float or quantised; the check aborts on any other type.",
    got="They are {dtype}.",
    source="LayerSupportRules.hpp",
    effect=CRASHES,
    subject="weights",
)
NO_BIASES = Rule(
    "reference.fully-connected.biases-missing",
    must="With bias_enabled, the layer needs biases.",
    got="It has none.",
    advice="Give biases, or clear bias_enabled.",
    source=_SOURCE,
    subject="biases",
)


def _weights_like_input(layer: Weighted) -> Found:
    source, weights = layer.input.dtype, layer.weights.dtype
    if source in FLOATS and weights.is_quantised:
        return (HYBRID_WEIGHTS(input=source, weights=weights),)
    if source is QSYMM16 and weights in QUANTISED_8:
        return (INT16X8(weights=weights),)
    if source is QS8 and weights is QSYMM8:
        return (SYMMETRIC_WEIGHTS(),)
    return require.same_dtype(layer.weights, "weights", layer.input)


def _biases(biases: TensorInfo, allowed: Set[DataType], when: str = "") -> Found:
    if biases.dtype.is_quantised:
        return (QUANTISED_BIASES(dtype=biases.dtype),)
    return require.dtype_in(biases, "biases", allowed, when)


@checks(Convolution2d, Convolution3d, DepthwiseConvolution2d, TransposeConvolution2d)
def convolution(layer: Weighted, target: Target) -> Findings:
    yield from require.one_type(layer, ANY_REAL)
    if layer.input.dtype in QUANTISED_8:
        yield from require.dtype_in(layer.weights, "weights", QUANTISED_8, " for an 8-bit input")
    else:
        yield from _weights_like_input(layer)
    if layer.biases:
        yield from _biases(layer.biases, _BIASES)


@checks(FullyConnected)
def fully_connected(layer: FullyConnected, target: Target) -> Findings:
    weights, biases, biased = layer.weights.dtype, layer.biases, layer.descriptor.bias_enabled
    if biased and weights not in ANY_REAL and weights is not BF16:
        yield NO_BIAS_TYPE(dtype=weights)
    yield from require.one_type(layer, REAL)
    yield from _weights_like_input(layer)
    if not biased:
        return
    if biases is None:
        yield NO_BIASES()
        return
    if weights in ANY_REAL and (weights is layer.input.dtype or biases.dtype is not layer.input.dtype):
        wanted = S32 if weights.is_quantised else weights
        yield from _biases(biases, {wanted}, f" for {weights} weights")
    yield from require.rank_is(biases, "biases", 1)
