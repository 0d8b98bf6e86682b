"""What the parser and the delegate make of a model that came from a .tflite file."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from layerscope_engine.formats.tflite import File, TfLiteSource
from layerscope_engine.formats.tflite.emitting import NoOperator
from layerscope_engine.graph import Model
from layerscope_engine.support import Network, Objection, PlanOptions, Rule, Tag
from layerscope_engine.tensors import shape_text

from ..terminals import with_terminals
from . import parser_operators  # noqa: F401  It registers the parser's handlers.
from .delegate import Delegate
from .parser import Parser

NOT_WRITABLE = Rule(
    "fixes.no-operator",
    must="A .tflite file must be able to hold the layer.",
    got="{cause}",
    source="schema.fbs",
    tags=Tag.NO_OPERATOR | Tag.PADDING,
)


def _open_input_notes(file: File) -> Iterator[str]:
    graph = file.subgraphs[0]
    for tensor in (graph.tensors[index] for index in graph.inputs):
        if -1 in tensor.shape_signature[1:]:
            yield (
                f"Input {tensor.name} was exported as {shape_text(tensor.shape_signature)} and is taken as "
                f"{shape_text(tensor.shape)}. Give its real size with `shapes`, or --shape."
            )


def by_parser(model: Model, options: PlanOptions) -> Network:
    return _of_saved_file(model, lambda file: Parser(file, options).network(model.name))


def by_delegate(model: Model, options: PlanOptions) -> Network:
    def convert(file: File) -> Network:
        count = len(file.subgraphs)
        notes = (f"Only the first of the file's {count} subgraphs is planned.",) if count > 1 else ()
        return replace(Delegate(file).network(model.name), notes=notes)

    return _of_saved_file(model, convert)


def _of_saved_file(model: Model, convert: Callable[[File], Network]) -> Network:
    """Judges the file that saving the model would write. Its operators keep the numbers that they have in the model."""
    assert isinstance(model.source, TfLiteSource)
    try:
        file, origins = model.source.exported(model)
    except NoOperator as error:
        return Network(with_terminals(model), (Objection(NOT_WRITABLE(cause=error.message)),))
    network = convert(file)
    network = replace(network, notes=(*_open_input_notes(file), *network.notes))
    if not model.is_edited:
        return network
    numbers: dict[int | None, int | None] = {None: None, **dict(enumerate(origins))}
    nodes = tuple(replace(node, operator=numbers[node.operator]) for node in network.graph.nodes)
    objections = tuple(replace(found, operator=numbers[found.operator]) for found in network.objections)
    return replace(network, graph=replace(network.graph, nodes=nodes), objections=objections)
