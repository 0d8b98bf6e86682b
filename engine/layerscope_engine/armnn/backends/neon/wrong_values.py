"""Layers without weights that load and run, and compute something else."""

import math

from layerscope_engine import layers
from layerscope_engine.armnn import releases
from layerscope_engine.layers import NCHW, PaddingMode, ReduceOperation, ResizeMethod
from layerscope_engine.support import Rule, Target
from layerscope_engine.support.rules import WRONG_VALUES, Findings, Stage
from layerscope_engine.tensors import QASYMM8, QS8, S32

from .. import core
from ..compute_library import wrong_values as shared
from ..compute_library.movement import order_of
from ..compute_library.reduction import steps
from ..compute_library.tensors import dims
from ..core.quantisation import copies
from .registry import value_checks

LANES = 16
"""The 8-bit values in a Neon register. A shorter run takes a scalar loop."""
COARSE_SOFTMAX_STEP = 1 / 32
"""From here on, a score 128 steps below the best has under 2% of its probability."""
_ENOUGH_OF_THE_RANGE = 0.6
"""Above this, a partial mean is clipped as rarely as any calibrated value. MobileNetV2's output covers 0.81, and ending
its clipping left that model's error on a photograph the same."""

FUSED_INTO_DEPTHWISE = Rule(
    "values.depthwise.fused-activation",
    must="A quantised depthwise convolution on CpuAcc can fuse only a ReLU: it clamps before any other function too.",
    got="Optimize() fuses {function} into this one, as both outputs have one quantisation.",
    advice="Give the activation's output a scale of its own.",
    source="CpuDepthwiseConv2dAssemblyWrapperKernel.cpp",
    effect=WRONG_VALUES,
    subject="output",
)
FIFTH_DIMENSION = Rule(
    "neon.values.fifth-dimension",
    must="The first of five dimensions should be 1: the kernel of {kind} steps through only four.",
    got="The input is {shape}, so most of the output is wrong.",
    advice="Merge neighbouring dimensions with a reshape.",
    source="CpuPermuteKernel.cpp, NEStridedSliceKernel.cpp",
    effect=WRONG_VALUES,
    subject="input",
)
GATHERS_UNFLATTENED = Rule(
    "neon.gather-nd.wrong-values",
    must="GatherNd should pick rows of a matrix: Arm NN flattens the coordinates and not the tensor that they index.",
    got="It picks from {shape} with coordinates of length {depth}, so the output is wrong.",
    advice="Reshape input0 to a matrix, and use Gather with flat indices.",
    source="NeonGatherNdWorkload.cpp",
    effect=WRONG_VALUES,
    subject="input0",
    endings=releases.GATHER_ND,
)
POOL_SKIPS_COLUMNS = Rule(
    "neon.pooling.skips-columns",
    must="In NCHW, a quantised {size}×{size} window should have a horizontal stride of at most 2.",
    got="It is {stride}, so most columns of the output are never written.",
    advice="Use NHWC.",
    source="CpuPool2dKernel.cpp",
    effect=WRONG_VALUES,
    subject="descriptor.stride_x",
)
POOL_PADS_STORED_ZERO = shared.POOL_PADS_STORED_ZERO("neon.pooling.pads-with-stored-zero", source="CpuPool2dKernel.cpp")
POOL_WINDOW_IN_PADDING = shared.POOL_WINDOW_IN_PADDING("neon.pooling.window-in-padding", source="CpuPool2dKernel.cpp")
SOFTMAX_SATURATES = Rule(
    "neon.softmax.saturates",
    must="For QAsymmS8, the input's scale times beta should be at least 1/32: "
    "the kernel counts no score as more than 127 steps below the best.",
    got="It is {step}, so low scores get too much probability.",
    advice="Use QAsymmU8 or float for this layer.",
    source="CpuSoftmaxKernel.cpp",
    effect=WRONG_VALUES,
    subject="input",
)
SUM_NEGATIVE_OFFSET = Rule(
    "neon.reduce.sum-negative-offset",
    must="A quantised sum over any axis but the last should have an offset of at least 0, "
    "or a last dimension that is a multiple of 16.",
    got="The input is {shape} with offset {offset}, so some sums come out as -128.",
    advice="Use QAsymmU8 or float for this layer.",
    source="NEReductionOperationKernel.cpp",
    effect=WRONG_VALUES,
    subject="input",
)
SUM_SATURATES_MIDWAY = shared.SUM_SATURATES_MIDWAY("neon.reduce.sum-saturates-midway")
MEAN_SATURATES_MIDWAY = Rule(
    "neon.mean.saturates-midway",
    must="A quantised mean over several axes needs an output that covers most of the input's range: it takes one "
    "axis at a time, and stores each partial mean as it does the output.",
    got="The input reaches from {low} to {high}, and the output only from {least} to {most}.",
    advice="Merge the axes with a reshape, or use an average pooling.",
    source="NEReduceMean.cpp",
    effect=WRONG_VALUES,
    subject="output",
)
MEAN_DIVIDES_UNSIGNED = Rule(
    "neon.reduce.mean-of-negative-integers",
    must="A Signed32 mean over the last axis divides its sum as if that were unsigned, unless by a power of two.",
    got="The axis is {width} long, so a negative mean comes out huge.",
    advice="Take the mean in Float32, or sum and then divide.",
    source="reduction_layer/generic/neon/impl.h",
    effect=WRONG_VALUES,
    subject="input",
)
POWER_OF_NEGATIVE = Rule(
    "values.power.negative-base",
    must="A power is computed through the logarithm of its base, so a negative base gives NaN or an arbitrary value.",
    got="Nothing keeps this base from being negative.",
    advice="Write a whole power, such as the cube in GELU, as multiplications.",
    source="NEMath.inl",
    effect=WRONG_VALUES,
    subject="input0",
)


@value_checks(layers.ElementwiseBinary)
def power(layer: layers.ElementwiseBinary, target: Target) -> Findings:
    if layer.descriptor.operation == "Power":
        yield POWER_OF_NEGATIVE()


value_checks(layers.BatchToSpaceNd, layers.ChannelShuffle, layers.SpaceToDepth, layers.Tile)(copies)
value_checks(layers.Concat)(shared.concat)
value_checks(layers.Splitter)(shared.splitter)


@value_checks(layers.Resize)
def resize(layer: layers.Resize, target: Target) -> Findings:
    if layer.descriptor.method is ResizeMethod.NearestNeighbor:
        yield from copies(layer, target)


@value_checks(layers.Pad)
def pad(layer: layers.Pad, target: Target) -> Findings:
    """Mirroring is a concatenation of slices, which requantises 8-bit values."""
    source, d = layer.input, layer.descriptor
    mirrors = d.padding_mode is not PaddingMode.Constant and any(map(any, d.pad_list))
    if not mirrors or source.dtype not in QASYMM8:
        yield from copies(layer, target)
    if mirrors and dims(source)[4] > 1:
        yield FIFTH_DIMENSION(kind=layer.kind, shape=source.shape)


@value_checks(layers.Permute, stage=Stage.LAST)
def permute(layer: layers.Permute, target: Target) -> Findings:
    order = order_of(layer)
    swaps_last_two = order == (1, 0, *range(2, len(order)))
    if dims(layer.input)[4] > 1 and not swaps_last_two and not core.added_reshape(layer):
        yield FIFTH_DIMENSION(kind=layer.kind, shape=layer.input.shape)


@value_checks(layers.GatherNd)
def gather_nd(layer: layers.GatherNd, target: Target) -> Findings:
    source, depth = layer.input0, dims(layer.input1)[0]
    columns, rows = dims(source)[:2]
    if columns * rows != source.size or columns != math.prod(source.shape[depth:]):
        yield GATHERS_UNFLATTENED(shape=source.shape, depth=depth)


@value_checks(layers.Pooling2d)
def pooling2d(layer: layers.Pooling2d, target: Target) -> Findings:
    source, d = layer.input, layer.descriptor
    yield from shared.window_in_padding(layer, POOL_WINDOW_IN_PADDING)
    has_own_kernel = source.dtype.is_quantised and d.data_layout is NCHW and d.kernel in ((2, 2), (3, 3))
    if has_own_kernel and d.stride_x > 2 and dims(layer.output)[0] > 1:
        yield POOL_SKIPS_COLUMNS(size=d.pool_width, stride=d.stride_x)
    yield from shared.pads_stored_zero(layer, POOL_PADS_STORED_ZERO)


@value_checks(layers.Softmax)
def softmax(layer: layers.Softmax, target: Target) -> Findings:
    source, d = layer.input, layer.descriptor
    in_vectors = d.axis not in (-1, source.rank - 1) or dims(source)[0] >= LANES
    if source.dtype is QS8 and in_vectors and 0 < (step := source.scale * d.beta) < COARSE_SOFTMAX_STEP:
        yield SOFTMAX_SATURATES(step=step)


@value_checks(layers.Mean)
def mean(layer: layers.Mean, target: Target) -> Findings:
    source, output = layer.input, layer.output
    later_axes = (layer.descriptor.axis or range(source.rank))[1:]  # A first axis of size 1 is requantised too.
    averages_again = any(size > 1 for axis, size in enumerate(source.shape) if axis in later_axes)
    if source.dtype in QASYMM8 and output.dtype in QASYMM8 and averages_again:
        (low, high), (least, most) = ([(end - t.offset) * t.scale for end in t.dtype.limits] for t in (source, output))
        if min(most, high) - max(least, low) < _ENOUGH_OF_THE_RANGE * (high - low):
            yield MEAN_SATURATES_MIDWAY(low=low, high=high, least=least, most=most)


@value_checks(layers.Reduce, stage=Stage.LAST)
def reduce(layer: layers.Reduce, target: Target) -> Findings:
    source, d = layer.input, layer.descriptor
    if d.reduce_operation is not ReduceOperation.Mean:
        yield from copies(layer, target)
    sums_outer = any(size > 1 for axis, size in enumerate(source.shape[:-1]) if axis in (d.axis or (0,)))
    has_tail = dims(source)[0] % LANES > 0
    has_negative_offset = source.dtype is QS8 and source.offset < 0
    if d.reduce_operation is ReduceOperation.Sum and has_negative_offset and sums_outer and has_tail:
        yield SUM_NEGATIVE_OFFSET(shape=source.shape, offset=source.offset)
    yield from shared.sum_saturates_midway(layer, SUM_SATURATES_MIDWAY)
    if d.reduce_operation is ReduceOperation.Mean and source.dtype is S32:
        for shape, axis, _ in steps(layer):
            if axis == len(shape) - 1 and shape[axis].bit_count() > 1:
                yield MEAN_DIVIDES_UNSIGNED(width=shape[axis])
