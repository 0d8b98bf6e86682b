"""Sweeps: the verdicts, and if asked the times, of a layer or a model over a grid of changes."""

import contextlib
import warnings
from collections.abc import Iterable, Mapping
from concurrent.futures import Executor
from typing import TYPE_CHECKING, Any

from layerscope_engine.base.errors import LayerscopeError, brief
from layerscope_engine.base.files import PathLike
from layerscope_engine.formats import load
from layerscope_engine.graph import Model
from layerscope_engine.profiles.records import ProfileRequest
from layerscope_engine.support import DEFAULT_TARGET, Backend, Target, backends_of, target_of
from layerscope_engine.support.options import allowed_rules

from ...parallel.executors import completed
from ...parallel.progress import Progress, reporting
from .jobs import Job, Timer
from .results import Results
from .subjects import LayerSubject, ModelSubject, Subject

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure


def _subject(
    source: object, shapes: Mapping[str, object] | None = None, route: str | None = None, allow: tuple[str, ...] = ()
) -> Subject[Any]:
    model = load(source, shapes)
    if model.is_imported or isinstance(source, Model):
        return ModelSubject(model, route, allow)
    if route:
        raise LayerscopeError("Only a model has a route into Arm NN, and this is a single layer.", "route")
    return LayerSubject(model.layers[0], allow)


def sweep_variables(subject: object, shapes: Mapping[str, object] | None = None) -> list[str]:
    """The names of what `sweep` can vary in this layer or model, the general ones first."""
    return _subject(subject, shapes).variables().names


def sweep(
    subject: object,
    axes: Mapping[str, object] | None = None,
    /,
    *,
    backends: Iterable[Backend | str] | Backend | str | None = None,
    target: Target | str = DEFAULT_TARGET,
    times: bool = False,
    budget: float = 0.2,
    threads: int | None = None,
    shapes: Mapping[str, object] | None = None,
    route: str | None = None,
    allow: Iterable[str] | str = (),
    path: PathLike | None = None,
    executor: Executor | None = None,
    progress: Progress | bool = True,
    **more_axes: object,
) -> "pd.DataFrame":
    """A row for each combination of the axes' values on each backend: `sweep(conv, channels=range(8, 65, 8))`.

    Axes are keywords, or a dictionary for names such as "weights.scale"; `sweep_variables` lists them. Values may be
    text: "8..64:8". `times=True` also times each row on this host, for at most `budget` seconds. With `path`, results
    are written as they come, and the same call resumes from them. An interrupt warns and returns what is done.
    `route`, `shapes` and `allow` are as for `plan`.
    """
    if not isinstance(axes, Mapping | None):
        raise LayerscopeError(f"Expected values by name, such as {{'channels': [8, 16]}}, not {brief(axes)}.", "axes")
    varied = _subject(subject, shapes, route, allowed_rules(allow))
    if threads is not None and not times:
        raise LayerscopeError("It is for timing, which was not asked for.", "threads")
    ProfileRequest(varied.start, threads=threads, budget=budget)  # It refuses bad settings.
    timer = Timer(budget, threads) if times else None
    job = Job.of(varied, {**(axes or {}), **more_axes}, backends_of(backends), target_of(target), timer)
    results = Results.resume(job.definition(), path, job.judged_again)
    remaining = [start for start in job.starts if start not in results.stretches]
    try:
        with reporting(progress) as report, contextlib.closing(completed(job, remaining, executor)) as finished:
            for _, stretch in finished:
                results.add(stretch)
                report(len(results.stretches), len(job.starts), f"Sweeping {varied.name}")
    except KeyboardInterrupt:
        resuming = "Call again to resume." if path else "With path=, a sweep can be resumed."
        warnings.warn(f"Interrupted after {results.done:,} of {job.size:,} points. {resuming}", stacklevel=2)
    return results.frame()


def load_sweep(path: PathLike) -> "pd.DataFrame":
    """The table of what a sweep has written to its file so far."""
    results = Results.read(path)
    try:
        return results.frame()
    except (TypeError, KeyError, AttributeError, ValueError, ZeroDivisionError):
        raise LayerscopeError(f"{path} is a damaged sweep.") from None


def plot_sweep(table: "pd.DataFrame", cost: str | None = None, x: str | None = None, y: str | None = None) -> "Figure":
    """Where support ends on each backend, over the axes `x` and `y`, and how a `cost` column grows along `x`.

    `cost` is by default "median_ms" in a timed sweep, and otherwise "macs".
    """
    from ...plots.sweeps import sweep_figure

    return sweep_figure(table, cost, x, y)
