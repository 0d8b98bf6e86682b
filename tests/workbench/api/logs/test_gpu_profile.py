"""The profile readers on what the real Arm NN printed for GpuAcc, with its OpenCL kernels' times."""

import gzip
import json
import re

import numpy as np
import pytest

import layerscope as ls
from layerscope.cli import main
from tests.oracle.subjects import gpu_profile

MODEL = ls.sample_path("fallback")
TEXT = gzip.decompress(gpu_profile.RECORDING.read_bytes()).decode()
RAW = r'": \{\s*"type": "Measurement",\s*"raw": (\[.*?\])'


@pytest.fixture
def log(tmp_path):
    (tmp_path / "gpu.log").write_text(TEXT)
    return tmp_path / "gpu.log"


def first_convolution(measurement):
    """The milliseconds of each of its measurements so named, by inference."""
    event = re.search(r"ClConvolution2dWorkload_Execute(_#\d+)", TEXT)[1]
    return np.array([json.loads(raw) for raw in re.findall(measurement + event + RAW, TEXT, re.DOTALL)]) / 1e3


def test_a_layer_takes_the_sum_of_its_kernels_and_only_its_first_run_prepares_weights(log):
    kernels = first_convolution(r'OpenClKernelTimer[^"]*')
    assert kernels.shape == (4, 4) and not kernels[:2, 1:].any()
    row = ls.read_armnn_profile(log).table.query("layer == 'Convolution2d'").iloc[0]
    first, *rest = kernels.sum(axis=0)
    assert (row.engine, row.first_ms, row.median_ms) == ("GpuAcc", pytest.approx(first), pytest.approx(np.median(rest)))
    assert "im2col3x3_nhwc" in row.kernel and "WS[" not in row.kernel


def test_without_kernel_times_a_layer_shows_its_wall_clock_and_the_profile_says_so(log):
    """Arm NN prints zeros unless the queue was made for profiling."""
    timers = r'("OpenClKernelTimer.*?"raw": )\[.*?\]'
    log.write_text(re.sub(timers, r"\1[0, 0, 0, 0]", TEXT, flags=re.DOTALL))
    profile = ls.read_armnn_profile(log)
    row = profile.table.query("layer == 'Convolution2d'").iloc[0]
    assert row.first_ms == pytest.approx(first_convolution("Wall clock time")[0, 0])
    assert "only the time to queue them" in str(profile)


def test_copies_of_constants_are_not_taken_for_inputs(log):
    copies = ls.read_armnn_profile(log).table.query("layer == 'Transfer'")
    assert copies.name.tolist() == ["input", *["between backends"] * 4, "output"]


def test_the_run_is_joined_to_its_plan(log, capsys):
    assert "every layer ran as planned" in ls.compare_with_device(MODEL, ls.read_armnn_profile(log)).headline
    main(["device", str(log), "--model", str(MODEL), "--times"])
    assert "the time of their OpenCL kernels" in capsys.readouterr().out
