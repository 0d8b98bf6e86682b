"""The layout of every table in a .armnn file. `python -m tools.armnn_schema` writes the facts to schema.json."""

from pathlib import Path

from ..flatbuffer import Schema

SCHEMA = Schema(Path(__file__).with_name("schema.json"), "SerializedGraph")
