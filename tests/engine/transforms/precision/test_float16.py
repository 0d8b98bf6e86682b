"""Float16 weights, and the values under `reduce_fp32_to_fp16`."""

import numpy as np
import pytest

import layerscope as ls
from tests.helpers.precision.nets import classifier, convolved, error_in_litert, images, net, number

DATA = images(4)


def wide(g, x):
    return convolved(g, convolved(g, x, 64, name="first"), 16)


def overflowing(g, x):
    large = g.add("MUL", [g.add("MUL", [x, number(g, 1000)]), number(g, 1000)], name="large")
    return g.add("MUL", [large, number(g, 0.001)])


def test_the_file_halves_and_the_values_stay(tmp_path):
    model = ls.quantize(net(wide), "float16")
    sizes = [ls.save_tflite(each, tmp_path / "m.tflite").stat().st_size for each in (model, net(wide))]
    assert sizes[0] < 0.55 * sizes[1] and ls.plan(model).accelerated
    assert 0 < error_in_litert(model, net(wide), DATA) < 1e-3


def test_weights_stay_float32_when_asked_or_where_they_do_not_fit():
    def halves(model):
        return [info.shape[0] for info in model.tensors.values() if info.dtype == "Float16"]

    assert halves(ls.quantize(net(wide), "FP16", keep_float="first")) == [16]
    for spread in (1e6, 1e-9):
        model = ls.quantize(net(lambda g, x, spread=spread: convolved(g, x, spread=spread)), "float16")
        assert not halves(model) and "cannot hold" in model.changes[-1]


@pytest.mark.parametrize("backend", ["CpuAcc", "CpuRef"])
def test_a_reduced_plan_runs_with_the_values_of_float16(backend):
    model = net(classifier)
    reduced = ls.plan(model, backend, reduce_fp32_to_fp16=True)
    (got,), (exact,) = ls.run(reduced, DATA[:1]), ls.run(model, DATA[:1])
    assert np.array_equal(got, got.astype(np.float16)) and 1e-5 < np.abs(got - exact).max() < 1e-2
    assert 1e-5 < ls.verify(model, reduced, DATA[:1]).rows[0]["difference"] < 1e-2


def test_an_overflow_saturates_on_cpuref_and_is_infinite_on_cpuacc():
    model, ones = net(overflowing), np.ones_like(DATA[:1])
    on = {name: ls.plan(model, name, reduce_fp32_to_fp16=True) for name in ("CpuRef", "CpuAcc")}
    assert ls.run(on["CpuRef"], ones)[0] == pytest.approx(65.5, rel=1e-3)  # The real Arm NN's answer.
    assert np.isinf(ls.run(on["CpuAcc"], ones)[0]).all()
    assert not ls.verify(model, on["CpuAcc"], ones)
    both = ls.compare({"float": model, "half": on["CpuAcc"]}, ones)
    assert both.result == "wrong values" and "overflowed" in repr(both)


def test_a_build_without_float16_kernels_ignores_the_option():
    reduced = ls.plan(net(overflowing), target="armv8.0", reduce_fp32_to_fp16=True)
    assert ls.run(reduced, np.ones_like(DATA[:1]))[0] == pytest.approx(1000, rel=1e-6)


def test_sensitivity_names_the_layer_that_overflows():
    worst = ls.sensitivity(net(overflowing), "float16", DATA).iloc[0]
    assert (worst["name"], worst.error) == ("large", np.inf) and "overflows" in worst.note and worst.largest > 9e5
