"""Lazy constants: values that are worked out from other constants only when they are read."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from layerscope_engine.base.errors import LayerscopeError
from layerscope_engine.tensors import TensorInfo
from layerscope_engine.tensors.quantisation import Array

from .constants import Weights


@dataclass(frozen=True, slots=True, eq=False)
class Derived:
    """`function(*the sources' values, *arguments)`, in the type and shape of `info`. The function must pickle."""

    function: Callable[..., Any]
    sources: tuple[Weights, ...]
    info: TensorInfo
    arguments: tuple[Any, ...] = ()
    steps: int = field(init=False)
    """How many functions a reading calls."""

    def __post_init__(self) -> None:
        earlier = sum(source.steps for source in self.sources if isinstance(source, Derived))
        object.__setattr__(self, "steps", earlier + 1)

    def read(self) -> Array:
        arrays = [source.read() for source in self.sources]
        with np.errstate(all="ignore"):
            values = np.asarray(self.function(*arrays, *self.arguments))
            return values.astype(self.info.dtype.storage, copy=False).reshape(self.info.shape)


@dataclass(frozen=True, slots=True)
class Given:
    """Stands for the values of an input, in a chain of layers that is not yet part of a model."""

    name: str

    def read(self) -> Array:
        raise LayerscopeError(f"This fix transforms the layer's {self.name}, so it needs their values.")


def bound(weights: Weights, given: Mapping[str, Weights]) -> Weights:
    """Returns the weights with the values that they stand for filled in."""
    if isinstance(weights, Given):
        return given.get(weights.name, weights)
    if isinstance(weights, Derived) and any(awaited(weights)):
        return replace(weights, sources=tuple(bound(source, given) for source in weights.sources))
    return weights


def awaited(weights: Weights) -> Iterator[str]:
    """Yields the name of each input whose values the weights still wait for."""
    if isinstance(weights, Given):
        yield weights.name
    elif isinstance(weights, Derived):
        for source in weights.sources:
            yield from awaited(source)
