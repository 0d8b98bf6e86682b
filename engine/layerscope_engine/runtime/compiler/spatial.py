"""The common kinds of pooling and resizing, on channels-last images."""

import functools
import math

import torch
import torch.nn.functional as F
from torch import Tensor

from layerscope_engine import layers
from layerscope_engine.graph import Node
from layerscope_engine.layers.shapes import channels_last, split_image
from layerscope_engine.tensors import Shape, same_encoding

from ..kernels.images import padded
from .arithmetic import averaging, on_real_values
from .lowering import Fused, LoweringGraph
from .machine import Stage, chain, is_8_bit, is_float, on_image, type_name

_FEW_TAPS = 6
"""Up to this height plus width, the maxima of shifted views beat torch's pooling on a CPU, which also finds indices."""


def _in_layout(function: Stage, layout: layers.DataLayout) -> Stage:
    """Makes a function of a batch, channels, height, width image work in that layout."""
    return on_image(function) if channels_last(layout) else function


def pooling(node: Node, graph: LoweringGraph) -> Fused | None:
    layer = node.layer
    if not isinstance(layer, layers.Pooling2d) or layer.descriptor.pool_type == "L2":
        return None
    d = layer.descriptor
    sides, counts = (split_image(info.shape, d.data_layout)[1] for info in (layer.input, layer.output))
    window, strides, stated = (d.kernel, d.strides, d.pads) if any(d.strides) else (sides, sides, ((0, 0), (0, 0)))
    pads = [
        (before, max((count - 1) * stride + size - before - side, 0))
        for side, count, size, stride, (before, _) in zip(sides, counts, window, strides, stated, strict=True)
    ]
    if any(max(pair) >= size for pair, size in zip(pads, window, strict=True)):
        return None  # Some window holds only padding.
    even = _even_pads(sides, counts, window, strides, pads) if any(map(any, pads)) else None
    if d.pool_type == "Max" and even and is_float(layer.input):
        largest = functools.partial(F.max_pool2d, kernel_size=window, stride=strides, padding=even)
        return on_real_values(node, graph, _in_layout(largest, d.data_layout))
    if d.pool_type == "Max":
        return _max_pooling(node, layer, graph, window, strides, pads)
    if any(map(any, pads)):
        if even is None or d.padding_method != "Exclude":
            return None
        pool = functools.partial(
            F.avg_pool2d, kernel_size=window, stride=strides, padding=even, count_include_pad=False
        )
        return averaging(node, graph, _in_layout(pool, d.data_layout))
    if window == sides:
        axes = (1, 2) if channels_last(d.data_layout) else (2, 3)
        return averaging(node, graph, lambda image: image.mean(axes, keepdim=True))
    return averaging(node, graph, _in_layout(lambda image: F.avg_pool2d(image, window, strides), d.data_layout))


def _even_pads(
    sides: Shape, counts: Shape, window: Shape, strides: Shape, pads: list[tuple[int, int]]
) -> list[int] | None:
    """The padding that makes torch's pooling take the same windows, where there is one."""
    even = [before for before, _ in pads]
    spans = zip(sides, counts, window, strides, even, strict=True)
    same = all(2 * pad <= size and (side + 2 * pad - size) // step + 1 == n for side, n, size, step, pad in spans)
    return even if same else None


def _max_pooling(
    node: Node,
    layer: layers.Pooling2d,
    graph: LoweringGraph,
    window: Shape,
    strides: Shape,
    pads: list[tuple[int, int]],
) -> Fused | None:
    source, machine = layer.input, graph.machine
    if not same_encoding(source, layer.output) or not (is_float(source) or is_8_bit(source)):
        return None
    pad = functools.partial(padded, pads=pads, fill=0 if is_8_bit(source) else -math.inf)
    computed_in = type_name(machine.held(source)) if is_float(source) else "float32"
    if machine.for_cpu and (sum(window) <= _FEW_TAPS or is_8_bit(source)):
        pool = chain(pad, *[_running_maximum(axis, window[axis - 2], strides[axis - 2]) for axis in (2, 3)])
        computed_in = "int8" if is_8_bit(source) else computed_in
    else:
        pool = chain(pad, lambda image: F.max_pool2d(image, window, strides))
        pool = chain(Tensor.float, pool, machine.to_steps) if is_8_bit(source) else pool
    return Fused((node,), node.inputs, _in_layout(pool, layer.descriptor.data_layout), computed_in)


def _running_maximum(axis: int, size: int, stride: int) -> Stage:
    return lambda image: functools.reduce(torch.maximum, image.unfold(axis, size, stride).unbind(-1))


def resize(node: Node, graph: LoweringGraph) -> Fused | None:
    layer = node.layer
    if not isinstance(layer, layers.Resize):
        return None
    d = layer.descriptor
    sides, wanted = (split_image(info.shape, d.data_layout)[1] for info in (layer.input, layer.output))
    if d.method == "Bilinear" and d.align_corners != d.half_pixel_centers:
        scale = functools.partial(F.interpolate, size=wanted, mode="bilinear", align_corners=d.align_corners)
        return averaging(node, graph, _in_layout(scale, d.data_layout))
    factors = [size / side for size, side in zip(wanted, sides, strict=True)]
    if d.method == "Bilinear" or d.align_corners or not all(factor in (1, 2, 4, 8, 16, 32) for factor in factors):
        return None  # With other factors, the rounding of positions decides which pixel is nearest.
    if not same_encoding(layer.input, layer.output) or not (is_float(layer.input) or is_8_bit(layer.input)):
        return None
    repeat = functools.partial(F.interpolate, size=wanted, mode="nearest")
    return Fused((node,), node.inputs, _in_layout(repeat, d.data_layout), "copy")
