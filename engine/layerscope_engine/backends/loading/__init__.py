"""The checks that Arm NN's core makes whatever the backend, and warnings about what it lets through."""

from ...layers import Layer
from ...tensors import MAX_ARMNN_RANK
from ..rules import CRASHES, Finding, Rule
from ..targets import Target

TOO_MANY_DIMENSIONS = Rule(
    "core.tensor.rank-above-five",
    must="A tensor can have at most 5 dimensions; Arm NN throws when it is given more.",
    got="The {subject} has {rank}: {shape}.",
    advice="Merge neighbouring dimensions with a reshape.",
    source="Tensor.cpp",
    effect=CRASHES,
)


def unrepresentable(layer: Layer) -> list[Finding]:
    """What makes Arm NN throw before any backend is asked."""
    return [
        TOO_MANY_DIMENSIONS(name, rank=tensor.rank, shape=tensor.shape)
        for name, tensor in layer.tensors.items()
        if tensor.rank > MAX_ARMNN_RANK
    ]


def failures(layer: Layer, backend: str, target: Target) -> list[Finding]:
    """Why a layer that the backend accepts fails shape validation or its workload's checks."""
    return []


def contradictions(layer: Layer, target: Target) -> list[Finding]:
    """Warnings for tensors that contradict each other."""
    return []
