"""Layers that only move values, on held values and without a copy where a view will do."""

import functools
import inspect
from operator import itemgetter, methodcaller

import torch
import torch.nn.functional as F
from torch import Tensor

from layerscope_engine import layers
from layerscope_engine.graph import Node
from layerscope_engine.tensors import TensorInfo, same_encoding

from ..kernels.movement import forward_slices
from ..kernels.registry import LAYER_KERNELS
from .lowering import Fused, LoweringGraph
from .machine import Stage, chain, held_step, is_8_bit, is_float
from .tables import TABLE, recoder

_MOVING = (
    layers.Reshape, layers.Transpose, layers.Permute, layers.Slice, layers.StridedSlice, layers.ChannelShuffle,
    layers.Tile, layers.SpaceToDepth, layers.DepthToSpace, layers.BatchToSpaceNd, layers.Gather, layers.Splitter,
)  # fmt: skip


def only_moves(node: Node) -> bool:
    """Says whether a node's results have the type and quantisation of its data."""
    layer = node.layer
    data = layer.sources if isinstance(layer, layers.Concat) else layer.sources[:1]
    return all(same_encoding(source, result) and not source.scales for source in data for result in layer.results)


def view(node: Node, graph: LoweringGraph) -> Fused | None:
    """A view leaves the copying to the layer that reads it. A model's output is laid out in full."""
    layer = node.layer
    if not isinstance(layer, _MOVING) or not only_moves(node):
        return None
    if isinstance(layer, layers.Splitter):
        split = functools.partial(inspect.unwrap(LAYER_KERNELS[layers.Splitter]), layer)
        if not any(name in graph.model.outputs for name in node.outputs):
            return Fused((node,), node.inputs, split, "copy")
        return Fused((node,), node.inputs, lambda whole: [part.contiguous() for part in split(whole)], "copy")
    if isinstance(layer, layers.Gather):
        return _gather(node, layer, graph)
    nodes = [node]
    while (follower := graph.follower(nodes[-1])) and isinstance(follower.layer, layers.Reshape | layers.Transpose):
        if not only_moves(follower):
            break
        nodes.append(follower)
    finish = Tensor.contiguous if nodes[-1].outputs[0] in graph.model.outputs else None
    return Fused(tuple(nodes), node.inputs, chain(*[_mover(each.layer) for each in nodes], finish), "copy")


def _mover(layer: layers.Layer) -> Stage:
    shape = layer.results[0].shape
    if isinstance(layer, layers.Reshape):
        return methodcaller("reshape", shape)
    if isinstance(layer, layers.Transpose):
        return methodcaller("permute", layer.descriptor.dim_mappings)
    if isinstance(layer, layers.StridedSlice):
        forwards, flipped = forward_slices(layer, layer.input.shape)
        flip = methodcaller("flip", flipped) if flipped else None
        return chain(itemgetter(forwards), flip, methodcaller("reshape", shape))
    move = inspect.unwrap(LAYER_KERNELS[type(layer)])
    return lambda values: move(layer, values).reshape(shape)


def _gather(node: Node, layer: layers.Gather, graph: LoweringGraph) -> Fused | None:
    """Constant indices are checked once, which allows a kernel that copies whole rows."""
    axis, shape = layer.descriptor.axis, layer.output.shape
    given, size = graph.constants.get(node.inputs[1]), layer.input0.shape[axis]
    if given is None or given.is_floating_point() or not -size <= int(given.min()) <= int(given.max()) < size:
        return None
    indices = (given.long().flatten() % size).to(graph.machine.device)
    return Fused((node,), node.inputs[:1], lambda values: values.index_select(axis, indices).reshape(shape), "copy")


def joins_in_order(layer: layers.Concat) -> bool:
    """Says whether each part starts where the one before it ends, as `torch.cat` has them."""
    d = layer.descriptor
    in_order = layers.Concat(inputs=layer.inputs, descriptor=layers.OriginsDescriptor(concat_axis=d.concat_axis))
    return not d.view_origins or d.view_origins == in_order.descriptor.view_origins


def concat(node: Node, graph: LoweringGraph) -> Fused | None:
    layer = node.layer
    if not isinstance(layer, layers.Concat) or not joins_in_order(layer):
        return None
    axis = layer.descriptor.concat_axis
    if only_moves(node):
        return Fused((node,), node.inputs, lambda *parts: torch.cat(parts, axis), "copy")
    if not all(map(is_8_bit, layer.tensors.values())):
        return None
    recoders = [recoder(source, layer.output, graph.machine) for source in layer.inputs]

    def join(*parts: Tensor) -> Tensor:
        return torch.cat([recode(part) for recode, part in zip(recoders, parts, strict=True)], axis)

    return Fused((node,), node.inputs, join, TABLE)


def pad(node: Node, graph: LoweringGraph) -> Fused | None:
    layer = node.layer
    if not isinstance(layer, layers.Pad) or layer.descriptor.padding_mode != "Constant" or not only_moves(node):
        return None
    fill = _held_fill(layer.descriptor.pad_value, layer.output)
    if fill is None:
        return None
    amounts = [amount for pair in reversed(layer.descriptor.pad_list) for amount in pair]
    return Fused((node,), node.inputs, lambda values: F.pad(values, amounts, value=fill), "copy")


def _held_fill(stored: float, info: TensorInfo) -> float | None:
    """None for a value that has to be rounded or saturated, which the plain kernel does."""
    if is_8_bit(info):
        low, high = info.dtype.limits
        return held_step(stored, info) if low <= stored <= high and stored == int(stored) else None
    return stored if is_float(info) and abs(stored) <= torch.finfo(torch.float16).max else None
