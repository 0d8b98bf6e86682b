"""An .onnx file as a Model, which keeps the file for the parser's route and for resizing."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from ...files import PathLike
from ...layers import Model, StandIn
from ...tensors import Shape
from ..arrays import Value
from ..arrays.source import ArraySource
from ..open_inputs import resizing_text
from ..source import Network, RouteOptions
from .document import Document, read_document
from .inputs import settle
from .lowering import Lowering
from .parser import Meant, Parser


@dataclass(frozen=True, eq=False, repr=False)
class OnnxSource(ArraySource):
    document: Document
    shapes: Mapping[str, Shape]
    """What the user gave."""
    meant: Meant

    format = "ONNX"
    routes = ("parser", "backends")

    def network(self, model: Model, options: RouteOptions) -> Network:
        if options.route == "backends":
            return super().network(model, options)
        return Parser(self.document, self.meant).network()

    def reshaped(self, model: Model, shapes: Mapping[str, Shape]) -> Model:
        return lower(self.document, {**self.shapes, **shapes})


def lower(document: Document, shapes: Mapping[str, Shape]) -> Model:
    lowering = Lowering(document, settle(document, shapes))
    model, graph = lowering.model(), lowering.graph
    values = {name: held for name, held in lowering.values.items() if isinstance(held, Value)}
    meant = Meant(
        infos={name: value.info for name, value in values.items()},
        without_layers=frozenset(node.operator for node in model.nodes if isinstance(node.layer, StandIn)),
        resized=lowering.inputs.resized,
    )
    notes = [*graph.notes, *["Doubles are judged and computed as Float32."] * ("DOUBLE" in lowering.types.values())]
    source = OnnxSource(graph.obstacles, tuple(dict.fromkeys(notes)), document, shapes, meant)
    return replace(model, source=source, changes=(resizing_text(shapes),) if meant.resized else ())


def read(path: PathLike, shapes: Mapping[str, Shape] | None = None) -> Model:
    return lower(read_document(path), shapes or {})
