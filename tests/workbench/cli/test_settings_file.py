"""`layerscope check` as a repository's gate: layerscope.toml, mixed folders and JUnit."""

import csv
import io
import shutil
from pathlib import Path
from xml.etree import ElementTree

import pytest

import layerscope as ls
from layerscope.cli import main
from layerscope_engine.formats.tflite import write_file
from tests.helpers.onnx.graphs import Net
from tests.helpers.tflite.cases import CASES

SETTINGS = """
target = "my-box"
backends = ["CpuAcc", "CpuRef"]

[boards.my-box]
fp16 = true
gpu = "Mali-G31"

[models."models/*.tflite"]
infer-shapes = true

[models."models/slow.tflite"]
max_fallback = "30%"

[models."**/*.onnx"]
route = "backends"
shapes = { x = [1, 4] }
target = "pi5"
"""


@pytest.fixture
def check(tmp_path, monkeypatch, capsys):
    """Runs the command in a repository of three models, with these settings or none."""
    models, net = tmp_path / "models", Net()
    models.mkdir()
    write_file(CASES["reads/CONV_2D"](), models / "good.tflite")
    write_file(CASES["falls-back/between-two-parts"](), models / "slow.tflite")
    net.save(net.Abs(net.given(net.random(1, 4), ["n", 4], "x")), models)
    (models / "README.md").write_text("no model")
    monkeypatch.chdir(tmp_path)

    def run(settings, *words):
        if settings is not None:
            (tmp_path / "layerscope.toml").write_text(settings, encoding="utf-8")
        return main(["check", *words]), *capsys.readouterr()

    return run


def rows(out, *columns):
    return [tuple(row[column] for column in columns) for row in csv.DictReader(io.StringIO(out))]


@pytest.mark.parametrize("words", [[], ["models"], ["--jobs", "2"]])
def test_each_model_is_checked_as_its_globs_say(check, words):
    status, out, errors = check(f"\ufeff{SETTINGS}", *words, "--format", "csv")
    assert (status, errors) == (0, "")
    assert rows(out, "file", "result", "target", "route", "options", "settings") == [
        ("models/good.tflite", "accelerated", "my-box:debian", "parser", "infer_shapes", "layerscope.toml"),
        ("models/net.onnx", "accelerated", "raspberry-pi-5:debian", "backends", "", "layerscope.toml"),
        ("models/slow.tflite", "within threshold", "my-box:debian", "parser", "infer_shapes", "layerscope.toml"),
    ]


def test_flags_override_the_file(check):
    flags = ["--target", "my-box:armv8.2", "--max-fallback", "0", "--no-infer-shapes", "--route", "delegate"]
    status, out, _ = check(SETTINGS, *flags, "--format", "csv")
    assert status == 1 and set(rows(out, "target", "options", "max_fallback")) == {("my-box:armv8.2", "", "0.0")}
    assert rows(out, "route") == [("delegate",), ("backends",), ("delegate",)]
    assert "armv8.2" in check(SETTINGS, "models/good.tflite", "--no-config")[1]


def test_the_file_is_found_above_the_model_from_anywhere(check, tmp_path, monkeypatch, tmp_path_factory):
    check(SETTINGS)
    monkeypatch.chdir(tmp_path_factory.mktemp("elsewhere"))
    model = tmp_path / "models" / "net.onnx"
    plan = ls.plan(model, **ls.settings_for(model))
    assert plan.accelerated and ls.check(model, progress=False).headline[0] == plan.headline
    assert ls.check(config=tmp_path / "layerscope.toml", progress=False).result.tolist()[-1] == "within threshold"


def test_other_commands_know_its_boards(check, capsys):
    check(SETTINGS)
    assert main(["fix", "models/good.tflite", "--target", "my-box"]) == 0 and "Mali-G31" in capsys.readouterr().out


def test_a_shape_and_a_route_are_for_the_files_that_have_them(check):
    ls.save_layer(ls.Softmax.sample(), "layer.json")
    mixed = ["models", "layer.json", "--route", "backends", "--max-fallback", "30", "--shape", "x=2,4"]
    assert check(None, *mixed, "--shape", "t0=2,6,5,4")[::2] == (0, "")
    assert check(None, *mixed, "--shape", "y=1")[::2] == (2, "layerscope: No model has an input 'y'.\n")
    assert check(None, *mixed, "--route", "driver")[2] == "layerscope: No model has the route 'driver'.\n"


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ('taget = "pi5"', "layerscope.toml: Unknown key 'taget'. Did you mean 'target'?"),
        ('[models."models/*"]\nbackend = "CpuAcc"', "[models.\"models/*\"]: Unknown key 'backend'"),
        ('[models."modles/*.tflite"]', "It matches no model"),
        ('[models."models/*.md"]', "It matches no model"),
        ('[models."models/*.tflite"]\nshapes = { x = [1] }', "None of its models has an input 'x'"),
        ('["models/*.tflite"]', 'as in [models."models/*.tflite"]'),
        ('[[models]]\nglob = "*"', "Expected a table for each"),
        ('target = "pi4:armv8.2"', "cannot run"),
        ("max_fallback = 200", "from 0 to 100"),
        ("max_fallback = 1\nthreshold = 2", "mean the same"),
        ('allow = ["acl.convolution.grouped"]', "cannot be allowed"),
        ("shapes = 3", "Expected shapes by input name"),
        ("backends = 3", "Unknown backend 3"),
        ("[boards.box]\ngpu = 'G52'", "fp16: It is missing"),
        ("target = pi5", "not valid TOML"),
        ("version = 2", "reads version 1"),
        (None, "Name the files or folders"),
    ],
)
def test_a_mistake_in_the_file_gets_one_message(check, settings, message):
    status, _, errors = check(settings)
    assert (status, errors.count("\n")) == (2, 1) and message in errors


def test_junit_has_a_case_for_each_file(check):
    shutil.copy("models/slow.tflite", odd := "models/<é\x1b&.tflite")
    status, out, _ = check(None, "models", "--format", "junit")
    (suite,) = ElementTree.fromstring(out)
    assert (status, suite.get("tests"), suite.get("failures"), suite.get("errors")) == (2, "4", "2", "1")
    assert [case[0].tag for case in suite] == ["failure", "system-out", "error", "failure"]
    assert suite[0].get("name") == odd.replace("\x1b", "\ufffd") and "falls back" in suite[0][0].get("message")
    assert "Backend gate" in suite[0][0].text


def test_one_model_s_plan_is_plotted(check):
    assert check(None, "models/slow.tflite", "--plot", "plan.png")[0] == 1
    assert Path("plan.png").read_bytes().startswith(b"\x89PNG")
    assert "--plot is for one model" in check(None, "models", "--plot", "all.png")[2]
