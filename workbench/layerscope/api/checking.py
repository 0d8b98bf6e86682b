"""Checks files and folders of models. A file's settings and its result pickle, so any executor can do the work."""

import contextlib
import functools
import os
import socket
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import Executor
from dataclasses import dataclass, field, replace
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Any

from layerscope_engine.base.errors import LayerscopeError, brief, printable
from layerscope_engine.base.files import PathLike
from layerscope_engine.base.progress import Progress
from layerscope_engine.graph import Model
from layerscope_engine.layers import Layer
from layerscope_engine.support import FLAGS, Backend, Target, support

from ..parallel.executors import completed
from ..parallel.progress import reporting
from ..render.layers import layer_headline, layer_text
from ..render.options import extra_options
from .check_settings import Config, Offer, Selection, Settings, select
from .other_route import other_route, with_note
from .planning import planned

if TYPE_CHECKING:
    import pandas as pd

COLUMNS = (
    "file", "result", "loads", "backends", "target", "route", "fallback_layers", "fallback_macs", "fallback_bytes",
    "copies", "problems", "warnings", "headline", "host",
    "options", "allowed", "fallback_time_low", "fallback_time_high", "max_fallback", "settings", "other_route",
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
class Checked:
    file: str
    result: Result
    headline: str
    report: str = ""
    summary: Mapping[str, Any] = field(default_factory=dict)
    details: Mapping[str, Any] = field(default_factory=dict)
    host: str = field(default_factory=socket.gethostname)
    taken: frozenset[Offer] | None = None
    """The shapes and routes that fit the file. None where it could not be read."""

    def to_row(self) -> dict[str, Any]:
        """A value for each of COLUMNS."""
        known = {"file": self.file, "result": self.result.value, "headline": self.headline, "host": self.host}
        known |= self.summary
        return {name: known.get(name) for name in COLUMNS}

    def to_dict(self) -> dict[str, Any]:
        return {**self.to_row(), **self.details}


def check(
    paths: PathLike | Iterable[PathLike] | None = None,
    backends: Iterable[Backend | str] | Backend | str | None = None,
    *,
    target: Target | str | None = None,
    route: str | None = None,
    shapes: Mapping[str, object] | None = None,
    reduce_fp32_to_fp16: bool | None = None,
    infer_shapes: bool | None = None,
    allow_expanded_dims: bool | None = None,
    allow: Iterable[str] | str | None = None,
    max_fallback: float | str | None = None,
    config: Config = True,
    executor: Executor | None = None,
    progress: Progress | bool = True,
) -> "pd.DataFrame":
    """Plans each model in these files and folders, and returns a table with a row for each.

    A file that cannot be read has the result "bad input". `attrs["passed_over"]` lists what a folder holds that may be
    a model and was not checked. An argument that is left out comes from the layerscope.toml in a model's folder or
    above it, and otherwise is as for `plan`.

    Args:
        paths: One or more files or folders. Left out, what the globs in layerscope.toml match.
        backends: In order of preference. Left out, CpuAcc and CpuRef.
        target: The board or build, such as "raspberry-pi-5" or "armv8.0".
        route: "parser" or "delegate" for a .tflite, as for `plan`. Left out, it is the parser, and the column
            `other_route` says what the delegate would do, where that differs.
        shapes: The shapes of inputs, by name. Each is for the models that have that input.
        reduce_fp32_to_fp16: As for `plan`.
        infer_shapes: As for `plan`.
        allow_expanded_dims: As for `plan`.
        allow: The ids of the rules whose wrong values you accept.
        max_fallback: The percentage of a model's MACs, and of its bytes, that may fall back.
        config: A settings file to take in place of layerscope.toml, or False for none.
        executor: A `concurrent.futures.Executor` to do the work. Its workers must see the files at the same paths.
        progress: Whether to show a progress bar, or a function of (done, total, label).
    """
    import pandas as pd

    given = [] if paths is None else [paths] if isinstance(paths, str) or not isinstance(paths, Iterable) else [*paths]
    if not all(isinstance(path, str | os.PathLike) for path in given):
        raise LayerscopeError(f"Expected paths of files or folders, not {brief(paths)}. For a model, use plan.")
    arguments = {
        "backends": backends, "target": target, "route": route, "shapes": shapes, "allow": allow,
        "reduce_fp32_to_fp16": reduce_fp32_to_fp16, "infer_shapes": infer_shapes,
        "allow_expanded_dims": allow_expanded_dims, "max_fallback": max_fallback,
    }  # fmt: skip
    selection, rows = select(None if paths is None else [os.fspath(path) for path in given], arguments, config), []
    with reporting(progress) as report:
        for checked in check_files(selection, executor):
            rows.append(checked.to_row())
            report(len(rows), max(len(rows), len(selection.settings)), "Checking")
    table = pd.DataFrame(rows, columns=COLUMNS)
    table.attrs["passed_over"] = selection.passed_over
    return table


def check_files(selection: Selection, executor: Executor | None = None) -> Iterator[Checked]:
    """Yields the results in the files' order, each as soon as those before it are done.

    A shape or a route that no file could take follows as bad input.
    """
    distinct = {id(settings): settings for settings in selection.settings.values()}  # Few, so the work stays small.
    tasks = [(file, id(settings)) for file, settings in selection.settings.items()]
    work, early = functools.partial(_check_from, Path.cwd(), distinct), dict[tuple[str, int], Checked]()
    settled: set[Offer] = set()
    with contextlib.closing(completed(work, tasks, executor)) as finished:
        for task in tasks:
            while task not in early:
                early.update([next(finished)])
            checked = early.pop(task)
            settled.update(selection.settings[checked.file].offers if checked.taken is None else checked.taken)
            yield checked
    for offer in selection.owed:
        if offer not in settled:
            yield Checked(offer.origin or offer.name, Result.BAD_INPUT, printable(offer.complaint))


def _check_from(folder: Path, distinct: Mapping[int, Settings], task: tuple[str, int]) -> Checked:
    """Checks a file whose path is relative to `folder`: a worker may have been started in another."""
    file, settings = task[0], distinct[task[1]]
    elsewhere = file and folder != Path.cwd()
    return replace(check_file(str(folder / Path(file).expanduser()) if elsewhere else file, settings), file=file)


def _with_settings(checked: Checked, settings: Settings) -> Checked:
    """Adds what the result was judged by, beyond the backends, the target and the route."""
    extras, most = extra_options(settings.options), settings.max_fallback
    stated = {name: extras.get(name, "") for name in ("options", "allowed")}
    summary = {**checked.summary, **stated, "max_fallback": most, "settings": settings.file}
    lines = [f"Settings: {printable(settings.file)}."] if settings.file else []
    if most is not None and checked.result in (Result.WITHIN_THRESHOLD, Result.FALLS_BACK):
        side = "within" if checked.result is Result.WITHIN_THRESHOLD else "not within"
        lines.append(f"The fallback is {side} the threshold of {100 * most:g}%.")
    return replace(checked, summary=summary, report="\n".join([checked.report, *lines]))


def check_file(file: str, settings: Settings) -> Checked:
    """Checks one file. Bad input is a result too, so that one file does not stop the others."""
    try:
        model, options, taken = settings.opened(file)
        settings = replace(settings, options=options)
        if model.is_imported:
            checked = _check_model(file, model, settings)
        else:
            checked = _check_layer(file, model.layers[0], settings)
        return replace(_with_settings(checked, settings), taken=taken)
    except LayerscopeError as error:
        message = str(error) if Path(file).name in str(error) else f"{file}: {error}"
        if file and os.path.isdir(os.path.expanduser(file)):  # noqa: PTH111, PTH112
            message = f"{file} is a folder with no model and no .json file."
        return Checked(file, Result.BAD_INPUT, printable(message))


def _check_model(file: str, model: Model, settings: Settings) -> Checked:
    made = planned(model, settings.options)
    other = "" if settings.options.route else other_route(made)
    fallback, most, result = made.fallback, settings.max_fallback, Result(made.result.value)
    if result is Result.FALLS_BACK and most is not None and max(fallback.macs, fallback.bytes) <= most:
        result = Result.WITHIN_THRESHOLD
    time = made.fallback_time
    summary = {
        "loads": made.loads,
        "backends": ",".join(made.backends),
        "target": made.target.name,
        "route": made.route,
        "fallback_layers": fallback.layers,
        "fallback_macs": fallback.macs,
        "fallback_bytes": fallback.bytes,
        "fallback_time_low": time and time.low,
        "fallback_time_high": time and time.high,
        "copies": len(made.copies),
        "problems": len(made.problems),
        "warnings": len(made.warnings),
        "other_route": other,
    }
    report = str(with_note(made, other))
    return Checked(file, result, made.headline, report, summary, {"plan": made.to_dict()})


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
        result = Result.ACCELERATED if taker.judge is options.preferred else Result.FALLS_BACK
    summary = {
        "loads": result is not Result.FAILS,
        "backends": ",".join(verdict.backend for verdict in in_order),
        "target": target.name,
    }
    details = {"layer": layer.to_dict(), "verdicts": [verdict.to_dict() for verdict in verdicts.values()]}
    shown = list(verdicts.values())
    headline, report = layer_headline(layer, shown, options), layer_text(layer, shown, options)
    return Checked(file, result, headline, report, summary, details)
