"""Turns the finished graph into the plan's records."""

from collections import Counter
from collections.abc import Sequence

from layerscope_engine.base.wording import listed
from layerscope_engine.graph import Model
from layerscope_engine.layers import StandIn
from layerscope_engine.support import PLUMBING, Connection, Copy, Partition, PlannedLayer, Share

from .graph import Vertex


def frozen(vertices: Sequence[Vertex], model: Model) -> tuple[tuple[PlannedLayer, ...], tuple[Partition, ...]]:
    """The vertices as a plan's layers and partitions.

    A partition holds one backend's layers of one part that lie behind equally many changes of backend.
    """
    meant: Counter[int | None] = Counter()
    if any(vertex.kind is StandIn for vertex in vertices):
        for node in model.nodes:
            if node.operator is not None:
                meant[node.operator] += node.layer.macs
    layers: list[PlannedLayer] = []
    outlets = {}
    stages: dict[Vertex, tuple[int, str | None] | None] = {}
    parts: dict[tuple[int, int, str | None], tuple[int, list[int]]] = {}
    for position, vertex in enumerate(vertices):
        makers = [inlet.source.owner for inlet in vertex.inlets if inlet.source.owner.part == vertex.part]
        earlier = [stage for maker in makers if (stage := stages[maker])]
        partition = None
        if vertex.layer.kind in PLUMBING:
            stages[vertex] = earlier[0] if earlier else None
        else:
            changes = max((count + (backend != vertex.backend) for count, backend in earlier), default=0)
            stages[vertex] = changes, vertex.backend
            partition, members = parts.setdefault((vertex.part, changes, vertex.backend), (len(parts), []))
            members.append(position)
        for slot, outlet in enumerate(vertex.outlets):
            outlets[outlet] = Connection(position, slot)
        own = () if vertex.operator is None else (vertex.operator,)
        layers.append(
            PlannedLayer(
                layer=vertex.current(),
                name=vertex.name,
                backend=vertex.backend,
                inputs=tuple([outlets[inlet.source] for inlet in vertex.inlets]),
                operator=vertex.operator,
                operator_type=vertex.operator_type,
                operators=tuple(sorted({*own, *vertex.absorbed})) if vertex.absorbed else own,
                activation=vertex.activation,
                refusals=vertex.refusals,
                partition=partition,
                source_macs=meant.pop(vertex.operator, 0) if vertex.kind is StandIn else 0,
            )
        )
    return tuple(layers), tuple(Partition(key[2], tuple(members)) for key, (_, members) in parts.items())


def shares(layers: Sequence[PlannedLayer], backends: Sequence[str]) -> tuple[Share, ...]:
    """In order of preference, for each backend that has work."""
    work: dict[str | None, list[tuple[int, int]]] = {backend: [] for backend in backends}
    for layer in layers:
        if layer.kind not in PLUMBING:
            work.setdefault(layer.backend, []).append((layer.macs, layer.nbytes))
    sums = {backend: [sum(column) for column in zip(*rows, strict=True)] for backend, rows in work.items() if rows}
    all_macs, all_bytes = (max(sum(pair[n] for pair in sums.values()), 1) for n in (0, 1))
    return tuple(Share(name, len(work[name]), m / all_macs, b / all_bytes) for name, (m, b) in sums.items())


def uncounted(layers: Sequence[PlannedLayer]) -> list[str]:
    """A note on the operators whose work is not known, if there are any."""
    unknown = [layer for layer in layers if layer.kind == "StandIn" and not layer.macs]
    kinds = list(dict.fromkeys(layer.operator_type or layer.name for layer in unknown))
    return [f"The shares count no MACs for {listed(kinds, most=4)}, for want of an Arm NN layer."] if kinds else []


def copies(layers: Sequence[PlannedLayer], host: str | None) -> tuple[Copy, ...]:
    """Arm NN's own copies, and the tensors that pass between it and the runtime around it."""
    found = []
    handed: set[tuple[Connection, bool]] = set()
    for position, reader in enumerate(layers):
        for connection in reader.inputs:
            maker = layers[connection.layer]
            origin = maker.inputs[0].layer if maker.kind == "MemCopy" else connection.layer
            start, end = layers[origin].backend, reader.backend
            if not start or not end or start == end or reader.kind in PLUMBING:
                continue
            if maker.kind != "MemCopy":
                if host not in (start, end) or maker.kind in PLUMBING or (connection, end == host) in handed:
                    continue
                handed.add((connection, end == host))
            found.append(Copy(origin, position, start, end, maker.layer.results[connection.slot].nbytes))
    return tuple(found)
