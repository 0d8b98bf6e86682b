"""Seeded random layer cases for every Arm NN layer type, in the format that README.md describes."""

import math
import random

DTYPES = {
    "Float32": 24,
    "Float16": 12,
    "QAsymmU8": 18,
    "QAsymmS8": 20,
    "QSymmS16": 8,
    "Signed32": 7,
    "QSymmS8": 4,
    "Boolean": 3,
    "BFloat16": 2,
    "Signed64": 2,
}
RANGES = {
    "QAsymmU8": (0, 255),
    "QAsymmS8": (-128, 127),
    "QSymmS8": (-127, 127),
    "QSymmS16": (-32767, 32767),
    "Signed32": (-40, 40),
    "Signed64": (-40, 40),
    "Boolean": (0, 1),
}
QUANTISED = ("QAsymmU8", "QAsymmS8", "QSymmS8", "QSymmS16")
MAKERS = {}


class Draw(random.Random):
    """With `small`, tensors are small enough to carry their data."""

    small = False

    def maybe(self, chance=0.5):
        return self.random() < chance

    def dtype(self):
        return self.choices(list(DTYPES), DTYPES.values())[0]

    def size(self):
        return self.choice([1, 2, 3, 4, 5] if self.small else [1, 1, 2, 3, 4, 5, 7, 8, 16, 19, 32, 64, 224])

    def side(self):
        return self.choice([3, 4, 5, 7, 8] if self.small else [1, 2, 3, 5, 7, 8, 13, 14, 28, 56, 112])

    def batch(self):
        return self.choice([1, 1, 1, 2])

    def shape(self, rank=None):
        rank = rank or self.choice([1, 2, 2, 3, 3, 4, 4, 4, 4, 5])
        while math.prod(shape := [self.size() for _ in range(rank)]) > (200 if self.small else 4_000_000):
            pass
        return shape

    def layout(self):
        return self.choice(["NHWC", "NHWC", "NCHW"])

    def axis(self, shape):
        return self.randrange(-len(shape), len(shape))

    def tensor(self, shape, dtype, **more):
        made = {"shape": list(shape), "dtype": dtype}
        if dtype in QUANTISED:
            made["scale"] = self.choice([1 / 256, 1 / 128, 0.02, 0.0235, 0.05, 0.1]) / (128 if "16" in dtype else 1)
        if dtype.startswith("QAsymm"):
            made["offset"] = self.choice([0, 128, 128, 100, 140]) + RANGES[dtype][0]
        return made | more

    def like(self, source, shape=None, same=0.7):
        """A tensor of the source's type, most often with the same quantisation."""
        shape = source["shape"] if shape is None else shape
        if self.maybe(same):
            return {key: source[key] for key in ("dtype", "scale", "offset") if key in source} | {"shape": list(shape)}
        return self.tensor(shape, source["dtype"])

    def fixed(self, source, scale, u8_offset):
        """An output that mostly has the quantisation that a saturating function calls for."""
        out = self.like(source, same=0)
        if source["dtype"] in QUANTISED and self.maybe(0.7):
            out["scale"] = 1 / 32768 if "16" in out["dtype"] else scale
            if "offset" in out:
                out["offset"] = u8_offset + RANGES[out["dtype"]][0]
        return out


def makes(*layers):
    return lambda maker: MAKERS.update(dict.fromkeys(layers, maker)) or maker


def image(layout, batch, sides, channels):
    return [batch, *sides, channels] if layout.endswith("C") else [batch, channels, *sides]


def unary(d, shape, out_shape=None, same=0.7):
    source = d.tensor(shape, d.dtype())
    return {"input": source, "output": d.like(source, out_shape, same)}


def broadcast(d):
    out = d.shape()
    other = d.choice([out, out, [n if d.maybe() else 1 for n in out], [1] * len(out), out[-1:], [1]])
    return *d.sample([out, other], 2), out


def window(d, axes, dilate=False):
    """Sides, kernel, the span left for the kernel to slide over, and the descriptor's fields, for axes such as 'yx'."""
    sides, kernel, spans, fields = [], [], [], {}
    square = d.choice([1, 2, 3, 3, 3] + ([] if d.small else [5, 7, 9]))
    stride, dilation, padding = d.choice([1, 1, 1, 2, 2, 3, 4]), d.choice([1, 1, 1, 2, 3]) if dilate else 1, d.random()
    for axis in axes:
        k = square if d.maybe(0.8) else d.randint(1, 4)
        reach = (k - 1) * dilation + 1
        pads = (
            (0, 0)
            if padding < 0.4
            else ((reach - 1) // 2, reach // 2)
            if padding < 0.85
            else (d.randint(0, 3), d.randint(0, 3))
        )
        side = max(d.side(), reach - sum(pads))
        names = {"x": ("left", "right"), "y": ("top", "bottom"), "z": ("front", "back")}[axis]
        fields |= {
            f"pad_{names[0]}": pads[0],
            f"pad_{names[1]}": pads[1],
            f"stride_{axis}": stride if d.maybe(0.9) else d.randint(1, 3),
        }
        if dilate:
            fields[f"dilation_{axis}"] = dilation
        sides.append(side), kernel.append(k), spans.append((side + sum(pads) - reach) / fields[f"stride_{axis}"])
    return sides, kernel, spans, fields


def weighted(d, shape, weights_shape, out_shape, channel_dim):
    source = d.tensor(shape, d.dtype())
    dtype, channels = source["dtype"], weights_shape[channel_dim]
    weights = d.tensor(weights_shape, dtype)
    if dtype in QUANTISED and d.maybe(0.55):
        weights = d.tensor(weights_shape, "QSymmS8")
        if channels > 1 and d.maybe(0.75):
            del weights["scale"]
            weights |= {
                "scales": [d.choice([0.01, 0.02, 0.03]) for _ in range(channels)],
                "quantization_dim": channel_dim,
            }
    elif dtype == "Float32" and d.maybe(0.1):
        weights = d.tensor(weights_shape, d.choice(["QSymmS8", "QAsymmS8", "Float16"]))
    constant = {"constant": True} if d.maybe(0.9) else {}
    tensors = {"input": source, "output": d.like(source, out_shape, 0), "weights": weights | constant}
    biases = {"shape": [channels], "dtype": "Signed32" if dtype in QUANTISED else dtype} | constant
    if dtype in QUANTISED:
        scales = [source["scale"] * scale for scale in weights.get("scales") or [weights["scale"]]]
        biases |= {"scales": scales, "quantization_dim": 0} if len(scales) > 1 else {"scale": scales[0]}
        if d.maybe(0.9):
            tensors["output"]["scale"] = max(scales) * 150 * math.sqrt(math.prod(weights_shape) / channels)
    return tensors | ({"biases": biases} if d.maybe(0.7) else {})


@makes("Convolution2d", "DepthwiseConvolution2d", "Convolution3d")
def convolution(d, layer):
    layout = d.choice(["NDHWC", "NDHWC", "NCDHW"]) if "3d" in layer else d.layout()
    sides, kernel, spans, fields = window(d, "zyx" if "3d" in layer else "yx", dilate=True)
    batch, channels, filters = d.batch(), d.size(), d.size()
    if layer == "Convolution2d":
        weights, dim = image(layout, filters, kernel, channels), 0
    elif layer == "Convolution3d":
        channels = min(channels, 8)
        weights, dim = [*kernel, channels, filters], 4
    else:
        filters = channels * d.choice([1, 1, 1, 2, 3])
        weights, dim = [1, *kernel, filters], 3
    out = image(layout, batch, [int(span) + 1 for span in spans], filters)
    tensors = weighted(d, image(layout, batch, sides, channels), weights, out, dim)
    return tensors, fields | {"data_layout": layout, "bias_enabled": "biases" in tensors}


@makes("TransposeConvolution2d")
def transpose_convolution(d, _):
    layout, (sides, kernel, _, fields) = d.layout(), window(d, "yx")
    batch, channels, filters = d.batch(), d.size(), d.size()
    pads = [fields["pad_top"] + fields["pad_bottom"], fields["pad_left"] + fields["pad_right"]]
    sides = [max(min(side, 4 if d.small else 56), pad + 1) for side, pad in zip(sides, pads, strict=False)]
    out = [
        (n - 1) * fields[f"stride_{axis}"] + k - pad for n, k, pad, axis in zip(sides, kernel, pads, "yx", strict=False)
    ]
    tensors = weighted(
        d,
        image(layout, batch, sides, channels),
        image(layout, filters, kernel, channels),
        image(layout, batch, out, filters),
        0,
    )
    return tensors, fields | {"data_layout": layout, "bias_enabled": "biases" in tensors}


@makes("FullyConnected")
def fully_connected(d, _):
    shape, units, transposed = d.shape(d.choice([2, 2, 2, 3, 4])), d.size(), d.maybe(0.7)
    while math.prod(shape[1:]) * units > 5_000_000:
        shape = d.shape(2)
    weights = [units, math.prod(shape[1:])][:: 1 if transposed else -1]
    tensors = weighted(d, shape, weights, [shape[0], units], 0 if transposed else 1)
    return tensors, {
        "bias_enabled": "biases" in tensors,
        "transpose_weight_matrix": transposed,
        "constant_weights": "constant" in tensors["weights"],
    }


@makes("Pooling2d", "Pooling3d")
def pooling(d, layer):
    layout = d.choice(["NDHWC", "NDHWC", "NCDHW"]) if "3d" in layer else d.layout()
    sides, kernel, spans, fields = window(d, "zyx" if "3d" in layer else "yx")
    rounding, batch, channels = d.choice(["Floor", "Floor", "Floor", "Ceiling"]), d.batch(), min(d.size(), 64)
    out = [(math.floor if rounding == "Floor" else math.ceil)(span) + 1 for span in spans]
    for i, (axis, before) in enumerate([("z", "front"), ("y", "top"), ("x", "left")][-len(sides) :]):
        out[i] -= out[i] > 1 and (out[i] - 1) * fields[f"stride_{axis}"] >= sides[i] + fields[f"pad_{before}"]
    fields |= dict(zip(["pool_width", "pool_height", "pool_depth"], kernel[::-1], strict=False))
    return unary(d, image(layout, batch, sides, channels), image(layout, batch, out, channels)), fields | {
        "pool_type": d.choice(["Max", "Average", "Average", "L2"]),
        "output_shape_rounding": rounding,
        "padding_method": d.choice(["IgnoreValue", "Exclude", "Exclude"]),
        "data_layout": layout,
    }


@makes("Activation")
def activation(d, _):
    function = d.choice(
        [
            "Sigmoid",
            "TanH",
            "Linear",
            "ReLu",
            "BoundedReLu",
            "SoftReLu",
            "LeakyReLu",
            "Abs",
            "Sqrt",
            "Square",
            "Elu",
            "HardSwish",
        ]
    )
    a, b = {
        "TanH": (1, 1),
        "Linear": (0.5, 1),
        "BoundedReLu": d.choice([(6, 0), (1, -1)]),
        "LeakyReLu": (0.1, 0),
        "Elu": (1, 0),
    }.get(function, (0, 0))
    tensors = unary(d, d.shape(), same=0.5)
    if function in ("Sigmoid", "TanH"):
        tensors["output"] = d.fixed(tensors["input"], *((1 / 256, 0) if function == "Sigmoid" else (1 / 128, 128)))
    return tensors, {"function": function, "a": a, "b": b}


@makes("Softmax", "LogSoftmax")
def softmax(d, layer):
    source = d.tensor(d.shape(), d.dtype())
    out = d.fixed(source, *((1 / 256, 0) if layer == "Softmax" else (16 / 256, 255)))
    return {"input": source, "output": out}, {
        "beta": d.choice([1, 1, 0.5]),
        "axis": d.choice([-1, d.axis(out["shape"])]),
    }


@makes("ElementwiseUnary")
def elementwise_unary(d, _):
    operation, tensors = (
        d.choice(["Abs", "Exp", "Sqrt", "Rsqrt", "Neg", "LogicalNot", "Log", "Sin", "Ceil"]),
        unary(d, d.shape()),
    )
    if operation == "LogicalNot" and d.maybe(0.7):
        tensors = {name: d.tensor(tensor["shape"], "Boolean") for name, tensor in tensors.items()}
    return tensors, {"operation": operation}


@makes(
    "ElementwiseBinary",
    "Comparison",
    "LogicalBinary",
    "Addition",
    "Subtraction",
    "Multiplication",
    "Division",
    "Maximum",
    "Minimum",
    "Merge",
)
def binary(d, layer):
    left, right, out = broadcast(d)
    first = d.tensor(left, "Boolean" if layer == "LogicalBinary" and d.maybe(0.8) else d.dtype())
    tensors = {
        "input0": first,
        "input1": d.like(first, right, 0.4),
        "output": d.tensor(out, "Boolean") if layer == "Comparison" else d.like(first, out, 0.3),
    }
    operations = {
        "ElementwiseBinary": "Add Div Maximum Minimum Mul Sub SqDiff Power",
        "LogicalBinary": "LogicalAnd LogicalOr",
        "Comparison": "Equal Greater GreaterOrEqual Less LessOrEqual NotEqual",
    }.get(layer)
    return tensors, {"operation": d.choice(operations.split())} if operations else {}


@makes("Prelu")
def prelu(d, _):
    tensors = unary(d, shape := d.shape(), same=0.4)
    alpha = d.choice([shape, shape[-1:], [1] * (len(shape) - 1) + shape[-1:], [1]])
    return tensors | {"alpha": d.like(tensors["input"], alpha, 0.2)}, {}


@makes("BatchMatMul")
def batch_matmul(d, _):
    batch, (m, k, n), fields = d.shape(d.choice([2, 3, 3, 4, 4, 5]))[2:], d.shape(3), {}
    shapes = {"x": [*batch, m, k], "y": [*d.choice([batch, batch, [1] * len(batch), []]), k, n]}
    for side, shape in shapes.items():
        if flag := d.choice(["", "", "", "", "transpose", "transpose", "adjoint"]):
            fields[f"{flag}_{side}"], shape[-2:] = True, shape[-2:][::-1]
    first = d.tensor(shapes["x"], d.dtype())
    second = d.like(first, shapes["y"], 0.3) | ({"constant": True} if d.maybe(0.2) else {})
    out = d.like(first, [*batch, m, n], 0)
    if "scale" in out:
        out["scale"] = first["scale"] * second["scale"] * 150 * math.sqrt(k)
    return {"input0": first, "input1": second, "output": out}, fields


@makes("Floor", "Debug", "MemCopy", "MemImport")
def plain(d, _):
    return unary(d, d.shape()), {}


@makes("Cast", "Quantize", "Dequantize", "ConvertFp16ToFp32", "ConvertFp32ToFp16")
def conversion(d, layer):
    real, stored, shape = d.choice(["Float32", "Float32", "Float16"]), d.choice(QUANTISED), d.shape()
    usual = {
        "Quantize": (d.choice([real, real, d.choice(QUANTISED)]), stored),
        "Dequantize": (stored, real),
        "ConvertFp16ToFp32": ("Float16", "Float32"),
        "ConvertFp32ToFp16": ("Float32", "Float16"),
    }.get(layer)
    source, target = usual if usual and d.maybe(0.8) else (d.dtype(), d.dtype())
    return {"input": d.tensor(shape, source), "output": d.tensor(shape, target)}, {}


@makes("Rank", "Shape")
def measure(d, layer):
    shape = d.shape()
    return {
        "input": d.tensor(shape, d.dtype()),
        "output": d.tensor([] if layer == "Rank" else [len(shape)], "Signed32"),
    }, {}


@makes("Fill")
def fill(d, _):
    shape = d.shape()
    return {"input": d.tensor([len(shape)], "Signed32", data=shape), "output": d.tensor(shape, d.dtype())}, {"value": 1}


@makes("Input", "Output", "Constant", "FakeQuantization", "PreCompiled")
def single(d, layer):
    return {"output" if layer in ("Output", "Constant") else "input": d.tensor(d.shape(), d.dtype())}, {}


@makes("StandIn", "Switch")
def opaque(d, layer):
    four = [d.like(source) for source in [d.tensor(d.shape(), d.dtype())] * 4]
    if layer == "Switch":
        return dict(zip(["input0", "input1", "output0", "output1"], four, strict=False)), {}
    return {"inputs": four[:2], "outputs": four[2:]}, {"num_inputs": 2, "num_outputs": 2}


@makes("Mean", "Reduce")
def reduction(d, layer):
    shape, keep = d.shape(), d.maybe()
    axes = sorted(d.sample(range(len(shape)), d.randint(0, len(shape)) if d.maybe() else 1))
    gone = axes or range(len(shape))
    out = [1 if i in gone else n for i, n in enumerate(shape) if keep or i not in gone] or [1]
    operation = {"reduce_operation": d.choice(["Sum", "Max", "Mean", "Min", "Prod"])} if layer == "Reduce" else {}
    return unary(d, shape, out), {"axis": axes, "keep_dims": keep} | operation


@makes("ArgMinMax")
def arg_min_max(d, _):
    shape, index = d.shape(), d.choice(["Signed32", "Signed32", "Signed64"])
    axis = d.axis(shape)
    out = [n for i, n in enumerate(shape) if i != axis % len(shape)] or [1]
    return (
        {"input": d.tensor(shape, d.dtype()), "output": d.tensor(out, index)},
        {"function": d.choice(["Min", "Max"]), "axis": axis, "output_type": index},
    )


@makes("BatchNormalization", "InstanceNormalization", "L2Normalization", "Normalization")
def normalization(d, layer):
    layout, channels = d.layout(), d.size()
    shape = (
        d.shape()
        if layer == "L2Normalization" and d.maybe(0.4)
        else image(layout, d.batch(), [d.side(), d.side()], channels)
    )
    tensors = unary(d, shape, same=0.4)
    if layer == "BatchNormalization":
        tensors |= {
            name: d.like(tensors["input"], [channels]) | {"constant": True} for name in ("mean", "var", "beta", "gamma")
        }
    return tensors, {"data_layout": layout} | {
        "InstanceNormalization": {
            "gamma": d.choice([1, 2]),
            "beta": d.choice([0, 0.5]),
            "eps": d.choice([1e-4, 1e-4, 0]),
        },
        "Normalization": {
            "norm_channel_type": d.choice(["Across", "Across", "Within"]),
            "norm_size": d.choice([1, 3, 3, 4, 5]),
            "norm_method_type": d.choice(["LocalBrightness"] * 4 + ["LocalContrast"]),
            "alpha": 0.1,
            "beta": 0.75,
            "k": 1,
        },
    }.get(layer, {"eps": 1e-4})


@makes("SpaceToDepth", "DepthToSpace")
def space_and_depth(d, layer):
    layout, block, batch, sides, channels = d.layout(), d.randint(1, 3), d.batch(), d.shape(2), d.randint(1, 3)
    shapes = [
        image(layout, batch, [n * block for n in sides], channels),
        image(layout, batch, sides, channels * block**2),
    ]
    return unary(d, *shapes[:: 1 if layer == "SpaceToDepth" else -1]), {"block_size": block, "data_layout": layout}


@makes("SpaceToBatchNd", "BatchToSpaceNd")
def space_and_batch(d, layer):
    layout, batch, channels = d.layout(), d.batch(), min(d.size(), 3 if d.small else 32)
    block = [d.randint(1, 3) for _ in range(d.choice([1, 2, 2, 2]))]
    sides, pads = [d.randint(3, 5) for _ in block], [[d.choice([0, 0, 1]), d.choice([0, 0, 1])] for _ in block]
    shapes = [
        image(layout, batch, [n * b - sum(p) for n, b, p in zip(sides, block, pads, strict=False)], channels),
        image(layout, batch * math.prod(block), sides, channels),
    ]
    forward = layer == "SpaceToBatchNd"
    return unary(d, *shapes[:: 1 if forward else -1]), {
        "block_shape": block,
        "pad_list" if forward else "crops": pads,
        "data_layout": layout,
    }


@makes("Resize")
def resize(d, _):
    layout, batch, channels, target = d.layout(), d.batch(), d.size(), [d.side(), d.side()]
    flags = d.choice(
        [
            [],
            [],
            ["align_corners"],
            ["half_pixel_centers"],
            ["half_pixel_centers"],
            ["align_corners", "half_pixel_centers"],
        ]
    )
    return unary(d, image(layout, batch, [d.side(), d.side()], channels), image(layout, batch, target, channels)), {
        "target_height": target[0],
        "target_width": target[1],
        "data_layout": layout,
        "method": d.choice(["Bilinear", "NearestNeighbor"]),
    } | dict.fromkeys(flags, True)


@makes("ChannelShuffle")
def channel_shuffle(d, _):
    shape, groups = d.shape(d.choice([2, 3, 4, 4, 4, 4])), d.randint(1, 4)
    axis = d.choice([1, len(shape) - 1, d.randrange(len(shape))])
    shape[axis] = groups * d.randint(1, 3)
    return unary(d, shape), {"num_groups": groups, "axis": axis}


@makes("Pad")
def pad(d, _):
    shape, mode = d.shape(), d.choice(["Constant", "Constant", "Reflect", "Symmetric"])
    pads = [
        [min(d.choice([0, 0, 1, 2]), n - 1 if mode != "Constant" and d.maybe(0.95) else 2) for _ in "ab"] for n in shape
    ]
    return (
        unary(d, shape, [n + sum(p) for n, p in zip(shape, pads, strict=False)], 0.85),
        {"pad_list": pads, "pad_value": d.choice([0, 0, 1]), "padding_mode": mode},
    )


@makes("Permute", "Transpose")
def reorder(d, layer):
    shape = d.shape()
    order = d.sample(range(len(shape)), len(shape))
    out = [shape[order[i] if layer == "Transpose" else order.index(i)] for i in range(len(shape))]
    return unary(d, shape, out, 0.85), {"dim_mappings": order}


@makes("Reshape")
def reshape(d, _):
    shape = d.shape()
    out = d.choice([[math.prod(shape)], [shape[0], math.prod(shape[1:])], shape[::-1], [1, *shape][-5:]])
    return unary(d, shape, out, 0.85), {"target_shape": out}


@makes("Slice", "StridedSlice")
def slicing(d, layer):
    shape = d.shape()
    begin = [d.choice([0, d.randrange(n)]) for n in shape]
    end = [d.choice([n, d.randint(b + 1, n)]) for n, b in zip(shape, begin, strict=False)]
    if layer == "Slice":
        size = [e - b for b, e in zip(begin, end, strict=False)]
        return unary(d, shape, size, 0.85), {"begin": begin, "size": size}
    stride, out, masks = [], [], dict.fromkeys(["begin_mask", "end_mask", "shrink_axis_mask"], 0)
    for i, n in enumerate(shape):
        stride.append(1 if (shrunk := i > 0 and d.maybe(0.15)) else d.choice([1, 1, 1, 2, -1]))
        if shrunk:
            masks["shrink_axis_mask"] |= 1 << i
            end[i] = begin[i] + 1
            continue
        if stride[i] < 0:
            begin[i], end[i] = end[i] - 1, begin[i] - 1 - n
        bounds = [begin[i], end[i]]
        for side, mask in enumerate(["begin_mask", "end_mask"]):
            if d.maybe(0.2):
                masks[mask] |= 1 << i
                bounds[side] = None
        out.append(len(range(n)[bounds[0] : bounds[1] : stride[i]]))
    return unary(d, shape, out, 0.85), {"begin": begin, "end": end, "stride": stride} | masks


@makes("Tile")
def tile(d, _):
    shape = d.shape()
    multiples = [d.choice([1, 1, 2, 3]) for _ in shape]
    return unary(d, shape, [n * m for n, m in zip(shape, multiples, strict=False)], 0.85), {"multiples": multiples}


@makes("Gather", "GatherNd", "ReverseV2")
def indexing(d, layer):
    shape, fields = d.shape(), {}
    if layer == "Gather":
        indices = [d.randint(1, 4) for _ in range(d.choice([1, 1, 2, 3]) if len(shape) < 4 else 1)]
        fields = {"axis": d.choice([0, d.axis(shape)])}
        axis = fields["axis"] % len(shape)
        out, data = (
            shape[:axis] + indices + shape[axis + 1 :],
            [d.randrange(shape[axis]) for _ in range(math.prod(indices))],
        )
    elif layer == "GatherNd":
        count, depth = d.randint(1, 4), d.randint(1, len(shape))
        indices, out, data = [count, depth], [count, *shape[depth:]], [d.randrange(n) for n in shape[:depth] * count]
    else:
        data = d.sample(range(len(shape)), d.randint(1, len(shape)))
        indices, out = [len(data)], shape
    source = d.tensor(shape, d.dtype())
    index = d.tensor(indices, "Signed32" if d.maybe(0.9) else "Signed64", data=data)
    return {"input0": source, "input1": index, "output": d.like(source, out, 0.85)}, fields


@makes("Concat", "Splitter")
def views(d, layer):
    base = d.shape()
    axis = d.randrange(len(base))
    lengths = [d.randint(1, 4) for _ in range(d.randint(2, 4))]
    lengths = lengths if d.maybe() else lengths[:1] * len(lengths)

    def along(n, rest):
        return [n if i == axis else other for i, other in enumerate(rest)]

    whole = d.tensor(along(sum(lengths), base), d.dtype())
    parts = [d.like(whole, along(n, base), 0.85) for n in lengths]
    origins = [along(sum(lengths[:i]), [0] * len(base)) for i in range(len(lengths))]
    if layer == "Concat":
        return {"inputs": parts, "output": whole}, {"concat_axis": axis, "view_origins": origins}
    return {"input": whole, "outputs": parts}, {
        "view_origins": origins,
        "view_sizes": [list(p["shape"]) for p in parts],
    }


@makes("Stack")
def stack(d, _):
    shape, count = d.shape(d.randint(1, 4)), d.randint(1, 4)
    axis = d.randint(0, len(shape))
    out = d.tensor([*shape[:axis], count, *shape[axis:]], d.dtype())
    return (
        {"inputs": [d.like(out, shape, 0.9) for _ in range(count)], "output": out},
        {"axis": axis, "num_inputs": count, "input_shape": shape},
    )


@makes("DetectionPostProcess")
def detection(d, _):
    boxes, classes, most = d.choice([6, 12] if d.small else [6, 1917]), d.choice([2, 3]), d.choice([3, 5])
    source = d.tensor([1, boxes, 4], d.dtype())
    outputs = {
        "detection_boxes": [1, most, 4],
        "detection_classes": [1, most],
        "detection_scores": [1, most],
        "num_detections": [1],
    }
    return (
        {
            "box_encodings": source,
            "scores": d.like(source, [1, boxes, classes + 1]),
            "anchors": d.like(source, [boxes, 4]) | {"constant": True},
        }
        | {name: d.tensor(shape, "Float32") for name, shape in outputs.items()},
        {
            "max_detections": most,
            "max_classes_per_detection": 1,
            "detections_per_class": d.randint(1, 3),
            "nms_score_threshold": 0.1,
            "nms_iou_threshold": 0.5,
            "num_classes": classes,
            "use_regular_nms": d.maybe(),
            "scale_x": 10,
            "scale_y": 10,
            "scale_w": 5,
            "scale_h": 5,
        },
    )


@makes("Lstm", "UnidirectionalSequenceLstm", "QLstm", "QuantizedLstm")
def lstm(d, layer):
    flags = {
        f"{name}_enabled": layer != "QuantizedLstm" and d.maybe(0.3)
        for name in ("cifg", "peephole", "projection", "layer_norm")
    }
    cifg, peephole, projection, layer_norm = flags.values()
    batch, width, units = d.batch(), d.size() + 1, d.size() + 1
    outs = d.size() + 1 if projection else units
    sequence = layer == "UnidirectionalSequenceLstm"
    if layer == "QuantizedLstm":
        state, cell = {"dtype": "QAsymmU8", "scale": 1 / 128, "offset": 128}, {"dtype": "QSymmS16", "scale": 1 / 2048}
        weight, bias = {"dtype": "QAsymmU8", "scale": 0.004, "offset": 128}, {"dtype": "Signed32", "scale": 0.004 / 128}
    elif layer == "QLstm" or (sequence and d.maybe(0.3)):
        state, cell = {"dtype": "QAsymmS8", "scale": 1 / 128}, {"dtype": "QSymmS16", "scale": 1 / 2048}
        weight, bias = {"dtype": "QSymmS8", "scale": 0.004}, {"dtype": "Signed32", "scale": 0.004 / 128}
    else:
        state = cell = weight = bias = {"dtype": d.choice(["Float32"] * 5 + ["Float16", "QSymmS16"])}
        if sequence and d.maybe(0.2):
            weight = {"dtype": "QAsymmS8", "scale": 0.01}
    vector = cell if "scale" in cell else bias
    gates, params = ["input", "forget", "cell", "output"][cifg:], {}
    for gate in gates:
        params[f"input_to_{gate}_weights"] = weight | {"shape": [units, width]}
        params[f"recurrent_to_{gate}_weights"] = weight | {"shape": [units, outs]}
        params["cell_bias" if gate == "cell" else f"{gate}_gate_bias"] = bias | {"shape": [units]}
        if peephole and gate != "cell":
            params[f"cell_to_{gate}_weights"] = (cell if "scale" in cell else weight) | {"shape": [units]}
        if layer_norm:
            params[f"{gate}_layer_norm_weights"] = vector | {"shape": [units]}
    if projection:
        params["projection_weights"] = weight | {"shape": [outs, units]}
        if d.maybe():
            params["projection_bias"] = bias | {"shape": [outs]}
    time_major = d.maybe()
    lead = [batch, 3][:: -1 if time_major else 1] if sequence else [batch]
    hidden_in, cell_in = (
        ("previous_output_in", "previous_cell_state_in") if layer[0] == "Q" else ("output_state_in", "cell_state_in")
    )
    tensors = {
        "input": state | {"shape": [*lead, width]},
        hidden_in: state | {"shape": [batch, outs]},
        cell_in: cell | {"shape": [batch, units]},
        "cell_state_out": cell | {"shape": [batch, units]},
        "output": state | {"shape": [*lead, outs]},
    }
    tensors |= {name: param | {"constant": True} for name, param in params.items()}
    if layer == "QuantizedLstm":
        return tensors, {}
    tensors["output_state_out"] = state | {"shape": [batch, outs]}
    if layer == "Lstm":
        tensors["scratch_buffer"] = state | {"shape": [batch, units * len(gates)]}
    if "scale" in state:
        flags |= {f"{gate}_intermediate_scale": 2**-12 for gate in ("input", "forget", "cell", "output")}
        flags["hidden_state_scale"] = 1 / 128
    if layer == "QLstm":
        return tensors, flags
    return tensors, flags | {
        "activation_func": d.choice([4, 4, 4, 1, 6]),
        "clipping_thres_cell": d.choice([0, 10]),
        "time_major": sequence and time_major,
    }


def each_tensor(case):
    for name, held in case["tensors"].items():
        for tensor in held if isinstance(held, list) else [held]:
            yield name, tensor


def spoil(d, case):
    """Makes one of the mistakes that a person makes when typing a layer in."""
    _, tensor = d.choice(list(each_tensor(case)))
    shape, mistake = tensor["shape"], d.choice(["dtype", "dtype", "dtype", "size", "rank", "scale"])
    if mistake == "dtype" or not shape:
        fresh = d.tensor(shape, d.dtype()) | {key: True for key in tensor if key == "constant"}
        tensor.clear(), tensor.update(fresh)
    elif mistake == "size":
        shape[d.randrange(len(shape))] += d.randint(1, 2)
    elif mistake == "rank":
        tensor["shape"] = shape[1:] if len(shape) == 5 or (len(shape) > 1 and d.maybe()) else [1, *shape]
    elif "scales" not in tensor:
        tensor["scale"] = d.choice([0.0, 0.5, 4.0])


def fill_data(d, case):
    """Gives every input values, kept inside the domain of the layer's function."""
    function = case["descriptor"].get("function") or case["descriptor"].get("operation") or case["layer"]
    for name, tensor in each_tensor(case):
        is_result = (
            name.endswith("_out")
            or name.startswith("detection")
            or name in ("output", "outputs", "output0", "output1", "scratch_buffer", "num_detections")
        )
        if is_result or "data" in tensor:
            continue
        positive = (
            function in ("Sqrt", "Rsqrt", "Log", "Power")
            or name in ("var", "anchors", "scores")
            or (function in ("Div", "Division") and name == "input1")
        )
        count = math.prod(tensor["shape"])
        if tensor["dtype"] in RANGES:
            low, high = RANGES[tensor["dtype"]]
            low = min(tensor.get("offset", 0) + 1, high) if positive else low
            tensor["data"] = [d.randint(low, min(high, low + 4) if function == "Power" else high) for _ in range(count)]
        else:
            tensor["data"] = [d.randint(8 if positive else -256, 256) / 128 for _ in range(count)]


def cases(seed, per_layer, with_data=False, layers=None):
    """Layers with many options get proportionally more cases. A quarter of those without data are spoiled."""
    heavy = {
        "Convolution2d": 5,
        "DepthwiseConvolution2d": 4,
        "Pooling2d": 4,
        "Activation": 4,
        "ElementwiseBinary": 5,
        "FullyConnected": 3,
        "ElementwiseUnary": 3,
        "Reduce": 3,
        "TransposeConvolution2d": 3,
        "Resize": 2,
        "BatchMatMul": 2,
        "Cast": 2,
        "Softmax": 2,
    }
    for layer in layers or sorted(MAKERS):
        for number in range(per_layer * heavy.get(layer, 1)):
            d = Draw(f"{seed}/{layer}/{number}")
            d.small = with_data
            tensors, descriptor = MAKERS[layer](d, layer)
            case = {"id": f"{layer}-{number}", "layer": layer, "tensors": tensors, "descriptor": descriptor}
            if with_data:
                fill_data(d, case)
            else:
                for _, tensor in each_tensor(case):
                    tensor["shape"] = list(tensor["shape"])
                    tensor.pop("data", None)
                if d.maybe(0.25):
                    spoil(d, case)
                    case["spoiled"] = True
            yield case
