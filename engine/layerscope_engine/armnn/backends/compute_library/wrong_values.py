"""Wrong values that the Neon and the OpenCL kernels have in common.

Each backend completes a partial rule with its own id and source, and passes it to the function that finds the fault.
"""

from functools import partial

from layerscope_engine import layers
from layerscope_engine.layers import PoolingAlgorithm, ReduceOperation
from layerscope_engine.support import Rule, Target
from layerscope_engine.support.rules import WRONG_VALUES, Family, Findings
from layerscope_engine.tensors import QASYMM8

from ..core.quantisation import copied
from . import pooling
from .deconvolution import Deconvolution
from .reduction import steps

POOL_PADS_STORED_ZERO = partial(
    Rule,
    must="A quantised average that counts its padding should have an offset of 0: the kernel pads with a stored 0.",
    got="The input's offset is {offset}, so the borders of the output are shifted.",
    advice="Move the padding into a Pad layer.",
    effect=WRONG_VALUES,
    subject="input",
)
POOL_WINDOW_IN_PADDING = partial(
    Rule,
    must="Each padding should be smaller than the window: one that holds no input gives NaN or an arbitrary value.",
    got="The window is {kernel} and the largest padding {padding}.",
    advice="Move the padding into a Pad layer.",
    effect=WRONG_VALUES,
    subject="descriptor.pad_left",
)
SUM_SATURATES_MIDWAY = partial(
    Rule,
    must="A quantised sum should run over one axis: each is summed in turn, and the partial sums are stored in 8 bits.",
    got="It runs over {count}, so partial sums of both signs can saturate where the total would fit.",
    advice="Merge the axes with a reshape, or sum in float.",
    source="ArmComputeSubgraphUtils.hpp",
    effect=WRONG_VALUES,
    subject="descriptor.axis",
)
ONE_SIDED_PADDING = partial(
    Rule,
    must="The padding on any one side must be smaller than the kernel, or the values are wrong.",
    got="{subject} is {padding} for a kernel of {size}.",
    advice="Pad less, and crop the output with a Slice.",
    effect=WRONG_VALUES,
)
CELL_SATURATES = partial(
    Rule,
    must="An int8 LSTM gives wrong values once its cell state leaves ±1: what the forget gate keeps of it is clipped "
    "there at every step.",
    got="The cell state can reach ±{reach}.",
    advice="Run the LSTM in float, or on CpuRef.",
    effect=WRONG_VALUES,
)
PROJECTION_ACCUMULATES = partial(
    Rule,
    must="An int8 LSTM with a projection gives wrong values: the projection is added to an earlier output instead of "
    "replacing it.",
    got="projection_enabled is set.",
    advice="Run the LSTM in float, or on CpuRef.",
    effect=WRONG_VALUES,
    subject="descriptor.projection_enabled",
)

_int8_lstm = Family("values.int8-lstm", "NEQLSTMLayer.cpp, CLQLSTMLayer.cpp", WRONG_VALUES)
_IN_FLOAT = "Keep the LSTM in float, or export it unrolled into plain operators."
CELL_CLIP_SWAPPED = _int8_lstm(
    "cell-clip",
    "An int8 LSTM clips its cell state with the two bounds swapped, which pins it to the lower one.",
    "The clip is {clip}.",
    advice=_IN_FLOAT,
)
BIASES_IGNORED = _int8_lstm(
    "biases",
    "An int8 LSTM adds its gate biases only with layer normalisation.",
    "It has none.",
    advice=_IN_FLOAT,
    subject="cell_bias",
)
INPUT_OFFSET = _int8_lstm(
    "input-offset",
    "An int8 LSTM's gates are right only for an input offset of 0.",
    "It is {offset}.",
    advice=_IN_FLOAT,
    subject="input",
)
STATE_OFFSET = _int8_lstm(
    "state-offset",
    "An int8 LSTM's gates are right only where its output state has an offset of 0.",
    "It is {offset}.",
    advice=_IN_FLOAT,
)


def copied_inputs(layer: layers.Concat | layers.Stack, target: Target) -> Findings:
    for index, tensor in enumerate(layer.inputs):
        yield from copied(layer, tensor, f"inputs[{index}]", layer.output, "output")


def concat(layer: layers.Concat, target: Target) -> Findings:
    """Only asymmetric 8-bit values are requantised."""
    if layer.output.dtype not in QASYMM8:
        yield from copied_inputs(layer, target)


def splitter(layer: layers.Splitter, target: Target) -> Findings:
    for index, tensor in enumerate(layer.outputs):
        yield from copied(layer, tensor, f"outputs[{index}]", layer.input)


def _largest_padding(d: layers.Pooling2dDescriptor) -> int:
    return max(map(max, d.pads)) if any(d.strides) else 0


def window_in_padding(layer: layers.Pooling2d, rule: Rule) -> Findings:
    d = layer.descriptor
    is_maximum = d.pool_type is PoolingAlgorithm.Max
    if (is_maximum or d.padding_method is not pooling.COUNTS_PADDING) and pooling.windows_touch_input(d):
        yield rule(kernel=d.kernel, padding=_largest_padding(d))


def pads_stored_zero(layer: layers.Pooling2d, rule: Rule) -> Findings:
    source, d = layer.input, layer.descriptor
    averages_padding = d.pool_type is pooling.AVERAGE and d.padding_method is pooling.COUNTS_PADDING
    if averages_padding and source.dtype.is_quantised and source.offset and _largest_padding(d):
        yield rule(offset=source.offset)


def sum_saturates_midway(layer: layers.Reduce, rule: Rule) -> Findings:
    source = layer.input
    has_negatives = source.dtype.is_quantised and source.offset > source.dtype.limits[0]
    if layer.descriptor.reduce_operation is ReduceOperation.Sum and has_negatives:
        count = sum(0 <= axis < len(shape) and shape[axis] > 1 for shape, axis, _ in steps(layer))
        if count > 1:
            yield rule(count=count)


def one_sided_padding(layer: layers.TransposeConvolution2d, rule: Rule) -> Findings:
    """The upsampled input would need a negative border, which wraps around."""
    conv = Deconvolution(layer)
    for ends, pads, size in zip((("top", "bottom"), ("left", "right")), conv.pads, conv.kernel, strict=True):
        for end, padding in zip(ends, pads, strict=True):
            if padding >= size:
                yield rule(f"descriptor.pad_{end}", padding=padding, size=size)


def int8_lstm(layer: layers.QLstm | layers.UnidirectionalSequenceLstm, saturates: Rule, accumulates: Rule) -> Findings:
    if isinstance(layer, layers.QLstm):
        state, cell, clip = "previous_output_in", "previous_cell_state_in", layer.descriptor.cell_clip
    else:
        state, cell, clip = "output_state_in", "cell_state_in", layer.descriptor.clipping_thres_cell
    if (reach := getattr(layer, cell).scale * 2**15) > 1:
        yield saturates(cell, reach=reach)
    if layer.descriptor.projection_enabled:
        yield accumulates()
    if clip > 0:
        yield CELL_CLIP_SWAPPED(cell, clip=clip)
    if not layer.descriptor.layer_norm_enabled:
        yield BIASES_IGNORED()
    if layer.input.offset:
        yield INPUT_OFFSET(offset=layer.input.offset)
    if offset := getattr(layer, state).offset:
        yield STATE_OFFSET(state, offset=offset)
