"""Quantised operators, with the outputs that the converter gives them."""

from functools import partial

import numpy as np

from ..cases import BIAS_SCALES, FILTER_SCALES, PADS, WINDOW
from ..making import COARSE, I8, U8, fed, integers
from .registry import I16, add_as_operand, single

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
