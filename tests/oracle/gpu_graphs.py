"""Small .tflite files in which GpuAcc shares memory between layers, or fuses them."""

import functools

import numpy as np

from layerscope_engine.formats.tflite import GraphBuilder
from tests.helpers.tflite.making import I8, floats, integers, operands

IMAGE = (2, 4, 4, 4)
VOLUME = (2, 2, 2, 4, 4)
POOL = {"filter_height": 2, "filter_width": 2}
FILES = {}
"""By name: a function that makes the file."""


def layer(kind, *given, **options):
    """An operator on `x` and the given operands. A `...` among those stands for `x`, which is first otherwise."""

    def add(g, x):
        listed = given if any(item is ... for item in given) else (..., *given)
        return g.add(kind, [x if item is ... else operands(g, [item])[0] for item in listed], **options)

    return add


def biases(count):
    return integers(count, scale=1 / 32 / 256, dtype=np.int32)


def padding(*pairs):
    return np.array(pairs, np.int32)


ON_FLOATS = {
    "RELU": layer("RELU"),
    "EXP": layer("EXP"),
    "ADD": layer("ADD", ..., ...),
    "ADD-broadcast": layer("ADD", floats(4)),
    "ADD-scalar": layer("ADD", floats(1)),
    "MUL": layer("MUL", ..., ...),
    "MUL-broadcast": layer("MUL", floats(4)),
    "MAXIMUM": layer("MAXIMUM", floats(4)),
    "GREATER": layer("GREATER", floats(*IMAGE)),
    "PRELU": layer("PRELU", floats(4)),
    "CAST": layer("CAST", type="INT32"),
    "QUANTIZE": layer("QUANTIZE", **I8),
    "SOFTMAX": layer("SOFTMAX"),
    "LOG_SOFTMAX": layer("LOG_SOFTMAX"),
    "L2_NORMALIZATION": layer("L2_NORMALIZATION"),
    "LOCAL_RESPONSE_NORMALIZATION": layer("LOCAL_RESPONSE_NORMALIZATION", radius=1, bias=2, alpha=0.5, beta=0.7),
    "MEAN": layer("MEAN", [2], keep_dims=True),
    "MEAN-channels": layer("MEAN", [3], keep_dims=True),
    "SUM": layer("SUM", [1], keep_dims=True),
    "SUM-batch": layer("SUM", [0], keep_dims=True),
    "MEAN-height": layer("MEAN", [1], keep_dims=True),
    "MEAN-image": layer("MEAN", [1, 2], keep_dims=True),
    "ARG_MAX-channels": layer("ARG_MAX", 3, output_type="INT32"),
    "ARG_MAX": layer("ARG_MAX", 2, output_type="INT32"),
    "MAX_POOL_2D": layer("MAX_POOL_2D", **POOL),
    "AVERAGE_POOL_2D": layer("AVERAGE_POOL_2D", filter_height=3, filter_width=3),
    "RESIZE_BILINEAR": layer("RESIZE_BILINEAR", [6, 6]),
    "RESIZE_NEAREST_NEIGHBOR": layer("RESIZE_NEAREST_NEIGHBOR", [8, 8]),
    "CONV_2D": layer("CONV_2D", floats(4, 3, 3, 4), floats(4)),
    "CONV_2D-pointwise": layer("CONV_2D", floats(4, 1, 1, 4), floats(4)),
    "CONV_2D-wide": layer("CONV_2D", floats(32, 3, 3, 4), floats(32)),
    "CONV_2D-pointwise-wide": layer("CONV_2D", floats(32, 1, 1, 4), floats(32)),
    "CONV_2D-winograd": layer("CONV_2D", floats(16, 3, 3, 8), floats(16)),
    "TRANSPOSE_CONV-upsampled": layer(
        "TRANSPOSE_CONV", [2, 8, 8, 20], floats(20, 3, 3, 4), ..., stride_h=2, stride_w=2
    ),
    "DEPTHWISE_CONV_2D": layer("DEPTHWISE_CONV_2D", floats(1, 3, 3, 4), floats(4), depth_multiplier=1),
    "TRANSPOSE_CONV": layer("TRANSPOSE_CONV", [2, 8, 8, 4], floats(4, 3, 3, 4), ..., stride_h=2, stride_w=2),
    "TRANSPOSE_CONV-patches": layer("TRANSPOSE_CONV", [2, 8, 8, 4], floats(4, 2, 2, 4), ..., stride_h=2, stride_w=2),
    "FULLY_CONNECTED": layer("FULLY_CONNECTED", floats(4, 64), floats(4)),
    "BATCH_MATMUL": layer("BATCH_MATMUL", ..., ...),
    "RESHAPE": layer("RESHAPE", [2, 4, 2, 8]),
    "TRANSPOSE": layer("TRANSPOSE", [0, 3, 1, 2]),
    "TRANSPOSE-matrices": layer("TRANSPOSE", [0, 1, 3, 2]),
    "PAD": layer("PAD", padding((0, 0), (1, 0), (0, 1), (0, 0))),
    "SLICE": layer("SLICE", [0, 1, 1, 0], [2, 3, 2, 4]),
    "STRIDED_SLICE": layer("STRIDED_SLICE", [0, 0, 0, 0], [2, 4, 4, 4], [1, 1, 2, 2]),
    "GATHER": layer("GATHER", [3, 0], axis=2),
    "TILE": layer("TILE", [1, 1, 2, 1]),
    "PACK": layer("PACK", ..., ..., values_count=2, axis=2),
    "SPACE_TO_DEPTH": layer("SPACE_TO_DEPTH", block_size=2),
    "DEPTH_TO_SPACE": layer("DEPTH_TO_SPACE", block_size=2),
    "SPACE_TO_BATCH_ND": layer("SPACE_TO_BATCH_ND", [2, 2], padding((0, 0), (0, 0))),
    "BATCH_TO_SPACE_ND": layer("BATCH_TO_SPACE_ND", [1, 1], padding((0, 0), (1, 0))),
    "CONCATENATION": layer("CONCATENATION", ..., ..., axis=3),
    "CONCATENATION-height": layer("CONCATENATION", floats(*IMAGE), axis=1),
    "CONCATENATION-width": layer("CONCATENATION", floats(*IMAGE), axis=2),
    "CONCATENATION-channels": layer("CONCATENATION", floats(*IMAGE), axis=3),
    "CONCATENATION-batch": layer("CONCATENATION", floats(*IMAGE), axis=0),
}
ON_INTEGERS = {
    "RELU-int8": layer("RELU"),
    "ADD-int8": layer("ADD", ..., ..., scale=1 / 16),
    "SUM-channels-int8": layer("SUM", [3], keep_dims=True),
    "DEQUANTIZE": layer("DEQUANTIZE"),
    "MAX_POOL_2D-int8": layer("MAX_POOL_2D", **POOL),
    "CONV_2D-int8": layer("CONV_2D", integers(4, 3, 3, 4), biases(4), scale=1 / 8),
    "CONV_2D-pointwise-int8": layer("CONV_2D", integers(4, 1, 1, 4), biases(4), scale=1 / 16),
    "DEPTHWISE_CONV_2D-int8": layer("DEPTHWISE_CONV_2D", integers(1, 3, 3, 4), biases(4), depth_multiplier=1),
}
NEIGHBOURS = ON_FLOATS | ON_INTEGERS
SHAPES = {"CONV_2D-winograd": (2, 4, 4, 8)}


def _typed(name):
    return I8 if name in ON_INTEGERS else {}


def register(name, build, *arguments):
    @functools.cache
    def made():
        g = GraphBuilder()
        return g.finish(*build(g, *arguments))

    FILES[name] = made


def halves(g, shape, axis, **typed):
    whole = g.input("", [size * 2 if n == axis else size for n, size in enumerate(shape)], **typed)
    parts = [g.tensor("", shape, **typed) for _ in range(2)]
    g.operator("SPLIT", [g.constant(axis), whole], parts, num_splits=2)
    return parts


def reading(g, name, axis, shape=IMAGE):
    return [NEIGHBOURS[name](g, part) for part in halves(g, shape, axis, **_typed(name))]


def writing(g, name, axis, shape=IMAGE):
    parts = [NEIGHBOURS[name](g, g.input("", shape, **_typed(name))) for _ in range(2)]
    return [g.add("CONCATENATION", parts, axis=axis)]


# Along axis 0 each part is one stretch of memory. Along axis 1 it has gaps. GpuAcc copies along the last two.
for neighbour in NEIGHBOURS:
    for cut in (0, 1):
        register(f"reads/{neighbour}/axis-{cut}", reading, neighbour, cut, SHAPES.get(neighbour, IMAGE))
        register(f"writes/{neighbour}/axis-{cut}", writing, neighbour, cut, SHAPES.get(neighbour, IMAGE))
for cut in range(4):
    register(f"reads/output/axis-{cut}", halves, IMAGE, cut)
    register(
        f"swaps/axis-{cut}", lambda g, axis: [g.add("CONCATENATION", halves(g, IMAGE, axis)[::-1], axis=axis)], cut
    )
for neighbour in ("RELU", "QUANTIZE"):
    for cut in (1, 2):
        register(f"reads/{neighbour}-volume/axis-{cut}", reading, neighbour, cut, VOLUME)
        register(f"writes/{neighbour}-volume/axis-{cut}", writing, neighbour, cut, VOLUME)
for cut in (2, 3):
    register(f"reads/EXP/axis-{cut}", reading, "EXP", cut)
    register(f"reads/RELU/axis-{cut}", reading, "RELU", cut)
    register(f"writes/RELU/axis-{cut}", writing, "RELU", cut)


ACTIVATIONS = {
    "RELU6": {},
    "TANH": {"scale": 1 / 128, "zero_point": 0},
    "LOGISTIC": {"scale": 1 / 256, "zero_point": -128},
    "HARD_SWISH": {},
    "LEAKY_RELU": {},
    "ELU": {},
}
"""With the quantisation that LiteRT demands of an int8 output. Only one that keeps its input's is fused."""


def fused(g, make, activation, typed):
    x = make(g, g.input("", IMAGE, **typed))
    return [g.add(activation, [x], **({"alpha": 0.2} if activation == "LEAKY_RELU" else {}))]


for activation, encoding in ACTIVATIONS.items():
    makers = {
        name: ON_FLOATS[name] for name in ("CONV_2D", "CONV_2D-pointwise", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED")
    }
    makers |= {kind: layer(kind, np.float32([0.5, -1, 2, -0.7])) for kind in ("ADD", "SUB", "MUL", "DIV")}
    for maker, make in makers.items():
        register(f"fuses/{maker}/{activation}", fused, make, activation, {})
    output = encoding or {"scale": 1 / 16, "zero_point": -5}
    makers = {
        "CONV_2D": layer("CONV_2D", integers(4, 3, 3, 4), biases(4), **output),
        "DEPTHWISE_CONV_2D": layer("DEPTHWISE_CONV_2D", integers(1, 3, 3, 4), biases(4), depth_multiplier=1, **output),
        "FULLY_CONNECTED": layer("FULLY_CONNECTED", integers(4, 64), biases(4), **output),
    }
    for maker, make in makers.items():
        register(f"fuses/{maker}-int8/{activation}", fused, make, activation, I8)


def padded_pool(g, kind, typed, size):
    x = layer("PAD", padding((0, 0), (1, 1), (1, 1), (0, 0)))(g, g.input("", IMAGE, **typed))
    return [g.add(kind, [x], padding="VALID", filter_height=size, filter_width=size)]


for pool in ("AVERAGE_POOL_2D", "MAX_POOL_2D"):
    for suffix, typed in (("", {}), ("-int8", I8 | {"zero_point": -100})):
        for size in (2, 3):
            register(f"fuses/PAD/{pool}{suffix}/{size}x{size}", padded_pool, pool, typed, size)


def gathering(g, shape):
    return [g.add("GATHER_ND", [g.add("RELU6", [g.input("", shape)]), g.constant(np.int32([[3], [1]]))])]


register("gathers/matrix", gathering, (4, 6))
register("gathers/volume", gathering, (4, 3, 2))
