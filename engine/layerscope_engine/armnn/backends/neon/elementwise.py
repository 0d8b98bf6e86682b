"""Activations, arithmetic, comparisons and conversions."""

from layerscope_engine.layers import (
    Activation,
    ActivationFunction,
    BinaryOperation,
    Cast,
    Comparison,
    Dequantize,
    ElementwiseBinary,
    ElementwiseUnary,
    Floor,
    LogicalBinary,
    Prelu,
    Quantize,
    UnaryOperation,
)
from layerscope_engine.layers.common import Binary
from layerscope_engine.layers.elementwise import OLDER_BINARY
from layerscope_engine.support import Rule, Tag, Target
from layerscope_engine.support.rules import Findings, Found
from layerscope_engine.tensors import (
    BOOL,
    F16,
    F32,
    FLOATS,
    QASYMM8,
    QS8,
    QSYMM16,
    QU8,
    QUANTISED,
    QUANTISED_8,
    S32,
    S64,
)

from ..compute_library import elementwise as shared
from ..compute_library.matching import ACTIVATIONS, NUMBERS, mirrors, same_shape, same_type
from ..compute_library.tensors import dims, is_empty, is_per_channel
from .half import needs_fp16_kernels
from .registry import checks, dtype_in

_INT16_FUNCTIONS = frozenset(map(ActivationFunction, ("BoundedReLu", "Sigmoid", "TanH", "HardSwish")))
_ONLY_BOOL, _ONLY_F32 = frozenset({BOOL}), frozenset({F32})
_COMPARED = NUMBERS | {BOOL}
_ADDED = _COMPARED | {QSYMM16}
_BINARY_TYPES = {
    BinaryOperation.Add: _ADDED,
    BinaryOperation.Sub: _ADDED,
    BinaryOperation.Mul: _ADDED,
    BinaryOperation.Div: FLOATS | {S32},
    BinaryOperation.Power: FLOATS,
}
_CASTS = {
    QU8: FLOATS | {S32},
    QS8: FLOATS | {S32},
    BOOL: FLOATS | {S32},
    F16: QASYMM8 | {BOOL, F32, S32},
    F32: QASYMM8 | {BOOL, F16, S32},
    S32: ACTIVATIONS | {BOOL, S64},
    S64: _ONLY_F32,
}
_CAST_SOURCES = frozenset(_CASTS)

LAST_AXIS_BROADCAST = Rule(
    "neon.multiply.last-axis-broadcast",
    must="A product of {dtype} tensors cannot broadcast along the last axis.",
    got="The inputs are {first} and {second}.",
    advice="Repeat the smaller input along that axis, or quantise with 8-bit activations.",
    source="CpuMulKernel.cpp",
    subject="input1",
    tags=Tag.BROADCAST,
    summary="A product of tensors of this data type cannot broadcast along the last axis.",
)
PER_AXIS_OUTPUT = Rule(
    "neon.quantize.per-axis-output",
    must="The output must have one scale.",
    got="It has {count}, along axis {axis}.",
    source="CpuQuantizeKernel.cpp",
    subject="output",
)


@checks(Activation)
def activation(layer: Activation, target: Target) -> Findings:
    yield from needs_fp16_kernels(layer.input, "input", target)
    yield from shared.activation(layer.input, layer.output, layer.descriptor.function, _INT16_FUNCTIONS)


@checks(ElementwiseUnary)
def unary(layer: ElementwiseUnary, target: Target) -> Findings:
    source, output, operation = layer.input, layer.output, layer.descriptor.operation
    if operation is UnaryOperation.Ceil:
        yield shared.NO_OPERATION(operation=operation)
    elif operation is UnaryOperation.LogicalNot:
        yield from dtype_in(source, "input", _ONLY_BOOL, " for LogicalNot")
        yield from mirrors(source, output)
    elif operation is UnaryOperation.Sqrt:
        yield from needs_fp16_kernels(source, "input", target)
        yield from dtype_in(source, "input", FLOATS, " for Sqrt")
        yield from mirrors(source, output)
    else:
        takes_integers = operation is UnaryOperation.Abs or operation is UnaryOperation.Neg
        yield from needs_fp16_kernels(source, "input", target)
        yield from dtype_in(source, "input", NUMBERS if takes_integers else ACTIVATIONS, f" for {operation}")
        if not is_empty(output):
            yield from same_type(output, "output", source)


def _multiply(layer: Binary) -> Findings:
    first, second, output = layer.input0, layer.input1, layer.output
    if is_empty(output):
        yield from dtype_in(first, "input0", _ADDED, " for Mul")
        yield from dtype_in(second, "input1", _ADDED, " for Mul")
        yield from dtype_in(output, "output", _ADDED, " for Mul")
        if first.dtype.is_quantised or second.dtype.is_quantised:
            yield from same_type(second, "input1", first, "input0")
    elif first.dtype is second.dtype is QSYMM16 and output.dtype is S32:
        yield from shared.broadcasts(layer)
    else:
        yield from shared.arithmetic(layer, _ADDED, " for Mul")
    if (first.dtype is QSYMM16 or first.dtype is BOOL) and dims(first)[0] != dims(second)[0]:
        yield LAST_AXIS_BROADCAST(dtype=first.dtype, first=first.shape, second=second.shape)


@checks(ElementwiseBinary, *OLDER_BINARY)
def binary(layer: Binary, target: Target) -> Findings:
    first, operation = layer.input0, shared.operation_of(layer)
    is_sum = operation is BinaryOperation.Add or operation is BinaryOperation.Sub
    if is_sum or operation is BinaryOperation.Mul or layer.output.dtype is F16:
        yield from needs_fp16_kernels(first, "input0", target)
    if operation is BinaryOperation.Mul:
        yield from _multiply(layer)
    else:
        yield from shared.arithmetic(layer, _BINARY_TYPES.get(operation, NUMBERS), f" for {operation}")


@checks(Prelu)
def prelu(layer: Prelu, target: Target) -> Findings:
    if layer.output.dtype is F16:
        yield from needs_fp16_kernels(layer.input, "input", target)
    yield from shared.arithmetic(layer, NUMBERS)


@checks(Comparison)
def comparison(layer: Comparison, target: Target) -> Findings:
    yield from dtype_in(layer.input0, "input0", _COMPARED)
    if not is_empty(layer.output):
        yield from dtype_in(layer.output, "output", _ONLY_BOOL)
    yield from needs_fp16_kernels(layer.input0, "input0", target)
    yield from same_type(layer.input1, "input1", layer.input0, "input0")
    yield from shared.broadcasts(layer)


@checks(LogicalBinary)
def logical(layer: LogicalBinary, target: Target) -> Findings:
    return shared.arithmetic(layer, _ONLY_BOOL)


@checks(Floor)
def floor(layer: Floor, target: Target) -> Found:
    return dtype_in(layer.input, "input", _ONLY_F32)


@checks(Cast)
def cast(layer: Cast, target: Target) -> Findings:
    source, output = layer.input, layer.output
    yield from needs_fp16_kernels(source, "input", target) + needs_fp16_kernels(output, "output", target)
    if source.dtype in _CASTS:
        yield from dtype_in(output, "output", _CASTS[source.dtype], f" in a cast from {source.dtype}")
    else:
        yield from dtype_in(source, "input", _CAST_SOURCES)
    if not is_empty(output):
        yield from same_shape(output, "output", source)


@checks(Quantize)
def quantize(layer: Quantize, target: Target) -> Findings:
    yield from needs_fp16_kernels(layer.input, "input", target)
    yield from shared.quantize(layer, QUANTISED_8)
    if is_per_channel(layer.output):
        yield PER_AXIS_OUTPUT(count=len(layer.output.scales), axis=layer.output.quantization_dim)


@checks(Dequantize)
def dequantize(layer: Dequantize, target: Target) -> Findings:
    if layer.input.dtype in QUANTISED and not is_empty(layer.output):
        yield from needs_fp16_kernels(layer.output, "output", target)
    yield from shared.dequantize(layer)
