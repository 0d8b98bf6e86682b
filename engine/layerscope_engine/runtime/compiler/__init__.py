"""The CpuAcc engine, and the compiler that it shares with the GpuAcc engine."""

import functools
from collections.abc import Set

import torch

from layerscope_engine.graph import Model, Node

from ..plain import CPU
from ..program import Program, RunOptions
from .machine import Machine
from .steps import compile_for

__all__ = ["compile_tuned"]


def compile_tuned(model: Model, refused: Set[Node], options: RunOptions) -> Program:
    """The model on the CpuAcc engine, but for the `refused` nodes. All `options` are CUDA's, so none applies."""
    _keep_freed_memory()
    return compile_for(Machine("CpuAcc", CPU, for_cpu=True), model, refused)


@functools.cache
def _keep_freed_memory() -> None:
    """Stops glibc from handing each layer's output back to the system, to be faulted in again page by page.

    It does that for blocks larger than the largest that it has seen freed, up to 32 MiB.
    """
    torch.empty(31 << 20, dtype=torch.uint8)
