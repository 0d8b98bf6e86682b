"""A grouped convolution that a model spells out: a split, a convolution for each group, and a concatenation."""

from collections.abc import Sequence
from dataclasses import replace

import torch

from layerscope_engine import layers
from layerscope_engine.graph import Node
from layerscope_engine.layers.shapes import channels_last
from layerscope_engine.tensors import same_encoding

from .activations import NO_FINISH, finish_of
from .filters import Filter
from .lowering import Fused, LoweringGraph
from .machine import chain, is_8_bit, type_name, zero_point
from .movement import joins_in_order, only_moves
from .products import float_kernel, quantised_kernel
from .tables import clamp_bounds
from .weighted import in_output_steps, node_filter

Convolution = layers.Convolution2d | layers.DepthwiseConvolution2d


def grouped_convolution(split: Node, graph: LoweringGraph) -> Fused | None:
    """Lowers all of that to one kernel. Each group may end in an activation, if all have the same."""
    if not _splits_channels_evenly(split.layer):
        return None
    groups = [_group(name, graph) for name in split.outputs]
    join = groups[0] and graph.follower(groups[0][-1])
    if not join or not all(groups) or not _joins(join, groups, graph):
        return None
    convolutions = [layer for group in groups if isinstance(layer := group[0].layer, Convolution)]
    filters = [
        filter
        for group, layer in zip(groups, convolutions, strict=True)
        if (filter := node_filter(group[0], layer, graph)) and filter.groups == 1
    ]
    endings = {tuple(node.layer for node in group[1:]) for group in groups}
    if len(filters) < len(groups) or len(endings) > 1 or len({_geometry(filter) for filter in filters}) > 1:
        return None

    source, machine, activation = split.layer.sources[0], graph.machine, next(iter(groups[0][1:]), None)
    if is_8_bit(source):
        if not (bounds := clamp_bounds(activation, graph) if activation else (0, 255)):
            return None
        stepped, scales = zip(*map(in_output_steps, convolutions, filters), strict=True)
        whole = _joined(stepped)
        kernel, computed_in = quantised_kernel(whole, torch.cat(scales), zero_point(source), bounds, machine)
    else:
        if not (finish := finish_of(activation) if activation else NO_FINISH):
            return None
        whole, dtype = _joined(filters), machine.held(source)
        kernel, computed_in = float_kernel(whole, finish, machine, dtype), type_name(dtype)
    nodes, shape = (*(node for group in groups for node in group), split, join), whole.result
    return Fused(nodes, split.inputs, chain(kernel, lambda values: values.reshape(shape)), computed_in)


def _splits_channels_evenly(layer: layers.Layer) -> bool:
    if not isinstance(layer, layers.Splitter) or layer.input.rank != 4 or len(layer.results) < 2:
        return False
    *image, channels = layer.input.shape
    width = channels // len(layer.results)
    origins = [(0, 0, 0, start) for start in range(0, channels, width or 1)]
    return list(map(tuple, layer.descriptor.view_origins)) == origins and all(
        part.shape == (*image, width) and same_encoding(part, layer.input) for part in layer.results
    )


def _group(part: str, graph: LoweringGraph) -> list[Node]:
    """Returns the convolution that alone reads a part of the channels, with any activation that follows it."""
    node = graph.only_reader(part)
    if node is None or node not in graph.free or node.inputs[0] != part:
        return []
    if not isinstance(node.layer, Convolution) or not channels_last(node.layer.descriptor.data_layout):
        return []
    follower = graph.follower(node)
    return [node, follower] if follower and isinstance(follower.layer, layers.Activation) else [node]


def _joins(node: Node, groups: Sequence[Sequence[Node]], graph: LoweringGraph) -> bool:
    """Says whether a node only sets the groups' results side by side, in their order, and alone needs them."""
    layer = node.layer
    if not isinstance(layer, layers.Concat) or node.inputs != tuple(group[-1].outputs[0] for group in groups):
        return False
    is_along_channels = layer.descriptor.concat_axis % 4 == 3 and joins_in_order(layer)
    return is_along_channels and only_moves(node) and all(graph.only_reader(name) is node for name in node.inputs)


def _geometry(filter: Filter) -> tuple[object, ...]:
    return filter.weights.shape, filter.strides, filter.dilations, filter.pads


def _joined(filters: Sequence[Filter]) -> Filter:
    *image, channels = filters[0].image
    weights, bias = torch.cat([each.weights for each in filters]), torch.cat([each.bias for each in filters])
    return replace(filters[0], image=(*image, channels * len(filters)), weights=weights, bias=bias)
