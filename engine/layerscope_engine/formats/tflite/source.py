"""A file's records as a Model, which keeps them for the routes into Arm NN."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from layerscope_engine.base.collector import without_collections
from layerscope_engine.base.files import PathLike, name_of
from layerscope_engine.graph import Model, Source
from layerscope_engine.tensors import Shape

from ..open_inputs import resizing_text
from .export import export
from .importer import LiteRtImporter
from .reader import read_file
from .records import File, Subgraph
from .resizing import resized
from .writer import to_bytes


@dataclass(frozen=True, eq=False, repr=False)
class TfLiteSource(Source):
    file: File
    values: Mapping[int, str]
    """The value that stands for each tensor of the first subgraph, by the tensor's index."""

    format = "TfLite"

    def exported(self, model: Model) -> tuple[File, Sequence[int | None]]:
        """Returns the file that holds a model from this source, and the model's number for each of its operators."""
        if self.as_read is None or not model.is_edited:
            return self.file, range(len(self.file.subgraphs[0].operators))
        return export(model, self.as_read, self.file, self.values)

    def read_back(self, model: Model) -> Model:
        if not model.is_edited:
            return model
        return replace(lower(self.exported(model)[0], model.name), changes=model.changes)

    def file_bytes(self, model: Model) -> int:
        is_as_saved = not model.is_edited and not model.changes
        return self.file.origin.size if self.file.origin and is_as_saved else len(to_bytes(self.exported(model)[0]))

    def reshaped(self, model: Model, shapes: Mapping[str, Shape]) -> Model:
        file = resized(self.file, shapes)
        is_same = _declared_shapes(file) == _declared_shapes(self.file)
        return model if is_same else replace(lower(file, model.name), changes=(*model.changes, resizing_text(shapes)))


def _declared_shapes(file: File) -> list[tuple[Shape, bool]]:
    return [(tensor.shape, -1 in tensor.shape_signature) for tensor in file.subgraphs[0].tensors]


def lower(file: File, name: str = "model") -> Model:
    """What a file's first subgraph means."""
    importer = LiteRtImporter(file.subgraphs[0], subgraphs=file.subgraphs)
    model = replace(importer.model(name), foreign_types=importer.foreign_types())
    return TfLiteSource(file, importer.values).attached_to(model)


@without_collections()
def read(path: PathLike, shapes: Mapping[str, Shape] | None = None) -> Model:
    model = lower(read_file(path), name_of(path))
    return model.source.reshaped(model, shapes) if shapes else model


def in_new_file(model: Model) -> Model:
    """Returns a model as a new file with one signature holds it. TfLite must have an operator for each layer."""
    signature = {"signature_key": "serving_default", "subgraph_index": 0, "inputs": (), "outputs": ()}
    blank = lower(File((Subgraph((), (), (), ()),), "Converted by layerscope", signature_defs=(signature,)))
    return blank.source.read_back(replace(model, source=blank.source))
