"""Gives a model the Input, Constant and Output layers that Arm NN's networks have."""

from dataclasses import replace

from layerscope_engine.graph import Model, Node
from layerscope_engine.layers import Constant, Input, Output


def with_terminals(model: Model) -> Model:
    """The model with Input and Output nodes, and a Constant node for each constant that arrives over a connection."""
    nodes = [Node(Input.exactly({"input": model.tensors[name]}), (), (name,), name) for name in model.inputs]
    placed: set[str] = set()

    def place(name: str, reader: Node | None) -> None:
        if name in model.constants and name not in placed:
            placed.add(name)
            operator, operator_type = (reader.operator, reader.operator_type) if reader else (None, "")
            nodes.append(
                Node(Constant.exactly({"output": model.tensors[name]}), (), (name,), name, operator, operator_type)
            )

    for node in model.nodes:
        for slot, name in zip(node.layer.source_names, node.inputs, strict=True):
            if node.layer.slots[slot.partition("[")[0]].role == "operand":
                place(name, node)
        nodes.append(node)
    for name in model.outputs:
        place(name, None)
        nodes.append(Node(Output(output=model.tensors[name]), (name,), (), name))
    return replace(model, nodes=tuple(nodes))
