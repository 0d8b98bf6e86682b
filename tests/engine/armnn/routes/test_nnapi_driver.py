"""What the driver answers, and that a plan says the same."""

import pytest

import layerscope as ls
from layerscope_engine.support import RULES
from tests.helpers.nnapi.nets import IMAGE, fed, layer_kinds, single, verdicts
from tests.helpers.nnapi.rule_cases import ACCEPTED, REFUSED, SIGNED, B, W, dequantised


def chain(*kinds, shape=IMAGE, declare_shapes=True):
    net = ls.nnapi.Builder(declare_shapes=declare_shapes)
    x = net.input(shape)
    for kind in kinds:
        x = net.operation(kind, x, **({"output": {"dimensions": IMAGE}} if kind == "ERF" else {}))
    return net.finish()


@pytest.mark.parametrize("rule", REFUSED)
def test_the_converter_refuses_with_a_reason_and_the_plan_leaves_it_to_android(rule):
    model = REFUSED[rule]()
    (answer,) = ls.nnapi.answers(model)
    assert (answer.supported, answer.whose, answer.reason.id) == (False, "converter", f"nnapi.{rule}")
    plan = ls.plan(model)
    (problem,) = plan.problems
    assert plan.loads and (problem.gate, problem.backend) == ("front end", "Android")
    assert str(answer.reason) == str(problem.reasons[0])


@pytest.mark.parametrize("rule", ACCEPTED)
def test_what_goes_wrong_after_a_yes_shows_in_the_plan(rule):
    model = ACCEPTED[rule]()
    plan = ls.plan(model, "CpuRef", route="hal-1.3")
    assert all(ls.nnapi.supported_operations(model, "CpuRef", hal="1.3"))
    assert f"nnapi.{rule}" in [reason.finding.id for problem in plan.problems for reason in problem.reasons]
    assert plan.loads == rule.startswith("values")
    assert RULES[f"nnapi.{rule}"].must.split("{")[0] in " ".join(str(plan).split())


@pytest.mark.parametrize(
    ("kind", "type", "expected"),
    [
        ("CONV_2D", "FLOAT32", [True, True, True]),
        ("CHANNEL_SHUFFLE", "FLOAT32", [True, True, False]),
        ("UNIDIRECTIONAL_SEQUENCE_LSTM", "FLOAT32", [True, True, False]),
        ("HARD_SWISH", "FLOAT32", [False, True, True]),
        ("POW", "FLOAT32", [False, False, True]),
        ("CONV_2D", "int8", [False, True, True]),
        ("ADD", "INT32", [False, True, True]),
        ("RSQRT", "uint8", [False, False, True]),
    ],
)
def test_each_build_takes_its_own_set(kind, type, expected):
    model = ls.nnapi.sample(kind, type)
    assert [ls.nnapi.supported_operations(model, "CpuRef", hal=hal)[0] for hal in (1.2, "HAL 1.3", "SL")] == expected


def test_the_layers_that_the_driver_puts_around_an_operation():
    assert layer_kinds(single("ADD", IMAGE, B, "relu")) == ["Reshape", "ElementwiseBinary", "Activation"]
    assert layer_kinds(single("FULLY_CONNECTED", IMAGE, W[:, 0, 0], B)) == ["Reshape", "FullyConnected"]
    assert layer_kinds(single("SQRT", IMAGE)) == ["Activation"]
    grouped = single("GROUPED_CONV_2D", IMAGE, W[..., :2], B, groups=2)
    assert layer_kinds(grouped) == ["Splitter", *["Convolution2d"] * 4, "Concat"]
    joined = single("CONCATENATION", (4, 4), W[:, 0, 0], 0)
    assert layer_kinds(joined) == [*["Reshape"] * 2, *["Transpose"] * 2, "Concat", "Transpose", "Reshape"]


def test_the_first_backend_that_takes_a_layer_gets_it():
    model = single("L2_NORMALIZATION", IMAGE, **SIGNED)
    (refused,), (taken,) = (ls.nnapi.answers(model, backends) for backends in ("CpuAcc", "CpuAcc, CpuRef"))
    assert (refused.whose, refused.refusals[0].backend) == ("backend", "CpuAcc")
    assert (taken.whose, taken.backends) == (None, ("CpuRef",))
    assert ls.plan(model, "CpuAcc").problems[0].backend == "Android"


def test_a_constant_that_no_backend_holds_refuses_its_operation():
    model = single("LOGICAL_AND", (2,), [True, False], type="bool")
    assert verdicts(model, "CpuAcc") == ["nnapi.no-backend"]
    assert "Constant" in str(ls.plan(model, "CpuAcc").problems[0])
    assert verdicts(single("LOGICAL_AND", (2,), fed((2,), "bool"), type="bool"), "CpuAcc") == [True]


def test_the_quantised_lstm_is_asked_about_with_the_wrong_cell_state():
    model = ls.nnapi.sample("QUANTIZED_LSTM", "int8")
    (answer,) = ls.nnapi.answers(model, "CpuAcc")
    assert ls.support(answer.layers[0], "CpuAcc").supported
    assert "in the place of the new cell state" in str(answer.reason)
    assert not ls.plan(model, "CpuAcc").accelerated


def test_a_convolution_of_dequantised_weights_is_planned_with_constants():
    model = single("CONV_2D", IMAGE, dequantised(*W.shape), B)
    plan = ls.plan(model, "GpuAcc")
    assert verdicts(model, "GpuAcc") == [True, True]
    assert plan.accelerated and "Dequantize" not in set(plan.table.layer)


def test_unknown_shapes_are_inferred_along_a_chain():
    model = chain("RELU", "FLOOR", declare_shapes=False)
    assert ls.nnapi.answers(model)[1].layers[0].results[0].shape == IMAGE
    assert ls.plan(model).accelerated


def test_an_unknown_shape_cannot_be_inferred_from_a_refused_operation():
    assert verdicts(chain("RELU", "ERF", "FLOOR")) == [True, "nnapi.operation", True]
    net = ls.nnapi.Builder(declare_shapes=False)
    net.operation("FLOOR", net.operation("ERF", net.input(IMAGE), output={"dimensions": IMAGE}))
    assert verdicts(net) == ["nnapi.operation", "nnapi.unconnected"]


def test_one_refusal_on_an_unknown_shape_spoils_the_whole_model():
    net = ls.nnapi.Builder(declare_shapes=False)
    net.operation("L2_NORMALIZATION", net.operation("RELU", net.input(IMAGE, "int8", scale=0.5)))
    assert verdicts(net, "CpuAcc, CpuRef") == [True, True]
    assert verdicts(net, "CpuAcc") == ["nnapi.whole-model", "nnapi.no-backend"]
    assert [share.backend for share in ls.plan(net.finish(), "CpuAcc").shares] == ["Android"]


def test_reshape_goes_by_its_inputs_declared_shape():
    net = ls.nnapi.Builder(declare_shapes=False)
    net.operation("RESHAPE", net.operation("RELU", net.input(IMAGE)), [-1])
    assert verdicts(net)[1] == "nnapi.undeclared-input-shape"


def test_shapes_fix_an_unknown_input_or_resize_a_known_one():
    unknown = single("RELU", (None, 4))
    with pytest.raises(ls.LayerscopeError, match="shapes="):
        ls.run(unknown)
    fixed = ls.load(unknown, {"x": (3, 4)})
    assert verdicts(fixed) == [True] and ls.run(fixed)[0].shape == (3, 4)
    resized = ls.load(ls.nnapi.to_dict(single("CONV_2D", IMAGE, W, B)), {"x": (2, 9, 9, 4)})
    assert ls.plan(resized).accelerated and ls.run(resized)[0].shape == (2, 9, 9, 4)
    with pytest.raises(ls.LayerscopeError, match=r"operation 0 \(RESHAPE\).*cannot take the place"):
        ls.load(single("RESHAPE", (4,), [2, 2]), {"x": (5,)})
    with pytest.raises(ls.LayerscopeError, match="Expected 2 sizes"):
        ls.load(unknown, {"x": (3,)})


def test_a_refused_convolution_counts_for_its_macs():
    net = ls.nnapi.Builder()
    net.operation("RELU", net.operation("CONV_2D", net.input((1, 4, 6, 6)), net.input(W.shape), B, nchw=True))
    assert ls.plan(net.finish()).fallback.macs == pytest.approx(0.8)
