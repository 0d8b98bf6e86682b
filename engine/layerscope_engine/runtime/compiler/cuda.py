"""The CUDA engine: the compiler's steps on a GPU. GpuAcc runs on it."""

from collections.abc import Sequence, Set
from dataclasses import replace

import torch
from torch import Tensor

from layerscope_engine.base.errors import LayerscopeError, words
from layerscope_engine.graph import Model, Node

from ..kernels import Kernel
from ..memory import check_fits
from ..program import Program, RunOptions, Step
from ..torch_state import CUDA_PRECISION, float32_precision
from .machine import Machine
from .steps import compile_for

__all__ = ["compile_cuda", "gpu_of", "with_precision"]


def gpu_of(options: RunOptions) -> torch.device:
    """Returns the GPU that the options name, or raises if torch has no such device."""
    if not torch.cuda.is_available():
        raise LayerscopeError("GpuAcc runs on CUDA, and there is no GPU here that torch can use.")
    names = ["cuda", *(f"cuda:{index}" for index in range(torch.cuda.device_count()))]
    return torch.device(words("GPU", names)[str(options.device or "cuda")])


def compile_cuda(model: Model, backend: str, refused: Set[Node], options: RunOptions) -> Program:
    """Compiles a model for a GPU, and puts its weights there.

    Args:
        model: What to compile.
        backend: The name that labels the steps.
        refused: The nodes that run on the host, between transfer steps.
        options: The device and the precision.
    """
    device = gpu_of(options)
    check_fits(model, device)
    machine = Machine(backend, device, False, torch.float16 if options.fp16 else torch.float32, half=torch.float16)
    program = compile_for(machine, model, refused)
    return replace(program, steps=tuple(_in_stated_precision(step, options) for step in program.steps))


def _in_stated_precision(step: Step, options: RunOptions) -> Step:
    """cuDNN rounds float32 to TF32 unless it is told not to. Emulated 8-bit layers need all of float32 in any case."""
    if step.function is None or step.is_reference or step.computed_in != "float32":
        return step
    layer = step.nodes[0].layer
    if layer.family not in ("weighted", "recurrent"):
        return step
    if options.tf32 and layer.family == "weighted" and layer.results[0].dtype.is_float:
        return replace(step, function=with_precision(step.function, "tf32"), computed_in="tf32")
    return replace(step, function=with_precision(step.function, "ieee"))


def with_precision(function: Kernel, precision: str) -> Kernel:
    """The function with CUDA's float32 precision set to "ieee" or "tf32" for each call."""

    def call(*inputs: Tensor) -> Tensor | Sequence[Tensor]:
        with float32_precision(CUDA_PRECISION, precision):
            return function(*inputs)

    return call
