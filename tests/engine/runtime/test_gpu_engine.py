"""The GpuAcc engine without a GPU: its values with the CPU as the device, and its placement on a pretend one."""

import subprocess
import sys

import pytest
import torch

import layerscope as ls
from layerscope_engine.runtime.compiler import cuda
from layerscope_engine.runtime.execution import Prepared
from layerscope_engine.runtime.inputs import read_inputs
from layerscope_engine.runtime.plain import CPU, to_tensor
from layerscope_engine.runtime.program import RunOptions
from layerscope_engine.runtime.timing.cuda_timer import Timer
from tests.helpers.runtime.comparing import assert_agrees_with_plain_kernels
from tests.helpers.runtime.nets import drawn_layers, drawn_net, with_fallback
from tests.helpers.runtime.pretend_gpu import DEVICE, EVENT_MILLISECONDS, NAME, pretend_gpu


@pytest.fixture
def gpu():
    with pretend_gpu() as pretended:
        yield pretended


def drawn_models(nets):
    yield from ((drawn_net(seed), None) for seed in nets)
    yield from drawn_layers("gpu", 2, "GpuAcc")


def test_its_steps_give_the_plain_kernels_values(monkeypatch):
    monkeypatch.setattr(cuda, "gpu_of", lambda options: CPU)
    for model, inputs in drawn_models(range(300, 380)):
        assert_agrees_with_plain_kernels(cuda.compile_cuda(model, "GpuAcc", set(), RunOptions()), inputs)


def test_the_pretend_gpu_notices_mixed_devices_and_transfers(gpu):
    with torch.inference_mode(), pytest.raises(AssertionError, match="mixes devices"):
        torch.ones(2).to(DEVICE).index_select(0, torch.tensor([0]))
    assert gpu.waits == 1


def test_weights_are_resident_and_nothing_is_read_back(gpu):
    for number, (model, inputs) in enumerate(drawn_models(range(40))):
        prepared = Prepared(cuda.compile_cuda(model, "GpuAcc", set(), RunOptions(fp16=number % 2 == 1)))
        given = [to_tensor(values).to(DEVICE) for values in read_inputs(model, inputs, fill_seed=0).values()]
        prepared.execute(given)
        gpu.waits = 0
        for name, result in zip(model.outputs, prepared.execute(given), strict=True):
            info = model.tensors[name]
            assert (result.device, result.shape, result.dtype) == (
                DEVICE,
                info.shape,
                getattr(torch, info.dtype.storage),
            )
        checks_indices = isinstance(model.layers[0], ls.Gather | ls.GatherNd)
        assert checks_indices or not gpu.waits, model.layers


@pytest.mark.parametrize(
    ("dtype", "options", "computed_in"),
    [
        ("Float32", {}, "float32"), ("Float32", {"tf32": True}, "tf32"), ("Float32", {"fp16": True}, "float16"),
        ("Float16", {}, "float16"), ("QAsymmS8", {"tf32": True, "fp16": True}, "float32"),
    ],
)  # fmt: skip
def test_the_type_of_the_arithmetic_is_stated(gpu, dtype, options, computed_in):
    table = ls.profile(ls.Convolution2d.sample(dtype), "GpuAcc", budget=0, errors=False, **options).table
    (row,) = table[table.layer == "Convolution2d"].itertuples()
    assert (row.computed_in, "emulated" in row.note) == (computed_in, dtype == "QAsymmS8")


def test_pointwise_convolutions_use_the_int8_product(gpu):
    steps = ls.prepare(ls.sample_path("classifier_int8"), "GpuAcc").program.steps
    assert {step.nodes[0].name for step in steps if step.nodes and step.computed_in == "int8"} >= {"block2/expand"}


def test_tf32_is_off_during_a_step_and_the_setting_is_put_back():
    def settings():
        return torch.backends.cuda.matmul.fp32_precision, torch.backends.cudnn.conv.fp32_precision

    before = settings()
    assert cuda.with_precision(settings, "ieee")() == ("ieee", "ieee")
    assert settings() == before


def test_settings_that_were_inherited_still_follow_their_parent():
    """In a process of its own, since torch has no way back to its defaults."""
    script = """
import sys, torch
from layerscope_engine.runtime.compiler.cuda import with_precision
for precision in sys.argv[1:]:
    with_precision(lambda: None, precision)()
for precision in ("tf32", "ieee"):
    torch.backends.fp32_precision = precision
    print(torch.backends.cuda.matmul.fp32_precision, torch.backends.cudnn.conv.fp32_precision)
"""
    untouched, used = (subprocess.check_output([sys.executable, "-c", script, *use]) for use in ([], ["ieee", "tf32"]))
    assert used == untouched and used.split()[2] == b"ieee"


def test_each_live_timer_has_its_own_stream(gpu):
    first, second = (Timer([lambda: None], DEVICE) for _ in range(2))
    stream = first.stream
    assert second.stream is not stream
    del first
    assert Timer([lambda: None], DEVICE).stream is stream


def test_a_profile_times_transfers_apart_and_layers_by_graphs(gpu):
    profile = ls.profile(with_fallback(), "GpuAcc", budget=0)
    table = profile.table[profile.table.layer != "Convert"]
    assert table.layer.tolist() == [
        "Transfer",
        "Activation",
        "Transfer",
        "Pooling2d",
        "Transfer",
        "Pooling2d",
        "Transfer",
    ]
    assert table.engine.tolist() == ["GpuAcc"] * 3 + ["CpuRef"] + ["GpuAcc"] * 3
    assert (table.device == NAME).tolist() == (table.engine == "GpuAcc").tolist()
    assert profile.summary.transfer_ms[0] == pytest.approx(4 * EVENT_MILLISECONDS)
    assert table.median_ms.iloc[1] < EVENT_MILLISECONDS, "A graph holds several runs of a small layer."
    assert any("cost of launching" in note for note in profile.notes)
    assert NAME in profile.caption and profile.record.backends[0].peaks


def test_a_layer_that_waits_for_the_device_is_not_captured_and_says_so(gpu):
    layer = ls.Gather(ls.TensorInfo((5, 3)), ls.TensorInfo((2,), "Signed32"))
    table = ls.profile(layer, "GpuAcc", budget=0).table
    assert table.note[table.layer == "Gather"].tolist() == ["the time includes launching it"]


def test_what_does_not_fit_on_the_gpu_is_refused(gpu):
    torch.cuda.mem_get_info.return_value = (1024, 1 << 34)
    with pytest.raises(ls.LayerscopeError, match=r"needs about .* of GPU memory"):
        ls.run(ls.Convolution2d.sample(), backend="GpuAcc")


def test_without_a_gpu_a_run_says_so_and_a_profile_goes_on(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(ls.LayerscopeError, match="no GPU"):
        ls.run(ls.Softmax.sample(), backend="GpuAcc")
    profile = ls.profile(ls.Softmax.sample(), ["GpuAcc", "CpuRef"], budget=0)
    assert profile.table.backend.tolist() == ["CpuRef"] and "no GPU" in profile.notes[0]


def test_a_gpu_is_chosen_by_name(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    assert cuda.gpu_of(RunOptions(device=" CUDA:1 ")) == torch.device("cuda:1")
    with pytest.raises(ls.LayerscopeError, match="Unknown GPU 'cuda:2'"):
        cuda.gpu_of(RunOptions(device="cuda:2"))
