"""Sweeps: the verdicts, and if asked the times, of a layer or a model over a grid of changes."""

import contextlib
import warnings
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import Executor
from typing import TYPE_CHECKING, Any

from layerscope_engine.base.errors import LayerscopeError, brief, words
from layerscope_engine.base.files import PathLike
from layerscope_engine.base.progress import Progress
from layerscope_engine.formats import load
from layerscope_engine.formats.open_inputs import MissingShapes
from layerscope_engine.graph import Model
from layerscope_engine.profiles.records import ProfileRequest
from layerscope_engine.support import DEFAULT_TARGET, Backend, Target, backends_of, target_of
from layerscope_engine.support.options import allowed_rules

from ...parallel.executors import completed
from ...parallel.progress import reporting
from ..quantising import has_floats
from .axes import pieces
from .dimensions import starting_shapes
from .jobs import Job, Timer
from .precisions import PRECISION, PrecisionSubject
from .results import Results
from .subjects import LayerSubject, ModelSubject, Subject

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure


def _subject(
    source: object,
    shapes: Mapping[str, object] | None = None,
    route: str | None = None,
    allow: tuple[str, ...] = (),
    axes: Mapping[str, object] | None = None,
    dimensions: object = None,
) -> Subject[Any]:
    try:
        model = load(source, shapes)
    except MissingShapes as missing:
        if not axes:
            raise
        model = load(source, {**(shapes or {}), **starting_shapes(missing.inputs, axes)})
    if model.is_imported or isinstance(source, Model):
        return ModelSubject(model, route, allow, dimensions)
    if dimensions:
        raise LayerscopeError("They are of a model's inputs, and this is a single layer.", "dimensions")
    if route:
        raise LayerscopeError("Only a model has a route into Arm NN, and this is a single layer.", "route")
    return LayerSubject(model.layers[0], allow)


def sweep_variables(subject: object, shapes: Mapping[str, object] | None = None) -> list[str]:
    """Lists the names of what `sweep` can vary in a layer or a model, the general ones first.

    For a model whose shapes are still open, it lists the dimensions that the file names.

    Args:
        subject: A layer, or anything that `load` takes.
        shapes: The shapes of a model's inputs, by name.
    """
    try:
        varied = _subject(subject, shapes)
        has_precision = isinstance(varied, ModelSubject) and has_floats(varied.model)
        return list(dict.fromkeys([*varied.variables().names, *([PRECISION] if has_precision else [])]))
    except MissingShapes as missing:
        sizes = (size for shape in missing.inputs.values() for size in shape or ())
        if named := list(dict.fromkeys(size for size in sizes if isinstance(size, str) and size != "?")):
            return named
        raise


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
    dimensions: Mapping[str, Iterable[str] | str] | None = None,
    calibration: object = None,
    route: str | None = None,
    allow: Iterable[str] | str = (),
    path: PathLike | None = None,
    executor: Executor | None = None,
    progress: Progress | bool = True,
    **more_axes: object,
) -> "pd.DataFrame":
    """Judges a layer or a model over a grid of changes: `sweep(conv, channels=range(8, 65, 8))`.

    The table has a row for each combination of the axes' values on each backend. An interrupt warns and returns what is
    done.

    Args:
        subject: A layer, or anything that `load` takes.
        axes: Values by name, for names such as "weights.scale". `sweep_variables` lists the names. Values may be text:
            "8..64:8".
        backends: The backends to ask. Left out, all that are registered.
        target: The board or build, such as "raspberry-pi-5" or "armv8.0".
        times: Also time each row on this host.
        budget: The most seconds to spend on timing a row.
        threads: How many threads to time with.
        shapes: The shapes of a model's inputs, by name.
        dimensions: Names for axes that a model's inputs share, to vary as one: {"sequence": "ids[1], mask[1]"}.
        calibration: For the axis `precision`: samples of the inputs, as for `quantize`, but no iterator.
        route: "parser" or "delegate" for a .tflite, as for `plan`.
        allow: The ids of the rules whose wrong values you accept.
        path: A file that takes the results as they come. The same call resumes from it.
        executor: A `concurrent.futures.Executor` to do the work.
        progress: Whether to show a progress bar, or a function of (done, total, label).
        **more_axes: Axes as keywords.
    """
    if not isinstance(axes, Mapping | None):
        raise LayerscopeError(f"Expected values by name, such as {{'channels': [8, 16]}}, not {brief(axes)}.", "axes")
    # An iterator's first value may be needed before the rest are read.
    given = {
        name: pieces(values, LayerSubject.most_rows)[0] if isinstance(values, Iterator) else values
        for name, values in {**(axes or {}), **more_axes}.items()
    }
    varied = _subject(subject, shapes, route, allowed_rules(allow), given, dimensions)
    if isinstance(varied, ModelSubject) and words("axis", given).get(PRECISION):
        varied = PrecisionSubject(varied, calibration)
    elif calibration is not None:
        raise LayerscopeError("It is for a sweep of a model's precision.", "calibration")
    if threads is not None and not times:
        raise LayerscopeError("It is for timing, which was not asked for.", "threads")
    ProfileRequest(varied.start, threads=threads, budget=budget)  # It refuses bad settings.
    timer = Timer(budget, threads) if times else None
    job = Job.of(varied, given, backends_of(backends), target_of(target), timer)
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
    """Reads the table of what a sweep has written to its file so far.

    Args:
        path: The file that `sweep` was given.
    """
    results = Results.read(path)
    try:
        return results.frame()
    except (TypeError, KeyError, AttributeError, ValueError, ZeroDivisionError):
        raise LayerscopeError(f"{path} is a damaged sweep.") from None


def plot_sweep(table: "pd.DataFrame", cost: str | None = None, x: str | None = None, y: str | None = None) -> "Figure":
    """Plots where support ends on each backend, and how a cost grows along an axis.

    Args:
        table: What `sweep` or `load_sweep` gives.
        cost: The column to plot. Left out, it is "median_ms" in a timed sweep, and otherwise "macs".
        x: The axis that runs across, along which the cost is plotted.
        y: A second axis, for the map of verdicts.
    """
    from ...plots.sweeps import sweep_figure

    return sweep_figure(table, cost, x, y)
