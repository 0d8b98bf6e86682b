"""What the parser and the delegate make of a model that came from a .tflite file."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, TypeVar

from layerscope_engine.base.wording import listed
from layerscope_engine.formats.tflite import File, TfLiteSource
from layerscope_engine.formats.tflite.emitting import NoOperator
from layerscope_engine.graph import Model, Node
from layerscope_engine.support import Network, Objection, PlanOptions, Rule, Tag
from layerscope_engine.tensors import shape_text

from ..terminals import with_terminals
from . import parser_operators, rules  # noqa: F401  The first registers the parser's handlers.
from .dynamic import called_with_other_shapes, dynamic_operators
from .parser import Parser
from .partitions import Partitioner

Placed = TypeVar("Placed", Node, Objection)

_CUSTOM_IN_LITERT = {"TFLite_Detection_PostProcess", "AudioSpectrogram", "Mfcc", "NumericVerify"}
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
    return _of_saved_file(model, lambda file: _delegated(file, options, model.name))


def _delegated(file: File, options: PlanOptions, name: str) -> Network:
    """LiteRT applies the delegate to every subgraph, so each can stop the model."""
    first, count = Partitioner(file.subgraphs[0], options, name).network(), len(file.subgraphs)
    if count > 1:
        first = replace(first, notes=(f"Of the file's {count} subgraphs, only the first one's layers are shown.",))
    first = replace(first, notes=(*first.notes, *_custom_notes(file)))
    if declined := _declined(file):
        return replace(first, objections=(*declined, *first.objections))
    reshaped = called_with_other_shapes(file)
    others = [
        _as_other(Partitioner(graph, options, name).network(), number)
        for number, graph in enumerate(file.subgraphs)
        if number and number not in reshaped
    ]
    unjudged = [
        f"Subgraph {n} is not judged: it is called with other shapes than it declares." for n in sorted(reshaped)
    ]
    return replace(first, notes=(*first.notes, *unjudged), others=tuple(others))


def _custom_notes(file: File) -> Iterator[str]:
    kinds = {operator.kind for graph in file.subgraphs for operator in graph.operators if operator.type == "CUSTOM"}
    if unknown := sorted(kinds - _CUSTOM_IN_LITERT):
        yield f"LiteRT opens the file only if the application registers a kernel for {listed(unknown)}."


def _declined(file: File) -> list[Objection]:
    """An objection for each operator with a dynamic output, in the first subgraph that has any."""
    for number, graph in enumerate(file.subgraphs):
        kinds = {index: graph.operators[index].kind for index in dynamic_operators(file, number)}
        found = [Objection(rules.DELEGATE_DECLINED(operator=kind), index, kind) for index, kind in kinds.items()]
        if found:
            return [_in_subgraph(objection, number) for objection in found] if number else found
    return []


def _in_subgraph(item: Placed, number: int) -> Placed:
    """Without its operator's number, which would be taken for one of the first subgraph."""
    return replace(item, operator=None, operator_type=f"{item.operator_type} in subgraph {number}")


def _as_other(network: Network, number: int) -> Network:
    """Keeps the objections that are graver than a fallback."""
    grave = [found for found in network.objections if found.fatal or found.finding.is_about_values]
    return _with_places(replace(network, objections=tuple(grave)), lambda item: _in_subgraph(item, number))


def _with_places(network: Network, moved: Callable[[Any], Any]) -> Network:
    """The network with `moved` applied to each node and each objection."""
    parts = []
    for part in network.parts:
        nodes = tuple(map(moved, part.nodes))
        operators = dict.fromkeys(node.operator for node in nodes if node.operator is not None)
        parts.append(replace(part, nodes=nodes, operators=tuple(operators)))
    graph = replace(network.graph, nodes=tuple(map(moved, network.graph.nodes)))
    return replace(network, graph=graph, objections=tuple(map(moved, network.objections)), parts=tuple(parts))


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
    return _with_places(network, lambda item: replace(item, operator=numbers[item.operator]))
