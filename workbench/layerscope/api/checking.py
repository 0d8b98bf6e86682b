"""Checks files and folders of models. A file's settings and its result pickle, so any executor can do the work."""

import contextlib
import functools
import os
import socket
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field, replace
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Any

from layerscope_engine.base.errors import LayerscopeError, brief, printable
from layerscope_engine.base.files import PathLike
from layerscope_engine.formats import load
from layerscope_engine.graph import Model
from layerscope_engine.layers import Layer
from layerscope_engine.support import DEFAULT_TARGET, FLAGS, Backend, PlanOptions, Target, backends_of, support

from ..parallel.executors import completed
from ..parallel.progress import Progress, reporting
from ..render.layers import layer_headline, layer_text
from .finding_models import files_in
from .planning import planned

if TYPE_CHECKING:
    import pandas as pd

COLUMNS = (
    "file", "result", "loads", "backends", "target", "route", "fallback_layers", "fallback_macs", "fallback_bytes",
    "copies", "problems", "warnings", "headline", "host",
)  # fmt: skip


class Result(StrEnum):
    ACCELERATED = "accelerated"
    WITHIN_THRESHOLD = "within threshold"
    FALLS_BACK = "falls back"
    WRONG_VALUES = "wrong values"
    FAILS = "fails"
    BAD_INPUT = "bad input"

    @property
    def exit_status(self) -> int:
        return {Result.ACCELERATED: 0, Result.WITHIN_THRESHOLD: 0, Result.BAD_INPUT: 2}.get(self, 1)


@dataclass(frozen=True)
class Settings:
    options: PlanOptions
    shown: tuple[Backend, ...]
    """The backends whose verdicts are shown for a single layer."""
    shapes: Mapping[str, object]
    max_fallback: float | None
    """The fraction of the MACs, and of the bytes, that may fall back."""

    @classmethod
    def of(
        cls, backends: Any, shapes: Mapping[str, object] | None, max_fallback: float | None = None, **options: Any
    ) -> "Settings":
        """Reads the options, so that a mistake in one is reported once, before any file is read."""
        return cls(PlanOptions.of(backends, **options), backends_of(backends), shapes or {}, max_fallback)


@dataclass(frozen=True)
class Checked:
    file: str
    result: Result
    headline: str
    report: str = ""
    summary: Mapping[str, Any] = field(default_factory=dict)
    details: Mapping[str, Any] = field(default_factory=dict)
    host: str = field(default_factory=socket.gethostname)

    def to_row(self) -> dict[str, Any]:
        """A value for each of COLUMNS."""
        known = {"file": self.file, "result": self.result.value, "headline": self.headline, "host": self.host}
        known |= self.summary
        return {name: known.get(name) for name in COLUMNS}

    def to_dict(self) -> dict[str, Any]:
        return {**self.to_row(), **self.details}


def check(
    paths: PathLike | Iterable[PathLike],
    backends: Iterable[Backend | str] | Backend | str | None = None,
    *,
    target: Target | str = DEFAULT_TARGET,
    route: str | None = None,
    shapes: Mapping[str, object] | None = None,
    reduce_fp32_to_fp16: bool = False,
    infer_shapes: bool = False,
    allow_expanded_dims: bool = False,
    allow: Iterable[str] | str = (),
    executor: Executor | None = None,
    progress: Progress | bool = True,
) -> "pd.DataFrame":
    """Plans each model in these files and folders, and returns a table with a row for each.

    A file that cannot be read has the result "bad input". `attrs["passed_over"]` lists what a folder holds that may be
    a model and was not checked.

    Args:
        paths: One or more files or folders.
        backends: In order of preference. Left out, CpuAcc and CpuRef.
        target: The board or build, such as "raspberry-pi-5" or "armv8.0".
        route: "parser" or "delegate" for a .tflite, as for `plan`.
        shapes: The shapes of a model's inputs, by name.
        reduce_fp32_to_fp16: As for `plan`.
        infer_shapes: As for `plan`.
        allow_expanded_dims: As for `plan`.
        allow: The ids of the rules whose wrong values you accept.
        executor: A `concurrent.futures.Executor` to do the work. Its workers must see the files at the same paths.
        progress: Whether to show a progress bar, or a function of (done, total, label).
    """
    import pandas as pd

    given = [paths] if isinstance(paths, str) or not isinstance(paths, Iterable) else list(paths)
    if not all(isinstance(path, str | os.PathLike) for path in given):
        raise LayerscopeError(f"Expected paths of files or folders, not {brief(paths)}. For a model, use plan.")
    settings = Settings.of(
        backends, shapes, target=target, route=route, reduce_fp32_to_fp16=reduce_fp32_to_fp16,
        infer_shapes=infer_shapes, allow_expanded_dims=allow_expanded_dims, allow=allow,
    )  # fmt: skip
    (files, passed_over), rows = files_in(os.fspath(path) for path in given), []
    with reporting(progress) as report:
        for checked in check_files(files, settings, executor):
            rows.append(checked.to_row())
            report(len(rows), len(files), "Checking")
    table = pd.DataFrame(rows, columns=COLUMNS)
    table.attrs["passed_over"] = passed_over
    return table


def check_files(files: Sequence[str], settings: Settings, executor: Executor | None = None) -> Iterator[Checked]:
    """Yields the results in the order of `files`, each as soon as those before it are done."""
    work, early = functools.partial(_check_from, Path.cwd(), settings), dict[str, Checked]()
    with contextlib.closing(completed(work, files, executor)) as finished:
        for file in files:
            while file not in early:
                early.update([next(finished)])
            yield early.pop(file)


def _check_from(folder: Path, settings: Settings, file: str) -> Checked:
    """Checks a file whose path is relative to `folder`: a worker may have been started in another."""
    elsewhere = file and folder != Path.cwd()
    return replace(check_file(str(folder / Path(file).expanduser()) if elsewhere else file, settings), file=file)


def check_file(file: str, settings: Settings) -> Checked:
    """Checks one file. Bad input is a result too, so that one file does not stop the others."""
    try:
        model = load(file, settings.shapes)
        if not model.is_imported:
            return _check_layer(file, model.layers[0], settings)
        return _check_model(file, model, settings)
    except LayerscopeError as error:
        message = str(error) if Path(file).name in str(error) else f"{file}: {error}"
        if file and os.path.isdir(os.path.expanduser(file)):  # noqa: PTH111, PTH112
            message = f"{file} is a folder with no model and no .json file."
        return Checked(file, Result.BAD_INPUT, printable(message))


def _check_model(file: str, model: Model, settings: Settings) -> Checked:
    made = planned(model, settings.options)
    fallback, most, result = made.fallback, settings.max_fallback, Result(made.result.value)
    if result is Result.FALLS_BACK and most is not None and max(fallback.macs, fallback.bytes) <= most:
        result = Result.WITHIN_THRESHOLD
    summary = {
        "loads": made.loads,
        "backends": ",".join(made.backends),
        "target": made.target.name,
        "route": made.route,
        "fallback_layers": fallback.layers,
        "fallback_macs": fallback.macs,
        "fallback_bytes": fallback.bytes,
        "copies": len(made.copies),
        "problems": len(made.problems),
        "warnings": len(made.warnings),
    }
    return Checked(file, result, made.headline, str(made), summary, {"plan": made.to_dict()})


def _check_layer(file: str, layer: Layer, settings: Settings) -> Checked:
    options, target = settings.options, settings.options.target
    if unheeded := [name for name in ("route", *FLAGS) if getattr(options, name)]:
        raise LayerscopeError(f"{file} holds a single layer, and {unheeded[0]} is for a model.")
    verdicts = {judge.name: support(layer, judge, target).allowing(options.allow) for judge in settings.shown}
    in_order = [verdicts[name] for name in options.backend_names]
    taker = next((verdict for verdict in in_order if verdict.supported or verdict.status == "crashes"), None)
    if taker is None or not taker.loads:
        result = Result.FAILS
    elif not taker.runs:
        result = Result.WRONG_VALUES
    else:
        result = Result.ACCELERATED if taker is in_order[0] else Result.FALLS_BACK
    summary = {
        "loads": result is not Result.FAILS,
        "backends": ",".join(verdict.backend for verdict in in_order),
        "target": target.name,
    }
    details = {"layer": layer.to_dict(), "verdicts": [verdict.to_dict() for verdict in verdicts.values()]}
    shown = list(verdicts.values())
    headline, report = layer_headline(layer, shown, options), layer_text(layer, shown, options)
    return Checked(file, result, headline, report, summary, details)
