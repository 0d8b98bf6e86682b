"""Each backend has its own kind of memory, so Optimize() puts a copy on every connection that crosses between two."""

from layerscope_engine.layers import Input, MemCopy, Output

from .graph import Graph, Outlet


def _home(outlet: Outlet) -> str | None:
    """The backend in whose memory a tensor lies. An input goes to the first that has the most readers of it."""
    if outlet.owner.kind is not Input:
        return outlet.owner.backend
    home = None
    counts: dict[str | None, int] = {None: 0}
    for inlet in outlet.readers:
        if (backend := inlet.owner.backend) and not inlet.owner.hosted:
            counts[backend] = counts.get(backend, 0) + 1
            home = backend if counts[backend] > counts[home] else home
    return home


def add_copies(graph: Graph) -> None:
    for vertex in list(graph):
        if vertex.kind is MemCopy or vertex.hosted:
            continue
        for position, outlet in enumerate(vertex.outlets):
            home = _home(outlet)
            if vertex.kind is Input:
                vertex.backend = home or vertex.backend
            if not home:
                continue
            for inlet in list(outlet.readers):
                reader = inlet.owner
                if reader.backend not in (None, home) and reader.kind not in (Output, MemCopy) and not reader.hosted:
                    name = f"[ {vertex.name} ({position}) -> {reader.name} ({reader.inlets.index(inlet)}) ]"
                    layer = MemCopy.exactly({"input": outlet.info, "output": outlet.info})
                    graph.insert(layer, inlet, name).backend = reader.backend
