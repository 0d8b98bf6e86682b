"""What each value of a model should be: as CpuRef computes it, and as it would be if nothing were rounded."""

import math
from collections import ChainMap
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import torch
from torch import Tensor

from layerscope_engine import layers
from layerscope_engine.graph import Model, Node
from layerscope_engine.layers.recurrent import Gated
from layerscope_engine.tensors import BF16, F16, F32, TensorInfo

from .kernels import bound_kernel
from .kernels.storage import dequantise, listed, quantise
from .plain import KERNEL_ERRORS, to_tensor
from .samples import Sampler

_READ_STORED_VALUES = (layers.Cast, layers.StandIn, Gated)


def is_rounded(info: TensorInfo) -> bool:
    return info.is_scaled or info.dtype is F16 or info.dtype is BF16


def _real(stored: Tensor, info: TensorInfo) -> Tensor:
    return dequantise(stored, info) if is_rounded(info) else stored


def _within_range(values: Tensor, info: TensorInfo) -> Tensor:
    """Saturation stays: a quantised model often has its ReLUs only in the ranges of its tensors."""
    if not info.dtype.is_quantised or info.scales:
        return values
    low, high = ((limit - info.offset) * info.scale for limit in info.dtype.limits)
    return values.clamp(low, high)


def _stored_results(node: Node, sources: Sequence[Tensor]) -> Sequence[Tensor] | None:
    function = bound_kernel(node)
    try:
        return function and listed(function(*sources))
    except KERNEL_ERRORS:  # The profile skips this layer too, and says why.
        return None


def _unrounded_results(node: Node, sources: Sequence[Tensor]) -> Sequence[Tensor] | None:
    layer = node.layer
    if isinstance(layer, _READ_STORED_VALUES):
        stored = [quantise(x, info) if is_rounded(info) else x for x, info in zip(sources, layer.sources, strict=True)]
        results = _stored_results(node, stored)
        return results and list(map(_real, results, layer.results))
    twin = layer.map_tensors(lambda info: info.with_dtype(F32) if is_rounded(info) else info)
    if isinstance(layer, layers.Pad) and layer.output.dtype.is_quantised:
        twin = twin.replace(pad_value=(layer.descriptor.pad_value - layer.output.offset) * layer.output.scale)
    results = _stored_results(replace(node, layer=twin), sources)
    return results and list(map(_within_range, results, layer.results))


def distance(values: Tensor, right: Tensor) -> float | None:
    """The norm of the difference over that of `right`, where that is finite. None where there is no such number."""
    if values.numel() != right.numel():
        return None
    wide = torch.complex128 if right.is_complex() else torch.float64
    finite = right.isfinite().flatten()
    values, right = values.flatten()[finite].to(wide), right.flatten()[finite].to(wide)
    gap = float(torch.linalg.vector_norm(values - right))
    relative = gap and gap / float(torch.linalg.vector_norm(right) or torch.linalg.vector_norm(values))
    return relative if math.isfinite(relative) else None


class Errors(NamedTuple):
    """Of one value, named as in a LayerRecord."""

    error: float | None
    own_error: float | None
    quantisation_error: float | None


class Reference:
    """Holds every value of one run, twice for a model that rounds."""

    def __init__(self, model: Model, inputs: Mapping[str, Tensor], sample: Sampler, tick: Callable[[], None]) -> None:
        self._infos, self._places = model.tensors, {node: place for place, node in enumerate(model.nodes)}
        self._stored = {**inputs, **{name: to_tensor(weights.read()) for name, weights in model.constants.items()}}
        rounds = any(map(is_rounded, model.tensors.values()))
        self._unrounded = {name: _real(x, self._infos[name]) for name, x in self._stored.items()} if rounds else None
        for node in model.nodes:
            stored = _stored_results(node, [self._stored[name] for name in node.inputs])
            stored = stored or [to_tensor(sample(name)) for name in node.outputs]
            self._stored.update(zip(node.outputs, stored, strict=True))
            if self._unrounded is not None:
                real = _unrounded_results(node, [self._unrounded[name] for name in node.inputs])
                self._unrounded.update(zip(node.outputs, real or map(_real, stored, node.layer.results), strict=True))
            tick()

    @staticmethod
    def needed_bytes(model: Model) -> int:
        return sum(2 * info.nbytes + 4 * info.size for info in model.tensors.values())

    def errors(self, name: str, nodes: Sequence[Node], made: dict[str, Tensor]) -> Errors:
        """Of a value that an engine computed in one step from these nodes. `made` has all its values so far."""
        info, alone = self._infos[name], ChainMap[str, Tensor]({}, made, self._stored)
        for node in sorted(nodes, key=self._places.__getitem__):
            results = _stored_results(node, [alone[source] for source in node.inputs])
            alone.update(zip(node.outputs, results or (), strict=False))
        values = _real(made[name], info)
        return Errors(
            distance(values, _real(self._stored[name], info)),
            distance(values, _real(alone[name], info)) if name in alone.maps[0] else None,
            None if self._unrounded is None else distance(values, self._unrounded[name]),
        )
