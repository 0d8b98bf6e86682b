"""The handlers, tables and arithmetic that TfLite and NNAPI have in common. Operators go by TfLite's names."""

import math
from collections.abc import Sequence
from typing import Any

from layerscope_engine import layers
from layerscope_engine.base.errors import ShapeError
from layerscope_engine.layers import NDHWC, NHWC
from layerscope_engine.layers.recurrent import GATES, gate_bias
from layerscope_engine.layers.shapes import axis_index, same_padding
from layerscope_engine.tensors import Shape, shape_text

from .lowering import ACTIVATIONS, Handlers, OperatorLowering

UNARY = {
    "ABS": "Abs", "CEIL": "Ceil", "EXP": "Exp", "LOG": "Log", "LOGICAL_NOT": "LogicalNot", "NEG": "Neg",
    "RSQRT": "Rsqrt", "SIN": "Sin", "SQRT": "Sqrt",
}  # fmt: skip
BINARY = {
    "ADD": "Add", "SUB": "Sub", "MUL": "Mul", "DIV": "Div", "MAXIMUM": "Maximum", "MINIMUM": "Minimum",
    "POW": "Power", "SQUARED_DIFFERENCE": "SqDiff",
}  # fmt: skip
COMPARISONS = {
    "EQUAL": "Equal", "NOT_EQUAL": "NotEqual", "GREATER": "Greater", "GREATER_EQUAL": "GreaterOrEqual",
    "LESS": "Less", "LESS_EQUAL": "LessOrEqual",
}  # fmt: skip
REDUCTIONS = {"SUM": "Sum", "REDUCE_MAX": "Max", "REDUCE_MIN": "Min", "REDUCE_PROD": "Prod"}
_LOGICAL = {"LOGICAL_AND": "LogicalAnd", "LOGICAL_OR": "LogicalOr"}
POOLS = {"AVERAGE_POOL_2D": "Average", "MAX_POOL_2D": "Max", "L2_POOL_2D": "L2"}
_PLAIN: dict[str, type[layers.Layer]] = {
    "CAST": layers.Cast, "DEQUANTIZE": layers.Dequantize, "QUANTIZE": layers.Quantize, "FLOOR": layers.Floor,
    "LOG_SOFTMAX": layers.LogSoftmax, "SHAPE": layers.Shape, "RANK": layers.Rank,
}  # fmt: skip
_AXES = (("z", "front", "back"), ("y", "top", "bottom"), ("x", "left", "right"))
LSTM_INPUTS = (
    "input",
    *(f"input_to_{gate}_weights" for gate in GATES),
    *(f"recurrent_to_{gate}_weights" for gate in GATES),
    *(f"cell_to_{gate}_weights" for gate in GATES if gate != "cell"),
    *map(gate_bias, GATES),
    "projection_weights",
    "projection_bias",
    "output_state_in",
    "cell_state_in",
    *(f"{gate}_layer_norm_weights" for gate in GATES),
)

common = Handlers()


@common(*_PLAIN)
def plain(op: OperatorLowering) -> str:
    return op.add(_PLAIN[op.operator.type], op.value(0))


@common(*ACTIVATIONS)
def activation(op: OperatorLowering) -> str:
    return op.add(layers.Activation, op.value(0), **ACTIVATIONS[op.operator.type])


@common("PRELU")
def prelu(op: OperatorLowering) -> str:
    return op.add(layers.Prelu, op.value(0), op.value(1))


@common(*UNARY)
def unary(op: OperatorLowering) -> str:
    return op.add(layers.ElementwiseUnary, op.value(0), operation=UNARY[op.operator.type])


@common(*BINARY)
def binary(op: OperatorLowering) -> str:
    made = op.add(layers.ElementwiseBinary, op.value(0), op.value(1), operation=BINARY[op.operator.type])
    return op.activated(made) if "fused_activation_function" in op.options else made


@common(*COMPARISONS)
def comparison(op: OperatorLowering) -> str:
    return op.add(layers.Comparison, op.value(0), op.value(1), operation=COMPARISONS[op.operator.type])


@common(*_LOGICAL)
def logical(op: OperatorLowering) -> str:
    return op.add(layers.LogicalBinary, op.value(0), op.value(1), operation=_LOGICAL[op.operator.type])


def reduced_axes(op: OperatorLowering) -> list[int]:
    return sorted({axis_index(axis, op.info(0).rank or 1) for axis in op.ints(1)})


@common(*REDUCTIONS)
def reduce(op: OperatorLowering) -> str:
    how, keep = REDUCTIONS[op.operator.type], op.options["keep_dims"]
    return op.add(layers.Reduce, op.value(0), reduce_operation=how, axis=reduced_axes(op), keep_dims=keep)


@common("ARG_MAX", "ARG_MIN")
def arg_min_max(op: OperatorLowering, **fields: Any) -> str:
    (axis,) = op.counted(1, 1)
    axis_index(axis, op.info(0).rank)
    return op.add(layers.ArgMinMax, op.value(0), axis=axis, function=op.operator.type[4:].title(), **fields)


def window(strides: Sequence[int], pads: Sequence[tuple[int, int]]) -> dict[str, Any]:
    """The descriptor fields for strides and paddings that run from the outer axis inwards."""
    fields: dict[str, Any] = {"data_layout": NDHWC if len(strides) == 3 else NHWC}
    for (axis, before, after), stride, pad in zip(_AXES[-len(strides) :], strides, pads, strict=True):
        fields |= {f"stride_{axis}": stride, f"pad_{before}": pad[0], f"pad_{after}": pad[1]}
    return fields


def padded_window(
    padding: str, sides: Sequence[int], kernel: Sequence[int], strides: Sequence[int], dilations: Shape = (1, 1, 1)
) -> dict[str, Any]:
    if padding != "SAME":
        return window(strides, [(0, 0)] * len(strides))
    if min(strides) < 1:
        raise ShapeError("Every stride must be at least 1.")
    return window(strides, [same_padding(*axis) for axis in zip(sides, kernel, strides, dilations, strict=False)])


@common("BATCH_MATMUL")
def batch_matmul(op: OperatorLowering) -> str:
    x, y = op.options["adj_x"], op.options["adj_y"]
    return op.add(layers.BatchMatMul, op.value(0), op.value(1), transpose_x=x, transpose_y=y)


def as_rows(shape: Shape, size: int, width: int) -> Shape:
    if not width or size % width:
        raise ShapeError(f"{shape_text(shape)} does not divide into the weights' rows of {width}.")
    return size // width, width


def multiply_rows(
    op: OperatorLowering, shape: Shape, *, flatten: bool, names: Sequence[str | None] = (None, None)
) -> str:
    """A FullyConnected whose result has `shape`. The layer itself takes and gives rows."""
    (units, features), rows, given = op.shape(1, 2), op.value(0), op.info(0)
    if flatten:
        rows = op.reshape(rows, as_rows(given.shape, given.size, features), names[0])
    made = op.add(
        layers.FullyConnected, rows, op.value(1), op.optional(2),
        shape=shape if len(shape) <= 2 else as_rows(shape, op.result(0, shape).size, units),
        transpose_weight_matrix=True, constant_weights=op.info(1).constant,
    )  # fmt: skip
    return op.activated(made if len(shape) <= 2 else op.reshape(made, shape, names[1]))


def stretched(target: Sequence[int], size: int) -> Shape:
    """A target shape with its -1 worked out."""
    rest = -math.prod(target)
    if min(target, default=0) < -1 or list(target).count(-1) > 1 or (-1 in target and not rest):
        raise ShapeError(f"{list(target)} is not a shape with at most one open dimension.")
    return tuple([size // rest if n == -1 else n for n in target])


@common("EXPAND_DIMS")
def expand_dims(op: OperatorLowering) -> str:
    shape = op.shape(0)
    axis = axis_index(op.counted(1, 1)[0], len(shape) + 1)
    return op.reshape(op.value(0), (*shape[:axis], 1, *shape[axis:]))


def squeezed(shape: Shape, axes: Sequence[int]) -> Shape:
    chosen = {axis_index(axis, len(shape)) for axis in axes} or range(len(shape))
    return tuple([size for axis, size in enumerate(shape) if size != 1 or axis not in chosen])


@common("TRANSPOSE")
def transpose(op: OperatorLowering) -> str:
    return op.add(layers.Transpose, op.value(0), dim_mappings=[axis_index(n, op.info(0).rank) for n in op.ints(1)])


@common("TILE")
def tile(op: OperatorLowering) -> str:
    return op.add(layers.Tile, op.value(0), multiples=op.ints(1))


@common("REVERSE_V2")
def reverse(op: OperatorLowering) -> str:
    return op.add(layers.ReverseV2, op.value(0), op.value(1))


@common("SLICE")
def slice_box(op: OperatorLowering, sizes: Sequence[int] | None = None) -> str:
    shape = op.shape(0)
    begin, wanted = op.counted(1, len(shape)), sizes or op.counted(2, len(shape))
    size = [side - start if n == -1 else n for side, start, n in zip(shape, begin, wanted, strict=True)]
    if any(min(start, n) < 0 or start + n > side for side, start, n in zip(shape, begin, size, strict=True)):
        raise ShapeError(f"A slice of {list(wanted)} from {begin} does not fit in {shape_text(shape)}.")
    return op.add(layers.Slice, op.value(0), begin=begin, size=size)


@common("MIRROR_PAD")
def mirror_pad(op: OperatorLowering) -> str:
    pads, mode = op.pairs(1), op.options["mode"]
    if any(max(pad) > side - (mode == "REFLECT") for pad, side in zip(pads, op.shape(0), strict=False)):
        raise ShapeError(f"Its padding is wider than what {shape_text(op.shape(0))} can mirror.")
    return op.add(layers.Pad, op.value(0), pad_list=pads, padding_mode=mode)
