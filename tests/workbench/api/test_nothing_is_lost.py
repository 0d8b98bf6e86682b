"""No call replaces a file that the user would miss."""

import json
import os
import shutil
import stat
import threading
import zipfile
from pathlib import Path
from unittest import mock

import numpy as np
import pytest

import layerscope as ls
from layerscope.cli import main
from layerscope.cli.commands.lab import copy_notebooks
from tests.data import FAULTS, SAVED

LAYER = ls.Softmax.sample()


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """Holds one file of each kind that users have."""
    monkeypatch.chdir(tmp_path)
    for name in ("m.tflite", "m_fixed.tflite", "model.bin"):
        shutil.copyfile(ls.sample_path("fallback"), name)
    shutil.copyfile(ls.sample_path("classifier_int8"), "good.tflite")
    shutil.copyfile(FAULTS / "tanh.onnx", "weights.json")
    for name, source in {
        "nn.json": "nnapi.v1.json",
        "results.jsonl": "sweep.v1.jsonl",
        "p.json": "profile.v1.json",
    }.items():
        shutil.copyfile(SAVED / source, name)
    shutil.copyfile(ls.sample_path("fallback.log"), "device.txt")
    np.save("x.npy", np.zeros((1, 64, 64, 3), np.float32))
    Path("n.ipynb").write_text('{"cells": [], "nbformat": 4}')
    Path("m.html").write_text("<html>mine</html>")
    Path("package.json").write_text('{"name": "mine"}')
    Path("script.py").write_text("print(1, 2)\n")
    return tmp_path


def contents():
    return {file.name: file.read_bytes() for file in Path().iterdir()}


@pytest.mark.parametrize(
    "command",
    [
        "reproduce m_fixed.tflite -o m",
        "reproduce m_fixed.tflite -o m.tflite",
        "reproduce m.tflite -o nn",
        "profile m.tflite --input x.npy --save x.npy",
        "profile m.tflite --save nn.json",
        "profile m.tflite --trace p.json",
        "profile m.tflite --save model.bin",
        "sweep Softmax --vary batch=1,2 --csv results.jsonl",
        "sweep Softmax --vary batch=1,2 --results p.json",
        "report m.tflite -o n.ipynb",
        "report m.tflite -o new.ipynb",
        "report m.tflite -o device.txt",
        "report m.tflite",
        "device device.txt --csv device.txt",
        "fix m.tflite -o m.tflite",
    ],
)
def test_a_command_refuses_and_changes_nothing(command, capsys):
    before = contents()
    assert main(command.split()) == 2
    assert contents() == before and "Choose another" in capsys.readouterr().err


@pytest.mark.parametrize(
    "name", ["m.tflite", "model.bin", "weights.json", "nn.json", "p.json", "package.json", "script.py"]
)
def test_no_function_replaces_a_file_of_another_kind(name):
    before, plan = contents(), ls.plan("good.tflite")
    for write in (
        lambda: ls.save_layer(LAYER, name),
        lambda: ls.to_csv(plan, name),
        lambda: ls.html_report(plan, name),
    ):
        with pytest.raises(ls.LayerscopeError, match="never replaces"):
            write()
    assert contents() == before


def test_no_function_replaces_its_own_input():
    before = contents()
    for write in (ls.html_report, ls.nnapi.save):
        with pytest.raises(ls.LayerscopeError, match="Choose another"):
            write("nn.json", "nn.json")
    assert contents() == before


@pytest.mark.parametrize(
    "command",
    [
        "report good.tflite",
        "report good.tflite -o m.html",
        "reproduce m.tflite",
        "sweep Softmax --vary batch=1,2 --csv table.txt --plot plot.svg",
        "profile good.tflite --backends CpuRef --budget 0 --save p.json --trace t.json",
    ],
)
def test_a_command_replaces_what_it_wrote_before(command):
    assert main(command.split()) == main(command.split()) == 0


def test_a_link_and_a_mode_are_kept():
    ls.save_layer(ls.Floor.sample(), "real.json")
    Path("real.json").chmod(0o640)
    Path("link.json").symlink_to("real.json")
    ls.save_layer(LAYER, "link.json")
    assert Path("link.json").is_symlink() and ls.load_layer("real.json") == LAYER
    assert stat.S_IMODE(Path("real.json").stat().st_mode) == 0o640


def test_a_pipe_stays_one_and_gets_the_data():
    os.mkfifo("pipe")
    read = []
    reader = threading.Thread(target=lambda: read.append(Path("pipe").read_text()))
    reader.start()
    ls.save_layer(LAYER, "pipe")
    reader.join()
    assert Path("pipe").is_fifo() and json.loads(read[0])["layer"] == "Softmax"


def test_fix_writes_the_file_even_where_nothing_needs_fixing():
    assert main(["fix", "good.tflite", "-o", "m_fixed.tflite"]) == 0
    assert ls.load("m_fixed.tflite").layers == ls.load("good.tflite").layers


def test_an_appended_zip_is_kept_without_a_metadata_entry():
    source = FAULTS / "attached_zip_without_metadata.tflite"
    main(["fix", str(source), "-o", "new.tflite"])
    with zipfile.ZipFile(source) as old, zipfile.ZipFile("new.tflite") as new:
        assert old.namelist() and [*map(new.read, old.namelist())] == [*map(old.read, old.namelist())]


def test_a_full_disk_leaves_no_half_file():
    before = contents()
    with mock.patch("os.fsync", side_effect=OSError(28, "No space left on device")):
        with pytest.raises(ls.LayerscopeError, match="No space left"):
            copy_notebooks(Path())
        with pytest.raises(ls.LayerscopeError, match="No space left"):
            ls.save_tflite("good.tflite", "m.tflite")
    assert contents() == before
