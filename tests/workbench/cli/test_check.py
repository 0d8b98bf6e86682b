"""`layerscope check` and `ls.check`."""

import csv
import io
import json
import subprocess
import sys

import pytest

import layerscope as ls
from layerscope.cli import main
from layerscope_engine.formats.tflite import write_file
from tests.helpers.tflite.cases import CASES

FILES = {
    "good.tflite": "reads/CONV_2D",
    "inner/=slow.TFLITE": "falls-back/between-two-parts",
    "refused.tflite": "refuses/FLOOR",
}
GOOD, SLOW, REFUSED = FILES


@pytest.fixture
def check(tmp_path, monkeypatch, capsys):
    """Runs the command in a folder of three models, and gives its status, output and errors."""
    (tmp_path / "inner").mkdir()
    (tmp_path / "notes.txt").write_text("no model")
    (tmp_path / "._good.tflite").write_text("what macOS leaves in an archive")
    for file, name in FILES.items():
        write_file(CASES[name](), tmp_path / file)
    monkeypatch.chdir(tmp_path)
    return lambda *words: (main(["check", *words]), *capsys.readouterr())


@pytest.mark.parametrize(
    ("words", "status", "text"),
    [
        ([GOOD], 0, "runs wholly on CpuAcc."),
        ([SLOW], 1, "falls back from CpuAcc to CpuRef"),
        ([REFUSED], 1, "It does not read FLOOR."),
        ([REFUSED, "--route", "delegate"], 0, "delegate"),
        ([SLOW, "--backends", "cpuacc"], 1, "no backend takes it"),
        ([GOOD, "--backends", "GpuAcc,CpuRef", "--target", "armv8.0"], 0, "on armv8.0, good.tflite loads and runs"),
        ([SLOW, "--shape", "t0=2x6x5x4"], 1, "2 copies (1.4 KiB)"),
        ([SLOW, "--max-fallback", "30%"], 0, "falls back"),
        ([SLOW, "--max-fallback", "5"], 1, "falls back"),
        ([REFUSED, "--max-fallback", "100"], 1, "does not load"),
        (["."], 1, "3 files: accelerated 1, falls back 1, fails 1."),
        ([".", "--jobs", "2"], 1, "3 files: accelerated 1, falls back 1, fails 1."),
    ],
)
def test_status_and_report(check, words, status, text):
    got, out, errors = check(*words)
    assert (got, errors) == (status, "")
    assert text in " ".join(out.split())


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--backends", "CpuAc"], "Did you mean 'CpuAcc'?"),
        (["--max-fallback", "150"], "from 0 to 100"),
        (["--max-fallback", "some"], "--max-fallback"),
        (["--shape", "1,2"], "NAME=SHAPE"),
        (["--shape", "x=1,2"], "Unknown input 'x'"),
    ],
)
def test_a_bad_option_gets_one_message_and_status_2(check, words, message):
    status, out, errors = check(GOOD, *words)
    assert (status, out, errors.count("\n")) == (2, "", 1)
    assert message in errors


def test_one_bad_file_does_not_stop_the_others_and_json_stays_whole(check):
    status, out, errors = check("missing.tflite", GOOD, "--format", "JSON")
    saved = json.loads(out)
    assert (status, saved["format"], saved["version"]) == (2, "layerscope.check", 2)
    assert [entry["result"] for entry in saved["files"]] == ["bad input", "accelerated"]
    assert saved["files"][1]["plan"]["problems"] == []
    assert "missing.tflite does not exist" in errors


def test_csv_has_a_row_for_each_file_and_no_formula(check, monkeypatch):
    monkeypatch.chdir("inner")
    rows = list(csv.DictReader(io.StringIO(check("=slow.TFLITE", f"../{GOOD}", "--format", "csv")[1])))
    assert [(row["result"], row["copies"], row["warnings"]) for row in rows] == [
        ("falls back", "2", "0"),
        ("accelerated", "0", "0"),
    ]
    assert rows[0]["file"] == "'=slow.TFLITE"


def test_a_saved_layer_gets_each_backend_s_verdict(check):
    ls.save_layer(ls.ElementwiseUnary(input=ls.TensorInfo((1, 4)), operation="Ceil"), "layer.json")
    status, out, _ = check("layer.json")
    assert status == 1
    assert all(f"\n{backend}: " in out for backend in ("CpuRef", "CpuAcc", "GpuAcc"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"layer": "Softmax", ', "not valid JSON"),
        ('{"layer": "sofmax", "tensors": {}}', "Did you mean 'Softmax'?"),
        ('{"layer": "Softmax", "tensors": {"input": {"shape": [2], "dtype": "Flaot32"}}}', "Did you mean 'Float32'?"),
        ('{"layer": "Softmax", "tensors": {}, "descriptor": {"betta": 1}}', "Did you mean 'beta'?"),
    ],
)
def test_a_broken_layer_file_is_bad_input(check, tmp_path, text, message):
    (tmp_path / "layer.json").write_text(text)
    status, _, errors = check("layer.json")
    assert status == 2 and message in errors and "layer.json" in errors


def test_ls_check_gives_a_row_for_each_model(check):
    table = ls.check(".", progress=False).set_index("file")
    assert table.result.to_dict() == {GOOD: "accelerated", SLOW: "falls back", REFUSED: "fails"}


def test_a_check_imports_nothing_heavy(check):
    heavy = "{'torch', 'pandas', 'matplotlib', 'ipywidgets', 'onnx'} & set(sys.modules)"
    code = f"import sys; from layerscope.cli import main; main(['check', {GOOD!r}]); print({heavy})"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert done.stdout.endswith("set()\n")
