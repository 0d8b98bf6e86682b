"""Files that are no model, or no longer the one that was loaded."""

import random
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest

import layerscope as ls
from layerscope.cli import main
from layerscope_engine.formats.tflite import GraphBuilder, to_bytes
from tests.helpers.tflite.cases import CASES
from tests.helpers.tflite.litert import inputs_for
from tests.helpers.tflite.making import edit

GOOD = to_bytes(CASES["reads/FULLY_CONNECTED-flattening"]())


def spoiled(change):
    g = GraphBuilder()
    output = g.add("ADD", [g.input("x", (1, 4)), g.constant(np.ones(4, np.float32))])
    change(g)
    return to_bytes(g.finish(output))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "does not exist"),
        (b"", "is empty"),
        (GOOD[:6], "not a TfLite model"),
        (GOOD[:100], "cut off"),
        (GOOD[: len(GOOD) // 2], "cut off"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 12345\n", "Git LFS pointer"),
        (b"\n\n<!DOCTYPE html>\n<html><body>model.tflite</body></html>", "web page"),
        (b"PK\x03\x04" + bytes(100), "not a TfLite model"),
        (spoiled(lambda g: edit(g.tensors, 0, shape=(2**30,) * 4)), "impossible shape"),
        (spoiled(lambda g: edit(g.tensors, 1, shape=(0, 2**31 - 1, 2**31 - 1))), "impossible shape"),
        (spoiled(lambda g: edit(g.tensors, 1, shape=(2**30,))), "needs 4,294,967,296 bytes, but has 16"),
        (spoiled(lambda g: edit(g.operators, 0, inputs=(0, 99))), "tensor 99"),
        (spoiled(lambda g: edit(g.operators, 0, inputs=(0, 2))), "read before operator 0 writes it"),
        (to_bytes(replace(CASES["reads/RELU"](), subgraphs=())), "no graph"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_gets_one_message_and_status_2(content, message, tmp_path, capsys):
    path = tmp_path / "model.tflite"
    if content is not None:
        path.write_bytes(content)
    assert main(["check", str(path)]) == 2
    printed = capsys.readouterr()
    (line,) = printed.err.splitlines()
    assert str(path) in line and message in line and not printed.out


def test_a_folder_is_no_model(tmp_path, capsys):
    (folder := tmp_path / "model.tflite").mkdir()
    with pytest.raises(ls.LayerscopeError, match="is a folder"):
        ls.load(folder)
    assert main(["check", str(folder)]) == 2
    assert "folder with no model" in capsys.readouterr().err


def test_changed_bytes_give_a_report_or_a_clear_error_in_little_memory(tmp_path):
    rng, path, outcomes = random.Random(0), tmp_path / "model.tflite", set()
    files = [to_bytes(make()) for make in CASES.values()]
    tracemalloc.start()
    try:
        for _ in range(600):
            data = bytearray(rng.choice(files))
            for _ in range(rng.choice([1, 1, 3])):
                data[rng.randrange(8, len(data))] = rng.choice([0, 1, 2, 127, 128, 255])
            path.write_bytes(data)
            try:
                outcomes.add(repr(ls.plan(path, route=rng.choice(["parser", "delegate"])))[:7])
            except ls.LayerscopeError as error:
                outcomes.add(str(error).removeprefix(str(path)).partition(":")[0])
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert outcomes == {"Through", "Wrong v", " is cut off or corrupt"}
    assert peak < 32 << 20


def test_exporting_over_a_loaded_model_keeps_its_plan_and_refuses_its_weights(tmp_path):
    (path := tmp_path / "model.tflite").write_bytes(GOOD)
    model = ls.load(path)
    path.write_bytes(GOOD[:100])
    assert ls.plan(model).accelerated
    with pytest.raises(ls.LayerscopeError, match="has changed since it was loaded"):
        ls.run(model, inputs_for(CASES["reads/FULLY_CONNECTED-flattening"]()), backend="CpuRef")
