"""Profiles: where a layer's or a model's time goes on this host."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

from layerscope_engine.base.errors import LayerscopeError, Vocabulary
from layerscope_engine.base.file_kinds import Kind
from layerscope_engine.base.files import PathLike
from layerscope_engine.base.progress import Progress
from layerscope_engine.base.writing import write_file
from layerscope_engine.profiles.records import BackendRecord, ProfileRecord, ProfileRequest
from layerscope_engine.support import Backend, Target, backends_of

from ..parallel.progress import reporting
from ..render.components import notebook_output
from ..render.profiles import PROFILE_ROWS, profile_html, profile_text
from ..tables import csv_text, timings
from .planning import Plan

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
        """Writes a file that `load_profile` reads.

        Args:
            path: Where to write. A name that ends in .csv gets the table instead.
        """
        if str(path).casefold().endswith(".csv"):
            write_file(path, self.to_csv(), Kind.TABLE)
        else:
            self.record.save(path)

    def to_csv(self) -> str:
        """Returns the table as CSV text."""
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
        """Plots the time of the slowest layers, and for a longer model the time along all of it.

        Args:
            backend: The one backend to draw (default: all that have times).
            top: How many layers to name.
        """
        return self._plot("time_by_layer", backend, top=top)

    plot = plot_layers

    def plot_types(self, backend: str | None = None) -> "Figure":
        """Plots the time of each layer type.

        Args:
            backend: The one backend to draw (default: all that have times).
        """
        return self._plot("time_by_type", backend)

    def plot_backends(self) -> "Figure":
        """Plots the backends side by side: in all, with the first run, and by layer type."""
        return self._plot("backends_side_by_side", None)

    def plot_roofline(self, backend: str | None = None) -> "Figure":
        """Plots each layer's speed against its arithmetic intensity, under the device's measured peaks.

        Args:
            backend: The one backend to draw (default: all that have times).
        """
        return self._plot("roofline", backend)

    def plot_errors(self, backend: str | None = None) -> "Figure":
        """Plots the quantisation error, and the errors against CpuRef, along the model.

        Args:
            backend: The one backend to draw (default: all that have times).
        """
        return self._plot("errors_along_model", backend)

    def to_text(self, top: int = PROFILE_ROWS) -> str:
        """Returns the summary, the notes and each backend's slowest layers as text.

        Args:
            top: How many layers to list for each backend.
        """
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
    target: Target | str | None = None,
    route: str | None = None,
    reduce_fp32_to_fp16: bool | None = None,
    infer_shapes: bool | None = None,
    allow_expanded_dims: bool | None = None,
    allow: Iterable[str] | str | None = None,
    threads: int | None = None,
    budget: float = 2.0,
    seed: int = 0,
    errors: bool = True,
    fp16: bool = False,
    tf32: bool = False,
    device: str | None = None,
    progress: Progress | bool = True,
) -> Profile:
    """Times a layer, a model or a plan's model on this host. An interrupt returns what has been measured.

    The options from `target` to `allow` are those of `plan`. They decide which layers fall back, and whether a note
    says that Arm NN would fail or give wrong values. One that is left out is as in the plan, if `subject` is one,
    and otherwise has its default.

    Args:
        subject: A layer, a plan, or anything that `load` takes.
        backends: Those to time, each in turn (default: a plan's own, and otherwise all).
        inputs: As for `run`. Those that are left out are drawn from `seed`.
        shapes: The shapes of inputs, by name.
        target: The board or build, such as "raspberry-pi-5" or "armv8.0".
        route: The way into Arm NN, such as "parser" or "delegate".
        reduce_fp32_to_fp16: Optimize()'s option of that name. It does not change the engine's arithmetic.
        infer_shapes: The parser's option to work out the shapes that the file leaves open.
        allow_expanded_dims: The parser's option to ignore dimensions of 1 when it compares shapes.
        allow: The ids of the rules whose wrong values you accept.
        threads: The number of CPU threads (default: torch's).
        budget: The most seconds for each backend's repeated runs. They end sooner once the times are stable.
        seed: For the random inputs.
        errors: Whether to compare each layer's values with CpuRef's.
        fp16: Computes Float32 layers in Float16 on GpuAcc.
        tf32: Allows TF32 on GpuAcc.
        device: The GPU for GpuAcc, such as "cuda:1".
        progress: Whether to show a bar, or a function of (done, total, label).
    """
    from layerscope_engine.runtime.timing.profiler import measure

    from .running import options_of, subject_of

    options = options_of(
        subject, target=target, route=route, reduce_fp32_to_fp16=reduce_fp32_to_fp16, infer_shapes=infer_shapes,
        allow_expanded_dims=allow_expanded_dims, allow=allow,
    )  # fmt: skip
    if backends is None and isinstance(subject, Plan):
        backends = options.backends
    request = ProfileRequest(
        subject_of(subject, shapes), backends_of(backends), options, inputs, seed, threads, budget, errors,
        fp16=fp16, tf32=tf32, device=device,
    )  # fmt: skip
    with reporting(progress) as report:
        return Profile(measure(request, report))


def load_profile(path: PathLike) -> Profile:
    """Reads what `Profile.save` wrote.

    Args:
        path: The JSON file.
    """
    return Profile(ProfileRecord.load(path))
