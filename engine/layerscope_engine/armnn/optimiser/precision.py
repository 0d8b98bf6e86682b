"""Float16: reducing a whole network to it, and the conversions around a layer that has to stay in Float32."""

from layerscope_engine.layers import Constant, ConvertFp16ToFp32, ConvertFp32ToFp16, DetectionPostProcess, Input, Output
from layerscope_engine.tensors import F16, F32, DataType

from .graph import Graph, Inlet, Outlet, Vertex, readers_of

CONVERSIONS = (ConvertFp16ToFp32, ConvertFp32ToFp16)


def _retype(outlet: Outlet, old: DataType, new: DataType) -> None:
    if outlet.info.dtype is old:
        outlet.info = outlet.info.replace(dtype=new)


def _widen(graph: Graph, inlet: Inlet) -> Vertex:
    reader = inlet.owner
    layer = ConvertFp16ToFp32.exactly({"input": inlet.info, "output": inlet.info.replace(dtype=F32)})
    return graph.insert(layer, inlet, f"convert_fp16_to_fp32-{reader.inlets.index(inlet)}-{reader.name}", reader)


def _narrow(graph: Graph, vertex: Vertex) -> list[Vertex]:
    """Makes a layer's float outputs Float32, and converts them for its readers in Arm NN."""
    made = []
    for position, outlet in enumerate(vertex.outlets):
        _retype(outlet, F16, F32)
        if outlet.info.dtype is F32:
            readers = [inlet for inlet in outlet.readers if not inlet.owner.hosted]
            layer = ConvertFp32ToFp16.exactly({"input": outlet.info, "output": outlet.info.replace(dtype=F16)})
            made.append(graph.add(layer, outlet, f"convert_fp32_to_fp16-{position}-{vertex.name}", vertex))
            for inlet in readers:
                inlet.connect(made[-1].outlet)
    return made


def reduce_to_fp16(graph: Graph, vertex: Vertex) -> None:
    """Float32 becomes Float16 everywhere but where it enters and leaves Arm NN."""
    if vertex.kind is Output or vertex.hosted:
        for inlet in vertex.inlets:
            maker = inlet.source.owner
            from_outside = maker.hosted or (vertex.hosted and maker.kind in (Input, Constant))
            if inlet.info.dtype is F32 and maker.kind is not DetectionPostProcess and not from_outside:
                _widen(graph, inlet)
    if vertex.kind is Input or vertex.hosted:
        if any(outlet.info.dtype is F32 for outlet in vertex.outlets):
            _narrow(graph, vertex)
    elif vertex.kind is not Output and vertex.kind not in CONVERSIONS:
        for inlet in vertex.inlets:
            if inlet.source.owner.kind is not Input and not inlet.source.owner.hosted:
                _retype(inlet.source, F32, F16)
        if vertex.kind is not DetectionPostProcess:
            for outlet in vertex.outlets:
                _retype(outlet, F32, F16)


def match_members(graph: Graph, vertex: Vertex) -> None:
    """The float constants that a layer holds itself take the type of its first operand."""
    layer = vertex.layer
    if vertex.inlets and not vertex.hosted and (dtype := vertex.inlets[0].info.dtype) in (F16, F32):
        held = ((slot.name, getattr(layer, slot.name)) for slot in layer.source_slots if slot.role == "member")
        other = F16 if dtype is F32 else F32
        if changes := {name: info.replace(dtype=dtype) for name, info in held if info and info.dtype is other}:
            vertex.layer = layer.replace(**changes)


def keep_in_fp32(graph: Graph, vertex: Vertex) -> list[Vertex]:
    """Puts conversions around a Float16 layer, and returns them."""
    reads_half = bool(vertex.inlets) and vertex.source.info.dtype is F16
    writes_half = bool(vertex.outlets) and vertex.outlet.info.dtype is F16
    own = [i.source for i in vertex.inlets if i.source.owner.kind is Constant and i.source.only_reader]
    for constant in own:
        _retype(constant, F16, F32)
    # Arm NN looks at the operands' types only if the layer has a constant of its own; else it converts even indices.
    widened = [inlet for inlet in vertex.inlets if reads_half and (not own or inlet.info.dtype is F16)]
    return [_widen(graph, inlet) for inlet in widened] + (_narrow(graph, vertex) if writes_half else [])


def cancel_conversions(graph: Graph, vertex: Vertex) -> None:
    if vertex.kind in CONVERSIONS:
        for inverse in readers_of(vertex, CONVERSIONS[vertex.kind is ConvertFp16ToFp32]):
            graph.bypass(inverse, vertex.source)
