"""Options, types and ranks that the parser's files leave out."""

import numpy as np
from flatbuffers import flexbuffers

from ..cases import BIAS_SCALES, FILTER_SCALES, FLAGS, PADS, ROWS, WHOLE, WINDOW, X
from ..making import COARSE, I8, U8, fed, floats, integers, lstm
from ..networks import add
from .registry import I16, SCALAR, case, several, single, widened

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
