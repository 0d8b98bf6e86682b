"""Layers that only move values."""

import math

from .tensors import makes, unary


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
