"""A sweep's definition, and the work on one stretch of its grid. It pickles, so any worker can do that work."""

import contextlib
import math
import socket
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from layerscope_engine.base.errors import LayerscopeError
from layerscope_engine.graph import Model
from layerscope_engine.layers import Layer
from layerscope_engine.profiles.records import ProfileRequest
from layerscope_engine.support import Backend, PlanOptions, Target

from ...tables import timings
from . import axes as values
from .subjects import INVALID, Axis, Row, Subject

MAX_TIMED_ROWS = 20_000
TIME_COLUMNS = ("median_ms", "spread_ms", "first_ms", "computed_in", "device", "note")


class Stretch(NamedTuple):
    """The rows of the points from `start` on: one for each backend at each point."""

    start: int
    host: str
    rows: Sequence[Row]


@dataclass(frozen=True)
class Timer:
    budget: float
    threads: int | None

    def cells(self, point: Layer | Model | None, backend: Backend, target: Target) -> Row:
        from layerscope_engine.runtime.timing.device_lock import device_lock
        from layerscope_engine.runtime.timing.profiler import measure

        if point is None:
            return _untimed()
        request = ProfileRequest(
            point,
            (backend,),
            PlanOptions.of(target=target),
            threads=self.threads,
            budget=self.budget,
            errors=False,
            peaks=False,
        )
        try:
            with device_lock(backend):
                record = measure(request)
        except LayerscopeError as error:
            return _untimed(str(error))
        if not record.complete:
            raise KeyboardInterrupt
        (summary,) = timings.summary_rows(record)
        kinds = sorted({layer.computed_in for layer in record.backends[0].layers if layer.macs} - {""})
        summary["computed_in"] = ", ".join(kinds)
        return tuple(summary[column] for column in TIME_COLUMNS)


def _untimed(note: str = "") -> Row:
    return None, None, None, "", "", note


@dataclass(frozen=True)
class Job:
    subject: Subject[Any]
    axes: Mapping[str, Axis]
    """By the user's name for each, in the order in which they are applied."""
    backends: tuple[Backend, ...]
    target: Target
    timer: Timer | None

    @classmethod
    def of(
        cls,
        subject: Subject[Any],
        given: Mapping[str, object],
        backends: tuple[Backend, ...],
        target: Target,
        timer: Timer | None,
    ) -> "Job":
        """Reads the axes, after checking that the sweep is within its limit."""
        known, most = subject.variables(), MAX_TIMED_ROWS if timer else subject.most_rows
        if not given:
            raise LayerscopeError(f"Name what to vary, such as {', '.join(known.names[:6])}.")
        variables = {name: known[name] for name in given}
        if len({variable.name for variable in variables.values()}) < len(variables):
            raise LayerscopeError(f"Two of {', '.join(given)} name the same thing.")
        pieces = {}
        for name, listed in given.items():
            with _located(name):
                pieces[name] = values.pieces(listed, most)
        counts = [values.count(piece) for piece in pieces.values()]
        if (rows := math.prod(counts) * len(backends)) > most or max(counts) > most:
            product = " × ".join(f"{count:,} {name}" for name, count in zip(given, counts, strict=True))
            raise LayerscopeError(
                f"This sweep has {rows:,} rows ({product} × {len(backends)} backends); the limit is {most:,}"
                f"{' with times' if timer else ''}."
            )
        axes = {}
        for name in sorted(given, key=lambda name: (not variables[name].general, variables[name].on_output)):
            with _located(name):
                axes[name] = Axis(variables[name], values.read_values(pieces[name], variables[name].read))
        return cls(subject, axes, backends, target, timer)

    @property
    def size(self) -> int:
        """The number of points."""
        return math.prod(len(axis.values) for axis in self.axes.values())

    @property
    def starts(self) -> range:
        """The first point of each task."""
        return range(0, self.size, 1 if self.timer else self.subject.points_per_task)

    def definition(self) -> dict[str, Any]:
        """All that the table is made from beside its rows, as plain JSON values."""
        return {
            "name": self.subject.name,
            "subject": self.subject.identity(),
            "axes": {name: [*map(values.label, axis.values)] for name, axis in self.axes.items()},
            "backends": [backend.name for backend in self.backends],
            "target": self.target.name,
            "allow": list(self.subject.allow),
            "timing": self.timer and vars(self.timer),
            "columns": [*self.subject.columns, *(TIME_COLUMNS if self.timer else ())],
        }

    def __call__(self, start: int) -> Stretch:
        return Stretch(start, socket.gethostname(), self.rows_from(start, self.starts.step))

    def rows_from(self, start: int, points: int) -> list[Row]:
        import numpy as np

        axes, numbers = list(self.axes.values()), range(start, min(start + points, self.size))
        places = np.transpose(np.unravel_index(numbers, [len(axis.values) for axis in axes])).tolist()
        return [row for point in self.subject.points(axes, places) for row in self._rows(point)]

    def judged_again(self, stretch: Stretch) -> Stretch:
        """Saved rows with today's verdicts, and the times that they had."""
        count = len(self.subject.columns)
        fresh = replace(self, timer=None).rows_from(stretch.start, len(stretch.rows) // len(self.backends))
        return stretch._replace(rows=[(*new, *old[count:]) for new, old in zip(fresh, stretch.rows, strict=True)])

    def _rows(self, point: Any) -> list[Row]:
        if isinstance(point, LayerscopeError):
            row = (INVALID, "", str(point), *[None] * (len(self.subject.columns) - 3))
            return [row + _untimed() if self.timer else row] * len(self.backends)
        rows = self.subject.judge(point, self.backends, self.target)
        if not self.timer:
            return rows
        pairs = zip(rows, self.backends, strict=True)
        return [
            row + self.timer.cells(self.subject.timed(point, backend), backend, self.target) for row, backend in pairs
        ]


@contextlib.contextmanager
def _located(name: str) -> Iterator[None]:
    try:
        yield
    except LayerscopeError as error:
        raise error.within(name) from None
