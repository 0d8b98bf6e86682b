"""The GpuAcc engine on a real GPU."""

import numpy as np
import pytest
import torch

import layerscope as ls
from layerscope_engine.runtime.compiler.cuda import compile_cuda
from layerscope_engine.runtime.program import RunOptions
from layerscope_engine.runtime.timing.cuda_timer import Timer
from tests.helpers.runtime.comparing import assert_agrees_with_plain_kernels, assert_close
from tests.helpers.runtime.nets import drawn_layers, drawn_net, with_fallback
from tests.oracle.subjects.values import assert_gives_recorded_values, recorded

pytestmark = [pytest.mark.cuda, pytest.mark.skipif(not torch.cuda.is_available(), reason="torch finds no CUDA GPU")]

WIDE = ls.FullyConnected(ls.TensorInfo((256, 1024)), ls.TensorInfo((1024, 256), constant=True))


def test_values_equal_the_real_cpurefs():
    for case in recorded():
        if ls.support(ls.Layer.from_dict(case), "GpuAcc").status == "native":
            assert_gives_recorded_values(case, "GpuAcc")


@pytest.mark.parametrize("first", range(0, 200, 40))
def test_drawn_models_agree_with_the_plain_kernels(first):
    for seed in range(first, first + 40):
        assert_agrees_with_plain_kernels(compile_cuda(drawn_net(seed), "GpuAcc", set(), RunOptions()))


def test_drawn_layers_agree_with_the_plain_kernels():
    for model, inputs in drawn_layers("cuda", 5, "GpuAcc"):
        assert_agrees_with_plain_kernels(compile_cuda(model, "GpuAcc", set(), RunOptions()), inputs)


@pytest.mark.parametrize(("options", "tolerance"), [({}, 1e-5), ({"tf32": True}, 1e-2), ({"fp16": True}, 1e-2)])
def test_precision_is_lowered_only_where_asked(options, tolerance):
    assert_close(ls.run(WIDE, backend="GpuAcc", **options)[0], ls.run(WIDE)[0], tolerance=tolerance)


def test_a_fallback_crosses_to_the_host_and_back():
    assert_close(ls.run(with_fallback(), backend="GpuAcc")[0], ls.run(with_fallback())[0], steps=2)
    (result,) = ls.profile(with_fallback(), "GpuAcc", budget=0.2).record.backends
    assert [row.timing.runs > 0 for row in result.layers if row.layer == "Transfer"] == [True] * 4


def test_an_index_out_of_range_leaves_the_gpu_usable():
    layer = ls.Gather(ls.TensorInfo((3,)), ls.TensorInfo((1,), "Signed32"))
    with pytest.raises(ls.LayerscopeError, match="index 3"):
        ls.run(layer, [np.ones(3), [3]], "GpuAcc")
    assert ls.run(layer, [np.ones(3), [2]], "GpuAcc")[0].tolist() == [1]


def test_only_work_that_does_not_wait_is_captured():
    values = torch.ones(64, device="cuda")
    queued, waiting = (Timer([call], values.device) for call in (values.exp, lambda: values.sum().item()))
    assert (queued.graphed, waiting.graphed) == (True, False)
    assert queued() > 0 and waiting() > 0


def test_a_timer_outlives_another_that_used_cublas():
    matrix = torch.ones(64, 8192, device="cuda")
    result = torch.empty(64, 64, device="cuda")
    kept, dropped = (Timer([lambda: torch.mm(matrix, matrix.T, out=result)], matrix.device) for _ in range(2))
    del dropped
    torch.cuda.empty_cache()
    result.zero_()
    assert kept() > 0 and (result == 8192).all()


def test_a_sequence_lstm_is_one_captured_call():
    layer = ls.UnidirectionalSequenceLstm.sample()
    (result,) = ls.profile(layer, "GpuAcc", budget=0.1).record.backends
    (row,) = (row for row in result.layers if row.layer == layer.kind)
    assert row.error < 1e-5 and not row.note


def test_a_profile_names_the_gpu_and_measures_everything():
    record = ls.profile(WIDE, "GpuAcc", budget=0.2).record
    (result,) = record.backends
    (row,) = (row for row in result.layers if row.layer == "FullyConnected")
    assert result.device == torch.cuda.get_device_name() and "cuda" in record.host.versions
    assert row.timing.runs >= 3 and row.peak_bytes >= WIDE.output.nbytes and row.error < 1e-5 and not row.note
    assert result.peaks.flops["float32"] > 0
