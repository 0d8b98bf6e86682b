"""The layout of every table in a .tflite file.

The facts are in schema.json, which `python -m tools.tflite_schema` writes from LiteRT's schema. Beside the tables, it
names each operator's options table.
"""

from pathlib import Path

from ..flatbuffer import Schema

TABLE_FILE = Path(__file__).with_name("schema.json")
IDENTIFIER = b"TFL3"
VERSION = 3
SCALES_IN_TENSORS = ("BlockwiseQuantization", "MultiAxisQuantization")
"""The kinds of quantisation whose `scales` and `zero_points` are the indices of other tensors."""

SCHEMA = Schema(TABLE_FILE, "Model", absent={"numbers": (), "tables": (), "string": ""})
enumeration, layout, defaults = SCHEMA.enumeration, SCHEMA.layout, SCHEMA.defaults


def options_table(operator: str) -> str:
    """Returns the name of the table that holds an operator's options, or "" where it has none."""
    table: str = SCHEMA.facts["options"].get(operator, "")
    return table
