"""Replays what the real GpuAcc did with single layers."""

import pytest

from .recordings import read
from .subjects import gpu_layers

LAYERS = read(gpu_layers.RECORDING)


@pytest.mark.parametrize("kind", sorted({case["layer"] for case in LAYERS}))
def test_a_layer_ends_as_its_verdict_says(kind):
    assert not [case for case in LAYERS if case["layer"] == kind and not gpu_layers.is_as_foreseen(case)]
