"""The layout of every table in a .tflite file. One description drives both the decoder and the encoder.

The facts are in schema.json, which `python -m tools.tflite_schema` writes from LiteRT's schema. It gives each
enumeration's values, each operator's options table, and each table's fields as rows in the order of `Field`.
"""

import functools
import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

TABLE_FILE = Path(__file__).with_name("schema.json")
IDENTIFIER = b"TFL3"
VERSION = 3

CODES = {
    "Bool": "?", "Int8": "b", "Uint8": "B", "Int16": "h", "Uint16": "H", "Int32": "i", "Uint32": "I", "Int64": "q",
    "Uint64": "Q", "Float32": "f",
}  # fmt: skip
"""The `struct` code of each of FlatBuffers' number types."""
SCALES_IN_TENSORS = ("BlockwiseQuantization", "MultiAxisQuantization")
"""The kinds of quantisation whose `scales` and `zero_points` are the indices of other tensors."""


@functools.cache
def _facts() -> Any:
    return json.loads(TABLE_FILE.read_bytes())


class Enumeration:
    """The names of an enumeration's values. A value from a newer schema is named like `NEWER_210`."""

    def __init__(self, name: str) -> None:
        self.numbers: dict[str, int] = _facts()["enumerations"][name]
        self._names = {value: key for key, value in self.numbers.items()}

    def name(self, number: int) -> str:
        return self._names.get(number) or f"NEWER_{number}"

    def number(self, name: str) -> int:
        return self.numbers[name] if name in self.numbers else int(name.removeprefix("NEWER_"))


enumeration = functools.cache(Enumeration)


@dataclass(frozen=True, slots=True)
class Field:
    """A field of a table."""

    name: str
    slot: int
    kind: Literal["number", "numbers", "string", "table", "tables", "union"]
    of: str
    """The type of the numbers, or the name of the table."""
    default: Any = None
    names: Enumeration | None = None
    """The enumeration that names its values, if any."""


def _field(row: list[Any]) -> Field:
    match row:
        case [name, slot, kind, of, default, names]:
            return Field(name, slot, kind, of, default, enumeration(names))
    return Field(*row)


@functools.cache
def layout(table: str) -> tuple[Field, ...]:
    """Returns a table's fields, in slot order."""
    return tuple(map(_field, _facts()["tables"][table]))


@functools.cache
def defaults(table: str) -> Mapping[str, Any]:
    """Returns what each field reads as where a file leaves it out. The table "" has no fields."""
    if not table:
        return {}
    empty = {"numbers": (), "tables": (), "string": ""}
    return {
        field.name: field.names.name(field.default) if field.names else empty.get(field.kind, field.default)
        for field in layout(table)
    }


def options_table(operator: str) -> str:
    """Returns the name of the table that holds an operator's options, or "" where it has none."""
    table: str = _facts()["options"].get(operator, "")
    return table
