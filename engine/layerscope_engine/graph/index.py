"""The use-def index: which node writes each value, and which nodes read it."""

from collections.abc import Collection, Iterable, Sequence

from .node import Node


class Index:
    """An index of nodes that are in running order. `outputs` are the values that leave the graph."""

    def __init__(self, nodes: Sequence[Node], outputs: Iterable[str]) -> None:
        self.nodes = nodes
        self.outputs = frozenset(outputs)
        self.position = {node: position for position, node in enumerate(nodes)}
        self._writers = {name: node for node in nodes for name in node.outputs}
        self._readers: dict[str, list[Node]] = {}
        for node in nodes:
            for name in dict.fromkeys(node.inputs):
                self._readers.setdefault(name, []).append(node)

    def writer(self, name: str) -> Node | None:
        """Returns the node that computes a value, or None for an input or a constant."""
        return self._writers.get(name)

    def readers(self, name: str) -> Sequence[Node]:
        """Returns each node that reads a value, once, in running order."""
        return self._readers.get(name, ())

    def only_reader(self, name: str) -> Node | None:
        """Returns the one node that needs a value, or None if the graph or several nodes do."""
        readers = self.readers(name)
        return readers[0] if len(readers) == 1 and name not in self.outputs else None

    def is_inside(self, name: str, nodes: Collection[Node]) -> bool:
        """Says whether only these nodes need a value, so that replacing them may do away with it."""
        return name not in self.outputs and all(reader in nodes for reader in self.readers(name))


def live_nodes(nodes: Sequence[Node], outputs: Iterable[str], kept: Collection[Node] = ()) -> list[Node]:
    """Returns the nodes that the outputs, or the `kept` nodes, depend on."""
    needed, live = set(outputs), []
    for node in reversed(nodes):
        if node in kept or not needed.isdisjoint(node.outputs):
            needed.update(node.inputs)
            live.append(node)
    return live[::-1]
