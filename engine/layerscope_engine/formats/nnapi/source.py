"""An NNAPI model's records as a Model, which keeps them for the driver."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from layerscope_engine.base.errors import LayerscopeError, Vocabulary
from layerscope_engine.graph import Model, Source
from layerscope_engine.tensors import Shape, shape_text

from ..open_inputs import resizing_text
from .document import MAX_ELEMENTS, from_document
from .importer import AndroidImporter
from .records import NnapiModel
from .validation import place


@dataclass(frozen=True, eq=False, repr=False)
class NnapiSource(Source):
    graph: NnapiModel

    format = "NNAPI"

    def reshaped(self, model: Model, shapes: Mapping[str, Shape]) -> Model:
        graph = resized(self.graph, shapes)
        is_same = all(
            new.dimensions == old.dimensions for new, old in zip(graph.operands, self.graph.operands, strict=True)
        )
        return model if is_same else replace(lower(graph), changes=(*model.changes, resizing_text(shapes)))


def resized(graph: NnapiModel, shapes: Mapping[str, Shape]) -> NnapiModel:
    """The model as if it had been built with these input shapes. What it left unknown further on stays unknown."""
    names = Vocabulary("input", {graph.operand_name(i): i for i in graph.inputs if not graph.operands[i].omitted})
    operands = list(graph.operands)
    for name, shape in shapes.items():
        old = operands[names[name]]
        rank = len(old.dimensions or shape) if old.is_tensor else 0
        if len(shape) != rank or min(shape, default=int(not old.is_tensor)) < 1:
            raise LayerscopeError(f"Expected {rank} sizes of at least 1, not {shape_text(shape)}.", f"shapes[{name!r}]")
        operands[names[name]] = replace(old, dimensions=shape)
    meaning = AndroidImporter(replace(graph, operands=tuple(operands)))
    for name, info in meaning.model().tensors.items():
        if info.size > MAX_ELEMENTS:
            raise LayerscopeError(f"{name} would be {shape_text(info.shape)}, which is too large.", "shapes")
    for index in graph.writers:
        old, shape = operands[index], meaning.operand_shape(index)
        if len(old.dimensions) == len(shape):
            sizes = tuple([max(new, 0) if size else 0 for size, new in zip(old.dimensions, shape, strict=True)])
            operands[index] = replace(old, dimensions=sizes)
    for number, failure in meaning.failures.items():
        operation = graph.operations[number]
        for position, index in enumerate(operation.inputs):
            before, after = graph.operands[index].dimensions, operands[index].dimensions
            if any(size not in (0, other) for size, other in zip(before, after, strict=False)):
                raise LayerscopeError(
                    f"{shape_text(after)} cannot take the place of {shape_text(before)}. {failure}",
                    place(number, operation, "input", position),
                )
    return replace(graph, operands=tuple(operands))


def lower(graph: NnapiModel) -> Model:
    """What a valid model means."""
    return NnapiSource(graph).attached_to(AndroidImporter(graph).model())


def read(document: Mapping[str, Any], shapes: Mapping[str, Shape] | None = None) -> Model:
    model = lower(graph := from_document(document))
    return NnapiSource(graph).reshaped(model, shapes) if shapes else model
