"""Kernels of LiteRT's that may leave an output's shape to the run."""

from functools import partial

from ..cases import PADS, ROWS, WHOLE, X
from ..making import computed, edit, fed, floats, open_batch, operands
from ..networks import add
from .registry import VECTOR, add_as_operand, case, early, several, single


def zeros_like(name, kind, *given, type="FLOAT32"):
    """An operator whose 2×3 values are random, so that only their shape is kept."""

    @case(name)
    def build(g):
        drawn = g.tensor("", (2, 3), type)
        g.operator(kind, operands(g, given), [drawn])
        return g.add("ZEROS_LIKE", [drawn])


single("dynamic/SLICE-size", "SLICE", ROWS, [0, 1, 2], computed([1, 2, 3]), shape=(1, 2, 3))
single("dynamic/SLICE-open", "SLICE", ROWS, [0, 1, 2], [-1, 2, 3], then=open_batch)
single(
    "dynamic/SLICE-open-input", "SLICE", ROWS, [0, 1, 2], [1, 2, 3],
    then=lambda g: edit(g.tensors, 0, shape_signature=(-1, 3, 8)),
)  # fmt: skip
single(
    "dynamic/SLICE-open-output", "SLICE", ROWS, computed([0, 1, 2]), [1, 2, 3], shape=(1, 2, 3),
    then=lambda g: edit(g.tensors, len(g.tensors) - 1, shape_signature=(1, -1, 3)),
)  # fmt: skip
single("dynamic/STRIDED_SLICE-open", "STRIDED_SLICE", ROWS, [0] * 3, [1, 2, 3], [1] * 3, then=open_batch)
several("dynamic/TOPK_V2-open", "TOPK_V2", [ROWS, 2], [(1, 3, 2)] * 2, open_batch, {1: "INT32"})
single("dynamic/TILE", "TILE", ROWS, computed([2, 1, 1]), shape=(2, 3, 8))
single("dynamic/FILL", "FILL", computed([2, 3]), 1.5, shape=(2, 3))
several("dynamic/RANGE-fed", "RANGE", [0, fed((), type="INT32"), 1], [(1,)], types={0: "INT32"})
several("dynamic/RANGE-early", "RANGE", [0, lambda g: add(g, "RANK", X), 1], [(4,)], types={0: "INT32"})
single("dynamic/ONE_HOT-early", "ONE_HOT", WHOLE, lambda g: add(g, "RANK", X), 1.0, -1.0, axis=1, shape=(4, 4, 6))
single("dynamic/ARG_MAX", "ARG_MAX", ROWS, computed([1]), shape=(1, 8), output_type="INT32")
single("dynamic/EXPAND_DIMS", "EXPAND_DIMS", ROWS, computed([1]), shape=(1, 1, 3, 8))
single("dynamic/BROADCAST_TO", "BROADCAST_TO", ROWS, computed([2, 3, 8]), shape=(2, 3, 8), version=2)
single("dynamic/TRANSPOSE_CONV-early", "TRANSPOSE_CONV", early([1, 6, 5, 3]), floats(3, 3, 3, 4), X, shape=(1, 6, 5, 3))
several("dynamic/SPLIT-early", "SPLIT", [early([2]), ROWS], [(1, 3, 4)] * 2, num_splits=2)
for kind in ("MEAN", "SUM", "REDUCE_MAX", "REDUCE_PROD"):
    single(f"dynamic/{kind}-early", kind, ROWS, early([1]), shape=(1, 8))
for kind in ("RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR"):
    single(f"dynamic/{kind}-early", kind, X, early([9, 7]), shape=(1, 9, 7, 4))
for kind in ("PAD", "MIRROR_PAD"):
    single(f"dynamic/{kind}-early", kind, X, early(PADS), shape=(1, 9, 7, 4))
single("dynamic/ARG_MAX-early", "ARG_MAX", ROWS, early([1]), shape=(1, 8), output_type="INT32")
single("dynamic/EXPAND_DIMS-early", "EXPAND_DIMS", ROWS, early([1]), shape=(1, 1, 3, 8))
single("dynamic/TILE-early", "TILE", ROWS, early([2, 1, 1]), shape=(2, 3, 8))
single("dynamic/FILL-early", "FILL", early([2, 3]), 1.5, shape=(2, 3))
single("dynamic/BROADCAST_TO-early", "BROADCAST_TO", ROWS, early([2, 3, 8]), shape=(2, 3, 8), version=2)
single("dynamic/STRIDED_SLICE-early", "STRIDED_SLICE", ROWS, [0] * 3, early([1, 2, 3]), [1] * 3, shape=(1, 2, 3))
single("dynamic/SPACE_TO_BATCH_ND-early", "SPACE_TO_BATCH_ND", X, [2, 3], early([[0, 0], [1, 0]]), shape=(6, 3, 2, 4))
several("dynamic/SPLIT_V-early", "SPLIT_V", [ROWS, early([3, 5]), 2], [(1, 3, 3), (1, 3, 5)], num_splits=2)
several("dynamic/UNIQUE", "UNIQUE", [VECTOR], [(5,)] * 2, types={1: "INT32"})
for name, given in {"computed": computed, "early": early}.items():
    for kind in ("RANDOM_UNIFORM", "RANDOM_STANDARD_NORMAL"):
        zeros_like(f"dynamic/{kind}-{name}", kind, given([2, 3]))
    several(
        f"dynamic/UNSORTED_SEGMENT_SUM-{name}", "UNSORTED_SEGMENT_SUM", [VECTOR, given([0, 1, 1, 0, 2]), [3]], [(3,)]
    )
    several(
        f"dynamic/CONV_3D_TRANSPOSE-{name}", "CONV_3D_TRANSPOSE",
        [given([1, 2, 3, 3, 3]), floats(1, 1, 1, 3, 2), fed((1, 2, 3, 3, 2))], [(1, 2, 3, 3, 3)],
    )  # fmt: skip
for kind, given in {
    "ADD": ([1, 30], [1, 30]), "SUB": ([3, 61], [1, 1]), "DIV": ([4, 120], [2, 2]), "GATHER": ([60, 2], [1, 0]),
    "RESHAPE": ([[2, 60]], [2]), "CONCATENATION": ([2], [60]), "PACK": (2, 60), "TILE": ([2, 60], [1]),
    "SLICE": ([2, 60, 7], [0], [2]), "STRIDED_SLICE": ([2, 60, 7], [0], [2], [1]), "SQUEEZE": ([[2, 60]],),
    "REDUCE_PROD": ([[1, 2], [6, 10]], [1]), "SUM": ([[1, 1], [30, 30]], [1]), "CAST": ([2, 60],),
}.items():  # fmt: skip
    options = {"values_count": 2} if kind == "PACK" else {}
    target = partial(add_as_operand, kind, given, options)
    single(f"dynamic/target-from-{kind}", "RESHAPE", X, target, shape=(2, 60))
zeros_like("dynamic/MULTINOMIAL", "MULTINOMIAL", fed((2, 5)), 3, type="INT32")
zeros_like("dynamic/MULTINOMIAL-constant", "MULTINOMIAL", floats(2, 5), 3, type="INT32")
