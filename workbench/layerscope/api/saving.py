"""Writes a model as a .tflite file."""

from pathlib import Path

from layerscope_engine.base.errors import LayerscopeError, brief
from layerscope_engine.base.file_kinds import TFLITE_SUFFIXES
from layerscope_engine.base.files import PathLike, expanded
from layerscope_engine.formats.tflite import TfLiteSource, write_file

from .planning import model_of


def save_tflite(model: object, path: PathLike) -> Path:
    """Writes a model as a .tflite file, with its edits, fixes and input sizes, and returns the path.

    Args:
        model: A Model that came from a .tflite file, a plan of one, or its path.
        path: Where to write. It cannot be the file that the model came from.
    """
    loaded = model_of(model)
    source = loaded.source
    if not isinstance(source, TfLiteSource):
        changes = f" Make its changes at export: {' '.join(loaded.changes)}" if loaded.changes else ""
        raise LayerscopeError(f"{loaded.name} did not come from a .tflite file, so it cannot be saved as one.{changes}")
    if expanded(path).suffix.casefold() not in TFLITE_SUFFIXES:
        raise LayerscopeError(f"Expected a file name that ends in .tflite, not {brief(str(path))}.")
    write_file(source.exported(loaded)[0], path, unchanged=not loaded.changes)
    return expanded(path)
