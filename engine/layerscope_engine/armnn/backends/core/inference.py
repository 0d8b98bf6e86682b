"""The output shapes that Optimize() works out, where its way departs from the catalogue's `infer_shapes`.

Each function raises ShapeError where Arm NN throws or aborts. It reads a scalar as one dimension of 1.
"""

import itertools
import math
from collections.abc import Callable
from typing import Any

from layerscope_engine import layers
from layerscope_engine.base.errors import ShapeError
from layerscope_engine.layers import Layer
from layerscope_engine.layers.common import Binary
from layerscope_engine.layers.elementwise import OLDER_BINARY
from layerscope_engine.layers.shapes import axis_index, broadcast, channels_last, one_for_each_axis, ranked
from layerscope_engine.tensors import Shape, shape_text

Shapes = tuple[Shape, ...]
_ONE = (1,)


def _broadcast(layer: Binary) -> Shapes:
    return (broadcast(layer.input0.shape, layer.input1.shape) or _ONE,)


def _prelu(layer: layers.Prelu) -> Shapes:
    return (broadcast(layer.input.shape, layer.alpha.shape, "alpha") or _ONE,)


def _lifted(layer: Layer) -> Shapes:
    source = layer.__dict__["input"]
    return (layer if source.rank else layer.replace(input=source.replace(shape=_ONE))).infer_shapes()


def _reverse(layer: layers.ReverseV2) -> Shapes:
    return (layer.input0.shape or _ONE,)


def _reshape(layer: layers.Reshape) -> Shapes:
    if not layer.descriptor.target_shape:
        raise ShapeError("Arm NN cannot reshape to a scalar: give at least one dimension.", "descriptor.target_shape")
    return (layer.descriptor.target_shape,)


def _reduced(layer: layers.Mean | layers.Reduce) -> Shapes:
    """An axis that does not exist, or is repeated, passes where dimensions are kept."""
    shape, axes = layer.input.shape or _ONE, layer.descriptor.axis
    if layer.descriptor.keep_dims:
        return (tuple([1 if not axes or axis in axes else size for axis, size in enumerate(shape)]),)
    if not axes:
        return (_ONE,)
    left = tuple([size for axis, size in enumerate(shape) if axis not in axes])
    if len(left) + len(axes) != len(shape):
        raise ShapeError(f"It must list distinct axes below {len(shape)}, not {list(axes)}.", "descriptor.axis")
    return (left or _ONE,)


def _fully_connected(layer: layers.FullyConnected) -> Shapes:
    """The input's first dimension is taken for the batch, whatever the weights' rows."""
    weights = ranked(layer.weights, "weights", 2)
    return (((layer.input.shape or _ONE)[0], weights[0 if layer.descriptor.transpose_weight_matrix else 1]),)


def _transpose_convolution(layer: layers.TransposeConvolution2d) -> Shapes:
    d = layer.descriptor
    if not d.output_shape_enabled:
        return layer.infer_shapes()
    (shape,) = layer.replace(output_shape_enabled=False).infer_shapes()
    if shape != d.output_shape:
        raise ShapeError(
            f"It must be {shape_text(shape)}, as the strides and padding give, not {shape_text(d.output_shape)}.",
            "descriptor.output_shape",
        )
    return (shape,)


def _batch_matmul(layer: layers.BatchMatMul) -> Shapes:
    """Neither the inner sizes nor the broadcast of the batches is looked at here."""
    d, shapes = layer.descriptor, []
    back = 3 if channels_last(d.data_layout_x) else 2
    for name, swapped in (("input0", d.transpose_x or d.adjoint_x), ("input1", d.transpose_y or d.adjoint_y)):
        shape = list(layer.__dict__[name].shape)
        if len(shape) < back:
            raise ShapeError(f"It needs at least {back} dimensions to hold matrices in this layout.", name)
        if swapped:
            shape[-back], shape[1 - back] = shape[1 - back], shape[-back]
        shapes.append(shape)
    left, right = shapes
    sizes = [*map(max, itertools.zip_longest(left[::-1], right[::-1], fillvalue=0))][::-1]
    sizes[-back], sizes[1 - back] = left[-back], right[1 - back]
    return (tuple(sizes),)


def _batch_to_space(layer: layers.BatchToSpaceNd) -> Shapes:
    """A batch that does not divide into blocks is rounded down, to no less than 1."""
    blocks, shape = math.prod(layer.descriptor.block_shape), layer.input.shape
    if 0 < blocks < 2**31 and shape and (shape[0] % blocks or not shape[0]):
        layer = layer.replace(input=layer.input.replace(shape=(max(shape[0] // blocks, 1) * blocks, *shape[1:])))
    return layer.infer_shapes()


def _gather(layer: layers.Gather) -> Shapes:
    shape = layer.input0.shape or _ONE
    axis = axis_index(layer.descriptor.axis, len(shape))
    if layer.input1.rank:
        return (shape[:axis] + layer.input1.shape + shape[axis + 1 :],)
    if len(shape) > 1:
        raise ShapeError("A scalar index works only on a vector: give the index the shape [1].", "input1")
    return ((),)


def _gather_nd(layer: layers.GatherNd) -> Shapes:
    if not (layer.input0.rank and layer.input1.rank):
        raise ShapeError("It cannot be a scalar: give it the shape [1].", "input1" if layer.input0.rank else "input0")
    if layer.input1.shape == (layer.input0.rank,):
        raise ShapeError("One full coordinate would pick a scalar: give the indices a leading dimension.", "input1")
    return layer.infer_shapes()


def _strided_slice(layer: layers.StridedSlice) -> Shapes:
    """The ellipsis and new-axis masks are ignored, and a start is clamped to the last index."""
    d, shape, sizes = layer.descriptor, layer.input.shape or _ONE, []
    if not len(d.begin) == len(d.end) == len(d.stride) == len(shape):
        for field in ("begin", "end", "stride"):
            one_for_each_axis(getattr(d, field), len(shape), field)
    for axis, (size, begin, end, stride) in enumerate(zip(shape, d.begin, d.end, d.stride, strict=True)):
        if not stride:
            raise ShapeError("A stride cannot be 0.", "descriptor.stride")
        if d.shrink_axis_mask >> axis & 1:
            if abs(begin - end) > 1 or stride < 0:
                raise ShapeError(
                    f"Shrunk axis {axis} needs a positive stride and an end within 1 of its begin.", "descriptor.end"
                )
            continue
        if d.begin_mask >> axis & 1:
            begin = 0 if stride > 0 else size
        start = max(0, min(begin + size if begin < 0 else begin, size - 1))
        _, stop, _ = slice(None, None if d.end_mask >> axis & 1 else end, stride).indices(size)
        sizes.append(len(range(start, stop, stride)))
    return (tuple(sizes) or _ONE,)


def _stack(layer: layers.Stack) -> Shapes:
    d = layer.descriptor
    if d.num_inputs != len(layer.inputs) or not layer.inputs:
        raise ShapeError(f"It must count the {len(layer.inputs)} inputs, not {d.num_inputs}.", "descriptor.num_inputs")
    for index, tensor in enumerate(layer.inputs):
        if tensor.shape != d.input_shape:
            raise ShapeError(
                f"It is {shape_text(tensor.shape)}, but input_shape is {shape_text(d.input_shape)}.", f"inputs[{index}]"
            )
    shape = d.input_shape or _ONE
    axis = axis_index(d.axis, len(shape) + 1)
    return ((*shape[:axis], d.num_inputs, *shape[axis:]),)


def _concat(layer: layers.Concat) -> Shapes:
    """The origins alone place the inputs, which must fill a box without gaps or overlaps."""
    origins, field = layer.descriptor.view_origins, "descriptor.view_origins"
    if len(origins) != len(layer.inputs) or not origins:
        raise ShapeError(f"It needs an origin for each of the {len(layer.inputs)} inputs, not {len(origins)}.", field)
    rank, ends, volume = len(origins[0]), [], 0
    for index, (origin, tensor) in enumerate(zip(origins, layer.inputs, strict=True)):
        shape = tensor.shape or _ONE
        if not len(shape) == len(origin) == rank:
            raise ShapeError(f"It and its origin must have {rank} dimensions, as the first has.", f"inputs[{index}]")
        ends.append(tuple(map(int.__add__, origin, shape)))
        volume += tensor.size
    box = tuple(map(max, zip(*ends, strict=True)))
    if volume != math.prod(box) or _overlap(origins, ends):
        layer.infer_shapes()  # Names the inputs, where it is they that do not fit together.
        raise ShapeError("The origins must lay the inputs side by side, without gaps or overlaps.", field)
    return (box,)


def _overlap(starts: Shapes, ends: list[Shape]) -> bool:
    """Whether two neighbours in the order of their origins overlap: all that can when views lie along one axis."""
    return any(
        all(map(int.__lt__, later, end)) and all(map(int.__lt__, start, later_end))
        for (start, end), (later, later_end) in itertools.pairwise(sorted(zip(starts, ends, strict=True)))
    )


def _splitter(layer: layers.Splitter) -> Shapes:
    sizes = layer.descriptor.view_sizes
    if len(sizes) != len(layer.outputs):
        raise ShapeError(
            f"It needs a size for each of the {len(layer.outputs)} outputs, not {len(sizes)}.", "descriptor.view_sizes"
        )
    return layer.infer_shapes()


OWN_WAY: dict[type[Layer], Callable[[Any], Shapes]] = {
    layers.BatchMatMul: _batch_matmul,
    layers.BatchToSpaceNd: _batch_to_space,
    layers.Concat: _concat,
    layers.FullyConnected: _fully_connected,
    layers.Gather: _gather,
    layers.GatherNd: _gather_nd,
    layers.Mean: _reduced,
    layers.Prelu: _prelu,
    layers.Reduce: _reduced,
    layers.Reshape: _reshape,
    layers.ReverseV2: _reverse,
    layers.Splitter: _splitter,
    layers.Stack: _stack,
    layers.StridedSlice: _strided_slice,
    layers.TransposeConvolution2d: _transpose_convolution,
    **dict.fromkeys((layers.Comparison, layers.ElementwiseBinary, layers.LogicalBinary, *OLDER_BINARY), _broadcast),
    **dict.fromkeys(
        (layers.ArgMinMax, layers.Pad, layers.Permute, layers.Shape, layers.Slice, layers.Tile, layers.Transpose),
        _lifted,
    ),
}
