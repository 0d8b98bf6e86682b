"""The delegate route. Each small file is held to what the real delegate did with it."""

import pytest

import layerscope as ls
from layerscope_engine.armnn.routes.tflite.operators import OPERATORS
from layerscope_engine.formats.tflite import GraphBuilder, lower
from tests.helpers.tflite.cases import ROWS
from tests.helpers.tflite.delegate_cases import CASES
from tests.helpers.tflite.making import computed, operands
from tests.oracle import recordings
from tests.oracle.subjects import delegate

RECORDED = {row["name"]: row for row in recordings.read(delegate.RECORDING)}


def planned(name, *backends):
    return ls.plan(lower(CASES[name]()), *backends, route="delegate")


def rule_ids(plan):
    return {reason.finding.id for problem in plan.problems for reason in problem.reasons}


@pytest.mark.parametrize("group", sorted({name.partition("/")[0] for name in (*CASES, *RECORDED)}))
def test_plans_agree_with_the_real_delegate(group):
    names = [name for name in {**CASES, **RECORDED} if name.startswith(f"{group}/")]
    assert set(names) <= RECORDED.keys(), "run `python -m tests.oracle delegate --record`"
    assert not [note for name in names for note in delegate.differences(RECORDED[name])]


def test_each_operator_that_it_reads_is_taken_in_some_recorded_file():
    taken = {
        CASES[name]().subgraphs[0].operators[index].kind
        for name in CASES
        for truth in RECORDED[name]["answers"].values()
        for part in truth.get("partitions", ())
        for index in part
    }
    assert taken == {kind for kind, reading in OPERATORS.items() if reading.delegate}


def test_the_recording_has_every_ending():
    outcomes = {truth["outcome"] for row in RECORDED.values() for truth in row["answers"].values()}
    assert outcomes >= {"right", "wrong", "fails to run", "fails"}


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
        ("refuses/UNPACK-negative", "tflite.delegate.form"),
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
    assert "no MACs for GELU" in plan.notes[0]


def test_reports_name_the_route():
    assert all("hrough Arm NN's LiteRT delegate" in repr(planned(name)) for name in list(CASES)[::5])


@pytest.mark.parametrize("name", ["reads/flatten-open-batch", "refuses/RESIZE-computed"])
def test_litert_declines_it_where_a_shape_is_only_known_in_a_run(name):
    plan = planned(name)
    assert not plan.loads and "tflite.delegate.declined" in rule_ids(plan)


def test_allowing_expanded_dimensions_is_advised_only_where_it_helps():
    assert "optimize.shape.expanded-dims" in rule_ids(planned("option/RESHAPE-expanded"))
    assert "optimize.shape.expanded-dims" not in rule_ids(planned("scalar/PACK"))


def test_a_computed_begin_of_a_slice_is_never_green():
    """The real delegate reads memory that nothing has written yet, so its answer differs from run to run."""
    g = GraphBuilder()
    output = g.add("SLICE", operands(g, [ROWS, computed([0, 1, 2]), [1, 2, 3]]), shape=(1, 2, 3))
    plan = ls.plan(lower(g.finish(output)), route="delegate")
    assert plan.result == "wrong values" and "tflite.delegate.dynamic" in rule_ids(plan)


def test_the_parts_are_joined_into_one_network_that_can_run():
    plan = planned("partition/branches-are-gathered")
    kinds = [layer.kind for layer in plan.layers]
    assert (kinds.count("Input"), kinds.count("Output")) == (1, 1)
    assert all(source.layer < n for n, layer in enumerate(plan.layers) for source in layer.inputs)
    operators = [sorted(plan.layers[n].operator for n in part.layers) for part in plan.partitions]
    assert operators == [[0, 3], [1, 4], [2, 5, 6]]


def test_a_problem_in_another_subgraph_says_which():
    (problem,) = planned("partition/second-subgraph-aborts").problems
    assert problem.where == "PAD in subgraph 1" and not problem.operators


def test_a_custom_operator_is_said_to_need_a_kernel_unless_litert_has_one():
    assert "registers a kernel for Mystery" in planned("refuses/custom").notes[0]
    assert not any("kernel" in note for note in planned("falls-back/TFLite_Detection_PostProcess").notes)


def test_an_open_batch_before_a_slice_is_mended():
    before = planned("dynamic/SLICE-open")
    assert not before.loads and ls.repair(before)[0].accelerated


def test_no_fix_retypes_an_operator_that_we_cannot_write():
    assert not ls.repair(planned("partition/WHERE"))[1]
