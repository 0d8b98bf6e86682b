"""Replays what the real GpuAcc did with single layers and with small models."""

import pytest

from .gpu_graphs import FILES
from .recordings import read
from .subjects import gpu_layers, gpu_models

LAYERS = read(gpu_layers.RECORDING)
MODELS = {row["name"]: row for row in read(gpu_models.RECORDING)}


@pytest.mark.parametrize("kind", sorted({case["layer"] for case in LAYERS}))
def test_a_layer_ends_as_its_verdict_says(kind):
    assert not [case for case in LAYERS if case["layer"] == kind and not gpu_layers.is_as_foreseen(case)]


@pytest.mark.parametrize("name", FILES)
def test_a_model_ends_as_planned(name):
    assert name in MODELS, f"run `python -m tests.oracle gpu_models --record --only {name}`"
    assert gpu_models.foreseen(FILES[name]()) == MODELS[name]["outcome"]


@pytest.mark.parametrize("name", [name for name, row in MODELS.items() if "fixed" in row])
def test_a_repaired_model_ends_as_planned(name, tmp_path):
    assert gpu_models.foreseen(gpu_models.repaired(FILES[name](), tmp_path / "fixed.tflite")) == MODELS[name]["fixed"]
