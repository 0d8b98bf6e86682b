"""Reductions over several axes, which Arm NN takes one axis at a time."""

import pytest

import layerscope as ls


@pytest.mark.parametrize(
    ("shape", "axes", "status", "rules"),
    [
        ((1, 8, 3), [1, 0], "native", []),
        ((2, 8, 3), [1, 0], "unsupported", ["acl.reduction.axes-unsorted"]),
        ((3, 3, 3), [2, 1], "wrong_values", ["acl.reduction.wrong-axes"]),
        ((3, 3, 3), [1, 2], "native", []),
    ],
)
def test_unsorted_axes_pass_where_the_shapes_happen_to_fit(shape, axes, status, rules):
    verdict = ls.support(ls.Reduce(ls.TensorInfo(shape), axis=axes), "CpuAcc")
    assert (verdict.status, [found.id for found in verdict.reasons + verdict.cautions]) == (status, rules)


@pytest.mark.parametrize(("shape", "axis", "runs"), [((2, 64), 0, False), ((2, 64), 1, True), ((64, 3), 0, True)])
def test_an_integer_mean_fails_only_across_long_rows(shape, axis, runs):
    layer = ls.Reduce(ls.TensorInfo(shape, "Signed32"), axis=[axis], reduce_operation="Mean")
    assert ls.support(layer, "CpuAcc").runs is runs
