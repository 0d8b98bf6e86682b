"""The CpuAcc engine's 8-bit kernels: their exactness, and what they leave of torch's state."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import numpy as np
import pytest
import torch
import torch.nn.functional as F

import layerscope as ls
from layerscope_engine.runtime.compiler import onednn
from layerscope_engine.runtime.compiler.filters import Filter
from layerscope_engine.runtime.compiler.wide_weights import narrowed
from layerscope_engine.runtime.inputs import read_inputs
from layerscope_engine.runtime.timing.host import using_threads
from tests.helpers.runtime.comparing import assert_agrees_with_plain_kernels
from tests.helpers.runtime.nets import layer_model


def bell_shaped(shape, spread, largest, seed=0):
    """Whole numbers as trained weights are: most are small."""
    weights = np.random.default_rng(seed).normal(0, spread, shape).round().clip(-largest, largest)
    return torch.from_numpy(weights).float()


@pytest.mark.parametrize("limit", [64, 128])
@pytest.mark.parametrize("channels", [1, 3, 6, 16, 33, 64, 130, 256])
def test_narrowed_weights_give_the_same_sums_and_cannot_saturate(channels, limit):
    for seed, (spread, largest) in enumerate([(15, 127), (28, 127), (40, 127), (200, 127), (35, 255), (200, 255)]):
        filter = Filter((1, 3, 4, channels), bell_shaped((80, channels, 1, 1), spread, largest, seed), torch.zeros(80))
        stored = torch.from_numpy(np.random.default_rng(seed).integers(0, 256, 1 + 12 * channels, np.uint8))
        image = stored[1:].view(filter.image)  # At an odd address.
        copy, narrow = narrowed(filter, limit)
        wide, weights = copy(image) if copy else image, narrow.weights.flatten(1).long()
        assert wide.shape == narrow.image
        assert torch.equal(wide.long() @ weights.T, image.long() @ filter.weights.flatten(1).long().T)
        assert -128 <= weights.min() <= weights.max() <= 127
        pairs = F.pad(weights, (0, weights.shape[1] % 2)).unflatten(1, (-1, 2))
        assert max(pairs.clamp(min=0).sum(2).max(), -pairs.clamp(max=0).sum(2).min()) <= 2 * limit


def test_without_vnni_usual_weights_need_a_copy_of_only_every_other_channel():
    filter = Filter((1, 8, 8, 64), bell_shaped((256, 64, 1, 1), 35, 127), torch.zeros(256))
    assert narrowed(filter, 64)[1].image[3] == 96


@pytest.mark.parametrize("size", [1, 3])
@pytest.mark.parametrize("spread", [28, 40])
def test_usual_weights_are_exact_on_the_largest_inputs(size, spread):
    stored = bell_shaped((96, size, size, 128), spread, 127).to(torch.int8).numpy()
    image = ls.TensorInfo((1, 12, 12, 128), "QAsymmU8", 1)
    weights = ls.TensorInfo(stored.shape, "QAsymmU8", 1, 128, constant=True)
    output = ls.TensorInfo(None, "QAsymmU8", 80 * spread * size, 128)
    layer = ls.Convolution2d(image, weights, output=output, data_layout="NHWC")
    model, inputs = layer_model(
        layer, {"input": np.full(image.shape, 255, np.uint8), "weights": stored.view("B") ^ 128}
    )
    assert_agrees_with_plain_kernels(ls.prepare(model, "CpuAcc").program, inputs)


@pytest.mark.parametrize("operation", ["Add", "Mul"])
@pytest.mark.parametrize("dtype", ["QAsymmU8", "QAsymmS8"])
def test_every_pair_of_bytes_combines_as_on_cpuref(operation, dtype):
    """Half of the sums are rounding ties."""
    low = ls.DataType(dtype).limits[0]
    info = ls.TensorInfo((256, 256), dtype, 0.5, low)
    result = ls.TensorInfo(None, dtype, 1 if operation == "Add" else 64, low + 3)
    layer = ls.ElementwiseBinary(info, info, output=result, operation=operation)
    inputs = list((np.indices(info.shape) + low).astype(info.dtype.storage))
    np.testing.assert_array_equal(ls.run(layer, inputs, "CpuAcc"), ls.run(layer, inputs, "CpuRef"))


@pytest.mark.parametrize("operation", ["Add", "Mul"])
@pytest.mark.parametrize("scale", [1e-4, 1e-12])
def test_a_result_far_outside_its_range_saturates(operation, scale):
    first, second = (ls.TensorInfo((3, 331), "QAsymmU8", *encoding) for encoding in [(0.5, 120), (0.0371, 7)])
    layer = ls.ElementwiseBinary(first, second, output=first.replace(scale=scale), operation=operation)
    (tuned,), (plain,) = (ls.run(layer, backend=backend) for backend in ("CpuAcc", "CpuRef"))
    np.testing.assert_allclose(tuned.astype(int), plain, atol=1)


def test_a_prepared_model_serves_any_threads():
    model = ls.load(ls.sample_path("classifier_int8"))
    prepared, inputs = ls.prepare(model, "CpuAcc"), [read_inputs(model, None, fill_seed=seed) for seed in range(8)]
    with using_threads(1):
        expected = list(map(prepared, inputs))
    with using_threads(2):
        np.testing.assert_array_equal(list(map(prepared, inputs)), expected)
    with using_threads(1), ThreadPoolExecutor(4) as pool:
        np.testing.assert_array_equal(list(pool.map(prepared, inputs * 10)), expected * 10)


def test_a_run_warns_of_nothing_and_keeps_the_users_quantised_engine():
    code = """if True:
        import torch, layerscope as ls
        torch.backends.quantized.engine = "qnnpack"
        ls.run(ls.sample_path("classifier_int8"), backend="CpuAcc")
        assert torch.backends.quantized.engine == "qnnpack"
    """
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize("scale", [1e-12, 1e-42])
def test_a_filter_with_next_to_no_scale_gives_the_zero_point(scale):
    """Converters give a pruned filter such a scale. oneDNN keeps the reciprocals of scales."""
    weights = ls.TensorInfo((16, 3, 3, 8), "QSymmS8", scales=[scale, 0.002] * 8, quantization_dim=0, constant=True)
    image = ls.TensorInfo((1, 9, 9, 8), "QAsymmS8", 0.01, -3)
    layer = ls.Convolution2d(image, weights, output=image.replace(shape=None), data_layout="NHWC")
    (tuned,), (plain,) = (ls.run(layer, backend=backend) for backend in ("CpuAcc", "CpuRef"))
    assert (tuned[..., ::2] == -3).all()
    np.testing.assert_allclose(tuned.astype(int), plain, atol=1)


@pytest.mark.parametrize("offset", [0, -28])
@pytest.mark.parametrize(
    ("image", "weights", "strides"),
    [
        ((1, 7, 17, 1), (2, 2, 3, 1), (1, 1)),
        ((1, 9, 16, 1), (1, 3, 3, 1), (3, 1)),
        ((1, 8, 19, 1), (3, 3, 5, 1), (4, 2)),
        ((2, 6, 6, 3), (1, 1, 1, 3), (6, 3)),
        ((1, 7, 9, 1), (4, 1, 1, 1), (2, 2)),
    ],
)
def test_onednn_is_spared_the_shapes_that_it_gets_wrong(monkeypatch, image, weights, strides, offset):
    """One channel is wrong only with AVX-512, and a strided 1×1 only now and then, so the shapes are checked too."""
    kernel = mock.Mock(wraps=onednn.int8_kernel)
    onednn.exact_weight_limit(depthwise=False)  # Its probe is not to be seen.
    monkeypatch.setattr(onednn, "int8_kernel", kernel)
    layer = ls.Convolution2d(
        ls.TensorInfo(image, "QAsymmS8", 0.04), ls.TensorInfo(weights, "QAsymmS8", 0.004, offset, constant=True),
        output=ls.TensorInfo(None, "QAsymmS8", 0.03), stride_y=strides[0], stride_x=strides[1], data_layout="NHWC",
    )  # fmt: skip
    (tuned,), (plain,) = (ls.run(layer, backend=backend) for backend in ("CpuAcc", "CpuRef"))
    np.testing.assert_allclose(tuned.astype(int), plain, atol=1)
    assert kernel.called == bool(onednn.exact_weight_limit(depthwise=False))
    for (filter, _), _ in kernel.call_args_list:
        assert filter.image[3] > 1
        assert filter.weights.shape[2:] != (1, 1) or filter.strides == (1, 1)
