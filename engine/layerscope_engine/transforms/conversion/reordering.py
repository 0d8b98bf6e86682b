"""How each layer type is restated for operands that are held in another order of axes."""

from collections.abc import Sequence
from typing import Any

from layerscope_engine import layers
from layerscope_engine.graph import Node
from layerscope_engine.layers import NDHWC, NHWC
from layerscope_engine.layers.shapes import axis_index, channels_last

from .orders import Order, permuted

Fields = dict[str, Any]

_IMAGE_LAYERS = (
    layers.Convolution2d, layers.DepthwiseConvolution2d, layers.TransposeConvolution2d, layers.Convolution3d,
    layers.Pooling2d, layers.Pooling3d, layers.Resize, layers.SpaceToDepth, layers.DepthToSpace, layers.SpaceToBatchNd,
    layers.BatchToSpaceNd, layers.BatchNormalization, layers.InstanceNormalization, layers.L2Normalization,
    layers.Normalization,
)  # fmt: skip
_POINTWISE_OPERATIONS = {
    "erf", "tflite.gelu", "tflite.cos", "tflite.round", "tflite.sign", "tflite.floor_mod", "tflite.select_v2",
}  # fmt: skip


def has_channels_first(node: Node) -> bool:
    """Says whether a node works on images whose channels come before their sides."""
    layer: Any = node.layer
    is_image = isinstance(layer, _IMAGE_LAYERS) and layer.input.rank == layer.output.rank > 2
    return is_image and not channels_last(layer.descriptor.data_layout)


def image_fields(node: Node, order: Order) -> Fields:
    """Returns the descriptor fields that change when such a node gets its channels last."""
    fields: Fields = {"data_layout": NDHWC if len(order) == 5 else NHWC}
    layer = node.layer
    if isinstance(layer, layers.TransposeConvolution2d) and layer.descriptor.output_shape_enabled:
        fields["output_shape"] = permuted(layer.output.shape, order)
    return fields


def data_count(node: Node) -> int:
    """Returns how many of a node's first inputs take part in a change of order."""
    if isinstance(node.layer, layers.Convolution2d | layers.TransposeConvolution2d):
        return 2
    return 1 if node.layer.takes_indices or isinstance(node.layer, _IMAGE_LAYERS) else len(node.inputs)


def _bits(mask: int, order: Order) -> int:
    return sum((mask >> axis & 1) << position for position, axis in enumerate(order))


def _positions(axes: Sequence[int], order: Order) -> list[int]:
    return sorted(order.index(axis_index(axis, len(order))) for axis in axes)


def fields_in(node: Node, order: Order) -> Fields | None:
    """Returns the descriptor fields with which a node takes and gives tensors in an order, or None if it cannot."""
    layer = node.layer
    tensors = [*layer.sources[: data_count(node)], *layer.results]
    if any(info.rank != len(order) or info.scales for info in tensors):
        return None
    if layer.is_pointwise or (node.operation and node.operation.name in _POINTWISE_OPERATIONS):
        return {}
    match layer:
        case layers.Concat(descriptor=joining):
            origins = [permuted(origin, order) for origin in joining.view_origins]
            return {"concat_axis": order.index(joining.concat_axis), "view_origins": origins}
        case layers.Splitter(descriptor=views):
            rows = {"view_origins": views.view_origins, "view_sizes": views.view_sizes}
            return {name: [permuted(row, order) for row in given] for name, given in rows.items()} | {"axis": None}
        case layers.Pad(descriptor=padding):
            return {"pad_list": permuted(padding.pad_list, order)}
        case layers.Slice(descriptor=box):
            return {"begin": permuted(box.begin, order), "size": permuted(box.size, order)}
        case layers.StridedSlice(descriptor=d) if len(d.begin) == len(order):
            if d.shrink_axis_mask or d.ellipsis_mask or d.new_axis_mask:
                return None
            bounds = {name: permuted(getattr(d, name), order) for name in ("begin", "end", "stride")}
            return {**bounds, "begin_mask": _bits(d.begin_mask, order), "end_mask": _bits(d.end_mask, order)}
        case layers.Tile(descriptor=tiling):
            return {"multiples": permuted(tiling.multiples, order)}
        case layers.Gather(descriptor=gathering) if layer.input1.rank == 1:
            return {"axis": _positions([gathering.axis], order)[0]}
        case layers.Mean() | layers.Reduce():
            return {"axis": _positions(layer.descriptor.axis, order)}
        case layers.Softmax() | layers.LogSoftmax() if _positions([layer.descriptor.axis], order) == [len(order) - 1]:
            return {"axis": -1}
    return None
