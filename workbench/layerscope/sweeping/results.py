"""A sweep's results: in memory, in a file that grows as they come, and as a DataFrame."""

import json
import math
import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from layerscope_engine.errors import LayerscopeError
from layerscope_engine.files import PathLike, checked_path, parse_json, unwrap, wrap, write_text

from .jobs import Stretch

if TYPE_CHECKING:
    import pandas as pd

FORMAT, VERSION = "sweep", 1
MAX_FILE_BYTES = 2 << 30

_NUMBERS = ("macs", "bytes", "_ms")
_RUNNING = ("native", "via_fp32", "falls_back")


class Results:
    """The file is JSON lines: the sweep's definition, then a line for each finished stretch of points."""

    def __init__(self, definition: Mapping[str, Any], file: Path | None = None) -> None:
        self.definition, self._file = definition, file
        self.stretches: dict[int, Stretch] = {}
        self._whole_bytes = 0

    @classmethod
    def read(cls, path: PathLike) -> "Results":
        """A last line that was cut off is left out."""
        file = checked_path(path, MAX_FILE_BYTES)
        with file.open("rb") as lines:
            first = lines.readline()
            results = cls(unwrap(parse_json(first, f"The first line of {file}"), FORMAT, VERSION, str(file)), file)
            results._whole_bytes = len(first)
            for number, line in enumerate(lines, 2):
                if line.endswith(b"\n") and line.strip():
                    results._take(parse_json(line, f"Line {number} of {file}"), f"Line {number} of {file}")
                    results._whole_bytes = lines.tell()
        return results

    def _take(self, saved: Any, name: str) -> None:
        try:
            stretch = Stretch(**saved)
            points, rest = divmod(len(stretch.rows), len(self.definition["backends"]))
            fits = not rest and 0 <= stretch.start <= self.size - points
            whole = fits and all(len(row) == len(self.definition["columns"]) for row in stretch.rows)
        except (TypeError, KeyError, AttributeError, ZeroDivisionError):
            whole = False
        if not whole:
            raise LayerscopeError(f"{name} does not hold results of this sweep.")
        self.stretches[stretch.start] = stretch

    @classmethod
    def resume(cls, definition: Mapping[str, Any], path: PathLike | None) -> "Results":
        """What the file already holds of this sweep. A file that holds anything else is left alone."""
        if path is None:
            return cls(definition)
        file, header = Path(path).expanduser(), json.dumps(wrap(FORMAT, VERSION, definition))
        if not file.exists() or (file.is_file() and not file.stat().st_size):
            write_text(file, header + "\n")
        results = cls.read(file)
        differences = [key for key in definition if results.definition.get(key) != json.loads(header)[key]]
        if differences:
            raise LayerscopeError(f"{file} holds another sweep (its {differences[0]} differs): choose another file.")
        if results.stretches:
            os.truncate(file, results._whole_bytes)
        else:
            write_text(file, header + "\n")
        return results

    def add(self, stretch: Stretch) -> None:
        self.stretches[stretch.start] = stretch
        if self._file:
            try:
                with self._file.open("a", encoding="utf-8") as stream:
                    stream.write(json.dumps(stretch._asdict()) + "\n")
            except OSError as error:
                raise LayerscopeError(f"{self._file} cannot be written: {error.strerror}.") from None

    @property
    def size(self) -> int:
        """The number of points in the whole sweep."""
        return math.prod(map(len, self.definition["axes"].values()))

    @property
    def done(self) -> int:
        return sum(len(stretch.rows) for stretch in self.stretches.values()) // len(self.definition["backends"])

    def frame(self) -> "pd.DataFrame":
        import numpy as np
        import pandas as pd

        axes, backends, columns = (self.definition[key] for key in ("axes", "backends", "columns"))
        stretches = [self.stretches[start] for start in sorted(self.stretches)]
        spans = [np.arange(len(s.rows)) + s.start * len(backends) for s in stretches]
        labels = {**axes, "backend": backends}
        places = np.unravel_index(np.concatenate([np.arange(0), *spans]), [*map(len, labels.values())])
        table = pd.DataFrame([row for stretch in stretches for row in stretch.rows], columns=columns, dtype=object)
        table = table.astype({name: "float64" for name in columns if name.endswith(_NUMBERS)}).infer_objects()
        table.insert(1, "runs", table["status"].isin(_RUNNING))
        for at, (name, index) in enumerate(zip(labels, places, strict=True)):
            table.insert(at, name, pd.Index(labels[name]).take(index), allow_duplicates=True)
        table["target"] = self.definition["target"]
        table["host"] = np.repeat(np.array([s.host for s in stretches], dtype=object), [len(span) for span in spans])
        table.attrs = {"name": self.definition["name"], "axes": list(axes), "complete": self.done == self.size}
        return table
