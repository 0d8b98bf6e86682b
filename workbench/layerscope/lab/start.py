"""What the workbench opens on. The command writes it down, and the workbench keeps it up to date for a new kernel."""

import dataclasses
import json
import os
from collections.abc import Mapping
from pathlib import Path

from layerscope_engine.support import DEFAULT_TARGET

VARIABLE = "LAYERSCOPE_START"
"""It names the file, which lasts as long as the server."""


@dataclasses.dataclass(frozen=True)
class Start:
    model: str | None = None
    shapes: Mapping[str, object] = dataclasses.field(default_factory=dict)
    target: str = DEFAULT_TARGET

    @classmethod
    def read(cls) -> "Start":
        """Returns the defaults in a kernel that `layerscope lab` did not start."""
        return cls(**json.loads(Path(os.environ[VARIABLE]).read_bytes())) if VARIABLE in os.environ else cls()

    def write(self) -> None:
        if VARIABLE in os.environ:
            Path(os.environ[VARIABLE]).write_text(json.dumps(dataclasses.asdict(self)))
