"""Rewrites each layer that TfLite has no operator for, or that LiteRT's kernel would refuse."""

from collections.abc import Sequence
from dataclasses import replace

from layerscope_engine.armnn.routes.tflite.networks import NOT_WRITABLE
from layerscope_engine.base.errors import LayerscopeError
from layerscope_engine.formats.tflite.emitting import NoOperator, check_operator, has_operator
from layerscope_engine.formats.tflite.kernels import check_kernel
from layerscope_engine.graph import Model, Node
from layerscope_engine.graph.edits import Nodes, reading, substituted
from layerscope_engine.layers import Layer, StandIn, Transpose
from layerscope_engine.layers.recurrent import Gated
from layerscope_engine.support import Finding

from ..fixes.passes.ranks import excess_dimensions
from ..fixes.search import Search
from ..fixes.wiring import Change, Wiring, rewrites_of, with_parameter

MAX_LAYERS = 200_000
"""In a converted model, whose recurrent layers are unrolled."""


def _objections(layer: Layer) -> Sequence[Finding]:
    try:
        check_operator(layer)
        check_kernel(layer)
    except NoOperator as error:
        return [NOT_WRITABLE(cause=error.message)]
    return []


def _refusal(node: Node, cause: str) -> LayerscopeError:
    named = ", ".join(filter(None, (node.operator_type, node.name)))
    where = node.name if node.operator is None else f"Operator {node.operator} ({named})"
    return LayerscopeError(f"{where} cannot be written as TfLite. {cause} Cut the model there, or change it at export.")


def _spelt_out(node: Node, model: Model) -> tuple[Model, Change]:
    """Returns the layers that a StandIn or an LSTM stands for. They may be many, so no search looks among them."""
    cause = f"TfLite has no operator for {node.operator_type or node.layer.kind}."
    for function in rewrites_of(node):
        try:
            step = function(Wiring(with_parameter(node, model), [NOT_WRITABLE(cause=cause)]), node.layer)
        except LayerscopeError as error:
            cause = error.message
            continue
        if step and step.drop_in and not step.core and step.change.deviation.is_bounded:
            return step.chain, step.change
    raise _refusal(node, cause)


def _with_chains(model: Model, chains: dict[Node, Model]) -> Model:
    groups: dict[Nodes, Model] = {(node,): reading(chain, node.inputs) for node, chain in chains.items()}
    return substituted(model, groups) if groups else model


def spelt_out(model: Model) -> tuple[Model, list[Change]]:
    """Returns the model without recurrent layers, or StandIns that TfLite lacks; and what was done.

    Arm NN's parser takes no state into an LSTM and gives none out, so even that is unrolled.
    """
    chains, changes, size = {}, [], len(model.nodes)
    for node in model.nodes:
        if foreign := [model.foreign_types[name] for name in node.inputs + node.outputs if name in model.foreign_types]:
            raise _refusal(node, f"It works on {foreign[0]} values.")
        if not all(info.is_static for info in node.layer.tensors.values()):
            raise _refusal(node, "One of its shapes is only known when the model runs.")
        if isinstance(node.layer, Gated) or (isinstance(node.layer, StandIn) and not has_operator(node.operation)):
            chains[node], change = _spelt_out(node, model)
            changes.append(change)
            if (size := size + len(chains[node].nodes)) > MAX_LAYERS:
                raise _refusal(node, f"Unrolled, the model has more than {MAX_LAYERS:,} layers.")
    return _with_chains(model, chains), changes


def legalised(model: Model) -> tuple[Model, list[Change]]:
    """Returns the model with only such layers as TfLite has operators for; and what was done."""
    search, chains, changes = Search(_objections), {}, list[Change]()
    for node in model.nodes:
        if isinstance(node.layer, StandIn) or not (found := search.judge(node.layer)):
            continue
        solution = search.best(replace(node, operation=None))
        if not solution or not solution.deviation.is_bounded:
            raise _refusal(node, found[0].got)
        chains[node] = solution.chain
        changes += solution.changes
    return _with_chains(model, chains), changes


def in_fewer_dimensions(model: Model) -> Model:
    """Leaves tensors of more dimensions than Arm NN has, where it can, to Reshapes and Transposes alone.

    The layout pass then does away with them.
    """
    search = Search(lambda layer: [] if isinstance(layer, Transpose) else excess_dimensions(layer))
    solutions = {node: search.best(node) for node in model.nodes if search.judge(node.layer) and not node.operation}
    return _with_chains(model, {node: found.chain for node, found in solutions.items() if found})
