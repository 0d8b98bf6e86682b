"""FlatBuffers tables to dictionaries, with every offset and length checked before it is used."""

import os
import struct
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, TypeVar

from layerscope_engine.base.errors import LayerscopeError
from layerscope_engine.base.origin import Origin

from .buffers import KEPT_BYTES, Buffer
from .schema import CODES, NEWER, Field, Schema

T = TypeVar("T")

MAX_TABLES = 1_000_000
"""FlatBuffers' own verifier, and so LiteRT and Arm NN, stop at the same number."""
MAX_DECODED_BYTES = 64 << 20
"""Of names, shapes, scales and options. Weights are not decoded."""

_PAGE, _MOST_PAGES = 1 << 14, 32
_NUMBERS = {kind: struct.Struct(f"<{code}") for kind, code in CODES.items()}
_OFFSET, _BACK, _SHORT = _NUMBERS["Uint32"], _NUMBERS["Int32"], _NUMBERS["Uint16"]


class Damaged(LayerscopeError):
    """Says what is wrong with a file, as the end of a sentence."""


def item(items: Sequence[T], index: int, what: str) -> T:
    """Returns the item that a file refers to by its index."""
    if not 0 <= index < len(items):
        raise Damaged(f"it refers to {what} {index:,}, but has {len(items):,}")
    return items[index]


@contextmanager
def opened(file: Path, schema: Schema) -> Iterator["Decoder"]:
    """Opens a file for decoding. Damage that is found meanwhile ends in an error that names the file."""
    try:
        with file.open("rb") as stream:
            status = os.fstat(stream.fileno())
            yield Decoder(schema, stream, Origin(file.resolve(), status.st_size, status.st_mtime_ns))
    except Damaged as error:
        raise LayerscopeError(f"{file} is cut off or corrupt: {error}.") from None
    except OSError as error:
        raise LayerscopeError(f"{file} cannot be read: {error.strerror}.") from None


class Decoder:
    """Decodes a file's tables. A vector of bytes or weights is not read: it decodes to the `range` of its positions.

    The file is read a page at a time. A memory map would kill the process if the model were exported again meanwhile.
    """

    def __init__(self, schema: Schema, stream: BinaryIO, origin: Origin) -> None:
        self.schema, self.stream, self.origin = schema, stream, origin
        self.size = size = origin.size
        self.newer: set[str] = set()
        self._tables = min(MAX_TABLES, size)
        self._bytes = min(MAX_DECODED_BYTES, 16 * size)
        self._pages: dict[int, bytes] = {}
        self._present: dict[tuple[str, int], list[tuple[Field, int]]] = {}

    def root(self) -> dict[str, Any]:
        try:
            return self._table(self.schema.root, self._follow(0))
        except struct.error:
            raise self._past_the_end() from None

    def within(self, start: int, size: int) -> range:
        if start < 0 or start + size > self.size:
            raise self._past_the_end()
        return range(start, start + size)

    def copy(self, stretch: range) -> bytes:
        self._spend(0, len(stretch))
        number, at = divmod(stretch.start, _PAGE)
        if at + len(stretch) <= _PAGE:
            data = self._page(number)[at : at + len(stretch)]
        else:
            self.stream.seek(stretch.start)
            data = self.stream.read(len(stretch))
        if len(data) < len(stretch):
            raise self._past_the_end()
        return data

    def buffer(self, stretch: range, *, outside: bool = False) -> Buffer:
        held = self.copy(stretch) if len(stretch) <= KEPT_BYTES else self.origin
        return Buffer(held, len(stretch), stretch.start, outside)

    def _page(self, number: int) -> bytes:
        """Returns a page with the start of the next, so that no number is cut in two."""
        if number not in self._pages:
            if len(self._pages) == _MOST_PAGES:
                self._pages.clear()
            self.stream.seek(number * _PAGE)
            self._pages[number] = self.stream.read(_PAGE + 8)
        return self._pages[number]

    def _number(self, kind: struct.Struct, at: int) -> Any:
        if at < 0:
            raise self._past_the_end()
        return kind.unpack_from(self._pages.get(at // _PAGE) or self._page(at // _PAGE), at % _PAGE)[0]

    def _past_the_end(self) -> Damaged:
        return Damaged(f"it refers to data beyond its {self.size:,} bytes. Download or export it again")

    def _spend(self, tables: int, size: int) -> None:
        self._tables -= tables
        self._bytes -= size
        if self._tables < 0 or self._bytes < 0:
            raise Damaged("it describes more tensors and operators than it can hold, or than layerscope reads")

    def _follow(self, at: int) -> int:
        offset: int = self._number(_OFFSET, at)
        return at + offset

    def _fields(self, table: str, vtable: int) -> list[tuple[Field, int]]:
        """The fields that a table holds, with their offsets in it."""
        count = max(self._number(_SHORT, vtable) // 2 - 2, 0)
        offsets = struct.unpack(f"<{count}H", self.copy(self.within(vtable + 4, 2 * count)))
        fields = self.schema.layout(table)
        if any(offsets[fields[-1].slot + 1 if fields else 0 :]):
            self.newer.add(table)
        return [(field, offsets[field.slot]) for field in fields if field.slot < count and offsets[field.slot]]

    def _table(self, table: str, start: int) -> dict[str, Any]:
        key = table, start - self._number(_BACK, start)
        if key not in self._present:
            self._present[key] = self._fields(*key)
        values = dict(self.schema.defaults(table))
        for field, offset in self._present[key]:
            if field.kind == "number":
                number = self._number(_NUMBERS[field.of], start + offset)
                values[field.name] = field.names.name(number) if field.names else number
            elif field.kind == "union":
                member = values[f"{field.name}_type"]
                values[field.name] = self._union(table, field, member, self._follow(start + offset))
            elif field.kind == "struct":
                stretch = self.within(start + offset, struct.calcsize(field.struct_format))
                values[field.name] = struct.unpack(field.struct_format, self.copy(stretch))
            elif field.kind == "table":
                values[field.name] = self._table(field.of, self._follow(start + offset))
            else:
                values[field.name] = self._vector(field, self._follow(start + offset))
        return values

    def _union(self, owner: str, field: Field, table: str, start: int) -> dict[str, Any] | None:
        if table.startswith(NEWER):
            self.newer.add(owner)
            return self._table(field.of, start) if field.of else None
        if table == "NONE":
            return None
        values = self._table(table, start)
        for inner in self.schema.layout(table):
            if inner.kind == "numbers" and isinstance(values[inner.name], range):
                values[inner.name] = tuple(self.copy(values[inner.name]))
        return values

    def _vector(self, field: Field, start: int) -> Any:
        count, first = self._number(_OFFSET, start), start + 4
        if field.kind == "string":
            return self.copy(self.within(first, count)).decode(errors="replace")
        if field.kind == "tables":
            positions = self.within(first, 4 * count)[::4]
            self._spend(count, 0)
            return tuple([self._table(field.of, self._follow(at)) for at in positions])
        stretch = self.within(first, count * _NUMBERS[field.of].size)
        if field.kind == "weights" or field.of == "Uint8":
            return stretch
        return struct.unpack(f"<{count}{CODES[field.of]}", self.copy(stretch))
