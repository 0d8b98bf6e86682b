"""Reads users' inputs: arrays or .npy files, in a list or by name, or one .npz file."""

import os
import zipfile
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from layerscope_engine.base.errors import LayerscopeError, brief, words
from layerscope_engine.base.files import PathLike, checked_path
from layerscope_engine.graph import Model
from layerscope_engine.tensors import TensorInfo, shape_text

from .samples import Array, Sampler, stored_type

SAVE_HINT = "Prepare the data as the model takes it, and save it with numpy.save."


def by_name(names: Sequence[str], given: object) -> dict[str, object]:
    """What was given for each of the inputs `names`. A list under `inputs` fills `inputs[0]`, `inputs[1]`..."""
    if given is None:
        return {}
    only = given[0] if isinstance(given, list | tuple) and len(given) == 1 else given
    if isinstance(only, str | os.PathLike) and os.fspath(only).casefold().endswith(".npz"):
        given = _archive(only)
    if not isinstance(given, Mapping):
        items = given if isinstance(given, list | tuple) else [given]
        if len(items) != len(names):
            raise LayerscopeError(f"Expected {len(names)} input(s) ({', '.join(names)}), not {len(items)}.")
        return dict(zip(names, items, strict=True))
    named, known = {}, words("input", names)
    for key, value in given.items():
        if known.get(f"{key}[0]") and not known.get(key) and isinstance(value, list | tuple):
            named.update({known[f"{key}[{index}]"]: item for index, item in enumerate(value)})
        else:
            named[known[key]] = value
    return named


def read_inputs(model: Model, given: object, *, fill_seed: int | None = None) -> dict[str, Array]:
    """Every input, checked and in its stored type. With `fill_seed`, those that were not given are drawn at random."""
    named = by_name(model.inputs, given)
    missing = [name for name in model.inputs if name not in named]
    if missing and fill_seed is None:
        needs = "; ".join(f"{name} ({model.tensors[name]})" for name in missing)
        raise LayerscopeError(f"No values were given for {needs}.")
    sample = Sampler(model, fill_seed) if missing and fill_seed is not None else None
    return {
        name: sample(name) if sample and name in missing else read_input(model, name, named[name])
        for name in model.inputs
    }


def zero_inputs(model: Model) -> dict[str, Array]:
    """Returns stored values that stand for zero, for each input."""
    infos = {name: model.tensors[name] for name in model.inputs}
    return {name: np.full(info.shape, info.offset, info.dtype.storage) for name, info in infos.items()}


def read_input(model: Model, name: str, given: object) -> Array:
    info = model.tensors[name]
    try:
        values = _load(given) if isinstance(given, str | os.PathLike) else as_array(given)
        if info.shape not in (values.shape, (1, *values.shape)) and not (values.size == info.size == 1):
            raise LayerscopeError(f"It needs the shape {shape_text(info.shape)}, not {shape_text(values.shape)}.")
        stored = stored_type(model, name)
        if values.dtype != stored and not _converts(values, stored, typed=not isinstance(given, list | tuple | int)):
            raise LayerscopeError(f"It needs {stored} values ({info.dtype}), not {values.dtype}.{_hint(values, info)}")
    except LayerscopeError as error:
        raise LayerscopeError(error.message, f"input {name!r}") from None
    return np.array(values, stored, copy=True if isinstance(values, np.memmap) else None).reshape(info.shape)


def array_file(path: PathLike) -> Path:
    """Returns the path of a .npy file. Anything else, such as a picture or raw bytes, is refused."""
    file = checked_path(path)
    with file.open("rb") as stream:
        if stream.read(len(np.lib.format.MAGIC_PREFIX)) == np.lib.format.MAGIC_PREFIX:
            return file
    hint = (
        "A .npz file holds all the inputs: give it alone, with that suffix." if zipfile.is_zipfile(file) else SAVE_HINT
    )
    raise LayerscopeError(f"{file} is not a .npy file of numbers. {hint}")


def _load(path: PathLike) -> Array:
    """Mapped, so that a file of the wrong shape is refused without being read. The caller copies it at once."""
    file = array_file(path)
    try:
        values: Array = np.lib.format.open_memmap(file, mode="r")
    except (ValueError, OSError) as error:
        raise LayerscopeError(f"{file} is not a .npy file of numbers: {error}") from None
    return values


def _archive(path: PathLike) -> dict[str, Array] | list[Array]:
    """Reads what `np.savez` wrote: arrays by name, or in order where they were given no names."""
    file = checked_path(path)
    try:
        with file.open("rb") as stream, np.lib.npyio.NpzFile(stream) as archive:
            arrays = dict(archive)
    except (ValueError, OSError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise LayerscopeError(f"{file} is not a .npz file of numbers: {error}") from None
    return list(arrays.values()) if list(arrays) == [f"arr_{n}" for n in range(len(arrays))] else arrays


def as_array(given: object) -> Array:
    try:
        values = np.asarray(given.detach().cpu() if hasattr(given, "detach") else given)
    except (ValueError, TypeError) as error:
        raise LayerscopeError(f"It is not an array: {error}") from None
    if values.dtype.kind not in "biufc":
        raise LayerscopeError(f"Expected an array of numbers or the path of a .npy file, not {brief(given)}.")
    return values


def _converts(values: Array, stored: np.dtype[np.generic], *, typed: bool) -> bool:
    """Whether the meaning is beyond doubt: another float width, or wide integers that fit."""
    kind = values.dtype.kind
    if stored.kind == "f":
        return kind == "f" or (kind == "i" and not typed)
    if kind == "i" and values.dtype.itemsize >= 4 and stored.kind in "iub":
        return bool(np.array_equal(values.astype(stored), values))
    if kind == "b" and stored == np.uint8:  # As a fix declares a Boolean input.
        return True
    return kind == stored.kind and values.dtype.itemsize == stored.itemsize


def _hint(values: Array, info: TensorInfo) -> str:
    if values.dtype.kind == "f" and info.dtype.is_quantised and not info.scales:
        return f" Quantise them first: round(x / {info.scale:.6g}) + {info.offset}."
    is_wide_integer = values.dtype.kind == "i" and values.dtype.itemsize >= 4
    return " Some do not fit." if is_wide_integer and not info.dtype.is_float else ""
