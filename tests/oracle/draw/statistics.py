"""Layers that reduce or normalise."""

from .tensors import image, makes, unary


@makes("Softmax", "LogSoftmax")
def softmax(d, layer):
    source = d.tensor(d.shape(), d.dtype())
    out = d.fixed(source, *((1 / 256, 0) if layer == "Softmax" else (16 / 256, 255)))
    return {"input": source, "output": out}, {
        "beta": d.choice([1, 1, 0.5]),
        "axis": d.choice([-1, d.axis(out["shape"])]),
    }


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
