"""The layout of a format's tables, from a JSON file that a tool generates.

The file gives each enumeration's values, and each table's fields as rows in the order of `Field`.
"""

import functools
import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

CODES = {
    "Bool": "?", "Int8": "b", "Uint8": "B", "Int16": "h", "Uint16": "H", "Int32": "i", "Uint32": "I", "Int64": "q",
    "Uint64": "Q", "Float32": "f",
}  # fmt: skip
"""The `struct` code of each of FlatBuffers' number types."""
NEWER = "NEWER_"
"""Starts the name of an enumeration's value that the schema lacks."""


class Enumeration:
    """The names of an enumeration's values. A value from a newer schema is named like `NEWER_210`."""

    def __init__(self, numbers: dict[str, int]) -> None:
        self.numbers = numbers
        self._names = {value: key for key, value in numbers.items()}

    def name(self, number: int) -> str:
        return self._names.get(number) or f"{NEWER}{number}"

    def number(self, name: str) -> int:
        return self.numbers[name] if name in self.numbers else int(name.removeprefix(NEWER))


@dataclass(frozen=True, slots=True)
class Field:
    """A field of a table."""

    name: str
    slot: int
    kind: Literal["number", "numbers", "weights", "struct", "string", "table", "tables", "union"]
    """`weights` are numbers that stay in the file. A `struct` is a tuple of numbers within the table."""
    of: str
    """The type of the numbers, or the name of the table.

    A struct has a type for each number. A union may name a table that all its members, even newer ones, start as.
    """
    default: Any = None
    names: Enumeration | None = None
    """The enumeration that names its values, if any."""

    @property
    def struct_format(self) -> str:
        return "<" + "".join(CODES[kind] for kind in self.of.split())


class Schema:
    """A format's tables. Their file is read when it is first needed.

    Args:
        file: The JSON file.
        root: The name of the table that a file starts from.
        absent: What a vector or a string that a file leaves out reads as, by `Field.kind`. Any other reads as None.
    """

    def __init__(self, file: Path, root: str, absent: Mapping[str, Any] | None = None) -> None:
        self.file, self.root = file, root
        self._absent = absent or {}
        self.enumeration = functools.cache(self._enumeration)
        self.layout = functools.cache(self._layout)
        self.defaults = functools.cache(self._defaults)

    @functools.cached_property
    def facts(self) -> Any:
        return json.loads(self.file.read_bytes())

    def _enumeration(self, name: str) -> Enumeration:
        return Enumeration(self.facts["enumerations"][name])

    def _field(self, row: list[Any]) -> Field:
        match row:
            case [name, slot, kind, of, default, names]:
                return Field(name, slot, kind, of, default, self.enumeration(names))
        return Field(*row)

    def _layout(self, table: str) -> tuple[Field, ...]:
        """Returns a table's fields, in slot order."""
        return tuple(map(self._field, self.facts["tables"][table]))

    def _defaults(self, table: str) -> Mapping[str, Any]:
        """Returns what each field reads as where a file leaves it out. The table "" has no fields."""
        if not table:
            return {}
        return {
            field.name: field.names.name(field.default) if field.names else self._absent.get(field.kind, field.default)
            for field in self.layout(table)
        }
