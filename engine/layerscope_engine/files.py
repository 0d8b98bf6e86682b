"""Opening users' files with clear errors, and the versioned JSON envelope of everything that layerscope saves."""

import contextlib
import json
import os
import secrets
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from .errors import LayerscopeError, brief

PathLike = str | os.PathLike[str]

MAX_JSON_BYTES = 256 << 20
MODEL_SUFFIXES = (".tflite", ".lite", ".onnx")


def checked_path(path: PathLike, limit: int | None = None) -> Path:
    """The path of a readable file that is not empty, not a stand-in for another, and within `limit` bytes."""
    file = Path(os.path.expanduser(path))  # noqa: PTH111
    try:
        if file.is_dir():
            raise LayerscopeError(f"{file} is a folder, not a file.")
        if file.exists() and not file.is_file():
            raise LayerscopeError(f"{file} is not a regular file.")
        size = file.stat().st_size
        with file.open("rb") as stream:
            head = stream.read(256)
    except FileNotFoundError:
        raise LayerscopeError(f"{file} does not exist.") from None
    except OSError as error:
        raise LayerscopeError(f"{file} cannot be read: {error.strerror}.") from None
    if not size:
        raise LayerscopeError(f"{file} is empty.")
    if head.startswith(b"version https://git-lfs"):
        raise LayerscopeError(f"{file} is a Git LFS pointer, not the file itself. Run `git lfs pull` to fetch it.")
    if head.lstrip(b"\xef\xbb\xbf \t\r\n").lower().startswith((b"<!doctype", b"<html", b"<?xml", b"<head")):
        raise LayerscopeError(f"{file} is a web page. Download the raw file instead of the page that shows it.")
    if limit is not None and size > limit:
        raise LayerscopeError(f"{file} holds {size / 2**20:,.0f} MiB; the limit is {limit / 2**20:,.0f} MiB.")
    return file


def parse_json(text: bytes | str, name: str) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise LayerscopeError(
            f"{name} is not valid JSON: {error.msg} at line {error.lineno}, column {error.colno}."
        ) from None
    except ValueError:
        raise LayerscopeError(f"{name} is not JSON text.") from None
    except RecursionError:
        raise LayerscopeError(f"{name} is nested too deeply to read.") from None


def read_json(path: PathLike) -> Any:
    file = checked_path(path, MAX_JSON_BYTES)
    return parse_json(file.read_bytes(), str(file))


@contextlib.contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """A scratch path to write to, which takes the place of `path` only once it is whole."""
    file = Path(os.path.expanduser(path))  # noqa: PTH111
    scratch = file.parent / f".{secrets.token_hex(4)}.{file.name}"
    try:
        try:
            yield scratch
            scratch.replace(file)
        finally:
            scratch.unlink(missing_ok=True)
    except OSError as error:
        raise LayerscopeError(f"{file} cannot be written: {error.strerror}.") from None


def write_text(path: PathLike, text: str) -> None:
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="")


def check_not_a_model(path: PathLike) -> None:
    if Path(path).suffix.casefold() in MODEL_SUFFIXES:
        raise LayerscopeError(f"{path} is the name of a model: choose another to write to.")


def write_result(path: PathLike, text: str) -> None:
    """As `write_text`, for a report or a table, which a slip of the hand must not put in a model's place."""
    check_not_a_model(path)
    write_text(path, text)


def wrap(kind: str, version: int, body: Mapping[str, Any]) -> dict[str, Any]:
    return {"format": f"layerscope.{kind}", "version": version, **body}


def unwrap(saved: object, kind: str, newest: int, name: str) -> dict[str, Any]:
    """Checks that a saved document is of this kind, and of a version that this release reads."""
    if not isinstance(saved, dict) or saved.get("format") != f"layerscope.{kind}":
        other = saved.get("format") if isinstance(saved, dict) else None
        raise LayerscopeError(f"{name} is not a saved {kind}" + (f": its format is {brief(other)}." if other else "."))
    version = saved.get("version")
    if type(version) is not int or version < 1:
        raise LayerscopeError(f"{name} has no valid format version.")
    if version > newest:
        raise LayerscopeError(
            f"{name} has format version {version}; this release reads up to {newest}. Upgrade layerscope."
        )
    return saved
