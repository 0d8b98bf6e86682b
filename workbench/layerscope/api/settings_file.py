"""`layerscope.toml`: how each of a repository's models is to be checked, and the repository's own boards."""

import contextlib
import glob
import json
import os
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import MISSING, dataclass, field, fields
from pathlib import Path
from typing import Any

from layerscope_engine.base.errors import LayerscopeError, Vocabulary, brief
from layerscope_engine.base.files import PathLike, checked_path, expanded
from layerscope_engine.formats.loading import read_shapes
from layerscope_engine.support import FLAGS, Board, PlanOptions, target_of
from layerscope_engine.support.boards import BUILT_IN_BOARDS
from layerscope_engine.support.targets import checked_board
from layerscope_engine.tensors import Shape
from layerscope_engine.tensors.values import read_real

from .finding_models import models_among

NAME, VERSION = "layerscope.toml", 1
MAX_BYTES = 1 << 20

_CHOICES = ("backends", "target", "route", "shapes", "max_fallback", "allow", *FLAGS)
_ALIASES = {"shape": "shapes", "threshold": "max_fallback"}
_FORMS = {"models": '[models."models/*.tflite"]', "boards": "[boards.my-box]"}


@dataclass(frozen=True, eq=False)
class Choices:
    """What one place says about checking: a call's arguments, the top of a settings file, or one of its globs."""

    origin: str
    """That place, as a message names it. It is empty for a call's arguments."""
    options: Mapping[str, Any] = field(default_factory=dict)
    """Arguments of `PlanOptions.of`, but for the route."""
    route: str | None = None
    shapes: Mapping[str, Shape] = field(default_factory=dict)
    max_fallback: float | None = None
    """A fraction."""
    files: frozenset[str] = frozenset()
    """For a settings file: the absolute paths of the models that it speaks of."""

    @classmethod
    def of(cls, given: Mapping[str, Any], origin: str = "", files: Iterable[str] = ()) -> "Choices":
        """Reads all but the target, which may be a settings file's board. None stands for no choice."""
        options = {name: value for name, value in given.items() if value is not None}
        shapes, most = read_shapes(options.pop("shapes", None)), options.pop("max_fallback", None)
        read = PlanOptions.of(**options | {"target": None})
        options = {name: value if name == "target" else getattr(read, name) for name, value in options.items()}
        route = options.pop("route", None)
        return cls(origin, options, route, shapes, None if most is None else read_threshold(most), frozenset(files))


def read_threshold(given: object, name: str = "max_fallback") -> float:
    """Reads a percentage, such as 2 or "2%", as a fraction."""
    with _located(name):
        percent = read_real(given.strip().removesuffix("%") if isinstance(given, str) else given)
        if isinstance(given, bool) or not 0 <= percent <= 100:
            raise LayerscopeError(f"Expected a percentage from 0 to 100, not {brief(given)}.")
    return percent / 100


@contextlib.contextmanager
def _located(place: str) -> Iterator[None]:
    try:
        yield
    except LayerscopeError as error:
        raise LayerscopeError(str(error), place) from None


@dataclass(frozen=True, eq=False)
class SettingsFile:
    path: str
    boards: tuple[Board, ...]
    defaults: Choices
    globs: tuple[Choices, ...]

    @classmethod
    def read(cls, path: PathLike) -> "SettingsFile":
        """Reads and checks the whole file. A key that is not known, and a glob that matches no model, are errors."""
        top, name = _parsed(path), os.fspath(path)
        boards, folder, globs = _boards_in(top, name), _absolute(path).parent, []

        def choices(table: Mapping[str, Any], origin: str, files: Iterable[str]) -> Choices:
            if "target" in table:
                table = {**table, "target": target_of(table["target"], boards)}
            return Choices.of(table, origin, files)

        with _located(name):
            tables = _tables(top, "models")
        for pattern, table in tables.items():
            origin = f"{name}: [models.{_value(pattern)}]"
            with _located(origin):
                globs.append(choices(_with_known_keys(table, _CHOICES), origin, _matches(pattern, folder)))
        with _located(name):
            everything = (file for table in globs for file in table.files)
            defaults = choices({key: top[key] for key in _CHOICES if key in top}, name, everything)
        return cls(name, boards, defaults, tuple(globs))

    def choices_for(self, file: str) -> tuple[Choices, ...]:
        """Lists what the file says about a model. Each overrides those before it."""
        return self.defaults, *(table for table in self.globs if absolute(file) in table.files)


def _absolute(path: PathLike) -> Path:
    return Path(absolute(expanded(path)))


def absolute(path: PathLike) -> str:
    """The path from the root. A link to a model keeps its own name, since that is what a glob matches."""
    folder, name = os.path.split(os.path.abspath(os.path.expanduser(path)))  # noqa: PTH100, PTH111
    return os.path.join(os.path.realpath(folder), name)  # noqa: PTH118


def nearest(folder: PathLike) -> str | None:
    """Finds the settings file in a folder or above it. Its path is relative where the current folder holds it."""
    start = Path(os.path.abspath(os.path.expanduser(folder)))  # noqa: PTH100, PTH111
    found = next((above / NAME for above in (start, *start.parents) if os.path.lexists(above / NAME)), None)
    return shown_path(found) if found else None


def shown_path(path: PathLike) -> str:
    """The path from the current folder if it lies below that, and otherwise as it is."""
    return str(Path(path).relative_to(Path.cwd()) if Path(path).is_relative_to(Path.cwd()) else path)


def boards_near(folder: PathLike) -> tuple[Board, ...]:
    """Reads only the boards of the settings file in a folder or above it."""
    path = nearest(folder)
    return _boards_in(_parsed(path), path) if path else ()


def entry_text(model: PathLike, options: PlanOptions, shapes: Mapping[str, Shape]) -> str:
    """Writes the table that has a model checked with these options, and the table of a board that is the user's.

    Its glob starts at the settings file above the model or, with none, at the current folder if that holds the model.
    """
    path, file = Path(absolute(model)), nearest(Path(model).parent)
    root = Path(absolute(file or NAME)).parent
    name = path.relative_to(root).as_posix() if path.is_relative_to(root) else path.name
    entries = {
        "backends": options.backend_names, "target": options.target.name, "route": options.route,
        **{flag: getattr(options, flag) for flag in FLAGS}, "allow": options.allow,
    }  # fmt: skip
    stated = {key: value for key, value in entries.items() if value or (file and value is not None)}  # To override it.
    lines = [f"[models.{_value(name)}]", *(f"{key} = {_value(value)}" for key, value in stated.items())]
    if shapes:
        lines.append(f"shapes = {{ {', '.join(f'{_value(n)} = {_value(shape)}' for n, shape in shapes.items())} }}")
    if (board := options.target.board) and board not in BUILT_IN_BOARDS:
        given = {key.name: getattr(board, key.name) for key in fields(Board)[1:]}
        lines += ["", f"[boards.{_value(board.name)}]  # Unless the file has it already."]
        lines += [f"{key} = {_value(value)}" for key, value in given.items() if value or value is False]
    return "\n".join(lines) + "\n"


def _value(value: object) -> str:
    """Text, flags and lists are written alike in TOML and in JSON."""
    return json.dumps(value, ensure_ascii=False)


def _parsed(path: PathLike) -> dict[str, Any]:
    file = expanded(path)
    is_empty = os.path.isfile(file) and not file.stat().st_size  # noqa: PTH113
    content = b"" if is_empty else checked_path(path, MAX_BYTES).read_bytes()
    try:
        top = tomllib.loads(content.decode("utf-16" if content[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig"))
    except (ValueError, RecursionError) as error:
        forms = f'Text and paths go in straight quotes, as in target = "pi5" or {_FORMS["models"]}.'
        raise LayerscopeError(f"{path} is not valid TOML: {error}. {forms}") from None
    with _located(os.fspath(path)):
        for key, value in top.items():
            if isinstance(value, dict) and set(key) & set("*/.?"):
                raise LayerscopeError(f"A glob goes under `models`, as in [models.{_value(key)}].")
        top = _with_known_keys(top, (*_CHOICES, *_FORMS, "version"))
        if (version := top.get("version", VERSION)) != VERSION:
            raise LayerscopeError(f"It has version {brief(version)}; this release reads version {VERSION}.")
    return top


def _with_known_keys(table: Mapping[str, Any], keys: Iterable[str]) -> dict[str, Any]:
    names = {key: key for key in keys}
    known = Vocabulary("key", names, {alias: key for alias, key in _ALIASES.items() if key in names})
    found = {known[key]: value for key, value in table.items()}
    if len(found) < len(table):
        raise LayerscopeError(f"Two of the keys {', '.join(table)} mean the same.")
    return found


def _tables(top: Mapping[str, Any], key: str) -> dict[str, dict[str, Any]]:
    tables = top.get(key, {})
    if not isinstance(tables, dict) or not all(isinstance(table, dict) for table in tables.values()):
        raise LayerscopeError(f"Expected a table for each, such as {_FORMS[key]}.", key)
    return tables


def _boards_in(top: Mapping[str, Any], name: str) -> tuple[Board, ...]:
    with _located(name):
        tables = _tables(top, "boards")
    boards, keys = [], fields(Board)[1:]
    for board, table in tables.items():
        with _located(f"{name}: [boards.{board}]"):
            given = _with_known_keys(table, [key.name for key in keys])
            if missing := [key.name for key in keys if key.default is MISSING and key.name not in given]:
                raise LayerscopeError("It is missing.", missing[0])
            boards.append(checked_board(Board(board, **given)))
    return tuple(boards)


def _matches(pattern: str, folder: Path) -> list[str]:
    """The models that a glob matches, with those in the folders that it matches."""
    pattern = pattern.replace("\\", "/")
    is_literal = bool(pattern) and os.path.lexists(folder / pattern)
    names = [pattern] if is_literal else glob.glob(pattern, root_dir=folder, recursive=True)  # noqa: PTH207
    if found := models_among(folder / name for name in sorted(names)):
        return [absolute(file) for file in found]
    raise LayerscopeError(f"It matches no model in {folder}.")
