"""Bounds on a tensor's real values, as far as the graph shows them whatever the input."""

import math
from typing import NamedTuple

from layerscope_engine import layers
from layerscope_engine.layers import ActivationDescriptor
from layerscope_engine.tensors import BOOL, TensorInfo

from .graph import Outlet, Vertex
from .precision import CONVERSIONS

_DEEPEST = 8
"""Layers that are followed upstream."""
_MOST_VALUES_READ = 1 << 16

PASSING_ON = (
    layers.MemCopy, layers.Reshape, layers.Transpose, layers.Permute, layers.Slice, layers.StridedSlice,
    layers.Splitter, layers.Gather, layers.GatherNd, layers.Tile, layers.Mean, layers.Resize, *CONVERSIONS,
)  # fmt: skip
"""Their output lies between the least and the greatest value of their first input."""
_ROUNDING = (layers.Cast, layers.Dequantize, layers.Quantize, layers.Floor)
_NEVER_NEGATIVE = {"Abs", "Exp", "ReLu", "Rsqrt", "SoftReLu", "SqDiff", "Sqrt", "Square"}


class Range(NamedTuple):
    low: float = -math.inf
    high: float = math.inf

    def within(self, low: float, high: float) -> bool:
        return low <= self.low and self.high <= high


def constant_values(outlet: Outlet) -> list[float] | None:
    """The values of a small constant that is not quantised."""
    weights, info = outlet.owner.weights, outlet.info
    if weights is None or info.dtype.is_quantised or not 0 < info.size <= _MOST_VALUES_READ:
        return None
    return list(map(float, weights.read().ravel().tolist()))


def range_of(outlet: Outlet, depth: int = _DEEPEST) -> Range:
    stored, made = _storable(outlet.info), _computed(outlet, depth) if depth else Range()
    return Range(max(stored.low, made.low), min(stored.high, made.high))


def _storable(info: TensorInfo) -> Range:
    if info.dtype is BOOL:
        return Range(0, 1)
    if not info.dtype.is_quantised or info.scales or info.scale <= 0:
        return Range()
    return Range(*((end - info.offset) * info.scale for end in info.dtype.limits))


def _computed(outlet: Outlet, depth: int) -> Range:
    vertex = outlet.owner
    kind, d = vertex.layer.__class__, vertex.descriptor
    if clamp := d if kind is layers.Activation else vertex.activation:
        return _activated(clamp)
    if values := constant_values(outlet):
        return Range(min(values), max(values))
    if kind in PASSING_ON:
        return range_of(vertex.source, depth - 1)
    if kind in _ROUNDING:
        low, high = range_of(vertex.source, depth - 1)
        return Range(low if math.isinf(low) else math.floor(low), high if math.isinf(high) else math.ceil(high))
    if kind is layers.Softmax:
        return Range(0, 1)
    if kind is layers.ArgMinMax and -(source := vertex.inlets[0].info).rank <= d.axis < source.rank:
        return Range(0, source.shape[d.axis] - 1)
    if kind is layers.Shape:
        return Range(0, max(vertex.inlets[0].info.shape, default=0))
    if kind in (layers.ElementwiseUnary, layers.ElementwiseBinary) and d.operation in _NEVER_NEGATIVE:
        return Range(0)
    return _combined(vertex, depth) if kind is layers.ElementwiseBinary else Range()


def _activated(d: ActivationDescriptor) -> Range:
    if d.function == "BoundedReLu":
        return Range(min(d.a, d.b), d.a)
    if d.function == "Sigmoid":
        return Range(0, 1)
    return Range(0) if d.function in _NEVER_NEGATIVE else Range()


def _combined(vertex: Vertex, depth: int) -> Range:
    operation = vertex.descriptor.operation
    if operation == "Mul" and vertex.source is vertex.inlets[1].source:
        return Range(0)
    x, y = (range_of(inlet.source, depth - 1) for inlet in vertex.inlets)
    match operation:
        case "Maximum":
            return Range(max(x.low, y.low), max(x.high, y.high))
        case "Minimum":
            return Range(min(x.low, y.low), min(x.high, y.high))
        case "Add":
            return Range(x.low + y.low, x.high + y.high)
        case "Sub":
            return Range(x.low - y.high, x.high - y.low)
        case "Mul" | "Div" | "Power" if x.low >= 0 and (y.low >= 0 or operation == "Power"):
            return Range(0)
    return Range()
