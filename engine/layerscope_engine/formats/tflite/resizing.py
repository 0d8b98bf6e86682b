"""Gives a file's inputs other shapes, as if the model had been exported with them."""

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from layerscope_engine.base.errors import LayerscopeError, Vocabulary
from layerscope_engine.tensors import Shape, shape_text
from layerscope_engine.tensors.values import MAX_ELEMENTS

from .importer import LiteRtImporter
from .pins import check_pins
from .records import Buffer, File, Subgraph, Tensor


def _input_shapes(file: File, shapes: Mapping[str, Shape]) -> dict[int, Shape]:
    """The shapes by tensor index. An input goes by its tensor's name, or by its name in a signature."""
    graph = file.subgraphs[0]
    entries = [entry for given in file.signature_defs if not given["subgraph_index"] for entry in given["inputs"]]
    names = Vocabulary(
        "input",
        {graph.tensors[index].name or f"tensor_{index}": index for index in graph.inputs},
        {entry["name"]: entry["tensor_index"] for entry in entries if entry["tensor_index"] in graph.inputs},
    )
    found = {}
    for name, shape in shapes.items():
        index = names[name]
        old = graph.tensors[index].shape
        if len(shape) != len(old) or min(shape, default=1) < 1:
            raise LayerscopeError(
                f"Expected {len(old)} sizes of at least 1, like {shape_text(old)}, not {shape_text(shape)}.",
                f"shapes[{name!r}]",
            )
        found[index] = shape
    return found


def _with_shape(tensor: Tensor, shape: Shape) -> Tensor:
    """Some files hold values for an input or a result. They are dropped where they no longer fit."""
    buffer = tensor.buffer if math.prod(shape) == tensor.size else None
    return replace(tensor, shape=shape, shape_signature=(), buffer=buffer)


def settled(importer: LiteRtImporter) -> Subgraph:
    """The graph with the shapes that a finished reading worked out, and none left open."""
    graph = importer.graph
    shapes = {
        index: importer.builder.tensors[value].shape for index, value in importer.values.items()
    } | importer.shapes
    tensors = [_with_shape(tensor, shapes[n]) if n in shapes else tensor for n, tensor in enumerate(graph.tensors)]
    operators = list(graph.operators)
    for (number, position), shape in importer.revised.items():
        operator, inputs = operators[number], list(operators[number].inputs)
        if position < len(inputs):
            values = Buffer.of(np.array(shape, "<i4").tobytes())
            inputs[position] = len(tensors)
            tensors.append(Tensor(f"shape_{number}", (len(shape),), "INT32", buffer=values))
        options = {"new_shape": shape} if operator.settings.get("new_shape") else operator.options
        operators[number] = replace(operator, inputs=tuple(inputs), options=options)
    return replace(graph, tensors=tuple(tensors), operators=tuple(operators))


def resized(file: File, shapes: Mapping[str, Shape]) -> File:
    importer = LiteRtImporter(file.subgraphs[0], _input_shapes(file, shapes))
    for name, info in importer.model("").tensors.items():
        if info.size > MAX_ELEMENTS or max(info.shape, default=0) >= 1 << 31:
            raise LayerscopeError(f"{name} would be {shape_text(info.shape)}, which is too large.", "shapes")
    graph = settled(importer)
    check_pins(file, graph)
    return replace(file, subgraphs=(graph, *file.subgraphs[1:]))
