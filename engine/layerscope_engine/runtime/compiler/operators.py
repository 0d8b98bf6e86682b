"""Calls the operators of torch's x86 backend, which a given build may lack."""

import functools
import platform
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from .machine import Stage

MISSING = (AttributeError, RuntimeError, TypeError)
"""What a build raises that lacks an operator, cannot run it, or has it with other parameters."""
STOPS_AT_AVX2 = torch.backends.cpu.get_cpu_capability() == "AVX2"


def has_onednn() -> bool:
    """Says whether oneDNN is on, and the CPU is x86. On others, these operators may run slow reference code."""
    is_on = torch.backends.mkldnn.is_available() and torch.backends.mkldnn.enabled
    return bool(is_on) and platform.machine().casefold() in ("x86_64", "amd64")


def boxed(overload: Any) -> Callable[..., Tensor]:
    """Returns the operator as a function that does not search its arguments for tensor subclasses."""
    return functools.partial(torch._C._dispatch_call_boxed, overload._handle)


def bound(overload: Any, *rest: object) -> Stage:
    """Returns the operator with all but its first argument fixed.

    A boxed call is hidden from torch's function modes. So it is made only outside them: a profile counts memory in one.
    """
    call, is_watched = boxed(overload), torch._C._is_torch_function_mode_enabled
    return lambda values: overload(values, *rest) if is_watched() else call(values, *rest)
