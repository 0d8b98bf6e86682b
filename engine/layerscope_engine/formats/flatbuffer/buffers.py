"""A vector of weights, which stays in its file until it is needed."""

from dataclasses import dataclass, field

from layerscope_engine.base.origin import Origin


@dataclass(frozen=True, slots=True, eq=False)
class Buffer:
    """Bytes in memory, or a stretch of a file. Tensors that share a buffer hold the same object."""

    held: bytes | Origin = field(repr=False)
    size: int
    offset: int = 0
    outside: bool = False
    """Whether the file keeps it after the flatbuffer, as models over 2 GB must."""

    @classmethod
    def of(cls, data: bytes) -> "Buffer":
        return cls(data, len(data))

    def read(self) -> bytearray:
        if isinstance(self.held, bytes):
            return bytearray(self.held)
        data = bytearray(self.size)
        with self.held.open() as stream:
            stream.seek(self.offset)
            stream.readinto(data)  # type: ignore[attr-defined]
        return data
