"""torch's operators on quantised tensors, made to take and give the engine's uint8 ones without a copy.

They are much the quickest way to 8-bit sums, products and small convolutions. But torch has deprecated quantised
tensors, so each use has a slower kernel behind it, for a torch on which `is_available` is false.
"""

import contextlib
import functools
import threading
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor

from layerscope_engine.tensors import Shape

from .filters import Filter
from .machine import Stage
from .operators import MISSING, bound, boxed, has_onednn

Encoding = tuple[float, int]
"""A scale and a zero point."""
Binary = Callable[[Tensor, Tensor], Tensor]

_UNSCALED: Encoding = 1.0, 0
_ENGINE_LOCK = threading.Lock()
_NO_BYTES: Any = torch.empty(0, dtype=torch.uint8, device="cpu")
"""Its `set_` takes another tensor's memory whatever that one's type, which torch's annotations leave out."""
_AWAY_FROM_ZERO = 1 - 2**-21
"""torch rounds a half to the even number. With its scale times this, a result's halves go where CpuRef sends them."""


def _viewer(encoding: Encoding, shape: Shape, order: Shape | None = None) -> Stage:
    """Returns what views uint8 values as a quantised tensor of that shape, whose axes are then put in that order."""
    scale, zero = encoding
    empty: Any = torch._empty_affine_quantized((0,), scale=scale, zero_point=zero, dtype=torch.quint8)
    layout = torch.empty(shape, device="meta").permute(order or tuple(range(len(shape))))
    sizes, strides = tuple(layout.shape), layout.stride()
    return lambda values: empty.detach().set_(values.contiguous(), 0, sizes, strides)


@contextlib.contextmanager
def _packing_for_onednn() -> Iterator[None]:
    """The engine is a setting of the whole process. Only packing reads it, so it is put back at once."""
    with _ENGINE_LOCK:
        before, torch.backends.quantized.engine = torch.backends.quantized.engine, "onednn"
        try:
            yield
        finally:
            torch.backends.quantized.engine = before


def convolution(filter: Filter, scales: Tensor) -> Stage:
    """Returns a kernel for the int32 sums times `scales`, plus the bias, rounded and saturated.

    It keeps oneDNN's primitive from its first call, for as long as torch has the same number of threads.
    """
    zeros = torch.zeros(len(scales), dtype=torch.int64)
    weights = torch._make_per_channel_quantized_tensor(
        filter.weights.to(torch.int8).contiguous(), scales.double(), zeros, 0
    )
    with _packing_for_onednn():
        packed = torch.ops.quantized.conv2d_prepack(weights, filter.bias.contiguous(), *filter.window)
    view, shape = _viewer(_UNSCALED, filter.image, (0, 3, 1, 2)), filter.result
    convolve = bound(torch.ops.quantized.conv2d.new, packed, *_UNSCALED)
    return lambda image: _NO_BYTES.detach().set_(convolve(view(image)).permute(0, 2, 3, 1), 0, shape)


def can_saturate(operation: str, encodings: tuple[Encoding, Encoding, Encoding]) -> bool:
    """Says whether every result fits an int32 before it is saturated. `binary` gets a larger one wrong."""
    (first, _), (second, _), (scale, _) = encodings
    largest = 255 * (first + second) if operation == "Add" else 255**2 * first * second
    return largest / scale < 2**30


def binary(operation: str, shapes: tuple[Shape, Shape], encodings: tuple[Encoding, Encoding, Encoding]) -> Binary:
    """Returns a kernel for "Add" or "Mul". The result has the first operand's shape, and the last of the encodings."""
    (first, second), shape, (scale, zero) = map(_viewer, encodings, shapes), shapes[0], encodings[2]
    result = _viewer((scale * _AWAY_FROM_ZERO, zero), shape)
    operator = boxed(torch.ops.quantized.add.out if operation == "Add" else torch.ops.quantized.mul.out)

    def combine(x: Tensor, y: Tensor) -> Tensor:
        values: Tensor = _NO_BYTES.new_empty(shape)
        operator(first(x), second(y), result(values))
        return values

    return combine


def is_available() -> bool:
    """Says whether this torch has the operators, and whether they are right for every byte."""
    return has_onednn() and _probe()


@functools.cache
def _probe() -> bool:
    steps = torch.arange(256, dtype=torch.uint8).reshape(1, 4, 4, 16)
    shapes, unchanged = (steps.shape, steps.shape), Filter(steps.shape, torch.eye(16)[..., None, None], torch.zeros(16))
    try:
        with warnings.catch_warnings(action="ignore"):  # torch tells of the deprecation once, for the first tensor.
            results = [
                binary("Add", shapes, (_UNSCALED, _UNSCALED, (2, 0)))(steps, steps),
                binary("Mul", shapes, (_UNSCALED, (1, 100), (100, 0)))(steps, torch.full_like(steps, 200)),
                convolution(unchanged, torch.ones(16))(steps),
            ]
    except MISSING:
        return False
    return all(map(steps.equal, results))
