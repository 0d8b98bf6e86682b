"""Warnings for weights and biases that do not fit the input, or each other."""

import math

from layerscope_engine.layers import (
    Convolution2d,
    Convolution3d,
    DepthwiseConvolution2d,
    FullyConnected,
    TransposeConvolution2d,
)
from layerscope_engine.layers.shapes import channels_last
from layerscope_engine.layers.weighted import Weighted
from layerscope_engine.support import Target
from layerscope_engine.support.rules import Findings, Stage
from layerscope_engine.tensors import S32, TensorInfo

from ..conditions import ungrouping
from .registry import oddity, value_checks, warning

GROUPED = warning(
    "grouped-convolution",
    "Arm NN has no grouped convolution: each filter should cover all {channels} input channels.",
    "This is a grouped convolution ({groups} groups), and where it loads it returns garbage.",
    advice="{remedy}",
    subject="weights",
)
CHANNELS = warning(
    "weights-channels",
    "Each filter should cover the input's {channels} channels ({layout} layout).",
    "The weights are {shape} and cover {covered}.",
    subject="weights",
)
MULTIPLIER = warning(
    "depth-multiplier",
    "Depthwise weights should be [1, height, width, a multiple of the input's {channels} channels].",
    "They are {shape}.",
    subject="weights",
)
SCALES_AXIS = warning(
    "weights-scales-axis",
    "Per-axis scales of weights should run along their filters, axis {wanted}.",
    "They run along axis {axis}.",
    subject="weights",
)
WEIGHTS_TYPE = warning(
    "weights-data-type",
    "The weights should be {wanted}, to go with the {input} input.",
    "They are {dtype}.",
    subject="weights",
)
BIAS_FLAG = oddity(
    "bias-enabled",
    "A layer should have biases exactly when bias_enabled is set.",
    "It is {enabled}, and the layer has {has}.",
    subject="descriptor.bias_enabled",
)
BIAS_LENGTH = warning(
    "bias-length", "The biases should be a vector of {filters}, one for each filter.", "They are {shape}.",
    subject="biases",
)  # fmt: skip
BIAS_TYPE = warning(
    "bias-data-type", "The biases should be {wanted}, to go with the {input} input.", "They are {dtype}.",
    subject="biases",
)  # fmt: skip
BIAS_SCALE = warning(
    "bias-scale",
    "A quantised bias should have offset 0 and the scale of the input times that of the weights, {wanted}: CpuAcc and"
    " GpuAcc assume so, whatever is declared.",
    "It has scale {scale}, offset {offset}.",
    advice="Requantise the biases to that scale.",
    subject="biases",
)

_SCALE_TOLERANCE = 0.01


def _filter_axis(layer: Weighted) -> int:
    if isinstance(layer, FullyConnected):
        return 0 if layer.descriptor.transpose_weight_matrix else 1
    return 3 if isinstance(layer, DepthwiseConvolution2d) else 4 if isinstance(layer, Convolution3d) else 0


@value_checks(Convolution2d, Convolution3d, DepthwiseConvolution2d, TransposeConvolution2d, stage=Stage.FILTERS)
def channels(
    layer: Convolution2d | Convolution3d | DepthwiseConvolution2d | TransposeConvolution2d, target: Target
) -> Findings:
    shape, layout = layer.weights.shape, layer.descriptor.data_layout
    if not layer.input.rank == len(shape) == (5 if isinstance(layer, Convolution3d) else 4):
        return
    axis = -1 if channels_last(layout) else 1
    count, covered = layer.input.shape[axis], shape[3 if isinstance(layer, Convolution3d) else axis]
    if isinstance(layer, DepthwiseConvolution2d):
        if shape[0] != 1 or (shape[3] % count if count else shape[3]):
            yield MULTIPLIER(channels=count, shape=shape)
    elif isinstance(layer, Convolution2d) and layer.groups > 1:
        yield GROUPED(channels=count, groups=layer.groups, remedy=ungrouping(layer))
    elif covered != count:
        yield CHANNELS(channels=count, layout=layout, shape=shape, covered=covered)


@value_checks(
    Convolution2d, Convolution3d, DepthwiseConvolution2d, FullyConnected, TransposeConvolution2d, stage=Stage.FILTERS
)
def weights_and_biases(layer: Weighted, target: Target) -> Findings:
    source, weights, biases, axis = layer.input.dtype, layer.weights, layer.biases, _filter_axis(layer)
    if len(weights.scales) > 1 and weights.quantization_dim != axis:
        yield SCALES_AXIS(wanted=axis, axis=weights.quantization_dim)
    if weights.dtype is not source and not (source.is_quantised and weights.dtype.is_quantised):
        yield WEIGHTS_TYPE(wanted="quantised" if source.is_quantised else source, input=source, dtype=weights.dtype)
    enabled = vars(layer.descriptor)["bias_enabled"]
    if enabled != bool(biases):
        yield BIAS_FLAG(enabled=enabled, has="biases, which are ignored" if biases else "none")
    elif biases:
        if axis < weights.rank and (biases.shape or (1,)) != (weights.shape[axis],):
            found = BIAS_LENGTH(filters=weights.shape[axis], shape=biases.shape)
            yield found.as_warning() if biases.size == weights.shape[axis] else found
        wanted = S32 if source.is_quantised else source
        if biases.dtype is not wanted:
            found = BIAS_TYPE(wanted=wanted, input=source, dtype=biases.dtype)
            is_converted = isinstance(layer, TransposeConvolution2d) and wanted.is_float and biases.dtype.is_float
            yield found.as_warning() if is_converted else found
        elif source.is_quantised and weights.dtype.is_quantised:
            yield from _bias_scale(layer, biases)


def _bias_scale(layer: Weighted, biases: TensorInfo) -> Findings:
    """Reports the first filter whose bias has another scale."""
    filters, declared = layer.weights.scales, biases.scales
    count = len(filters or declared) or 1
    pairs = zip(filters or (layer.weights.scale,) * count, declared or (biases.scale,) * count, strict=False)
    for filter_scale, scale in pairs:
        wanted = layer.input.scale * filter_scale
        if biases.offset or not math.isclose(scale, wanted, rel_tol=_SCALE_TOLERANCE):
            yield BIAS_SCALE(wanted=wanted, scale=scale, offset=biases.offset)
            return
