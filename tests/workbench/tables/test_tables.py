import csv
import io

import numpy as np
import pytest

import layerscope as ls
from layerscope.tables import csv_text
from layerscope_engine.formats.tflite import GraphBuilder, lower
from tests.oracle.agreement import recorded
from tests.oracle.asking import TARGETS

HALF = ls.Softmax.sample("Float16")
LAYERS = [HALF, ls.Softmax.sample("Boolean")]


def test_layers_by_backends():
    matrix = ls.support_matrix(LAYERS, target="armv8.0")
    assert list(matrix.index) == ["Softmax", "Softmax #2"]
    assert matrix.iloc[0].to_dict() == {"CpuRef": "native", "CpuAcc": "via_fp32", "GpuAcc": "native"}
    assert matrix.attrs["target"] == "armv8.0"
    assert ls.support_matrix(LAYERS, " cpuref ", values="runs").CpuRef.tolist() == [True, False]
    assert "Boolean" in ls.support_matrix(LAYERS, values="reasons").CpuRef.iloc[1]


def test_a_models_refused_operator_carries_the_parsers_reason():
    path = ls.sample_path("fallback_and_refusal")
    statuses, reasons = ls.support_matrix(path), ls.support_matrix(ls.load(path), values="reasons")
    assert "parser" in reasons.CpuRef[statuses.CpuRef == "unsupported"].iloc[0]
    assert ((statuses.CpuRef == "wrong_values") & (statuses.CpuAcc == "unsupported")).any()


def test_a_models_rows_have_its_own_names_and_the_caption_its_options():
    options = {"infer_shapes": True, "allow": "core.warning.grouped-convolution"}
    matrix = ls.support_matrix(ls.sample_path("fallback_and_refusal"), "CpuAcc", **options)
    assert list(matrix.columns) == ["operator", "type", "dtype", "shape", "CpuAcc"]
    assert list(matrix.index[:3]) == ["stem", "stem:RELU6", "block/grouped"]
    assert matrix.loc["block/gelu", ["operator", "type", "CpuAcc"]].tolist() == [3, "GELU", "unsupported"]
    assert matrix.attrs["caption"].endswith(
        "Route: parser. Options: infer_shapes. Allowed: core.warning.grouped-convolution."
    )
    with pytest.raises(ls.LayerscopeError, match="infer_shapes: It is for a model"):
        ls.support_matrix(LAYERS, infer_shapes=True)


def test_a_board_without_a_mali_adds_no_rows_for_inputs_and_weights():
    usual, without = (ls.support_matrix(ls.sample_path("fallback"), target=name) for name in ("rk3588", "pi5"))
    assert list(without.index) == list(usual.index) and set(without["GpuAcc"]) == {"unsupported"}


def test_types_on_several_backends():
    matrix = ls.type_matrix("CpuAcc, GpuAcc", target="pi5")
    assert matrix.loc["Softmax"].xs("Float16", level="dtype").tolist() == ["via_fp32", "unsupported"]
    assert ls.to_csv(matrix).startswith("layer,CpuAcc Float") and "raspberry-pi-5:debian" in ls.styled(matrix).to_html()


def test_types_by_data_types():
    matrix = ls.type_matrix("CpuAcc")
    assert matrix.shape == (73, 10)
    assert matrix.loc["Convolution2d", ["Float32", "Boolean"]].tolist() == ["native", "unsupported"]


def test_targets_differ_only_in_float16_on_the_cpu():
    assert ls.target_difference(LAYERS).to_numpy().tolist() == [["Softmax", "Float16", "CpuAcc", "via_fp32", "native"]]
    assert set(ls.target_difference().backend) == {"CpuAcc"}


def test_the_styled_view_keeps_names_as_text():
    page = ls.styled(ls.support_matrix({"<img src=x onerror=alert(1)>": HALF})).to_html()
    assert "<img" not in page
    assert "&lt;img" in page
    assert "✓ native" in page
    assert "armv8.2" in page


def test_something_else_than_layers_is_named():
    with pytest.raises(ls.LayerscopeError, match="not 3"):
        ls.support_matrix([HALF, 3])


def test_csv_keeps_formulas_as_text():
    text = csv_text(["name", "n"], [["=1+1", -2], [" @cmd", None], ['a,"b"', 1.5]])
    assert list(csv.reader(io.StringIO(text)))[1:] == [["'=1+1", "-2"], ["' @cmd", ""], ['a,"b"', "1.5"]]


@pytest.mark.parametrize(
    ("kind", "dtype", "backend"),
    [
        ("UnidirectionalSequenceLstm", "QAsymmS8", "CpuAcc"),
        ("UnidirectionalSequenceLstm", "QAsymmS8", "CpuRef"),
        ("ElementwiseUnary", "Boolean", "GpuAcc"),
        ("Activation", "QSymmS16", "CpuAcc"),
        ("Convolution2d", "QSymmS16", "CpuRef"),
    ],
)
def test_a_cell_runs_where_only_another_form_than_the_sample_does(kind, dtype, backend):
    assert not ls.support(ls.layer_type(kind).sample(dtype), backend).runs
    assert ls.type_matrix(backend).loc[kind, dtype] == (
        "wrong_values" if "Lstm" in kind and dtype == "QAsymmS8" else "native"
    )


@pytest.mark.parametrize("column", TARGETS)
def test_no_cell_refuses_a_type_in_which_a_recorded_layer_runs(column):
    backend, target = TARGETS[column]
    runs = ls.type_matrix(backend, target=target, values="runs")
    for case in recorded():
        layer = ls.Layer.from_dict(case)
        if layer.sources and ls.support(layer, backend, target).runs:
            dtype = (layer.output if layer.kind == "Fill" else layer.sources[0]).dtype
            assert runs.loc[layer.kind, dtype], layer


def test_the_difference_reads_a_generator_once():
    assert len(ls.target_difference(iter(LAYERS), iter(["CpuAcc"]))) == 1


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: ls.target_difference(targets="armv8.0"), "two targets"),
        (lambda: ls.support_matrix(HALF, 3), "Unknown backend 3"),
        (lambda: ls.support_matrix(HALF, values="reason"), "Did you mean 'reasons'"),
        (lambda: ls.styled(HALF), "Expected a DataFrame"),
    ],
)
def test_wrong_arguments_are_named(call, words):
    with pytest.raises(ls.LayerscopeError, match=words):
        call()


def test_float16_weights_are_no_cause_for_a_refusal_as_optimize_folds_them_first():
    graph = GraphBuilder()
    image = graph.input("image", (1, 8, 8, 3))
    halves = [graph.constant(np.ones(shape, np.float16)) for shape in ((4, 3, 3, 3), (4,))]
    conv = graph.add("CONV_2D", [image, *(graph.add("DEQUANTIZE", [half]) for half in halves)], stride_h=1, stride_w=1)
    model = lower(graph.finish(conv))
    assert ls.plan(model, "CpuAcc").accelerated
    assert ls.support_matrix(model).to_numpy().tolist() == [[2, "Convolution2d", "Float32", "1×8×8×4", *["native"] * 3]]
