"""Short ways to write a small .tflite file. An operand is a constant's values, or a function that adds a tensor."""

import functools
from dataclasses import replace

import numpy as np

from layerscope_engine.formats.tflite import GraphBuilder

CASES = {}
IMAGE = (1, 6, 5, 4)
I8 = {"type": "INT8", "scale": 1 / 32, "zero_point": 3}
U8 = {"type": "UINT8", "scale": 1 / 32, "zero_point": 120}
COARSE = {"scale": 1 / 4, "zero_point": 5}


def case(name, into=CASES):
    """Registers `build(g)`, which returns the output or outputs, or a whole File."""

    def register(build):
        @functools.cache
        def made():
            g = GraphBuilder()
            result = build(g)
            return result if hasattr(result, "subgraphs") else g.finish(*np.atleast_1d(result).tolist())

        assert name not in into, name
        into[name] = made
        return build

    return register


def fed(shape=IMAGE, name="", **typed):
    return lambda g: g.input(name, shape, **typed)


def floats(*shape):
    return lambda g: g.constant(np.random.default_rng(len(g.tensors)).normal(0, 0.4, shape).astype(np.float32))


def integers(*shape, scale=1 / 256, dtype=np.int8, zero_point=0, axis=0):
    """Quantised weights. `scale` may be a list, for `axis`."""
    values = np.random.default_rng(sum(shape)).integers(-100, 100, shape) + zero_point
    return lambda g: g.constant(values.astype(dtype), scale, zero_point, axis=axis)


def computed(values):
    """A parameter that is no constant, although its values are always these."""
    return lambda g: g.add("MAXIMUM", [g.constant(values), g.constant(values)])


def operands(g, given):
    return [item if item is None else item(g) if callable(item) else g.constant(item) for item in given]


def edit(items, index, **changes):
    items[index] = replace(items[index], **changes)


def leave_open(g, *axes):
    """Marks these axes of every tensor that is no constant as open."""
    for index, tensor in enumerate(g.tensors):
        if not tensor.buffer:
            edit(g.tensors, index, shape_signature=tuple(-1 if n in axes else s for n, s in enumerate(tensor.shape)))


def single(name, kind, *given, then=None, into=CASES, **options):
    """A file with one operator. `then(g)` may edit it."""

    @case(name, into)
    def build(g):
        output = g.add(kind, operands(g, given), **options)
        if then:
            then(g)
        return output


def several(name, kind, given, shapes, then=None, types=None, into=CASES, **options):
    @case(name, into)
    def build(g):
        inputs = operands(g, given)
        outputs = [g.tensor("", shape, (types or {}).get(n, "FLOAT32")) for n, shape in enumerate(shapes)]
        g.operator(kind, inputs, outputs, **options)
        if then:
            then(g)
        return outputs


def registrars(cases):
    """`case`, `single` and `several` for another table than CASES."""
    return [functools.partial(register, into=cases) for register in (case, single, several)]


def open_batch(g):
    leave_open(g, 0)


def lstm(g, steps=(2, 3), *, kind="UNIDIRECTIONAL_SEQUENCE_LSTM", parts=(), weights=floats, **options):
    """An LSTM of 4 cells over 5 features. `parts` may hold coupled, peephole, projection and norm."""
    batch, width = steps[-1 if options.get("time_major") else 0], 3 if "projection" in parts else 4

    def gates(make, count=4):
        return [None if "coupled" in parts else make] + [make] * (count - 1)

    given = [fed((*steps, 5)), *gates(weights(4, 5)), *gates(weights(4, width))]
    given += gates(floats(4), 3) if "peephole" in parts else [None] * 3
    given += [*gates(floats(4)), *([floats(3, 4), floats(3)] if "projection" in parts else [None] * 2)]
    given += [lambda g, size=size: g.tensor("", (batch, size), is_variable=True) for size in (width, 4)]
    given += gates(floats(4)) if "norm" in parts else [None] * 4
    return g.add(kind, operands(g, given), fused_activation_function="TANH", **options)


def integer_lstm(g, steps=(1, 3), hidden=(2**-7, 0), weights_scale=2**-7):
    """An int8 LSTM of 8 cells over 5 features, with a 16-bit cell state, as the converter writes it."""
    given = [fed((*steps, 5), **I8), *[integers(8, n, scale=weights_scale) for n in (5, 8) for _ in range(4)]]
    given += [None] * 3 + [integers(8, scale=weights_scale / 32, dtype=np.int32)] * 4 + [None] * 2
    inputs = operands(g, given)
    inputs += [
        g.tensor("", (steps[0], 8), *typed, is_variable=True) for typed in (("INT8", *hidden), ("INT16", 2**-11))
    ]
    between = (*[g.tensor("", (0,)) for _ in range(4)], g.tensor("", (0,), "INT8", *hidden))
    return g.add(
        "UNIDIRECTIONAL_SEQUENCE_LSTM", [*inputs, *[None] * 4], scale=hidden[0], zero_point=hidden[1],
        intermediates=between, fused_activation_function="TANH", cell_clip=10,
    )  # fmt: skip
