"""Convolutions and matrix products."""

import math

from .tensors import QUANTISED, image, makes, window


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
