"""How CpuRef words the causes that users meet most."""

import pytest

import layerscope as ls

T = ls.TensorInfo


def reasons(layer):
    return ls.support(layer, "CpuRef").reasons


@pytest.mark.parametrize("kind", [ls.Convolution2d, ls.DepthwiseConvolution2d, ls.FullyConnected])
def test_hybrid_weights_are_the_only_reason_given(kind):
    layer = kind.sample("Float32")
    (reason,) = reasons(layer.replace(weights=layer.weights.replace(dtype="QSymmS8", scale=0.1)))
    assert reason.subject == "weights" and "hybrid" in reason.must and "Export" in reason.advice


def test_int16x8_is_named():
    (reason,) = reasons(ls.Convolution2d.sample("QSymmS16"))
    assert "int16x8" in reason.must


def test_all_reasons_are_given():
    layer = ls.Addition.exactly({"input0": T((2, 3)), "input1": T((4,), "Signed32"), "output": T((2, 3))})
    assert [(reason.id, reason.subject) for reason in reasons(layer)] == [
        ("reference.tensor.same-data-type", "input1"),
        ("reference.broadcast.output-shape", "input1"),
    ]


def test_an_lstm_without_a_tensor_that_its_options_need_crashes():
    verdict = ls.support(ls.Lstm.sample().replace(projection_enabled=True), "CpuRef")
    assert verdict.status == "crashes"
    assert "with projection_enabled needs projection_weights" in verdict.reasons[0].must


def test_wrong_values_are_warned_of():
    verdict = ls.support(ls.Normalization.sample().replace(norm_method_type="LocalContrast"), "CpuRef")
    assert verdict.status == "wrong_values"
    assert "unwritten" in verdict.warnings[0].got


@pytest.mark.parametrize(
    ("first", "second", "flags", "status", "rules"),
    [
        ((2, 1, 3), (3, 3), {"adjoint_y": True}, "wrong_values", ["reference.values.batch-matmul-adjoint-rank"]),
        ((2, 1, 3), (1, 3, 3), {"adjoint_y": True}, "native", []),
        ((2, 3, 3), (3, 3), {"adjoint_x": True}, "native", []),
        ((2, 2), (2, 2, 2, 2), {}, "fails_at_load", ["reference.run.batch-matmul-rank"]),
        ((2, 2, 2), (2, 2, 2, 2), {}, "native", []),
    ],
)
def test_a_product_of_unequal_ranks(first, second, flags, status, rules):
    verdict = ls.support(ls.BatchMatMul(ls.TensorInfo(first), ls.TensorInfo(second), **flags), "CpuRef")
    assert (verdict.status, [reason.id for reason in verdict.reasons]) == (status, rules)
