"""Convolutions, matrix products and LSTMs that draw/ misses: real networks' sizes, and rarer mistakes."""

import math

from tests.oracle import draw

LAYERS = {
    "Convolution2d": 6, "DepthwiseConvolution2d": 3, "FullyConnected": 3, "TransposeConvolution2d": 4,
    "Convolution3d": 1, "BatchMatMul": 1, "Lstm": 1, "UnidirectionalSequenceLstm": 2, "QLstm": 1, "QuantizedLstm": 1,
}  # fmt: skip
SIDES = [(n, n) for n in (1, 7, 14, 27, 28, 56, 112, 160, 224, 513)] + [(1, 16000), (49, 10), (3000, 1), (1080, 1920)]
KERNELS = [(n, n) for n in (1, 1, 1, 2, 3, 3, 3, 4, 5, 7, 9, 11, 16)]
KERNELS += [(1, 3), (3, 1), (1, 5), (5, 1), (1, 7), (7, 1), (10, 4), (1, 64), (31, 1)]
CHANNELS = [1, 3, 3, 8, 16, 24, 32, 48, 64, 96, 128, 256, 512, 1024, 1280]
DTYPES = ["Float32"] * 5 + ["Float16", "QAsymmS8", "QAsymmU8"] * 2 + ["QSymmS16"]


class Realistic(draw.Draw):
    def dtype(self):
        return self.choice(DTYPES)


def real_convolution(d, layer):
    """As in image, super-resolution and audio networks, with SAME or VALID padding."""
    layout, sides, kernel = d.layout(), d.choice(SIDES), d.choice(KERNELS)
    channels, filters = d.choice(CHANNELS[:9] if sides[0] > 500 else CHANNELS), d.choice(CHANNELS)
    stride, same = d.choice([1, 1, 1, 2, 2, kernel[0]]), d.maybe(0.75)
    transposed = layer == "TransposeConvolution2d"
    dilation = 1 if transposed or stride > 1 else d.choice([1, 1, 1, 1, 2, 6, 18])
    fields, out = {"data_layout": layout}, []
    for side, size, axis, ends in zip(sides, kernel, "yx", [("top", "bottom"), ("left", "right")], strict=True):
        reach = (size - 1) * dilation + 1
        if transposed:
            padding = max(0, size - stride) * same
            out.append((side - 1) * stride + size - padding if d.maybe(0.8) else side * stride)
        else:
            padding = max(0, (-(-side // stride) - 1) * stride + reach - side) if same or reach > side else 0
            out.append((side + padding - reach) // stride + 1)
            fields[f"dilation_{axis}"] = dilation
        fields |= {f"stride_{axis}": stride, f"pad_{ends[0]}": padding // 2, f"pad_{ends[1]}": padding - padding // 2}
    if layer == "DepthwiseConvolution2d":
        filters = channels * d.choice([1, 1, 1, 2, 8])
        weights, axis = [1, *kernel, filters], 3
    else:
        groups = d.choice([1, 1, 1, 1, 1, 2, 8])
        weights, axis = draw.image(layout, filters, kernel, channels // groups or channels), 0
    batch = d.choice([1, 1, 1, 2])
    shapes = draw.image(layout, batch, sides, channels), weights, draw.image(layout, batch, out, filters)
    tensors = draw.weighted(d, *shapes, axis)
    return tensors, fields | {"bias_enabled": "biases" in tensors}


def real_dense(d, _):
    """As in classifiers and transformers: leading dimensions are kept or folded into the batch."""
    features, units = d.choice([*CHANNELS, 768, 4096]), d.choice([*CHANNELS, 1000])
    lead = d.choice([[1], [8], [1, 1, 1], [1, 197], [2, 49], [1, 7, 7], [4, 1, 1], [2, 1], []])
    rows = math.prod(lead)
    transposed = d.maybe(0.8)
    weights = [units, features] if transposed else [features, units]
    tensors = draw.weighted(d, [*lead, features], weights, [*d.choice([lead, [rows]]), units], 1 - transposed)
    return tensors, {"bias_enabled": "biases" in tensors, "transpose_weight_matrix": transposed}


REAL = {"FullyConnected": real_dense} | dict.fromkeys(
    ("Convolution2d", "DepthwiseConvolution2d", "TransposeConvolution2d"), real_convolution
)


def change_field(d, case):
    fields = case["descriptor"]
    if case["layer"] == "BatchMatMul":
        fields[d.choice(["data_layout_x", "data_layout_y"])] = d.choice(["NHWC", "NCDHW"])
    elif fields:
        name = d.choice(list(fields))
        if isinstance(fields[name], bool):
            fields[name] = not fields[name]
        elif name == "data_layout":
            fields[name] = d.choice(["NHWC", "NCHW", "NDHWC", "NCDHW"])
        else:
            fields[name] = d.choice([0, 0, 1, 2, 3, 5, 9])


def change_tensor(d, case):
    name, tensor = d.choice(list(draw.each_tensor(case)))
    shape = tensor["shape"]
    mistake = d.choice(["constant", "constant", "scales", "scale", "offset", "size", "size", "rank", "drop", "zero"])
    if mistake == "constant":
        tensor["constant"] = not tensor.get("constant")
    elif mistake == "scales" and shape:
        tensor.pop("scale", None), tensor.pop("offset", None)
        axis = d.randrange(len(shape))
        tensor |= {"scales": [0.02] * min(shape[axis] or 1, 64), "quantization_dim": axis}
    elif mistake == "scale" and "scales" not in tensor:
        tensor["scale"] = d.choice([0.0, -0.5, 1e-9, 1e9, 1 / 1024])
    elif mistake == "offset" and "scales" not in tensor:
        tensor["offset"] = d.choice([0, 3])
    elif mistake == "size" and shape:
        shape[d.randrange(len(shape))] = d.choice([1, 1, 2, 3])
    elif mistake == "zero" and shape and d.maybe(0.5):
        shape[d.randrange(len(shape))] = 0
    elif mistake == "rank":
        tensor["shape"] = d.choice([shape[1:], shape[:-1], [2, *shape][:5], [1, *shape][:5], [*shape, 1][:5], []])
    elif mistake == "drop" and name.startswith(("biases", "cell_to", "projection")):
        del case["tensors"][name]


def cases(seed, count):
    for number in range(count * len(LAYERS)):
        d = draw.Draw(f"{seed}/products/{number}")
        layer = d.choices(list(LAYERS), LAYERS.values())[0]
        if layer in REAL and d.maybe(0.6):
            tensors, descriptor = REAL[layer](Realistic(d.random()), layer)
        else:
            tensors, descriptor = draw.MAKERS[layer](Realistic(d.random()) if d.maybe(0.7) else d, layer)
        case = {"id": f"{layer}-{number}", "layer": layer, "tensors": tensors, "descriptor": descriptor}
        for _, tensor in draw.each_tensor(case):
            tensor["shape"] = list(tensor["shape"])
        for _ in range(d.choice([0, 0, 1, 1, 1, 2])):
            d.choice([draw.spoil, draw.spoil, change_tensor, change_tensor, change_field])(d, case)
            case["spoiled"] = True
        yield case
