"""Parameters that are not int32 constants."""

import numpy as np

from ..cases import PADS, ROWS, X
from ..making import computed, fed
from ..networks import add, of
from .registry import SCALAR, case, early, single

single("parameter/TRANSPOSE-early", "TRANSPOSE", ROWS, early([0, 2, 1]), shape=(1, 8, 3))
single("parameter/RESHAPE-early", "RESHAPE", X, early([2, 60]), shape=(2, 60))
single("parameter/RESHAPE-option-and-early", "RESHAPE", X, early([2, 60]), shape=(2, 60), new_shape=[2, 60])
single("parameter/PADV2-computed-inside", "PADV2", X, PADS, computed([1.5]), shape=(1, 9, 7, 4))
single("parameter/SLICE-int64", "SLICE", ROWS, np.array([0, 1, 2], np.int64), np.array([1, 2, 3], np.int64))
single("parameter/TILE-int64", "TILE", ROWS, np.array([2, 1, 3], np.int64))
single("parameter/EXPAND_DIMS-int64", "EXPAND_DIMS", ROWS, np.int64(1))
single("parameter/PAD-int64-nothing", "PAD", ROWS, np.zeros((3, 2), np.int64))
single("parameter/MEAN-no-axes", "MEAN", X, np.zeros(0, np.int32))
single("parameter/REVERSE_V2-computed", "REVERSE_V2", X, computed([1]))
single("parameter/PADV2-fed", "PADV2", X, PADS, SCALAR, shape=(1, 9, 7, 4))
single("parameter/FILL-fed", "FILL", [2, 3], SCALAR, shape=(2, 3))
single("parameter/FILL-int32", "FILL", [2, 3], 7)
single("parameter/FILL-int64", "FILL", np.array([2, 3], np.int64), 1.5)
single("parameter/FILL-bool", "FILL", [2, 3], np.bool_(True))
case("parameter/RESHAPE-like")(
    lambda g: add(g, "RESHAPE", X, of(add(g, "SHAPE", fed((2, 60)), out_type="INT32")), shape=(2, 60))
)
