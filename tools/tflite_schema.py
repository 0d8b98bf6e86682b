"""Writes formats/tflite/schema.json from the schema of the installed LiteRT: `python -m tools.tflite_schema`.

LiteRT ships its schema only as the Python module that flatc generates, so the facts are read from that module's text.
"""

import ast
import importlib.metadata
import inspect
import re
from typing import Any

from ai_edge_litert import schema_py_generated

from layerscope_engine.formats.flatbuffer import CODES
from layerscope_engine.formats.tflite.schema import TABLE_FILE

from .schema_tables import as_text

# The generated module says neither which union or enumeration a field has, nor which options an operator has.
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

_CLASS = re.compile(r"^class (\w+)\(object\):\n((?:(?: .*)?\n)+)", re.MULTILINE)
_MEMBER = re.compile(r"^    (\w+) = (-?\d+)$", re.MULTILINE)
_METHOD = re.compile(r"^    def (\w+)\(.*\n((?:        .*\n)+)", re.MULTILINE)


def _field(table: str, member: str, slot: int, written: str, default: str, accessors: dict[str, str]) -> list[Any]:
    """Returns a field's row. Its builder says how it is written, and its accessor what an offset points to."""
    name, accessor = re.sub(r"(?<=.)([A-Z])", r"_\1", member).lower(), accessors[member]
    if written in CODES:
        enumeration = _ENUMS.get(name) or _ENUMS.get(f"{table}.{name}")
        row = [name, slot, "number", written, ast.literal_eval(default)]
        return [*row, enumeration] if enumeration else row
    if f"{member}AsNumpy" in accessors:
        return [name, slot, "numbers", next(kind for kind in CODES if f".{kind}Flags" in accessors[f"{member}AsNumpy"])]
    if ".Union(" in accessor:
        return [name, slot, "union", ""]
    is_vector = f"{member}Length" in accessors
    if ".String(" in accessor and not is_vector:
        return [name, slot, "string", ""]
    (target,) = re.findall(r"obj = (\w+)\(\)", accessor)
    return [name, slot, "tables" if is_vector else "table", target]


def facts() -> dict[str, Any]:
    """Returns what schema.json holds, for the installed LiteRT."""
    source = inspect.getsource(schema_py_generated)
    enumerations, tables = {}, {}
    for name, body in _CLASS.findall(source):
        if members := _MEMBER.findall(body):
            enumerations[name] = {member: int(number) for member, number in members}
        elif "__slots__" in body:
            accessors = dict(_METHOD.findall(body))
            builders = rf"\ndef {name}Add(\w+)\(.*\n +builder\.Prepend(\w+)Slot\((\d+), .*, (\S+)\)"
            tables[name] = [
                _field(name, member, int(slot), written, default, accessors)
                for member, written, slot, default in re.findall(builders, source)
            ]
    by_capitals = {table.upper(): table for table in tables}
    options = {
        operator: table
        for operator in enumerations["BuiltinOperator"]
        if (table := _OPTIONS.get(operator) or by_capitals.get(f"{operator.replace('_', '')}OPTIONS"))
    }
    version = importlib.metadata.version("ai-edge-litert")
    return {"source": {"ai-edge-litert": version}, "enumerations": enumerations, "tables": tables, "options": options}


if __name__ == "__main__":
    TABLE_FILE.write_text(as_text(facts()), encoding="utf-8")
