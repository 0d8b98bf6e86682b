""".armnn files written as .tflite files: LiteRT must give the values that the real Arm NN gave for the original."""

import numpy as np
import pytest

import layerscope as ls
from layerscope.cli import main
from layerscope_engine.formats.tflite import read_file
from tests.helpers.armnn.cases import CASES
from tests.helpers.armnn.making import inputs_for
from tests.helpers.tflite.litert import run_litert
from tests.oracle.subjects import deserializer

RECORDED = {row["name"]: row for row in deserializer.recorded()}


def fixed(name, folder):
    """The case's model, and what LiteRT computes with the file that `fix` writes of it."""
    model = ls.load(path := CASES[name]().save(folder))
    assert main(["fix", str(path), "-o", str(folder / "new.tflite")]) == 0
    return model, run_litert(read_file(folder / "new.tflite"), list(inputs_for(model).values()))


@pytest.mark.parametrize(
    "name", ["old-convolution", "old-depthwise", "old-fully-connected", "channels-first-depthwise", "half-weights"]
)
def test_the_new_file_gives_what_armnn_gave(name, tmp_path):
    _, (output,) = fixed(f"reads/{name}", tmp_path)
    (real,) = RECORDED[f"reads/{name}"]["runs"]["CpuRef"]["outputs"]
    np.testing.assert_allclose(np.ravel(output), real, atol=1e-4)


@pytest.mark.parametrize(
    "name",
    [
        "deserializer.weights-place",
        "deserializer.output-shape",
        "deserializer.values.activation",
        "deserializer.values.wrapped-padding",
        "reads/stack-on-a-negative-axis",
    ],
)
def test_the_new_file_gives_what_the_deserializer_misses(name, tmp_path):
    model, (output,) = fixed(name, tmp_path)
    (meant,) = ls.run(model, inputs_for(model), "CpuRef")
    assert meant.any()
    np.testing.assert_allclose(np.ravel(output), meant.ravel(), atol=1e-4)
