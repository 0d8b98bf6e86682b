"""The one way in which layerscope writes a file, and the files that it will not replace."""

import contextlib
import os
import secrets
import stat
from collections.abc import Iterable, Iterator
from pathlib import Path

from .errors import LayerscopeError
from .file_kinds import Kind, kind_by_name, kind_of
from .files import PathLike, expanded

Pieces = Iterable[bytes | bytearray | memoryview]

_ALSO_REPLACES = {
    Kind.REPORT: Kind.PAGE,
    Kind.LAYER: Kind.LAYER_REPRODUCER,
    Kind.LAYER_REPRODUCER: Kind.LAYER,
    Kind.TFLITE: Kind.TFLITE_REPRODUCER,
}
"""What else a file may take the place of, where the user has given its name."""
_RESERVED_NAMES = (Kind.TFLITE, Kind.ONNX, Kind.ARMNN, Kind.OTHER_MODEL, Kind.NOTEBOOK, Kind.ARRAY)
"""Their suffixes are not for files of other kinds."""
_JSON_KINDS = (Kind.LAYER, Kind.LAYER_REPRODUCER, Kind.NNAPI, Kind.PROFILE, Kind.TRACE)


@contextlib.contextmanager
def _reporting(file: Path) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise LayerscopeError(f"{file} cannot be written: {error.strerror}.") from None


def check_writable(path: PathLike, kind: Kind, *, inputs: Iterable[PathLike] = (), named: bool = True) -> Path:
    """Raises what `write_file` would for this path, so that a long job can be refused before it starts."""
    file = expanded(path)
    with _reporting(file):
        if file.is_dir():
            raise LayerscopeError(f"{file} cannot be written: it is a folder.")
        if not Path(os.path.realpath(file)).parent.is_dir():
            raise LayerscopeError(f"{file} cannot be written: there is no such folder.")
        if file.exists() and not file.is_file():
            return file
        for source in map(expanded, inputs):
            if file.exists() and source.exists() and file.samefile(source):
                raise LayerscopeError(f"{file} is an input, which is never written over. Choose another name.")
        if file.exists() and file.stat().st_size:
            _check_replaceable(file, kind, named=named)
        reserved = kind_by_name(file)
        if reserved in _RESERVED_NAMES and kind not in (reserved, _ALSO_REPLACES.get(reserved)):
            raise LayerscopeError(f"{file} is the name of {reserved.value}, not of {kind.value}. Choose another.")
    return file


def _check_replaceable(file: Path, kind: Kind, *, named: bool) -> None:
    held = kind_of(file)
    is_blank_json = held is Kind.UNKNOWN and kind in _JSON_KINDS and file.suffix.casefold() == ".json"
    if held is not kind and not (named and (held is _ALSO_REPLACES.get(kind) or is_blank_json)):
        raise LayerscopeError(
            f"{file} holds {held.value}, which {kind.value} never replaces. Choose another name, or delete it first."
        )
    if not os.access(file, os.W_OK):
        raise LayerscopeError(f"{file} cannot be written: it is read-only.")


def write_file(
    path: PathLike,
    data: str | bytes | Pieces,
    kind: Kind,
    *,
    inputs: Iterable[PathLike] = (),
    named: bool = True,
    append: bool = False,
) -> Path:
    """Writes a file whole or not at all, through any link, and with the mode of the one that it replaces.

    A pipe or a device is written to, and stays what it is.

    Args:
        path: Where to write.
        data: Text is written as UTF-8, and pieces one after another.
        kind: What the data is. A file of another kind is never replaced.
        inputs: The files that the caller has read. None of them is replaced.
        named: False for a name that the user did not give. That replaces only a file that layerscope wrote.
        append: Adds to the end of the file instead.
    """
    file = check_writable(path, kind, inputs=inputs, named=named)
    raw = data.encode(errors="replace") if isinstance(data, str) else data
    pieces = [raw] if isinstance(raw, bytes) else raw
    with _reporting(file):
        if append or (file.exists() and not file.is_file()):
            with file.open("ab") as stream:
                stream.writelines(pieces)
        else:
            _replace(Path(os.path.realpath(file)), pieces)
    return file


def _replace(file: Path, pieces: Pieces) -> None:
    scratch = file.with_name(f".layerscope-{secrets.token_hex(4)}")
    try:
        with scratch.open("xb") as stream:
            if file.exists():
                scratch.chmod(stat.S_IMODE(file.stat().st_mode))
            stream.writelines(pieces)
            stream.flush()
            os.fsync(stream.fileno())
        scratch.replace(file)
    finally:
        scratch.unlink(missing_ok=True)
