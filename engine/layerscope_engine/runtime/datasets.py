"""Reads many samples of a model's inputs, one at a time, from arrays, iterables, .npy and .npz files or a folder."""

import contextlib
import itertools
import math
import os
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np

from layerscope_engine.base.errors import LayerscopeError, brief
from layerscope_engine.base.files import PathLike, checked_path, expanded
from layerscope_engine.base.wording import counted, listed
from layerscope_engine.graph import Model
from layerscope_engine.tensors import Shape, shape_text

from .inputs import SAVE_HINT, array_file, as_array, by_name, read_input, read_inputs
from .samples import Array

RANDOM = "random"
RANDOM_SAMPLES = 8

Sample = dict[str, Array]

_UNREADABLE = (ValueError, OSError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error)
_SUFFIXES = (".npy", ".npz")


class _Stored(NamedTuple):
    """An array in a .npy file, or one of those in a .npz file."""

    file: Path
    member: str | None = None

    @contextlib.contextmanager
    def opened(self) -> Iterator[IO[bytes]]:
        with _reading(self.file), contextlib.ExitStack() as stack:
            if self.member is None:
                yield stack.enter_context(self.file.open("rb"))
            else:
                yield stack.enter_context(stack.enter_context(zipfile.ZipFile(self.file)).open(self.member))


@contextlib.contextmanager
def _reading(file: Path) -> Iterator[None]:
    try:
        yield
    except LayerscopeError:
        raise
    except _UNREADABLE as error:
        raise LayerscopeError(f"{file} is not a whole .npy or .npz file of numbers: {error}") from None


def is_random(data: object) -> bool:
    """Says whether the user has asked for random data."""
    return isinstance(data, str) and data.strip().casefold() == RANDOM


def samples_of(model: Model, data: object, argument: str, seed: int = 0, *, strict: bool = True) -> Iterator[Sample]:
    """Yields each sample: finite arrays in their stored types, by input. There is at least one.

    Args:
        model: Whose inputs they are.
        data: "random"; or a batch, which gives each input an array of one sample or of many; or an iterable of
            batches, a function that returns one, or a folder of files.
        argument: What the user calls the data, for messages.
        seed: For the random samples.
        strict: False lets a sample leave inputs out, and hold infinities, as an attention mask can.
    """
    if is_random(data):
        yield from (read_inputs(model, None, fill_seed=seed + number) for number in range(RANDOM_SAMPLES))
        return
    count = 0
    try:
        for batch in _batches(model, data):
            for sample in _samples(model, batch, strict):
                yield {name: _checked(model, name, values, count, strict) for name, values in sample.items()}
                count += 1
    except LayerscopeError as error:
        raise LayerscopeError(str(error), argument) from None
    if not count:
        raise LayerscopeError("It holds no samples.", argument)


def _checked(model: Model, name: str, given: Array, number: int, strict: bool) -> Array:
    with np.errstate(over="ignore"):
        values = read_input(model, name, given)
    if values.dtype.kind in "fc" and (~np.isfinite(values) if strict else np.isnan(values)).any():
        what = "NaN" if np.isnan(values).any() else "an infinite value"
        raise LayerscopeError(f"Sample {number} has {what} in input {name!r}. Leave that sample out, or mend it.")
    return values


def _is_path(given: object) -> bool:
    return isinstance(given, str | os.PathLike)


def _is_one_array(given: object) -> bool:
    """Says whether it is an array, or the name of a file of one."""
    return hasattr(given, "__array__") or (_is_path(given) and not str(given).casefold().endswith(".npz"))


def _batches(model: Model, data: object) -> Iterable[object]:
    if isinstance(data, str | os.PathLike) and (folder := expanded(data)).is_dir():
        visible = (file for file in folder.iterdir() if not file.name.startswith("."))  # macOS leaves ._x.npy files.
        files = sorted(file for file in visible if file.suffix.casefold() in _SUFFIXES)
        if not files:
            raise LayerscopeError(f"{folder} holds no .npy or .npz file. {SAVE_HINT}")
        return files
    if _is_path(data) or hasattr(data, "__array__") or isinstance(data, Mapping):
        return [data]
    if isinstance(data, list | tuple) and data and len(model.inputs) > 1 and all(map(_is_one_array, data)):
        return [data]
    if callable(data) and not isinstance(data, Iterable):
        data = data()
    if not isinstance(data, Iterable) or isinstance(data, bytes):
        raise LayerscopeError(
            f"Expected arrays, an iterable of samples, a .npy or .npz file or 'random', not {brief(data)}."
        )
    return data


def _archived(model: Model, path: PathLike) -> list[object]:
    """Returns the batches in a .npz file. Beside arrays that are named after the inputs, it may hold others."""
    file = checked_path(path)
    with _reading(file), zipfile.ZipFile(file) as archive:
        arrays = {name.removesuffix(".npy"): _Stored(file, name) for name in archive.namelist()}
    if arrays.keys() >= set(model.inputs):
        return [{name: arrays[name] for name in model.inputs}]
    is_nameless = list(arrays) == [f"arr_{n}" for n in range(len(arrays))]
    if len(model.inputs) == 1 and (is_nameless or len(arrays) == 1):
        return [[stored] for stored in arrays.values()]
    return [list(arrays.values()) if is_nameless else arrays]


def _samples(model: Model, batch: object, strict: bool) -> Iterator[Sample]:
    if isinstance(batch, str | os.PathLike) and not _is_one_array(batch):
        for inner in _archived(model, batch):
            yield from _samples(model, inner, strict)
        return
    is_numbers = isinstance(batch, list | tuple) and batch and isinstance(batch[0], list | float | int)
    named = by_name(model.inputs, [batch] if is_numbers and len(model.inputs) == 1 else batch)
    if strict and (missing := [name for name in model.inputs if name not in named]):
        raise LayerscopeError(f"No values were given for {listed(missing)}.")
    names = [name for name in model.inputs if name in named]
    columns = [_pieces(name, named[name], model.tensors[name].shape) for name in names]
    for count, row in enumerate(itertools.zip_longest(*columns)):
        if ended := [name for name, values in zip(names, row, strict=True) if values is None]:
            raise LayerscopeError(f"Input {ended[0]!r} has {counted(count, 'sample')}, and another input has more.")
        yield dict(zip(names, row, strict=True))


def _count(name: str, given: Shape, wanted: Shape) -> int:
    """Returns how many samples an array holds: they lie along a first axis of their own, or along the batch's."""
    if wanted in (given, (1, *given)):
        return 1
    if given and (given[1:] == wanted or not given[0]):
        return given[0]
    if wanted and len(given) == len(wanted) and given[1:] == wanted[1:] and wanted[0] and given[0] >= wanted[0]:
        return given[0] // wanted[0]  # A last batch that is not full is left out.
    many = "×".join(["N", *map(str, wanted[1:] if wanted[:1] == (1,) else wanted)])
    is_turned = sorted(given[-3:]) == sorted(wanted[-3:]) and given[-3:] != wanted[-3:]
    raise LayerscopeError(
        f"Input {name!r} needs the shape {shape_text(wanted)}, or {many} for N samples, not {shape_text(given)}."
        + " Are the channels on the wrong axis?" * is_turned
    )


def _pieces(name: str, given: object, shape: Shape) -> Iterator[Array]:
    if isinstance(given, str | os.PathLike):
        given = _Stored(array_file(given))
    if isinstance(given, _Stored):
        return _stored_pieces(name, given, shape)
    return _array_pieces(name, as_array(given), shape)


def _array_pieces(name: str, values: Array, shape: Shape) -> Iterator[Array]:
    count = _count(name, values.shape, shape)
    if values.size == math.prod(shape) and count == 1:
        return iter([values.reshape(shape)])
    rows = 1 if values.shape[1:] == shape else shape[0] if count else 0
    return (values[number * rows : (number + 1) * rows].reshape(shape) for number in range(count))


def _stored_pieces(name: str, stored: _Stored, shape: Shape) -> Iterator[Array]:
    """Reads the file in order. A memory map of it would stay resident as it is read."""
    with stored.opened() as stream:
        is_first_version = np.lib.format.read_magic(stream) == (1, 0)
        read = np.lib.format.read_array_header_1_0 if is_first_version else np.lib.format.read_array_header_2_0
        held, is_column_major, dtype = read(stream)
        if dtype.kind not in "biufc":
            raise ValueError(f"it holds values of type {dtype}.")
        count = _count(name, held, shape)
        if is_column_major:  # Each sample is then spread over the whole file.
            stream.seek(0)
            yield from _array_pieces(name, np.lib.format.read_array(stream), shape)
            return
        size = math.prod(shape)
        for _ in range(count):
            if len(data := stream.read(size * dtype.itemsize)) < size * dtype.itemsize:
                raise EOFError("it ends early.")
            yield np.frombuffer(data, dtype).reshape(shape)
