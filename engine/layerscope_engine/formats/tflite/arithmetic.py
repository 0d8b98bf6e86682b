"""Handlers for operators that compute: elementwise ones, reductions, convolutions, pooling and products."""

import struct
from collections.abc import Mapping, Sequence
from typing import Any

from flatbuffers import flexbuffers

from layerscope_engine import layers
from layerscope_engine.base.errors import LayerscopeError, ShapeError
from layerscope_engine.graph.casts import WRAPPING_CAST, wraps
from layerscope_engine.layers import NHWC
from layerscope_engine.tensors import S32, shape_text

from ..positional.operators import POOLS, as_rows, multiply_rows, padded_window, reduced_axes, window
from .lowering import Lowering, shared


@shared("LEAKY_RELU")
def leaky_relu(op: Lowering) -> str:
    return op.add(layers.Activation, op.value(0), function="LeakyReLu", a=op.options["alpha"])


@shared("SQUARE")
def square(op: Lowering) -> str:
    return op.add(layers.ElementwiseBinary, op.value(0), op.value(0), operation="Mul")


@shared("FLOOR_DIV")
def floor_div(op: Lowering) -> str:
    quotient = op.add(layers.ElementwiseBinary, op.value(0), op.value(1), operation="Div")
    return quotient if op.result().dtype is S32 else op.add(layers.Floor, quotient)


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


@shared("MEAN")
def mean(op: Lowering) -> str:
    """Arm NN's front ends take `keep_dims` from the ranks, not from the option."""
    return op.add(layers.Mean, op.value(0), axis=reduced_axes(op), keep_dims=op.info(0).rank == op.result().rank)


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


@shared(*POOLS)
def pooling(op: Lowering) -> str:
    height, width = op.options["filter_height"], op.options["filter_width"]
    fields = padded_window(op.options["padding"], op.shape(0, 4)[1:3], (height, width), strides_of(op))
    fields |= {"pool_type": POOLS[op.operator.type], "pool_height": height, "pool_width": width}
    return op.activated(op.add(layers.Pooling2d, op.value(0), **fields))


def custom_options(op: Lowering) -> Mapping[str, Any]:
    """The options of a custom operator, which are a FlexBuffer."""
    try:
        options = flexbuffers.Loads(op.operator.custom_options)
    except (ValueError, TypeError, LookupError, OverflowError, RecursionError, struct.error):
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


@shared("CAST")
def cast(op: Lowering) -> str:
    made = op.add(layers.Cast, op.value(0))
    if wraps(op.info(0).dtype, op.result().dtype):
        op.builder.mark(WRAPPING_CAST)
    return made
