import math

import numpy as np
import pytest

import layerscope as ls
from layerscope_engine.graph.edits import substituted
from layerscope_engine.graph.ops import ArrayBuilder, Value, elementwise
from tests.helpers.fixes.graphs import IMAGE, model, one
from tests.oracle import oracle

POINTS = np.concatenate([np.linspace(-8, 8, 4001), [-1e30, -1e4, 1e-20, 1e4, 1e30]]).astype("f4")
ERF = np.array([math.erf(x) for x in POINTS.tolist()])
GELU = np.array([x * math.erfc(-x / math.sqrt(2)) / 2 for x in POINTS.tolist()])


def fixed_erf():
    """It is written to a .tflite in the place of a TANH."""
    g = ArrayBuilder()
    erf = elementwise.function("erf", Value(g, g.input("x", ls.TensorInfo(POINTS.shape))))
    chain, host = ls.repair(g.finish([erf.name]))[0].model, model(one("TANH", fed=POINTS.shape))
    return host.source.read_back(substituted(host, {host.nodes: chain}))


def fixed_gelu():
    return ls.repair(model(one("GELU", fed=POINTS.shape)))[0].model


@pytest.mark.parametrize(("fixed", "exact"), [(fixed_erf, ERF), (fixed_gelu, GELU)])
def test_the_polynomial_is_right_to_float32s_rounding(fixed, exact):
    np.testing.assert_allclose(ls.run(fixed(), [POINTS])[0], exact, rtol=2e-7, atol=2e-7)


@pytest.mark.oracle
@pytest.mark.parametrize(("fixed", "exact"), [(fixed_erf, ERF), (fixed_gelu, GELU)])
def test_the_real_cpu_acc_is_nearly_as_exact(fixed, exact, tmp_path):
    POINTS.tofile(fed := tmp_path / "x.raw")
    question = {"path": str(ls.save_tflite(fixed(), tmp_path / "fixed.tflite")), "run": True, "inputs": [str(fed)]}
    (answer,) = oracle.ask("model", "CpuAcc", [question], "armv8.0")
    np.testing.assert_allclose(answer["outputs"][0], exact, rtol=1e-6, atol=1e-6)


def test_gelu_keeps_the_usual_approximation_where_it_is_asked_for_or_quantised():
    quantised = model(lambda g: g.add("GELU", [g.input("x", IMAGE, "INT8", 0.05)]))
    for original in (model(one("GELU", approximate=True)), quantised):
        assert "approximation by tanh" in ls.fixes(original)[0].description
