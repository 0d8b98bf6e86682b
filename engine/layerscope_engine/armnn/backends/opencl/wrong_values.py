"""Layers that load and run, and compute something else."""

import math
from dataclasses import replace

from layerscope_engine import layers
from layerscope_engine.armnn import releases
from layerscope_engine.layers import NCHW, NHWC, NormalizationAlgorithmMethod, PoolingAlgorithm
from layerscope_engine.layers.shapes import split_image
from layerscope_engine.support import Target
from layerscope_engine.support.rules import WRONG_VALUES, Family, Findings
from layerscope_engine.tensors import QS8

from ..compute_library import joining, pooling, reduction
from ..compute_library import wrong_values as shared
from ..compute_library.tensors import dims, has_shape
from ..core.quantisation import copies
from .deconvolution import is_upsampled
from .registry import value_checks

_POOL_LANES = 8
"""The values of a row that the NCHW pooling kernel loads at once."""
_SAME_SCALE = 1e-3
"""Scales that differ by a smaller share requantise every byte to itself."""

_rule = Family("opencl", "ClPool2dKernel.cpp", WRONG_VALUES)

CONCAT_READS_UNSIGNED = _rule(
    "concat.requantises-unsigned",
    "Along the last axis but one, QAsymmS8 inputs should have the output's quantisation: "
    "the kernel requantises their bytes as if they were unsigned.",
    "The {subject} has scale {scale}, offset {offset}, so its negative values come out wrong.",
    advice="Give each input the output's quantisation, in a Quantize layer.",
    source="ClHeightConcatenateKernel.cpp",
)
GATHER_RESHAPES_INPUT = _rule(
    "gather-nd.reshapes-input",
    "The {subject} should be a matrix, {matrix}: Arm NN gives the tensor that shape in place, "
    "and whatever fills it still uses the old one.",
    "It is {shape}, so most of its values are lost.",
    advice="Reshape input0 to a matrix, and use Gather with flat indices.",
    source="ClGatherNdWorkload.cpp",
    endings=releases.GATHER_ND,
)
PAD_FIFTH_DIMENSION = _rule(
    "pad.fifth-dimension",
    "The first of five dimensions should be 1, with no padding before it: the kernel steps through only four.",
    "The input is {shape}, so all but the first slice of the output is the pad value.",
    advice="Merge neighbouring dimensions that are not padded, with a reshape.",
    source="CLPadLayerKernel.cpp",
    subject="input",
)
POOL_MISCOUNTS = _rule(
    "pooling.miscounts-last-window",
    "A pooling that counts its padding should divide by what a window covers of the padded input.",
    "Along one axis the last window covers {covered} and the kernel counts {counted}, so that border is wrong.",
    advice="Use NHWC with Floor rounding, or the padding method Exclude.",
    source="pooling_layer.cl, pooling_3d_layer.cl",
    subject="descriptor.padding_method",
)
POOL_READS_PAST_WINDOW = _rule(
    "pooling.reads-past-window",
    "In NCHW, a Max window of 8 columns or more should hold at least 8 of the input's: "
    "the kernel loads 8 at a time, and moves them right instead of skipping the padding.",
    "The first window holds {inside}, so the left border takes in values from beyond it.",
    advice="Use NHWC, or a chain of smaller windows.",
    source="nchw/pooling_layer.cl",
    subject="descriptor.pool_width",
)
IGNORES_METHOD = _rule(
    "normalization.ignores-method",
    "The method should be LocalBrightness, which is computed whatever is asked for.",
    "It is {method}.",
    source="ClNormalizationFloatWorkload.cpp",
    subject="descriptor.norm_method_type",
)
REDUCES_FIRST_AXIS = replace(
    reduction.NO_AXES,
    id="opencl.reduce.first-axis-only",
    got="No axis is listed and the input is {shape}, so the result is wrong.",
    source="ClReduceWorkload.cpp",
    effect=WRONG_VALUES,
)
POOL_PADS_STORED_ZERO = shared.POOL_PADS_STORED_ZERO(
    "opencl.pooling.pads-with-stored-zero",
    source="pooling_layer_quantized.cl",
    advice="Pad in a layer of its own, with a Reshape after it so that GpuAcc does not fold it into the pooling.",
)
POOL_WINDOW_IN_PADDING = shared.POOL_WINDOW_IN_PADDING("opencl.pooling.window-in-padding", source="pooling_layer.cl")
SUM_SATURATES_MIDWAY = shared.SUM_SATURATES_MIDWAY("opencl.reduce.sum-saturates-midway")
ONE_SIDED_PADDING = shared.ONE_SIDED_PADDING(
    "opencl.deconvolution.one-sided-padding", source="CLDirectDeconvolutionLayer.cpp"
)
CELL_SATURATES = shared.CELL_SATURATES("opencl.lstm.int8-cell-saturates", source="CLQLSTMLayer.cpp")
PROJECTION_ACCUMULATES = shared.PROJECTION_ACCUMULATES(
    "opencl.lstm.int8-projection-accumulates", source="CLQLSTMLayer.cpp"
)


value_checks(layers.BatchToSpaceNd, layers.SpaceToBatchNd, layers.SpaceToDepth, layers.Tile)(copies)
value_checks(layers.Splitter)(shared.splitter)
value_checks(layers.Stack)(shared.copied_inputs)


@value_checks(layers.Concat)
def concat(layer: layers.Concat, target: Target) -> Findings:
    yield from shared.concat(layer, target)
    output = layer.output
    if output.dtype is QS8 and joining.inner_axis(layer) == 1:
        for index, tensor in enumerate(layer.inputs):
            if tensor.offset != output.offset or not math.isclose(tensor.scale, output.scale, rel_tol=_SAME_SCALE):
                yield CONCAT_READS_UNSIGNED(f"inputs[{index}]", scale=tensor.scale, offset=tensor.offset)


@value_checks(layers.GatherNd)
def gather_nd(layer: layers.GatherNd, target: Target) -> Findings:
    """A constant is copied in as one stretch of memory, whatever its shape."""
    source, indices = layer.input0, layer.input1
    depth = dims(indices)[0]
    matrices = {
        "input0": (source, (math.prod(source.shape[:depth]), math.prod(source.shape[depth:]))),
        "input1": (indices, (math.prod(indices.shape[:-1]), depth)),
    }
    for name, (tensor, matrix) in matrices.items():
        if not tensor.constant and not has_shape(tensor, matrix):
            yield GATHER_RESHAPES_INPUT(name, shape=tensor.shape, matrix=matrix)


@value_checks(layers.Pad)
def pad(layer: layers.Pad, target: Target) -> Findings:
    source, pads = layer.input, layer.descriptor.pad_list
    yield from copies(layer, target)
    if source.rank == 5 and any(map(any, pads)) and (source.shape[0] > 1 or pads[0][0]):
        yield PAD_FIFTH_DIMENSION(shape=source.shape)


@value_checks(layers.Pooling2d, layers.Pooling3d)
def divisor(layer: layers.Pooling2d | layers.Pooling3d, target: Target) -> Findings:
    """The NHWC kernels divide by the whole window. The others take the padding after an axis to be that before it."""
    d = layer.descriptor
    if d.pool_type is PoolingAlgorithm.Max or d.padding_method is not pooling.COUNTS_PADDING or not all(d.strides):
        return
    if not layer.input.rank == layer.output.rank == len(d.strides) + 2:
        return
    sides, counts = (split_image(tensor.shape, d.data_layout)[1] for tensor in (layer.input, layer.output))
    for side, count, size, stride, (before, after) in zip(sides, counts, d.kernel, d.strides, d.pads, strict=True):
        to_end = before + side - (count - 1) * stride
        covered = min(size, to_end + after)
        counted = size if d.data_layout is NHWC else min(size, to_end + before)
        if counted != covered:
            yield POOL_MISCOUNTS(covered=covered, counted=counted)
            return


@value_checks(layers.Pooling2d)
def pooling2d(layer: layers.Pooling2d, target: Target) -> Findings:
    d = layer.descriptor
    yield from shared.window_in_padding(layer, POOL_WINDOW_IN_PADDING)
    yield from shared.pads_stored_zero(layer, POOL_PADS_STORED_ZERO)
    if d.data_layout is NCHW and d.pool_type is PoolingAlgorithm.Max and all(d.strides):
        inside = min(d.pool_width - d.pad_left, dims(layer.input)[0])
        if inside < _POOL_LANES <= d.pad_left + inside:
            yield POOL_READS_PAST_WINDOW(inside=inside)


@value_checks(layers.TransposeConvolution2d)
def deconvolution(layer: layers.TransposeConvolution2d, target: Target) -> Findings:
    if is_upsampled(layer):
        yield from shared.one_sided_padding(layer, ONE_SIDED_PADDING)


@value_checks(layers.Reduce)
def reduce(layer: layers.Reduce, target: Target) -> Findings:
    if not layer.descriptor.axis and any(size > 1 for size in layer.input.shape[1:]):
        yield REDUCES_FIRST_AXIS(shape=layer.input.shape)
    yield from shared.sum_saturates_midway(layer, SUM_SATURATES_MIDWAY)


@value_checks(layers.Normalization)
def normalisation(layer: layers.Normalization, target: Target) -> Findings:
    if (method := layer.descriptor.norm_method_type) is not NormalizationAlgorithmMethod.LocalBrightness:
        yield IGNORES_METHOD(method=method)


@value_checks(layers.QLstm)
def int8_lstm(layer: layers.QLstm, target: Target) -> Findings:
    return shared.int8_lstm(layer, CELL_SATURATES, PROJECTION_ACCUMULATES)
