"""A model of any other format while fixes change it. The result exists only as layers."""

from dataclasses import replace

from layerscope_engine.graph import Model, ModelBuilder
from layerscope_engine.graph.edits import splice


class NodeEditor:
    """Works by node, where a .tflite's Editor works by operator."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.chains: dict[int, Model] = {}
        self.source = model.source

    def piece(self, number: int) -> Model:
        model, node = self.model, self.model.nodes[number]
        inputs = tuple(name for name in dict.fromkeys(node.inputs) if name not in model.constants)
        constants = {name: model.constants[name] for name in node.inputs if name in model.constants}
        tensors = {name: model.tensors[name] for name in node.inputs + node.outputs}
        return Model((node,), tensors, inputs, node.outputs, constants)

    def is_open(self, number: int, start: int = 0) -> bool:
        return not all(info.is_static for info in self.model.nodes[number].layer.tensors.values())

    def substitute(self, number: int, chain: Model) -> None:
        self.chains[number] = chain

    def result(self, *, by_node: bool = False) -> tuple[Model, list[int]]:
        """With `by_node`, operators are numbered as the original's nodes, so that a plan tells those apart."""
        model, builder = self.model, ModelBuilder()
        replaced = {name for number in self.chains for name in model.nodes[number].outputs}
        builder.tensors = {name: info for name, info in model.tensors.items() if name not in replaced}
        builder.constants = dict(model.constants)
        for number, node in enumerate(model.nodes):
            operator = number if by_node else node.operator
            if chain := self.chains.get(number):
                builder.begin(node.name, operator, node.operator_type)
                splice(builder, chain, chain.inputs, node.outputs)
            else:
                builder.nodes.append(replace(node, operator=operator))
        used = {*model.inputs, *model.outputs, *(name for node in builder.nodes for name in node.inputs + node.outputs)}
        changed = replace(
            model,
            nodes=tuple(builder.nodes),
            tensors={name: info for name, info in builder.tensors.items() if name in used},
            constants={name: weights for name, weights in builder.constants.items() if name in used},
            source=self.source,
        )
        return changed, list(range(len(model.nodes)))
