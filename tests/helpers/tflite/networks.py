"""Cases of several operators: what converters emit, and what goes wrong only between layers. See cases.py."""

from dataclasses import replace

import numpy as np

from tests.helpers.tflite.making import I8, case, fed, floats, integers, open_batch, operands


def add(g, kind, *given, **options):
    """As `g.add`, where a tensor is given as `of(index)`."""
    return g.add(kind, operands(g, given), **options)


def of(index):
    return lambda g: index


def halves(g, shape, axis):
    whole = g.input("", [size * (1 + (n == axis)) for n, size in enumerate(shape)])
    parts = [g.tensor("", shape) for _ in range(2)]
    g.operator("SPLIT", [g.constant(axis), whole], parts, num_splits=2)
    return parts


def joined(g, kind, shape, axis, **options):
    return g.add("CONCATENATION", [add(g, kind, fed(shape), **options) for _ in range(2)], axis=axis)


@case("reads/float16-weights")
def float16_weights(g):
    def widened(*shape):
        return lambda g: g.add("DEQUANTIZE", [g.constant(np.full(shape, 0.25, np.float16))])

    convolved = add(g, "CONV_2D", fed(), widened(3, 3, 3, 4), widened(3), fused_activation_function="RELU")
    return add(g, "MUL", of(convolved), widened())


@case("reads/padded-convolution")
def padded_convolution(g):
    padded = add(g, "PAD", fed(), [[0, 0], [0, 1], [0, 1], [0, 0]])
    return add(g, "CONV_2D", of(padded), floats(3, 3, 3, 4), floats(3), padding="VALID", stride_h=2, stride_w=2)


@case("drifts/mirrored-convolution")
def mirrored_convolution(g):
    padded = add(g, "MIRROR_PAD", fed(), [[0, 0], [1, 1], [1, 1], [0, 0]], mode="REFLECT")
    return add(g, "CONV_2D", of(padded), floats(3, 3, 3, 4), floats(3), padding="VALID")


@case("drifts/uint8-weights")
def uint8_weights(g):
    return add(g, "ADD", fed(), lambda g: add(g, "DEQUANTIZE", integers(4, dtype=np.uint8, zero_point=128)))


@case("refuses/per-axis-weights")
def per_axis_weights(g):
    return add(g, "ADD", fed(), lambda g: add(g, "DEQUANTIZE", integers(4, scale=[0.1, 0.2, 0.3, 0.4]), version=5))


@case("reads/layer-normalisation")
def layer_normalisation(g):
    x = g.input("", (1, 3, 8))
    mean = add(g, "MEAN", of(x), -1, keep_dims=True)
    variance = add(g, "MEAN", of(g.add("SQUARED_DIFFERENCE", [x, mean])), -1, keep_dims=True)
    output = g.add("MUL", [g.add("SUB", [x, mean]), g.add("RSQRT", [add(g, "ADD", of(variance), 1e-3)])])
    open_batch(g)
    return output


@case("reads/flatten-open-batch")
def flatten_open_batch(g):
    """How Keras reshapes under an open batch. The parser drops the arithmetic, and takes the file's shape."""
    x = fed()(g)
    batch = add(g, "STRIDED_SLICE", of(g.add("SHAPE", [x], out_type="INT32")), [0], [1], [1], shrink_axis_mask=1)
    rows = g.add("RESHAPE", [x, add(g, "PACK", of(batch), 120, values_count=2)], shape=(1, 120))
    output = add(g, "FULLY_CONNECTED", of(rows), floats(5, 120), floats(5))
    for index in (x, rows, output):
        tensor = g.tensors[index]
        g.tensors[index] = replace(tensor, shape_signature=(-1, *tensor.shape[1:]))
    return output


@case("falls-back/between-two-parts")
def between_two_parts(g):
    return g.add("TANH", [g.add("CEIL", [add(g, "CONV_2D", fed(), floats(3, 3, 3, 4), floats(3))])])


@case("refuses/unread-input")
def unread_input(g):
    g.input("mask", (1, 4))
    return add(g, "RELU", fed())


@case("refuses/unread-view")
def unread_view(g):
    return g.add("RELU", [halves(g, (1, 4), 1)[0]])


@case("reads/concatenation-with-an-output")
def concatenation_with_an_output(g):
    """A part that something else reads is copied."""
    output = joined(g, "RELU", (1, 3, 4), 2)
    return output, g.operators[0].outputs[0]


@case("drifts/nested-concatenation")
def nested_concatenation(g):
    return g.add("CONCATENATION", [joined(g, "RELU", (1, 3, 4), 1) for _ in range(2)], axis=2)


POOL = {"filter_height": 2, "filter_width": 2}
case("reads/concatenation-contiguous")(lambda g: joined(g, "RELU", (1, 3, 4), 1))
case("reads/concatenation-of-EXP")(lambda g: joined(g, "EXP", (1, 3, 4), 2))
case("reads/concatenation-of-pools")(lambda g: joined(g, "MAX_POOL_2D", (2, 3, 4, 2), 3, **POOL))
case("drifts/concatenation-of-RELU")(lambda g: joined(g, "RELU", (1, 3, 4), 2))
case("drifts/concatenation-of-SQUARE")(lambda g: joined(g, "SQUARE", (3, 4), 1))
case("drifts/concatenation-of-pools")(lambda g: joined(g, "MAX_POOL_2D", (2, 3, 4, 2), 1, **POOL))
case("drifts/concatenation-of-QUANTIZE")(lambda g: joined(g, "QUANTIZE", (3, 4), 1, **I8))
case("reads/split-for-RELU")(lambda g: [g.add("RELU", [part]) for part in halves(g, (1, 3, 4), 2)])
case("drifts/split-for-RELU")(lambda g: [g.add("RELU", [part]) for part in halves(g, (2, 3, 4, 2), 1)])
case("drifts/split-for-SOFTMAX")(lambda g: [g.add("SOFTMAX", [part]) for part in halves(g, (2, 3, 4), 1)])
case("drifts/split-for-BATCH_MATMUL")(lambda g: g.add("BATCH_MATMUL", halves(g, (2, 4, 4), 2)))
case("drifts/split-and-swapped")(lambda g: g.add("CONCATENATION", halves(g, (1, 4), 1)[::-1], axis=1))
