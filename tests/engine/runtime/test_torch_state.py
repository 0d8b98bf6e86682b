"""The engine neither follows nor disturbs what the user has set up in torch."""

import contextlib
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

import layerscope as ls

MODEL = ls.sample_path("classifier_float")


@contextlib.contextmanager
def doubles():
    torch.set_default_dtype(torch.float64)
    try:
        yield
        assert torch.get_default_dtype() is torch.float64
    finally:
        torch.set_default_dtype(torch.float32)


@pytest.mark.parametrize("backend", ["CpuRef", "CpuAcc"])
@pytest.mark.parametrize("setting", [lambda: torch.autocast("cpu"), doubles, lambda: torch.device("meta")])
def test_values_are_the_same_under_the_users_settings(backend, setting):
    expected = ls.run(MODEL, backend=backend)
    with setting():
        got, profile = ls.run(MODEL, backend=backend), ls.profile(MODEL, backend, budget=0)
    np.testing.assert_array_equal(got, expected)
    assert profile.table.error.max() < 1e-4


def test_profiles_in_two_threads_both_finish():
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(lambda _: ls.profile(MODEL, "CpuAcc", budget=0, progress=False).summary, range(2))
    assert first.peak_bytes[0] == second.peak_bytes[0] > 0


def test_the_users_own_profiler_goes_on():
    with torch.profiler.profile() as session:
        assert ls.profile(ls.Softmax.sample(), "CpuAcc", budget=0).summary.peak_bytes[0] > 0
        torch.ones(3).erfinv()
    assert "aten::erfinv" in {event.name for event in session.events()}
