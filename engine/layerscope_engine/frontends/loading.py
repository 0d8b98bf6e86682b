"""Chooses the front end for a source. Each is imported only when it is needed."""

import importlib
import os
import sys
from collections.abc import Mapping

from ..errors import LayerscopeError, brief
from ..files import checked_path, read_json
from ..layers import Layer, Model
from ..layers.saving import layer_from_saved
from ..tensors import Shape, read_shape
from .source import source_of

SUFFIXES = (".tflite", ".onnx", ".json")
_PICKLES = (".pt", ".pth", ".pt2", ".pkl", ".pickle", ".ckpt")


def load(source: object, shapes: Mapping[str, object] | None = None) -> Model:
    """A model from a .tflite or .onnx path, an NNAPI or layer dictionary or .json path, or a torch module.

    `shapes` gives inputs their shapes, by name.
    """
    fixed = _read_shapes(shapes)
    if isinstance(source, Model):
        return source_of(source).reshaped(source, fixed) if fixed else source
    if isinstance(source, Layer):
        return load(Model.of(source), fixed)
    if isinstance(source, Mapping):
        return _from_document(source, "The dictionary", fixed)
    if isinstance(source, str | os.PathLike):
        file = checked_path(source)
        suffix = file.suffix.casefold()
        if suffix == ".json":
            return _from_document(read_json(file), str(file), fixed)
        if suffix in (".tflite", ".lite", ".onnx"):
            return _read("onnx" if suffix == ".onnx" else "tflite", file, fixed)
        if suffix in _PICKLES:
            raise LayerscopeError(f"{file} may hold a pickle, which is never loaded. Pass the torch module to ls.load.")
        raise LayerscopeError(f"{file} is not a kind of file that layerscope reads: {', '.join(SUFFIXES)}.")
    if (torch := sys.modules.get("torch")) and isinstance(source, torch.nn.Module | torch.export.ExportedProgram):
        return _read("torch", source, fixed)
    raise LayerscopeError(f"Expected a path, a dictionary or a torch module, not {brief(source)}.")


def _read(front_end: str, source: object, shapes: Mapping[str, Shape]) -> Model:
    model: Model = importlib.import_module(f"{__package__}.{front_end}").read(source, shapes)
    return model


def _from_document(document: object, name: str, shapes: Mapping[str, Shape]) -> Model:
    if isinstance(document, Mapping) and ("operands" in document or "operations" in document):
        return _read("nnapi", document, shapes)
    return load(layer_from_saved(document, name), shapes)


def _read_shapes(shapes: Mapping[str, object] | None) -> dict[str, Shape]:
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
