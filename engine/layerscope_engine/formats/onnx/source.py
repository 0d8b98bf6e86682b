"""An .onnx file as a Model, which keeps the file for the parser's route and for resizing."""

from collections.abc import Mapping, Set
from dataclasses import dataclass, replace

from layerscope_engine.base.files import PathLike
from layerscope_engine.graph import Model
from layerscope_engine.graph.ops import Value
from layerscope_engine.layers import StandIn
from layerscope_engine.tensors import Shape, TensorInfo

from ..array_source import ArraySource
from ..open_inputs import resizing_text
from .document import Document, declared_shape, read_document
from .inputs import settle
from .lowering import Lowering


@dataclass(frozen=True, slots=True)
class Meant:
    """What reading the file for its meaning found out."""

    infos: Mapping[str, TensorInfo]
    without_layers: Set[int | None]
    """The operators that Arm NN has no layers for."""
    resized: bool


@dataclass(frozen=True, eq=False, repr=False)
class OnnxSource(ArraySource):
    document: Document
    shapes: Mapping[str, Shape]
    """What the user gave."""
    meant: Meant

    format = "ONNX"

    def file_bytes(self, model: Model) -> int | None:
        return None if model.is_edited else self.document.nbytes

    def named_dimensions(self) -> dict[str, tuple[tuple[str, int], ...]]:
        found: dict[str, tuple[tuple[str, int], ...]] = {}
        for name, declared in self.document.inputs.items():
            for axis, size in enumerate(declared_shape(declared) or ()):
                if isinstance(size, str) and size != "?":
                    found[size] = (*found.get(size, ()), (name, axis))
        return found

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
    notes = list(graph.notes)
    if "DOUBLE" in lowering.types.values():
        notes.append("Doubles are judged and computed as Float32.")
    source = OnnxSource(graph.obstacles, tuple(dict.fromkeys(notes)), document, shapes, meant)
    return source.attached_to(replace(model, changes=(resizing_text(shapes),) if meant.resized else ()))


def read(path: PathLike, shapes: Mapping[str, Shape] | None = None) -> Model:
    return lower(read_document(path), shapes or {})
