"""Small .tflite files: one or more for every operator, refusal and option that the parser drops.

`CASES` maps a name to a function that builds the records. A name's first part says what the real Arm NN does on CpuAcc
with CpuRef behind it: `reads`, `refuses` (or aborts, or fails to run), `drifts` (it computes something else than
LiteRT) or `falls-back`.
"""

from dataclasses import replace

import numpy as np
from flatbuffers import flexbuffers

from layerscope_engine.formats.positional.operators import BINARY, COMPARISONS, REDUCTIONS, UNARY
from layerscope_engine.formats.tflite import Buffer, Quantization
from tests.helpers.tflite import networks  # noqa: F401  It adds its cases.
from tests.helpers.tflite.making import (
    CASES,
    COARSE,
    I8,
    IMAGE,
    U8,
    case,
    computed,
    edit,
    fed,
    floats,
    integer_lstm,
    integers,
    leave_open,
    lstm,
    open_batch,
    operands,
    several,
    single,
)

__all__ = ["CASES"]

X, POSITIVE, FLAGS, ROWS = fed(), fed(name="positive"), fed(type="BOOL"), fed((1, 3, 8))
WHOLE = fed((4, 6), "signed", type="INT32")
WINDOW = {"filter_height": 3, "filter_width": 2, "stride_h": 2}
PADS = [[0, 0], [1, 2], [2, 0], [0, 0]]
FILTER_SCALES = [1 / 256, 1 / 300, 1 / 400]
BIAS_SCALES = [scale / 32 for scale in FILTER_SCALES]

# What the parser reads as LiteRT does.

for kind in UNARY:
    single(f"{'falls-back' if kind == 'CEIL' else 'reads'}/{kind}", kind, FLAGS if kind == "LOGICAL_NOT" else POSITIVE)
for kind in (*BINARY, *COMPARISONS, "FLOOR_DIV"):
    if kind != "POW":
        single(f"reads/{kind}", kind, X, fed((1, 1, 5, 1) if kind in COMPARISONS else (5, 1), "positive"))
single("reads/POW", "POW", lambda g: g.add("ABS", [X(g)]), 1.5)
single("drifts/POW-negative", "POW", X, 3.0)
for kind in ("RELU", "RELU6", "LOGISTIC", "TANH", "ELU", "HARD_SWISH", "SQUARE", "LOG_SOFTMAX", "L2_NORMALIZATION"):
    single(f"reads/{kind}", kind, X)
for kind in (*REDUCTIONS, "MEAN"):
    single(f"reads/{kind}", kind, X, [-1, 1])
for kind in ("ARG_MAX", "ARG_MIN"):
    single(f"reads/{kind}", kind, X, -1, output_type="INT32")
for kind in ("AVERAGE_POOL_2D", "MAX_POOL_2D"):
    single(f"reads/{kind}", kind, X, **WINDOW, fused_activation_function="RELU")
    single(f"reads/{kind}-int8", kind, fed(**I8), **WINDOW, padding="VALID")
for kind in ("RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR"):
    single(f"reads/{kind}", kind, X, [9, 7])
    single(f"drifts/{kind}-half-pixel", kind, X, [9, 7], half_pixel_centers=True)
single("reads/RESIZE_BILINEAR-corners", "RESIZE_BILINEAR", X, [9, 7], align_corners=True)
single("reads/RESIZE_NEAREST_NEIGHBOR-doubled", "RESIZE_NEAREST_NEIGHBOR", X, [12, 10], half_pixel_centers=True)
single("reads/ADD-fused", "ADD", X, floats(4), fused_activation_function="RELU6")
single("reads/ADD-scalar", "ADD", fed(()), 1.5)
single("reads/ADD-int8", "ADD", fed(**I8), fed(**I8), **COARSE, fused_activation_function="RELU")
single("reads/ADD-without-options", "ADD", X, X, then=lambda g: edit(g.operators, 0, options=None))
single("reads/MUL-open-sides", "MUL", X, floats(4), then=lambda g: leave_open(g, 0, 1, 2))
single("reads/ARG_MAX-int64", "ARG_MAX", X, np.int64(1), type="INT64", output_type="INT64")
single("reads/ARG_MAX-scalar", "ARG_MAX", fed((7,)), 0, output_type="INT32")
single("reads/MEAN-kept", "MEAN", fed(**I8), [1, 2], keep_dims=True)
single("reads/MEAN-scalar", "MEAN", X, [0, 1, 2, 3])
single("reads/SUM-kept", "SUM", X, 2, keep_dims=True, then=open_batch)
single("reads/LEAKY_RELU", "LEAKY_RELU", X, alpha=0.2)
single("reads/PRELU", "PRELU", X, floats(1, 1, 4))
single("reads/SOFTMAX", "SOFTMAX", X, beta=0.5)
single("reads/LOCAL_RESPONSE_NORMALIZATION", "LOCAL_RESPONSE_NORMALIZATION", X, radius=1, bias=2, alpha=0.5, beta=0.7)
single("reads/CAST", "CAST", WHOLE, type="FLOAT32")
single("reads/CAST-to-int32", "CAST", X, type="INT32")
single("reads/QUANTIZE", "QUANTIZE", X, **I8)
single("reads/QUANTIZE-again", "QUANTIZE", fed(**U8), **I8)
single("reads/DEQUANTIZE", "DEQUANTIZE", fed(**U8))
single("falls-back/SHAPE", "SHAPE", X, out_type="INT32")
single("reads/CONV_2D", "CONV_2D", X, floats(3, 3, 2, 4), floats(3), stride_h=2, fused_activation_function="RELU6")
single("reads/CONV_2D-dilated", "CONV_2D", X, floats(3, 2, 2, 4), floats(3), dilation_w_factor=2, padding="VALID")
single("reads/CONV_2D-open", "CONV_2D", X, floats(3, 3, 3, 4), floats(3), then=lambda g: leave_open(g, 0, 1, 2))
single("reads/CONV_2D-hybrid", "CONV_2D", X, integers(3, 3, 3, 4, scale=FILTER_SCALES), floats(3))
single(
    "reads/CONV_2D-int8", "CONV_2D", fed(**I8), integers(3, 3, 3, 4, scale=FILTER_SCALES),
    integers(3, scale=BIAS_SCALES, dtype=np.int32), **COARSE,
)  # fmt: skip
single(
    "reads/CONV_2D-uint8", "CONV_2D", fed(**U8), integers(3, 1, 1, 4, dtype=np.uint8, zero_point=128),
    integers(3, scale=2**-13, dtype=np.int32), **COARSE,
)  # fmt: skip
single("reads/DEPTHWISE_CONV_2D", "DEPTHWISE_CONV_2D", X, floats(1, 3, 3, 8), floats(8), depth_multiplier=2, stride_w=2)
single("reads/TRANSPOSE_CONV", "TRANSPOSE_CONV", [1, 12, 10, 3], floats(3, 3, 3, 4), X, stride_h=2, stride_w=2)
single("reads/TRANSPOSE_CONV-odd", "TRANSPOSE_CONV", [1, 11, 9, 3], floats(3, 4, 4, 4), X, stride_h=2, stride_w=2)
single("reads/TRANSPOSE_CONV-bias", "TRANSPOSE_CONV", [1, 8, 7, 3], floats(3, 3, 3, 4), X, floats(3), padding="VALID")
single(
    "reads/TRANSPOSE_CONV-int8-fused", "TRANSPOSE_CONV", [1, 6, 5, 3], integers(3, 3, 3, 4), fed(**I8),
    integers(3, scale=2**-13, dtype=np.int32), scale=1 / 16, zero_point=-128, fused_activation_function="RELU",
    version=4,
)  # fmt: skip
single("reads/FULLY_CONNECTED", "FULLY_CONNECTED", fed((2, 8)), floats(5, 8), None, fused_activation_function="RELU")
single("reads/FULLY_CONNECTED-flattening", "FULLY_CONNECTED", X, floats(5, 120), floats(5))
single("reads/FULLY_CONNECTED-kept", "FULLY_CONNECTED", ROWS, floats(5, 8), floats(5), keep_num_dims=True)
single("reads/FULLY_CONNECTED-hybrid", "FULLY_CONNECTED", fed((2, 8)), integers(5, 8), floats(5))
single("reads/FULLY_CONNECTED-fed-weights", "FULLY_CONNECTED", fed((2, 8)), fed((5, 8)), None)
single("reads/BATCH_MATMUL-int8", "BATCH_MATMUL", fed((2, 3, 8), **I8), fed((2, 8, 5), **I8), **COARSE)
single("reads/BATCH_MATMUL", "BATCH_MATMUL", fed((2, 3, 8)), fed((2, 5, 8)), adj_y=True)
single("refuses/BATCH_MATMUL-broadcast", "BATCH_MATMUL", fed((2, 8, 3)), floats(8, 5), adj_x=True)
single("reads/RESHAPE", "RESHAPE", X, [2, -1], then=open_batch)
single("reads/RESHAPE-option", "RESHAPE", X, new_shape=[-1, 4])
single("reads/RESHAPE-computed", "RESHAPE", X, computed([2, 3, 20]), shape=(2, 3, 20))
single("reads/SQUEEZE", "SQUEEZE", fed((1, 3, 1, 2)), squeeze_dims=[-2])
single("reads/SQUEEZE-all", "SQUEEZE", fed((1, 3, 1, 2)))
single("reads/EXPAND_DIMS", "EXPAND_DIMS", ROWS, -1)
single("reads/TRANSPOSE", "TRANSPOSE", X, [0, 3, 1, 2])
single("reads/TILE", "TILE", ROWS, [2, 1, 3])
single("falls-back/REVERSE_V2", "REVERSE_V2", X, [1])
single("reads/GATHER", "GATHER", X, [[2, 0], [1, 1]], axis=-2)
single("reads/GATHER-scalar", "GATHER", fed((5,)), 2)
single("reads/GATHER_ND", "GATHER_ND", fed((6, 4)), [[2], [5]])
single("drifts/GATHER_ND", "GATHER_ND", X, [[0, 2], [0, 5]])
single("reads/SLICE", "SLICE", X, [0, 1, 2, 0], [1, -1, 2, 3])
single("reads/STRIDED_SLICE", "STRIDED_SLICE", ROWS, [0, 2, 1], [1, 0, 7], [1, -1, 2], end_mask=2, shrink_axis_mask=1)
single("falls-back/STRIDED_SLICE-scalar", "STRIDED_SLICE", fed((5,)), [-1], [0], [1], shrink_axis_mask=1)
single("reads/CONCATENATION", "CONCATENATION", X, floats(1, 6, 5, 2), axis=-1)
single("reads/CONCATENATION-rescaled", "CONCATENATION", fed(**U8), fed(**U8 | COARSE), axis=1)
single("reads/PACK", "PACK", ROWS, ROWS, axis=1, values_count=2)
single("reads/PAD", "PAD", fed(**I8), PADS)
single("reads/PAD-int64", "PAD", X, np.array(PADS, np.int64))
single("reads/PADV2", "PADV2", X, PADS, 1.5)
single("reads/MIRROR_PAD", "MIRROR_PAD", X, PADS, mode="REFLECT")
single("reads/MIRROR_PAD-symmetric", "MIRROR_PAD", X, PADS, mode="SYMMETRIC")
single("reads/SPACE_TO_DEPTH", "SPACE_TO_DEPTH", fed((1, 4, 6, 2)), block_size=2)
single("reads/DEPTH_TO_SPACE", "DEPTH_TO_SPACE", X, block_size=2)
single("reads/SPACE_TO_BATCH_ND", "SPACE_TO_BATCH_ND", X, [2, 3], [[0, 0], [1, 0]])
single("reads/BATCH_TO_SPACE_ND", "BATCH_TO_SPACE_ND", fed((4, 3, 2, 2)), [2, 2], [[1, 0], [0, 1]])
several("reads/SPLIT", "SPLIT", [-1, X], [(1, 6, 5, 2)] * 2, open_batch, num_splits=2)
several("reads/SPLIT_V", "SPLIT_V", [ROWS, [3, -1], 2], [(1, 3, 3), (1, 3, 5)], num_splits=2)
several("reads/UNPACK", "UNPACK", [ROWS], [(1, 8)] * 3, axis=1, num=3)
several(
    "falls-back/TFLite_Detection_PostProcess", "TFLite_Detection_PostProcess",
    [fed((1, 6, 4)), fed((1, 6, 3), "positive"), np.array([[n, n, 1, 1] for n in range(6)], np.float32)], [()] * 4,
    custom_options=bytes(flexbuffers.Dumps({
        "max_detections": 3, "max_classes_per_detection": 1, "nms_score_threshold": 0.1, "nms_iou_threshold": 0.5,
        "num_classes": 2, "x_scale": 10.0, "y_scale": 10.0, "h_scale": 5.0, "w_scale": 5.0,
    })),
)  # fmt: skip


case("reads/UNIDIRECTIONAL_SEQUENCE_LSTM")(lstm)
case("reads/LSTM-coupled")(lambda g: lstm(g, parts=["coupled"], cell_clip=0.3))
case("reads/LSTM-everything")(lambda g: lstm(g, (3, 2), parts=["peephole", "projection", "norm"]))
case("drifts/LSTM-small-state")(lambda g: lstm(g, (1, 3)))
case("falls-back/LSTM-time-major")(lambda g: lstm(g, time_major=True))
case("drifts/LSTM-norm")(lambda g: lstm(g, parts=["norm"]))
case("falls-back/LSTM-int8")(integer_lstm)
case("drifts/LSTM-int8")(lambda g: integer_lstm(g, (1, 1)))
case("drifts/LSTM-hybrid")(lambda g: lstm(g, weights=integers))

# What it reads as something else. Where that changes the size of an output, the first run fails.

single("drifts/RESIZE_NEAREST_NEIGHBOR-corners", "RESIZE_NEAREST_NEIGHBOR", X, [9, 7], align_corners=True)
single("drifts/CONV_2D-tanh", "CONV_2D", X, floats(3, 1, 1, 4), floats(3), fused_activation_function="TANH")
single(
    "drifts/TRANSPOSE_CONV-fused", "TRANSPOSE_CONV", [1, 6, 5, 3], floats(3, 3, 3, 4), X, floats(3),
    fused_activation_function="RELU", version=4,
)  # fmt: skip
single("drifts/PADV2-int8", "PADV2", fed(**I8), PADS, lambda g: g.constant(np.int8(99), 1 / 32, 3))
single("drifts/PADV2-computed", "PADV2", X, PADS, computed(1.5), shape=(1, 9, 7, 4))
single("refuses/PAD-computed-open", "PAD", X, computed(PADS), shape=(1, 9, 7, 4), then=open_batch)
single("refuses/SLICE-computed-size", "SLICE", ROWS, [0, 1, 2], computed([1, 2, 3]), then=open_batch)
single("refuses/SUM-int64-axes", "SUM", X, np.array([1, 2], np.int64), then=open_batch)
single("refuses/SUM-no-axes", "SUM", X, np.zeros(0, np.int32), then=open_batch)
single("drifts/FLOOR_DIV-int32", "FLOOR_DIV", WHOLE, 4)
single("reads/DIV-int32", "DIV", WHOLE, 4)
single(
    "refuses/STRIDED_SLICE-offset", "STRIDED_SLICE", ROWS, [0, 1, 2], [1, 2, 5], [1] * 3, offset=True, then=open_batch
)
single(
    "refuses/STRIDED_SLICE-ellipsis", "STRIDED_SLICE", ROWS, [0, 0, 1], [1, 1, 3], [1] * 3, ellipsis_mask=2,
    then=open_batch,
)  # fmt: skip


@case("refuses/FULLY_CONNECTED-open-batch")
def lost_dimensions(g):
    rows = g.add("FULLY_CONNECTED", operands(g, [ROWS, floats(5, 8), floats(5)]), keep_num_dims=True)
    output = g.add("MEAN", [rows, g.constant(1)])
    open_batch(g)
    return output


# What it refuses or aborts on.

for kind in ("COS", "ROUND", "SIGN", "FLOOR", "GELU", "ZEROS_LIKE", "RELU_N1_TO_1", "RELU_0_TO_1", "RANK"):
    single(f"refuses/{kind}", kind, X)
for kind in ("FLOOR_MOD", "ATAN2", "ADD_N"):
    single(f"refuses/{kind}", kind, X, POSITIVE)
for kind in ("LOGICAL_AND", "LOGICAL_OR"):
    single(f"refuses/{kind}", kind, FLAGS, FLAGS)
for kind in ("REDUCE_ANY", "REDUCE_ALL"):
    single(f"refuses/{kind}", kind, FLAGS, [-1])
for kind in ("BITWISE_XOR", "RIGHT_SHIFT"):
    single(f"refuses/{kind}", kind, WHOLE, [2])
single("refuses/GELU-int8", "GELU", fed(**I8), approximate=True)
single("refuses/SELECT", "SELECT", fed((4,), type="BOOL"), fed((4, 4)), fed((4, 4)))
single("refuses/SELECT_V2", "SELECT_V2", FLAGS, X, 0.5)
single("refuses/CUMSUM", "CUMSUM", X, 1, exclusive=True, reverse=True)
single("refuses/BROADCAST_TO", "BROADCAST_TO", ROWS, [2, 4, 3, 8], version=2)
single("refuses/BROADCAST_ARGS", "BROADCAST_ARGS", [3, 1], computed([2, 1, 4]))
single("refuses/FILL", "FILL", [2, 3], 1.5)
single("refuses/FILL-fed", "FILL", [2, 3], fed((), type="INT32"))
single("refuses/RANGE", "RANGE", 2, 11, 4)
single("refuses/ONE_HOT", "ONE_HOT", WHOLE, 5, 1.0, -1.0, axis=1)
single("refuses/EMBEDDING_LOOKUP", "EMBEDDING_LOOKUP", fed((3,), type="INT32"), integers(5, 4), type="FLOAT32")
single("refuses/L2_POOL_2D", "L2_POOL_2D", X, **WINDOW)
single("refuses/CONV_3D", "CONV_3D", fed((1, 4, 5, 6, 2)), floats(2, 3, 1, 2, 3), floats(3), stride_d=2)
several("refuses/TOPK_V2", "TOPK_V2", [ROWS, 2], [(1, 3, 2)] * 2, types={1: "INT32"})
case("refuses/LSTM")(lambda g: lstm(g, (2,), kind="LSTM", parts=["peephole"]))
case("refuses/LSTM-half-read-norm")(lambda g: lstm(g, parts=["peephole", "norm"]))
single("refuses/custom", "Mystery", X)
single("refuses/float64", "CAST", X, type="FLOAT64")
single("refuses/rank-6", "RELU", fed((1, 2, 1, 2, 1, 2)))
single("refuses/fused-clamp", "ADD", X, X, fused_activation_function="RELU_N1_TO_1")
single("refuses/no-options", "SOFTMAX", X, then=lambda g: edit(g.operators, 0, options=None))
single(
    "refuses/no-quantisation",
    "CAST",
    fed(type="INT8"),
    type="FLOAT32",
    then=lambda g: edit(g.tensors, 0, quantization=None),
)
single(
    "refuses/two-zero-points", "DEQUANTIZE", fed(**I8),
    then=lambda g: edit(g.tensors, 0, quantization=Quantization((0.5,), (1, 1))),
)  # fmt: skip
single("refuses/rescaled-output", "SQUARED_DIFFERENCE", fed(**I8), fed(**I8), **COARSE)
single("refuses/rescaled-input", "LESS", fed(**I8), fed(**I8 | COARSE))
single("refuses/TRANSPOSE-computed", "TRANSPOSE", ROWS, computed([0, 2, 1]))
single("refuses/RESIZE-computed", "RESIZE_BILINEAR", X, computed([9, 7]))
single("refuses/MEAN-computed", "MEAN", X, computed([1]))
single("refuses/STRIDED_SLICE-computed", "STRIDED_SLICE", ROWS, [0] * 3, computed([1, 2, 3]), [1] * 3)
single("refuses/PAD-computed", "PAD", X, computed(PADS), shape=(1, 9, 7, 4))
single("refuses/PADV2-int32", "PADV2", WHOLE, [[1, 1], [0, 0]], 7)
single("refuses/MIRROR_PAD-int64", "MIRROR_PAD", X, np.array(PADS, np.int64))
single("refuses/RESHAPE-to-scalar", "RESHAPE", fed((1,)), np.zeros(0, np.int32))
single("refuses/RESHAPE-two-targets", "RESHAPE", X, [2, 60], new_shape=[60, 2])
single("refuses/RESHAPE-unknown", "RESHAPE", X, computed([2, 3, 20]), shape=())
single("refuses/SQUEEZE-to-scalar", "SQUEEZE", fed((1, 1)))
single("refuses/SQUEEZE-rank-5", "SQUEEZE", fed((1, 2, 1, 2, 3)))
single("refuses/SQUEEZE-negative", "SQUEEZE", fed((2, 1, 1, 3)), squeeze_dims=[-2, -3])
single("refuses/PACK-negative", "PACK", ROWS, ROWS, axis=-1, values_count=2)
single("refuses/GATHER-scalar", "GATHER", X, 2, axis=1)
single("refuses/GATHER-batches", "GATHER", fed((2, 3, 4)), [[0, 2], [1, 1]], axis=1, batch_dims=1)
single("refuses/DEPTH_TO_SPACE-by-1", "DEPTH_TO_SPACE", X, block_size=1)
single("refuses/TRANSPOSE_CONV-fed-weights", "TRANSPOSE_CONV", [1, 6, 5, 3], fed((3, 3, 3, 4)), X)
single("refuses/PRELU-float16", "PRELU", X, np.ones(4, np.float16))
single("refuses/variable", "ADD", X, lambda g: g.tensor("state", IMAGE, is_variable=True))
single(
    "refuses/placeholder-size", "CONV_2D", fed((1, 1, 1, 4)), floats(3, 3, 3, 4), floats(3), padding="VALID",
    stride_h=2, stride_w=2, shape=(1, 1, 1, 3), then=lambda g: leave_open(g, 1, 2),
)  # fmt: skip
several("refuses/UNPACK-negative", "UNPACK", [ROWS], [(1, 8)] * 3, axis=-2, num=3)
several("refuses/UNPACK-to-scalars", "UNPACK", [fed((2,))], [()] * 2, num=2)
several("refuses/SPLIT-open", "SPLIT", [-1, X], [(1, 6, 5, 2)] * 2, lambda g: leave_open(g, 1), num_splits=2)


@case("refuses/subgraphs")
def two_subgraphs(g):
    file = g.finish(g.add("RELU", [X(g)]))
    return replace(file, subgraphs=file.subgraphs * 2)


@case("refuses/DENSIFY")
def sparse_weights(g):
    """Four of the eight 1×4 blocks are stored."""

    def rows(*values):
        return {"values": values}

    levels = (
        {"format": "DENSE", "dense_size": 4},
        {
            "format": "SPARSE_CSR", "array_segments_type": "Uint8Vector", "array_segments": rows(0, 1, 1, 3, 4),
            "array_indices_type": "Uint16Vector", "array_indices": rows(1, 0, 1, 0),
        },
        {"format": "DENSE", "dense_size": 4},
    )  # fmt: skip
    sparsity = {"traversal_order": (0, 1, 2), "block_map": (1,), "dim_metadata": levels}
    stored = g.tensor("sparse", (4, 8), buffer=Buffer.of(np.arange(16, dtype="<f4").tobytes()), sparsity=sparsity)
    return g.add("FULLY_CONNECTED", [fed((2, 8))(g), g.add("DENSIFY", [stored]), None])


# What it reads, and no backend takes or CpuAcc leaves to CpuRef.

single(
    "refuses/FULLY_CONNECTED-per-axis", "FULLY_CONNECTED", fed((2, 8), **I8), integers(3, 8, scale=FILTER_SCALES),
    integers(3, scale=BIAS_SCALES, dtype=np.int32), **COARSE,
)  # fmt: skip
single(
    "refuses/DEPTHWISE-hybrid",
    "DEPTHWISE_CONV_2D",
    X,
    integers(1, 3, 3, 4, scale=[1 / 256, 1 / 200] * 2, axis=3),
    floats(4),
)
single("refuses/SUM-int8", "SUM", fed(**I8), [1, 2], **COARSE)
single("refuses/LESS-broadcast", "LESS", X, fed((5, 1)))
single("falls-back/CONV_2D-grouped", "CONV_2D", X, floats(4, 3, 3, 2), floats(4))
single("falls-back/CONV_2D-fed-weights", "CONV_2D", X, fed((3, 3, 3, 4)), floats(3))
single("falls-back/TRANSPOSE-rank-5", "TRANSPOSE", fed((1, 2, 3, 4, 5)), [0, 2, 1, 4, 3])
single("falls-back/AVERAGE_POOL_2D-int16", "AVERAGE_POOL_2D", fed(type="INT16", scale=2**-12), **WINDOW)
single(
    "falls-back/TRANSPOSE_CONV-small-kernel", "TRANSPOSE_CONV", [1, 12, 10, 3], floats(3, 1, 1, 4), X, stride_h=2,
    stride_w=2,
)  # fmt: skip
