"""Values of no dimensions, or of more than Arm NN has, as vectors."""

from dataclasses import replace

from layerscope_engine import layers
from layerscope_engine.armnn.routes.tflite.networks import NOT_WRITABLE
from layerscope_engine.graph import Model, Node
from layerscope_engine.graph.edits import Nodes, reading, retyped, substituted
from layerscope_engine.support import Finding
from layerscope_engine.tensors import MAX_ARMNN_RANK

from ...retyping import without_scalars
from ..deviation import EXACT
from ..search import Search
from ..wiring import Change
from .rewriter import Edited, Faults, is_static

_ANY_RANK = (layers.Reshape, layers.Mean, layers.Reduce, layers.Gather, layers.Stack)


def scalars_as_vectors(model: Model, faults: Faults) -> Edited | None:
    """It leaves those that are outputs, and those of an operator that may insist on a scalar."""
    opaque = [node for node in model.nodes if not (node.layer.is_pointwise or isinstance(node.layer, _ANY_RANK))]
    kept = {*model.outputs, *(name for node in opaque for name in node.inputs + node.outputs)}
    changed = without_scalars(model, [name for name in faults if name in model.tensors and name not in kept])
    advice = "Keep a dimension of size 1 in place of a scalar, such as with keepdims=True."
    return None if changed is model else Edited(changed, [Change("Make each scalar a vector of one value", advice)])


def excess_dimensions(layer: layers.Layer) -> list[Finding]:
    """Objects to more dimensions than Arm NN has. A Reshape may have any number: it can as well take a vector."""
    rank = max((info.rank for info in layer.tensors.values()), default=0)
    is_sound = rank <= MAX_ARMNN_RANK or isinstance(layer, layers.Reshape)
    return [] if is_sound else [NOT_WRITABLE(cause=f"It has {rank} dimensions.")]


def _settled(node: Node) -> Node:
    if node.rewritten and isinstance(node.layer, layers.Reshape):
        return replace(node, layer=layers.Reshape(input=node.layer.input, output=node.layer.output))
    return node


def in_five_dimensions(model: Model, faults: Faults) -> Edited | None:
    """Rewrites each layer with more between two Reshapes. What then lies between Reshapes alone becomes a vector."""
    deep = [name for name, info in model.tensors.items() if info.rank > MAX_ARMNN_RANK]
    if not deep or any(name in model.inputs + model.outputs for name in deep):
        return None
    search, deviation = Search(excess_dimensions), EXACT
    chains: dict[Nodes, Model] = {}
    for node in model.nodes:
        if search.judge(node.layer):
            if not is_static(node) or not (found := search.best(node)):
                return None
            chains[node,] = reading(found.chain, node.inputs)
            deviation |= found.deviation
    flat = retyped(
        substituted(model, chains),
        lambda _, info: info.replace(shape=(info.size,)) if info.rank > MAX_ARMNN_RANK else info,
    )
    advice = "Merge the dimensions that stay neighbours, such as the batch and the rows of windows."
    change = Change(f"Use at most {MAX_ARMNN_RANK} dimensions", advice, deviation)
    return Edited(replace(flat, nodes=tuple(map(_settled, flat.nodes))), [change])
