"""A file's records as a Model, which keeps them for the route into Arm NN."""

from collections.abc import Mapping
from dataclasses import dataclass

from layerscope_engine.base.collector import without_collections
from layerscope_engine.base.errors import LayerscopeError, words
from layerscope_engine.base.file_kinds import starts_as_armnn
from layerscope_engine.base.files import PathLike, checked_path, name_of
from layerscope_engine.graph import Model, Source
from layerscope_engine.tensors import Shape

from ..flatbuffer import opened
from .importer import Importer
from .reader import read_records
from .records import File
from .schema import SCHEMA


@dataclass(frozen=True, eq=False, repr=False)
class ArmnnSource(Source):
    file: File

    format = ".armnn"

    def file_bytes(self, model: Model) -> int | None:
        return self.file.origin.size if self.file.origin and not model.is_edited else None

    def reshaped(self, model: Model, shapes: Mapping[str, Shape]) -> Model:
        names = words("input", model.inputs)
        given = {names[name]: shape for name, shape in shapes.items()}
        if all(model.tensors[name].shape == shape for name, shape in given.items()):
            return model
        raise LayerscopeError(
            f"The inputs of {model.name} cannot be resized: Arm NN takes every shape in a .armnn file as fixed. "
            "Resize the model that it was made from."
        )


@without_collections()
def read(path: PathLike, shapes: Mapping[str, Shape] | None = None) -> Model:
    file = checked_path(path)
    with opened(file, SCHEMA) as decoder:
        if not starts_as_armnn(decoder.stream):
            raise LayerscopeError(f"{file} is not a file of Arm NN's serializer, or is cut off.")
        records = read_records(decoder)
        model = ArmnnSource(records).attached_to(Importer(records).model(name_of(path)))
    return model.source.reshaped(model, shapes) if shapes else model
