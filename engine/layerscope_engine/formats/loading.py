"""Chooses the front end for a source. Each is imported only when it is needed."""

import importlib
import os
import sys
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from layerscope_engine.base.errors import LayerscopeError, brief
from layerscope_engine.base.file_kinds import MODELS, PICKLE_SUFFIXES, TFLITE_SUFFIXES, Kind, kind_of
from layerscope_engine.base.files import checked_path, read_json
from layerscope_engine.graph import Model, edits
from layerscope_engine.layers import Layer
from layerscope_engine.tensors import Shape, read_shape

from .layer_json import layer_from_saved

SUFFIXES = (*TFLITE_SUFFIXES, ".onnx", ".armnn", ".json")
"""What models are usually named like. Their content decides how they are read."""

_READERS = {Kind.ONNX: "onnx", Kind.ARMNN: "armnn"}
_DOCUMENTS = (Kind.NNAPI, Kind.LAYER, Kind.LAYER_REPRODUCER)


def load(source: object, shapes: Mapping[str, object] | None = None, *, example_inputs: object = None) -> Model:
    """Opens a model. A file is known by its content, whatever its name.

    Args:
        source: The path of a .tflite, .onnx or .armnn file, an NNAPI model or a layer (as a dictionary or a JSON
            file), a Layer, a torch module or exported program, or a Model to resize.
        shapes: The shapes of inputs, by name.
        example_inputs: For a torch module, in place of `shapes`: what to call it with. That is a tensor, a tuple of
            arguments or a dictionary of them by name. Only the shapes and types of tensors are kept.
    """
    fixed, torch = read_shapes(shapes), sys.modules.get("torch")
    if example_inputs is not None:
        if not (torch and isinstance(source, torch.nn.Module)):
            raise LayerscopeError("They are for a torch module. Give any other model `shapes`.", "example_inputs")
        if fixed:
            raise LayerscopeError("Give `shapes` or `example_inputs`, not both.")
        from .torch import read_with_examples

        return read_with_examples(source, example_inputs)
    if isinstance(source, Model):
        return _from_model(source, fixed)
    if isinstance(source, Layer):
        return load(Model.of(source), fixed)
    if isinstance(source, Mapping):
        return _from_document(source, "The dictionary", fixed)
    if isinstance(source, str | os.PathLike):
        return _from_file(checked_path(source), fixed)
    if torch and isinstance(source, torch.nn.Module | torch.export.ExportedProgram):
        return _read("torch", source, fixed)
    raise LayerscopeError(f"Expected a path, a dictionary or a torch module, not {brief(source)}.")


def _from_model(model: Model, shapes: Mapping[str, Shape]) -> Model:
    if model.is_edited:
        edits.check(model)
        model = model if model.changes else replace(model, changes=("Edit its layers in Python.",))
    if not shapes:
        return model
    model = model.source.read_back(model)
    if model.is_edited:
        raise LayerscopeError(f"This copy of {model.name} cannot be resized. Resize the original, and change that.")
    return model.source.reshaped(model, shapes)


def _from_file(file: Path, shapes: Mapping[str, Shape]) -> Model:
    kind, suffix = kind_of(file), file.suffix.casefold()
    if kind in MODELS:
        return _read(_READERS.get(kind, "tflite"), file, shapes)
    if kind in _DOCUMENTS or (suffix == ".json" and kind is not Kind.LOG):
        return _from_document(read_json(file), str(file), shapes)
    if suffix in PICKLE_SUFFIXES:
        raise LayerscopeError(f"{file} may hold a pickle, which is never loaded. Pass the torch module to ls.load.")
    holds = "" if kind is Kind.UNKNOWN else f" It holds {kind.value}."
    raise LayerscopeError(
        f"{file} is not a kind of file that layerscope reads: .tflite, .onnx, .armnn or .json.{holds}"
    )


def _read(front_end: str, source: object, shapes: Mapping[str, Shape]) -> Model:
    model: Model = importlib.import_module(f"{__package__}.{front_end}").read(source, shapes)
    return model


def _from_document(document: object, name: str, shapes: Mapping[str, Shape]) -> Model:
    if isinstance(document, Mapping) and ("operands" in document or "operations" in document):
        return _read("nnapi", document, shapes)
    return load(layer_from_saved(document, name), shapes)


def read_shapes(shapes: Mapping[str, object] | None) -> dict[str, Shape]:
    """Reads the shapes that a user gives by input name."""
    if not isinstance(shapes, Mapping | None):
        raise LayerscopeError(
            f"Expected shapes by input name, such as {{'x': (1, 3, 224, 224)}}, not {brief(shapes)}.", "shapes"
        )
    read = {}
    for name, shape in (shapes or {}).items():
        try:
            read[name] = read_shape(shape)
        except LayerscopeError as error:
            raise error.within(f"shapes[{name!r}]") from None
    return read
