"""Writes a model as a .tflite file."""

from pathlib import Path

from layerscope_engine.base.errors import LayerscopeError, brief
from layerscope_engine.base.file_kinds import TFLITE_SUFFIXES
from layerscope_engine.base.files import PathLike, expanded
from layerscope_engine.formats.tflite import TfLiteSource, write_file

from .planning import model_of


def save_tflite(model: object, path: PathLike) -> Path:
    """Writes a .tflite model, with any fixes and new input sizes, to another file than the one that it came from."""
    loaded = model_of(model)
    source = loaded.source
    if not isinstance(source, TfLiteSource):
        changes = f" Make its changes at export: {' '.join(loaded.changes)}" if loaded.changes else ""
        raise LayerscopeError(f"{loaded.name} did not come from a .tflite file, so it cannot be saved as one.{changes}")
    if expanded(path).suffix.casefold() not in TFLITE_SUFFIXES:
        raise LayerscopeError(f"Expected a file name that ends in .tflite, not {brief(str(path))}.")
    write_file(source.file, path, unchanged=not loaded.changes)
    return expanded(path)
