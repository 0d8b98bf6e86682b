"""A front end's network as the backends come to see it, without the rest of planning."""

from dataclasses import replace

from layerscope_engine.graph import Node
from layerscope_engine.layers import Constant, Dequantize
from layerscope_engine.support import Network, Route

from .rewrites import folds_cleanly


def nodes_as_asked(network: Network, route: Route) -> list[Node]:
    """Optimize() dequantises constants before it asks a backend, so Float16 weights, say, are no cause for a refusal.

    A route with a host asks first, and a constant that is folded wrongly stays in sight.
    """
    nodes = network.graph.nodes
    if route.host:
        return list(nodes)
    stored = {node.outputs[0] for node in nodes if isinstance(node.layer, Constant)}
    folded = {
        node.outputs[0]: node.inputs[0]
        for node in nodes
        if isinstance(node.layer, Dequantize) and node.inputs[0] in stored
        if folds_cleanly(node.layer.input, node.layer.output)
    }
    kept = [node for node in nodes if folded.keys().isdisjoint(node.outputs)]
    unread = set(folded.values()).difference(*(node.inputs for node in kept))

    def marked(node: Node) -> Node:
        slots = [slot for slot, value in zip(node.layer.source_names, node.inputs, strict=False) if value in folded]
        changes = {slot: node.layer.tensors[slot].replace(constant=True) for slot in slots if slot in node.layer.slots}
        return replace(node, layer=node.layer.replace(**changes)) if changes else node

    return [marked(node) for node in kept if unread.isdisjoint(node.outputs)]
