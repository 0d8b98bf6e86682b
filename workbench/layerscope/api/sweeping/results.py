"""A sweep's results: in memory, in a file that grows as they come, and as a DataFrame."""

import json
import math
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from layerscope_engine.base.errors import LayerscopeError
from layerscope_engine.base.file_kinds import Kind
from layerscope_engine.base.files import PathLike, checked_path, parse_json, unwrap, wrap
from layerscope_engine.base.writing import check_writable, write_file

from .jobs import Stretch

if TYPE_CHECKING:
    import pandas as pd

FORMAT, VERSION = "sweep", 2
MAX_FILE_BYTES = 2 << 30

_NUMBERS = ("macs", "bytes", "_ms")
_RUNNING = ("native", "via_fp32", "falls_back")


def _line(entries: Mapping[str, Any]) -> str:
    return json.dumps(entries) + "\n"


class Results:
    """The file is JSON lines: the sweep's definition, then a line for each finished stretch of points."""

    def __init__(self, definition: Mapping[str, Any], file: Path | None = None) -> None:
        self.definition, self._file = definition, file
        self.stretches: dict[int, Stretch] = {}
        self._ends_cleanly = True

    @classmethod
    def read(cls, path: PathLike) -> "Results":
        """A last line that was cut off is left out."""
        file = checked_path(path, MAX_FILE_BYTES)
        with file.open("rb") as lines:
            first = lines.readline()
            results = cls(unwrap(parse_json(first, f"The first line of {file}"), FORMAT, VERSION, str(file)), file)
            results._ends_cleanly = first.endswith(b"\n")
            for number, line in enumerate(lines, 2):
                if line.endswith(b"\n") and line.strip():
                    results._take(parse_json(line, f"Line {number} of {file}"), f"Line {number} of {file}")
                results._ends_cleanly = line.endswith(b"\n")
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
    def resume(
        cls, definition: Mapping[str, Any], path: PathLike | None, judged_again: Callable[[Stretch], Stretch]
    ) -> "Results":
        """What the file already holds of this sweep. A file that holds anything else is left alone.

        Version 1 knew no wrong values, so its verdicts are `judged_again`, and the file is brought up to date.
        """
        if path is None:
            return cls(definition)
        file, header = check_writable(path, Kind.SWEEP), _line(wrap(FORMAT, VERSION, definition))
        if not file.exists() or (file.is_file() and not file.stat().st_size):
            write_file(file, header, Kind.SWEEP)
        results, wanted = cls.read(file), json.loads(header)
        saved = {"allow": [], **results.definition}
        if differences := [key for key in definition if saved.get(key) != wanted[key]]:
            raise LayerscopeError(f"{file} holds another sweep (its {differences[0]} differs): choose another file.")
        if saved["version"] == 1:
            results.stretches = {start: judged_again(stretch) for start, stretch in results.stretches.items()}
        if saved["version"] == 1 or not results._ends_cleanly:
            lines = (_line(stretch._asdict()) for stretch in results.stretches.values())
            write_file(file, "".join([header, *lines]), Kind.SWEEP)
        return results

    def add(self, stretch: Stretch) -> None:
        self.stretches[stretch.start] = stretch
        if self._file:
            write_file(self._file, _line(stretch._asdict()), Kind.SWEEP, append=True)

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
