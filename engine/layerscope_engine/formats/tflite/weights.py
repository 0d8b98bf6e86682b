"""The values of a file's constants, read only when they are needed."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from layerscope_engine.base.errors import LayerscopeError, brief

from .records import STORAGE, Tensor


def values_of(tensor: Tensor) -> NDArray[Any]:
    """A constant's values in its shape: dense where the file is sparse, and int8 where it packs four bits."""
    if not tensor.buffer:
        if tensor.is_variable or not tensor.size:
            zero = tensor.quantization.zero_point[:1] if tensor.quantization else ()
            return np.full(np.abs(tensor.shape).astype(int), sum(zero)).astype(STORAGE[tensor.type])
        raise LayerscopeError(f"The file holds no values for tensor {brief(tensor.name)}, and nothing computes it.")
    data = tensor.buffer.read()
    if tensor.type == "INT4":
        pairs = np.frombuffer(data, np.int8)
        flat = np.stack([pairs << 4 >> 4, pairs >> 4], axis=1).ravel()
    elif tensor.type in STORAGE:
        stored = np.dtype(STORAGE[tensor.type])
        flat = np.frombuffer(data, stored, len(data) // stored.itemsize)
    else:
        raise LayerscopeError(f"Tensor {brief(tensor.name)} holds {tensor.type} values, which cannot be read.")
    if not tensor.sparsity:
        return flat[: tensor.size].reshape([abs(size) for size in tensor.shape])
    try:
        return _densified(flat, tensor.shape, tensor.sparsity)
    except (ValueError, IndexError, TypeError, ZeroDivisionError):
        raise LayerscopeError(f"The sparse layout of tensor {brief(tensor.name)} does not fit its values.") from None


def _densified(flat: NDArray[Any], shape: tuple[int, ...], sparsity: Mapping[str, Any]) -> NDArray[Any]:
    """Each level of the layout is dense or compressed by rows. Levels past the tensor's rank run inside blocks."""
    order, blocked, levels = list(sparsity["traversal_order"]), sparsity["block_map"], sparsity["dim_metadata"]
    blocks = [levels[order.index(len(shape) + n)]["dense_size"] for n in range(len(blocked))]
    sizes = [*shape, *blocks]
    for axis, block in zip(blocked, blocks, strict=True):
        sizes[axis] //= block
    positions = np.zeros(1, np.int64)
    for axis, level in zip(order, levels, strict=True):
        if level["format"] == "DENSE":
            positions = (positions[:, None] * sizes[axis] + np.arange(sizes[axis])).ravel()
        else:
            counts, indices = np.diff(level["array_segments"]["values"]), level["array_indices"]["values"]
            if counts.sum() != len(indices):
                raise ValueError
            positions = positions.repeat(counts) * sizes[axis] + np.array(indices, np.int64)
    dense = np.zeros(math.prod(sizes), flat.dtype)
    dense[positions] = flat
    inside = {axis: [len(shape) + n] for n, axis in enumerate(blocked)}
    axes = [order.index(part) for axis in range(len(shape)) for part in [axis, *inside.get(axis, [])]]
    return dense.reshape([sizes[axis] for axis in order]).transpose(axes).reshape(shape)


@dataclass(frozen=True, slots=True, eq=False)
class Stored:
    """A tensor's values, in the shape that a Model gives it."""

    tensor: Tensor
    shape: tuple[int, ...]

    def read(self) -> NDArray[Any]:
        return values_of(self.tensor).reshape(self.shape)
