"""A problem that a later release ends says so in every face, and no other problem does."""

import pytest

import layerscope as ls
from layerscope.render.markup import findings
from layerscope_engine.armnn.routes.tflite import rules
from layerscope_engine.formats.tflite import lower
from layerscope_engine.graph import ModelBuilder
from layerscope_engine.support import Reason
from tests.helpers.tflite.cases import CASES

MARK = "(from Arm's source and release notes)"


@pytest.mark.parametrize(
    ("kind", "dtype", "backend", "release"),
    [
        ("LogSoftmax", "QAsymmS8", "CpuAcc", "24.11"),
        ("LogSoftmax", "QAsymmU8", "GpuAcc", "24.11"),
        ("LogSoftmax", "QAsymmS8", "CpuRef", ""),
        ("InstanceNormalization", "QAsymmS8", "CpuAcc", ""),
        ("ReverseV2", "Float32", "CpuAcc", "23.11"),
        ("ReverseV2", "Float32", "GpuAcc", "23.11"),
        ("Debug", "Boolean", "CpuAcc", ""),
        ("Debug", "Boolean", "CpuRef", "24.05"),
        ("Cast", "Signed64", "CpuRef", "23.11"),
        ("Constant", "Signed64", "GpuAcc", "24.11"),
        ("Constant", "Boolean", "GpuAcc", ""),
        ("Tile", "Signed64", "CpuAcc", "24.11"),
        ("Tile", "Boolean", "CpuAcc", ""),
    ],
)
def test_only_the_cases_that_a_release_ends_name_it(kind, dtype, backend, release):
    verdict = ls.support(ls.LAYER_TYPES[kind].sample(dtype), backend)
    assert not verdict.runs and verdict.reasons[0].ended_in == release
    assert (MARK in repr(verdict)) == bool(release)


def test_every_face_of_a_plan_and_of_a_matrix_names_the_release():
    builder = ModelBuilder()
    wide, narrow = builder.input("a", ls.TensorInfo((2, 3))), builder.input("b", ls.TensorInfo((3,)))
    model = builder.finish([builder.add(ls.Comparison, wide, narrow)])
    plan, matrix = ls.plan(model), ls.support_matrix(model, values="reasons")
    verdict = ls.support(model.nodes[0].layer, "CpuAcc")
    for face in (str(plan), plan._repr_html_(), ls.to_csv(plan), ls.to_csv(matrix), findings(verdict.reasons)):
        assert "Arm NN 24.05 broadcasts" in " ".join(face.split())
    (reason,) = plan.to_dict()["problems"][0]["reasons"]
    assert (reason["ended_in"], plan.loads) == ("24.05", False) and MARK in reason["later"]


@pytest.mark.parametrize(
    ("name", "release"), [("reads/TRANSPOSE_CONV-bias", "25.11"), ("refuses/TRANSPOSE_CONV-fed-weights", "")]
)
def test_the_delegate_gains_only_the_bias_of_a_transposed_convolution(name, release):
    (problem,) = ls.plan(lower(CASES[name]()), route="delegate").problems
    assert problem.reasons[0].ended_in == release


def test_a_problem_of_several_operators_is_ended_only_if_all_of_them_are():
    gelu, scatter, one_hot = (rules.OPERATOR(operator=name, advice="") for name in ("GELU", "SCATTER_ND", "ONE_HOT"))
    partly = Reason(None, one_hot, (scatter,))
    assert partly.ended_in == "" and "24.05 reads SCATTER_ND" in str(partly)
    assert Reason(None, gelu, (scatter,)).ended_in == "24.05"
