"""The layout of every table in a .tflite file, taken from the `tflite` package's generated builders and accessors.

One description drives both the decoder and the encoder, so they cover every options table that the package knows.
"""

import functools
import importlib
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

import tflite

IDENTIFIER = b"TFL3"
VERSION = 3

CODES = {
    "Bool": "?", "Int8": "b", "Uint8": "B", "Int16": "h", "Uint16": "H", "Int32": "i", "Uint32": "I", "Int64": "q",
    "Uint64": "Q", "Float32": "f",
}  # fmt: skip
"""The `struct` code of each of FlatBuffers' number types."""

_UNIONS = {
    "builtin_options": "BuiltinOptions",
    "builtin_options2": "BuiltinOptions2",
    "details": "QuantizationDetails",
    "array_segments": "SparseIndexVector",
    "array_indices": "SparseIndexVector",
}
_ENUMS = {
    "padding": "Padding",
    "fused_activation_function": "ActivationFunctionType",
    "weights_format": "FullyConnectedOptionsWeightsFormat",
    "kernel_type": "LSTMKernelType",
    "MirrorPadOptions.mode": "MirrorPadMode",
    "DimensionMetadata.format": "DimensionType",
    **dict.fromkeys(["Tensor.type", "output_type", "out_type", "in_data_type", "out_data_type"], "TensorType"),
    **{f"{field}_type": union for field, union in _UNIONS.items()},
}
# An operator's options table is named after it, but for these.
_OPTIONS = {
    **dict.fromkeys(["AVERAGE_POOL_2D", "MAX_POOL_2D", "L2_POOL_2D"], "Pool2DOptions"),
    **dict.fromkeys(["MEAN", "SUM", "REDUCE_MAX", "REDUCE_MIN", "REDUCE_PROD", "REDUCE_ANY"], "ReducerOptions"),
    **dict.fromkeys(["MAXIMUM", "MINIMUM"], "MaximumMinimumOptions"),
    "REDUCE_ALL": "ReducerOptions",
    "L2_NORMALIZATION": "L2NormOptions",
    "CONV_3D_TRANSPOSE": "Conv3DOptions",
}


class Enumeration:
    """The names of an enumeration's values. A value from a newer schema is named like `NEWER_210`."""

    def __init__(self, name: str) -> None:
        members = vars(getattr(importlib.import_module(f"tflite.{name}"), name))
        self.numbers: dict[str, int] = {key: value for key, value in members.items() if not key.startswith("_")}
        self._names = {value: key for key, value in self.numbers.items()}

    def name(self, number: int) -> str:
        return self._names.get(number) or f"NEWER_{number}"

    def number(self, name: str) -> int:
        return self.numbers[name] if name in self.numbers else int(name.removeprefix("NEWER_"))


enumeration = functools.cache(Enumeration)


@dataclass(frozen=True, slots=True)
class Field:
    name: str
    slot: int
    kind: Literal["number", "numbers", "string", "table", "tables", "union"]
    of: str
    """The type of the numbers, or the name of the table."""
    default: Any = None
    names: Enumeration | None = None


class _Recorder:
    """Stands in for a FlatBuffers builder, to learn what a generated `Add` function writes."""

    seen: tuple[str, int, Any]

    def __getattr__(self, method: str) -> Callable[[int, int, Any], None]:
        def record(slot: int, value: int, default: Any) -> None:
            self.seen = method.removeprefix("Prepend").removesuffix("Slot"), slot, default

        return record


def _field(table: str, member: str, add: Callable[[_Recorder, int], None]) -> Field:
    name = re.sub(r"(?<=.)([A-Z])", r"_\1", member).lower()
    add(recorder := _Recorder(), 0)
    written, slot, default = recorder.seen
    if written in CODES:
        enum = _ENUMS.get(name) or _ENUMS.get(f"{table}.{name}")
        return Field(name, slot, "number", written, default, enumeration(enum) if enum else None)
    reader = getattr(tflite, table)
    used = getattr(reader, member).__code__.co_names  # Only the accessor says what an offset points to.
    if hasattr(reader, f"{member}AsNumpy"):
        return Field(name, slot, "numbers", next(kind for kind in CODES if f"{kind}Flags" in used))
    if "Union" in used or "String" in used:
        return Field(name, slot, "union" if "Union" in used else "string", "")
    target = next(word.removeprefix("tflite.") for word in used if word.startswith("tflite."))
    return Field(name, slot, "tables" if hasattr(reader, f"{member}Length") else "table", target)


@functools.cache
def layout(table: str) -> tuple[Field, ...]:
    """A table's fields, in slot order."""
    functions, prefix = vars(importlib.import_module(f"tflite.{table}")), f"{table}Add"
    return tuple(_field(table, n.removeprefix(prefix), add) for n, add in functions.items() if n.startswith(prefix))


@functools.cache
def defaults(table: str) -> Mapping[str, Any]:
    """What each field reads as where a file leaves it out."""
    empty = {"numbers": (), "tables": (), "string": ""}
    return {
        field.name: field.names.name(field.default) if field.names else empty.get(field.kind, field.default)
        for field in (layout(table) if table else ())
    }


@functools.cache
def options_table(operator: str) -> str:
    """The name of the table that holds an operator's options, or "" where it has none."""
    wanted = f"{operator.replace('_', '')}OPTIONS"
    tables = [*enumeration("BuiltinOptions").numbers, *enumeration("BuiltinOptions2").numbers]
    return _OPTIONS.get(operator) or next((table for table in tables if table.upper() == wanted), "")
