"""Scalar results, to which the delegate gives no shape."""

import numpy as np

from layerscope_engine.formats.positional.operators import BINARY, UNARY

from ..cases import ROWS, X
from ..making import I8, fed
from ..networks import add, of
from .registry import POSITIVE_SCALAR, SCALAR, VECTOR, case, single

for kind in (*(kind for kind in UNARY if kind != "LOGICAL_NOT"), "RELU", "LOGISTIC", "FLOOR"):
    single(f"scalar/{kind}", kind, POSITIVE_SCALAR)
for kind in (*BINARY, "FLOOR_DIV", "LESS", "PRELU"):
    single(f"scalar/{kind}", kind, POSITIVE_SCALAR, 1.5)
for kind in ("SUM", "REDUCE_MAX", "MEAN"):
    single(f"scalar/{kind}", kind, VECTOR, [0])
single("scalar/SUM-of-all-axes", "SUM", ROWS, [0, 1, 2])
single("scalar/REDUCE_MAX-of-all-axes", "REDUCE_MAX", fed((3, 4)), [0, 1])
single("scalar/LOGICAL_NOT", "LOGICAL_NOT", fed((), type="BOOL"))
single("scalar/LOGICAL_OR", "LOGICAL_OR", fed((), type="BOOL"), fed((), type="BOOL"))
single("scalar/CAST", "CAST", fed((), type="INT32"), type="FLOAT32")
single("scalar/QUANTIZE", "QUANTIZE", SCALAR, **I8)
single("scalar/DEQUANTIZE", "DEQUANTIZE", fed((), **I8))
single("scalar/FILL", "FILL", np.zeros(0, np.int32), 1.5)
single("scalar/GATHER_ND", "GATHER_ND", VECTOR, [2])
single("scalar/EXPAND_DIMS", "EXPAND_DIMS", SCALAR, 0)
single("scalar/RESHAPE", "RESHAPE", SCALAR, [1, 1])
single("scalar/PACK", "PACK", SCALAR, SCALAR, values_count=2)
single("scalar/operand", "MUL", X, SCALAR)
single("scalar/compared", "LESS", VECTOR, 0.5)
case("scalar/EXPAND_DIMS-read")(lambda g: g.add("RELU", [add(g, "EXPAND_DIMS", SCALAR, 0)]))
case("scalar/SUM-read")(lambda g: add(g, "MUL", X, of(add(g, "SUM", VECTOR, [0]))))
