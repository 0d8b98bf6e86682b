"""Finds the models in the files and folders that a user names."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from layerscope_engine.base.file_kinds import MODELS, Kind, kind_by_name, kind_of
from layerscope_engine.base.files import expanded

_LAYERS = (Kind.LAYER, Kind.LAYER_REPRODUCER)


class Found(NamedTuple):
    files: list[str]
    passed_over: list[str]
    """A sentence for each thing in a folder that is, or may hold, a model and is not among the `files`."""


def files_in(paths: Iterable[str]) -> Found:
    """Each folder gives the models under it, or its .json files if it has no model. An empty one stays as it is."""
    found = Found([], [])
    for path in paths:
        is_folder = path and os.path.isdir(expanded(path))  # noqa: PTH112  Path.is_dir raises on a name that is too long.
        inside = _in_folder(expanded(path), found.passed_over) if is_folder else []
        found.files.extend(map(str, inside) if inside else [path])
    return Found(list(dict.fromkeys(found.files)), found.passed_over)


def models_among(paths: Iterable[Path]) -> list[Path]:
    """Keeps the files that hold a model or a layer, or are named like one. A folder gives those under it."""
    files = dict.fromkeys(file for path in paths for file in (_walk(path, []) if path.is_dir() else [path]))
    visible = sorted(file for file in files if not file.name.startswith("."))
    return [
        file for file in visible if kind_by_name(file) in MODELS or _kind(file, []) in (*MODELS, Kind.NNAPI, *_LAYERS)
    ]


def _in_folder(folder: Path, passed_over: list[str]) -> list[Path]:
    kinds = {file: _kind(file, passed_over) for file in sorted(_walk(folder, passed_over))}
    visible = {file: kind for file, kind in kinds.items() if not file.name.startswith(".")}
    chosen = [file for file, kind in visible.items() if kind in MODELS or kind_by_name(file) in MODELS]
    if chosen:
        chosen = sorted({*chosen, *(file for file, kind in visible.items() if kind is Kind.NNAPI)})
    else:
        documents = (Kind.NNAPI, *_LAYERS)
        chosen = [file for file, kind in visible.items() if kind in documents or file.suffix.casefold() == ".json"]
    for file in sorted(kinds.keys() - set(chosen)):
        if kinds[file] in (*MODELS, *_LAYERS, Kind.NNAPI, Kind.OTHER_MODEL) and not file.name.startswith("._"):
            passed_over.append(f"{file}: it is {'hidden' if file not in visible else kinds[file].value}.")
    return chosen


def _kind(file: Path, passed_over: list[str]) -> Kind:
    """A broken link, or a file that cannot be read, goes by its name: if that is a model's, its check says why."""
    try:
        return kind_of(file) if file.is_file() else kind_by_name(file)
    except OSError as error:
        if kind_by_name(file) not in MODELS:
            passed_over.append(f"{file}: {error.strerror}.")
        return kind_by_name(file)


def _walk(folder: Path, passed_over: list[str]) -> Iterator[Path]:
    """Links to folders are followed, and each folder is entered once."""
    entered: set[str] = set()

    def unreadable(error: OSError) -> None:
        passed_over.append(f"{error.filename}: {error.strerror}.")

    for parent, folders, names in os.walk(folder, onerror=unreadable, followlinks=True):
        if (real := os.path.realpath(parent)) in entered:
            folders.clear()
            continue
        entered.add(real)
        passed_over += [f"{Path(parent, name)}: it is a hidden folder." for name in folders if name.startswith(".")]
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        yield from (Path(parent, name) for name in names)
