"""NNAPI models from whatever holds one, and back to JSON."""

import json
import os
from typing import Any

from layerscope_engine.base.errors import LayerscopeError
from layerscope_engine.base.file_kinds import Kind
from layerscope_engine.base.files import PathLike
from layerscope_engine.base.writing import write_file
from layerscope_engine.formats import load
from layerscope_engine.formats.nnapi import Builder, NnapiModel, NnapiSource, to_document
from layerscope_engine.graph import Model


def nnapi_model(given: object) -> tuple[Model, NnapiModel]:
    """From a model, a dictionary, a .json path or a builder."""
    model = given.finish() if isinstance(given, Builder) else load(given)
    source = model.source
    if not isinstance(source, NnapiSource):
        raise LayerscopeError(f"{model.name} is not an NNAPI model. For other models, use ls.plan.")
    if model.is_edited:
        raise LayerscopeError(f"This copy of {model.name} is changed, and no NNAPI model holds it. Use ls.plan.")
    return model, source.graph


def to_dict(model: object) -> dict[str, Any]:
    """Returns an NNAPI model as plain JSON values, with a format version. `ls.load` reads it.

    Args:
        model: An NNAPI model, its dictionary or .json path, or a Builder.
    """
    return to_document(nnapi_model(model)[1])


def save(model: object, path: PathLike) -> None:
    """Writes an NNAPI model to a .json file, which `ls.load` and the command line read.

    Args:
        model: An NNAPI model, its dictionary or .json path, or a Builder.
        path: The file to write.
    """
    inputs = [model] if isinstance(model, str | os.PathLike) else []
    write_file(path, json.dumps(to_dict(model)) + "\n", Kind.NNAPI, inputs=inputs)
