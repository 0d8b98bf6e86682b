"""Partitions: each is a network of its own."""

from dataclasses import replace

import numpy as np

from layerscope_engine.formats.tflite import Buffer, GraphBuilder

from ..cases import X
from ..making import computed, fed, floats, operands
from ..networks import add, halves, of
from .registry import (
    biased,
    case,
    hosted,
    single,
    widened,
)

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
