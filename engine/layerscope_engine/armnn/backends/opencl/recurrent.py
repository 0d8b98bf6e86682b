"""The four LSTM layers. A sequence is float only."""

from layerscope_engine.layers import Lstm, QLstm, QuantizedLstm, UnidirectionalSequenceLstm
from layerscope_engine.support import Rule, Target
from layerscope_engine.support.rules import Findings
from layerscope_engine.tensors import BOOL, FLOATS, QASYMM8, QSYMM8, QSYMM16

from ..compute_library import lstm, qlstm
from ..compute_library.matching import unexpected_shape
from ..compute_library.tensors import dims, equal_quantisations, is_per_channel
from .gemm import Product, fits_image, passes_for_depth
from .registry import checks, dtype_in

_PEEPHOLE_TYPES = FLOATS | QASYMM8 | {QSYMM16, BOOL}

SHARED_SCALE = Rule(
    "opencl.qlstm.weights-share-scale",
    must="All gates' {group} weights must have the quantisation of the forget gate's, scale {wanted}.",
    got="The {subject} have scale {scale}, offset {offset}.",
    advice="Requantise the gates' weights to one common scale, or run the layer on CpuAcc.",
    source="CLQLSTMLayer.cpp",
    summary="All gates' weights must have the quantisation of the forget gate's.",
)
CELL_OFFSET = Rule(
    "opencl.qlstm.cell-offset",
    must="The cell state is symmetric, so its offset must be 0.",
    got="The {subject} has offset {offset}.",
    source="ClElementwiseKernel.cpp",
    subject="cell_state_out",
)


def _float_extras(step: lstm.Step) -> Findings:
    layer, units = step.layer, step.units
    dtype, width = layer.input.dtype, dims(step["output_state_in"])[0]
    for name in step.peepholes:
        if step[name].dtype not in _PEEPHOLE_TYPES:
            yield from dtype_in(step[name], name, FLOATS)
    if not step.norms:
        yield from step.shaped(step.biases, (units,))
    yield from step.shaped(step.projection_bias, dims(step["output_state_out"])[:1])
    yield from fits_image(Product(step.batch, units, step.features, 1), dtype, "input_to_forget_weights")
    weights = layer.recurrent_to_output_weights
    if not passes_for_depth(Product(step.batch, units, width, 1), dtype, dims(weights)[0]):
        yield unexpected_shape(weights, "recurrent_to_output_weights", (units, width))


def _int8_extras(step: lstm.Step) -> Findings:
    for name in step.from_input + step.recurrent + step.projection:
        yield from qlstm.typed(step, [name], QSYMM8)
        if is_per_channel(step[name]):
            yield qlstm.PER_AXIS_WEIGHTS(name, count=len(step[name].scales))
    for group, names in (("input", step.from_input), ("recurrent", step.recurrent)):
        forget = step[f"{group}_to_forget_weights"]
        for name in names:
            weights = step[name]
            if weights.dtype is forget.dtype and not equal_quantisations(weights, forget):
                yield SHARED_SCALE(name, group=group, wanted=forget.scale, scale=weights.scale, offset=weights.offset)
                break
    if offset := step["cell_state_out"].offset:
        yield CELL_OFFSET(offset=offset)
    yield from qlstm.alike({name: step[name] for name in ("output_state_out", "output")})


@checks(Lstm)
def float_lstm(layer: Lstm, target: Target) -> Findings:
    if step := (yield from lstm.single_step(layer)):
        yield from _float_extras(step)


@checks(UnidirectionalSequenceLstm)
def sequence_lstm(layer: UnidirectionalSequenceLstm, target: Target) -> Findings:
    if step := (yield from lstm.float_sequence(layer)):
        yield from _float_extras(step)


@checks(QLstm)
def int8_lstm(layer: QLstm, target: Target) -> Findings:
    if step := (yield from qlstm.qlstm(layer)):
        yield from _int8_extras(step)


@checks(QuantizedLstm)
def uint8_lstm(layer: QuantizedLstm, target: Target) -> Findings:
    return qlstm.quantized_lstm(layer)
