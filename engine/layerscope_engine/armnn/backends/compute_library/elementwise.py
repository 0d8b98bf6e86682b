"""Activations, broadcasting and quantisation, as both backends check them."""

from collections.abc import Mapping, Set

from layerscope_engine.layers import (
    ActivationFunction,
    BinaryOperation,
    Cast,
    Dequantize,
    ElementwiseBinary,
    Layer,
    Prelu,
    Quantize,
)
from layerscope_engine.layers.common import Binary
from layerscope_engine.layers.elementwise import OLDER_BINARY
from layerscope_engine.support import Rule, Tag, Target
from layerscope_engine.support.rules import WRONG_VALUES, Findings, Found
from layerscope_engine.tensors import BOOL, FLOATS, QS8, QSYMM16, QU8, QUANTISED, DataType, TensorInfo

from .matching import ACTIVATIONS, mirrors, not_empty, quantised_as, require, same_shape, same_type, shaped
from .tensors import dims, is_empty

QUANTISED_FUNCTIONS = frozenset(
    map(ActivationFunction, ("ReLu", "BoundedReLu", "LeakyReLu", "Sigmoid", "TanH", "HardSwish"))
)
_ACTIVATION_TYPES = ACTIVATIONS | {QSYMM16}
_SATURATING: Mapping[tuple[str, DataType], tuple[int, int]] = {
    ("Sigmoid", QU8): (256, 0),
    ("Sigmoid", QS8): (256, -128),
    ("Sigmoid", QSYMM16): (32768, 0),
    ("TanH", QU8): (128, 128),
    ("TanH", QS8): (128, 0),
    ("TanH", QSYMM16): (32768, 0),
}

QUANTISED_FUNCTION = Rule(
    "acl.activation.quantised-function",
    must="On {dtype} values the function must be {allowed}.",
    got="It is {function}.",
    advice="Leave this layer in float when quantising the model.",
    source="CpuActivationKernel.cpp, ClActivationKernel.cpp",
    subject="input",
    summary="On quantised values the function must be one that the backend has a kernel for.",
)
NO_OPERATION = Rule(
    "acl.elementwise.no-operation",
    must="The backend must implement the operation.",
    got="It has no {operation}.",
    advice="Let the layer fall back to CpuRef.",
    source="NeonLayerSupport.cpp, ClLayerSupport.cpp",
    subject="descriptor.operation",
)
NO_BROADCAST = Rule(
    "acl.elementwise.no-broadcast",
    must="The two inputs must broadcast: aligned at the last dimension, each pair of sizes is equal or holds a 1.",
    got="They are {first} and {second}.",
    source="TensorShape.h",
    tags=Tag.BROADCAST,
)
CAST_TO_BOOLEAN = Rule(
    "values.cast.to-boolean",
    must="Arm NN casts to Boolean as it does to an unsigned byte, so every value under 1 becomes false, not only 0.",
    got="Nothing keeps this {dtype} input from holding such a value.",
    advice="Compare it with 0 instead, or allow this rule if it is never negative or a fraction.",
    source="ArmComputeTensorUtils.cpp",
    effect=WRONG_VALUES,
    subject="input",
)


def activation(
    source: TensorInfo, output: TensorInfo, function: ActivationFunction, int16_functions: Set[ActivationFunction]
) -> Findings:
    dtype = source.dtype
    if dtype not in _ACTIVATION_TYPES:
        yield from require.dtype_in(source, "input", _ACTIVATION_TYPES)
    elif dtype.is_quantised:
        allowed = int16_functions if dtype is QSYMM16 else QUANTISED_FUNCTIONS
        if function not in allowed:
            yield QUANTISED_FUNCTION(dtype=dtype, allowed=allowed, function=function)
        elif fixed := _SATURATING.get((function, dtype)):
            yield from quantised_as(output, *fixed, function, source)
    yield from mirrors(source, output)


def operation_of(layer: Layer) -> BinaryOperation:
    return layer.descriptor.operation if isinstance(layer, ElementwiseBinary) else OLDER_BINARY[type(layer)]


def operands(layer: Binary | Prelu) -> tuple[TensorInfo, str, TensorInfo, str]:
    """Both operands, each followed by its name."""
    if isinstance(layer, Prelu):
        return layer.input, "input", layer.alpha, "alpha"
    return layer.input0, "input0", layer.input1, "input1"


def broadcasts(layer: Binary | Prelu) -> Found:
    """The operands broadcast, to the output's shape."""
    first, first_name, second, second_name = operands(layer)
    output = layer.output
    if first.shape == second.shape == output.shape and output.size:
        return ()
    if empty := not_empty(first, first_name) or not_empty(second, second_name):
        return empty
    sizes = []
    for one, other in zip(dims(first), dims(second), strict=True):
        if one != other and one != 1 and other != 1:
            return (NO_BROADCAST(second_name, first=first.shape, second=second.shape),)
        sizes.append(other if one == 1 else one)
    return () if is_empty(output) else shaped(output, sizes)


def arithmetic(layer: Binary | Prelu, allowed: Set[DataType], when: str = "") -> Findings:
    """Three tensors of one allowed type, with broadcasting."""
    first, first_name, second, second_name = operands(layer)
    yield from require.dtype_in(first, first_name, allowed, when)
    yield from same_type(second, second_name, first, first_name)
    if not is_empty(layer.output):
        yield from same_type(layer.output, "output", first, first_name)
    yield from broadcasts(layer)


def quantize(layer: Quantize, stored: Set[DataType]) -> Findings:
    yield from require.dtype_in(layer.input, "input", ACTIVATIONS)
    yield from require.dtype_in(layer.output, "output", stored)
    yield from not_empty(layer.output, "output") or same_shape(layer.output, "output", layer.input)


def dequantize(layer: Dequantize) -> Findings:
    yield from require.dtype_in(layer.input, "input", QUANTISED)
    if not is_empty(layer.output):
        yield from require.dtype_in(layer.output, "output", FLOATS)
        yield from same_shape(layer.output, "output", layer.input)


def cast_values(layer: Cast, target: Target) -> Findings:
    source = layer.input.dtype
    if layer.output.dtype is BOOL and source not in (BOOL, QU8):
        yield CAST_TO_BOOLEAN(dtype=source)
