"""Changes one dimension of a layer, along with every tensor and field that has to agree with it."""

import itertools
from collections.abc import Callable
from typing import Any

from layerscope_engine.base.errors import ShapeError
from layerscope_engine.layers import (
    NCDHW,
    NCHW,
    NDHWC,
    NHWC,
    BatchMatMul,
    BatchNormalization,
    Concat,
    Convolution2d,
    Convolution3d,
    DataLayout,
    DepthwiseConvolution2d,
    FullyConnected,
    Gather,
    GatherNd,
    Layer,
    Reshape,
    ReverseV2,
    Slice,
    Splitter,
    Stack,
    StridedSlice,
    TransposeConvolution2d,
)
from layerscope_engine.layers.recurrent import Gated
from layerscope_engine.layers.shapes import channels_last
from layerscope_engine.layers.weighted import Weighted
from layerscope_engine.tensors import TensorInfo

Changes = dict[str, Any]
"""What `Layer.replace` takes."""

_MOST_SCALES = 1 << 16


def layout_of(layer: Layer) -> DataLayout | None:
    """None where the layer's meaning does not depend on one."""
    return None if isinstance(layer, StridedSlice) else getattr(layer.descriptor, "data_layout", None)


def input_axes(layer: Layer) -> dict[str, int]:
    """The named axes of the first input. Without a layout, channels come last."""
    if layer.kind in ("Fill", "DetectionPostProcess"):  # Their first input is a shape, or boxes.
        return {}
    rank, layout = layer.sources[0].rank if layer.sources else 0, layout_of(layer)
    first = bool(layout and not channels_last(layout) and rank > 1)
    axes = {"batch": int(getattr(layer.descriptor, "time_major", False) and rank == 3)} if rank > 1 else {}
    if rank > 3:
        axes |= {"height": rank - 3 + first, "width": rank - 2 + first}
    return axes | ({"channels": 1 if first else rank - 1} if rank else {})


def weight_axes(layer: Layer) -> dict[str, tuple[int, ...]]:
    """The axes of the weights that hold the kernel, the input's channels and the filters."""
    if not isinstance(layer, Weighted):
        return {}
    axes: dict[str, tuple[int, ...]]
    if isinstance(layer, FullyConnected):
        units = 0 if layer.descriptor.transpose_weight_matrix else 1
        axes = {"channels": (1 - units,), "filters": (units,)}
    elif isinstance(layer, Convolution3d):
        axes = {"kernel": (0, 1, 2), "channels": (3,), "filters": (4,)}
    elif isinstance(layer, DepthwiseConvolution2d):
        axes = {"kernel": (1, 2), "channels": (3,), "filters": (3,)}
    elif layout_of(layer) in (NHWC, NDHWC):
        axes = {"kernel": (1, 2), "channels": (3,), "filters": (0,)}
    else:
        axes = {"kernel": (2, 3), "channels": (1,), "filters": (0,)}
    return axes if max(map(max, axes.values())) < layer.weights.rank else {}


def with_size(tensor: TensorInfo, axis: int, size: int) -> TensorInfo:
    """Per-axis scales along that axis are repeated or cut to match."""
    shape, scales = list(tensor.shape), tensor.scales
    shape[axis] = size
    if tensor.quantization_dim != axis % tensor.rank:
        return tensor.with_shape(shape)
    if size > _MOST_SCALES:
        raise ShapeError(f"Per-axis scales are repeated at most {_MOST_SCALES:,} times.")
    return tensor.replace(shape=shape, scales=tuple(itertools.islice(itertools.cycle(scales), size)))


def with_filters(layer: Weighted, count: int) -> Changes:
    """The weights and biases for that many output channels or units."""
    (axis,) = weight_axes(layer)["filters"]
    biases = layer.biases and (with_size(layer.biases, -1, count) if layer.biases.rank else layer.biases)
    return {"weights": with_size(layer.weights, axis, count), "biases": biases}


def with_input_size(layer: Layer, name: str, size: int) -> Changes:
    """What makes the first input's axis of that name so long."""
    axis, first, slot = input_axes(layer)[name], layer.sources[0], layer.source_slots[0]
    old, back = abs(first.shape[axis]) or 1, axis - first.rank

    def follows(tensor: TensorInfo) -> TensorInfo:
        agrees = tensor.rank >= -back and tensor.shape[back] == first.shape[axis]
        broadcasts = old == 1 and tensor.constant and tensor is not first
        return with_size(tensor, back, size) if agrees and not broadcasts else tensor

    def scaled(length: int) -> int:
        if length * size % old:
            raise ShapeError(f"{size} does not divide into the same parts as {old}.", name)
        return length * size // old

    changes: Changes = {slot.name: [*map(follows, getattr(layer, slot.name))] if slot.many else follows(first)}
    if isinstance(layer, Weighted):
        if name == "channels" and (axes := weight_axes(layer)):
            (along,) = axes["channels"]
            length = scaled(layer.weights.shape[along])
            depthwise = isinstance(layer, DepthwiseConvolution2d)
            changes |= (
                with_filters(layer, length) if depthwise else {"weights": with_size(layer.weights, along, length)}
            )
    elif isinstance(layer, Gated):
        for other, tensor in layer.tensors.items():
            is_state = name == "batch" and other.endswith("_in")
            if tensor.rank == 2 and (is_state or (name == "channels" and other.startswith("input_to_"))):
                changes[other] = with_size(tensor, 0 if is_state else 1, size)
    elif isinstance(layer, BatchNormalization):
        if name == "channels":
            changes |= {s.name: getattr(layer, s.name).replace(shape=[size]) for s in layer.source_slots[1:]}
    elif isinstance(layer, BatchMatMul):
        changes["input1"] = _product_partner(layer, back, size) or follows(layer.input1)
    elif not isinstance(layer, Gather | GatherNd | ReverseV2):
        others = ((s.name, getattr(layer, s.name)) for s in layer.source_slots[1:])
        changes |= {other: follows(tensor) for other, tensor in others if tensor}
    return changes | _sized_fields(layer, axis, size, scaled)


def _product_partner(layer: BatchMatMul, back: int, size: int) -> TensorInfo | None:
    """The second operand after one of the first's matrix axes has changed; None for any other axis."""
    d = layer.descriptor
    columns, partner = -1 - channels_last(d.data_layout_x), -1 - channels_last(d.data_layout_y)
    if back not in (columns, columns - 1):
        return None
    if back != columns - (d.transpose_x or d.adjoint_x) or layer.input1.rank <= -partner:
        return layer.input1
    return with_size(layer.input1, partner - (not (d.transpose_y or d.adjoint_y)), size)


def _sized_fields(layer: Layer, axis: int, size: int, scaled: Callable[[int], int]) -> Changes:
    """The descriptor fields that repeat the input's shape. An emptied one is filled in again from the tensors."""
    old = layer.sources[0].shape[axis]

    def in_proportion(sizes: tuple[int, ...], at: int = axis) -> list[int]:
        return [scaled(length) if place == at else length for place, length in enumerate(sizes)]

    if isinstance(layer, Concat):
        return {"view_origins": ()}
    if isinstance(layer, Stack):
        return {"num_inputs": 0, "input_shape": ()}
    if isinstance(layer, Splitter):
        d = layer.descriptor
        return {name: [*map(in_proportion, getattr(d, name))] for name in ("view_sizes", "view_origins")}
    if isinstance(layer, Slice):
        return {"begin": in_proportion(layer.descriptor.begin), "size": in_proportion(layer.descriptor.size)}
    if isinstance(layer, StridedSlice):
        return {"end": [size if (at, end) == (axis, old) else end for at, end in enumerate(layer.descriptor.end)]}
    if isinstance(layer, Reshape):
        target = layer.descriptor.target_shape
        places = sorted(range(len(target)), key=lambda at: at if axis == 0 else (target[at] != old, -target[at]))
        whole = (at for at in places if target[at] * size % (abs(old) or 1) == 0)
        return {"target_shape": in_proportion(target, next(whole, 0))}
    if isinstance(layer, TransposeConvolution2d):
        return {"output_shape": in_proportion(layer.descriptor.output_shape)}
    return {}


def with_layout(layer: Layer, layout: DataLayout) -> Changes:
    """The same images, and weights that follow the layout, with their channels first or last."""
    first, last = layer.sources[0], channels_last(layout)
    layout = (NDHWC if last else NCDHW) if first.rank == 5 else NHWC if last else NCHW
    if last == (layout_of(layer) in (NHWC, NDHWC)) or first.rank < 3:
        return {"data_layout": layout}
    order = (0, *range(2, first.rank), 1) if last else (0, first.rank - 1, *range(1, first.rank - 1))

    def moved(tensor: TensorInfo) -> TensorInfo:
        if tensor.rank != first.rank:
            return tensor
        along = order.index(tensor.quantization_dim) if tensor.quantization_dim in order else tensor.quantization_dim
        return tensor.replace(shape=[tensor.shape[axis] for axis in order], quantization_dim=along)

    changes: Changes = {"data_layout": layout, "input": moved(first)}
    if isinstance(layer, Convolution2d | TransposeConvolution2d):
        changes["weights"] = moved(layer.weights)
    if isinstance(layer, TransposeConvolution2d) and len(layer.descriptor.output_shape) == first.rank:
        changes["output_shape"] = [layer.descriptor.output_shape[axis] for axis in order]
    return changes
