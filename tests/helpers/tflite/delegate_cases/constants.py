"""Constants, which each operator connects in its own way."""

import numpy as np

from ..cases import ROWS, X
from ..making import fed, floats, integers
from ..networks import add, of
from .registry import I16, biased, case, hosted, several, single

single("constant/PAD", "PAD", floats(2, 3), [[1, 0], [0, 2]])
single("constant/MIRROR_PAD", "MIRROR_PAD", floats(2, 3), [[1, 0], [0, 2]], mode="REFLECT")
single("constant/PRELU", "PRELU", floats(2, 3), fed((2, 3)))
single("constant/RELU", "RELU", floats(2, 3))
single("constant/CONV_2D", "CONV_2D", floats(1, 4, 4, 2), floats(3, 1, 1, 2), floats(3))
single("constant/FULLY_CONNECTED", "FULLY_CONNECTED", floats(2, 8), fed((5, 8)), None)
single("constant/FULLY_CONNECTED-rank-3", "FULLY_CONNECTED", floats(1, 2, 8), fed((5, 8)), None)
single("constant/bool", "LOGICAL_AND", fed((4,), type="BOOL"), np.array([True, False, True, True]))
single("constant/int64-indices", "GATHER", X, np.array([2, 0], np.int64), axis=1)
single("constant/int64-cast", "CAST", np.array([2, 0], np.int64), type="FLOAT32")
single("constant/int16", "MUL", fed(**I16), integers(4, dtype=np.int16, scale=2**-12), scale=2**-12)
single("constant/table", "GATHER", floats(5, 4), fed((3,), type="INT32"))
single("constant/BATCH_MATMUL", "BATCH_MATMUL", ROWS, floats(1, 8, 5))
several("constant/SPLIT", "SPLIT", [1, floats(2, 4)], [(2, 2)] * 2, num_splits=2)
several("constant/SPLIT_V", "SPLIT_V", [floats(2, 4), [1, 3], 1], [(2, 1), (2, 3)], num_splits=2)
several("constant/UNPACK", "UNPACK", [floats(2, 4)], [(4,)] * 2, num=2)


def sharing(name, shape, first, second):
    """Two operators in a row, each `(g, data, constant)`, that read one constant."""

    @case(f"constant/{name}")
    def build(g):
        shared = floats(*shape)(g)
        return second(g, first(g, X(g), shared), shared)


def added(g, data, constant):
    return g.add("ADD", [data, constant])


def biased_rows(g, data, constant):
    return add(g, "FULLY_CONNECTED", of(data), floats(4, 4), of(constant), keep_num_dims=True)


sharing("added-twice", (4,), added, added)
sharing("bias-twice", (4,), biased, biased)
sharing("bias-then-added", (4,), biased, added)
sharing("added-then-bias", (4,), added, biased)
sharing("added-then-bias-of-rows", (4,), added, biased_rows)
sharing("added-then-alpha", (4,), added, lambda g, data, constant: g.add("PRELU", [data, constant]))
sharing("added-then-bias-apart", (4,), added, lambda g, data, constant: biased(g, hosted(g, data), constant))
sharing("added-then-padded", (4,), added, lambda g, data, constant: [data, add(g, "PAD", of(constant), [[1, 1]])])
