"""The CpuAcc engine against the plain kernels, on this CPU and on lesser ones."""

import os
import subprocess
import sys
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
import torch

import layerscope as ls
from layerscope_engine.graph import ModelBuilder
from layerscope_engine.runtime.compiler import onednn, products, quint8
from layerscope_engine.runtime.compiler.cpu import compile_cpu
from layerscope_engine.runtime.inputs import read_inputs
from layerscope_engine.runtime.program import RunOptions
from tests.helpers.runtime.comparing import assert_agrees_with_plain_kernels
from tests.helpers.runtime.nets import Net, drawn_file, drawn_layers, drawn_net, layer_model

PROBES = (onednn._probe_float_kernels, onednn._probe_transposed_kernel, onednn._probe_weight_limit, quint8._probe)


def checked(model, inputs=None):
    program = compile_cpu(model, "CpuAcc", set(), RunOptions())
    assert_agrees_with_plain_kernels(program, inputs)
    return program


def checked_layer(layer, given=None):
    return checked(*layer_model(layer, read_inputs(ls.Model.of(layer), given, fill_seed=0)))


@mock.patch.dict(products.SMALL_INT8_PRODUCT, {64: 0, 128: 0})
def check_extreme_products():
    """The largest inputs times the largest weights, whose pairs do not fit in the 16 bits of a CPU without VNNI."""
    kinds = set()
    for kind, shape in [
        (ls.Convolution2d, (16, 1, 1, 32)), (ls.Convolution2d, (16, 3, 3, 32)), (ls.Convolution2d, (16, 3, 3, 3)),
        (ls.DepthwiseConvolution2d, (1, 3, 3, 32)),
    ]:  # fmt: skip
        for offset, stored in [(128, 255), (128, 0), (0, 255), (255, 0)]:
            weights = ls.TensorInfo(
                shape, "QAsymmU8", 1 / np.prod(shape[1 : 3 + (shape[0] > 1)]), offset, constant=True
            )
            image = ls.TensorInfo((1, 6, 6, shape[3]), "QAsymmU8", 1)
            layer = kind(image, weights, output=ls.TensorInfo(None, "QAsymmU8", 600, 128), data_layout="NHWC")
            given = {"input": np.full(image.shape, 255, np.uint8), "weights": np.full(shape, stored, np.uint8)}
            kinds |= {step.computed_in for step in checked_layer(layer, given).steps}
    return kinds


@mock.patch.dict(products.SMALL_INT8_PRODUCT, {64: 0, 128: 0})
@mock.patch.object(products, "_SMALL_PRODUCT", 0)
def check_on_this_cpu():
    check_extreme_products()
    for seed in range(1000, 1040):
        checked(drawn_net(seed))


@pytest.mark.parametrize("first", range(0, 160, 40))
def test_drawn_models_agree_with_the_plain_kernels(first):
    for seed in range(first, first + 40):
        checked(drawn_net(seed))


def test_drawn_files_agree_with_the_plain_kernels():
    for seed in range(40):
        checked(drawn_file(seed))


def test_drawn_layers_agree_with_the_plain_kernels():
    for model, inputs in drawn_layers("tuned", 3, "CpuAcc"):
        checked(model, inputs)


@pytest.mark.parametrize("rows", [(1, 300), (2, 7, 300)])
def test_a_product_of_long_rows_agrees_with_the_plain_kernel(monkeypatch, rows):
    monkeypatch.setattr(products, "_SMALL_PRODUCT", 0)
    checked_layer(ls.FullyConnected(ls.TensorInfo(rows), ls.TensorInfo((300, 40), constant=True)))


def test_extreme_products_are_exact_in_int8():
    assert check_extreme_products() == {"int8" if onednn.exact_weight_limit(depthwise=False) else "float32"}


def test_values_are_right_without_vnni():
    code = f"import {__package__}.test_tuned as tests; tests.check_on_this_cpu()"
    lesser = os.environ | {"ONEDNN_MAX_CPU_ISA": "AVX2", "ATEN_CPU_CAPABILITY": "default"}
    done = subprocess.run([sys.executable, "-c", code], env=lesser, cwd=Path(__file__).parents[3], capture_output=True)
    assert done.returncode == 0, done.stderr.decode()


@pytest.fixture
def fresh_probes():
    for probe in PROBES:
        probe.cache_clear()
    yield
    for probe in PROBES:
        probe.cache_clear()


def test_values_are_right_without_quantised_tensors(monkeypatch, fresh_probes):
    limit = onednn._probe_weight_limit.__wrapped__(False)
    quint8._probe.cache_clear()
    monkeypatch.delattr(torch, "_empty_affine_quantized")
    assert not quint8.is_available()
    assert onednn._probe_weight_limit(False) == limit
    check_on_this_cpu()


def test_values_are_right_without_onednn(monkeypatch, fresh_probes):
    for module in (onednn, quint8):
        monkeypatch.setattr(module, "bound", mock.Mock(side_effect=AttributeError("This build has no such operator.")))
    assert check_extreme_products() == {"float32"}
    check_on_this_cpu()


@pytest.mark.parametrize("backend", ["CpuRef", "CpuAcc"])
def test_one_strided_window_across_one_channel(backend):
    """oneDNN's AVX-512 kernels get this wrong unless the idle stride is taken out."""
    image, weights = np.random.default_rng(0).random((2, 2, 5, 3, 1), np.float32)
    weights = np.concatenate([weights[:, :3]] * 4)
    layer = ls.Convolution2d(
        ls.TensorInfo(image.shape), ls.TensorInfo(weights.shape, constant=True), stride_x=3, data_layout="NHWC"
    )
    expected = [[np.tensordot(weights, each[row : row + 3], 3) for row in range(3)] for each in image]
    np.testing.assert_allclose(ls.run(layer, [image, weights], backend)[0][:, :, 0], expected, rtol=1e-5)


@pytest.mark.parametrize("time_major", [False, True])
@pytest.mark.parametrize("clip", [0, 0.1])
def test_a_sequence_lstm_binds_its_weights(time_major, clip):
    layer = ls.UnidirectionalSequenceLstm.sample()
    sequence = layer.input.replace(shape=(10, 1, 32)) if time_major else layer.input
    layer = layer.replace(input=sequence, time_major=time_major, clipping_thres_cell=clip, output=None)
    (step,) = checked_layer(layer).steps
    assert step.inputs == ("input", "output_state_in", "cell_state_in")


def test_padding_normalisation_and_activation_join_a_convolution():
    builder, rng = ModelBuilder(), np.random.default_rng(0)

    def constant(*shape):
        return builder.constant("c", ls.TensorInfo(shape), rng.uniform(0.5, 1, shape).astype(np.float32))

    x = builder.input("x", ls.TensorInfo((1, 8, 8, 4)))
    x = builder.add(ls.Pad, x, pad_list=[(0, 0), (1, 1), (1, 1), (0, 0)])
    weights = builder.add(ls.ElementwiseUnary, constant(4, 3, 3, 4), operation="Sqrt")
    x = builder.add(ls.Convolution2d, x, weights, data_layout="NHWC")
    x = builder.add(ls.BatchNormalization, x, *[constant(4) for _ in range(4)], data_layout="NHWC")
    (step,) = checked(builder.finish([builder.add(ls.Activation, x, function="ReLu")])).steps
    assert [node.layer.kind for node in step.nodes] == ["Convolution2d", "Pad", "BatchNormalization", "Activation"]


def test_an_int8_model_is_converted_only_at_its_ends():
    steps = checked(ls.load(ls.sample_path("classifier_int8"))).steps
    assert [index for index, step in enumerate(steps) if not step.nodes] == [0, len(steps) - 1]


@pytest.mark.parametrize(
    ("pad_value", "is_output", "fused"), [(0, False, True), (1, False, False), (0, True, False)], ids=str
)
@pytest.mark.parametrize("layout", ["NHWC", "NCHW"])
def test_a_residual_takes_in_its_padding_if_that_is_zeros_which_nothing_else_needs(layout, pad_value, is_output, fused):
    net, order = Net(0), (0, 1, 2, 3) if layout == "NHWC" else (0, 3, 1, 2)
    image, filters, pads = (
        [sizes[axis] for axis in order] for sizes in [(2, 5, 6, 3), (8, 1, 1, 3), [(0, 0)] * 3 + [(1, 4)]]
    )
    x = net.builder.input("x", ls.TensorInfo(image))
    y = net.builder.add(ls.Convolution2d, x, net.constant(ls.TensorInfo(filters)), None, data_layout=layout)
    shortcut = net.builder.add(ls.Pad, x, pad_list=pads, pad_value=pad_value)
    total = net.builder.add(ls.ElementwiseBinary, shortcut, y, operation="Add")
    program = checked(net.builder.finish([total, shortcut][: 1 + is_output], "residual"))
    assert len([step for step in program.steps if step.nodes]) == (1 if fused else 2)


@pytest.mark.parametrize("seed", range(24))
def test_a_spelt_out_grouped_convolution_is_one_step(seed):
    net = Net(seed)
    net.layout = ls.DataLayout("NHWC")
    x = net.builder.input("x", net.info((2, 9, 8, 12)))
    program = checked(net.builder.finish([net.groups(x, evenly=True)]))
    assert len([step for step in program.steps if step.nodes]) == 1


def test_a_swish_joins_the_convolution_before_it():
    net = Net(0)
    net.dtype = ls.DataType("Float32")
    x = net.builder.input("x", net.info((1, 40, 40, 8)))
    y = net.builder.add(ls.Convolution2d, x, net.constant(net.info((8, 3, 3, 8))), None, data_layout="NHWC")
    gated = net.binary("Mul", y, net.add(ls.Activation, y, function="Sigmoid"))
    assert len(checked(net.builder.finish([gated])).steps) == 1
    assert len(checked(net.builder.finish([gated, y])).steps) == 2
