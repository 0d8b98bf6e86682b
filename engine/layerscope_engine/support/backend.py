"""What a backend answers. The built-in three and a user's own all derive from this."""

import math
from collections.abc import Callable, Mapping, Sequence, Set
from enum import Enum, auto
from typing import Any, Literal, NamedTuple

from layerscope_engine.layers import Activation, ActivationDescriptor, Layer
from layerscope_engine.tensors import Shape, TensorInfo

from .rules import Finding
from .targets import Target


class Substitution(Enum):
    """A change that a backend makes to the layers that Optimize() gave it."""

    FUSE_ACTIVATION = auto()
    """An activation joins the layer before it, where `Backend.fuses_activation` agrees."""
    PERMUTE_DEPTHWISE_WEIGHTS = auto()
    CHAIN_REDUCE = auto()
    """A Reduce over several axes becomes one for each."""
    FOLD_PAD_INTO_POOLING = auto()
    DROP_RESHAPE = auto()
    """A Reshape's readers see its input in the new shape, unless `Backend.keeps_reshape_beside` one of them."""


class SubTensor(NamedTuple):
    """A tensor that is a window into a larger one's memory."""

    part: Shape
    whole: Shape

    def has_gaps(self, ignored: int = 0) -> bool:
        """Whether it is several stretches of memory, counting none of the gaps within the last `ignored` dimensions."""
        cut = [axis for axis, (n, m) in enumerate(zip(self.part, self.whole, strict=False)) if n != m]
        return any(axis < len(self.part) - ignored and math.prod(self.part[:axis]) > 1 for axis in cut)


SubTensors = Sequence[SubTensor]


class Backend:
    """A backend's support check, and what it does to a network. The defaults describe one that changes nothing."""

    name: str
    capabilities: Mapping[str, bool] = {}
    cache_files: int = 0
    engine: Literal["plain", "cpu", "cuda"] = "plain"
    """What runs its layers on this host: the plain kernels, or the compiler for the CPU or for CUDA."""
    kernels: Mapping[type[Layer] | str, Callable[..., Any]] = {}
    """Optional, by layer type: `kernel(layer, *sources)`, from torch tensors in stored types to the outputs."""

    is_built_in: bool = False
    """Whether it is one of Arm NN's own, which cannot be replaced or removed."""
    is_reference: bool = False
    """Whether it is written to be right, not fast."""
    substitutions: Sequence[Substitution] = ()
    """In the order in which it tries them on each layer."""
    has_sub_tensors: bool = False
    """Whether it joins and splits without copying, by making each part a window into the whole."""
    cuts_planes: bool = True
    """Whether a sub-tensor can be cut along one of the last two dimensions."""
    needs_padded_memory: Set[type[Layer]] = frozenset()
    """The layer types that keep it from using a sub-tensor that is cut along one of the last two dimensions."""

    def absence(self, target: Target) -> Finding | None:
        """Why the target does not have this backend, if it does not."""
        return None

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

    def check_widened(self, operands: Sequence[TensorInfo]) -> Sequence[Finding]:
        """Why a Float16 layer with these operands, which it accepted only when asked in Float32, fails to run."""
        return ()

    def check_sub_tensors(self, layer: Layer, read: SubTensors, written: SubTensors) -> Sequence[Finding]:
        """Why a layer fails to load, or computes something else, where it reads and writes these in place."""
        return ()

    def check_fused(self, layer: Layer, activation: ActivationDescriptor) -> Sequence[Finding]:
        """Why a layer fails to load, or computes something else, with the activation that was fused into it."""
        return ()

    def fuses_activation(self, layer: Layer, activation: Activation, target: Target) -> bool:
        """Whether the layer's kernel can apply the activation that follows it."""
        return False

    def keeps_reshape_beside(self, neighbour: Layer) -> bool:
        """Whether a Reshape that this layer feeds or reads has to stay."""
        return False

    def __repr__(self) -> str:
        return f"<backend {self.name}>"
