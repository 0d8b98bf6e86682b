"""Handlers for LiteRT's meaning of an operator, where Arm NN's front ends read it otherwise or not at all."""

import functools
import math
import struct
from collections.abc import Sequence

from layerscope_engine import layers
from layerscope_engine.base.errors import LayerscopeError, ShapeError
from layerscope_engine.layers.shapes import axis_index, broadcast, reduced
from layerscope_engine.tensors import shape_text

from ..positional import operators
from . import arithmetic, movement
from .importer import LiteRtImporter, own
from .weights import Stored

Made = str | Sequence[str]

SAME_SHAPE = ("COS", "ROUND", "SIGN", "ZEROS_LIKE", "GELU", "CUMSUM")
BROADCASTING = ("FLOOR_MOD", "ATAN2", "SELECT_V2", "BITWISE_XOR", "RIGHT_SHIFT")


@own(*SAME_SHAPE)
def same_shape(op: LiteRtImporter) -> Made:
    op.value(1 if op.operator.type == "CUMSUM" else 0)
    return op.operation(op.operator.type.lower(), op.shape(0), **op.options)


@own(*BROADCASTING)
def broadcasting(op: LiteRtImporter) -> Made:
    shapes = map(op.shape, range(3 if op.operator.type == "SELECT_V2" else 2))
    return op.operation(op.operator.type.lower(), functools.reduce(broadcast, shapes))


@own("SELECT")
def select(op: LiteRtImporter) -> Made:
    return op.operation("select", broadcast(op.shape(1), op.shape(2)))


@own("FLOOR_DIV")
def floor_div(op: LiteRtImporter) -> Made:
    return arithmetic.floor_div(op) if op.result().dtype.is_float else broadcasting(op)


@own("ADD_N")
def add_n(op: LiteRtImporter) -> Made:
    total = op.value(0)
    for value in op.every_value()[1:]:
        total = op.add(layers.ElementwiseBinary, total, value, operation="Add")
    return total


@own("DENSIFY")
def densify(op: LiteRtImporter) -> Made:
    """The dense weights take the operator's place, as a constant."""
    return op.builder.constant(op.label, op.result(0, op.shape(0)), Stored(op.tensor(0), op.shape(0)))


@own("MEAN", *operators.REDUCTIONS)
def reduce(op: LiteRtImporter) -> Made:
    axes, keep = operators.reduced_axes(op), op.options["keep_dims"]
    if not axes or not op.shape(0):
        return op.reshape(op.value(0), op.shape(0))
    if op.operator.type == "MEAN":
        return op.shaped(
            op.add(layers.Mean, op.value(0), axis=axes, keep_dims=keep), reduced(op.shape(0), axes, keep=keep)
        )
    return op.shaped(operators.reduce(op), reduced(op.shape(0), axes, keep=keep))


@own("REDUCE_ANY", "REDUCE_ALL")
def reduce_truth(op: LiteRtImporter) -> Made:
    axes = operators.reduced_axes(op)
    return op.operation(
        op.operator.type.lower(), reduced(op.shape(0), axes, keep=op.options["keep_dims"]), axes=tuple(axes)
    )


@own("ARG_MAX", "ARG_MIN")
def arg_min_max(op: LiteRtImporter) -> Made:
    made = operators.arg_min_max(op, output_type=op.result().dtype)
    return op.shaped(made, reduced(op.shape(0), operators.reduced_axes(op), keep=False))


@own("TOPK_V2")
def top_k(op: LiteRtImporter) -> Made:
    (count,), shape = op.counted(1, 1), op.shape(0)
    if not shape or not 0 <= count <= shape[-1]:
        raise ShapeError(f"{shape_text(shape)} has no top {count}.")
    return op.operation("top_k", *[(*shape[:-1], count)] * 2)


@own("RESHAPE")
def reshape(op: LiteRtImporter) -> Made:
    """LiteRT prefers the second input to the option."""
    target = op.options["new_shape"]
    if op.has(1) and op.info(1).rank == 1 and op.tensor(1).type == "INT32":
        target = op.result().shape if op.known(op.source(1)) is None and not op.resizing else op.ints(1)
    elif tuple(target) == (0,):  # How old converters wrote a scalar's shape.
        target = ()
    return op.reshape(op.value(0), operators.stretched(op.batched(1, target, 0), op.info(0).size))


@own("STRIDED_SLICE")
def strided_slice(op: LiteRtImporter) -> Made:
    d = movement.slice_descriptor(op)
    if op.options["offset"]:
        d = d.replace(end=[start + length for start, length in zip(d.begin, d.end, strict=False)])
    made = op.add(layers.StridedSlice, op.value(0), descriptor=d)
    return op.shaped(made, ()) if all(isinstance(entry, int) for entry in d.index(op.info(0).rank)) else made


@own("GATHER")
def gather(op: LiteRtImporter) -> Made:
    shape, indices, batches = op.shape(0), op.shape(1), op.options["batch_dims"]
    if not batches:
        return movement.gather(op)
    axis, batches = axis_index(op.options["axis"], len(shape)), batches + len(indices) * (batches < 0)
    if not 0 <= batches <= axis or shape[:batches] != indices[:batches]:
        raise ShapeError(f"{shape_text(shape)} and {shape_text(indices)} do not share {batches} batch dimensions.")
    return op.operation("gather", shape[:axis] + indices[batches:] + shape[axis + 1 :], axis=axis, batches=batches)


@own("GATHER_ND")
def gather_nd(op: LiteRtImporter) -> Made:
    made, indices = movement.gather_nd(op), op.shape(1)
    return op.shaped(made, indices[:-1] + op.shape(0)[indices[-1] :])


@own("EMBEDDING_LOOKUP")
def embedding_lookup(op: LiteRtImporter) -> Made:
    table = op.value(1)
    if op.info(1).dtype is not op.result().dtype:
        table = op.add(layers.Dequantize, table)
    return op.add(layers.Gather, table, op.value(0))


@own("BROADCAST_TO")
def broadcast_to(op: LiteRtImporter) -> Made:
    shape = tuple(op.ints(1))
    if broadcast(op.shape(0), shape) != shape:
        raise ShapeError(f"{shape_text(op.shape(0))} does not broadcast to {shape_text(shape)}.")
    return op.operation("broadcast_to", shape)


@own("BROADCAST_ARGS")
def broadcast_args(op: LiteRtImporter) -> Made:
    return op.operation("broadcast_args", max(op.shape(0, 1), op.shape(1, 1)))


@own("FILL")
def fill(op: LiteRtImporter) -> Made:
    if op.tensor(1).buffer and op.tensor(1).type == "FLOAT32":
        return movement.fill(op)
    return op.operation("fill", tuple(op.ints(0)))


@own("RANGE")
def count_up(op: LiteRtImporter) -> Made:
    bounds = [op.known(op.source(position)) for position in range(3)]
    match [given.item() for given in bounds if given is not None and given.size == 1]:
        case [start, limit, step] if step and math.isfinite((limit - start) / step):
            return op.operation("range", (max(math.ceil((limit - start) / step), 0),))
    raise LayerscopeError("Its length is only known when it runs.")


@own("ONE_HOT")
def one_hot(op: LiteRtImporter) -> Made:
    shape = op.shape(0)
    axis = axis_index(op.options["axis"], len(shape) + 1)
    return op.operation("one_hot", (*shape[:axis], op.counted(1, 1)[0], *shape[axis:]), axis=axis)


@own("TRANSPOSE_CONV")
def transpose_convolution(op: LiteRtImporter) -> Made:
    shape = op.batched(0, op.counted(0, 4), 2)
    strides, padding = arithmetic.strides_of(op), op.options["padding"]
    return op.activated(_upsampled(op, 2, 3, shape[1:3], strides, padding))


@own("Convolution2DTransposeBias")
def mediapipe_transpose_convolution(op: LiteRtImporter) -> Made:
    """MediaPipe's own form. Its options are three numbers: the padding (1 for SAME) and the strides."""
    if len(op.operator.custom_options) < 12:
        raise LayerscopeError("Its custom options cannot be read.")
    padding, across, down = struct.unpack_from("<3i", op.operator.custom_options)
    axes = zip(op.shape(0, 4)[1:3], op.shape(1, 4)[1:3], (down, across), strict=True)
    sides = [side * stride if padding == 1 else (side - 1) * stride + size for side, size, stride in axes]
    return _upsampled(op, 0, 2, sides, (down, across), "SAME" if padding == 1 else "VALID")


def _upsampled(
    op: LiteRtImporter, data: int, bias: int, sides: Sequence[int], strides: Sequence[int], padding: str
) -> str:
    """The padding is that of the forward convolution, from the output to the input."""
    given, weights = op.shape(data, 4), op.shape(1, 4)
    if op.resizing and given[1:] != op.tensor(data).shape[1:] and op.tensor(0).buffer:
        raise ShapeError("The size of its output is a constant.")
    return op.add(
        layers.TransposeConvolution2d, op.value(data), op.value(1), op.optional(bias),
        output_shape_enabled=True, output_shape=(given[0], *sides, weights[0]),
        **operators.padded_window(padding, sides, weights[1:3], strides),
    )  # fmt: skip
