"""Handlers for the operations that mean to Android what they mean to the driver, and that TfLite states otherwise."""

import math

import numpy as np

from layerscope_engine import layers
from layerscope_engine.base.errors import ShapeError
from layerscope_engine.layers import NHWC
from layerscope_engine.layers.shapes import axis_index, split_image
from layerscope_engine.tensors import Shape, shape_text

from ..positional.operators import POOLS, reduced_axes, stretched, transpose
from .lowering import Lowering, shared
from .records import STORAGE
from .weighted import window_fields


@shared("SQRT")
def square_root(op: Lowering) -> str:
    return op.add(layers.Activation, op.value(0), function="Sqrt")


@shared("ELU")
def elu(op: Lowering) -> str:
    return op.add(layers.Activation, op.value(0), function="Elu", a=op.options["alpha"])


@shared("SOFTMAX", "LOG_SOFTMAX")
def softmax(op: Lowering) -> str:
    kind = layers.Softmax if op.operator.kind == "SOFTMAX" else layers.LogSoftmax
    return op.add(kind, op.value(0), beta=op.options["beta"], axis=op.options["axis"])


@shared("MEAN")
def mean(op: Lowering) -> str:
    return op.add(layers.Mean, op.value(0), axis=reduced_axes(op), keep_dims=op.options["keep_dims"] > 0)


@shared("INSTANCE_NORMALIZATION")
def instance_normalisation(op: Lowering) -> str:
    o = op.options
    fields = {"gamma": o["gamma"], "beta": o["offset"], "eps": o["epsilon"]}
    return op.add(layers.InstanceNormalization, op.value(0), data_layout=op.layout, **fields)


def normalised(op: Lowering, value: str, layout: layers.DataLayout = NHWC) -> str:
    """The L2 or local response normalisation of an image's channels."""
    o, shape = op.options, op.builder.tensors[value].shape
    if op.operator.kind == "L2_NORMALIZATION":
        return op.add(layers.L2Normalization, value, shape=shape, data_layout=layout)
    fields = {"norm_size": 2 * o["radius"] + 1, "k": o["bias"], "alpha": o["alpha"], "beta": o["beta"]}
    return op.add(layers.Normalization, value, shape=shape, data_layout=layout, **fields)


@shared(*POOLS)
def pool(op: Lowering) -> str:
    height, width = op.options["filter_height"], op.options["filter_width"]
    fields = {"pool_type": POOLS[op.operator.kind], "pool_height": height, "pool_width": width}
    return op.activated(op.add(layers.Pooling2d, op.value(0), **fields, **window_fields(op, (height, width))))


def _scaled(op: Lowering, side: int, scale: float) -> int:
    """The product is rounded to the scale's own type first."""
    number = np.dtype(STORAGE[op.operand(1).type]).type
    with np.errstate(over="ignore", invalid="ignore"):
        product = float(number(side) * number(scale))
    if not math.isfinite(product):
        raise ShapeError(f"A side of {side} cannot be scaled by {scale}.")
    return math.floor(product)


def resized_sides(op: Lowering) -> tuple[int, int]:
    """The height and width that a resize asks for, outright or by scales."""
    o, (_, (height, width), _) = op.options, split_image(op.shape(0, 4), op.layout)
    if "height" in o:
        return o["height"], o["width"]
    return _scaled(op, height, o["height_scale"]), _scaled(op, width, o["width_scale"])


@shared("RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR")
def resize(op: Lowering) -> str:
    o, (height, width) = op.options, resized_sides(op)
    return op.add(
        layers.Resize,
        op.value(0),
        target_height=height,
        target_width=width,
        method="Bilinear" if op.operator.kind == "RESIZE_BILINEAR" else "NearestNeighbor",
        data_layout=op.layout,
        align_corners=o["align_corners"],
        half_pixel_centers=o["half_pixel_centers"],
    )


@shared("DEPTH_TO_SPACE", "SPACE_TO_DEPTH")
def depth_blocks(op: Lowering) -> str:
    kind = layers.DepthToSpace if op.operator.kind == "DEPTH_TO_SPACE" else layers.SpaceToDepth
    return op.add(kind, op.value(0), block_size=op.options["block_size"], data_layout=op.layout)


def _block_shape(op: Lowering, count: int) -> list[int]:
    block = op.counted(1, count)
    if min(block, default=1) < 1:
        raise ShapeError(f"Every block size must be at least 1, not {block}.")
    return block


def _paddings(op: Lowering, position: int, count: int) -> list[tuple[int, int]]:
    pairs, shape = op.pairs(position), op.operand(position).dimensions
    if len(shape) != 2 or math.prod(shape) != 2 * count:
        raise ShapeError(f"The paddings must be {count}×2, not {shape_text(shape)}.")
    return pairs


@shared("BATCH_TO_SPACE_ND")
def batch_to_space(op: Lowering) -> str:
    return op.add(layers.BatchToSpaceNd, op.value(0), block_shape=_block_shape(op, 2), data_layout=op.layout)


@shared("SPACE_TO_BATCH_ND")
def space_to_batch(op: Lowering) -> str:
    count = op.info(0).rank - 2
    block, pads = _block_shape(op, count), _paddings(op, 2, count)
    return op.add(layers.SpaceToBatchNd, op.value(0), block_shape=block, pad_list=pads, data_layout=op.layout)


@shared("CHANNEL_SHUFFLE")
def channel_shuffle(op: Lowering) -> str:
    axis = axis_index(op.options["axis"], op.info(0).rank)
    return op.add(layers.ChannelShuffle, op.value(0), num_groups=op.options["groups"], axis=axis)


@shared("PAD", "PAD_V2")
def pad(op: Lowering) -> str:
    given = op.info(0)
    fill = op.options.get("value", given.offset)
    return op.add(layers.Pad, op.value(0), pad_list=_paddings(op, 1, given.rank), pad_value=fill)


def reshaped_to(op: Lowering, shape: Shape) -> str:
    return op.add(layers.Reshape, op.value(0), target_shape=shape)


@shared("RESHAPE")
def reshape(op: Lowering) -> str:
    given, wanted = op.info(0), op.ints(1)
    shape = stretched(wanted, given.size)
    if len(op.operand(1).dimensions) != 1 or math.prod(shape) != given.size:
        raise ShapeError(f"{shape_text(given.shape)} cannot be reshaped to {op.known(1).tolist()}.")
    return reshaped_to(op, shape)


@shared("TRANSPOSE")
def transpose_or_reverse(op: Lowering) -> str:
    if op.has(1):
        return transpose(op)
    return op.add(layers.Transpose, op.value(0), dim_mappings=range(op.info(0).rank)[::-1])


@shared("STRIDED_SLICE")
def strided_slice(op: Lowering) -> str:
    begin, end, stride = (op.counted(position, op.info(0).rank) for position in (1, 2, 3))
    if 0 in stride:
        raise ShapeError("A stride cannot be 0.")
    masks = {name: op.options[name] for name in ("begin_mask", "end_mask", "shrink_axis_mask")}
    return op.add(layers.StridedSlice, op.value(0), begin=begin, end=end, stride=stride, data_layout=NHWC, **masks)


@shared("GATHER")
def gather(op: Lowering) -> str:
    axis_index(op.options["axis"], op.info(0).rank)
    return op.add(layers.Gather, op.value(0), op.value(2), axis=op.options["axis"])


def joined(op: Lowering) -> tuple[list[str], int]:
    """What a concatenation joins, and the axis counted from the start."""
    values = [op.value(position) for position in range(len(op.operator.inputs) - 1)]
    return values, axis_index(op.options["axis"], op.info(0).rank)


@shared("FILL")
def fill(op: Lowering) -> str:
    shape = op.declared().dimensions if op.declared().is_static else tuple(op.ints(0))
    return op.add(layers.Fill, op.value(0), shape=shape, value=op.options["value"])
