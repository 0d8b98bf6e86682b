"""Files that today's serializer does not write from a single layer: older forms, newer ones, and odd connections.

`CASES` maps a name to a function that builds the network. The name is the id of the rule that the file breaks, with
any variant after a slash, or starts with `reads/`.
"""

import functools

import numpy as np

from .making import IMAGE, OLDEST, Network, constant, floats, info

CASES = {}
WINDOW = {"stride_x": 1, "stride_y": 1, "data_layout": "NHWC", "bias_enabled": True}
RELU = {"activation_function": "ReLu"}


def case(name, *arguments, **keywords):
    def declare(build):
        CASES[name] = functools.partial(build, *arguments, **keywords)
        return build

    return declare


@case("reads/Abs", "Abs")
@case("reads/Rsqrt", "Rsqrt")
@case("reads/Equal", "Equal", 2, info(IMAGE, "Boolean"))
@case("reads/Greater", "Greater", 2, info(IMAGE, "Boolean"))
@case(
    "reads/ResizeBilinear", "ResizeBilinear", 1, info((1, 6, 8, 2)), descriptor={"target_height": 6, "target_width": 8}
)
@case("reads/stretched-reshape", "Reshape", 1, info((4, 8)), descriptor={"target_shape": [4, 2**32 - 1]})
@case("deserializer.target-shape", "Reshape", 1, info((32,)), descriptor={"target_shape": []})
@case("deserializer.newer-layer", "NEWER_73")
@case("deserializer.newer-operation", "ElementwiseBinary", 2, descriptor={"operation": "NEWER_8"})
@case("deserializer.newer-operation/unary", "ElementwiseUnary", descriptor={"operation": "NEWER_9"})
@case("deserializer.values.activation", "Activation", descriptor={"activation_function": "SoftReLu"})
@case("deserializer.values.activation/newer", "Activation", descriptor={"activation_function": "NEWER_12"})
@case("deserializer.unknown-shape", "Activation", 1, info((1, None, None, 2)), descriptor=RELU)
@case(
    "deserializer.unknown-shape/no-rank",
    "Activation",
    1,
    {"dimensionality": 0, "data_type": "Float32"},
    descriptor=RELU,
)
@case("deserializer.unknown-shape/never-set", "Activation", 1, info(()), descriptor=RELU)
@case("core.load.output-shape", "Activation", 1, info(IMAGE[1:]), descriptor=RELU)
@case("optimize.shape.expanded-dims", "Transpose", 1, info((*IMAGE, 1)), descriptor={"dim_mappings": [0, 1, 2, 3]})
@case(
    "deserializer.layout",
    "Pooling2d",
    descriptor={"pool_width": 1, "pool_height": 1, "stride_x": 1, "stride_y": 1, "data_layout": "NDHWC"},
)
def single(kind, inputs=1, output=None, **fields):
    net = Network()
    return net.output(net.add(kind, [net.input() for _ in range(inputs)], output or info(IMAGE), **fields))


@case("deserializer.unknown-shape/input")
def open_input():
    net, tensor = Network(), info((None, 4))
    return net.output(net.add("Activation", [net.input(tensor)], tensor, descriptor=RELU))


@case("optimize.run.unread-input")
def unread_input():
    net = single("Floor")
    net.input()
    return net


@case("reads/Merger")
def merger():
    net = Network(**OLDEST)
    views = {
        "concat_axis": 0,
        "num_views": 2,
        "num_dimensions": 2,
        "view_origins": [{"data": [0, 0]}, {"data": [2, 0]}],
    }
    return net.output(net.add("Merger", [net.input(info((2, 3))) for _ in "ab"], info((4, 3)), descriptor=views))


@case("reads/old-data-types")
def old_data_types():
    net = Network(**OLDEST)
    tensors = [
        {"dimensions": [2, 3], "data_type": name, "quantization_scale": 0.5}
        for name in ("QuantisedAsymm8", "QuantisedSymm16")
    ]
    return net.output(*(net.add("Dequantize", [net.input(tensor)], info((2, 3))) for tensor in tensors))


@case("reads/convolution", "Convolution2d", (3, 2, 2, 2), inside=False)
@case("reads/old-convolution", "Convolution2d", (3, 2, 2, 2), **OLDEST)
@case("reads/old-depthwise", "DepthwiseConvolution2d", (3, 2, 2, 2), **OLDEST)
@case("reads/depthwise-within-the-layer", "DepthwiseConvolution2d", (1, 2, 2, 6), constant_tensors_as_inputs=0)
@case("deserializer.weights-place", "Convolution2d", (3, 2, 2, 2))
@case("deserializer.weights-place/depthwise", "DepthwiseConvolution2d", (1, 2, 2, 6))
def convolution(kind, weights, inside=True, **versions):
    net, channels = Network(**versions), 3 if kind == "Convolution2d" else 6
    values = {"weights": floats(*weights), "biases": floats(channels)}
    members = {name: constant(array) for name, array in values.items()} if inside else {}
    operands = [net.input(name="image"), *(net.constant(values[name]) for name in values if name not in members)]
    return net.output(net.add(kind, operands, info((1, 3, 3, channels)), descriptor=WINDOW, **members), name="features")


@case("reads/channels-first-depthwise")
@case("reads/channels-first-depthwise-of-fed-weights", fed=["weights"])
@case("optimize.depthwise.misordered-weights", fed=["biases"])
@case("optimize.depthwise.unusable-weights", fed=["weights", "biases"], dtypes=("QAsymmS8", "QSymmS8", "Signed32"))
def channels_first_depthwise(fed=(), dtypes=("Float32",) * 3):
    """CpuAcc leaves it to CpuRef if the biases are fed."""
    net, shapes = Network(), {"image": (1, 2, 4, 4), "weights": (1, 3, 3, 2), "biases": (2,)}
    operands = [
        net.input(info(shape, dtype), name) if name in ("image", *fed) else net.constant(floats(*shape))
        for (name, shape), dtype in zip(shapes.items(), dtypes, strict=True)
    ]
    output, descriptor = info((1, 2, 2, 2), dtypes[0]), WINDOW | {"data_layout": "NCHW"}
    return net.output(net.add("DepthwiseConvolution2d", operands, output, descriptor=descriptor))


@case("reads/half-weights")
def half_weights():
    """As the TfLite parser leaves those of a model that was quantised to Float16."""
    net, values = Network(), {"weights": floats(3, 2, 2, 2), "biases": floats(3)}
    halves = [net.constant(array.astype(np.float16), "Float16") for array in values.values()]
    wide = [net.add("Dequantize", [half], info(a.shape)) for half, a in zip(halves, values.values(), strict=True)]
    return net.output(net.add("Convolution2d", [net.input(), *wide], info((1, 3, 3, 3)), descriptor=WINDOW))


@case("reads/old-depthwise-per-axis")
def old_depthwise_per_axis():
    net, scales = Network(**OLDEST), [0.01, 0.02]
    weights = constant((floats(1, 2, 2, 2) * 100).astype(np.int8), "QSymmS8", scales=scales, dim=0)
    biases = constant(np.array([50, -70], np.int32), "Signed32", scales=[0.5 * scale for scale in scales], dim=0)
    image, output = (
        net.input(info(IMAGE, "QAsymmU8", scale=0.5, offset=128)),
        info((1, 3, 3, 2), "QAsymmU8", scale=2, offset=128),
    )
    return net.output(
        net.add("DepthwiseConvolution2d", [image], output, descriptor=WINDOW, weights=weights, biases=biases)
    )


@case("reads/old-fully-connected", fed=False)
@case("deserializer.weights-place/fed", fed=True)
def old_fully_connected(fed):
    net = Network(weights_layout_scheme=0, constant_tensors_as_inputs=0)
    operands = [net.input(info(shape)) for shape in ([(2, 4), (4, 3)] if fed else [(2, 4)])]
    weights = None if fed else constant(floats(4, 3))
    return net.output(
        net.add("FullyConnected", operands, info((2, 3)), descriptor={"constant_weights": not fed}, weights=weights)
    )


@case("reads/old-constant", (1, 1, 1, 1))
@case("deserializer.old-constant", (2,))
@case("deserializer.values.permuted-constant", (1, 2, 2, 1), fed=(2, 2, 2, 2))
@case("deserializer.values.permuted-constant/misfit", IMAGE)
def old_constant(shape, fed=IMAGE):
    net = Network(**OLDEST)
    return net.output(net.add("Addition", [net.input(info(fed)), net.constant(floats(*shape))], info(fed)))


@case("deserializer.no-descriptor")
def old_gather():
    net = Network()
    operands = [net.input(info((3, 4))), net.constant(np.array([2, 0], np.int32), "Signed32")]
    return net.output(net.add("Gather", operands, info((2, 4))))


@case("reads/transpose-convolution", 8)
@case("deserializer.output-shape", 9)
@case(
    "deserializer.values.wrapped-padding",
    8,
    1,
    pad_top=2**31 - 1,
    pad_bottom=2**31,
    pad_left=2**31 - 1,
    pad_right=2**31,
)
def transpose_convolution(side, kernel=2, **pads):
    net, descriptor = Network(), {"stride_x": 2, "stride_y": 2, "data_layout": "NHWC", **pads}
    weights, output = constant(floats(3, kernel, kernel, 2)), info((1, side, side, 3))
    return net.output(net.add("TransposeConvolution2d", [net.input()], output, descriptor=descriptor, weights=weights))


@case("reads/lstm-with-misdeclared-states", "UnidirectionalSequenceLstm", [(1, 3), (1, 4), (1, 2, 4)])
@case("deserializer.lstm-outputs", "UnidirectionalSequenceLstm", [(1, 2, 4)])
@case("deserializer.lstm-tensor", "Lstm", [(1, 16), (1, 4), (1, 4), (1, 4)])
@case("deserializer.lstm-tensor/projection", "UnidirectionalSequenceLstm", [(1, 4), (1, 4), (1, 2, 4)], projects=True)
def lstm(kind, outputs, projects=False):
    net, tensors = Network(), {"projection_weights": floats(4, 4)} if projects else {}
    for gate in ("input", "forget", "cell", "output"):
        tensors |= {f"input_to_{gate}_weights": floats(4, 3), f"recurrent_to_{gate}_weights": floats(4, 4)}
        tensors["cell_bias" if gate == "cell" else f"{gate}_gate_bias"] = floats(4)
    operands = [net.input(info(shape)) for shape in ((*outputs[-1][:-1], 3), (1, 4), (1, 4))]
    descriptor = {"activation_func": 4, "cifg_enabled": False, "projection_enabled": projects}
    members = {name: constant(values) for name, values in tensors.items()}
    index, _ = net.add(kind, operands, *map(info, outputs), descriptor=descriptor, input_params=members)
    return net.output((index, len(outputs) - 1))


def _split(net, sizes):
    """Cuts an input into runs of rows, and returns the index of the Splitter."""
    starts = np.cumsum([0, *sizes[:-1]]).tolist()
    origins = {"num_views": len(sizes), "num_dimensions": 2, "view_origins": [{"data": [start, 0]} for start in starts]}
    descriptor = {"origins": origins, "view_sizes": [{"data": [size, 3]} for size in sizes], "has_axis": True}
    outputs = [info((size, 3)) for size in sizes]
    return net.add("Splitter", [net.input(info((sum(sizes), 3)))], *outputs, descriptor=descriptor)[0]


@case("reads/stack-of-parts", [2, 2, 2])
@case("deserializer.stack-shape", [1, 2, 2])
@case("reads/stack-of-reshaped-parts", [1, 2, 2], reshaped=True)
def stack_of_parts(sizes, reshaped=False):
    net = Network()
    splitter = _split(net, sizes)
    parts = [(splitter, 1), (splitter, 2)]
    if reshaped:
        parts = [net.add("Reshape", [part], info((2, 3)), descriptor={"target_shape": [2, 3]}) for part in parts]
    stacked = net.add("Stack", parts, info((2, 2, 3)), descriptor={"num_inputs": 2, "input_shape": [2, 3]})
    return net.output((splitter, 0), stacked)


@case("reads/stack-on-a-negative-axis")
def negative_stack():
    """Arm NN's TfLite parser stores -1 as an unsigned number."""
    net, descriptor = Network(), {"axis": 2**32 - 1, "num_inputs": 2, "input_shape": [3]}
    return net.output(net.add("Stack", [net.input(info((3,))) for _ in "ab"], info((3, 2)), descriptor=descriptor))


@case("deserializer.output-slot")
def last_of_many_parts():
    net = Network()
    return net.output((_split(net, [1, 1, 1, 1]), 3))


@case("deserializer.values.reshape-encoding", decoded=True)
@case("reads/requantising-reshape-at-the-end", decoded=False)
def requantising_reshape(decoded):
    net = Network()
    operand, output = net.input(info((2, 3), "QAsymmU8", scale=0.5)), info((6,), "QAsymmU8", scale=2)
    reshaped = net.add("Reshape", [operand], output, descriptor={"target_shape": [6]})
    return net.output(net.add("Dequantize", [reshaped], info((6,))) if decoded else reshaped)


@case("reads/layers-out-of-order", [0, 2, 1, 3])
@case("deserializer.layer-order", [0, 3, 2, 1])
def shuffled(order):
    """A layer's index need not be its position."""
    net = Network(**OLDEST)
    net.output(net.add("Floor", [net.add("Rsqrt", [net.input()], info(IMAGE))], info(IMAGE)))
    net.layers = [net.layers[index] for index in order]
    return net


@case("reads/overridden-input")
def overridden_input():
    net = single("Floor", output=info((4, 8)))
    net.bases[1]["input_slots"][0] |= {"is_overridden": True, "overridden_tensor_info": info((4, 8))}
    return net


@case("reads/shared-outputs")
def shared_outputs():
    net = Network()
    fed = net.input()
    made = net.add("Floor", [fed], info(IMAGE), name="")
    return net.output(made, fed, made, net.constant(floats(3)))
