"""Both readings of a model against NNAPI's definitions, written out with numpy and torch."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F

import layerscope as ls
from layerscope_engine.formats.nnapi import sample_types
from tests.helpers.nnapi.nets import (
    GATES,
    IMAGE,
    drawn,
    fed,
    inputs_for,
    lstm_tensors,
    route_for,
    run_network,
    single,
    verdicts,
)


def channels_first(x):
    return torch.tensor(x).permute(0, 3, 1, 2)


def channels_last(x):
    return x.permute(0, 2, 3, 1).numpy()


def convolved(x, weights, bias, pads=(0, 0, 0, 0), **options):
    return channels_last(
        F.conv2d(F.pad(channels_first(x), pads), channels_first(weights), torch.tensor(bias), **options)
    )


def spread(x, weights, bias):
    filters = channels_first(weights).transpose(0, 1)
    return channels_last(F.conv_transpose2d(channels_first(x), filters, torch.tensor(bias), stride=2))


def softmax(x, axis):
    return np.exp(x) / np.exp(x).sum(axis, keepdims=True)


def local_response(x, axis):
    moved = np.moveaxis(x, axis, -1)
    sums = np.stack([(moved[..., max(c - 1, 0) : c + 2] ** 2).sum(-1) for c in range(moved.shape[-1])], -1)
    return np.moveaxis(moved / (2 + 0.5 * sums) ** 0.75, -1, axis)


def instance_normalised(x):
    return 2 * (x - x.mean((1, 2), keepdims=True)) / np.sqrt(x.var((1, 2), keepdims=True) + 0.01) + 3


W, B, GROUPED, DEPTHWISE = drawn(8, 3, 2, 4), drawn(8), drawn(8, 3, 2, 2), drawn(1, 3, 2, 8)
ROW, MATRIX = drawn(4), drawn(8, 24)

WINDOWS = {
    "same": (
        "CONV_2D", [W, B], {"padding": "same", "stride_y": 2, "activation": "relu1"},
        lambda x: convolved(x, W, B, (0, 1, 0, 1), stride=(2, 1)).clip(-1, 1),
    ),
    "explicit": (
        "CONV_2D", [W, B, 1, 2, 0, 3, 2, 1, 1], {}, lambda x: convolved(x, W, B, (1, 2, 0, 3), stride=(1, 2)).clip(0),
    ),
    "dilated": (
        "CONV_2D", [W, B], {"padding": "same", "dilation_x": 3, "dilation_y": 2},
        lambda x: convolved(x, W, B, (1, 2, 2, 2), dilation=(2, 3)),
    ),
    "depthwise": (
        "DEPTHWISE_CONV_2D", [DEPTHWISE, B], {"multiplier": 2},
        lambda x: convolved(x, DEPTHWISE.transpose(3, 1, 2, 0), B, groups=4),
    ),
    "grouped": (
        "GROUPED_CONV_2D", [GROUPED, B], {"groups": 2, "activation": "relu6"},
        lambda x: convolved(x, GROUPED, B, groups=2).clip(0, 6),
    ),
    "transposed": (
        "TRANSPOSE_CONV_2D", [W, B], {"pad_top": 1, "stride_x": 2, "stride_y": 2}, lambda x: spread(x, W, B)[:, 1:],
    ),
    "average": (
        "AVERAGE_POOL_2D", [], {"padding": "same", "filter_width": 3, "filter_height": 3},
        lambda x: channels_last(F.avg_pool2d(channels_first(x), 3, 1, 1, count_include_pad=False)),
    ),
    "maximum": ("MAX_POOL_2D", [2, 3, 2, 3, 2, 0], {}, lambda x: x.reshape(1, 3, 2, 2, 3, 4).max((2, 4))),
    "scaled": ("RESIZE_NEAREST_NEIGHBOR", [2.1, 0.5], {}, lambda x: x[:, ::2].repeat(2, 2)),
    "bilinear": (
        "RESIZE_BILINEAR", [9, 4], {"half_pixel_centers": True},
        lambda x: channels_last(F.interpolate(channels_first(x), (4, 9), mode="bilinear")),
    ),
    "instance": ("INSTANCE_NORMALIZATION", [2.0, 3.0, 0.01], {}, instance_normalised),
    "depth": (
        "SPACE_TO_DEPTH", [2], {}, lambda x: x.reshape(1, 3, 2, 3, 2, 4).swapaxes(2, 3).reshape(1, 3, 3, 16),
    ),
    "batch": ("SPACE_TO_BATCH_ND", [[2, 1], [[0, 0], [0, 0]]], {}, lambda x: np.concatenate([x[:, ::2], x[:, 1::2]])),
}  # fmt: skip

OTHERS = {
    "broadcast": ("SUB", [ROW], {"activation": "relu"}, lambda x: (x - ROW).clip(0)),
    "compared": ("LESS", [ROW], {}, lambda x: x < ROW),
    "prelu": ("PRELU", [ROW], {}, lambda x: np.where(x < 0, x * ROW, x)),
    "elu": ("ELU", [0.5], {}, lambda x: np.where(x < 0, 0.5 * np.expm1(x), x)),
    "rows": ("FULLY_CONNECTED", [MATRIX, B], {}, lambda x: x.reshape(6, 24) @ MATRIX.T + B),
    "product": ("BATCH_MATMUL", [W[:1, :1]], {"adj_y": True}, lambda x: x @ W[0, 0].T),
    "softmax": ("SOFTMAX", [2.0, 1], {}, lambda x: softmax(2 * x, 1)),
    "mean": ("MEAN", [[-1, 1, 3], 1], {}, lambda x: x.mean((1, 3), keepdims=True)),
    "sum": ("REDUCE_SUM", [[2]], {}, lambda x: x.sum(2)),
    "argmin": ("ARGMIN", [-2], {}, lambda x: x.argmin(-2)),
    "l2": ("L2_NORMALIZATION", [], {}, lambda x: x / np.linalg.norm(x, axis=3, keepdims=True)),
    "response": ("LOCAL_RESPONSE_NORMALIZATION", [1, 2.0, 0.5, 0.75], {}, lambda x: local_response(x, 3)),
    "shuffle": ("CHANNEL_SHUFFLE", [2], {}, lambda x: x[..., [0, 2, 1, 3]]),
    "gather": ("GATHER", [1, [[5, 0]]], {}, lambda x: x[:, [[5, 0]]]),
    "padded": (
        "PAD_V2", [[[0, 0], [1, 2], [0, 0], [0, 0]], 7], {},
        lambda x: np.pad(x, [(0, 0), (1, 2), (0, 0), (0, 0)], constant_values=7),
    ),
    "sliced": (
        "STRIDED_SLICE", [[0, 5, 1, 2], [1, 0, 0, 3], [1, -2, 1, 1], 0, 4, 8], {}, lambda x: x[:, 5:0:-2, 1:, 2],
    ),
    "reshaped": ("RESHAPE", [[-1, 9]], {}, lambda x: x.reshape(16, 9)),
    "reversed axes": ("TRANSPOSE", [], {}, lambda x: x.T),
    "reversed": ("REVERSE", [[2]], {}, lambda x: x[:, :, ::-1]),
    "tiled": ("TILE", [[2, 1, 1, 3]], {}, lambda x: np.tile(x, (2, 1, 1, 3))),
    "same transposed": (
        "TRANSPOSE_CONV_2D", [W, B, [1, 12, 12, 8], "same", 2, 2], {}, lambda x: spread(x, W, B)[:, :12],
    ),
}  # fmt: skip

BEYOND_THE_DRIVER = {
    "l2 axis": ("L2_NORMALIZATION", [1], {}, lambda x: x / np.linalg.norm(x, axis=1, keepdims=True)),
    "response axis": ("LOCAL_RESPONSE_NORMALIZATION", [1, 2.0, 0.5, 0.75, -2], {}, lambda x: local_response(x, 2)),
    "squeezed": ("SQUEEZE", [], {}, lambda x: x[0]),
}


def assert_gives(got, expected):
    assert got.shape == expected.shape
    np.testing.assert_allclose(got, expected, rtol=1e-4, atol=1e-5)


def assert_both_give(model, inputs, expected):
    assert_gives(ls.run(model, inputs)[-1], expected)
    assert_gives(run_network(model, inputs)[-1], expected)


@pytest.mark.parametrize("name", [*WINDOWS, *OTHERS])
def test_an_operation_computes_what_nnapi_defines(name):
    kind, inputs, named, expected = (WINDOWS | OTHERS)[name]
    model, x = single(kind, IMAGE, *inputs, **named), drawn(*IMAGE)
    assert verdicts(model, hal=route_for(model)) == [True]
    assert_both_give(model, [x], expected(x))


@pytest.mark.parametrize("name", WINDOWS)
def test_nchw_and_an_unknown_output_shape_change_no_value(name):
    kind, inputs, named, expected = WINDOWS[name]
    model, x = single(kind, (1, 4, 6, 6), *inputs, **named, nchw=True, declare_shapes=False), drawn(*IMAGE)
    assert verdicts(model) == [True]
    assert_both_give(model, [x.transpose(0, 3, 1, 2)], expected(x).transpose(0, 3, 1, 2))


@pytest.mark.parametrize("name", BEYOND_THE_DRIVER)
def test_what_the_driver_refuses_still_runs(name):
    kind, inputs, named, expected = BEYOND_THE_DRIVER[name]
    model, x = single(kind, IMAGE, *inputs, **named), drawn(*IMAGE)
    assert verdicts(model) != [True]
    assert_gives(ls.run(model, [x])[0], expected(x))


def test_a_filter_that_is_an_input_is_reordered_when_it_runs():
    model, x = single("CONV_2D", (1, 4, 6, 6), fed(W.shape), B, nchw=True), drawn(*IMAGE)
    assert_gives(ls.run(model, [x.transpose(0, 3, 1, 2), W])[0], convolved(x, W, B).transpose(0, 3, 1, 2))


@pytest.mark.parametrize(("rank", "axis"), [(rank, axis) for rank in (1, 2, 3, 4) for axis in range(-1, rank)])
def test_concatenation_along_every_axis(rank, axis):
    shape = (2, 3, 4, 5)[:rank]
    x, other = drawn(*shape), np.take(drawn(*shape, seed=1), [0], axis)
    model = single("CONCATENATION", shape, other, axis=axis)
    assert_both_give(model, [x], np.concatenate([x, other], axis))


@pytest.mark.parametrize(("kind", "options"), [("CONV_2D", {}), ("GROUPED_CONV_2D", {"groups": 2})])
def test_per_channel_weights_give_the_bias_its_scales(kind, options):
    rng, scales = np.random.default_rng(0), np.linspace(0.01, 0.02, 8, dtype="f4")
    stored, bias = rng.integers(-99, 99, (GROUPED if options else W).shape), rng.integers(-999, 999, 8)
    x = rng.integers(0, 255, IMAGE).astype("u1")
    model = single(
        kind, IMAGE, lambda net: net.constant(stored, scales=scales), lambda net: net.constant(bias), type="uint8",
        quantisation={"scale": 0.01, "zero_point": 100}, output={"scale": 0.1, "zero_point": 128}, **options,
    )  # fmt: skip
    weights = (stored * scales[:, None, None, None]).astype("f4")
    real = convolved((x.astype("f4") - 100) * 0.01, weights, (bias * scales * 0.01).astype("f4"), **options)
    for got in (ls.run(model, [x]), run_network(model, [x])):
        assert np.abs(got[0] - (real / 0.1 + 128).clip(0, 255)).max() < 0.6


def test_quantised_padding_is_the_zero_point():
    model = single("PAD", (2,), [[1, 0]], type="uint8", quantisation={"scale": 0.5, "zero_point": 9})
    assert_both_give(model, [np.array([1, 2], "u1")], np.array([9, 1, 2]))


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def lstm_step(tensors, x, output, state):
    def total(gate):
        bias = tensors["cell_bias" if gate == "cell" else f"{gate}_gate_bias"]
        return x @ tensors[f"input_to_{gate}_weights"].T + output @ tensors[f"recurrent_to_{gate}_weights"].T + bias

    forget = sigmoid(total("forget"))
    admit = sigmoid(total("input")) if "input_gate_bias" in tensors else 1 - forget
    state = forget * state + admit * np.tanh(total("cell"))
    output = sigmoid(total("output")) * np.tanh(state)
    return (output @ tensors["projection_weights"].T if "projection_weights" in tensors else output), state


@pytest.mark.parametrize("gates", [GATES, GATES[1:]])
def test_lstm_with_a_projection(gates):
    tensors = lstm_tensors(outputs=2, gates=gates) | {"projection_weights": drawn(2, 4)}
    model = single("LSTM", (2, 3), **tensors)
    inputs = inputs_for(model)
    assert_both_give(model, inputs, lstm_step(tensors, *inputs)[0])


@pytest.mark.parametrize("time_major", [False, True])
def test_sequence_lstm(time_major):
    tensors = lstm_tensors()
    model = single(
        "UNIDIRECTIONAL_SEQUENCE_LSTM", (5, 2, 3) if time_major else (2, 5, 3), time_major=time_major, **tensors
    )
    (x, output, state), outputs = inputs_for(model), []
    for moment in x if time_major else x.swapaxes(0, 1):
        output, state = lstm_step(tensors, moment, output, state)
        outputs.append(output)
    assert_both_give(model, inputs_for(model), np.stack(outputs, 0 if time_major else 1))


def real_tensors(model):
    """A quantised LSTM's inputs as stored, and all its tensors as real values."""
    (node, *_), inputs = model.nodes, inputs_for(model)
    stored = dict(zip(model.inputs, inputs, strict=True)) | {k: v.read() for k, v in model.constants.items()}
    named = zip(node.layer.source_names, node.layer.sources, node.inputs, strict=True)
    return inputs, {name: (stored[value].astype("f4") - info.offset) * info.scale for name, info, value in named}


def test_quantised_lstm_stores_its_hidden_state_whatever_the_output_declares():
    document = ls.nnapi.to_dict(ls.nnapi.sample("QUANTIZED_LSTM", "int8"))
    for index in document["outputs"][::2]:
        document["operands"][index]["scale"] = 3e-5
    model = ls.load(document)
    inputs, real = real_tensors(model)
    output, _ = lstm_step(real, real["input"], real["previous_output_in"], real["previous_cell_state_in"])
    for got in (ls.run(model, inputs), run_network(model, inputs)):
        assert np.abs(got[-1] - output * 128).max() <= 1


def test_16_bit_lstm_meets_the_input_with_the_recurrent_weights_first():
    model = ls.nnapi.sample("QUANTIZED_16BIT_LSTM", "uint8")
    inputs, real = real_tensors(model)
    for gate in GATES:
        names = f"input_to_{gate}_weights", f"recurrent_to_{gate}_weights"
        joined = np.hstack([real[name] for name in reversed(names)])
        real |= dict(zip(names, np.hsplit(joined, [real["input"].shape[1]]), strict=True))
    output, state = lstm_step(real, real["input"], real["previous_output_in"], real["previous_cell_state_in"])
    got_state, got_output = ls.run(model, inputs)
    assert np.abs(got_state - state * 2048).max() <= 1
    assert np.abs(got_output - (output * 128 + 128)).max() <= 1


@pytest.mark.parametrize("kind", ls.nnapi.OPERATIONS)
def test_every_operation_is_converted_and_the_layers_compute_what_it_means(kind):
    compared = 0
    for type in sample_types(kind)[:4:2]:
        model = ls.nnapi.sample(kind, type)
        if verdicts(model, ["CpuRef", "CpuAcc"], hal=route_for(model)) == [True]:
            inputs, compared = inputs_for(model), compared + 1
            for got, meant in zip(run_network(model, inputs), ls.run(model, inputs), strict=True):
                np.testing.assert_allclose(got.astype(float), meant, atol=1e-4 if got.dtype.kind == "f" else 1)
    assert compared
