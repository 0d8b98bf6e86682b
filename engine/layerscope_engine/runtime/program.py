"""A Program: a model compiled for one backend, as steps that can be run together or timed one by one."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from layerscope_engine.base.errors import LayerscopeError
from layerscope_engine.graph import Model, Node
from layerscope_engine.support import Backend

REFERENCE = "CpuRef"
"""The backend that the engine falls back to, for every layer that another refuses."""
TRANSFER = "transfer"
"""The `computed_in` of a step that moves a value between the host and a CUDA device."""


@dataclass(frozen=True, slots=True)
class RunOptions:
    """The options of the CUDA engine."""

    fp16: bool = False
    """Compute Float32 layers in Float16 on CUDA."""
    tf32: bool = False
    """Compute Float32 convolutions and matrix products in TF32."""
    device: str | None = None
    """The torch device, such as "cuda:1"."""

    def check_suits(self, backends: Sequence[Backend]) -> None:
        """Refuses an option that none of these backends would heed."""
        given = [name for name in ("fp16", "tf32", "device") if getattr(self, name)]
        if given and not any(backend.engine == "cuda" for backend in backends):
            names = " or ".join(backend.name for backend in backends)
            raise LayerscopeError(f"Only GpuAcc has this option, not {names}.", given[0])


@dataclass(frozen=True, slots=True)
class Step:
    """One call in a program: a layer, several fused layers, a conversion or a transfer."""

    nodes: tuple[Node, ...]
    """The layers that it computes: the main one first, then any that are fused into it."""
    function: Callable[..., Tensor | Sequence[Tensor]] | None
    """From `inputs` to `outputs`; weights are bound. It leaves its inputs unchanged. None where there is no kernel."""
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    engine: str
    """The backend whose engine runs it: CpuRef for a layer that the chosen backend refuses."""
    computed_in: str
    """The type of the arithmetic, such as "float32" or "int8"; "copy" where values are only moved."""
    stored: Callable[[Tensor], Tensor] | None = None
    """Turns an output into the model's own stored type and shape, where the engine holds it in another form."""
    is_reference: bool = False
    """Whether the reference engine runs it: one layer's plain kernel, on the host."""

    def adopted_by(self, backend: str) -> "Step":
        """Returns a plain step as one of the named backend's own."""
        return replace(self, engine=backend, is_reference=False)


@dataclass(frozen=True, slots=True)
class Program:
    """A model compiled for one backend."""

    model: Model
    backend: str
    device: torch.device
    steps: tuple[Step, ...]
    """In running order. One without nodes only converts or transfers a value."""
    constants: Mapping[str, Tensor]
    """Values that are ready before the first step: weights, and what was folded from them."""
    inputs: tuple[str, ...]
    """The values that take the model's inputs: tensors in stored types, on `device`."""
    outputs: tuple[str, ...]
    """The values that hold the model's outputs, in stored types."""

    def part(self, start: int, stop: int) -> "Program":
        """The steps from `start` up to `stop`, from the values that they read to those that are needed after them."""
        steps = self.steps[start:stop]
        made = [name for step in steps for name in step.outputs]
        known = {*made, *self.constants}
        inputs = dict.fromkeys(name for step in steps for name in step.inputs if name not in known)
        needed = {*self.outputs, *(name for step in self.steps[stop:] for name in step.inputs)}
        return replace(self, steps=steps, inputs=tuple(inputs), outputs=tuple(name for name in made if name in needed))
