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

from layerscope_engine.backends import DEFAULT_TARGET, Backend, Target, backends_of, support, target_of
from layerscope_engine.errors import LayerscopeError, brief, words
from layerscope_engine.files import MODEL_SUFFIXES, PathLike
from layerscope_engine.frontends import ROUTES, load
from layerscope_engine.layers import Layer, Model
from layerscope_engine.planner import DEFAULT_BACKENDS

from .executors import completed
from .plan_reports import printable, wrapped
from .planning import plan
from .progress import Progress, reporting
from .style import STATUS_LOOKS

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
    FAILS = "fails"
    BAD_INPUT = "bad input"

    @property
    def exit_status(self) -> int:
        return {Result.FALLS_BACK: 1, Result.FAILS: 1, Result.BAD_INPUT: 2}.get(self, 0)


@dataclass(frozen=True)
class Settings:
    backends: tuple[Backend, ...] | None = None
    """None: CpuAcc, then CpuRef; and for a single layer, the verdicts of all backends are shown."""
    target: Target | str = DEFAULT_TARGET
    route: str | None = None
    shapes: Mapping[str, object] = field(default_factory=dict)
    reduce_fp32_to_fp16: bool = False
    infer_shapes: bool = False
    allow_expanded_dims: bool = False
    max_fallback: float | None = None
    """The fraction of the MACs, and of the bytes, that may fall back."""

    @classmethod
    def of(cls, backends: Any, target: Target | str, route: str | None, **rest: Any) -> "Settings":
        """A mistake in an option is reported once, before any file is read."""
        judges = None if backends is None else backends_of(backends)
        return cls(judges, target_of(target), None if route is None else words("route", ROUTES)[route], **rest)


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


def files_in(paths: Iterable[str]) -> list[str]:
    """Each folder gives the models under it, or its .json files if it has no model. An empty one stays as it is."""
    files: list[str] = []
    for path in paths:
        inside = sorted(_walk(Path(os.path.expanduser(path)))) if path else []  # noqa: PTH111
        models = [file for file in inside if file.suffix.casefold() in MODEL_SUFFIXES]
        found = models or [file for file in inside if file.suffix.casefold() == ".json"]
        files += map(str, found) if found else [path]
    return list(dict.fromkeys(files))


def _walk(folder: Path) -> Iterator[Path]:
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith(".")]
        yield from (Path(parent, name) for name in names if not name.startswith("."))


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
    executor: Executor | None = None,
    progress: Progress | bool = True,
) -> "pd.DataFrame":
    """A row for each model in these files and folders: whether it loads, and what falls back. Options: see `plan`.

    A file that cannot be read has the result "bad input". An executor's workers must see the files at the same paths.
    """
    import pandas as pd

    given = [paths] if isinstance(paths, str) or not isinstance(paths, Iterable) else list(paths)
    if not all(isinstance(path, str | os.PathLike) for path in given):
        raise LayerscopeError(f"Expected paths of files or folders, not {brief(paths)}. For a model, use plan.")
    settings = Settings.of(
        backends, target, route, shapes=shapes or {}, reduce_fp32_to_fp16=reduce_fp32_to_fp16,
        infer_shapes=infer_shapes, allow_expanded_dims=allow_expanded_dims,
    )  # fmt: skip
    files, rows = files_in(os.fspath(path) for path in given), []
    with reporting(progress) as report:
        for checked in check_files(files, settings, executor):
            rows.append(checked.to_row())
            report(len(rows), len(files), "Checking")
    return pd.DataFrame(rows, columns=COLUMNS)


def check_files(files: Sequence[str], settings: Settings, executor: Executor | None = None) -> Iterator[Checked]:
    """In the order of `files`, each as soon as those before it are done."""
    work, early = functools.partial(_check_from, Path.cwd(), settings), dict[str, Checked]()
    with contextlib.closing(completed(work, files, executor)) as finished:
        for file in files:
            while file not in early:
                early.update([next(finished)])
            yield early.pop(file)


def _check_from(folder: Path, settings: Settings, file: str) -> Checked:
    """A worker may have been started in another folder than the one that `file` is relative to."""
    elsewhere = file and folder != Path.cwd()
    return replace(check_file(str(folder / Path(file).expanduser()) if elsewhere else file, settings), file=file)


def check_file(file: str, settings: Settings) -> Checked:
    """Bad input is a result too, so that one file does not stop the others."""
    try:
        model = load(file, settings.shapes)
        if model.source is None:
            return _check_layer(file, model.layers[0], settings)
        return _check_model(file, model, settings)
    except LayerscopeError as error:
        message = str(error) if Path(file).name in str(error) else f"{file}: {error}"
        if file and os.path.isdir(os.path.expanduser(file)):  # noqa: PTH111, PTH112
            message = f"{file} is a folder with no .tflite, .onnx or .json file."
        return Checked(file, Result.BAD_INPUT, printable(message))


def _check_model(file: str, model: Model, settings: Settings) -> Checked:
    made = plan(
        model,
        settings.backends or DEFAULT_BACKENDS,
        target=settings.target,
        route=settings.route,
        reduce_fp32_to_fp16=settings.reduce_fp32_to_fp16,
        infer_shapes=settings.infer_shapes,
        allow_expanded_dims=settings.allow_expanded_dims,
    )
    fallback, most = made.fallback, settings.max_fallback
    if made.accelerated or not made.runs:
        result = Result.ACCELERATED if made.runs else Result.FAILS
    elif most is not None and max(fallback.macs, fallback.bytes) <= most:
        result = Result.WITHIN_THRESHOLD
    else:
        result = Result.FALLS_BACK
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
    target, preferred = target_of(settings.target), backends_of(settings.backends or DEFAULT_BACKENDS)
    verdicts = {judge.name: support(layer, judge, target) for judge in backends_of(settings.backends)}
    in_order = [verdicts[judge.name] for judge in preferred]
    taker = next((verdict for verdict in in_order if verdict.supported or verdict.status == "crashes"), None)
    if taker is None or not taker.runs:
        result = Result.FAILS
    else:
        result = Result.ACCELERATED if taker is in_order[0] else Result.FALLS_BACK
    answers = ", ".join(f"{name} {STATUS_LOOKS[verdict.status].label}" for name, verdict in verdicts.items())
    headline = f"{layer.kind} on {target.name}: {answers}."
    lines = [headline, "", str(layer), ""]
    for name, verdict in verdicts.items():
        lines.append(f"{name}: {STATUS_LOOKS[verdict.status]}")
        for prefix, findings in (("", verdict.reasons), ("Warning: ", verdict.warnings)):
            lines += [wrapped(f"{prefix}{finding} [{finding.id}]", "  - ", "    ") for finding in findings]
    summary = {
        "loads": result is not Result.FAILS,
        "backends": ",".join(verdict.backend for verdict in in_order),
        "target": target.name,
    }
    details = {"layer": layer.to_dict(), "verdicts": [verdict.to_dict() for verdict in verdicts.values()]}
    return Checked(file, result, headline, "\n".join([*lines, "", f"Target: {target}."]), summary, details)
