"""`ls.plan`, its report, and the comparison of two plans."""

import json
import pickle
import tracemalloc

import pytest

import layerscope as ls
from benchmarks.planning import write_large
from layerscope_engine.formats.tflite import GraphBuilder, lower
from tests.helpers.tflite.cases import CASES


def planned(name, *backends, **options):
    return ls.plan(lower(CASES[name](), "m.tflite"), *backends, **options)


@pytest.mark.parametrize(
    ("name", "verdict"),
    [
        ("reads/CONV_2D", "loads and runs wholly on CpuAcc."),
        ("falls-back/between-two-parts", "loads, but 1 layer falls back from CpuAcc to CpuRef, which matters: 2.6%"),
        ("refuses/unread-input", "loads, but its first run fails."),
        ("refuses/DEPTHWISE-hybrid", "does not load: 1 problem at the backend gate, starting at operator 0"),
    ],
)
def test_the_report_leads_with_one_sentence_that_names_the_route_and_target(name, verdict):
    assert repr(planned(name)).startswith(f"Through Arm NN's parser on armv8.2, m.tflite {verdict}")


def test_the_report_gives_the_cause_the_shares_the_partitions_and_the_copies():
    text = " ".join(repr(planned("falls-back/between-two-parts")).split())
    for part in (
        "Backend gate ↓ ElementwiseUnary from CEIL (operator 1): falls back to CpuRef - CpuAcc:",
        "Backend Layers MACs Bytes CpuAcc 2 97.4%",
        "Partition Backend Layers Operators 0 CpuAcc 1 0 1 CpuRef 1 1 2 CpuAcc 1 2",
        "CpuAcc → CpuRef 360 B Convolution2d (operator 0) ElementwiseUnary (operator 1)",
        "Arm NN 23.08",
    ):
        assert part in text


def test_the_table_has_a_row_for_each_optimised_layer():
    table = planned("falls-back/between-two-parts").table
    inner = table[~table.layer.isin(["Input", "Output", "Constant"])]
    assert inner.layer.tolist() == ["Convolution2d", "MemCopy", "ElementwiseUnary", "MemCopy", "Activation"]
    assert inner.backend.tolist() == ["CpuAcc", "CpuRef", "CpuRef", "CpuAcc", "CpuAcc"]
    assert inner.operator.fillna(-1).tolist() == [0, -1, 1, -1, 2]
    assert inner.why.str.startswith("CpuAcc: ").tolist() == [False, False, True, False, False]


def test_a_fused_activation_and_a_folded_pad_stay_visible():
    (fused,) = planned("reads/CONV_2D").table.query("layer == 'Convolution2d'").itertuples()
    (padded,) = planned("reads/padded-convolution").table.query("layer == 'Convolution2d'").itertuples()
    assert (fused.activation, padded.operators) == ("BoundedReLu", [0, 1])


def test_names_stay_text_in_html_and_in_a_terminal():
    g = GraphBuilder()
    plan = ls.plan(lower(g.finish(g.add("<script>\x1b[2J", [g.input("x", (1, 4))])), "<b>.tflite"))
    page = plan._repr_html_()
    assert "&lt;script&gt;" in page and "<script>" not in page and "&lt;b&gt;.tflite" in page
    assert "\x1b" not in repr(plan)


def test_a_plan_pickles_and_saves_as_versioned_json():
    plan = planned("falls-back/between-two-parts")
    saved = json.loads(json.dumps(pickle.loads(pickle.dumps(plan)).to_dict()))
    assert (saved["format"], saved["version"], saved["headline"]) == ("layerscope.plan", 2, plan.headline)
    assert saved["problems"][0]["operators"] == [1]


def test_options_are_taken_as_people_type_them():
    plan = planned("reads/RELU", " gpuacc, CPUREF", target="ARMv8.0", route="Delegate")
    assert (plan.backends, plan.target.name, plan.route) == (("GpuAcc", "CpuRef"), "armv8.0", "delegate")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"backends": ["CpuAc"]}, "Did you mean 'CpuAcc'"),
        ({"route": "delagate"}, "Did you mean 'delegate'"),
        ({"route": "driver"}, "TfLite model has no driver route"),
        ({"target": "x86"}, "Unknown target"),
    ],
)
def test_a_bad_option_is_named(options, message):
    with pytest.raises(ls.LayerscopeError, match=message):
        planned("reads/RELU", **options)


def test_a_comparison_sorts_problems_into_solved_new_and_remaining():
    both = ls.compare_plans(planned("falls-back/between-two-parts", "CpuAcc"), planned("falls-back/between-two-parts"))
    assert both.headline == "The model now runs: 1 problem solved, 1 new, 0 remaining."
    assert both.table.loc["loads"].tolist() == ["no", "yes"]
    assert "Solved" in repr(both) and "Solved" in both._repr_html_()
    with pytest.raises(ls.LayerscopeError, match="Expected two plans"):
        ls.compare_plans(both.before, "m.tflite")


def test_planning_a_large_file_does_not_read_its_weights(tmp_path):
    write_large(path := tmp_path / "large.tflite", 32 << 20)
    ls.plan(path)
    tracemalloc.start()
    try:
        assert ls.plan(path).accelerated
        assert tracemalloc.get_traced_memory()[1] < 1 << 20
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(("sample", "key"), [("fallback", "wrong values"), ("fallback_and_refusal", "does not run")])
def test_a_plan_s_plot_has_each_working_layer_and_the_verdict(sample, key):
    plan = ls.plan(ls.sample_path(sample))
    figure = plan.plot()
    layers = figure.axes[1]
    assert len(layers.collections[0].get_segments()) == sum(share.layers for share in plan.shares)
    assert {"CpuAcc", "CpuRef", key} <= {text.get_text() for text in layers.get_legend().get_texts()}
    assert " ".join(figure.get_suptitle().split()) == plan.headline and figure._repr_png_()
