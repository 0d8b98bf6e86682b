"""The kernels against the real CpuRef's values, and the right values where CpuRef's are wrong."""

import numpy as np
import pytest

import layerscope as ls
from layerscope_engine.runtime.kernels.registry import LAYER_KERNELS
from tests.oracle.subjects.values import asked, assert_gives_recorded_values, recorded

COMPUTING = sorted(kind.kind for kind in LAYER_KERNELS)
UNRECORDED = {"ConvertFp16ToFp32", "ConvertFp32ToFp16", "Debug", "MemCopy", "MemImport"}
"""Layers that only Optimize() can put in a network."""


@pytest.mark.parametrize("kind", sorted(set(COMPUTING) - UNRECORDED))
def test_values_equal_the_real_cpurefs(kind):
    cases = [case for case in recorded() if case["layer"] == kind]
    assert cases
    for case in cases:
        assert_gives_recorded_values(case, case["backend"])
        if ls.support(ls.Layer.from_dict(case), "CpuAcc").status == "native":
            assert_gives_recorded_values(case, "CpuAcc")


@pytest.mark.oracle
def test_fresh_values_equal_the_real_cpurefs():
    cases, missed = asked("fresh", 20), []
    for case in cases:
        try:
            assert_gives_recorded_values(case, "CpuRef")
        except AssertionError:
            missed.append(case["id"])
    assert len(missed) <= len(cases) / 200, missed


def test_only_layers_that_compute_nothing_lack_a_kernel():
    assert set(ls.LAYER_TYPES) - set(COMPUTING) == {
        "Constant", "FakeQuantization", "Input", "Merge", "Output", "PreCompiled", "StandIn", "Switch",
    }  # fmt: skip


@pytest.mark.parametrize("kind", COMPUTING)
def test_samples_run_wherever_they_are_accepted(kind):
    layers = [ls.LAYER_TYPES[kind].sample(dtype) for dtype in ("Float32", "Float16", "QAsymmU8", "QAsymmS8")]
    for layer, backend in ((layer, backend) for layer in layers for backend in ("CpuRef", "CpuAcc")):
        if ls.support(layer, backend).runs:
            described = [(values.shape, values.dtype.name) for values in ls.run(layer, backend=backend)]
            assert described == [(info.shape, info.dtype.storage) for info in layer.results]


def int8(shape, scale, offset=0):
    return ls.TensorInfo(shape, "QAsymmS8", scale, offset)


def test_cast_ignores_quantisation():
    layer = ls.Cast(int8((3,), 0.5, 10), output=ls.TensorInfo((3,)))
    assert ls.run(layer, [[-3, 0, 7]])[0].tolist() == [-3, 0, 7]


def test_conversion_to_float16_rounds_to_the_nearest():
    layer = ls.ConvertFp32ToFp16(ls.TensorInfo((2,)), output=ls.TensorInfo((2,), "Float16"))
    assert ls.run(layer, [[2049.5, 0.1]])[0].tolist() == [2050, np.float16(0.1)]


def test_a_pad_value_is_a_stored_value():
    layer = ls.Pad(int8((1,), 0.5, 10), pad_list=[(1, 1)], pad_value=3)
    assert ls.run(layer, [[9]])[0].tolist() == [3, 9, 3]


def test_adjoint_is_the_adjugate():
    square = ls.TensorInfo((2, 2))
    (product,) = ls.run(ls.BatchMatMul(square, square, adjoint_x=True), [[[1, 2], [3, 4]], np.eye(2)])
    np.testing.assert_allclose(product, [[4, -2], [-3, 1]], atol=1e-6)


WRONG_IN_CPUREF = {
    "pad-rank": (
        ls.Pad(ls.TensorInfo((1, 1, 1, 1, 2)), pad_list=[(0, 0)] * 4 + [(1, 0)]), [1, 2], [0, 1, 2],
    ),
    "blocks-3d-nchw": (
        ls.SpaceToBatchNd(ls.TensorInfo((1, 2, 4)), block_shape=[2], pad_list=[(0, 0)], data_layout="NCHW"),
        range(8), [0, 2, 4, 6, 1, 3, 5, 7],
    ),
    "pooling-empty-maximum": (
        ls.Pooling2d(ls.TensorInfo((1, 1, 1, 2)), pool_width=1, pool_height=1, stride_x=1, stride_y=1, pad_right=2),
        [-1, -2], [-1, -2, 0],
    ),
    "within-channel-nhwc": (
        ls.Normalization(
            ls.TensorInfo((1, 2, 1, 1)), norm_channel_type="Within", norm_size=3, alpha=1, beta=1, data_layout="NHWC"
        ),
        [1, 3], [0.1, 0.3],
    ),
}  # fmt: skip


@pytest.mark.parametrize("rule", WRONG_IN_CPUREF)
def test_where_cpuref_is_wrong_the_value_is_right_and_the_verdict_warns(rule):
    layer, given, right = WRONG_IN_CPUREF[rule]
    (got,) = ls.run(layer, [np.array(given, np.float32).reshape(layer.input.shape)])
    np.testing.assert_allclose(got.ravel(), right, rtol=1e-6)
    assert f"reference.values.{rule}" in [warning.id for warning in ls.support(layer, "CpuRef").warnings]
