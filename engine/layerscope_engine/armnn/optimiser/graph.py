"""The graph that the planner rewrites. It keeps Arm NN's order of layers and connections, which can matter."""

from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import Any

from layerscope_engine.graph import Model, Node, Operation, Weights
from layerscope_engine.layers import ActivationDescriptor, Constant, Input, Layer, Output, StandIn
from layerscope_engine.support import Reason
from layerscope_engine.tensors import TensorInfo

from .problem_log import ProblemLog

_LONGEST_NAME = 200  # Each merge lengthens a name, so a chain of them would take quadratic time.


class Outlet:
    """An output slot, with the inlets that read it in the order that they were connected."""

    __slots__ = ("info", "owner", "readers")

    def __init__(self, owner: "Vertex", info: TensorInfo) -> None:
        self.owner = owner
        self.info = info
        self.readers: dict[Inlet, None] = {}

    @property
    def only_reader(self) -> "Vertex | None":
        return next(iter(self.readers)).owner if len(self.readers) == 1 else None

    def hand_over(self, heir: "Outlet") -> None:
        """Moves every reader to `heir`, which also takes this outlet's tensor."""
        for inlet in list(self.readers):
            inlet.connect(heir)
            heir.info = self.info


class Inlet:
    """An input slot. `view` is how it sees its source, once a Reshape between them has been removed."""

    __slots__ = ("owner", "source", "view")

    def __init__(self, owner: "Vertex", source: Outlet) -> None:
        self.owner = owner
        self.source = source
        self.view: TensorInfo | None = None
        source.readers[self] = None

    @property
    def info(self) -> TensorInfo:
        return self.view or self.source.info

    def connect(self, source: Outlet) -> None:
        del self.source.readers[self]
        self.source = source
        source.readers[self] = None


class Vertex:
    """A layer in the graph. Its tensors live on the connections: `current()` gives the layer as it now stands."""

    __slots__ = (
        "absorbed", "activation", "after", "backend", "before", "depth", "hosted", "inlets", "kind", "layer", "name",
        "operation", "operator", "operator_type", "outlets", "part", "refusals", "weights",
    )  # fmt: skip

    def __init__(
        self, layer: Layer, sources: list[Outlet], name: str, operator: int | None = None, operator_type: str = ""
    ) -> None:
        self.layer = layer
        self.kind: type[Layer] = type(layer)
        self.name = name
        self.operator = operator
        self.operator_type = operator_type
        self.absorbed: list[int] = []
        self.inlets = [Inlet(self, source) for source in sources]
        self.outlets = [Outlet(self, info) for info in layer.results]
        self.depth: int = 0 if self.kind is Input else 1 + max((s.owner.depth for s in sources), default=0)
        self.backend: str | None = None
        self.hosted = False
        self.part = 0
        """Which of the model's parts it is in, where the route cuts the model up."""
        self.refusals: tuple[Reason, ...] = ()
        self.activation: ActivationDescriptor | None = None
        self.operation: Operation | None = None
        self.weights: Weights | None = None
        """A Constant's values, where the model holds them."""
        self.before = self.after = self

    @property
    def descriptor(self) -> Any:
        return self.layer.descriptor

    @property
    def source(self) -> Outlet:
        return self.inlets[0].source

    @property
    def outlet(self) -> Outlet:
        return self.outlets[0]

    def outlet_named(self, tensor: str) -> Outlet:
        """By its name in `layer.tensors`."""
        sources = self.layer.source_names
        return self.outlets[[name for name in self.layer.tensors if name not in sources].index(tensor)]

    @property
    def unread(self) -> bool:
        return bool(self.outlets) and not any(outlet.readers for outlet in self.outlets)

    def current(self) -> Layer:
        self.layer = self.reading([inlet.info for inlet in self.inlets])
        return self.layer

    def reading(self, sources: list[TensorInfo]) -> Layer:
        """The layer with these operands."""
        layer, operands, results = self.layer, iter(sources), iter([outlet.info for outlet in self.outlets])
        changes: dict[str, object] = {}
        for name, slot in layer.slots.items():
            if slot.role != "member" and (held := getattr(layer, name)) is not None:
                infos = operands if slot.role == "operand" else results
                now = tuple(islice(infos, len(held))) if slot.many else next(infos)
                if now is not held and now != held:
                    changes[name] = now
        return layer.replace(**changes) if changes else layer

    def absorb(self, other: "Vertex", name: str) -> None:
        """Records that this layer now does the work of `other` too."""
        self.name = name[:_LONGEST_NAME]
        if len(other.absorbed) > len(self.absorbed):
            self.absorbed, other.absorbed = other.absorbed, self.absorbed
        self.absorbed += other.absorbed
        if other.operator is not None:
            self.absorbed.append(other.operator)

    def leave_to(self, host: str) -> None:
        """Hands the layer to the runtime around Arm NN. From here on, no rewrite sees what it is."""
        self.kind, self.backend, self.hosted = StandIn, host, True


Rewrite = Callable[["Graph", Vertex], None]
"""It may erase the vertex's readers. The vertex itself it only leaves unread."""


class Graph:
    """A ring of vertices in an order that can run: inputs and constants, then the rest by depth, then outputs."""

    def __init__(self, model: Model, log: ProblemLog, nodes: Sequence[Node] | None = None) -> None:
        """`nodes` are those of one part of the model. Left out, they are all."""
        self.log = log
        self.outlets: dict[str, Outlet] = {}
        """Where each of the model's values came from at the start."""
        self._end, self._sources_end = (Vertex(StandIn.exactly({"inputs": [], "outputs": []}), [], "") for _ in "12")
        vertices = _vertices(model, model.nodes if nodes is None else nodes, self.outlets)
        self.inputs = [v for v in vertices if v.kind is Input]
        sources = self.inputs + [v for v in vertices if v.kind is Constant]
        inner = sorted((v for v in vertices if v.kind not in (Input, Constant, Output)), key=lambda v: v.depth)
        for vertex in (*sources, self._sources_end, *inner, *(v for v in vertices if v.kind is Output)):
            _link(vertex, self._end.before)

    def __iter__(self) -> Iterator[Vertex]:
        """From first to last. A vertex that is added further on is met too."""
        vertex = self._end.after
        while vertex is not self._end:
            if vertex is not self._sources_end:
                yield vertex
            vertex = vertex.after

    def sweep(self, *rewrites: Rewrite) -> None:
        """One of Arm NN's passes: each rewrite on each layer from last to first, dropping what nothing reads."""
        vertex = self._end.before
        while vertex is not self._end:
            if vertex is not self._sources_end:
                for rewrite in rewrites:
                    if vertex.unread:
                        break
                    rewrite(self, vertex)
                if vertex.unread:
                    self.erase(vertex)
            vertex = vertex.before

    def add(self, layer: Layer, source: Outlet, name: str, origin: Vertex | None = None) -> Vertex:
        """A new layer that reads `source`, credited to the operator of `origin`."""
        vertex = Vertex(layer, [source], name, *((origin.operator, origin.operator_type) if origin else ()))
        _link(vertex, self._sources_end if source.owner.kind in (Input, Constant) else source.owner)
        return vertex

    def add_constant(self, info: TensorInfo, name: str) -> Outlet:
        vertex = Vertex(Constant.exactly({"output": info}), [], name)
        _link(vertex, self._sources_end.before)
        return vertex.outlet

    def insert(self, layer: Layer, inlet: Inlet, name: str, origin: Vertex | None = None) -> Vertex:
        """A new layer on one connection."""
        vertex = self.add(layer, inlet.source, name, origin)
        inlet.connect(vertex.outlet)
        return vertex

    def bypass(self, vertex: Vertex, heir: Outlet) -> None:
        """Erases a layer, and lets its readers read `heir`."""
        vertex.outlet.hand_over(heir)
        self.erase(vertex)

    def erase(self, vertex: Vertex) -> None:
        for inlet in vertex.inlets:
            del inlet.source.readers[inlet]
        vertex.before.after, vertex.after.before = vertex.after, vertex.before


def _link(vertex: Vertex, before: Vertex) -> None:
    vertex.before, vertex.after = before, before.after
    vertex.before.after = vertex.after.before = vertex


def _vertices(model: Model, nodes: Sequence[Node], outlets: dict[str, Outlet]) -> list[Vertex]:
    vertices = []
    for node in nodes:
        layer, operands = node.layer, list(node.inputs)
        if any(slot.role == "member" for slot in layer.source_slots):
            named = zip(layer.source_names, node.inputs, strict=True)
            operands = [value for name, value in named if layer.slots[name].role == "operand"]
        for value in operands:
            if value not in outlets:  # Nothing makes it, which the front end has objected to.
                vertices.append(Vertex(Input.exactly({"input": model.tensors[value]}), [], value))
                outlets[value] = vertices[-1].outlet
        vertex = Vertex(layer, [outlets[value] for value in operands], node.name, node.operator, node.operator_type)
        vertex.operation = node.operation
        if vertex.kind is Constant:
            vertex.weights = model.constants.get(node.outputs[0])
        outlets.update(zip(node.outputs, vertex.outlets, strict=True))
        vertices.append(vertex)
    return vertices


def readers_of(vertex: Vertex, kind: type[Layer]) -> list[Vertex]:
    """The layers of one type that read a vertex's first output."""
    return [inlet.owner for inlet in vertex.outlet.readers if inlet.owner.kind is kind]
