"""A file's records as a Model, which keeps them for the routes into Arm NN."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from ...collector import without_collections
from ...files import PathLike, name_of
from ...layers import Model
from ...tensors import Shape, shape_text
from ..open_inputs import resizing_text
from ..source import Network, RouteOptions, Source
from .delegate import Delegate
from .meaning import Meaning
from .parser import Parser
from .reader import read_file
from .records import File
from .resizing import resized


@dataclass(frozen=True, eq=False, repr=False)
class TfLiteSource(Source):
    file: File

    format = "TfLite"
    routes = ("parser", "delegate")

    def network(self, model: Model, options: RouteOptions) -> Network:
        route = Parser(self.file, options) if options.route == "parser" else Delegate(self.file)
        return replace(route.network(model.name), notes=tuple(self._notes(options.route)))

    def _notes(self, route: str) -> Iterator[str]:
        graph, *others = self.file.subgraphs
        for tensor in (graph.tensors[index] for index in graph.inputs):
            if -1 in tensor.shape_signature[1:]:
                yield (
                    f"Input {tensor.name} was exported as {shape_text(tensor.shape_signature)} and is taken as "
                    f"{shape_text(tensor.shape)}. Give its real size with `shapes`, or --shape."
                )
        if others and route == "delegate":
            yield f"Only the first of the file's {len(others) + 1} subgraphs is planned."

    def reshaped(self, model: Model, shapes: Mapping[str, Shape]) -> Model:
        file = resized(self.file, shapes)
        is_same = _declared_shapes(file) == _declared_shapes(self.file)
        return model if is_same else replace(lower(file, model.name), changes=(*model.changes, resizing_text(shapes)))


def _declared_shapes(file: File) -> list[tuple[Shape, bool]]:
    return [(tensor.shape, -1 in tensor.shape_signature) for tensor in file.subgraphs[0].tensors]


def lower(file: File, name: str = "model") -> Model:
    """What a file's first subgraph means."""
    meaning = Meaning(file.subgraphs[0])
    return replace(meaning.model(name), source=TfLiteSource(file), foreign_types=meaning.foreign_types())


@without_collections()
def read(path: PathLike, shapes: Mapping[str, Shape] | None = None) -> Model:
    file = read_file(path)
    model = lower(file, name_of(path))
    return TfLiteSource(file).reshaped(model, shapes) if shapes else model
