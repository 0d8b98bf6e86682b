"""The file that a model came from, whose weights are read only when they are needed."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from .errors import LayerscopeError


@dataclass(frozen=True, slots=True)
class Origin:
    """A file as it was when it was read."""

    path: Path
    size: int
    modified: int

    @contextmanager
    def open(self) -> Iterator[BinaryIO]:
        try:
            with self.path.open("rb") as stream:
                yield stream
                now = os.fstat(stream.fileno())
        except OSError as error:
            raise LayerscopeError(f"The weights in {self.path} cannot be read: {error.strerror}.") from None
        if (now.st_size, now.st_mtime_ns) != (self.size, self.modified):
            raise LayerscopeError(f"{self.path} has changed since it was loaded. Load it again.")
