import random

import numpy as np
import pytest

import layerscope as ls
from layerscope import TensorInfo as T
from layerscope_engine.transforms.fixes import layer_fixes, wiring
from tests.engine.armnn.backends.test_robustness import contradictory


@pytest.mark.parametrize("name", sorted(ls.LAYER_TYPES))
def test_no_rewrite_raises_on_a_layer_that_contradicts_itself(name):
    rng = random.Random(name)
    for _ in range(8):
        for fix in layer_fixes(contradictory(rng, ls.LAYER_TYPES[name]), "CpuAcc", "armv8.0"):
            assert all(ls.support(made, "CpuAcc", "armv8.0").runs for made in fix.layers)


def test_a_bug_in_a_rewrite_is_not_taken_for_the_lack_of_a_fix(monkeypatch):
    monkeypatch.setattr(wiring, "REWRITES", [((ls.Softmax,), lambda w, layer: {}["bug"])])
    with pytest.raises(KeyError):
        layer_fixes(ls.Softmax(input=T((None, 10))), "CpuAcc", "armv8.0")


def test_a_float_layer_with_an_output_of_another_type_is_computed_in_float32():
    layer = ls.Activation(input=T((2, 3)), output=T((2, 3), "QAsymmS8", 0.1), function="ReLu")
    assert "Compute it in Float32." in [fix.description for fix in layer_fixes(layer, "CpuAcc", "armv8.0")]


def test_a_quantised_power_keeps_its_values_for_negative_and_zero_bases():
    base, exponent = T((256, 1), "QAsymmS8", 0.03125), T((1, 9), "QAsymmS8", 1)
    layer = ls.ElementwiseBinary(base, exponent, output=T((256, 9), "QAsymmS8", 0.125), operation="Power")
    x, y = np.arange(-128, 128, dtype=np.int8)[:, None], np.arange(-3, 6, dtype=np.int8)[None]
    (got,) = ls.run(layer_fixes(layer, "CpuAcc", "armv8.0")[0].model(), [x, y])
    with np.errstate(divide="ignore"):
        expected = np.clip((x * base.scale) ** y.astype(float) / layer.output.scale, -128, 127)
    assert np.abs(got - expected).max() <= 1
    assert not any("log" in fix.description for fix in layer_fixes(layer, "GpuAcc", "armv8.0"))
