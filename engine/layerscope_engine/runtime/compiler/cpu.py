"""The CPU engine: the compiler's steps on oneDNN. CpuAcc runs on it."""

import functools
from collections.abc import Set

import torch

from layerscope_engine.graph import Model, Node

from ..plain import CPU
from ..program import Program, RunOptions
from .machine import Machine
from .steps import compile_for

__all__ = ["compile_cpu"]


def compile_cpu(model: Model, backend: str, refused: Set[Node], options: RunOptions) -> Program:
    """Compiles a model for the host's CPU.

    Args:
        model: What to compile.
        backend: The name that labels the steps.
        refused: The nodes that keep their plain kernels.
        options: These are all CUDA's, so none applies.
    """
    _keep_freed_memory()
    return compile_for(Machine(backend, CPU, for_cpu=True), model, refused)


@functools.cache
def _keep_freed_memory() -> None:
    """Stops glibc from handing each layer's output back to the system, to be faulted in again page by page.

    It does that for blocks larger than the largest that it has seen freed, up to 32 MiB.
    """
    torch.empty(31 << 20, dtype=torch.uint8)
