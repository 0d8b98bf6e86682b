"""What a backend answers. The built-in three and a user's own all derive from this."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal

from layerscope_engine.layers import Layer

from .rules import Finding
from .targets import Target


class Backend:
    name: str
    capabilities: Mapping[str, bool] = {}
    cache_files: int = 0
    engine: Literal["plain", "cpu", "cuda"] = "plain"
    """What runs its layers on this host: the plain kernels, or the compiler for the CPU or for CUDA."""
    kernels: Mapping[type[Layer] | str, Callable[..., Any]] = {}
    """Optional, by layer type: `kernel(layer, *sources)`, from torch tensors in stored types to the outputs."""

    def capabilities_on(self, target: Target) -> Mapping[str, bool]:
        return self.capabilities

    def check(self, layer: Layer, target: Target) -> Sequence[Finding]:
        """Everything that the support check objects to. The first finding's effect decides the status."""
        raise NotImplementedError

    def check_load(self, layer: Layer, target: Target) -> Sequence[Finding]:
        """Why an accepted layer then fails in Optimize(), LoadNetwork() or its first run."""
        return ()

    def check_values(self, layer: Layer, target: Target) -> Sequence[Finding]:
        """Why an accepted layer computes something else than it says, and warnings about it that change no value."""
        return ()

    def __repr__(self) -> str:
        return f"<backend {self.name}>"
