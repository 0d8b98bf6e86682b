"""What the parser and the delegate make of a model that came from a .tflite file."""

from collections.abc import Iterator
from dataclasses import replace

from layerscope_engine.formats.tflite import File, TfLiteSource
from layerscope_engine.graph import Model
from layerscope_engine.support import Network, PlanOptions
from layerscope_engine.tensors import shape_text

from . import parser_operators  # noqa: F401  It registers the parser's handlers.
from .delegate import Delegate
from .parser import Parser


def _open_input_notes(file: File) -> Iterator[str]:
    graph = file.subgraphs[0]
    for tensor in (graph.tensors[index] for index in graph.inputs):
        if -1 in tensor.shape_signature[1:]:
            yield (
                f"Input {tensor.name} was exported as {shape_text(tensor.shape_signature)} and is taken as "
                f"{shape_text(tensor.shape)}. Give its real size with `shapes`, or --shape."
            )


def by_parser(model: Model, options: PlanOptions) -> Network:
    assert isinstance(model.source, TfLiteSource)
    file = model.source.file
    return replace(Parser(file, options).network(model.name), notes=tuple(_open_input_notes(file)))


def by_delegate(model: Model, options: PlanOptions) -> Network:
    assert isinstance(model.source, TfLiteSource)
    file = model.source.file
    notes = list(_open_input_notes(file))
    if len(file.subgraphs) > 1:
        notes.append(f"Only the first of the file's {len(file.subgraphs)} subgraphs is planned.")
    return replace(Delegate(file).network(model.name), notes=tuple(notes))
