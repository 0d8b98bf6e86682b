"""The builder that a reader lowers array operations into, and that finishes the Model."""

from collections.abc import Sequence

from layerscope_engine.layers import Reshape

from ..builder import ModelBuilder
from ..index import live_nodes
from ..model import Model
from ..node import renamed
from .elementwise import binary
from .values import Value, ValueBuilder


class ArrayBuilder(ValueBuilder):
    """Builds a Model from array operations on Values."""

    def __init__(self) -> None:
        super().__init__()
        self.titles: dict[str, str] = {}
        """The names that values take in the finished Model."""
        self.notes: list[str] = []

    def arithmetic(self, operation: str, x: Value, y: Value | float) -> Value:
        return binary(operation, x, y)

    def named_outputs(self, outputs: Sequence[tuple[str, Value]]) -> list[str]:
        """Gives each output its title. One that is an input or another output too needs a copy for that."""
        names: list[str] = []
        for title, value in outputs:
            if self.titles.get(value.name) != title and (value.name in names or value.name in self.inputs):
                self.begin(title)
                info = value.info.replace(constant=False)
                if value.is_constant:
                    value = self.weights(title, info, self.constants[value.name])
                elif info.is_static and value.name not in self.foreign_types:
                    (value,) = self.placed(Reshape(input=value.info, output=info), [value])
            if value.name not in self.inputs:
                self.titles[value.name] = title
            names.append(value.name)
        return names

    def model(self, outputs: Sequence[str], name: str) -> Model:
        """Returns the Model of what the outputs depend on, with each value under its title."""
        nodes, final = live_nodes(self.nodes, outputs), ModelBuilder()
        used = dict.fromkeys([*self.inputs, *outputs, *(v for node in nodes for v in node.inputs + node.outputs)])
        titled = sorted(used, key=lambda value: value not in self.titles)
        names = {value: final.value(self.titles.get(value, value), self.tensors[value]) for value in titled}
        final.inputs = [names[value] for value in self.inputs]
        final.nodes = [renamed(node, names) for node in nodes]
        final.constants = {names[value]: weights for value, weights in self.constants.items() if value in used}
        final.foreign_types = {names[value]: kind for value, kind in self.foreign_types.items() if value in used}
        return final.finish([names[value] for value in outputs], name)
