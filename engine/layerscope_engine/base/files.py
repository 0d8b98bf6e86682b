"""Opening users' files with clear errors, and the versioned JSON envelope of everything that layerscope saves."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from .errors import LayerscopeError, brief

PathLike = str | os.PathLike[str]

MAX_JSON_BYTES = 256 << 20


def expanded(path: PathLike) -> Path:
    """The path with `~` written out. Anything that is no path gets a clear error."""
    if not isinstance(path, str | os.PathLike) or not os.fspath(path) or "\0" in str(path):
        raise LayerscopeError(f"Expected the path of a file, not {brief(path)}.")
    return Path(os.path.expanduser(path))  # noqa: PTH111  Path.expanduser raises for an unknown user.


def name_of(path: PathLike) -> str:
    """A file's name as text that can be saved, whatever bytes the file system holds."""
    return os.fsencode(Path(path).name).decode(errors="replace")


def checked_path(path: PathLike, limit: int | None = None) -> Path:
    """The path of a readable file that is not empty, not a stand-in for another, and within `limit` bytes."""
    file = expanded(path)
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
