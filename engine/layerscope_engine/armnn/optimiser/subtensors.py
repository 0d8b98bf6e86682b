"""CpuAcc and GpuAcc join and split without copying, by making each part a *sub-tensor*: a window into the whole.

This finds where they do. Each backend says which of its kernels then go wrong.
"""

from collections.abc import Mapping

from layerscope_engine.layers import (
    Concat,
    Constant,
    Input,
    Splitter,
)
from layerscope_engine.support import Backend, Finding, Rule
from layerscope_engine.support.backend import SubTensor
from layerscope_engine.support.rules import FAILS_AT_LOAD, WRONG_VALUES, Findings
from layerscope_engine.tensors import Shape, TensorInfo

from .graph import Graph, Outlet, Vertex

UNREAD_VIEW = Rule(
    "optimize.splitter.unread-output",
    must="To load, every output of a Splitter must be read: the backend looks at each reader to share its memory.",
    got="Nothing reads {subject}.",
    advice="Cut out the parts that are used with slices instead.",
    source="SplitterLayer.cpp",
    effect=FAILS_AT_LOAD,
)
CONCAT_SKIPPED = Rule(
    "values.sub-tensor.concat-skipped",
    must="A concatenation whose inputs all come straight from splits is taken to be in place already, and never runs.",
    got="All {count} of them do.",
    advice="Cut the parts out with slices, which copy them.",
    source="NeonConcatWorkload.cpp, ClConcatWorkload.cpp",
    effect=WRONG_VALUES,
    subject="inputs",
)


def _minds_padding(whole: Shape, part: Shape) -> bool:
    """Whether the cut runs along one of the last two of at least three dimensions."""
    axis = next((axis for axis, (n, m) in enumerate(zip(whole, part, strict=False)) if n != m), 0)
    return len(whole) >= 3 and axis >= len(whole) - 2


def _can_cut(whole: Shape, part: Shape, backend: Backend) -> bool:
    return backend.cuts_planes or whole[-2:] == part[-2:]


def _same_encoding(first: TensorInfo, second: TensorInfo) -> bool:
    rescaled = first.dtype.is_quantised and (first.scale, first.offset) != (second.scale, second.offset)
    return first.dtype is second.dtype and not rescaled


def _first_reader(outlet: Outlet) -> Vertex:
    return next(iter(outlet.readers)).owner


def unread_views(vertex: Vertex, backend: Backend) -> list[Finding]:
    """A backend with sub-tensors goes through a Splitter's readers until one of them needs padded memory."""
    if vertex.kind is not Splitter or not backend.has_sub_tensors or not vertex.outlets:
        return []
    pads_matter = bool(backend.needs_padded_memory) and _minds_padding(
        vertex.inlets[0].info.shape, vertex.outlet.info.shape
    )
    for position, outlet in enumerate(vertex.outlets):
        if not outlet.readers:
            return [UNREAD_VIEW(f"outputs[{position}]")]
        if pads_matter and _first_reader(outlet).kind in backend.needs_padded_memory:
            break
    return []


def _splits_in_place(split: Vertex, backend: Backend) -> bool:
    whole = split.inlets[0].info
    if not split.outlets or not all(o.readers and _same_encoding(whole, o.info) for o in split.outlets):
        return False
    if not all(_can_cut(whole.shape, outlet.info.shape, backend) for outlet in split.outlets):
        return False
    padded = any(_first_reader(outlet).kind in backend.needs_padded_memory for outlet in split.outlets)
    return not (padded and _minds_padding(whole.shape, split.outlet.info.shape))


def _joins_in_place(concat: Vertex, backend: Backend) -> bool:
    whole = concat.outlet
    if not concat.inlets or not whole.readers or next(iter(whole.readers)).view:
        return False
    for inlet in concat.inlets:
        maker = inlet.source.owner
        if maker.kind in (Input, Constant, Splitter) or maker.hosted or inlet.view or len(inlet.source.readers) > 1:
            return False
        padded = maker.kind in backend.needs_padded_memory and _minds_padding(whole.info.shape, inlet.info.shape)
        if padded or not _same_encoding(whole.info, inlet.info):
            return False
    return all(_can_cut(whole.info.shape, inlet.info.shape, backend) for inlet in concat.inlets)


def sub_tensors(graph: Graph, backends: Mapping[str, Backend]) -> dict[Outlet, SubTensor]:
    """The tensors that lie inside a larger one."""
    found: dict[Outlet, SubTensor] = {}

    def place(part: Outlet, parent: Outlet) -> None:
        found[part] = SubTensor(part.info.shape, found[parent].whole if parent in found else parent.info.shape)

    sharing = {name: backend for name, backend in backends.items() if backend.has_sub_tensors}
    placed = [(vertex, sharing[vertex.backend]) for vertex in graph if vertex.backend in sharing]
    for concat, backend in reversed(placed):
        if concat.kind is Concat and _joins_in_place(concat, backend):
            for inlet in concat.inlets:
                place(inlet.source, concat.outlet)
    for split, backend in placed:
        if split.kind is Splitter and _splits_in_place(split, backend):
            for outlet in split.outlets:
                place(outlet, split.source)
    return found


def sub_tensor_faults(vertex: Vertex, backend: Backend, inside: Mapping[Outlet, SubTensor]) -> Findings:
    """How a layer fails on the sub-tensors that it touches, or gets them wrong."""
    if vertex.kind is Splitter or not inside:
        return
    read = [inside[i.source] for i in vertex.inlets if i.source in inside and i.source.owner.kind is Splitter]
    written = [inside[outlet] for outlet in vertex.outlets if outlet in inside]
    if vertex.kind is Concat and read and len(read) == len(vertex.inlets):
        yield CONCAT_SKIPPED(count=len(read))
    if read or written:
        yield from backend.check_sub_tensors(vertex.current(), read, written)
