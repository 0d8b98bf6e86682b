"""Layers that CpuRef runs and gets wrong."""

from layerscope_engine.layers import (
    NCHW,
    NHWC,
    BatchMatMul,
    BatchToSpaceNd,
    Lstm,
    Normalization,
    NormalizationAlgorithmChannel,
    NormalizationAlgorithmMethod,
    Pad,
    PaddingMode,
    Pooling2d,
    Pooling3d,
    PoolingAlgorithm,
    QLstm,
    SpaceToBatchNd,
    UnidirectionalSequenceLstm,
)
from layerscope_engine.support import Target
from layerscope_engine.support.rules import WRONG_VALUES, Family, Findings
from layerscope_engine.tensors import F32, QSYMM16

from .registry import value_checks
from .workloads import divides_by_zero, pools_nothing

_rule = Family("reference.values", "RefNormalizationWorkload.cpp", WRONG_VALUES)

LOCAL_CONTRAST = _rule(
    "local-contrast",
    "CpuRef computes only LocalBrightness normalisation.",
    "For LocalContrast it logs a warning and leaves the output unwritten.",
    subject="descriptor.norm_method_type",
)
WITHIN_NHWC = _rule(
    "within-channel-nhwc",
    "CpuRef normalises within a channel as if the layout were NCHW.",
    "It is NHWC, so the window runs over the width and the channels.",
    advice="Transpose to NCHW around the layer.",
    subject="descriptor.data_layout",
)
INPUT_QUANTISATION = _rule(
    "normalization-quantisation",
    "CpuRef stores a Normalization's output in the input's quantisation: scale {scale}, offset {offset}.",
    "The output declares another, so its values will be misread.",
    advice="Give the output the input's quantisation.",
    subject="output",
)
EMPTY_WINDOW = _rule(
    "pooling-empty-window",
    "With Exclude padding, each window should hold an input value.",
    "One lies wholly in the padding after the input, and CpuRef gives NaN there.",
    advice="Keep the padding smaller than the window.",
    source="Pooling2d.cpp",
    subject="descriptor.padding_method",
)
EMPTY_MAXIMUM = _rule(
    "pooling-empty-maximum",
    "Each window of a Max pooling should hold an input value.",
    "One lies wholly in the padding after the input, and CpuRef gives the lowest value there instead of 0.",
    advice="Keep the padding smaller than the window.",
    source="Pooling2d.cpp",
    subject="descriptor.pool_type",
)
PAD_RANK = _rule(
    "pad-rank",
    "CpuRef pads with a constant only up to 4 dimensions.",
    "The input has {rank}, so the whole output is the pad value.",
    advice="Merge dimensions that are not padded, with a Reshape on each side.",
    source="Pad.cpp",
    subject="input",
)
BLOCKS_OF_LINES = _rule(
    "blocks-3d-nchw",
    "CpuRef moves the blocks of a 3-dimensional tensor as if its channels came last.",
    "The layout is NCHW, so values of different channels are mixed up.",
    advice="Use NHWC, or add a fourth dimension of 1.",
    source="SpaceToBatchNd.cpp",
    subject="descriptor.data_layout",
)
ADJOINT_RANK = _rule(
    "batch-matmul-adjoint-rank",
    "CpuRef indexes an adjointed operand as if it had the output's {wanted} dimensions.",
    "The {subject} has {rank}, so it reads the wrong elements.",
    advice="Reshape it to the output's rank, with leading sizes of 1.",
    source="BatchMatMulImpl.cpp",
)
PROJECTION_ACCUMULATES = _rule(
    "lstm-projection-bias",
    "CpuRef clears an LSTM's output only by copying the projection bias into it.",
    "There is none, so the projection is added to whatever the buffer held.",
    advice="Give a projection_bias of zeros.",
    source="Lstm.cpp",
    subject="projection_bias",
)
SIXTEEN_BIT_GATES = _rule(
    "lstm-int16",
    "CpuRef stores every gate, sum and output of a QSymmS16 Lstm in the scratch buffer's quantisation.",
    "Each partial result is rounded and clipped to its scale, {scale}, and the other outputs' scales are ignored.",
    advice="Use Float32, or QLstm.",
    source="RefLstmWorkload.cpp",
    subject="input",
)
SEQUENCE_AS_FLOATS = _rule(
    "sequence-not-float",
    "CpuRef steps through and transposes a sequence as if its values were Float32.",
    "The {subject} is {dtype}, so it reads and writes past the tensor.",
    advice="Use Float32, or run it on CpuAcc.",
    source="RefUnidirectionalSequenceLstmWorkload.cpp",
    subject="input",
)
BIASES_IGNORED = _rule(
    "qlstm-biases",
    "CpuRef adds a QLstm's gate biases only with layer normalisation.",
    "It is not enabled, so the biases are ignored.",
    source="RefQLstmWorkload.cpp",
    subject="descriptor.layer_norm_enabled",
)


@value_checks(Normalization)
def normalization(layer: Normalization, target: Target) -> Findings:
    d, source, output = layer.descriptor, layer.input, layer.output
    if d.norm_method_type is NormalizationAlgorithmMethod.LocalContrast:
        yield LOCAL_CONTRAST()
        return
    if d.norm_channel_type is NormalizationAlgorithmChannel.Within and d.data_layout is NHWC:
        yield WITHIN_NHWC()
    if source.dtype.is_quantised and (source.scale, source.offset) != (output.scale, output.offset):
        yield INPUT_QUANTISATION(scale=source.scale, offset=source.offset)


@value_checks(Pooling2d, Pooling3d)
def pooling(layer: Pooling2d | Pooling3d, target: Target) -> Findings:
    if layer.output.dtype.is_float and divides_by_zero(layer):
        yield EMPTY_WINDOW()
    if layer.descriptor.pool_type is PoolingAlgorithm.Max and pools_nothing(layer):
        yield EMPTY_MAXIMUM()


@value_checks(Pad)
def pad(layer: Pad, target: Target) -> Findings:
    if layer.descriptor.padding_mode is PaddingMode.Constant and layer.input.rank > 4:
        yield PAD_RANK(rank=layer.input.rank)


@value_checks(SpaceToBatchNd, BatchToSpaceNd)
def blocks(layer: SpaceToBatchNd | BatchToSpaceNd, target: Target) -> Findings:
    source = layer.input
    if source.rank == 3 and layer.descriptor.data_layout is NCHW and source.shape[1] > 1 and source != layer.output:
        yield BLOCKS_OF_LINES()


@value_checks(BatchMatMul)
def batch_matmul(layer: BatchMatMul, target: Target) -> Findings:
    d, wanted = layer.descriptor, layer.output.rank
    for name, operand, adjointed in (("input0", layer.input0, d.adjoint_x), ("input1", layer.input1, d.adjoint_y)):
        if adjointed and operand.rank < wanted and operand.shape[-2:-1] != (1,):  # A 1×1 matrix stays as it is.
            yield ADJOINT_RANK(name, rank=operand.rank, wanted=wanted)


@value_checks(Lstm, UnidirectionalSequenceLstm)
def lstm(layer: Lstm | UnidirectionalSequenceLstm, target: Target) -> Findings:
    if layer.descriptor.projection_enabled and not layer.projection_bias:
        yield PROJECTION_ACCUMULATES()
    if isinstance(layer, Lstm):
        if layer.input.dtype is QSYMM16:
            yield SIXTEEN_BIT_GATES(scale=layer.scratch_buffer.scale)
    elif layer.input.dtype is not F32:
        yield SEQUENCE_AS_FLOATS(dtype=layer.input.dtype)


@value_checks(QLstm)
def qlstm(layer: QLstm, target: Target) -> Findings:
    if not layer.descriptor.layer_norm_enabled:
        yield BIASES_IGNORED()
