"""The data types that each workload's validation allows. They differ from those of every backend's check."""

from collections.abc import Set

from ... import layers
from ...layers import Layer
from ...layers.common import Binary, Unary
from ...layers.elementwise import OLDER_BINARY
from ...layers.enums import BinaryOperation, UnaryOperation
from ...layers.movement import Joining
from ...tensors import BF16, BOOL, F16, F32, FLOATS, QASYMM8, QSYMM8, QSYMM16, QUANTISED, S32, S64, DataType
from ..conditions import Found
from ..rules import Findings
from ..targets import Target
from .books import dtype_in, loads, same_dtype

ANY_FLOAT = FLOATS | {BF16}
REAL = ANY_FLOAT | QASYMM8 | {QSYMM16}
_NUMBERS = REAL | {S32}
_ANY_REAL = REAL | {QSYMM8}
_ANY_NUMBER = _NUMBERS | {QSYMM8}
_JOINABLE = _NUMBERS | {BOOL}
_INDICES, _BOOLEANS, _ANY = frozenset({S32}), frozenset({BOOL}), frozenset(DataType)

_KEPT: dict[type[Layer], Set[DataType]] = {
    layers.ChannelShuffle: _ANY,
    layers.Convolution2d: _ANY_REAL,
    layers.Convolution3d: _ANY_REAL,
    layers.Floor: ANY_FLOAT | {QSYMM16},
    layers.InstanceNormalization: ANY_FLOAT,
    layers.LogSoftmax: ANY_FLOAT,
    layers.MemCopy: _ANY,
    layers.Permute: _ANY,
    layers.Reduce: _NUMBERS,
    layers.Reshape: _JOINABLE,
    layers.Slice: _ANY,
    layers.Transpose: _ANY,
} | dict.fromkeys(
    (
        layers.Activation, layers.BatchNormalization, layers.BatchToSpaceNd, layers.DepthwiseConvolution2d,
        layers.FullyConnected, layers.L2Normalization, layers.Mean, layers.Normalization, layers.Pooling2d,
        layers.Pooling3d, layers.Resize, layers.Softmax, layers.SpaceToBatchNd, layers.StridedSlice,
        layers.TransposeConvolution2d,
    ),
    REAL,
)  # fmt: skip
"""The input's types, for layers whose output must have the same."""

_SEPARATE: dict[type[Layer], dict[str, Set[DataType]]] = {
    layers.ArgMinMax: {"input": _NUMBERS | {S64}, "output": {S32, S64}},
    layers.BatchMatMul: dict.fromkeys(("input0", "input1", "output"), REAL),
    layers.Cast: {"input": _ANY - _BOOLEANS},
    layers.Comparison: {"output": _BOOLEANS},
    layers.Constant: {"output": _ANY_NUMBER},
    layers.ConvertFp16ToFp32: {"input": {F16}, "output": {F32}},
    layers.ConvertFp32ToFp16: {"input": {F32}, "output": {F16}},
    layers.DepthToSpace: {"input": REAL, "output": REAL},
    layers.Dequantize: {"input": QUANTISED | {F16}, "output": ANY_FLOAT},
    layers.DetectionPostProcess: dict.fromkeys(("box_encodings", "scores", "anchors"), REAL)
    | {slot.name: {F32} for slot in layers.DetectionPostProcess.result_slots},
    layers.Fill: {"output": ANY_FLOAT | _INDICES},
    layers.LogicalBinary: dict.fromkeys(("input0", "input1", "output"), _BOOLEANS),
    layers.Quantize: {"input": _ANY_REAL, "output": QUANTISED},
    layers.Rank: {"input": _ANY_NUMBER, "output": _INDICES},
    layers.Shape: {"input": _ANY_NUMBER, "output": _INDICES},
    layers.SpaceToDepth: {"input": REAL, "output": REAL},
    layers.Tile: dict.fromkeys(("input", "output"), _ANY_NUMBER - {BF16}),
}
"""Tensors whose types are checked each on its own."""

_MIXING = frozenset({BinaryOperation.Div, BinaryOperation.Maximum, BinaryOperation.Minimum, BinaryOperation.Sub})
"""The operations whose workloads let their three tensors differ in type."""


def _kept(layer: Unary, allowed: Set[DataType]) -> Found:
    dtype = layer.input.dtype
    if dtype in allowed and layer.output.dtype is dtype:
        return ()
    return dtype_in(layer.input, "input", allowed) + same_dtype(layer.output, "output", layer.input)


@loads(*_KEPT)
def kept(layer: Unary, target: Target) -> Found:
    return _kept(layer, _KEPT[type(layer)])


@loads(layers.ElementwiseUnary)
def unary(layer: layers.ElementwiseUnary, target: Target) -> Found:
    return _kept(layer, _BOOLEANS if layer.descriptor.operation is UnaryOperation.LogicalNot else _NUMBERS)


@loads(*_SEPARATE)
def separate(layer: Layer, target: Target) -> Findings:
    held = layer.__dict__
    for name, allowed in _SEPARATE[type(layer)].items():
        if held[name].dtype not in allowed:
            yield from dtype_in(held[name], name, allowed)


@loads(layers.ElementwiseBinary, *OLDER_BINARY)
def arithmetic(layer: Binary, target: Target) -> Found:
    first, second, output = layer.input0, layer.input1, layer.output
    if first.dtype is second.dtype is output.dtype:
        return dtype_in(first, "input0", _NUMBERS)
    found = dtype_in(first, "input0", _NUMBERS)
    if (OLDER_BINARY.get(type(layer)) or vars(layer.descriptor)["operation"]) in _MIXING:
        return found + dtype_in(second, "input1", _NUMBERS) + dtype_in(output, "output", _NUMBERS)
    return found + same_dtype(second, "input1", first, "input0") + same_dtype(output, "output", first, "input0")


@loads(layers.Prelu)
def prelu(layer: layers.Prelu, target: Target) -> Found:
    source = layer.input
    found = dtype_in(source, "input", REAL)
    return found + same_dtype(layer.alpha, "alpha", source) + same_dtype(layer.output, "output", source)


@loads(layers.Gather, layers.GatherNd, layers.ReverseV2)
def indexed(layer: Binary, target: Target) -> Found:
    found = dtype_in(layer.input0, "input0", _ANY_NUMBER if type(layer) is layers.ReverseV2 else _NUMBERS)
    return (
        found + dtype_in(layer.input1, "input1", _INDICES) + same_dtype(layer.output, "output", layer.input0, "input0")
    )


@loads(layers.Concat, layers.Stack)
def joining(layer: Joining, target: Target) -> Findings:
    """Nothing is checked of a Concat along the last axis."""
    output = layer.output
    if isinstance(layer, layers.Concat) and layer.descriptor.concat_axis == (output.rank or 1) - 1:
        return
    yield from dtype_in(output, "output", _JOINABLE)
    for index, tensor in enumerate(layer.inputs):
        if tensor.dtype is not output.dtype:
            yield from same_dtype(tensor, f"inputs[{index}]", output, "output")


@loads(layers.Splitter)
def splitter(layer: layers.Splitter, target: Target) -> Findings:
    yield from dtype_in(layer.input, "input", _JOINABLE)
    for index, tensor in enumerate(layer.outputs):
        if tensor.dtype is not layer.input.dtype:
            yield from same_dtype(tensor, f"outputs[{index}]", layer.input)
