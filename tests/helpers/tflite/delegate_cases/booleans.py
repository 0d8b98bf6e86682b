"""Compute Library's comparisons write 255 for true."""

from ..cases import WHOLE
from ..making import fed
from ..networks import add
from .registry import single


def compared(g):
    return add(g, "LESS", fed((4, 8)), fed((4, 8)))


for name in ("FLOAT32", "INT32", "INT64"):
    single(f"true/CAST-{name}", "CAST", compared, type=name)
for kind in ("SELECT", "SELECT_V2"):
    single(f"true/{kind}", kind, compared, fed((4, 8)), fed((4, 8)))
for kind in ("REDUCE_ANY", "REDUCE_ALL"):
    single(f"true/{kind}", kind, lambda g: add(g, "LESS", fed((32, 2)), fed((32, 2))), [1])
for kind in ("LOGICAL_AND", "LOGICAL_OR", "EQUAL"):
    single(f"true/{kind}", kind, compared, fed((4, 8), type="BOOL"))
single("true/LOGICAL_NOT", "LOGICAL_NOT", compared)
single("true/LOGICAL_AND-then-CAST", "CAST", lambda g: add(g, "LOGICAL_AND", compared, compared), type="FLOAT32")
single("true/RESHAPE-then-CAST", "CAST", lambda g: add(g, "RESHAPE", compared, [32]), type="FLOAT32")
single("true/CAST-to-bool", "CAST", WHOLE, type="BOOL")
