"""Dictionaries to FlatBuffers tables."""

import struct
from collections.abc import Mapping, Sequence
from typing import Any

import flatbuffers

from layerscope_engine.base.errors import LayerscopeError, brief

from .buffers import Buffer
from .schema import CODES, NEWER, Field, Schema

Table = Mapping[str, Any]

_ALIGNMENT = 16


def encode(schema: Schema, root: Table, identifier: bytes | None = None) -> bytes:
    """Encodes a file.

    Args:
        schema: The format.
        root: Its root table. A field that is None is left out, and a vector of numbers may be a Buffer.
        identifier: The four bytes that mark the format.
    """
    return bytes(encode_in_place(schema, root, identifier))


def encode_in_place(schema: Schema, root: Table, identifier: bytes | None = None, room: int = 1024) -> memoryview:
    """As `encode`, without a copy of the result. With `room` for all its bytes, none is made on the way either."""
    encoder = _Encoder(schema, min(room, flatbuffers.Builder.MAX_BUFFER_SIZE))
    builder = encoder.builder
    builder.Finish(encoder.table(schema.root, root), identifier)
    return memoryview(builder.Bytes)[builder.Head() :]


class _Encoder:
    def __init__(self, schema: Schema, room: int) -> None:
        self.schema, self.builder = schema, flatbuffers.Builder(room)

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
                getattr(builder, f"Prepend{field.of}Slot")(field.slot, number, field.default)
            elif field.kind == "struct":
                for kind, number in reversed(list(zip(field.of.split(), value, strict=True))):
                    getattr(builder, f"Prepend{kind}")(number)
                builder.Slot(field.slot)
            else:
                builder.PrependUOffsetTRelativeSlot(field.slot, offsets[field.name], 0)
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
