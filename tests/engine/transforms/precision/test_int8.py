"""Quantised models, judged by their plans and by what LiteRT computes."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
import torch

import layerscope as ls
from layerscope_engine.formats.tflite import Buffer, values_of
from layerscope_engine.runtime.calibration import Histogram
from layerscope_engine.support import Backend, Rule
from layerscope_engine.transforms.precision import choosing, unfit_values
from tests.helpers.precision.nets import (
    classifier,
    convolved,
    error_in_litert,
    images,
    input_types,
    net,
    number,
    weights,
)

DATA, UNSEEN = images(16), images(4, seed=1)
NO_INT8_POOLING = Rule("picky.pooling", must="Pooling must be float.", got="It is not.", source="")
INT8, FLOAT = "QAsymmS8", "Float32"


def quantised(build, **options):
    return ls.quantize(net(build), calibration=DATA, **options)


@pytest.mark.parametrize("backend", ["CpuAcc", "GpuAcc", "CpuRef"])
def test_a_classifier_is_wholly_int8_between_float_ends(backend):
    model = quantised(classifier, backends=backend)
    assert ls.plan(model, backend).accelerated and error_in_litert(model, net(classifier), UNSEEN) < 0.06
    floats = [name for name, info in model.tensors.items() if info.dtype.is_float]
    assert floats == ["image", "scores"] == [*model.inputs, *model.outputs]


def test_weights_have_a_scale_for_each_filter_where_the_backend_takes_that():
    counts = {
        layer.kind: len(layer.weights.scales) for layer in quantised(classifier).layers if "weights" in layer.slots
    }
    assert counts == {"Convolution2d": 8, "DepthwiseConvolution2d": 8, "FullyConnected": 0}


def test_it_saves_runs_profiles_and_pickles_like_any_model(tmp_path):
    model = quantised(classifier)
    saved = ls.load(ls.save_tflite(model, tmp_path / "int8.tflite"))
    assert saved.layers == model.layers
    (expected,) = ls.run(saved, UNSEEN[:1])
    assert np.array_equal(ls.run(pickle.loads(pickle.dumps(model)), UNSEEN[:1])[0], expected)
    assert "Quantize" in set(ls.profile(model, "CpuAcc", budget=0.01, errors=False).table.layer)


def joined(g, x):
    return convolved(g, g.add("CONCATENATION", [x, g.add("LOGISTIC", [convolved(g, x)]), convolved(g, x)], axis=3))


def shared_relu(g, x):
    first = convolved(g, x)
    return g.add("ADD", [g.add("RELU", [first]), first])


def relu_into_a_signed_range(g, x):
    return g.add("CONCATENATION", [convolved(g, x, fused_activation_function="RELU"), convolved(g, x)], axis=3)


def padded_and_pooled(g, x):
    padded = g.add("PADV2", [convolved(g, x), g.constant([[0, 0], [1, 1], [1, 1], [0, 0]]), g.constant([1.5])])
    window = {"filter_height": 2, "filter_width": 2, "padding": "VALID"}
    return g.add("AVERAGE_POOL_2D", [g.add("MAX_POOL_2D", [padded], **window)], **window)


def divided(g, x):
    return convolved(g, g.add("DIV", [convolved(g, x), number(g, 6)]))


def output_read_again(g, x):
    first = convolved(g, x)
    return first, convolved(g, first)


def dead_channels(g, x):
    made = convolved(g, x)
    _, kernel, _ = g.operators[-1].inputs
    values = values_of(g.tensors[kernel]) * np.array([0, 1e-30, 1e-7, 1], np.float32).reshape(4, 1, 1, 1)
    g.tensors[kernel] = replace(g.tensors[kernel], buffer=Buffer.of(values.tobytes()))
    return made


def float16_weights(g, x):
    half = g.constant(np.random.default_rng(0).normal(0, 0.3, (4, 3, 3, 4)).astype(np.float16))
    return g.add("CONV_2D", [x, g.add("DEQUANTIZE", [half]), weights(g, 4)], padding="SAME")


@pytest.mark.parametrize(
    "build",
    [
        joined,
        shared_relu,
        relu_into_a_signed_range,
        padded_and_pooled,
        divided,
        output_read_again,
        dead_channels,
        float16_weights,
    ],
)
def test_a_graph_needs_no_float_layer(build):
    model = quantised(build)
    assert not [change for change in model.changes if change.startswith("Keep")]
    assert ls.plan(model).accelerated and error_in_litert(model, net(build), UNSEEN) < 0.03


def masked(g, x):
    mask = g.constant(np.array([0, 0, 0, -1e4], np.float32).reshape(1, 1, 1, 4))
    return g.add("SOFTMAX", [g.add("ADD", [convolved(g, x), mask])])


def logarithm(g, x):
    features = g.add("TANH", [convolved(g, x)])
    return g.add("LOG", [g.add("ADD", [g.add("MUL", [features, features]), number(g, 1e-3)])])


def boxes_and_scores(g, x):
    return g.add("CONCATENATION", [convolved(g, x, spread=100), g.add("LOGISTIC", [convolved(g, x)])], axis=3)


def steep(g, x):
    return convolved(g, g.add("RELU6", [g.add("MUL", [x, number(g, 1e9)])]))


def sine(g, x):
    return convolved(g, g.add("SIN", [convolved(g, x)]))


def overflowing(g, x):
    return convolved(g, x), g.add("MUL", [g.add("MUL", [x, number(g, 1e30)]), number(g, 1e30)])


@pytest.mark.parametrize(
    ("build", "stays", "why"),
    [
        (masked, "SOFTMAX", unfit_values.MASKED),
        (logarithm, "ADD", unfit_values.NEAR_ZERO),
        (boxes_and_scores, "CONCATENATION", unfit_values.UNEQUAL_PARTS),
        (steep, "MUL", choosing.TOO_STEEP),
        (sine, "SIN", choosing.NO_KERNEL),
        (overflowing, "MUL", unfit_values.NOT_FINITE),
    ],
)
def test_float_stays_where_int8_would_be_wrong(build, stays, why):
    model = quantised(build)
    assert set(input_types(model, stays)) == {FLOAT} and set(input_types(model, "CONV_2D")) == {INT8}
    assert any(stays in change and why in change for change in model.changes)
    assert ls.plan(model).accelerated
    assert build is overflowing or error_in_litert(model, net(build), UNSEEN) < 0.06


class Picky(Backend):
    name = "Picky"

    def check(self, layer, target):
        return [NO_INT8_POOLING()] if layer.kind == "Pooling2d" and layer.input.dtype.is_quantised else []


def test_float_stays_where_int8_would_fall_back():
    backends = [Picky(), "CpuRef"]
    model = quantised(padded_and_pooled, backends=backends)
    assert input_types(model, "MAX_POOL_2D") == [FLOAT] and input_types(model, "CONV_2D") == [INT8]
    assert ls.plan(model, backends).accelerated and "falls back to CpuRef [picky.pooling]" in " ".join(model.changes)


@pytest.mark.parametrize("named", [1, [np.int64(1)], "deep", ["depthwise_conv_2d"]])
def test_a_layer_is_kept_in_float_by_number_name_or_type(named):
    model = quantised(classifier, keep_float=named)
    assert input_types(model, "DEPTHWISE_CONV_2D") == [FLOAT] and input_types(model, "CONV_2D") == [INT8]
    assert ls.plan(model).accelerated and error_in_litert(model, net(classifier), UNSEEN) < 0.06


@pytest.mark.parametrize(("named", "message"), [(6, "up to 5"), ("stme", "Did you mean 'stem'"), (1.5, "Expected")])
def test_a_layer_that_is_not_there_is_an_error(named, message):
    with pytest.raises(ls.LayerscopeError, match=f"keep_float: .*{message}"):
        quantised(classifier, keep_float=named)


def test_a_converted_model_is_addressed_by_its_own_operators():
    torch.manual_seed(0)
    nn, data = torch.nn, DATA.transpose(0, 3, 1, 2)
    module = nn.Sequential(nn.Conv2d(4, 8, 3), nn.BatchNorm2d(8), nn.ReLU(), nn.Conv2d(8, 4, 3)).eval()
    original = ls.load(module, example_inputs=torch.zeros(1, 4, 8, 8))
    first, last = (node.operator for node in original.nodes if node.layer.kind == "Convolution2d")
    assert input_types(ls.quantize(original, calibration=data, keep_float=first), "CONV_2D") == [FLOAT, INT8]
    assert set(ls.sensitivity(original, calibration=data).operator) >= {first, last}
    assert ls.verify(original, ls.quantize(original, calibration=data), data[:1], tolerance=0.03)


@pytest.mark.parametrize("keep_float", [(), (0, 5)])
@pytest.mark.parametrize("io", ["int8", "uint8"])
def test_inputs_and_outputs_become_integers_when_asked(io, keep_float):
    model = quantised(classifier, io=io, keep_float=keep_float)
    assert {name: model.tensors[name].dtype.storage for name in model.inputs + model.outputs} == {
        "image": io,
        "scores": io,
    }
    assert ls.plan(model).accelerated and ls.verify(net(classifier), model, UNSEEN[:1], tolerance=0.06)


def test_a_model_with_nothing_to_quantise_is_an_error():
    with pytest.raises(ls.LayerscopeError, match="no float layer"):
        ls.quantize(quantised(classifier), calibration=DATA)
    with pytest.raises(ls.LayerscopeError, match="zero in every sample"):
        ls.quantize(net(convolved), calibration=np.zeros_like(DATA))


def test_the_biases_make_up_for_the_rounding_of_the_weights():
    def lopsided(g, x):  # All weights but the first round to zero.
        row = np.array([[1, *[0.0035] * 255]], np.float32)
        return g.add("FULLY_CONNECTED", [x, g.constant(row), g.constant(np.zeros(1, np.float32))])

    model = ls.quantize(net(lopsided), calibration=DATA + 1)
    assert error_in_litert(model, net(lopsided), DATA + 1) < 0.03


def test_a_range_leaves_out_a_rare_outlier_whichever_sample_holds_it():
    bulk, outlier = torch.from_numpy(np.random.default_rng(0).normal(0, 1, 2_000_000)).float(), torch.tensor([20.0])
    for samples in ([bulk, outlier], [outlier, bulk]):
        histogram = Histogram(keeps_means=False)
        for values in samples:
            histogram.add(values)
        assert histogram.extremes.high == 20 and 4 < histogram.best_range().high < 17
