"""The random source, the register of makers, and the tensors that several families draw."""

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
