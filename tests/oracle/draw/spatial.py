"""Pooling, resizing and block rearrangements."""

import math

from .tensors import image, makes, unary, window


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
