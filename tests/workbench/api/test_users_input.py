"""Files, names and options as people bring them."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import layerscope as ls
from layerscope.cli import main
from layerscope_engine.formats.tflite import GraphBuilder, write_file
from tests.data import FAULTS, SAVED

GOOD, LOG = ls.sample_path("classifier_int8"), ls.sample_path("fallback.log")


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("source", [GOOD, FAULTS / "tanh.onnx", SAVED / "nnapi.v1.json", SAVED / "layer.v1.json"])
@pytest.mark.parametrize("name", ["m", "m.bin", "m.tfl", "m.onnx", "m.tflite", "m.json"])
def test_a_model_is_known_by_its_content(source, name):
    assert ls.load(shutil.copyfile(source, name)).layers == ls.load(source).layers


def test_a_folders_check_misses_no_model_or_says_so(capsys):
    for folder in ("models/.old", "elsewhere"):
        Path(folder).mkdir(parents=True)
    for name in ("models/a.tfl", "models/b", "elsewhere/c.tflite", "models/.d.tflite"):
        shutil.copyfile(GOOD, name)
    Path("models/linked").symlink_to("../elsewhere")
    Path("elsewhere/back").symlink_to("../models")
    Path("models/e.pt").write_bytes(b"PK\x03\x04")
    Path("models/labels.txt").write_text("cat")
    table = ls.check("models")
    assert table.file.tolist() == ["models/a.tfl", "models/b", "models/linked/c.tflite"]
    assert sorted(note.partition(":")[0] for note in table.attrs["passed_over"]) == [
        "models/.d.tflite", "models/.old", "models/e.pt",
    ]  # fmt: skip
    assert main(["check", "models"]) == 0 and capsys.readouterr().err.count("passed over") == 3


def test_a_scalars_shape_is_spelt_as_it_is_shown():
    g = GraphBuilder()
    write_file(g.finish(g.add("ADD", [g.input("x", (1, 4)), g.input("sr", ())])), "m.tflite")
    assert main(["check", "m.tflite", "--shape", "sr=scalar"]) != 2
    assert ls.TensorInfo(" Scalar ").shape == ()


def test_a_misspelt_key_is_an_error_but_a_recordings_keys_are_not():
    with pytest.raises(ls.LayerscopeError, match="Did you mean 'descriptor'"):
        ls.load(FAULTS / "misspelt_descriptor.json")
    with pytest.raises(ls.LayerscopeError, match="Did you mean 'descriptor'"):
        ls.Layer.from_dict(json.loads((FAULTS / "misspelt_descriptor.json").read_text()))
    layer = ls.Softmax.sample()
    assert ls.Layer.from_dict(layer.to_dict() | {"id": "a", "armnn": {}, "ran": {}, "mine": 1}) == layer
    with pytest.raises(ls.LayerscopeError, match="Unknown key 'beta'"):
        ls.load(layer.to_dict() | {"beta": 2})
    model = json.loads((SAVED / "nnapi.v1.json").read_text())
    model["operands"][0]["zero_pont"] = 3
    with pytest.raises(ls.LayerscopeError, match="Did you mean 'zero_point'"):
        ls.load(model)


@pytest.mark.parametrize(
    "call",
    [
        lambda: ls.run(GOOD, backend="CpuAcc", fp16=True),
        lambda: ls.prepare(GOOD, tf32=True),
        lambda: ls.profile(GOOD, "CpuAcc,CpuRef", device="cuda"),
        lambda: ls.sweep(ls.Softmax.sample(), batch=[1], route="delegate"),
        lambda: ls.sweep(ls.Softmax.sample(), batch=[1], shapes={"input": (2, 2)}),
        lambda: ls.sweep(ls.Softmax.sample(), batch=[1], threads=2),
        lambda: ls.support_matrix(ls.Softmax.sample(), route="delegate"),
        lambda: ls.explain(LOG, route="delegate"),
        lambda: ls.fixes(GOOD, "CpuAcc", backend="GpuAcc"),
        lambda: ls.fixes(GOOD, infer_shape=True),
        lambda: ls.load(GOOD, example_inputs=[1]),
    ],
)
def test_an_option_that_would_do_nothing_is_refused(call):
    with pytest.raises(ls.LayerscopeError):
        call()


@pytest.mark.parametrize(
    "words",
    [
        ["check", SAVED / "layer.v1.json", "--reduce-fp32-to-fp16"],
        ["profile", GOOD, "--backends", "CpuAcc", "--fp16"],
        ["sweep", "Softmax", "--vary", "batch=1", "--budget", "1"],
        ["sweep", "Softmax", "--csv", "t.csv"],
        ["device", "--model", GOOD, "--csv", "t.csv"],
        ["device", LOG, "--route", "delegate"],
    ],
)
def test_a_command_refuses_an_option_that_would_do_nothing(words, capsys):
    assert main([*map(str, words)]) == 2 and capsys.readouterr().err.startswith("layerscope: ")


def test_a_plan_that_is_given_takes_further_options():
    assert ls.explain(LOG, ls.plan(ls.sample_path("fallback")), target="armv8.0").plan.target.name == "armv8.0"


@pytest.mark.parametrize(
    "command",
    [
        "check {}", "check {} --format csv", "check {} {}.missing", "check {} --shape y=1", "check {} --{}",
        "fix {} -o {}.tflite", "report {}", "reproduce {} -o {}.json", "sweep {}", "sweep {} --vary batch=1",
        "profile {} --backends CpuAcc --budget 0", "device --model {}", f"explain {LOG} --model {{}}",
        f"device {LOG} --model {{}}",
    ],
)  # fmt: skip
def test_no_control_character_reaches_the_terminal(command, capsys):
    name, g = "a\x1b[2J\x07\x9bb", GraphBuilder()
    output = g.tensor(name, (1, 4))
    g.operator(name, [g.add("RELU", [g.input(name, (1, 4))], name=name)], [output])
    write_file(g.finish(output), f"{name}.tflite")
    with pytest.raises(SystemExit):
        sys.exit(main([word.replace("{}", f"{name}.tflite") for word in command.split()]))
    printed = "".join(capsys.readouterr()) + repr(ls.load(f"{name}.tflite"))
    assert not {"\x1b", "\x07", "\x9b"} & set(printed)


@pytest.mark.parametrize(
    "command",
    ["check {} --format csv", "report {}", "sweep {} --vary batch=1 --csv t.csv --plot t.png", "fix {} -o n.tflite"],
)
def test_a_latin_1_file_name_works(command):
    name = shutil.copyfile(GOOD, os.fsdecode(b"mod\xe8le.tflite"))
    assert main([word.format(name) for word in command.split()]) == 0


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="there is no device that is always full")
def test_a_full_disk_behind_standard_output_is_one_message():
    with Path("/dev/full").open("w") as full:
        done = subprocess.run([sys.executable, "-m", "layerscope", "check", GOOD], stdout=full, stderr=subprocess.PIPE)
    assert (done.returncode, done.stderr) == (
        2,
        b"layerscope: The output cannot be written: No space left on device.\n",
    )


def test_the_devices_shell_expands_a_tilde():
    command = ls.execute_network_command("~/my models/m.tflite", log="~/run.log")
    assert command.startswith("ExecuteNetwork -m ~/'my models/m.tflite' -c ") and command.endswith("> ~/run.log 2>&1")
