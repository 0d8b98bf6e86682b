"""The delegate route. The oracle cannot run it, so these hold what its source says."""

import pytest

import layerscope as ls
from layerscope_engine.formats.tflite import GraphBuilder, lower
from tests.helpers.tflite.cases import CASES


def planned(name, *backends):
    return ls.plan(lower(CASES[name]()), *backends, route="delegate")


def rule_ids(plan):
    return {reason.finding.id for problem in plan.problems for reason in problem.reasons}


@pytest.mark.parametrize(
    "name",
    [
        "refuses/FLOOR", "refuses/FILL", "refuses/L2_POOL_2D", "refuses/CONV_3D", "refuses/LOGICAL_AND", "refuses/LSTM",
        "refuses/fused-clamp", "refuses/subgraphs", "refuses/rescaled-input", "drifts/RESIZE_BILINEAR-half-pixel",
        "drifts/RESIZE_NEAREST_NEIGHBOR-corners", "drifts/PADV2-int8", "drifts/LSTM-norm", "drifts/LSTM-small-state",
    ],
)  # fmt: skip
def test_it_takes_what_the_parser_refuses_or_drops(name):
    plan = planned(name)
    assert plan.runs and not plan.warnings
    assert "LiteRT" not in {layer.backend for layer in plan.layers}


@pytest.mark.parametrize(
    ("name", "rule"),
    [
        ("refuses/GELU", "tflite.delegate.operator"),
        ("reads/SQUARE", "tflite.delegate.operator"),
        ("falls-back/TFLite_Detection_PostProcess", "tflite.delegate.operator"),
        ("refuses/float64", "tflite.delegate.data-type"),
        ("refuses/rank-6", "tflite.delegate.shape"),
        ("reads/MEAN-scalar", "tflite.delegate.shape"),
        ("reads/TRANSPOSE_CONV-bias", "tflite.delegate.form"),
        ("refuses/PACK-negative", "tflite.delegate.form"),
        ("refuses/GATHER-scalar", "tflite.delegate.form"),
        ("reads/CONV_2D-hybrid", "acl.weighted.hybrid-weights"),
    ],
)
def test_it_leaves_the_rest_to_litert_and_says_why(name, rule):
    plan = planned(name)
    assert plan.loads and not plan.accelerated
    assert [layer.backend for layer in plan.layers if layer.partition is not None][-1] == "LiteRT"
    assert rule in rule_ids(plan)


def test_float16_weights_need_cpuref_to_be_claimed_and_then_run_on_cpuacc():
    """At the claim they are the output of a DEQUANTIZE. Optimize() folds that, and chooses again."""
    assert planned("reads/float16-weights", ["CpuAcc", "CpuRef"]).accelerated
    assert [share.backend for share in planned("reads/float16-weights", ["CpuAcc"]).shares] == ["CpuAcc", "LiteRT"]


def test_tensors_are_copied_to_litert_and_back():
    g = GraphBuilder()
    plan = ls.plan(
        lower(g.finish(g.add("RELU", [g.add("GELU", [g.add("ABS", [g.input("x", (1, 8))])])]))), route="delegate"
    )
    assert [part.backend for part in plan.partitions] == ["CpuAcc", "LiteRT", "CpuAcc"]
    assert [(copy.to_backend, copy.nbytes) for copy in plan.copies] == [("LiteRT", 32), ("CpuAcc", 32)]
    assert "delegate (derived from its source only)" in plan.headline
    assert "no MACs for GELU" in plan.notes[0]


def test_every_case_gets_a_report():
    assert all("hrough Arm NN's LiteRT delegate" in repr(planned(name)) for name in CASES)


@pytest.mark.parametrize("name", ["reads/flatten-open-batch", "refuses/RESIZE-computed"])
def test_litert_declines_it_where_a_shape_is_only_known_in_a_run(name):
    plan = planned(name)
    assert not plan.loads and "tflite.delegate.declined" in rule_ids(plan)


def test_packed_scalars_load_only_with_expanded_dimensions_and_the_plan_says_so():
    g = GraphBuilder()
    model = lower(g.finish(g.add("PACK", [g.input(name, ()) for name in "ab"], values_count=2)))
    assert "optimize.shape.expanded-dims" in rule_ids(ls.plan(model, route="delegate"))
    assert ls.plan(model, route="delegate", allow_expanded_dims=True).loads
