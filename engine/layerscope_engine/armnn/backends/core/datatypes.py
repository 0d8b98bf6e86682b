"""The data types that each workload's validation allows. They differ from those of every backend's check."""

from collections.abc import Set

from layerscope_engine import layers
from layerscope_engine.layers import BinaryOperation, Layer, UnaryOperation
from layerscope_engine.layers.common import Binary
from layerscope_engine.layers.elementwise import OLDER_BINARY
from layerscope_engine.support import Target
from layerscope_engine.support.rules import Found, Stage
from layerscope_engine.tensors import (
    BF16,
    BOOL,
    F16,
    F32,
    FLOATS,
    QASYMM8,
    QSYMM8,
    QSYMM16,
    QUANTISED,
    S32,
    S64,
    DataType,
)

from .registry import load_checks, require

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
    layers.Gather: _NUMBERS,
    layers.GatherNd: _NUMBERS,
    layers.InstanceNormalization: ANY_FLOAT,
    layers.LogSoftmax: ANY_FLOAT,
    layers.MemCopy: _ANY,
    layers.Permute: _ANY,
    layers.Prelu: REAL,
    layers.Reduce: _NUMBERS,
    layers.Reshape: _JOINABLE,
    layers.ReverseV2: _ANY_NUMBER,
    layers.Slice: _ANY,
    layers.Splitter: _JOINABLE,
    layers.Stack: _JOINABLE,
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
"""The types for layers whose data must have one type throughout."""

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
    **{kind: {"input1": _INDICES} for kind in (layers.Gather, layers.GatherNd, layers.ReverseV2)},
}
"""Tensors whose types are checked each on its own."""

_MIXING = frozenset({BinaryOperation.Div, BinaryOperation.Maximum, BinaryOperation.Minimum, BinaryOperation.Sub})
"""The operations whose workloads let their three tensors differ in type."""


@load_checks(*_KEPT, stage=Stage.TYPES)
def kept(layer: Layer, target: Target) -> Found:
    return require.one_type(layer, _KEPT[type(layer)])


@load_checks(*_SEPARATE, stage=Stage.TYPES)
def separate(layer: Layer, target: Target) -> Found:
    return require.each_type(layer, _SEPARATE[type(layer)])


@load_checks(layers.ElementwiseUnary, stage=Stage.TYPES)
def unary(layer: layers.ElementwiseUnary, target: Target) -> Found:
    return require.one_type(layer, _BOOLEANS if layer.descriptor.operation is UnaryOperation.LogicalNot else _NUMBERS)


@load_checks(layers.ElementwiseBinary, *OLDER_BINARY, stage=Stage.TYPES)
def arithmetic(layer: Binary, target: Target) -> Found:
    found = require.one_type(layer, _NUMBERS)
    if found and (OLDER_BINARY.get(type(layer)) or vars(layer.descriptor)["operation"]) in _MIXING:
        return require.each_type(layer, dict.fromkeys(layer.slots, _NUMBERS))
    return found


@load_checks(layers.Concat, stage=Stage.TYPES)
def concat(layer: layers.Concat, target: Target) -> Found:
    """Nothing is checked of a Concat along the last axis."""
    along_last = layer.descriptor.concat_axis == (layer.output.rank or 1) - 1
    return () if along_last else require.one_type(layer, _JOINABLE)
