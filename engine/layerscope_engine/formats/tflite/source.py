"""A file's records as a Model, which keeps them for the routes into Arm NN."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from layerscope_engine.base.collector import without_collections
from layerscope_engine.base.files import PathLike, name_of
from layerscope_engine.graph import Model, Source
from layerscope_engine.tensors import Shape

from ..open_inputs import resizing_text
from .importer import LiteRtImporter
from .reader import read_file
from .records import File
from .resizing import resized


@dataclass(frozen=True, eq=False, repr=False)
class TfLiteSource(Source):
    file: File

    format = "TfLite"

    def reshaped(self, model: Model, shapes: Mapping[str, Shape]) -> Model:
        file = resized(self.file, shapes)
        is_same = _declared_shapes(file) == _declared_shapes(self.file)
        return model if is_same else replace(lower(file, model.name), changes=(*model.changes, resizing_text(shapes)))


def _declared_shapes(file: File) -> list[tuple[Shape, bool]]:
    return [(tensor.shape, -1 in tensor.shape_signature) for tensor in file.subgraphs[0].tensors]


def lower(file: File, name: str = "model") -> Model:
    """What a file's first subgraph means."""
    meaning = LiteRtImporter(file.subgraphs[0])
    return TfLiteSource(file).attached_to(replace(meaning.model(name), foreign_types=meaning.foreign_types()))


@without_collections()
def read(path: PathLike, shapes: Mapping[str, Shape] | None = None) -> Model:
    file = read_file(path)
    model = lower(file, name_of(path))
    return TfLiteSource(file).reshaped(model, shapes) if shapes else model
