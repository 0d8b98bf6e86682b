"""Constants that a fix makes of the original's. They are worked out only when they are read."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from layerscope_engine.base.errors import LayerscopeError
from layerscope_engine.graph import Weights
from layerscope_engine.tensors import TensorInfo

Array = NDArray[Any]


@dataclass(frozen=True, slots=True)
class Given:
    """Stands for the values of one of the original layer's sources."""

    name: str

    def read(self) -> Array:
        raise LayerscopeError(f"This fix transforms the layer's {self.name}, so it needs their values.")


@dataclass(frozen=True, slots=True, eq=False)
class Derived:
    """`function(source's values, *arguments)`."""

    source: Weights
    function: Callable[..., Array]
    arguments: tuple[Any, ...]

    def read(self) -> Array:
        return np.array(self.function(self.source.read(), *self.arguments), order="C")


def bound(weights: Weights, given: Mapping[str, Weights]) -> Weights:
    """The weights with the values that they stand for filled in."""
    if isinstance(weights, Derived):
        return replace(weights, source=bound(weights.source, given))
    return given.get(weights.name, weights) if isinstance(weights, Given) else weights


def root(weights: Weights) -> Weights:
    """What the weights are derived from in the end."""
    return root(weights.source) if isinstance(weights, Derived) else weights


def is_scaled(info: TensorInfo) -> bool:
    """Whether stored values differ from real ones. A wide integer with a scale is a bias."""
    return info.dtype.is_quantised or (not info.dtype.is_float and (bool(info.scales) or info.scale not in (0, 1)))


def _scales(info: TensorInfo) -> Array:
    along = [-1 if axis == info.quantization_dim else 1 for axis in range(info.rank)]
    return np.reshape(info.scales or info.scale, along)


def encoded(real: Array, info: TensorInfo) -> Array:
    """Real values as `info` stores them."""
    if is_scaled(info):
        real = np.clip(np.rint(real / _scales(info)) + info.offset, *info.dtype.limits)
    return np.asarray(real).astype(info.dtype.storage)


def recoded(stored: Array, old: TensorInfo, new: TensorInfo) -> Array:
    return encoded((stored.astype(float) - old.offset) * _scales(old) if is_scaled(old) else stored, new)


def cut(values: Array, axis: int, start: int, stop: int) -> Array:
    return values.take(range(start, stop), axis)


def spread(values: Array, dilations: Sequence[int], zero: int) -> Array:
    """A kernel with zeros between its taps along its first axes."""
    sides = [(size - 1) * dilation + 1 for size, dilation in zip(values.shape, dilations, strict=False)]
    wide = np.full((*sides, *values.shape[len(sides) :]), zero, values.dtype)
    wide[tuple(slice(None, None, dilation) for dilation in dilations)] = values
    return wide
