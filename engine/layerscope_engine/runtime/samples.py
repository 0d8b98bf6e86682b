"""Seeded random values that are valid for the layers that read them."""

import math
import zlib
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from layerscope_engine import layers
from layerscope_engine.graph import Model, Node
from layerscope_engine.layers import Layer
from layerscope_engine.tensors import BOOL, TensorInfo

Array = NDArray[Any]

_PASS_ON = (layers.Reshape, layers.Cast, layers.Transpose, layers.Slice, layers.StridedSlice, layers.Concat)
_NEED_POSITIVE = {"Sqrt": "input", "Rsqrt": "input", "Log": "input", "Power": "input0", "Div": "input1"}


def stored_type(model: Model, name: str) -> np.dtype[Any]:
    """A value that no DataType describes keeps its source's type, if that is one of numpy's numbers."""
    foreign = np.sctypeDict.get(model.foreign_types.get(name, ""))
    return np.dtype(foreign if foreign and issubclass(foreign, np.number) else model.tensors[name].dtype.storage)


def _needs_positive(layer: Layer, slot: str) -> bool:
    function = getattr(layer.descriptor, "operation", None) or getattr(layer.descriptor, "function", "")
    return slot in ("var", "anchors") or _NEED_POSITIVE.get("Div" if layer.kind == "Division" else function) == slot


def _index_bounds(layer: Layer, slot: str) -> tuple[int, ...]:
    """The sizes that the values in this slot index, if they are indices."""
    if (
        slot == "input1"
        and isinstance(layer, layers.Gather)
        and -layer.input0.rank <= layer.descriptor.axis < layer.input0.rank
    ):
        return (layer.input0.shape[layer.descriptor.axis],)
    if slot == "input1" and isinstance(layer, layers.GatherNd) and layer.input1.rank:
        return layer.input0.shape[: layer.input1.shape[-1]]
    return ()


def _fan_in(layer: Layer, slot: str) -> int:
    """How many products of this slot's values are summed into one output."""
    return max(layer.macs // max(layer.results[-1].size, 1), 1) if slot.endswith("weights") else 1


class Sampler:
    """Each value depends only on the seed and its name."""

    def __init__(self, model: Model, seed: int = 0) -> None:
        self._model, self._seed = model, seed
        self._readers: dict[str, list[tuple[Node, str]]] = defaultdict(list)
        for node in model.nodes:
            for slot, name in zip(node.layer.source_names, node.inputs, strict=True):
                self._readers[name].append((node, slot))

    def _uses(self, name: str) -> Iterator[tuple[Layer, str]]:
        """The slots that read the value, or a copy of it."""
        waiting, seen = [name], {name}
        while waiting:
            for node, slot in self._readers[waiting.pop()]:
                yield node.layer, slot
                if isinstance(node.layer, _PASS_ON) and node.outputs[0] not in seen:
                    seen.add(node.outputs[0])
                    waiting.append(node.outputs[0])

    def __call__(self, name: str) -> Array:
        info, uses = self._model.tensors[name], list(self._uses(name))
        shape = tuple(map(abs, info.shape))
        rng = np.random.default_rng([self._seed, zlib.crc32(name.encode(errors="replace"))])
        values = _structural(info, uses, rng)
        if values is None and "mask" in name.casefold() and not (info.dtype.is_float or info.is_scaled):
            length = shape[-1] if shape else 1
            values = np.broadcast_to(np.arange(length) < 0.75 * length, shape or (1,))
        if values is None:
            values = _numbers(info, shape, uses, rng)
        return np.asarray(values, stored_type(self._model, name)).reshape(shape)


def _structural(info: TensorInfo, uses: list[tuple[Layer, str]], rng: np.random.Generator) -> Array | None:
    """Indices, axes or a shape, where that is what the value holds."""
    bounds = [found for layer, slot in uses if (found := _index_bounds(layer, slot))]
    if bounds:
        limits = np.resize(bounds[0], info.size) if len(bounds) == 1 else min(map(min, bounds))
        return rng.integers(0, np.maximum(limits, 1), info.size)
    for layer, slot in uses:
        if isinstance(layer, layers.ReverseV2) and slot == "input1":
            return np.resize(rng.permutation(layer.input0.rank), info.size)
        if isinstance(layer, layers.Fill):
            return np.resize(layer.output.shape, info.size)
    return None


def _numbers(
    info: TensorInfo, shape: tuple[int, ...], uses: list[tuple[Layer, str]], rng: np.random.Generator
) -> Array:
    positive = any(_needs_positive(layer, slot) for layer, slot in uses)
    if info.dtype.is_float:
        unit = rng.random(shape, np.float32)
        spread = 1 / math.sqrt(max((_fan_in(layer, slot) for layer, slot in uses), default=1))
        return unit + 0.5 if positive else (2 * unit - 1) * spread
    low, high = info.dtype.limits
    if info.dtype.is_quantised:
        low = min(max(info.offset + 1, low), high) if positive else low
    elif info.dtype is not BOOL:
        low, high = (-1000, 1000) if info.is_scaled else (int(positive), 9)
    return rng.integers(low, high, shape, np.dtype(info.dtype.storage), endpoint=True)
