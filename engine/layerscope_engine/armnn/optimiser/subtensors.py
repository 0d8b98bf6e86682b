"""CpuAcc and GpuAcc join and split without copying, by making each part a *sub-tensor*: a window into the whole.

Some of Compute Library's CPU kernels take a tensor to be one stretch of memory, and so get a sub-tensor wrong.
"""

import math
from collections.abc import Mapping
from typing import NamedTuple

from layerscope_engine.layers import (
    Activation,
    Addition,
    BatchMatMul,
    Concat,
    Constant,
    ElementwiseBinary,
    Input,
    LogSoftmax,
    Multiplication,
    Quantize,
    Softmax,
    Splitter,
    Subtraction,
)
from layerscope_engine.support import Backend, Finding, Rule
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
WRITES_INTO_CONCAT = Rule(
    "values.sub-tensor.written",
    must="The layer writes straight into its part of a concatenation, but its kernel cannot write part of a tensor.",
    got="The concatenation is {whole}.",
    advice="Concatenate along an axis with only ones before it, or make one of the parts a model output as well, "
    "which has them copied.",
    source="ConcatLayer.cpp",
    effect=WRONG_VALUES,
    subject="output",
)
READS_FROM_SPLIT = Rule(
    "values.sub-tensor.read",
    must="The layer reads straight from its part of a split tensor, but its kernel cannot read part of a tensor.",
    got="The split tensor is {whole}.",
    advice="Cut the parts out with slices, which copy them.",
    source="SplitterLayer.cpp",
    effect=WRONG_VALUES,
    subject="input",
)
CONCAT_SKIPPED = Rule(
    "values.sub-tensor.concat-skipped",
    must="A concatenation whose inputs all come straight from splits is taken to be in place already, and never runs.",
    got="All {count} of them do.",
    advice="Cut the parts out with slices, which copy them.",
    source="NeonConcatWorkload.cpp",
    effect=WRONG_VALUES,
    subject="inputs",
)

_MERGES_OUTER_AXES = {"Activation", "DepthwiseConvolution2d", "Dequantize", "L2Normalization", "Pooling2d", "Quantize"}
"""Their kernels step through all but the last two dimensions as one."""


class SubTensor(NamedTuple):
    part: Shape
    whole: Shape

    def has_gaps(self, ignored: int = 0) -> bool:
        """Whether it is several stretches of memory, counting none of the gaps within the last `ignored` dimensions."""
        cut = [axis for axis, (n, m) in enumerate(zip(self.part, self.whole, strict=False)) if n != m]
        return any(axis < len(self.part) - ignored and math.prod(self.part[:axis]) > 1 for axis in cut)


def _minds_padding(whole: Shape, part: Shape) -> bool:
    """Whether the cut runs along one of the last two of at least three dimensions."""
    axis = next((axis for axis, (n, m) in enumerate(zip(whole, part, strict=False)) if n != m), 0)
    return len(whole) >= 3 and axis >= len(whole) - 2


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
    return True


def sub_tensors(graph: Graph, backends: Mapping[str, Backend]) -> dict[Outlet, SubTensor]:
    """The tensors that lie inside a larger one, on the backends where that can go wrong."""
    found: dict[Outlet, SubTensor] = {}

    def place(part: Outlet, parent: Outlet) -> None:
        found[part] = SubTensor(part.info.shape, found[parent].whole if parent in found else parent.info.shape)

    prone = {name: backend for name, backend in backends.items() if backend.mishandles_sub_tensors}
    placed = [(vertex, prone[vertex.backend]) for vertex in graph if vertex.backend in prone]
    for concat, backend in reversed(placed):
        if concat.kind is Concat and _joins_in_place(concat, backend):
            for inlet in concat.inlets:
                place(inlet.source, concat.outlet)
    for split, backend in placed:
        if split.kind is Splitter and _splits_in_place(split, backend):
            for outlet in split.outlets:
                place(outlet, split.source)
    return found


def _mishandles(vertex: Vertex, tensor: SubTensor) -> bool:
    """Whether the layer's kernel gets the sub-tensor wrong, be it read or written."""
    if vertex.kind is BatchMatMul:
        return math.prod(tensor.part[:-2]) > 1
    return vertex.layer.kind in _MERGES_OUTER_AXES and tensor.has_gaps(ignored=2)


def _writes_flat(vertex: Vertex, inside: dict[Outlet, SubTensor]) -> bool:
    """These kernels run over one flat range wherever their inputs allow it, without a look at the output."""
    arithmetic = vertex.kind in (Addition, Subtraction, Multiplication) or (
        vertex.kind is ElementwiseBinary and vertex.descriptor.operation in ("Add", "Sub", "Mul")
    )
    if not (arithmetic or vertex.kind in (Activation, Quantize)):
        return False
    gaps = any(inlet.source in inside and inside[inlet.source].has_gaps() for inlet in vertex.inlets)
    return not gaps and len({inlet.info.size for inlet in vertex.inlets}) == 1


def wrong_places(vertex: Vertex, inside: dict[Outlet, SubTensor]) -> Findings:
    """How a layer gets the sub-tensors that it touches wrong."""
    if vertex.kind is Splitter:
        return
    read = [inside[i.source] for i in vertex.inlets if i.source in inside and i.source.owner.kind is Splitter]
    if vertex.kind is Concat and read and len(read) == len(vertex.inlets):
        yield CONCAT_SKIPPED(count=len(read))
    for tensor in read:
        if _mishandles(vertex, tensor) or (vertex.kind in (Softmax, LogSoftmax) and tensor.has_gaps(ignored=1)):
            yield READS_FROM_SPLIT(whole=tensor.whole)
    for tensor in (inside[outlet] for outlet in vertex.outlets if outlet in inside):
        if _mishandles(vertex, tensor) or (tensor.has_gaps() and _writes_flat(vertex, inside)):
            yield WRITES_INTO_CONCAT(whole=tensor.whole)
