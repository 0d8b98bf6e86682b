"""Stored values and the real numbers that they stand for, and the wrappers that convert around a kernel."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from layerscope_engine.layers import Layer
from layerscope_engine.tensors import BF16, BOOL, S32, S64, DataType, TensorInfo, same_encoding

from .registry import Kernel

TORCH_TYPES: dict[DataType, torch.dtype] = {dtype: getattr(torch, dtype.storage) for dtype in DataType}
INTEGERS = frozenset({S32, S64})

_BELOW_HALF = 0.49999997  # Adding a whole half would carry the largest float32 below 0.5 up to 1.


def listed(results: Tensor | Sequence[Tensor]) -> Sequence[Tensor]:
    return (results,) if isinstance(results, Tensor) else results


def rounded(values: Tensor) -> Tensor:
    """To the nearest whole number, with halves away from zero as in C. torch.round sends them to the even one."""
    return values.sign().mul_(_BELOW_HALF).add_(values).trunc_()


@functools.lru_cache(maxsize=4096)
def _on_device(scales: tuple[float, ...], device: torch.device) -> Tensor:
    return torch.tensor(scales, dtype=torch.float32, device=device)


def _scale(info: TensorInfo, values: Tensor) -> Tensor | float:
    if info.quantization_dim is None:
        return info.scale
    after = max(values.dim() - 1 - info.quantization_dim, 0)
    return _on_device(info.scales, values.device).reshape(-1, *[1] * after)


def dequantise(stored: Tensor, info: TensorInfo) -> Tensor:
    """The real values, in float32."""
    if not info.is_scaled:
        return stored.to(torch.float32)
    return stored.to(torch.float32, copy=True).sub_(info.offset).mul_(_scale(info, stored))


def quantise(values: Tensor, info: TensorInfo) -> Tensor:
    """Real values as `info` stores them. Quantised types round, plain integers drop the fraction; both saturate."""
    if info.is_scaled:
        values = rounded(values / _scale(info, values)).nan_to_num_(0).add_(info.offset).clamp_(*info.dtype.limits)
    elif info.dtype in INTEGERS and values.is_floating_point():
        low, high = info.dtype.limits
        values = values.double().nan_to_num(0).clamp(low, math.nextafter(high + 1, 0))
    elif info.dtype is BF16:
        values = values.to(torch.bfloat16)
    return values.to(TORCH_TYPES[info.dtype])


def requantise(stored: Tensor, source: TensorInfo, result: TensorInfo) -> Tensor:
    return stored if same_encoding(source, result) else quantise(dequantise(stored, source), result)


def shaped(values: Tensor, info: TensorInfo) -> Tensor:
    """The values laid out in memory in the declared shape."""
    return (values.reshape(info.shape) if info.is_static else values).contiguous()


def computes_in_integers(layer: Layer) -> bool:
    """Whether all sources are plain integers or Booleans, which a detour through float32 could change."""
    return all((info.dtype in INTEGERS or info.dtype is BOOL) and not info.is_scaled for info in layer.sources)


def _wrapped(function: Kernel, read: Callable[[Layer, Sequence[Tensor]], Sequence[Tensor]]) -> Kernel:
    @functools.wraps(function)
    def on_stored(layer: Layer, /, *sources: Tensor, **options: Any) -> list[Tensor]:
        results = listed(function(layer, *read(layer, sources), **options))
        return [quantise(shaped(values, info), info) for values, info in zip(results, layer.results, strict=True)]

    return on_stored


def _real(layer: Layer, sources: Sequence[Tensor]) -> list[Tensor]:
    return [dequantise(stored, info) for stored, info in zip(sources, layer.sources, strict=True)]


def in_float(function: Kernel) -> Kernel:
    """Makes a kernel of a function from real float32 values to real values."""
    return _wrapped(function, _real)


def in_float_or_integers(function: Kernel) -> Kernel:
    """As `in_float`, but where all sources are plain integers the function gets them as they are."""
    return _wrapped(function, lambda layer, sources: sources if computes_in_integers(layer) else _real(layer, sources))


def copying(function: Kernel) -> Kernel:
    """Makes a kernel of a function that moves stored values, whatever the output's quantisation says."""

    @functools.wraps(function)
    def on_stored(layer: Layer, /, *sources: Tensor) -> list[Tensor]:
        results = zip(listed(function(layer, *sources)), layer.results, strict=True)
        return [shaped(values, info).to(TORCH_TYPES[info.dtype]) for values, info in results]

    return on_stored


def moving(function: Kernel) -> Kernel:
    """Makes a kernel of a function that moves its first source's values. They keep their real meaning."""
    copy = copying(function)
    convert = _wrapped(function, lambda layer, sources: [dequantise(sources[0], layer.sources[0]), *sources[1:]])

    @functools.wraps(function)
    def on_stored(layer: Layer, /, *sources: Tensor) -> Tensor | Sequence[Tensor]:
        same = all(same_encoding(layer.sources[0], info) for info in layer.results)
        return (copy if same else convert)(layer, *sources)

    return on_stored
