"""The data types that CpuRef takes, which is nearly all that its support check looks at.

Some of Arm NN's type lists are arrays with spare entries. Those read as Float16, which is therefore allowed too.
"""

from collections.abc import Set

from ... import layers
from ...layers import Layer
from ...layers.common import Binary, Unary
from ...layers.elementwise import OLDER_BINARY
from ...layers.enums import UnaryOperation
from ...layers.movement import Joining
from ...tensors import BF16, BOOL, F16, F32, FLOATS, QASYMM8, QSYMM8, QSYMM16, QUANTISED, S32, S64, DataType, TensorInfo
from ..conditions import Found
from ..rules import Findings, Rule
from ..targets import Target
from .books import checks, require

REAL = FLOATS | QASYMM8 | {QSYMM16}
NUMBERS = REAL | {S32}
ANY_REAL = FLOATS | QUANTISED
ANY_NUMBER = ANY_REAL | {S32}
INDICES = frozenset({S32})
BOOLEANS = frozenset({BOOL})
_COMPARABLE = NUMBERS | BOOLEANS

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
}
"""The input's types, for layers whose output has the same."""

_SEPARATE: dict[type[Layer], dict[str, Set[DataType]]] = {
    layers.ArgMinMax: {"input": NUMBERS | {S64}, "output": {S32, S64}},
    layers.BatchNormalization: dict.fromkeys(("mean", "var", "beta", "gamma"), REAL),
    layers.Cast: {"input": ANY_NUMBER, "output": ANY_NUMBER},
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

_ALIKE: dict[type[Layer], Set[DataType]] = {
    **dict.fromkeys(OLDER_BINARY, NUMBERS),
    layers.ElementwiseBinary: NUMBERS,
    layers.BatchMatMul: REAL,
    layers.LogicalBinary: BOOLEANS,
}
"""The types for layers whose two inputs and output all have the same."""


def one_type(layer: Layer, allowed: Set[DataType], first: str, *others: str) -> Findings:
    """The first tensor has an allowed type, and the others have that type too."""
    leader: TensorInfo = getattr(layer, first)
    yield from require.dtype_in(leader, first, allowed)
    for name in others:
        yield from require.same_dtype(getattr(layer, name), name, leader, first)


@checks(*_KEPT)
def kept(layer: Unary, target: Target) -> Findings:
    return one_type(layer, _KEPT[type(layer)], "input", "output")


@checks(*_ALIKE)
def alike(layer: Binary, target: Target) -> Findings:
    return one_type(layer, _ALIKE[type(layer)], "input0", "input1", "output")


@checks(layers.Gather, layers.GatherNd, layers.ReverseV2)
def indexed(layer: Binary, target: Target) -> Findings:
    allowed = NUMBERS | {BF16, QSYMM8} if isinstance(layer, layers.ReverseV2) else NUMBERS
    return one_type(layer, allowed, "input0", "output")


@checks(*_SEPARATE)
def separate(layer: Layer, target: Target) -> Findings:
    for name, allowed in _SEPARATE[type(layer)].items():
        yield from require.dtype_in(getattr(layer, name), name, allowed)


@checks(layers.Prelu)
def prelu(layer: layers.Prelu, target: Target) -> Findings:
    return one_type(layer, REAL, "input", "alpha", "output")


@checks(layers.Comparison)
def comparison(layer: layers.Comparison, target: Target) -> Findings:
    yield from one_type(layer, _COMPARABLE, "input0", "input1")
    yield from require.dtype_in(layer.output, "output", BOOLEANS)


@checks(layers.ElementwiseUnary)
def unary(layer: layers.ElementwiseUnary, target: Target) -> Findings:
    logical = layer.descriptor.operation is UnaryOperation.LogicalNot
    return one_type(layer, BOOLEANS if logical else NUMBERS, "input", "output")


@checks(layers.Dequantize)
def dequantize(layer: layers.Dequantize, target: Target) -> Findings:
    if layer.input.scales and layer.input.dtype.is_quantised:
        yield PER_AXIS_DEQUANTIZE(count=len(layer.input.scales), axis=layer.input.quantization_dim)


@checks(layers.Concat, layers.Stack)
def joining(layer: Joining, target: Target) -> Findings:
    yield from require.dtype_in(layer.output, "output", NUMBERS)
    for index, tensor in enumerate(layer.inputs):
        if tensor.dtype is not layer.output.dtype:
            yield from require.same_dtype(tensor, f"inputs[{index}]", layer.output, "output")


@checks(layers.Splitter)
def splitter(layer: layers.Splitter, target: Target) -> Findings:
    yield from require.dtype_in(layer.input, "input", REAL)
    for index, tensor in enumerate(layer.outputs):
        if tensor.dtype is not layer.input.dtype:
            yield from require.same_dtype(tensor, f"outputs[{index}]", layer.input)


@checks(layers.Merge, layers.PreCompiled, layers.QuantizedLstm, layers.StandIn, layers.Switch)
def absent(layer: Layer, target: Target) -> Found:
    return require.no_layer(layer.kind)
