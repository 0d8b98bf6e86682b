"""Dictionaries to FlatBuffers tables."""

import struct
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import flatbuffers

from layerscope_engine.base.errors import LayerscopeError, brief

from .buffers import KEPT_BYTES, Buffer
from .schema import CODES, NEWER, Field, Schema

Table = Mapping[str, Any]

_ALIGNMENT = 16
_LENGTH = struct.Struct("<I")


def _is_large(value: object) -> bool:
    return isinstance(value, Buffer) and value.size > KEPT_BYTES


def encode(schema: Schema, root: Table, identifier: bytes | None = None) -> bytes:
    """Encodes a file.

    Args:
        schema: The format.
        root: Its root table. A field that is None is left out, and a vector of numbers may be a Buffer.
        identifier: The four bytes that mark the format.
    """
    return b"".join(encode_in_pieces(schema, root, identifier))


def encode_in_pieces(schema: Schema, root: Table, identifier: bytes | None = None) -> Iterator[bytes | bytearray]:
    """As `encode`. The tables come first, and then each large Buffer, which is read only when its turn comes."""
    encoder = _Encoder(schema)
    encoder.builder.Finish(encoder.table(schema.root, root), identifier)
    tables = bytearray(encoder.builder.Output())
    end, lengths = len(tables), []
    for from_end, buffer, item_size in encoder.deferred:
        start, pointer = end + -(end + _LENGTH.size) % _ALIGNMENT, len(tables) - from_end
        _LENGTH.pack_into(tables, pointer, start - pointer)
        lengths.append(bytes(start - end) + _LENGTH.pack(buffer.size // item_size))
        end = start + _LENGTH.size + buffer.size
    yield tables
    for length, (_, buffer, _) in zip(lengths, encoder.deferred, strict=True):
        yield length
        yield buffer.read()


class _Encoder:
    def __init__(self, schema: Schema) -> None:
        self.schema, self.builder = schema, flatbuffers.Builder()
        self.deferred: list[tuple[int, Buffer, int]] = []
        """For each large Buffer: how far its pointer is from the end of the tables, itself, and the size of an item."""

    def table(self, name: str, table: Table) -> int:
        builder, layout, known = self.builder, self.schema.layout(name), self.schema.defaults(name)
        for key in table.keys() - known.keys():
            raise LayerscopeError(f"{name} has no field {brief(key)}. It has {', '.join(known)}.")
        given = [(field, table[field.name]) for field in layout if table.get(field.name) is not None]
        offsets = {f.name: self._child(f, value, table) for f, value in given if f.kind not in ("number", "struct")}
        builder.StartObject(layout[-1].slot + 1 if layout else 0)
        for field, value in given:
            if field.kind == "number":
                number = field.names.number(value) if field.names else value
                try:
                    getattr(builder, f"Prepend{field.of}Slot")(field.slot, number, field.default)
                except TypeError:
                    raise LayerscopeError(f"The {field.name} of {name} cannot hold {brief(number)}.") from None
            elif field.kind == "struct":
                for kind, number in reversed(list(zip(field.of.split(), value, strict=True))):
                    getattr(builder, f"Prepend{kind}")(number)
                builder.Slot(field.slot)
            else:
                builder.PrependUOffsetTRelativeSlot(field.slot, offsets[field.name], 0)
                if _is_large(value):
                    self.deferred.append((builder.Offset(), value, struct.calcsize(f"<{CODES[field.of]}")))
        return int(builder.EndObject())

    def _child(self, field: Field, value: Any, table: Table) -> int:
        builder = self.builder
        if field.kind == "string":
            return int(builder.CreateString(value))
        if field.kind == "table":
            return self.table(field.of, value)
        if field.kind == "union":
            member = table[f"{field.name}_type"]
            return self.table(field.of if member.startswith(NEWER) else member, value)
        if field.kind == "tables":
            return self._offsets([self.table(field.of, item) for item in value])
        code = CODES[field.of]
        if _is_large(value):
            value = ()  # It holds the place of the pointer.
        data = value.read() if isinstance(value, Buffer) else struct.pack(f"<{len(value)}{code}", *value)
        size = struct.calcsize(f"<{code}")
        builder.StartVector(size, len(data) // size, _ALIGNMENT if isinstance(value, Buffer) else size)
        builder.head -= len(data)
        builder.Bytes[builder.head : builder.head + len(data)] = data
        return int(builder.EndVector())

    def _offsets(self, items: Sequence[int]) -> int:
        self.builder.StartVector(4, len(items), 4)
        for item in reversed(items):
            self.builder.PrependUOffsetTRelative(item)
        return int(self.builder.EndVector())
