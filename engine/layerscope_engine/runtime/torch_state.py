"""Keeps the caller's torch settings, such as autocast, from changing what the engine computes."""

import contextlib
from collections.abc import Iterator
from typing import Any

import torch

_BACKENDS: Any = torch.backends
CUDA_PRECISION = (_BACKENDS, _BACKENDS.cudnn, _BACKENDS.cuda.matmul, _BACKENDS.cudnn.conv, _BACKENDS.cudnn.rnn)
"""What has an `fp32_precision` that CUDA's kernels follow, each after its parent."""
_CPU_PRECISION = (_BACKENDS, _BACKENDS.mkldnn.matmul, _BACKENDS.mkldnn.conv, _BACKENDS.mkldnn.rnn)


@contextlib.contextmanager
def float32_precision(settings: tuple[Any, ...], precision: str) -> Iterator[None]:
    """Sets how exactly torch multiplies float32 values. The settings are global, so they are put back.

    A setting that the user has not made follows its parent's, and reads as that: writing it back would pin it. So they
    are visited from the root down, and only one that still differs, and hence was made on purpose, is touched.
    """
    changed = []
    try:
        for setting in settings:
            if (before := setting.fp32_precision) != precision:
                changed.append((setting, before))
                setting.fp32_precision = precision
        yield
    finally:
        for setting, before in reversed(changed):
            setting.fp32_precision = before


@contextlib.contextmanager
def default_settings() -> Iterator[None]:
    """No autocast, full float32 on the CPU, and new tensors in float32 on the CPU, as in a fresh process."""
    with contextlib.ExitStack() as stack:
        for device in ("cpu", "cuda"):
            if torch.is_autocast_enabled(device):
                stack.enter_context(torch.autocast(device, enabled=False))
        if any(setting.fp32_precision not in ("none", "ieee") for setting in _CPU_PRECISION):
            stack.enter_context(float32_precision(_CPU_PRECISION, "ieee"))
        if (dtype := torch.get_default_dtype()) is not torch.float32:
            torch.set_default_dtype(torch.float32)
            stack.callback(torch.set_default_dtype, dtype)
        if torch.get_default_device().type != "cpu":
            stack.enter_context(torch.device("cpu"))
        yield
