"""Activations, arithmetic, comparisons and conversions."""

from layerscope_engine import layers
from layerscope_engine.layers import BinaryOperation, UnaryOperation
from layerscope_engine.layers.common import Binary
from layerscope_engine.layers.elementwise import OLDER_BINARY
from layerscope_engine.support import Rule, Target
from layerscope_engine.support.rules import Findings
from layerscope_engine.tensors import BOOL, FLOATS, QASYMM8, QS8, QSYMM8, QSYMM16, QU8, QUANTISED, S32, S64, DataType

from ..compute_library import elementwise as shared
from ..compute_library.matching import ACTIVATIONS, NUMBERS, mirrors, require, same_shape, same_type
from ..compute_library.tensors import is_empty, is_per_channel
from .registry import checks, dtype_in

_ONLY_BOOL = frozenset({BOOL})
_ARITHMETIC_TYPES = NUMBERS | {BOOL, QSYMM16}
_BINARY_TYPES = {BinaryOperation.Div: FLOATS | {S32}, BinaryOperation.Power: FLOATS}
_UNARY_TYPES = {
    UnaryOperation.LogicalNot: _ONLY_BOOL,
    UnaryOperation.Neg: FLOATS | {S32},
    UnaryOperation.Rsqrt: ACTIVATIONS,
}
_CAST_RESULTS = FLOATS | QUANTISED | {BOOL, S32}
_CAST_SOURCES = _CAST_RESULTS | {S64}
_STORED_AS: dict[DataType, DataType] = {BOOL: QU8, QSYMM8: QS8}

SYMMETRIC_OFFSET = Rule(
    "opencl.elementwise.symmetric-offset",
    must="A QSymmS16 tensor must have an offset of 0.",
    got="The {subject} has {offset}.",
    source="ClElementwiseKernel.cpp",
)
SAME_STORAGE = Rule(
    "opencl.cast.same-storage",
    must="A cast must change how values are stored.",
    got="{source} and {result} are stored alike.",
    advice="Remove the layer.",
    source="ClCastKernel.cpp",
    subject="output",
)
PER_AXIS_TO_UNSIGNED = Rule(
    "opencl.cast.per-axis-to-unsigned",
    must="QSymmS8 with per-axis scales cannot be cast to QAsymmU8.",
    got="The input has {count} scales.",
    source="ClCast.cpp",
    subject="input",
)


@checks(layers.Activation)
def activation(layer: layers.Activation, target: Target) -> Findings:
    return shared.activation(layer.input, layer.output, layer.descriptor.function, shared.QUANTISED_FUNCTIONS)


@checks(layers.ElementwiseUnary)
def unary(layer: layers.ElementwiseUnary, target: Target) -> Findings:
    operation = layer.descriptor.operation
    if operation is UnaryOperation.Ceil:
        yield shared.NO_OPERATION(operation=operation)
    else:
        yield from dtype_in(layer.input, "input", _UNARY_TYPES.get(operation, FLOATS), f" for {operation}")
        yield from mirrors(layer.input, layer.output)


def _multiply(layer: Binary) -> Findings:
    """A float or Signed32 product may mix its inputs' types."""
    output = layer.output
    checked = not is_empty(output)
    if checked:
        yield from dtype_in(output, "output", _ARITHMETIC_TYPES, " for Mul")
    for name, tensor in (("input0", layer.input0), ("input1", layer.input1)):
        yield from dtype_in(tensor, name, _ARITHMETIC_TYPES, " for Mul")
        if checked and (tensor.dtype is S32 or output.dtype.is_quantised or output.dtype is BOOL):
            yield from require.same_dtype(tensor, name, output, "output")
    yield from shared.broadcasts(layer)


def _arithmetic(layer: Binary | layers.Prelu, when: str = "") -> Findings:
    yield from shared.arithmetic(layer, _ARITHMETIC_TYPES, when)
    if layer.output.dtype is QSYMM16:
        yield from (SYMMETRIC_OFFSET(name, offset=t.offset) for name, t in layer.tensors.items() if t.offset)


@checks(layers.ElementwiseBinary, *OLDER_BINARY)
def binary(layer: Binary, target: Target) -> Findings:
    operation = shared.operation_of(layer)
    if operation is BinaryOperation.Mul:
        return _multiply(layer)
    if operation in _BINARY_TYPES:
        return shared.arithmetic(layer, _BINARY_TYPES[operation], f" for {operation}")
    return _arithmetic(layer, f" for {operation}")


@checks(layers.Prelu)
def prelu(layer: layers.Prelu, target: Target) -> Findings:
    return _arithmetic(layer)


@checks(layers.Comparison)
def comparison(layer: layers.Comparison, target: Target) -> Findings:
    yield from same_type(layer.input1, "input1", layer.input0, "input0")
    yield from shared.broadcasts(layer)
    if not is_empty(layer.output):
        yield from dtype_in(layer.output, "output", _ONLY_BOOL)


@checks(layers.LogicalBinary)
def logical(layer: layers.LogicalBinary, target: Target) -> Findings:
    return shared.arithmetic(layer, _ONLY_BOOL)


@checks(layers.Floor)
def floor(layer: layers.Floor, target: Target) -> Findings:
    yield from dtype_in(layer.input, "input", FLOATS)
    yield from mirrors(layer.input, layer.output)


@checks(layers.Cast)
def cast(layer: layers.Cast, target: Target) -> Findings:
    source, output = layer.input, layer.output
    if is_per_channel(source) and output.dtype is QU8:
        yield PER_AXIS_TO_UNSIGNED(count=len(source.scales))
    yield from dtype_in(source, "input", _CAST_SOURCES)
    yield from dtype_in(output, "output", _CAST_RESULTS)
    if _STORED_AS.get(source.dtype, source.dtype) is _STORED_AS.get(output.dtype, output.dtype):
        yield SAME_STORAGE(source=source.dtype, result=output.dtype)
    if not is_empty(output):
        yield from same_shape(output, "output", source)


@checks(layers.Quantize)
def quantize(layer: layers.Quantize, target: Target) -> Findings:
    return shared.quantize(layer, QASYMM8)


@checks(layers.Dequantize)
def dequantize(layer: layers.Dequantize, target: Target) -> Findings:
    return shared.dequantize(layer)
