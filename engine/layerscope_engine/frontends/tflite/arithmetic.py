"""Handlers for operators that compute: elementwise ones, reductions, convolutions, pooling and products."""

import struct
from collections.abc import Mapping, Sequence
from typing import Any

from flatbuffers import flexbuffers

from ... import layers
from ...errors import LayerscopeError, ShapeError
from ...layers import NDHWC, NHWC
from ...layers.shapes import axis_index, same_padding
from ...tensors import S32, Shape, shape_text
from .lowering import ACTIVATIONS, Lowering, shared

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
_POOLS = {"AVERAGE_POOL_2D": "Average", "MAX_POOL_2D": "Max", "L2_POOL_2D": "L2"}
_PLAIN: dict[str, type[layers.Layer]] = {
    "CAST": layers.Cast, "DEQUANTIZE": layers.Dequantize, "QUANTIZE": layers.Quantize, "FLOOR": layers.Floor,
    "LOG_SOFTMAX": layers.LogSoftmax, "SHAPE": layers.Shape, "RANK": layers.Rank,
}  # fmt: skip
_AXES = (("z", "front", "back"), ("y", "top", "bottom"), ("x", "left", "right"))


@shared(*_PLAIN)
def plain(op: Lowering) -> str:
    return op.add(_PLAIN[op.operator.type], op.value(0))


@shared(*ACTIVATIONS)
def activation(op: Lowering) -> str:
    return op.add(layers.Activation, op.value(0), **ACTIVATIONS[op.operator.type])


@shared("LEAKY_RELU")
def leaky_relu(op: Lowering) -> str:
    return op.add(layers.Activation, op.value(0), function="LeakyReLu", a=op.options["alpha"])


@shared("PRELU")
def prelu(op: Lowering) -> str:
    return op.add(layers.Prelu, op.value(0), op.value(1))


@shared(*UNARY)
def unary(op: Lowering) -> str:
    return op.add(layers.ElementwiseUnary, op.value(0), operation=UNARY[op.operator.type])


@shared(*BINARY)
def binary(op: Lowering) -> str:
    made = op.add(layers.ElementwiseBinary, op.value(0), op.value(1), operation=BINARY[op.operator.type])
    return op.activated(made) if "fused_activation_function" in op.options else made


@shared("SQUARE")
def square(op: Lowering) -> str:
    return op.add(layers.ElementwiseBinary, op.value(0), op.value(0), operation="Mul")


@shared("FLOOR_DIV")
def floor_div(op: Lowering) -> str:
    quotient = op.add(layers.ElementwiseBinary, op.value(0), op.value(1), operation="Div")
    return quotient if op.result().dtype is S32 else op.add(layers.Floor, quotient)


@shared(*COMPARISONS)
def comparison(op: Lowering) -> str:
    return op.add(layers.Comparison, op.value(0), op.value(1), operation=COMPARISONS[op.operator.type])


@shared(*_LOGICAL)
def logical(op: Lowering) -> str:
    return op.add(layers.LogicalBinary, op.value(0), op.value(1), operation=_LOGICAL[op.operator.type])


@shared("SOFTMAX")
def softmax(op: Lowering) -> str:
    return op.add(layers.Softmax, op.value(0), beta=op.options["beta"])


@shared("L2_NORMALIZATION")
def l2_normalization(op: Lowering) -> str:
    return op.add(layers.L2Normalization, op.value(0), data_layout=NHWC)


@shared("LOCAL_RESPONSE_NORMALIZATION")
def local_response_normalization(op: Lowering) -> str:
    o = op.options
    return op.add(
        layers.Normalization, op.value(0),
        norm_size=2 * o["radius"] + 1, k=o["bias"], alpha=o["alpha"], beta=o["beta"], data_layout=NHWC,
    )  # fmt: skip


def reduced_axes(op: Lowering) -> list[int]:
    return sorted({axis_index(axis, op.info(0).rank or 1) for axis in op.ints(1)})


@shared(*REDUCTIONS)
def reduce(op: Lowering) -> str:
    how, keep = REDUCTIONS[op.operator.type], op.options["keep_dims"]
    return op.add(layers.Reduce, op.value(0), reduce_operation=how, axis=reduced_axes(op), keep_dims=keep)


@shared("MEAN")
def mean(op: Lowering) -> str:
    """Arm NN's front ends take `keep_dims` from the ranks, not from the option."""
    return op.add(layers.Mean, op.value(0), axis=reduced_axes(op), keep_dims=op.info(0).rank == op.result().rank)


@shared("ARG_MAX", "ARG_MIN")
def arg_min_max(op: Lowering, **fields: Any) -> str:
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


def strides_of(op: Lowering, axes: str = "hw") -> list[int]:
    return [op.options[f"stride_{axis}"] for axis in axes]


@shared("CONV_2D", "DEPTHWISE_CONV_2D", "CONV_3D")
def convolution(op: Lowering) -> str:
    kind: type[layers.Layer]
    if op.operator.type == "CONV_3D":
        kind, axes, kernel = layers.Convolution3d, "dhw", op.shape(1, 5)[:3]
    else:
        kind = layers.Convolution2d if op.operator.type == "CONV_2D" else layers.DepthwiseConvolution2d
        axes, kernel = "hw", op.shape(1, 4)[1:3]
    dilations = tuple(op.options[f"dilation_{axis}_factor"] for axis in axes)
    sides = op.shape(0, len(axes) + 2)[1:-1]
    fields = padded_window(op.options["padding"], sides, kernel, strides_of(op, axes), dilations)
    fields |= zip(("dilation_x", "dilation_y", "dilation_z"), reversed(dilations), strict=False)
    return op.activated(op.add(kind, op.value(0), op.value(1), op.optional(2), **fields))


@shared("TRANSPOSE_CONV")
def transpose_convolution(op: Lowering, members: Sequence[str | None] = ()) -> str:
    """Arm NN's front ends read no activation here, and their SAME padding can wrap below zero."""
    sides, kernel, strides = op.shape(2, 4)[1:3], op.shape(1, 4)[1:3], strides_of(op)
    fields = padded_window(op.options["padding"], sides, kernel, strides)
    if op.tensor(0).buffer:
        shape = op.counted(0, 4)
        if op.options["padding"] == "SAME":
            axes = zip(sides, strides, kernel, shape[1:3], strict=True)
            totals = [((side - 1) * stride + size - wanted) % 2**32 for side, stride, size, wanted in axes]
            fields = window(strides, [(total // 2, total - total // 2) for total in totals])
        fields |= {"output_shape": shape, "output_shape_enabled": True}
    return op.add(layers.TransposeConvolution2d, op.value(2), *(members or (op.value(1), op.optional(3))), **fields)


@shared(*_POOLS)
def pooling(op: Lowering) -> str:
    height, width = op.options["filter_height"], op.options["filter_width"]
    fields = padded_window(op.options["padding"], op.shape(0, 4)[1:3], (height, width), strides_of(op))
    fields |= {"pool_type": _POOLS[op.operator.type], "pool_height": height, "pool_width": width}
    return op.activated(op.add(layers.Pooling2d, op.value(0), **fields))


def custom_options(op: Lowering) -> Mapping[str, Any]:
    """The options of a custom operator, which are a FlexBuffer."""
    try:
        options = flexbuffers.Loads(op.operator.custom_options)
    except (ValueError, TypeError, LookupError, RecursionError, struct.error):
        options = None
    if not isinstance(options, dict):
        raise LayerscopeError("Its custom options cannot be read.")
    return options


@shared("MaxPool3D", "AveragePool3D")
def pooling_3d(op: Lowering) -> str:
    options = custom_options(op)
    match options.get("ksize"), options.get("strides"):
        case [_, int(depth), int(height), int(width), _], [_, int(z), int(y), int(x), _]:
            fields = padded_window(options.get("padding", ""), op.shape(0, 5)[1:4], (depth, height, width), (z, y, x))
        case _:
            raise LayerscopeError("Its ksize and strides must each hold five whole numbers.")
    fields |= {"pool_depth": depth, "pool_height": height, "pool_width": width}
    return op.add(layers.Pooling3d, op.value(0), pool_type=op.operator.kind.removesuffix("Pool3D"), **fields)


@shared("BATCH_MATMUL")
def batch_matmul(op: Lowering) -> str:
    x, y = op.options["adj_x"], op.options["adj_y"]
    return op.add(layers.BatchMatMul, op.value(0), op.value(1), transpose_x=x, transpose_y=y)


def as_rows(shape: Shape, size: int, width: int) -> Shape:
    if not width or size % width:
        raise ShapeError(f"{shape_text(shape)} does not divide into the weights' rows of {width}.")
    return size // width, width


def multiply_rows(op: Lowering, shape: Shape, *, flatten: bool, names: Sequence[str | None] = (None, None)) -> str:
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


@shared("FULLY_CONNECTED")
def fully_connected(op: Lowering) -> str:
    (units, features), given = op.shape(1, 2), op.info(0)
    rows = as_rows(given.shape, given.size, features)
    if op.options["weights_format"] != "DEFAULT":
        raise LayerscopeError("Its weights are shuffled for one of LiteRT's kernels.")
    if not op.options["keep_num_dims"]:
        return multiply_rows(op, (rows[0], units), flatten=given.shape != rows)
    if given.shape[-1:] != (features,):
        raise ShapeError(f"Its weights take rows of {features}, but its input is {shape_text(given.shape)}.")
    return multiply_rows(op, (*given.shape[:-1], units), flatten=given.rank > 2)


_DETECTION_FIELDS = {
    **{name: name for name in ("max_detections", "max_classes_per_detection", "num_classes")},
    **{name: name for name in ("nms_score_threshold", "nms_iou_threshold")},
    **{f"scale_{axis}": f"{axis}_scale" for axis in "xywh"},
}


@shared("TFLite_Detection_PostProcess")
def detection_post_process(op: Lowering, per_class: int = 100) -> Sequence[str]:
    options = custom_options(op)
    d = layers.DetectionPostProcessDescriptor(
        **{field: options.get(key, 0) for field, key in _DETECTION_FIELDS.items()},
        use_regular_nms=options.get("use_regular_nms", False),
        detections_per_class=options.get("detections_per_class", per_class),
    )
    count = d.max_detections * d.max_classes_per_detection
    kind, shapes = layers.DetectionPostProcess, ((1, count, 4), (1, count), (1, count), (1,))
    sources = {slot.name: op.value(n) for n, slot in enumerate(kind.source_slots)}
    results = {slot.name: op.result(n, shapes[n]) for n, slot in enumerate(kind.result_slots)}
    return op.add_all(kind, sources, descriptor=d, **results)
