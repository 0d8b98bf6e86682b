"""`ls.compare`, `ls.sensitivity`, and the commands that quantise and compare."""

import io
import json
import pickle

import numpy as np
import pandas as pd
import pytest

import layerscope as ls
from layerscope.cli import main
from tests.helpers.precision.nets import classifier, convolved, images, net, number

DATA = images(8)


@pytest.fixture(scope="module")
def variants():
    return ls.precision_variants(net(classifier), DATA)


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ls.save_tflite(net(classifier), "float.tflite")
    np.save("data.npy", DATA)
    return tmp_path


def test_a_plan_states_its_macs_and_memory():
    made = ls.plan(net(lambda g, x: convolved(g, convolved(g, x, 16), 2)))
    weights = 4 * (16 * 9 * 4 + 16 + 2 * 9 * 16 + 2)
    assert (made.macs, made.weight_bytes) == (64 * 9 * (16 * 4 + 2 * 16), weights)
    assert made.peak_bytes == weights + 4 * 64 * (4 + 16) == made.to_dict()["peak_bytes"]
    assert "55.3 k MACs" in repr(made) and "8.4 KiB at the peak" in made._repr_html_()


def test_two_plans_differ_in_their_memory(variants):
    table = ls.compare_plans(variants["float32"], variants["int8"]).table
    assert table.before["weights"] != table.after["weights"]


def test_the_table_holds_each_measure(variants, tmp_path):
    table = ls.compare(variants, DATA, times=True, budget=0.01).table
    assert table.index.tolist() == ["float32", "float16", "int8"] and set(table.result) == {"accelerated"}
    assert table.reduce_fp32_to_fp16.tolist() == [False, True, False] and (table.accelerated_share == 1).all()
    assert table.weight_bytes.is_monotonic_decreasing and (table.peak_bytes > table.weight_bytes).all()
    assert table.difference.iloc[0] == 0 < table.difference.float16 < 0.01 < table.difference.int8 < 0.1
    assert (table.host_ms > 0).all()
    assert table.file_bytes.int8 == ls.save_tflite(variants["int8"], tmp_path / "m.tflite").stat().st_size


def test_the_difference_is_that_of_verify(variants):
    both = ls.compare(variants, DATA, samples=1)
    assert both.entries[2].difference == ls.verify(net(classifier), variants["int8"], DATA[:1]).rows[0]["difference"]


def test_float16_is_not_asked_of_a_build_without_its_kernels():
    assert not ls.precision_variants(net(classifier), DATA, target="armv8.0")["float16"].options.reduce_fp32_to_fp16


def test_each_output_has_its_own_difference():
    def scaled(factor):
        return net(lambda g, x: (g.add("ABS", [x], name="same"), g.add("MUL", [x, number(g, factor)], name="moved")))

    both = ls.compare([scaled(1), scaled(1.25)])
    assert both.table.loc["net (2)", ["difference: same", "difference: moved"]].tolist() == pytest.approx([0, 0.25])
    assert "moved          0.25" in repr(both) and "8 random samples" in repr(both)


def test_unlike_models_keep_their_rows_and_their_verdicts():
    names = ("classifier_float", "fallback", "fallback_and_refusal")
    both = ls.compare({"small": net(classifier)} | {name: ls.sample_path(name) for name in names}, samples=1)
    assert both.table.result.tolist() == ["accelerated", "accelerated", "wrong values", "fails"]
    assert both.table.difference.isna().all() and "were not compared" in repr(both) and both.result == "fails"
    assert both.table.file_bytes.fallback == ls.sample_path("fallback").stat().st_size
    with pytest.raises(ls.LayerscopeError, match="no error to plot"):
        both.plot()


def test_names_stay_text_in_every_face(variants):
    both = ls.compare({"<b>$x$": variants["float32"], "=1+1": variants["int8"], "_half": variants["float16"]}, DATA[:1])
    assert "<b>$" not in both._repr_html_() and "\n=1+1" not in ls.to_csv(both)
    assert len(both.plot().legends[0].texts) == 3 and both.plot()._repr_png_()
    assert pickle.loads(pickle.dumps(both)).to_dict() == both.to_dict()


@pytest.mark.parametrize(
    ("models", "message"), [({}, "no model"), ("m.tflite", "by name"), ({"lost": "lost.tflite"}, "lost: .*not exist")]
)
def test_what_cannot_be_compared_says_why(models, message):
    with pytest.raises(ls.LayerscopeError, match=message):
        ls.compare(models)


def test_keeping_the_costliest_layers_in_float_mends_the_error():
    def lifted(g, x):  # The large offset leaves the values few steps.
        high = g.add("ADD", [convolved(g, x), number(g, 300)], name="up")
        return convolved(g, g.add("SUB", [high, number(g, 300)], name="down"))

    costs = ls.sensitivity(net(lifted), calibration=iter(DATA))
    assert set(costs.name[:2]) == {"up", "down"} and costs.error[1] > 10 * costs.error[2]
    plain, mended = (ls.quantize(net(lifted), calibration=DATA, keep_float=kept) for kept in ((), costs.operator[:2]))
    differences = ls.compare([net(lifted), plain, mended], DATA).table.difference
    assert differences.iloc[2] < differences.iloc[1] / 5


def test_the_command_quantises_and_reports(files, capsys):
    command = ["quantize", "float.tflite", "--calibration", "data.npy", "-o", "int8.tflite"]
    assert main([*command, "--keep-float", "0,1", "--keep-float", "softmax", "--sensitivity", "2"]) == 0
    said = capsys.readouterr().out
    assert "operators 0, 1 and 5" in said and "one layer alone in int8" in said and "difference" in said
    assert ls.plan("int8.tflite").accelerated
    assert main([*command, "--tolerance", "1e-6"]) == 1 and "past the tolerance" in capsys.readouterr().out
    assert main(["quantize", "float.tflite", "--to", "float16", "-o", "half.tflite", "--format", "json"]) == 0
    assert json.loads(capsys.readouterr().out)["written"] == "half.tflite"


def test_the_command_compares(files, capsys):
    assert (
        main(
            [
                "compare",
                "float.tflite",
                "--precisions",
                "--calibration",
                "data.npy",
                "--plot",
                "p.png",
                "--format",
                "csv",
            ]
        )
        == 0
    )
    assert pd.read_csv(io.StringIO(capsys.readouterr().out)).model.tolist() == ["float32", "float16", "int8"]
    assert (files / "p.png").exists()
    assert main(["compare", "float.tflite", str(ls.sample_path("fallback")), "--no-values", "--format", "json"]) == 1
    (files / "saved.json").write_text(capsys.readouterr().out)
    assert [model["result"] for model in ls.load_result("saved.json")["models"]] == ["accelerated", "wrong values"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("quantize float.tflite -o new.tflite", "ask for 'random'"),
        ("quantize float.tflite --calibration data.npy", "--output"),
        ("quantize float.tflite --calibration data.npy -o float.tflite", "float.tflite"),
        ("quantize float.tflite --calibration data.npy -o new.tflite --to int4", "Unknown precision"),
        ("quantize float.tflite --calibration data.npy -o new.tflite --input lost.npy", "does not exist"),
        ("quantize float.tflite -o new.tflite --to float16 --io int8", "Only an int8"),
        ("compare float.tflite --calibration data.npy", "--precisions"),
        ("compare float.tflite --plot p.png", "two models"),
    ],
)
def test_a_command_that_cannot_work_writes_nothing(files, capsys, words, message):
    assert main(words.split()) == 2 and message in capsys.readouterr().err
    assert sorted(file.name for file in files.iterdir()) == ["data.npy", "float.tflite"]
