"""Green means that it works: every output gives a model the same verdict, and wrong values are one."""

import csv
import io
import json
import re

import numpy as np
import onnx
import pytest

import layerscope as ls
from layerscope.cli import main
from layerscope.widgets import ModelView, SupportMatrix
from layerscope_engine.formats.tflite import GraphBuilder, lower, write_file
from tests.data import FAULTS
from tests.helpers.tflite.cases import CASES
from tests.helpers.tflite.litert import agree, inputs_for, run_litert
from tests.helpers.tflite.making import fed, floats, operands
from tests.workbench.widgets.user import download, press, text_of, turn_to

MIRROR, MIRROR_RULE = FAULTS / "mirror_pad_conv.tflite", "optimize.pad.mirror-becomes-zeros"


def rules_of(plan):
    return {reason.finding.id for problem in plan.problems for reason in problem.reasons}


def model_of(build):
    g = GraphBuilder()
    return lower(g.finish(build(g)))


@pytest.mark.parametrize(
    ("case", "result", "status", "cell", "words", "symbol"),
    [
        ("reads/CONV_2D", "accelerated", "native", "native", "runs wholly on CpuAcc", "✓"),
        ("falls-back/between-two-parts", "falls back", "falls_back", "unsupported", "falls back", "↓"),
        ("refuses/FLOOR", "fails", "fails", "unsupported", "does not load", "✕"),
        ("refuses/unread-input", "fails", "fails", "fails_at_load", "first run fails", "✕"),
        ("drifts/mirrored-convolution", "wrong values", "wrong_values", "wrong_values", "Wrong values: ", "≠"),
        ("drifts/concatenation-of-RELU", "wrong values", "wrong_values", "wrong_values", "Wrong values: ", "≠"),
        ("drifts/RESIZE_BILINEAR-half-pixel", "wrong values", "wrong_values", "wrong_values", "Wrong values: ", "≠"),
    ],
)
def test_every_output_gives_the_same_verdict(tmp_path, capsys, case, result, status, cell, words, symbol):
    write_file(CASES[case](), file := tmp_path / "m.tflite")
    plan, exit_status = ls.plan(file), int(result != "accelerated")

    def printed(*arguments):
        assert main([*map(str, arguments)]) == exit_status
        return capsys.readouterr().out

    def rows(text):
        return list(csv.DictReader(io.StringIO(text)))

    assert (plan.result, plan.accelerated) == (result, not exit_status) and words in plan.headline
    assert printed("check", file).startswith(plan.headline) and printed("fix", file).startswith(plan.headline)
    assert rows(printed("check", file, "--format", "csv"))[0]["result"] == result == ls.check(file).result[0]
    (entry,) = json.loads(printed("check", file, "--format", "json"))["files"]
    assert entry["result"] == entry["plan"]["result"] == result

    table = rows(ls.to_csv(plan))
    assert {row["model_result"] for row in table} == {result}
    assert {row["status"] for row in table} == {"native", status}
    assert all(row["why"] for row in table if row["status"] != "native")

    assert {"native", *ls.support_matrix(file).CpuAcc} == {"native", cell}
    page = ls.html_report(file)
    assert words in page and f'<td class="{cell}">' in page
    assert ls.sweep(file, batch=[1], backends="CpuAcc", progress=False).status.tolist() == [status]

    with_view, matrix = ModelView(file), SupportMatrix(file)
    assert f"{symbol}{plan.headline}" in text_of(with_view)
    assert cell in set(with_view.table.CpuAcc) & set(matrix.table.CpuAcc)
    assert rows(download(with_view, "CSV")[1].decode("utf-8-sig")) == table
    with_view.close()
    matrix.close()


@pytest.mark.parametrize(
    ("file", "options", "result", "rule"),
    [
        ("mirror_pad_conv.tflite", {}, "wrong values", MIRROR_RULE),
        ("concat_of_sums.tflite", {}, "wrong values", "values.sub-tensor.written"),
        ("tanh.onnx", {}, "wrong values", "onnx.values.flat-tanh"),
        ("uint8_cast.onnx", {"route": "backends"}, "wrong values", "values.cast.saturates"),
        ("concat16.tflite", {}, "fails", "neon.concat.int16-batch"),
        ("shared_constant.onnx", {}, "fails", "onnx.shared-bias"),
        ("ssd_outputs_reordered.tflite", {}, "fails", "tflite.run.detection-outputs"),
        ("delegate_growing_while.tflite", {"route": "delegate"}, "fails", "tflite.delegate.declined"),
    ],
)
def test_what_the_real_armnn_gets_wrong_is_not_green(file, options, result, rule):
    plan = ls.plan(FAULTS / file, target="armv8.0", **options)
    assert plan.result == result and rule in rules_of(plan)


def test_a_wrong_layer_is_supported_does_not_run_rightly_and_still_runs_on_the_engine():
    layer = ls.GatherNd(ls.TensorInfo((2, 3, 4)), ls.TensorInfo((1, 2), "Signed32"))
    verdict = ls.support(layer, "CpuAcc")
    assert (verdict.status, verdict.supported, verdict.runs, bool(verdict)) == ("wrong_values", True, False, False)
    assert [reason.id for reason in verdict.reasons] == [warning.id for warning in verdict.warnings]
    values = np.arange(24, dtype=np.float32).reshape(2, 3, 4)
    assert ls.run(layer, [values, [[1, 2]]], "CpuAcc")[0].tolist() == [[20, 21, 22, 23]]
    assert "Wrong values" in ls.profile(layer, "CpuAcc", budget=0).notes[0]
    assert ls.support_matrix(layer, "CpuAcc", allow=verdict.reasons[0].id).CpuAcc.tolist() == ["native"]


@pytest.mark.parametrize(("scale", "status"), [(0.5001, "native"), (0.6, "wrong_values")])
def test_a_change_within_rounding_stays_a_warning(scale, status):
    source = ls.TensorInfo((2, 3), "QAsymmS8", 0.5)
    verdict = ls.support(
        ls.Transpose(source, dim_mappings=(1, 0), output=ls.TensorInfo((3, 2), "QAsymmS8", scale)), "CpuRef"
    )
    assert (verdict.status, [warning.id for warning in verdict.warnings]) == (status, ["core.warning.not-requantised"])


def test_a_bias_of_another_scale_is_wrong_only_where_it_is_not_read():
    conv = ls.Convolution2d.sample("QAsymmS8")
    odd = conv.replace(biases=conv.biases.replace(scale=conv.biases.scale * 4))
    assert [ls.support(odd, backend).status for backend in ("CpuRef", "CpuAcc")] == ["native", "wrong_values"]


def test_the_axis_of_a_biass_scales_is_no_warning():
    layer = ls.DepthwiseConvolution2d.sample("QAsymmS8")
    scales = [0.01] * layer.biases.size
    layer = layer.replace(
        weights=layer.weights.replace(dtype="QSymmS8", scales=scales, quantization_dim=3),
        biases=layer.biases.replace(scales=[layer.input.scale * scale for scale in scales], quantization_dim=3),
    )
    verdict = ls.support(layer, "CpuAcc")
    assert (verdict.status, verdict.warnings) == ("native", ())


@pytest.mark.parametrize(
    ("base", "exponent", "is_right"),
    [
        (lambda g, x: x, 3.0, False),
        (lambda g, x: x, 0.5, True),
        (lambda g, x: g.add("RELU", [x]), 3.0, True),
        (lambda g, x: g.add("ADD", [g.add("MUL", [x, x]), g.constant([1e-5])]), -2.0, True),
        (lambda g, x: g.add("SUB", [g.add("LOGISTIC", [x]), g.constant([0.5])]), 2.0, False),
        (lambda g, x: g.constant([-2.0, 2.0]), None, False),
        (lambda g, x: g.constant([3.0, 2.0]), None, True),
    ],
)
def test_a_power_counts_unless_the_graph_rules_a_negative_base_out(base, exponent, is_right):
    def build(g):
        x = g.input("x", (2,))
        return g.add("POW", [base(g, x), x if exponent is None else g.constant([exponent])])

    model = model_of(build)
    assert ls.plan(model).accelerated is is_right
    assert ("wrong_values" not in set(ls.support_matrix(model).CpuAcc)) is is_right


@pytest.mark.parametrize(("units", "is_right"), [(256, True), (300, False)])
def test_a_large_lstm_state_is_read_from_freed_memory(units, is_right):
    def build(g):
        given = [
            fed((1, 2, 5)),
            *[floats(units, 5)] * 4,
            *[floats(units, units)] * 4,
            *[None] * 3,
            *[floats(units)] * 4,
        ]
        given += [None, None, *[lambda g: g.tensor("", (1, units), is_variable=True)] * 2, *[None] * 4]
        return g.add("UNIDIRECTIONAL_SEQUENCE_LSTM", operands(g, given), fused_activation_function="TANH")

    assert ls.plan(model_of(build)).accelerated is is_right


def test_an_int16_concat_loads_where_it_is_joined_in_place():
    def build(g):
        parts = [g.add("RELU", [g.input(name, (1, 2, 2, 4), "INT16", 1 / 256)]) for name in "ab"]
        return g.add("CONCATENATION", parts, axis=0)

    assert "neon.concat.int16-batch" not in rules_of(ls.plan(model_of(build)))


def test_integers_through_float16_are_wrong_and_no_fix_causes_that():
    def detour(g):
        return g.add("CAST", [g.add("CAST", [g.input("ids", (4,), "INT32")], type="FLOAT32")], type="INT32")

    assert ls.plan(model_of(detour)).accelerated
    assert "values.float16.integers" in rules_of(ls.plan(model_of(detour), reduce_fp32_to_fp16=True))
    after, _ = ls.repair(FAULTS / "token_ids.tflite", reduce_fp32_to_fp16=True)
    assert after.accelerated and [layer.kind for layer in after.model.layers] == ["Reshape", "Gather"]
    assert ls.repair(FAULTS / "token_ids.tflite")[0].accelerated


@pytest.mark.parametrize("backend", ["CpuRef", "CpuAcc"])
def test_a_cast_to_a_narrow_integer_wraps_around(backend):
    values = np.array([-1, 256, 300], np.int32)
    assert ls.run(FAULTS / "uint8_cast.onnx", [values], backend)[0].tolist() == [255, 0, 44]
    model = model_of(lambda g: g.add("CAST", [g.input("x", (3,), "INT32")], type="UINT8"))
    assert ls.run(model, [values], backend)[0].tolist() == run_litert(model.source.file, [values])[0].tolist()
    assert ls.plan(model).result == "wrong values" and not ls.fixes(model)


def test_a_cast_of_what_always_fits_is_right():
    def build(g):
        classes = g.add("ARG_MAX", [g.input("x", (2, 21)), g.constant([1])], output_type="INT32")
        return g.add("CAST", [classes], type="UINT8")

    assert ls.plan(model_of(build)).accelerated


def test_a_reshape_listed_before_its_shape_is_refused(tmp_path):
    text = """<ir_version: 8, opset_import: ["" : 13]> g (float[1,8] x) => (float[2,2,2] y) <int64[3] s>
    { y = Reshape (x, s) s = Constant <value = int64[3] {2,2,2}> () }"""
    onnx.save(onnx.parser.parse_model(text), tmp_path / "m.onnx")
    assert not ls.plan(tmp_path / "m.onnx").loads


def test_a_cause_can_be_allowed_everywhere(capsys):
    plan = ls.plan(MIRROR, allow=MIRROR_RULE.upper())
    assert plan.accelerated and "that you allowed" in plan.headline and plan.to_dict()["allow"] == [MIRROR_RULE]
    assert [problem.severity for problem in plan.warnings] == ["allowed"] and not ls.fixes(plan)
    assert (
        main(["check", str(MIRROR), "--allow", MIRROR_RULE]) == main(["fix", str(MIRROR), "--allow", MIRROR_RULE]) == 0
    )
    assert main(["check", str(MIRROR), "--allow", "onnx.values.flat-tanh", "--max-fallback", "100"]) == 1
    assert set(ls.sweep(MIRROR, batch=[1], allow=[MIRROR_RULE], progress=False).status) == {"native"}
    view = ModelView(MIRROR)
    turn_to(view, "Problems and fixes")
    press(view, "Allow")
    assert view.plan == plan and set(view.table.CpuAcc) == {"native"}
    press(view, "Stop allowing")
    assert not view.plan.accelerated
    view.close()


@pytest.mark.parametrize(
    ("rule", "message"),
    [("optimize.pad.miror-becomes-zeros", "Did you mean"), ("tflite.operator", "cannot be allowed")],
)
def test_only_a_known_cause_of_wrong_values_can_be_allowed(rule, message):
    with pytest.raises(ls.LayerscopeError, match=message):
        ls.plan(MIRROR, allow=rule)


@pytest.mark.parametrize("name", [name for name in CASES if not name.startswith("reads")])
def test_every_problem_is_in_the_rows_of_its_operators(name):
    plan = ls.plan(lower(CASES[name]()), target="armv8.0")
    table = plan.table
    assert ("fails" in set(table.status)) is not plan.runs
    for problem in plan.problems:
        for operator in problem.operators or [None]:
            rows = table if operator is None else table[[operator in held for held in table.operators]]
            assert any(problem.reasons[0].finding.rule.must.partition("{")[0] in why for why in rows.why)


def test_the_report_keeps_the_plans_options():
    plain, inferred = (ls.plan(FAULTS / "split_open_dimension.tflite", infer_shapes=flag) for flag in (False, True))
    assert '<td class="unsupported">' in ls.html_report(plain)
    assert inferred.runs and '<td class="unsupported">' not in ls.html_report(inferred)


def test_a_report_of_a_copy_says_so_and_lists_the_changes():
    resized = ls.load(ls.sample_path("fallback"), {"image": (2, 64, 64, 3)})
    plan, (fix,) = ls.repair(resized)
    assert plan.accelerated and "a changed copy of fallback.tflite" in plan.headline
    assert plan.to_dict()["changes"] == ["Resize image to 2×64×64×3.", f"{fix.where}: {fix.description}"]
    for report in (" ".join(str(plan).split()), ls.html_report(plan)):
        assert all(change in report for change in plan.changes)
    assert not ls.load(ls.sample_path("fallback"), {"image": (1, 64, 64, 3)}).changes


def test_a_fix_that_builds_sizes_in_refuses_to_be_resized(tmp_path):
    def build(g):
        return g.add("RESIZE_BILINEAR", [g.input("x", (1, 4, 4, 2)), g.constant([8, 8])], half_pixel_centers=True)

    fixed = ls.repair(model_of(build))[0].model
    for subject in (fixed, ls.save_tflite(fixed, tmp_path / "fixed.tflite")):
        with pytest.raises(ls.LayerscopeError, match=re.escape("only while 'x' is 1×4×4×2")):
            ls.load(subject, {"x": (1, 16, 16, 2)})


@pytest.mark.parametrize("name", [name for name in CASES if name.startswith(("drifts", "falls-back", "refuses"))])
def test_a_fixed_model_is_resized_rightly_or_not_at_all(name):
    original = lower(CASES[name]())
    shapes = {key: original.tensors[key].shape for key in original.inputs}
    larger = {key: (*shape[:1], *(n + 3 for n in shape[1:-1]), *shape[1:][-1:]) for key, shape in shapes.items()}
    try:
        before = ls.load(original, larger)
        fixed, applied = ls.repair(original)
        after = ls.load(fixed.model, larger)
        inputs = inputs_for(before.source.file)
        expected = ls.run(before, inputs)
    except ls.LayerscopeError:
        return
    if applied and after.inputs == before.inputs:
        assert agree(ls.run(after, inputs)[: len(expected)], [np.nan_to_num(values) for values in expected], 0.03)


def test_weights_outside_the_flatbuffer_are_fixed_by_writing_the_file(tmp_path):
    assert main(["fix", str(FAULTS / "buffers_outside.tflite"), "-o", str(tmp_path / "new.tflite")]) == 0
    assert ls.plan(tmp_path / "new.tflite").accelerated
