"""Traces the operators of a converted and repaired model back to those of the user's own."""

from collections import defaultdict
from collections.abc import Iterable

from layerscope_engine.base.errors import LayerscopeError, Vocabulary, brief
from layerscope_engine.graph import Model, Node
from layerscope_engine.graph.index import Index


class Origins:
    """It goes by values' names: every rewrite keeps that of its result, and names new values `result/...`.

    Args:
        original: The user's model. Where its nodes have no operators, their positions stand for those.
        derived: What was made of it.
    """

    def __init__(self, original: Model, derived: Model) -> None:
        self.nodes: dict[int, list[Node]] = defaultdict(list)
        """The original's nodes, by operator."""
        numbers = {node: at if node.operator is None else node.operator for at, node in enumerate(original.nodes)}
        for node, number in numbers.items():
            self.nodes[number].append(node)
        self._writers = {name: number for node, number in numbers.items() for name in node.outputs}
        self.of: dict[int, int] = {}
        """For each operator of the derived model: the original's that it stands for."""
        index = Index(derived.nodes, derived.outputs)
        for node in reversed(derived.nodes):
            own = (self._writer(name) for name in node.outputs)
            later = (self.of.get(r.operator or 0) for name in node.outputs for r in index.readers(name))
            found = next((number for number in (*own, *later) if number is not None), None)
            if node.operator is not None and found is not None:
                self.of.setdefault(node.operator, found)
        self._folded = self._folded_operators(original, numbers)
        for gone, into in self._folded.items():  # A convolution with its batch normalisation is still the convolution.
            if self._macs(gone) > self._macs(into):
                self.of = {new: gone if old == into else old for new, old in self.of.items()}
                self._folded = {**self._folded, into: gone}

    def _macs(self, number: int) -> int:
        return sum(node.layer.macs for node in self.nodes[number])

    def _writer(self, name: str) -> int | None:
        while name and name not in self._writers:
            name = name.rpartition("/")[0]
        return self._writers.get(name)

    def _folded_operators(self, original: Model, numbers: dict[Node, int]) -> dict[int, int]:
        """Maps each operator that has left no value of its own to the one reader that took it in."""
        index, present = Index(original.nodes, original.outputs), set(self.of.values())
        readers = {n: index.only_reader(nodes[-1].outputs[0]) for n, nodes in self.nodes.items() if nodes[-1].outputs}
        return {n: numbers[r] for n, r in readers.items() if n not in present and r and numbers[r] in present}

    def name(self, number: int) -> str:
        return self.nodes[number][0].name

    def kind(self, number: int) -> str:
        node = self.nodes[number][0]
        return node.operator_type or node.layer.kind

    def derived_operators(self, given: Iterable[int | str] | int | str, argument: str) -> set[int]:
        """Returns the derived operators that stand for some of the original's, given by number, name or type."""
        items = given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
        try:
            wanted = {number for item in items for number in self._named(item)}
        except LayerscopeError as error:
            raise error.within(argument) from None
        wanted |= {self._folded[number] for number in wanted if number in self._folded}
        return {new for new, old in self.of.items() if old in wanted}

    def _named(self, item: object) -> list[int]:
        if isinstance(item, str):
            groups: dict[str, list[int]] = defaultdict(list)
            for number in self.nodes:
                for word in {self.kind(number), self.name(number)}:
                    groups[word].append(number)
            return Vocabulary("layer name or operator type", groups)[item]
        if isinstance(item, bool) or not hasattr(item, "__index__"):
            raise LayerscopeError(f"Expected an operator's number, a layer's name or a type, not {brief(item)}.")
        if item.__index__() not in self.nodes:
            raise LayerscopeError(f"No layer has operator {item}: they run up to {max(self.nodes, default=0)}.")
        return [item.__index__()]
