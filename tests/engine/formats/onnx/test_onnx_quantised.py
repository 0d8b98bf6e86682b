"""Quantised graphs give quantised layers, and ONNX Runtime's values to within a step."""

import numpy as np
import pytest

import layerscope as ls
from tests.helpers.onnx.graphs import Net, assert_matches

MS = {"domain": "com.microsoft"}


def rounded(n, x, scale, zero):
    return n.DequantizeLinear(n.QuantizeLinear(x, scale, zero), scale, zero)


def stored(n, *shape, dtype=np.int8):
    return n.rng.integers(max(np.iinfo(dtype).min, -127), 127, shape).astype(dtype)


@pytest.mark.parametrize("zero", [np.int8(-3), np.uint8(125)])
def test_pairs_become_quantised_layers(zero, tmp_path):
    n, scales = Net(), np.float32([0.004, 0.002, 0.003])
    x = rounded(n, n.x(1, 3, 8, 8), 0.01, zero)
    weights = n.DequantizeLinear(stored(n, 3, 3, 3, 3), scales, np.zeros(3, np.int8), axis=0)
    bias = n.DequantizeLinear(stored(n, 3, dtype=np.int32), scales * np.float32(0.01), axis=0)
    y = rounded(n, n.Relu(n.Conv(x, weights, bias, pads=[1] * 4)), 0.02, zero)
    y = rounded(n, n.MaxPool(rounded(n, n.Add(x, y), 0.03, zero), kernel_shape=[2, 2], strides=[2, 2]), 0.03, zero)
    y = rounded(n, n.Gemm(n.Flatten(y), rounded(n, n.w(5, 48), 0.008, np.int8(0)), transB=1), 0.2, zero)
    model = assert_matches(n.save(y, tmp_path), n.feed, tolerance=0.21)
    kinds = "Quantize Convolution2d Activation ElementwiseBinary Pooling2d Reshape FullyConnected Dequantize"
    assert [layer.kind for layer in model.layers] == kinds.split()
    assert all(layer.results[0].dtype.is_quantised for layer in model.layers[:-1])
    assert model.layers[1].weights.scales == pytest.approx(scales)
    # A FullyConnected takes no signed weights with an unsigned input.
    assert ls.plan(model, route="backends").runs == (zero.dtype == np.int8)
    assert not ls.plan(model).loads


def test_quantised_operators(tmp_path):
    n, zero = Net(), np.uint8(120)
    x, rows = n.given(stored(n, 1, 2, 5, 5, dtype=np.uint8)), n.given(stored(n, 3, 4, dtype=np.uint8))
    image, matrix, out = (x, 0.02, np.uint8(60)), (rows, 0.02, np.uint8(60)), (0.05, zero)
    weights, columns = stored(n, 3, 2, 3, 3), stored(n, 4, 2)
    outputs = [
        n.QLinearConv(*image, weights, 0.005, np.int8(0), *out, stored(n, 3, dtype=np.int32), pads=[1] * 4),
        n.QLinearMatMul(*matrix, columns, 0.01, np.int8(2), *out),
        n.QGemm(*matrix, columns, 0.01, np.int8(0), stored(n, 2, dtype=np.int32), *out, **MS),
        n.QLinearAdd(*image, *image, *out, **MS),
        n.QLinearSigmoid(*image, *out, **MS),
        n.QLinearGlobalAveragePool(*image, *out, channels_last=1, **MS),
        n.QLinearConcat(*out, *image, x, 0.01, zero, axis=1, **MS),
        n.QLinearSoftmax(*matrix, 1 / 256, np.uint8(0), opset=13, axis=-1, **MS),
    ]
    outputs.append(n.Concat(outputs[3], outputs[4], x, axis=0))
    assert_matches(n.save([n.Cast(y, to=1) for y in outputs], tmp_path), n.feed, tolerance=1)


def test_dynamic_and_blocked_quantisation(tmp_path):
    n = Net(21)
    rows, scale, zero = n.DynamicQuantizeLinear(n.x(3, 4), outputs=3)
    image = n.given(stored(n, 1, 2, 4, 4, dtype=np.uint8))
    outputs = [
        n.Mul(n.Cast(n.MatMulInteger(rows, stored(n, 4, 2), zero, np.int8([1, -1])), to=1), scale),
        n.ConvInteger(image, stored(n, 3, 2, 2, 2, dtype=np.uint8), np.uint8(7), pads=[1] * 4),
        n.DequantizeLinear(n.given(stored(n, 2, 4)), n.random(2, 2), stored(n, 2, 2), axis=1, block_size=2),
        rounded(n, n.x(2, 3), [0.1, 0.01, 0.001], np.uint8([1, 20, 128])),
        rounded(n, n.x(6), 1e-5, np.uint16(30000)),
    ]
    assert_matches(n.save(outputs, tmp_path), n.feed)
