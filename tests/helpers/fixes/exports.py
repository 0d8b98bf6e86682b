"""Small .tflite files with what today's exporters leave in a model. Some take several rounds of fixes."""

import numpy as np

from layerscope_engine.formats.tflite import Buffer
from tests.helpers.tflite import making

from .graphs import floats, one


def indices(g, shape, count, type="INT32"):
    """Computed ones, from 0 to `count` - 1."""
    spread = g.add("MUL", [g.add("LOGISTIC", [g.input("at", shape)]), g.constant(count - 0.01)])
    return g.add("CAST", [spread], type=type)


def position_ids(g):
    kept = g.add("NOT_EQUAL", [g.input("ids", (1, 12), "INT32"), g.constant([[1]])])
    counted = g.add("MUL", [g.add("CAST", [kept], type="INT64"), g.constant(np.arange(12)[None])])
    return g.add("CAST", [g.add("ADD", [counted, g.constant(np.int64([[2]]))])], type="INT32")


def wide_ends(g):
    limited = g.add("MINIMUM", [g.input("ids", (1, 4), "INT64"), g.constant(np.int64([[2**63 - 1]]))])
    return g.add("SUB", [g.add("MUL", [limited, g.constant(np.int64([[3]]))]), g.constant(np.int64([[1]]))])


def wide_indices(g):
    return g.add("GATHER", [g.constant(floats(7, 3)), indices(g, (2, 4), 7, "INT64")])


def pointwise_in_fewer_dimensions(g):
    """As a Swin transformer cuts an image up."""
    split = g.add("RESHAPE", [g.input("x", (2, 4, 6, 3)), g.constant([2, 2, 2, 2, 3, 3])])
    moved = g.add("TRANSPOSE", [split, g.constant([0, 1, 3, 2, 4, 5])])
    return g.add("RESHAPE", [g.add("MUL", [moved, g.constant(floats(1, 1, 1, 2, 3, 3))]), g.constant([8, 6, 3])])


def scalars(g):
    x = g.input("x", (2, 4))
    total = g.add("SUM", [g.add("ABS", [x]), g.constant([0, 1])])
    return g.add("DIV", [x, g.add("SQRT", [g.add("ADD", [total, g.constant(1.0)])])])


def coordinates_as_rows(g):
    return g.add("GATHER_ND", [g.input("x", (4, 5, 3)), indices(g, (2, 3, 2), 4)])


def batches_as_offsets(g):
    return g.add("GATHER", [g.input("x", (2, 3, 5, 2)), indices(g, (2, 4), 5)], axis=2, batch_dims=1)


def one_hot(g):
    return g.add("ONE_HOT", [indices(g, (2, 3), 6), g.constant(4), g.constant(0.9), g.constant(-0.1)], axis=1)


def filled(g):
    return g.add("FILL", [g.constant([2, 3]), g.add("REDUCE_MAX", [g.input("x", (4,)), g.constant([0])])])


def in_a_range(g):
    x = g.input("x", (2, 8))
    return g.add("LOGICAL_AND", [g.add("GREATER", [x, g.constant(-0.5)]), g.add("LESS", [x, g.constant(0.5)])])


def unread_input(g):
    x, _ = g.input("x", (2, 4)), g.input("token_types", (2, 4), "INT32")
    return g.add("TANH", [x])


def depth_as_channels(g):
    operands = [g.input("x", (2, 5, 4, 4, 2)), g.constant(floats(3, 3, 2, 2, 3)), g.constant(floats(3))]
    return g.add("CONV_3D", operands, stride_d=2, stride_h=2, fused_activation_function="RELU")


def upsampling(g):
    operands = [g.constant([1, 6, 6, 3]), g.constant(floats(3, 2, 2, 4)), g.input("x", (1, 3, 3, 4))]
    return g.add("TRANSPOSE_CONV", [*operands, g.constant(floats(3))], stride_h=2, stride_w=2, version=3)


def _four_bits(g, shape):
    packed = np.random.default_rng(0).integers(0, 256, np.prod(shape) // 2, np.uint8)
    return g.tensor("weights", shape, "INT4", np.linspace(0.1, 0.2, shape[0]), buffer=Buffer.of(packed.tobytes()))


def int4_weight_only(g):
    return g.add("FULLY_CONNECTED", [g.input("x", (2, 8)), g.add("DEQUANTIZE", [_four_bits(g, (4, 8))]), None])


def int4_embedding(g):
    return g.add("EMBEDDING_LOOKUP", [indices(g, (3,), 4), _four_bits(g, (4, 8))], type="FLOAT32")


def int4_in_int8(g):
    return g.add("FULLY_CONNECTED", [g.input("x", (2, 8), "INT8", 0.02), _four_bits(g, (4, 8)), None], scale=0.05)


EXPORTS = {
    f.__name__: f
    for f in (
        position_ids, wide_ends, wide_indices, pointwise_in_fewer_dimensions, scalars, coordinates_as_rows,
        batches_as_offsets, one_hot, filled, in_a_range, unread_input, depth_as_channels,
        upsampling, int4_weight_only, int4_embedding, int4_in_int8,
    )
} | {"constant_coordinates": one("GATHER_ND", [[0, 2], [0, 5]]), "nearest_even": one("ROUND")}  # fmt: skip

STREAMING = {
    "int8": lambda g: making.integer_lstm(g, (1, 1), hidden=(2**-7, -4)),
    "int8_with_saturating_gates": lambda g: making.integer_lstm(g, (1, 1), weights_scale=2**-4),
    "float": lambda g: making.lstm(g, (2, 1), parts=["projection"]),
    "single_step_operator": lambda g: making.lstm(g, (2,), kind="LSTM", parts=["peephole"]),
}
"""LSTMs that take one step in each inference."""
SEQUENCES = {
    "int8": making.integer_lstm,
    "long_and_time_major": lambda g: making.lstm(g, (20, 1), time_major=True),
    "normalised": lambda g: making.lstm(g, parts=["norm"]),
}
