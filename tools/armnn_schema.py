"""Writes formats/armnn/schema.json from Arm NN's schema: `python -m tools.armnn_schema PATH/ArmnnSchema.fbs`.

The schema is in src/armnnSerializer of Arm NN's source, which tests/oracle/setup unpacks.
"""

import json
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from layerscope_engine.formats.armnn.schema import SCHEMA

from .schema_tables import as_text

RELEASE = "23.08"

_NUMBERS = {
    "bool": "Bool", "byte": "Int8", "short": "Int16", "int": "Int32", "uint": "Uint32", "long": "Int64",
    "float": "Float32",
}  # fmt: skip
_COMMON_START = {"Layer": "NewerLayer"}
"""Every member of this union starts with its `base`, so the slots of a later release's layer can be read."""
_NEWER_LAYER = [["base", 0, "table", "LayerBase"]]

_DECLARATION = re.compile(r"\b(enum|union|struct|table)\s+(\w+)\s*(?::\s*(\w+))?\s*\{(.*?)\}", re.DOTALL)
_FIELD = re.compile(r"(\w+)\s*:\s*([\w\[\]]+)\s*(?:=\s*([^;\s]+))?\s*;")


def _snake_case(member: str) -> str:
    return re.sub(r"(?<=.)([A-Z])", r"_\1", member.removeprefix("m_")).lower()


class _Declarations:
    def __init__(self, text: str) -> None:
        found = _DECLARATION.findall(re.sub(r"//.*", "", text))
        self.kinds = {name: kind for kind, name, _, _ in found}
        self.widths = {name: width for _, name, width, _ in found}
        self.bodies = {name: body for _, name, _, body in found}

    def members(self, name: str) -> dict[str, int]:
        if self.kinds[name] == "union":
            return {member: n for n, member in enumerate(["NONE", *re.findall(r"\w+", self.bodies[name])])}
        return {member: int(number) for member, number in re.findall(r"(\w+)\s*=\s*(\d+)", self.bodies[name])}

    def rows(self, table: str) -> list[list[Any]]:
        fields = [row for field in _FIELD.findall(self.bodies[table]) for row in self._fields(table, *field)]
        return [[name, slot, *rest] for slot, (name, *rest) in enumerate(fields)]

    def _fields(self, table: str, member: str, written: str, default: str) -> Iterator[list[Any]]:
        """Yields a field's row without its slot. A union takes two."""
        name, of = _snake_case(member), written.strip("[]")
        kind = self.kinds.get(of)
        if written != of and kind:
            yield [name, "tables", of]
        elif written != of:
            yield [name, "weights" if table in self.members("ConstTensorData") else "numbers", _NUMBERS[of]]
        elif kind == "union":
            yield [f"{name}_type", "number", "Uint8", 0, of]
            yield [name, "union", _COMMON_START.get(of, "")]
        elif kind == "enum":
            yield [name, "number", _NUMBERS[self.widths[of]], self.members(of).get(default, 0), of]
        elif kind == "struct":
            yield [name, "struct", " ".join(_NUMBERS[part] for _, part, _ in _FIELD.findall(self.bodies[of]))]
        elif kind == "table":
            yield [name, "table", of]
        elif of == "string":
            yield [name, "string", ""]
        else:
            yield [name, "number", _NUMBERS[of], json.loads(default or ("false" if of == "bool" else "0"))]


def facts(text: str) -> dict[str, Any]:
    """Returns what schema.json holds, for the text of a schema."""
    declared = _Declarations(text)
    enumerations = {name: declared.members(name) for name, kind in declared.kinds.items() if kind in ("enum", "union")}
    tables = {name: declared.rows(name) for name, kind in declared.kinds.items() if kind == "table"}
    tables[_COMMON_START["Layer"]] = _NEWER_LAYER
    return {"source": {"armnn": RELEASE}, "enumerations": enumerations, "tables": tables}


if __name__ == "__main__":
    SCHEMA.file.write_text(as_text(facts(Path(sys.argv[1]).read_text(encoding="utf-8"))), encoding="utf-8")
