"""The data types that CpuRef takes, which is nearly all that its support check looks at.

Some of Arm NN's type lists are arrays with spare entries. Those read as Float16, which is therefore allowed too.
"""

from collections.abc import Set

from layerscope_engine import layers
from layerscope_engine.layers import Layer, UnaryOperation
from layerscope_engine.layers.elementwise import OLDER_BINARY
from layerscope_engine.support import Rule, Target
from layerscope_engine.support.rules import Findings, Found, Stage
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

from ..conditions import NOWHERE, not_implemented
from .registry import checks, require

REAL = FLOATS | QASYMM8 | {QSYMM16}
NUMBERS = REAL | {S32}
ANY_REAL = FLOATS | QUANTISED
ANY_NUMBER = ANY_REAL | {S32}
INDICES = frozenset({S32})
BOOLEANS = frozenset({BOOL})

PER_AXIS_DEQUANTIZE = Rule(
    "reference.dequantize.per-axis",
    must="Dequantize needs one scale for the whole input.",
    got="The input has per-axis scales ({count} on axis {axis}).",
    advice="Export the tensor as floats, or quantise it per tensor.",
    source="RefLayerSupport.cpp",
    subject="input",
)

_KEPT: dict[type[Layer], Set[DataType]] = {
    layers.Activation: REAL,
    layers.BatchNormalization: REAL,
    layers.BatchToSpaceNd: REAL,
    layers.ChannelShuffle: ANY_REAL,
    layers.Debug: ANY_NUMBER | {BF16},
    layers.DepthToSpace: REAL,
    layers.InstanceNormalization: FLOATS,
    layers.L2Normalization: REAL,
    layers.LogSoftmax: FLOATS,
    layers.Mean: REAL,
    layers.MemCopy: REAL | {BF16, BOOL},
    layers.Pad: REAL,
    layers.Permute: REAL | {BF16},
    layers.Pooling2d: REAL,
    layers.Pooling3d: REAL,
    layers.Reduce: NUMBERS,
    layers.Resize: REAL | {BF16},
    layers.Slice: NUMBERS - {F16},
    layers.Softmax: ANY_REAL,
    layers.SpaceToBatchNd: REAL,
    layers.SpaceToDepth: REAL,
    layers.StridedSlice: REAL,
    layers.Transpose: REAL | {BF16},
    **dict.fromkeys((layers.ElementwiseBinary, *OLDER_BINARY, layers.Gather, layers.GatherNd), NUMBERS),
    **dict.fromkeys((layers.Concat, layers.Stack), NUMBERS),
    layers.BatchMatMul: REAL,
    layers.Comparison: NUMBERS | BOOLEANS,
    layers.LogicalBinary: BOOLEANS,
    layers.Prelu: REAL,
    layers.ReverseV2: NUMBERS | {BF16, QSYMM8},
    layers.Splitter: REAL,
}
"""The types for layers whose data has one type throughout."""

_SEPARATE: dict[type[Layer], dict[str, Set[DataType]]] = {
    layers.ArgMinMax: {"input": NUMBERS | {S64}, "output": {S32, S64}},
    layers.BatchNormalization: dict.fromkeys(("mean", "var", "beta", "gamma"), REAL),
    layers.Cast: {"input": ANY_NUMBER, "output": ANY_NUMBER},
    layers.Comparison: {"output": BOOLEANS},
    layers.Constant: {"output": ANY_NUMBER},
    layers.ConvertFp16ToFp32: {"input": {F16}, "output": {F32}},
    layers.ConvertFp32ToFp16: {"input": {F32}, "output": {F16}},
    layers.Dequantize: {"input": QUANTISED | {F16}, "output": FLOATS},
    layers.DetectionPostProcess: {"box_encodings": REAL, "scores": REAL},
    layers.FakeQuantization: {"input": {F32}},
    layers.Fill: {"input": INDICES, "output": FLOATS | INDICES},
    layers.Floor: {"input": FLOATS, "output": FLOATS},
    layers.Gather: {"input1": INDICES},
    layers.GatherNd: {"input1": INDICES},
    layers.Input: {},
    layers.MemImport: {},
    layers.Normalization: {"input": REAL, "output": REAL},
    layers.Output: {},
    layers.QLstm: {},
    layers.Quantize: {"input": ANY_REAL, "output": QUANTISED},
    layers.Rank: {"output": INDICES},
    layers.Reshape: {"input": NUMBERS | {BF16, BOOL}},
    layers.ReverseV2: {"input1": INDICES | {F16}},
    layers.Shape: {"output": INDICES},
    layers.Tile: {"input": ANY_NUMBER, "output": ANY_NUMBER},
}
"""Tensors whose types are checked each on its own."""

checks(layers.QuantizedLstm, *NOWHERE)(not_implemented("reference", "RefLayerSupport.cpp"))


@checks(*_KEPT, stage=Stage.TYPES)
def kept(layer: Layer, target: Target) -> Found:
    return require.one_type(layer, _KEPT[type(layer)])


@checks(*_SEPARATE, stage=Stage.TYPES)
def separate(layer: Layer, target: Target) -> Found:
    return require.each_type(layer, _SEPARATE[type(layer)])


@checks(layers.ElementwiseUnary, stage=Stage.TYPES)
def unary(layer: layers.ElementwiseUnary, target: Target) -> Found:
    return require.one_type(layer, BOOLEANS if layer.descriptor.operation is UnaryOperation.LogicalNot else NUMBERS)


@checks(layers.Dequantize, stage=Stage.TYPES)
def dequantize(layer: layers.Dequantize, target: Target) -> Findings:
    if layer.input.scales and layer.input.dtype.is_quantised:
        yield PER_AXIS_DEQUANTIZE(count=len(layer.input.scales), axis=layer.input.quantization_dim)
