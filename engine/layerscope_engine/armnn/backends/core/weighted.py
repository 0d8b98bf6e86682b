"""What the workloads of convolutions and matrix products demand."""

from layerscope_engine.layers import (
    BatchMatMul,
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
from layerscope_engine.tensors import BF16, F32, FLOATS, QSYMM8, QUANTISED_8, S32, Shape, TensorInfo

from .registry import failure, load_checks, require

BIASES_MISSING = failure(
    "biases-missing",
    "To load, a layer with bias_enabled needs biases.",
    "It has none.",
    advice="Give biases, or clear bias_enabled.",
    source="Graph.cpp",
    subject="biases",
)
BIASES_UNWANTED = failure(
    "biases-not-enabled",
    "Biases can be connected only to a layer with bias_enabled.",
    "It is not set.",
    advice="Set bias_enabled, or leave the biases out.",
    source="Layer.hpp",
    subject="descriptor.bias_enabled",
)
BIAS_OFFSET = failure("bias-offset", "To load, the {subject} must have offset 0.", "The offset is {offset}.")
BIAS_SCALES = failure(
    "bias-scales",
    "To load, the biases must have as many scales as the weights, {wanted}, and be per axis if the weights are.",
    "They have {count}.",
    advice="Give each bias the scale of the input times that of its filter.",
    subject="biases",
)
PER_AXIS = failure(
    "per-axis-weights",
    "To load, weights with per-axis scales must be QSymmS8, under an 8-bit input.",
    "They are {weights} and the input is {input}.",
    advice="Declare the weights QSymmS8, or quantise them per tensor.",
    subject="weights",
)
DEPTHWISE_WEIGHTS = failure(
    "depthwise-weights",
    "To load, depthwise weights must be [1, height, width, channels × multiplier].",
    "They are {shape}.",
    subject="weights",
)
DEPTHWISE_DILATION = failure(
    "depthwise-dilation",
    "To load, both dilations must be at least 1.",
    "They are {dilations}.",
    subject="descriptor.dilation_x",
)
FULLY_CONNECTED_RANK = failure(
    "fully-connected-rank",
    "To load, the input of FullyConnected must have 2 or 4 dimensions.",
    "It is {shape}.",
    advice="Reshape it to [rows, features], and the output back.",
    subject="input",
)
TRANSPOSE_AND_ADJOINT = failure(
    "batch-matmul-flags", "To load, an operand can be transposed or adjointed, not both.", "The {subject} is both."
)
ADJOINT_NOT_SQUARE = failure(
    "batch-matmul-adjoint",
    "To load, the matrices of an adjointed operand must be square: Arm NN's adjoint is the adjugate.",
    "The {subject} is {shape}.",
    advice="Use the transpose flag for what TensorFlow calls the adjoint.",
)
MIXED_LAYOUTS = failure(
    "batch-matmul-layouts",
    "To load, both operands must be channels-first, or both channels-last.",
    "Their layouts are {first} and {second}.",
    subject="descriptor.data_layout_y",
)
INNER_SIZES = failure(
    "batch-matmul-inner-size",
    "To load, the matrices of input1 must have a row for each of the {columns} columns of input0.",
    "They have {rows}.",
    subject="input1",
)
MATMUL_RANKS = failure(
    "batch-matmul-ranks",
    "To load, both operands must have as many dimensions: the validation reads input1 by the axes of input0.",
    "They are {first} and {second}.",
    advice="Reshape the {subject}, adding leading dimensions of 1.",
)


def _biases(layer: Weighted, biases: TensorInfo) -> Findings:
    source, weights = layer.input.dtype, layer.weights
    wanted = S32 if source.is_quantised else F32 if source is BF16 else source
    converted = type(layer) is TransposeConvolution2d and wanted in FLOATS and biases.dtype in FLOATS
    if biases.dtype is not wanted and not converted:  # Optimize() converts the floats that a layer holds itself.
        yield from require.dtype_in(biases, "biases", {wanted})
    if biases.offset:
        yield BIAS_OFFSET("biases", offset=biases.offset)
    if weights.scales or biases.scales:
        count, per_axis = len(biases.scales) or 1, bool(weights.scales) and type(layer) is not FullyConnected
        if count != (len(weights.scales) or 1) or (per_axis and not biases.scales):
            yield BIAS_SCALES(wanted=len(weights.scales) or 1, count=count)


@load_checks(
    Convolution2d, Convolution3d, DepthwiseConvolution2d, FullyConnected, TransposeConvolution2d, stage=Stage.LAST
)
def weighted(layer: Weighted, target: Target) -> Findings:
    source, weights, biases = layer.input, layer.weights, layer.biases
    if not layer.descriptor.__dict__["bias_enabled"]:
        if biases and type(layer) is not TransposeConvolution2d:
            yield BIASES_UNWANTED()
    elif biases:
        yield from _biases(layer, biases)
    else:
        yield BIASES_MISSING()
    if type(layer) is FullyConnected:
        return
    eight_bit = source.dtype in QUANTISED_8
    if weights.dtype is not source.dtype:
        yield from (
            require.dtype_in(weights, "weights", QUANTISED_8)
            if eight_bit
            else require.same_dtype(weights, "weights", source)
        )
    if weights.scales and not (eight_bit and weights.dtype is QSYMM8):
        yield PER_AXIS(weights=weights.dtype, input=source.dtype)


@load_checks(DepthwiseConvolution2d, stage=Stage.LAST)
def depthwise(layer: DepthwiseConvolution2d, target: Target) -> Findings:
    d = layer.descriptor
    if layer.weights.rank == 4 and layer.weights.shape[0] != 1:
        yield DEPTHWISE_WEIGHTS(shape=layer.weights.shape)
    if not (d.dilation_x and d.dilation_y):
        yield DEPTHWISE_DILATION(dilations=list(d.dilations))


@load_checks(FullyConnected, stage=Stage.LAST)
def fully_connected(layer: FullyConnected, target: Target) -> Findings:
    if layer.input.rank != 2 and layer.input.rank != 4:
        yield FULLY_CONNECTED_RANK(shape=layer.input.shape)
    if layer.biases and layer.descriptor.bias_enabled:
        yield from require.rank_is(layer.biases, "biases", 1)


def _transposed(shape: Shape, back: int) -> Shape:
    at = len(shape) - back
    return (*shape[:at], shape[at + 1], shape[at], *shape[at + 2 :])


@load_checks(BatchMatMul, stage=Stage.LAST)
def batch_matmul(layer: BatchMatMul, target: Target) -> Findings:
    d, first, second = layer.descriptor, layer.input0.shape, layer.input1.shape
    if channels_last(d.data_layout_x) != channels_last(d.data_layout_y):
        yield MIXED_LAYOUTS(first=d.data_layout_x, second=d.data_layout_y)
        return
    back = 3 if channels_last(d.data_layout_x) else 2
    if len(first) < back or len(second) < back:
        return
    operands = ("input0", first, d.transpose_x, d.adjoint_x), ("input1", second, d.transpose_y, d.adjoint_y)
    for name, shape, transposed, adjointed in operands:
        if adjointed and transposed:
            yield TRANSPOSE_AND_ADJOINT(name)
        elif adjointed and shape[-back] != shape[1 - back]:
            yield ADJOINT_NOT_SQUARE(name, shape=shape)
            return
    columns = first[-back if d.transpose_x else 1 - back]
    right, read_at = _transposed(second, back) if d.transpose_y else second, len(first) - back
    if read_at < len(right) and right[read_at] == columns:
        return
    if right[-back] != columns:
        yield INNER_SIZES(columns=columns, rows=right[-back])
    else:
        yield MATMUL_RANKS("input0" if len(first) < len(second) else "input1", first=first, second=second)
