"""The table of the delegate's files, and the pieces that several kinds of them are built from."""

import numpy as np

from .. import cases, making
from ..making import fed, floats
from ..networks import add, of

CASES = dict(cases.CASES)
case, single, several = making.registrars(CASES)

SCALAR, POSITIVE_SCALAR, VECTOR = fed(()), fed((), "positive"), fed((5,))
I16 = {"type": "INT16", "scale": 2**-12}


def early(values):
    """A parameter that is no constant, and that LiteRT computes while it prepares the model."""
    return lambda g: add(g, "MUL", values, np.ones_like(values, np.int32))


def widened(*shape):
    """Float16 weights behind a DEQUANTIZE."""
    values = np.random.default_rng(sum(shape)).normal(0, 0.4, shape).astype(np.float16)
    return lambda g: add(g, "DEQUANTIZE", values)


def hosted(g, tensor):
    """An operator that the delegate always leaves to LiteRT."""
    return g.add("COS", [tensor])


def biased(g, data, constant):
    return add(g, "CONV_2D", of(data), floats(4, 1, 1, 4), of(constant))


def add_as_operand(kind, given, options, g):
    return add(g, kind, *given, **options)
