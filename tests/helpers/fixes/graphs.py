"""Small .tflite files that Arm NN refuses, slows down or gets wrong, and that a fix mends."""

from dataclasses import replace

import numpy as np

from layerscope_engine.formats.tflite import Buffer, File, GraphBuilder, lower

IMAGE = (1, 6, 5, 4)


def floats(*shape):
    return np.random.default_rng(sum(shape)).normal(0, 0.4, shape).astype(np.float32)


def one(kind, *constants, fed=IMAGE, **options):
    def build(g):
        return g.add(kind, [g.input("x", fed), *map(g.constant, constants)], name="y", **options)

    return build


def model(build):
    g = GraphBuilder()
    made = build(g)
    return lower(made if isinstance(made, File) else g.finish(made))


def half_weights(g):
    weights = g.add("DEQUANTIZE", [g.constant(floats(6, 3, 3, 2).astype(np.float16))])
    return g.add("CONV_2D", [g.input("x", IMAGE), weights, g.constant(floats(6))], fused_activation_function="RELU")


def per_channel(g):
    scales = np.linspace(0.002, 0.004, 6)
    weights = g.constant((floats(6, 3, 3, 2) * 100).astype(np.int8), scales)
    biases = g.constant(np.arange(6, dtype=np.int32) * 99, scales * 0.05)
    return g.add("CONV_2D", [g.input("x", IMAGE, "INT8", 0.05, 3), weights, biases], scale=0.1, zero_point=-5)


def sparse(g):
    rows = {"array_segments": {"values": (0, 2, 2, 3)}, "array_indices": {"values": (0, 3, 1)}}
    compressed = {"format": "SPARSE_CSR", **rows, **{f"{name}_type": "Int32Vector" for name in rows}}
    levels = {"format": "DENSE", "dense_size": 3}, compressed
    layout = {"traversal_order": (0, 1), "block_map": (), "dim_metadata": levels}
    stored = g.tensor("sparse", (3, 4), "FLOAT16", buffer=Buffer.of(np.float16([1, 2, 3]).tobytes()), sparsity=layout)
    weights = g.add("DEQUANTIZE", [g.add("DENSIFY", [stored])])
    return g.add("FULLY_CONNECTED", [g.input("x", (2, 4)), weights, None])


def packed(g):
    return g.add("PACK", [g.input("x", (2, 3)), g.input("z", (2, 3))], axis=-1, values_count=2)


LOCAL = {
    "gelu": one("GELU"),
    "quantised_by_lookup": one("QUANTIZE", type="INT16", scale=1e-4),
    "cosine": one("COS"),
    "cast_as_comparison": one("CAST", type="BOOL"),
    "sign": one("SIGN"),
    "zeros": one("ZEROS_LIKE"),
    "floor": one("FLOOR"),
    "floored_division": one("FLOOR_MOD", [0.3]),
    "broadcast_to": one("BROADCAST_TO", [3, 2, 4], fed=(2, 1), version=2),
    "whole_power": one("POW", 3.0),
    "reversed_by_gathering": one("REVERSE_V2", [2]),
    "root_mean_square": one("L2_POOL_2D", filter_height=2, filter_width=3),
    "equal_ranks": one("LESS", floats(4)),
    "scalar_index": one("GATHER", 2, axis=1),
    "half_pixels": one("RESIZE_BILINEAR", [12, 7], half_pixel_centers=True),
    "fused_clamp": one("ADD", floats(4), fused_activation_function="RELU_N1_TO_1"),
    "grouped": one("CONV_2D", floats(6, 3, 3, 2), floats(6), stride_w=2),
    "grouped_with_half_weights": half_weights,
    "grouped_per_channel": per_channel,
    "sparse": sparse,
    "negative_axis": packed,
}


def shape_arithmetic(g):
    x = g.input("x", IMAGE, shape_signature=(-1, *IMAGE[1:]))
    return g.add("ADD", [x, g.add("FILL", [g.add("SHAPE", [x], out_type="INT32"), g.constant(2.0)])])


def loop(g, bound=3):
    """Multiplies by a matrix `bound` times, or as often as an input says."""
    test, body = GraphBuilder(), GraphBuilder()
    (count, most, _), (step, same, state) = (
        [part.input("n", (), "INT32"), part.input("most", (), "INT32"), part.input("state", (2, 4))]
        for part in (test, body)
    )
    goes_on = test.add("LESS", [count, most])
    state = body.add("TANH", [body.add("FULLY_CONNECTED", [state, body.constant(floats(4, 4)), None])])
    step = body.add("ADD", [step, body.constant(1)])
    given = [g.constant(0), g.input("most", (), "INT32") if bound is None else g.constant(bound), g.input("x", (2, 4))]
    made = [g.tensor("", (), "INT32"), g.tensor("", (), "INT32"), g.tensor("y", (2, 4))]
    g.operator("WHILE", given, made, cond_subgraph_index=1, body_subgraph_index=2)
    return with_subgraphs(g.finish(made[2]), test.finish(goes_on), body.finish(step, same, state))


def running_sum(g):
    start, handle = GraphBuilder(), g.tensor("handle", (), "RESOURCE")
    start.operator("VAR_HANDLE", [], [start.tensor("handle", (), "RESOURCE")], shared_name="sum")
    start.operator("ASSIGN_VARIABLE", [0, start.constant(np.zeros((2, 4), np.float32))], [])
    g.operator("CALL_ONCE", [], [], init_subgraph_index=1)
    g.operator("VAR_HANDLE", [], [handle], shared_name="sum")
    g.operator("READ_VARIABLE", [handle], [before := g.tensor("before", (2, 4))])
    after = g.add("ADD", [x := g.input("x", (2, 4)), before], name="y")
    g.operator("ASSIGN_VARIABLE", [handle, after], [])
    ends = {"inputs": ({"name": "x", "tensor_index": x},), "outputs": ({"name": "y", "tensor_index": after},)}
    signature = {"signature_key": "serve", "subgraph_index": 0, **ends}
    return File((*g.finish(after).subgraphs, *start.finish().subgraphs), signature_defs=(signature,))


def spectrum(g):
    waves = g.tensor("waves", (3, 1, 9), "COMPLEX64")
    g.operator("RFFT2D", [g.input("x", (3, 1, 12)), g.constant([1, 16])], [waves])
    return g.add("COMPLEX_ABS", [waves], type="FLOAT32")


def idle_subgraph(g):
    file = g.finish(one("TANH")(g))
    return replace(file, subgraphs=file.subgraphs * 2)


def int16x8(g, scale=2e-4):
    weights = g.constant((floats(3, 3, 3, 4) * 100).astype(np.int8), [0.002] * 3)
    biases = g.constant(np.arange(3, dtype=np.int64) * 9999, [0.002 * 1e-4] * 3)
    made = g.add("CONV_2D", [g.input("x", IMAGE, "INT16", 1e-4), weights, biases], scale=scale)
    return g.add("DEQUANTIZE", [g.add("MAX_POOL_2D", [made], filter_height=2, filter_width=2)])


def with_subgraphs(*files):
    return File(tuple(file.subgraphs[0] for file in files))


def composite(g):
    """One within another, called twice. The outer one has a constant operand."""
    outer, inner = GraphBuilder(), GraphBuilder()
    scaled = inner.add("MUL", [inner.input("x", (2, 4)), inner.constant(floats(4))], fused_activation_function="RELU")
    operands = [outer.input("x", (2, 4)), outer.input("weights", (4, 4)), None]
    nested = outer.add("STABLEHLO_COMPOSITE", [outer.add("FULLY_CONNECTED", operands)], decomposition_subgraph_index=2)
    x, weights = g.input("x", (2, 4)), g.constant(floats(4, 4))
    for name in "hy":
        x = g.add("STABLEHLO_COMPOSITE", [x, weights], name=name, decomposition_subgraph_index=1)
    return with_subgraphs(g.finish(x), outer.finish(outer.add("TANH", [nested])), inner.finish(scaled))


def weight_only(g, zero_points=(0, 0, 0)):
    stored = g.constant((floats(3, 4) * 100).astype(np.int8), [0.01, 0.02, 0.03])
    tensor = g.tensors[stored]
    g.tensors[stored] = replace(tensor, quantization=replace(tensor.quantization, zero_point=zero_points))
    return g.add("FULLY_CONNECTED", [g.input("x", (2, 4)), g.add("DEQUANTIZE", [stored]), None])


def weight_only_zero_points(g):
    return weight_only(g, (3, -7, 0))


SPANNING = {
    f.__name__: f
    for f in (
        shape_arithmetic, loop, running_sum, spectrum, idle_subgraph, int16x8, composite, weight_only,
        weight_only_zero_points,
    )
}  # fmt: skip
