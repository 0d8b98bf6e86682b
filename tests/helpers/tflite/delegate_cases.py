"""Small .tflite files for the delegate: all of the parser's, and those for what only the delegate does.

The first part of a further name says what the file is about, not how it ends.
"""

from dataclasses import replace
from functools import partial

import numpy as np
from flatbuffers import flexbuffers

from layerscope_engine.formats.positional.operators import BINARY, UNARY
from layerscope_engine.formats.tflite import Buffer, GraphBuilder

from . import cases, making
from .cases import BIAS_SCALES, FILTER_SCALES, FLAGS, PADS, ROWS, WHOLE, WINDOW, X
from .making import COARSE, I8, U8, computed, edit, fed, floats, integers, lstm, open_batch, operands
from .networks import add, halves, of

CASES = dict(cases.CASES)
case, single, several = making.registrars(CASES)

SCALAR, POSITIVE_SCALAR, VECTOR = fed(()), fed((), "positive"), fed((5,))
I16 = {"type": "INT16", "scale": 2**-12}


def early(values):
    """A parameter that is no constant, and that LiteRT computes while it prepares the model."""
    return lambda g: add(g, "MUL", values, np.ones_like(values, np.int32))


def widened(*shape):
    """Float16 weights behind a DEQUANTIZE."""
    values = np.random.default_rng(sum(shape)).normal(0, 0.4, shape).astype(np.float16)
    return lambda g: add(g, "DEQUANTIZE", values)


def hosted(g, tensor):
    """An operator that the delegate always leaves to LiteRT."""
    return g.add("COS", [tensor])


# Scalar results, to which the delegate gives no shape.

for kind in (*(kind for kind in UNARY if kind != "LOGICAL_NOT"), "RELU", "LOGISTIC", "FLOOR"):
    single(f"scalar/{kind}", kind, POSITIVE_SCALAR)
for kind in (*BINARY, "FLOOR_DIV", "LESS", "PRELU"):
    single(f"scalar/{kind}", kind, POSITIVE_SCALAR, 1.5)
for kind in ("SUM", "REDUCE_MAX", "MEAN"):
    single(f"scalar/{kind}", kind, VECTOR, [0])
single("scalar/SUM-of-all-axes", "SUM", ROWS, [0, 1, 2])
single("scalar/REDUCE_MAX-of-all-axes", "REDUCE_MAX", fed((3, 4)), [0, 1])
single("scalar/LOGICAL_NOT", "LOGICAL_NOT", fed((), type="BOOL"))
single("scalar/LOGICAL_OR", "LOGICAL_OR", fed((), type="BOOL"), fed((), type="BOOL"))
single("scalar/CAST", "CAST", fed((), type="INT32"), type="FLOAT32")
single("scalar/QUANTIZE", "QUANTIZE", SCALAR, **I8)
single("scalar/DEQUANTIZE", "DEQUANTIZE", fed((), **I8))
single("scalar/FILL", "FILL", np.zeros(0, np.int32), 1.5)
single("scalar/GATHER_ND", "GATHER_ND", VECTOR, [2])
single("scalar/EXPAND_DIMS", "EXPAND_DIMS", SCALAR, 0)
single("scalar/RESHAPE", "RESHAPE", SCALAR, [1, 1])
single("scalar/PACK", "PACK", SCALAR, SCALAR, values_count=2)
single("scalar/operand", "MUL", X, SCALAR)
single("scalar/compared", "LESS", VECTOR, 0.5)
case("scalar/EXPAND_DIMS-read")(lambda g: g.add("RELU", [add(g, "EXPAND_DIMS", SCALAR, 0)]))
case("scalar/SUM-read")(lambda g: add(g, "MUL", X, of(add(g, "SUM", VECTOR, [0]))))

# Constants, which each operator connects in its own way.

single("constant/PAD", "PAD", floats(2, 3), [[1, 0], [0, 2]])
single("constant/MIRROR_PAD", "MIRROR_PAD", floats(2, 3), [[1, 0], [0, 2]], mode="REFLECT")
single("constant/PRELU", "PRELU", floats(2, 3), fed((2, 3)))
single("constant/RELU", "RELU", floats(2, 3))
single("constant/CONV_2D", "CONV_2D", floats(1, 4, 4, 2), floats(3, 1, 1, 2), floats(3))
single("constant/FULLY_CONNECTED", "FULLY_CONNECTED", floats(2, 8), fed((5, 8)), None)
single("constant/FULLY_CONNECTED-rank-3", "FULLY_CONNECTED", floats(1, 2, 8), fed((5, 8)), None)
single("constant/bool", "LOGICAL_AND", fed((4,), type="BOOL"), np.array([True, False, True, True]))
single("constant/int64-indices", "GATHER", X, np.array([2, 0], np.int64), axis=1)
single("constant/int64-cast", "CAST", np.array([2, 0], np.int64), type="FLOAT32")
single("constant/int16", "MUL", fed(**I16), integers(4, dtype=np.int16, scale=2**-12), scale=2**-12)
single("constant/table", "GATHER", floats(5, 4), fed((3,), type="INT32"))
single("constant/BATCH_MATMUL", "BATCH_MATMUL", ROWS, floats(1, 8, 5))
several("constant/SPLIT", "SPLIT", [1, floats(2, 4)], [(2, 2)] * 2, num_splits=2)
several("constant/SPLIT_V", "SPLIT_V", [floats(2, 4), [1, 3], 1], [(2, 1), (2, 3)], num_splits=2)
several("constant/UNPACK", "UNPACK", [floats(2, 4)], [(4,)] * 2, num=2)


def sharing(name, shape, first, second):
    """Two operators in a row, each `(g, data, constant)`, that read one constant."""

    @case(f"constant/{name}")
    def build(g):
        shared = floats(*shape)(g)
        return second(g, first(g, X(g), shared), shared)


def added(g, data, constant):
    return g.add("ADD", [data, constant])


def biased(g, data, constant):
    return add(g, "CONV_2D", of(data), floats(4, 1, 1, 4), of(constant))


def biased_rows(g, data, constant):
    return add(g, "FULLY_CONNECTED", of(data), floats(4, 4), of(constant), keep_num_dims=True)


sharing("added-twice", (4,), added, added)
sharing("bias-twice", (4,), biased, biased)
sharing("bias-then-added", (4,), biased, added)
sharing("added-then-bias", (4,), added, biased)
sharing("added-then-bias-of-rows", (4,), added, biased_rows)
sharing("added-then-alpha", (4,), added, lambda g, data, constant: g.add("PRELU", [data, constant]))
sharing("added-then-bias-apart", (4,), added, lambda g, data, constant: biased(g, hosted(g, data), constant))
sharing("added-then-padded", (4,), added, lambda g, data, constant: [data, add(g, "PAD", of(constant), [[1, 1]])])

# Parameters that are not int32 constants.

single("parameter/TRANSPOSE-early", "TRANSPOSE", ROWS, early([0, 2, 1]), shape=(1, 8, 3))
single("parameter/RESHAPE-early", "RESHAPE", X, early([2, 60]), shape=(2, 60))
single("parameter/RESHAPE-option-and-early", "RESHAPE", X, early([2, 60]), shape=(2, 60), new_shape=[2, 60])
single("parameter/PADV2-computed-inside", "PADV2", X, PADS, computed([1.5]), shape=(1, 9, 7, 4))
single("parameter/SLICE-int64", "SLICE", ROWS, np.array([0, 1, 2], np.int64), np.array([1, 2, 3], np.int64))
single("parameter/TILE-int64", "TILE", ROWS, np.array([2, 1, 3], np.int64))
single("parameter/EXPAND_DIMS-int64", "EXPAND_DIMS", ROWS, np.int64(1))
single("parameter/PAD-int64-nothing", "PAD", ROWS, np.zeros((3, 2), np.int64))
single("parameter/MEAN-no-axes", "MEAN", X, np.zeros(0, np.int32))
single("parameter/REVERSE_V2-computed", "REVERSE_V2", X, computed([1]))
single("parameter/PADV2-fed", "PADV2", X, PADS, SCALAR, shape=(1, 9, 7, 4))
single("parameter/FILL-fed", "FILL", [2, 3], SCALAR, shape=(2, 3))
single("parameter/FILL-int32", "FILL", [2, 3], 7)
single("parameter/FILL-int64", "FILL", np.array([2, 3], np.int64), 1.5)
single("parameter/FILL-bool", "FILL", [2, 3], np.bool_(True))
case("parameter/RESHAPE-like")(
    lambda g: add(g, "RESHAPE", X, of(add(g, "SHAPE", fed((2, 60)), out_type="INT32")), shape=(2, 60))
)

# Kernels of LiteRT's that may leave an output's shape to the run.


def add_as_operand(kind, given, options, g):
    return add(g, kind, *given, **options)


def zeros_like(name, kind, *given, type="FLOAT32"):
    """An operator whose 2×3 values are random, so that only their shape is kept."""

    @case(name)
    def build(g):
        drawn = g.tensor("", (2, 3), type)
        g.operator(kind, operands(g, given), [drawn])
        return g.add("ZEROS_LIKE", [drawn])


single("dynamic/SLICE-size", "SLICE", ROWS, [0, 1, 2], computed([1, 2, 3]), shape=(1, 2, 3))
single("dynamic/SLICE-open", "SLICE", ROWS, [0, 1, 2], [-1, 2, 3], then=open_batch)
single(
    "dynamic/SLICE-open-input", "SLICE", ROWS, [0, 1, 2], [1, 2, 3],
    then=lambda g: edit(g.tensors, 0, shape_signature=(-1, 3, 8)),
)  # fmt: skip
single(
    "dynamic/SLICE-open-output", "SLICE", ROWS, computed([0, 1, 2]), [1, 2, 3], shape=(1, 2, 3),
    then=lambda g: edit(g.tensors, len(g.tensors) - 1, shape_signature=(1, -1, 3)),
)  # fmt: skip
single("dynamic/STRIDED_SLICE-open", "STRIDED_SLICE", ROWS, [0] * 3, [1, 2, 3], [1] * 3, then=open_batch)
several("dynamic/TOPK_V2-open", "TOPK_V2", [ROWS, 2], [(1, 3, 2)] * 2, open_batch, {1: "INT32"})
single("dynamic/TILE", "TILE", ROWS, computed([2, 1, 1]), shape=(2, 3, 8))
single("dynamic/FILL", "FILL", computed([2, 3]), 1.5, shape=(2, 3))
several("dynamic/RANGE-fed", "RANGE", [0, fed((), type="INT32"), 1], [(1,)], types={0: "INT32"})
several("dynamic/RANGE-early", "RANGE", [0, lambda g: add(g, "RANK", X), 1], [(4,)], types={0: "INT32"})
single("dynamic/ONE_HOT-early", "ONE_HOT", WHOLE, lambda g: add(g, "RANK", X), 1.0, -1.0, axis=1, shape=(4, 4, 6))
single("dynamic/ARG_MAX", "ARG_MAX", ROWS, computed([1]), shape=(1, 8), output_type="INT32")
single("dynamic/EXPAND_DIMS", "EXPAND_DIMS", ROWS, computed([1]), shape=(1, 1, 3, 8))
single("dynamic/BROADCAST_TO", "BROADCAST_TO", ROWS, computed([2, 3, 8]), shape=(2, 3, 8), version=2)
single("dynamic/TRANSPOSE_CONV-early", "TRANSPOSE_CONV", early([1, 6, 5, 3]), floats(3, 3, 3, 4), X, shape=(1, 6, 5, 3))
several("dynamic/SPLIT-early", "SPLIT", [early([2]), ROWS], [(1, 3, 4)] * 2, num_splits=2)
for kind in ("MEAN", "SUM", "REDUCE_MAX", "REDUCE_PROD"):
    single(f"dynamic/{kind}-early", kind, ROWS, early([1]), shape=(1, 8))
for kind in ("RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR"):
    single(f"dynamic/{kind}-early", kind, X, early([9, 7]), shape=(1, 9, 7, 4))
for kind in ("PAD", "MIRROR_PAD"):
    single(f"dynamic/{kind}-early", kind, X, early(PADS), shape=(1, 9, 7, 4))
single("dynamic/ARG_MAX-early", "ARG_MAX", ROWS, early([1]), shape=(1, 8), output_type="INT32")
single("dynamic/EXPAND_DIMS-early", "EXPAND_DIMS", ROWS, early([1]), shape=(1, 1, 3, 8))
single("dynamic/TILE-early", "TILE", ROWS, early([2, 1, 1]), shape=(2, 3, 8))
single("dynamic/FILL-early", "FILL", early([2, 3]), 1.5, shape=(2, 3))
single("dynamic/BROADCAST_TO-early", "BROADCAST_TO", ROWS, early([2, 3, 8]), shape=(2, 3, 8), version=2)
single("dynamic/STRIDED_SLICE-early", "STRIDED_SLICE", ROWS, [0] * 3, early([1, 2, 3]), [1] * 3, shape=(1, 2, 3))
single("dynamic/SPACE_TO_BATCH_ND-early", "SPACE_TO_BATCH_ND", X, [2, 3], early([[0, 0], [1, 0]]), shape=(6, 3, 2, 4))
several("dynamic/SPLIT_V-early", "SPLIT_V", [ROWS, early([3, 5]), 2], [(1, 3, 3), (1, 3, 5)], num_splits=2)
several("dynamic/UNIQUE", "UNIQUE", [VECTOR], [(5,)] * 2, types={1: "INT32"})
for name, given in {"computed": computed, "early": early}.items():
    for kind in ("RANDOM_UNIFORM", "RANDOM_STANDARD_NORMAL"):
        zeros_like(f"dynamic/{kind}-{name}", kind, given([2, 3]))
    several(
        f"dynamic/UNSORTED_SEGMENT_SUM-{name}", "UNSORTED_SEGMENT_SUM", [VECTOR, given([0, 1, 1, 0, 2]), [3]], [(3,)]
    )
    several(
        f"dynamic/CONV_3D_TRANSPOSE-{name}", "CONV_3D_TRANSPOSE",
        [given([1, 2, 3, 3, 3]), floats(1, 1, 1, 3, 2), fed((1, 2, 3, 3, 2))], [(1, 2, 3, 3, 3)],
    )  # fmt: skip
for kind, given in {
    "ADD": ([1, 30], [1, 30]), "SUB": ([3, 61], [1, 1]), "DIV": ([4, 120], [2, 2]), "GATHER": ([60, 2], [1, 0]),
    "RESHAPE": ([[2, 60]], [2]), "CONCATENATION": ([2], [60]), "PACK": (2, 60), "TILE": ([2, 60], [1]),
    "SLICE": ([2, 60, 7], [0], [2]), "STRIDED_SLICE": ([2, 60, 7], [0], [2], [1]), "SQUEEZE": ([[2, 60]],),
    "REDUCE_PROD": ([[1, 2], [6, 10]], [1]), "SUM": ([[1, 1], [30, 30]], [1]), "CAST": ([2, 60],),
}.items():  # fmt: skip
    options = {"values_count": 2} if kind == "PACK" else {}
    target = partial(add_as_operand, kind, given, options)
    single(f"dynamic/target-from-{kind}", "RESHAPE", X, target, shape=(2, 60))
zeros_like("dynamic/MULTINOMIAL", "MULTINOMIAL", fed((2, 5)), 3, type="INT32")
zeros_like("dynamic/MULTINOMIAL-constant", "MULTINOMIAL", floats(2, 5), 3, type="INT32")

# Options, types and ranks that the parser's files leave out.

for axis in (-1, -2, -4):
    single(f"option/PACK-axis{axis}", "PACK", ROWS, ROWS, axis=axis, values_count=2)
single("option/PACK-one", "PACK", ROWS, axis=1, values_count=1)
single("option/CONCATENATION-one", "CONCATENATION", X, axis=1)
single("option/CONCATENATION-empty", "CONCATENATION", fed((2, 3)), fed((2, 0)), axis=1)
single("option/SLICE-empty", "SLICE", ROWS, [0, 1, 2], [1, 0, 3])
single("option/STRIDED_SLICE-short", "STRIDED_SLICE", ROWS, [0, 1], [1, 3], [1, 1])
single("option/STRIDED_SLICE-new-axis", "STRIDED_SLICE", ROWS, [0] * 3, [1, 1, 2], [1] * 3, new_axis_mask=2)
single("option/STRIDED_SLICE-backwards", "STRIDED_SLICE", ROWS, [0, 0, 6], [1, 3, 1], [1, 1, -2])
single("option/TRANSPOSE-negative", "TRANSPOSE", ROWS, [0, -1, 1])
single("option/GATHER-one-batch", "GATHER", fed((1, 3, 4)), [[0, 2]], axis=1, batch_dims=1)
single("option/LESS-ranks", "LESS", fed((1, 1, 4)), fed((4,)))
single("option/LOGICAL_OR-ranks", "LOGICAL_OR", FLAGS, fed((4,), type="BOOL"))
single("option/PRELU-ranks", "PRELU", X, fed((4,)))
single("option/FLOOR_DIV-broadcast", "FLOOR_DIV", fed((3, 1)), fed((1, 4), "positive"))
single("option/ADD-rank-5", "ADD", fed((1, 2, 3, 2, 2)), floats(2))
single("option/ADD-tanh", "ADD", X, X, fused_activation_function="TANH")
single("option/ADD-int32-fused", "ADD", WHOLE, WHOLE, fused_activation_function="RELU")
single("option/ADD-int64", "ADD", fed((4,), type="INT64"), fed((4,), type="INT64"))
single("option/MUL-sign-bit", "MUL", X, X, fused_activation_function="SIGN_BIT")
single("option/MAX_POOL_2D-clamp", "MAX_POOL_2D", X, **WINDOW, fused_activation_function="RELU_N1_TO_1")
single("option/CAST-bool", "CAST", FLAGS, type="FLOAT32")
single("option/CAST-uint8", "CAST", fed(type="UINT8"), type="FLOAT32")
single("option/CAST-to-uint8", "CAST", fed(name="positive"), type="UINT8")
single("option/CAST-to-int8", "CAST", X, type="INT8")
single("option/CAST-to-bool", "CAST", X, type="BOOL")
for name, given in {"int8": fed(type="INT8"), "int16": fed(type="INT16"), "int32": WHOLE, "bool": FLAGS}.items():
    single(f"unscaled/RESHAPE-{name}", "RESHAPE", given, [2, -1])
    single(f"unscaled/CONCATENATION-{name}", "CONCATENATION", given, given, axis=1)
    single(f"unscaled/GATHER-{name}", "GATHER", given, [2, 0], axis=1)
    single(f"unscaled/EQUAL-{name}", "EQUAL", given, given)
BYTES = fed(type="INT8")
single("unscaled/PACK-int8", "PACK", fed((3, 4), type="INT8"), fed((3, 4), type="INT8"), values_count=2)
single("unscaled/PAD-int8", "PAD", BYTES, PADS)
single("unscaled/TILE-int8", "TILE", BYTES, [1, 2, 1, 1])
single("unscaled/ARG_MAX-int8", "ARG_MAX", BYTES, 1, output_type="INT32")
single("unscaled/SLICE-int8", "SLICE", BYTES, [0, 1, 2, 0], [1, 2, 2, 3])
single("unscaled/STRIDED_SLICE-int8", "STRIDED_SLICE", BYTES, [0, 1, 2, 0], [1, 4, 4, 3], [1] * 4)
several("unscaled/SPLIT-int8", "SPLIT", [1, BYTES], [(1, 3, 5, 4)] * 2, types={0: "INT8", 1: "INT8"}, num_splits=2)
single("unscaled/MAXIMUM-int8", "MAXIMUM", fed(type="INT8"), fed(type="INT8"))
single("unscaled/CAST-int8", "CAST", fed(type="INT8"), type="FLOAT32")
single("unscaled/CAST-int16", "CAST", fed(type="INT16"), type="FLOAT32")
single("unscaled/PAD-int32", "PAD", WHOLE, [[1, 1], [0, 2]])
single("unscaled/SUM-int32", "SUM", WHOLE, [1])
single("unscaled/MUL-int32", "MUL", WHOLE, WHOLE)
single("option/CAST-int64", "CAST", fed((4,), type="INT64"), type="INT32")
single("option/SHAPE-int64", "SHAPE", X, out_type="INT64", type="INT64")
single("option/ARG_MIN-int64", "ARG_MIN", X, 3, type="INT64", output_type="INT64")
single("option/SOFTMAX-int8", "SOFTMAX", fed(**I8), scale=1 / 256, zero_point=-128)
single("option/LOG_SOFTMAX-int8", "LOG_SOFTMAX", fed(**I8), scale=1 / 16, zero_point=127)
single("option/LOGISTIC-int16", "LOGISTIC", fed(**I16), scale=2**-15)
single("option/PAD-int16", "PAD", fed(**I16), PADS)
single("option/PADV2-uint8", "PADV2", fed(**U8), PADS, lambda g: g.constant(np.uint8(99), 1 / 32, 120))
single("option/MIRROR_PAD-int8", "MIRROR_PAD", fed(**I8), PADS, mode="REFLECT")
single("option/RESIZE_BILINEAR-int8", "RESIZE_BILINEAR", fed(**I8), [9, 7], half_pixel_centers=True)
single("option/SQUARED_DIFFERENCE-int8", "SQUARED_DIFFERENCE", fed(**I8), fed(**I8))
single("option/SPACE_TO_BATCH_ND-rank-3", "SPACE_TO_BATCH_ND", fed((1, 6, 2)), [2], [[0, 0]])
single("option/DEPTHWISE_CONV_2D-no-bias", "DEPTHWISE_CONV_2D", X, floats(1, 3, 3, 4))
single("option/DEPTHWISE_CONV_2D-int8-no-bias", "DEPTHWISE_CONV_2D", fed(**I8), integers(1, 3, 3, 4), **COARSE)
single("option/CONV_3D-no-bias", "CONV_3D", fed((1, 4, 5, 6, 2)), floats(2, 3, 1, 2, 3), None)
single("option/CONV_2D-fed-bias", "CONV_2D", X, floats(3, 3, 3, 4), fed((3,)))
single(
    "option/CONV_2D-int16", "CONV_2D", fed(**I16), integers(3, 3, 3, 4, scale=FILTER_SCALES),
    integers(3, scale=[scale / 128 for scale in BIAS_SCALES], dtype=np.int64), scale=2**-9,
)  # fmt: skip
single("option/FULLY_CONNECTED-vector", "FULLY_CONNECTED", fed((8,)), floats(5, 8), floats(5))
single("option/FULLY_CONNECTED-vector-kept", "FULLY_CONNECTED", fed((8,)), floats(5, 8), None, keep_num_dims=True)
single("option/FULLY_CONNECTED-other-rows", "FULLY_CONNECTED", fed((4, 4)), floats(5, 8), floats(5))
single(
    "option/FULLY_CONNECTED-int8-no-bias",
    "FULLY_CONNECTED",
    fed((2, 8), **I8),
    integers(5, 8),
    None,
    **COARSE,
    version=6,
)
single(
    "option/FULLY_CONNECTED-kept-fused", "FULLY_CONNECTED", ROWS, floats(5, 8), floats(5), keep_num_dims=True,
    fused_activation_function="RELU",
)  # fmt: skip
single("option/TRANSPOSE_CONV-absent-bias", "TRANSPOSE_CONV", [1, 6, 5, 3], floats(3, 3, 3, 4), X, None)
single(
    "option/TRANSPOSE_CONV-fused",
    "TRANSPOSE_CONV",
    [1, 6, 5, 3],
    floats(3, 3, 3, 4),
    X,
    fused_activation_function="RELU",
    version=4,
)
single("option/TRANSPOSE_CONV-float16", "TRANSPOSE_CONV", [1, 6, 5, 3], widened(3, 3, 3, 4), X)
single("option/FULLY_CONNECTED-float16", "FULLY_CONNECTED", fed((2, 8)), widened(5, 8), widened(5))
single("option/DEPTHWISE_CONV_2D-float16", "DEPTHWISE_CONV_2D", X, widened(1, 3, 3, 4), widened(4))
case("option/SQUEEZE-negative-read")(
    lambda g: g.add("RELU", [add(g, "SQUEEZE", fed((2, 1, 1, 3)), squeeze_dims=[-2, -3])])
)
case("option/LSTM-float16")(lambda g: lstm(g, weights=widened))
case("option/LSTM-plain")(lambda g: lstm(g, (2,), kind="LSTM"))
case("option/LSTM-square-time-major")(lambda g: lstm(g, (2, 2), time_major=True))
case("option/LSTM-plain-everything")(lambda g: lstm(g, (2,), kind="LSTM", parts=["peephole", "projection", "norm"]))
case("option/LSTM-one-step")(lambda g: lstm(g, (1,), kind="LSTM"))
single("option/FLOOR_DIV-by-larger", "FLOOR_DIV", fed((4,)), fed((3, 4), "positive"))
single("option/RESHAPE-expanded", "RESHAPE", X, [2, 60], new_shape=[1, 2, 60], shape=(2, 60))
single("option/L2_NORMALIZATION-rank-2", "L2_NORMALIZATION", fed((3, 8)))
single("option/L2_NORMALIZATION-rank-3", "L2_NORMALIZATION", fed((2, 3, 8)))
single("option/RESIZE_NEAREST_NEIGHBOR-shrunk", "RESIZE_NEAREST_NEIGHBOR", X, [4, 3], half_pixel_centers=True)
single("option/RESIZE_BILINEAR-shrunk", "RESIZE_BILINEAR", X, [4, 3], half_pixel_centers=True)
single("option/MEAN-twice-the-axis", "MEAN", X, [1, -3])
single("option/REVERSE_V2-negative", "REVERSE_V2", X, [-1])
single("option/TILE-scalar", "TILE", SCALAR, np.zeros(0, np.int32))
single("option/PRELU-float16", "PRELU", X, widened(1, 1, 4))
single("option/ADD-float16", "ADD", X, widened(4))
single("option/ADD-float16-scalar", "ADD", X, lambda g: add(g, "DEQUANTIZE", np.float16(1.5)))
single("option/DEQUANTIZE-fed-float16", "DEQUANTIZE", fed(type="FLOAT16"))
single("option/CAST-to-float16", "CAST", X, type="FLOAT16")


def pool_3d_options(padding):
    builder = flexbuffers.Builder()
    with builder.Map():
        builder.String("data_format", "NDHWC")
        builder.String("padding", padding)
        builder.TypedVectorFromElements("ksize", [1, 2, 3, 2, 1])
        builder.TypedVectorFromElements("strides", [1, 1, 2, 1, 1])
    return bytes(builder.Finish())


for kind in ("AveragePool3D", "MaxPool3D"):
    for padding, shape in {"SAME": (1, 4, 3, 6, 2), "VALID": (1, 3, 2, 5, 2)}.items():
        several(
            f"option/{kind}-{padding}", kind, [fed((1, 4, 5, 6, 2))], [shape], custom_options=pool_3d_options(padding)
        )

# Compute Library's comparisons write 255 for true.


def compared(g):
    return add(g, "LESS", fed((4, 8)), fed((4, 8)))


for name in ("FLOAT32", "INT32", "INT64"):
    single(f"true/CAST-{name}", "CAST", compared, type=name)
for kind in ("SELECT", "SELECT_V2"):
    single(f"true/{kind}", kind, compared, fed((4, 8)), fed((4, 8)))
for kind in ("REDUCE_ANY", "REDUCE_ALL"):
    single(f"true/{kind}", kind, lambda g: add(g, "LESS", fed((32, 2)), fed((32, 2))), [1])
for kind in ("LOGICAL_AND", "LOGICAL_OR", "EQUAL"):
    single(f"true/{kind}", kind, compared, fed((4, 8), type="BOOL"))
single("true/LOGICAL_NOT", "LOGICAL_NOT", compared)
single("true/LOGICAL_AND-then-CAST", "CAST", lambda g: add(g, "LOGICAL_AND", compared, compared), type="FLOAT32")
single("true/RESHAPE-then-CAST", "CAST", lambda g: add(g, "RESHAPE", compared, [32]), type="FLOAT32")
single("true/CAST-to-bool", "CAST", WHOLE, type="BOOL")

# Quantised operators, with the outputs that the converter gives them.

NOT_IN_LITERT = {"uint8/ABS", "uint8/BATCH_MATMUL", "int16/L2_NORMALIZATION", "int16/ARG_MAX", "int16/PRELU"}


def quantised(name, typed, lowest, steps):
    """`lowest` is the type's least value, and `steps` the number of its values."""
    x, rows, single_as = fed(**typed), fed((2, 3, 8), **typed), partial(single_of_type, name)
    middle, is_wide = lowest + steps // 2, steps > 256
    coarse = {"scale": typed["scale"] * 2.5, "zero_point": 0 if is_wide else middle + 5}
    unit = {"scale": 2 / steps, "zero_point": middle}
    share = unit if is_wide else {"scale": 1 / steps, "zero_point": lowest}
    for kind in ("RELU", "RELU6", "HARD_SWISH", "ABS", "QUANTIZE"):
        single_as(kind, x, **coarse)
    for kind in ("ADD", "SUB", "MUL"):
        single_as(kind, x, fed((4,), **typed | coarse), **coarse)
    for kind in ("MAXIMUM", "MINIMUM", "GREATER"):
        single_as(kind, x, x)
    for kind in ("MEAN", "SUM"):
        single_as(kind, x, [2], **coarse)
    for kind in ("RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR"):
        single_as(kind, x, [9, 7], align_corners=True)
    for kind in ("MAX_POOL_2D", "AVERAGE_POOL_2D"):
        single_as(kind, x, **WINDOW, fused_activation_function="RELU6")
    single_as("LEAKY_RELU", x, alpha=0.2, **coarse)
    single_as("PRELU", x, fed((1, 1, 4), **typed), **coarse)
    single_as("LOGISTIC", x, **share)
    single_as("SOFTMAX", x, beta=1.0, **share)
    single_as("TANH", x, **unit)
    single_as("L2_NORMALIZATION", x, **unit)
    single_as("DEQUANTIZE", x)
    single_as("REDUCE_MAX", x, [1, 2])
    single_as("ARG_MAX", x, 2, output_type="INT32")
    single_as("BATCH_MATMUL", rows, rows, adj_y=True, **coarse | {"scale": typed["scale"] * 40})
    single_as("PAD", x, PADS)
    single_as("PACK", rows, rows, axis=3, values_count=2)
    single_as("GATHER", x, [2, 0], axis=2)
    single_as("TILE", rows, [1, 2, 1])
    single_as("SPACE_TO_BATCH_ND", x, [2, 3], [[0, 0], [1, 0]])
    single_as("STRIDED_SLICE", rows, [0, 2, 1], [2, 0, 7], [1, -1, 2])


def single_of_type(name, kind, *given, **options):
    if f"{name}/{kind}" not in NOT_IN_LITERT:
        single(f"{name}/{kind}", kind, *given, **options)


quantised("int8", I8, -128, 256)
quantised("uint8", U8, 0, 256)
quantised("int16", I16, -(2**15), 2**16)
single("int8/MAXIMUM-rescaled", "MAXIMUM", fed(**I8), fed(**I8), **COARSE)
single("int8/RESIZE_BILINEAR-rescaled", "RESIZE_BILINEAR", fed(**I8), [9, 7], **COARSE)
single("int8/REDUCE_PROD-two-axes", "REDUCE_PROD", fed((8, 3, 3), **I8), [1, 2])
single("int8/SUM-two-axes", "SUM", fed(**I8), [1, 2])
SHIFTED, ZERO_BIASES = {"scale": 1 / 256, "zero_point": 20}, lambda g: g.constant(np.zeros(3, np.int32), 2**-13)
single(
    "int8/DEPTHWISE_CONV_2D-zero-point", "DEPTHWISE_CONV_2D", fed((1, 6, 5, 3), **I8), integers(1, 3, 3, 3, **SHIFTED),
    ZERO_BIASES, scale=1 / 32,
)  # fmt: skip
single("int8/TRANSPOSE_CONV-zero-point", "TRANSPOSE_CONV", [1, 6, 5, 3], integers(3, 3, 3, 4, **SHIFTED), fed(**I8))
single("int8/FULLY_CONNECTED-zero-point", "FULLY_CONNECTED", fed((2, 8), **I8), integers(3, 8, **SHIFTED), ZERO_BIASES)
for channels in (4, 16):
    single(
        f"int8/CONV_2D-tanh-{channels}-channels", "CONV_2D", fed((1, 3, 2, channels), **I8),
        integers(3, 3, 3, channels), ZERO_BIASES, fused_activation_function="TANH",
    )  # fmt: skip
for kind, filters in {"CONV_2D": 3, "DEPTHWISE_CONV_2D": 1}.items():
    convolved = partial(add_as_operand, kind, (fed((1, 4, 5, 3), **I8), integers(filters, 3, 3, 3), ZERO_BIASES), {})
    single(f"int8/{kind}-then-HARD_SWISH", "HARD_SWISH", convolved)
    single(f"int8/{kind}-then-LEAKY_RELU", "LEAKY_RELU", convolved, alpha=0.25)
    single(f"int8/{kind}-then-RELU6", "RELU6", convolved)
single("int8/RSQRT", "RSQRT", fed(**I8 | {"zero_point": -128}), scale=1 / 64, zero_point=-128)
single("int8/EXP", "EXP", fed(**I8), scale=1 / 4, zero_point=-128)
single(
    "int8/DEPTHWISE_CONV_2D", "DEPTHWISE_CONV_2D", fed((1, 6, 5, 3), **I8),
    integers(1, 3, 3, 3, scale=FILTER_SCALES, axis=3), integers(3, scale=BIAS_SCALES, dtype=np.int32), **COARSE,
)  # fmt: skip
single(
    "int8/TRANSPOSE_CONV", "TRANSPOSE_CONV", [1, 12, 10, 3], integers(3, 3, 3, 4, scale=FILTER_SCALES), fed(**I8),
    stride_h=2, stride_w=2, **COARSE,
)  # fmt: skip

# Partitions: each is a network of its own.

case("partition/three")(lambda g: g.add("RELU", [hosted(g, add(g, "ABS", X))]))
case("partition/activation-apart")(lambda g: g.add("RELU", [hosted(g, biased(g, X(g), floats(4)(g)))]))
case("partition/reshape-at-the-end")(lambda g: hosted(g, add(g, "RESHAPE", of(add(g, "ABS", X)), [2, 60])))
case("partition/reshape-at-the-start")(lambda g: g.add("ABS", [add(g, "RESHAPE", of(hosted(g, X(g))), [2, 60])]))
case("partition/weights-for-LiteRT")(lambda g: add(g, "ATAN2", fed((4,)), widened(4)))


@case("partition/residual")
def residual(g):
    reshaped = add(g, "RESHAPE", of(add(g, "ABS", X)), [2, 60])
    return g.add("ADD", [reshaped, hosted(g, g.add("NEG", [reshaped]))])


@case("partition/branches-are-gathered")
def branches(g):
    x = X(g)
    ends = [g.add("TANH", [hosted(g, g.add(kind, [x]))]) for kind in ("ABS", "NEG")]
    return g.add("ADD", ends)


@case("partition/LiteRT-first")
def litert_first(g):
    x = X(g)
    return g.add("MUL", [hosted(g, x), hosted(g, g.add("ABS", [x]))])


@case("partition/weights-made-earlier")
def weights_made_earlier(g):
    """Every DEQUANTIZE of a constant joins the first partition, so a later convolution's weights are an input."""
    first = add(g, "CONV_2D", X, widened(4, 1, 1, 4), widened(4))
    return add(g, "CONV_2D", of(hosted(g, first)), widened(4, 3, 3, 4), widened(4))


@case("partition/pad-apart")
def pad_apart(g):
    padded = add(g, "MIRROR_PAD", X, [[0, 0], [1, 1], [1, 1], [0, 0]], mode="REFLECT")
    return add(g, "CONV_2D", of(padded), floats(3, 3, 3, 4), of(hosted(g, fed((3,))(g))), padding="VALID")


@case("partition/view-for-LiteRT")
def view_for_litert(g):
    first, second = halves(g, (2, 3, 4, 2), 1)
    return g.add("ADD", [g.add("RELU", [first]), hosted(g, second)])


@case("partition/concatenation-of-both")
def concatenation_of_both(g):
    x = fed((1, 3, 4))(g)
    return g.add("CONCATENATION", [g.add("RELU", [x]), hosted(g, x)], axis=2)


@case("partition/dead-operator")
def dead_operator(g):
    x = X(g)
    g.add("ABS", [x])
    return g.add("RELU", [x])


@case("partition/dead-input")
def dead_input(g):
    add(g, "ABS", X)
    return add(g, "RELU", X)


@case("partition/dead")
def dead_partition(g):
    output = hosted(g, X(g))
    g.add("ABS", [output])
    return output


@case("partition/input-is-an-output")
def input_is_an_output(g):
    x = X(g)
    return x, g.add("RELU", [x])


@case("partition/profiled")
def profiled(g):
    """Three partitions with what renames a layer: a folded PAD, fused activations, a chained SUM and a flattening."""
    padded = add(g, "PAD", X, [[0, 0], [1, 1], [1, 1], [0, 0]])
    x = add(g, "CONV_2D", of(padded), floats(4, 3, 3, 4), floats(4), padding="VALID", fused_activation_function="RELU6")
    x = g.add("RELU", [add(g, "ADD", of(g.add("CEIL", [hosted(g, x)])), floats(4))])
    x = add(g, "FULLY_CONNECTED", of(x), floats(3, 4), floats(3), keep_num_dims=True)
    return add(g, "SUM", of(hosted(g, x)), [1, 2])


@case("partition/output-twice")
def output_twice(g):
    return [add(g, "RELU", X)] * 2


@case("partition/constant-is-an-output")
def constant_is_an_output(g):
    constant = floats(4)(g)
    return constant, g.add("ADD", [X(g), constant])


@case("partition/sparse-weights")
def sparse_weights(g):
    """LiteRT makes them dense, so they enter the partition as an input."""
    levels = [{"format": "DENSE", "dense_size": size} for size in (3, 1, 1)]
    levels.append({
        "format": "SPARSE_CSR", "array_segments_type": "Uint8Vector", "array_segments": {"values": (0, 1, 1, 3)},
        "array_indices_type": "Uint8Vector", "array_indices": {"values": (2, 0, 3)},
    })  # fmt: skip
    sparsity = {"traversal_order": (0, 1, 2, 3), "block_map": (), "dim_metadata": tuple(levels)}
    values = Buffer.of(np.array([1, -2, 0.5], "<f2").tobytes())
    stored = g.tensor("sparse", (3, 1, 1, 4), "FLOAT16", buffer=values, sparsity=sparsity)
    return add(g, "CONV_2D", X, of(g.add("DEQUANTIZE", [g.add("DENSIFY", [stored])])), widened(3))


def variables(g, shape):
    """LiteRT keeps the order of the operators on variables, though no tensor joins the write to the read."""
    handle, read = g.tensor("", (), "RESOURCE"), g.tensor("", shape)
    g.operator("VAR_HANDLE", [], [handle], shared_name="state")
    g.operator("ASSIGN_VARIABLE", [handle, add(g, "NEG", fed(shape))], [])
    g.operator("READ_VARIABLE", [handle], [read])
    return g.add("ABS", [read])


case("partition/variables")(lambda g: variables(g, (2, 3)))
case("dynamic/READ_VARIABLE-scalar")(lambda g: variables(g, ()))


@case("partition/dynamic-second-subgraph")
def dynamic_second_subgraph(g):
    return calling(g.finish(add(g, "RELU", X)), lambda g: [add(g, "RESHAPE", X, computed([2, 60]), shape=(2, 60))])


@case("partition/second-subgraph-aborts")
def second_subgraph_aborts(g):
    return calling(g.finish(add(g, "RELU", X)), lambda g: [add(g, "PAD", floats(2), [[1, 0]])])


single("partition/WHERE", "WHERE", fed((4,), type="BOOL"), type="INT64", shape=(1, 1))


def calling(file, *builds):
    """The file with a further subgraph for each `build(g)`, which returns its outputs."""
    builders = [GraphBuilder() for _ in builds]
    graphs = [g.finish(*build(g)).subgraphs[0] for g, build in zip(builders, builds, strict=True)]
    return replace(file, subgraphs=(*file.subgraphs, *graphs))


def loop(name, step):
    """Three turns of `step(g, x)`, between two operators that the delegate takes."""

    def state(g):
        return g.input("", (), "INT32"), g.input("", (2, 3))

    def body(g):
        count, x = state(g)
        return add(g, "ADD", of(count), 1), step(g, x)

    @case(f"partition/{name}")
    def build(g):
        ends = [g.tensor("", (), "INT32"), g.tensor("", (2, 3))]
        start = [g.constant(0), add(g, "NEG", fed((2, 3)))]
        g.operator("WHILE", start, ends, cond_subgraph_index=1, body_subgraph_index=2)
        return calling(g.finish(g.add("ABS", [ends[1]])), lambda g: [add(g, "LESS", of(state(g)[0]), 3)], body)


loop("WHILE", lambda g, x: g.add("TANH", [x]))
loop("WHILE-wrong", lambda g, x: add(g, "ADD", of(x), 1.5, fused_activation_function="TANH"))
loop("WHILE-aborts", lambda g, x: g.add("ADD", [x, add(g, "PAD", floats(1, 3), [[1, 0], [0, 0]])]))


@case("partition/IF")
def branches_of_if(g):
    output = g.tensor("", (2, 3))
    inputs = operands(g, [fed((1,), type="BOOL"), of(add(g, "NEG", fed((2, 3))))])
    g.operator("IF", inputs, [output], then_subgraph_index=1, else_subgraph_index=2)
    return calling(g.finish(output), lambda g: [add(g, "RELU", fed((2, 3)))], lambda g: [add(g, "ABS", fed((2, 3)))])
