"""Fourier transforms, as products with a table of waves: a layer that every backend has."""

import functools

import numpy as np

from layerscope_engine.base.errors import ShapeError
from layerscope_engine.graph.ops import Inexpressible, Value
from layerscope_engine.graph.ops.movement import counting, cut, gather, reshape, swap, unsqueeze
from layerscope_engine.graph.ops.weighted import linear
from layerscope_engine.layers.shapes import axis_index, window_span
from layerscope_engine.tensors import TensorInfo
from layerscope_engine.tensors.quantisation import Array

from .table import Number, Operator, handles, number

_LONGEST = 2048


def _waves(*, samples: int, length: int, parts: int, bins: int, inverse: bool) -> Array:
    """From each sample's real and imaginary part to each bin's."""
    turns = np.outer(np.arange(samples), np.arange(bins)) % length / length
    waves = np.exp(2j * np.pi * turns) / length if inverse else np.exp(-2j * np.pi * turns)
    by_part = np.stack([waves, 1j * waves][:parts], 1)
    return np.stack([by_part.real, by_part.imag], -1)


def _transformed(x: Value, length: int, *, onesided: int, inverse: int = 0) -> Value:
    """Over [..., samples, 1 or 2 parts]."""
    if length < 1 or x.shape[-1] not in (1, 2):
        raise ShapeError("It needs a length of at least 1, and real or complex samples.")
    x = cut(x, {-2: slice(length)})
    (*outer, samples, parts), bins = x.shape, length // 2 + 1 if onesided else length
    make = functools.partial(_waves, samples=samples, length=length, parts=parts, bins=bins, inverse=bool(inverse))
    table = x.graph.folded(make, [], TensorInfo((samples * parts, bins * 2), x.dtype)) if length <= _LONGEST else None
    if table is None or (onesided and inverse):
        raise Inexpressible(f"It is a real inverse transform, or longer than {_LONGEST}.")
    return reshape(linear(reshape(x, (*outer, samples * parts)), table), (*outer, bins, 2))


@handles("DFT")
def fourier(
    x: Value, length: Number = None, axis: Number = None, *, op: Operator, inverse: int = 0, onesided: int = 0
) -> Value:
    along = axis_index(number(axis, 1 if op.opset < 20 else -2), x.rank)
    made = _transformed(swap(x, along, -2), number(length, x.shape[along]), onesided=onesided, inverse=inverse)
    return swap(made, along, -2)


@handles("STFT")
def short_time_fourier(
    x: Value, step: Value, window: Value | None = None, length: Number = None, *, onesided: int = 1
) -> Value:
    x = unsqueeze(x, [2]) if x.rank == 2 else x
    size, hop = number(length, window.size if window else x.shape[1]), number(step)
    count = window_span(x.shape[1], size, max(hop, 0), (0, 0)) // hop + 1
    at = counting(count * size).reshape(count, size)
    frames = gather(x, 1, at // size * hop + at % size)
    frames = frames * reshape(window, (size, 1)) if window else frames
    return _transformed(frames, size, onesided=onesided)
