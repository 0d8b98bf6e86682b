"""The text of the JSON tables that describe FlatBuffers formats."""

import json
from typing import Any


def as_text(sections: dict[str, Any]) -> str:
    """Returns JSON with a line for each entry, so that a new schema gives a short diff."""
    parts = []
    for title, entries in sections.items():
        lines = ",\n".join(f'  "{name}": {json.dumps(entry)}' for name, entry in entries.items())
        parts.append(f'"{title}": {{\n{lines}\n}}')
    return "{\n" + ",\n".join(parts) + "\n}\n"
