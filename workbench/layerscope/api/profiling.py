"""Profiles: where a layer's or a model's time goes on this host."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

from layerscope_engine.base.errors import LayerscopeError, Vocabulary
from layerscope_engine.base.file_kinds import Kind
from layerscope_engine.base.files import PathLike
from layerscope_engine.base.writing import write_file
from layerscope_engine.profiles.records import BackendRecord, ProfileRecord, ProfileRequest
from layerscope_engine.support import DEFAULT_TARGET, Backend, Target, backends_of

from ..parallel.progress import Progress, reporting
from ..render.components import notebook_output
from ..render.profiles import PROFILE_ROWS, profile_html, profile_text
from ..tables import csv_text, timings

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure


class Profile:
    """A `ProfileRecord` with its tables and plots. Times are in milliseconds."""

    def __init__(self, record: ProfileRecord) -> None:
        self.record = record

    @cached_property
    def table(self) -> "pd.DataFrame":
        """A row for each layer on each backend, in running order."""
        return timings.frame(timings.LAYER_COLUMNS, timings.layer_rows(self.record), self.caption)

    @cached_property
    def summary(self) -> "pd.DataFrame":
        """A row for each backend."""
        return timings.frame(timings.SUMMARY_COLUMNS, timings.summary_rows(self.record), self.caption)

    @property
    def caption(self) -> str:
        """Whose times these are."""
        return timings.caption(self.record)

    @property
    def notes(self) -> list[str]:
        """Why a backend has no time, and what fell back or was skipped."""
        noted = ((result.backend, note) for result in self.record.backends for note in result.notes)
        notes = [note if note.startswith(backend) else f"{backend}: {note}" for backend, note in noted]
        if self.record.complete:
            return notes
        return [self.record.cut_off or "Interrupted: this is what had been measured.", *notes]

    def save(self, path: PathLike) -> None:
        """Writes a file that `load_profile` reads. A name that ends in .csv gets the table instead."""
        if str(path).casefold().endswith(".csv"):
            write_file(path, self.to_csv(), Kind.TABLE)
        else:
            self.record.save(path)

    def to_csv(self) -> str:
        columns = list(timings.LAYER_COLUMNS)
        return csv_text(columns, ([row[column] for column in columns] for row in timings.layer_rows(self.record)))

    def _timed(self, backend: str | None) -> list[BackendRecord]:
        """The backends that have times: all of them, or the one named."""
        results = {result.backend: result for result in self.record.backends}
        chosen = results.values() if backend is None else [Vocabulary("backend", results)[backend]]
        timed = [result for result in chosen if timings.total_seconds(result)]
        if not timed:
            raise LayerscopeError(" ".join(["There are no times to plot.", *self.notes]))
        return timed

    def _plot(self, name: str, backend: str | None, **options: Any) -> "Figure":
        from .. import plots

        figure: Figure = getattr(plots, name)(self.record, self._timed(backend), **options)
        return figure

    def plot_layers(self, backend: str | None = None, top: int = 12) -> "Figure":
        """The time of the `top` slowest layers, and for a longer model the time along all of it."""
        return self._plot("time_by_layer", backend, top=top)

    plot = plot_layers

    def plot_types(self, backend: str | None = None) -> "Figure":
        """The time of each layer type."""
        return self._plot("time_by_type", backend)

    def plot_backends(self) -> "Figure":
        """The backends side by side: in all, with the first run, and by layer type."""
        return self._plot("backends_side_by_side", None)

    def plot_roofline(self, backend: str | None = None) -> "Figure":
        """Each layer's speed against its arithmetic intensity, under the device's measured peaks."""
        return self._plot("roofline", backend)

    def plot_errors(self, backend: str | None = None) -> "Figure":
        """Quantisation error, and the errors against CpuRef, along the model."""
        return self._plot("errors_along_model", backend)

    def to_text(self, top: int = PROFILE_ROWS) -> str:
        """The summary, the notes and each backend's `top` slowest layers."""
        return profile_text(self, top)

    def __repr__(self) -> str:
        return self.to_text()

    def _repr_html_(self) -> str:
        return notebook_output(profile_html(self))


def profile(
    subject: object,
    backends: Iterable[Backend | str] | Backend | str | None = None,
    *,
    inputs: object = None,
    shapes: Mapping[str, object] | None = None,
    target: Target | str = DEFAULT_TARGET,
    threads: int | None = None,
    budget: float = 2.0,
    seed: int = 0,
    errors: bool = True,
    fp16: bool = False,
    tf32: bool = False,
    device: str | None = None,
    progress: Progress | bool = True,
) -> Profile:
    """Times a layer, a model or a model's file on this host, on each of `backends` (by default all).

    `inputs` are as for `run`; those left out are drawn from `seed`. Runs repeat until the times are stable, for at
    most `budget` seconds on each backend. `errors=False` leaves out the comparison of values. `progress` may be a
    function of (done, total, label). An interrupt returns what has been measured.
    """
    from layerscope_engine.runtime.timing.profiler import measure

    from .running import subject_of

    request = ProfileRequest(
        subject_of(subject, shapes), backends_of(backends), target, inputs, seed, threads, budget, errors,
        fp16=fp16, tf32=tf32, device=device,
    )  # fmt: skip
    with reporting(progress) as report:
        return Profile(measure(request, report))


def load_profile(path: PathLike) -> Profile:
    """Reads what `Profile.save` wrote."""
    return Profile(ProfileRecord.load(path))
