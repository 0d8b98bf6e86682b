"""A vector of weights, which stays in its file until it is needed."""

from dataclasses import dataclass, field

import numpy as np

from layerscope_engine.base.origin import Origin
from layerscope_engine.graph import Weights

KEPT_BYTES = 512
"""Buffers up to this size hold shapes and axes. They are copied, so that checking never returns to the file."""


@dataclass(frozen=True, slots=True, eq=False)
class Buffer:
    """Bytes in memory, a stretch of a file, or weights that are yet to be worked out.

    Tensors that share a buffer hold the same object.
    """

    held: bytes | Origin | Weights = field(repr=False)
    size: int
    offset: int = 0
    outside: bool = False
    """Whether the file keeps it after the flatbuffer, as models over 2 GB must."""

    @classmethod
    def of(cls, data: bytes) -> "Buffer":
        return cls(data, len(data))

    @classmethod
    def holding(cls, weights: Weights, size: int) -> "Buffer":
        """Returns the buffer of a constant of `size` bytes. A large one's values are only read when it is."""
        return cls(weights, size) if size > KEPT_BYTES else cls.of(weights.read().tobytes())

    def read(self) -> bytearray:
        if isinstance(self.held, bytes):
            return bytearray(self.held)
        if not isinstance(self.held, Origin):
            return bytearray(np.ascontiguousarray(self.held.read()).data.cast("B"))
        data = bytearray(self.size)
        with self.held.open() as stream:
            stream.seek(self.offset)
            stream.readinto(data)  # type: ignore[attr-defined]
        return data
