"""Handlers for operators that move values: reshaping, slicing, joining, padding and resizing."""

from collections.abc import Sequence

from layerscope_engine import layers
from layerscope_engine.base.errors import LayerscopeError, ShapeError
from layerscope_engine.layers import NHWC
from layerscope_engine.layers.shapes import axis_index
from layerscope_engine.tensors import Shape

from ..positional.operators import squeezed, stretched
from .lowering import Lowering, shared
from .weights import values_of

MASKS = ("begin_mask", "end_mask", "shrink_axis_mask", "ellipsis_mask", "new_axis_mask")


@shared("RESHAPE")
def reshape(op: Lowering) -> str:
    """Arm NN's front ends prefer the option to the second input."""
    return op.reshape(op.value(0), stretched(op.options["new_shape"] or op.ints(1), op.info(0).size))


@shared("SQUEEZE")
def squeeze(op: Lowering) -> str:
    return op.reshape(op.value(0), squeezed(op.shape(0), op.options["squeeze_dims"]))


@shared("GATHER")
def gather(op: Lowering) -> str:
    axis_index(op.options["axis"], op.info(0).rank)
    return op.add(layers.Gather, op.value(0), op.value(1), axis=op.options["axis"])


@shared("GATHER_ND")
def gather_nd(op: Lowering) -> str:
    return op.add(layers.GatherNd, op.value(0), op.value(1))


def slice_descriptor(op: Lowering) -> layers.StridedSliceDescriptor:
    masks = {name: op.options[name] for name in MASKS}
    begin, end, stride = (tuple(op.ints(position)) for position in (1, 2, 3))
    return layers.StridedSliceDescriptor(begin=begin, end=end, stride=stride, data_layout=NHWC, **masks)


@shared("STRIDED_SLICE")
def strided_slice(op: Lowering) -> str:
    return op.add(layers.StridedSlice, op.value(0), descriptor=slice_descriptor(op))


@shared("CONCATENATION")
def concatenation(op: Lowering) -> str:
    rank = op.info(0).rank
    for position in range(len(op.operator.inputs)):
        op.shape(position, rank)
    return op.activated(op.add(layers.Concat, op.every_value(), concat_axis=axis_index(op.options["axis"], rank)))


@shared("PACK")
def pack(op: Lowering) -> str:
    return op.add(layers.Stack, op.every_value(), axis=axis_index(op.options["axis"], op.info(0).rank + 1))


def split_views(op: Lowering, value: str, shape: Shape, axis: int, sizes: Sequence[int]) -> Sequence[str]:
    """Adds a Splitter that cuts `shape` along an axis."""
    if len(sizes) != len(op.operator.outputs) or sum(sizes) != shape[axis] or min(sizes, default=-1) < 0:
        raise ShapeError(f"A dimension of {shape[axis]} cannot be split into its {len(op.operator.outputs)} outputs.")
    views = [(*shape[:axis], size, *shape[axis + 1 :]) for size in sizes]
    return op.add_all(layers.Splitter, {"input": value}, outputs=op.view_results(views), view_sizes=views)


@shared("SPLIT")
def split(op: Lowering) -> Sequence[str]:
    shape, count = op.shape(1), len(op.operator.outputs)
    axis = axis_index(op.counted(0, 1)[0], len(shape))
    if op.options["num_splits"] != count or not count:
        raise ShapeError(f"It has {count} outputs, but num_splits is {op.options['num_splits']}.")
    return split_views(op, op.value(1), shape, axis, [shape[axis] // count] * count)


@shared("SPLIT_V")
def split_v(op: Lowering, declared: Shape = ()) -> Sequence[str]:
    shape, sizes = declared or op.shape(0), op.ints(1)
    axis = axis_index(op.counted(2, 1)[0], len(shape))
    if -1 in sizes:
        sizes[sizes.index(-1)] = shape[axis] - sum(sizes) - 1
    return split_views(op, op.value(0), shape, axis, sizes)


@shared("UNPACK")
def unpack(op: Lowering) -> Sequence[str]:
    shape = op.shape(0)
    axis = axis_index(op.options["axis"], len(shape))
    views = split_views(op, op.value(0), shape, axis, [1] * len(op.operator.outputs))
    return [op.reshape(view, shape[:axis] + shape[axis + 1 :]) for view in views]


def pad_value(op: Lowering) -> float:
    """The border's value, as stored."""
    if not op.has(2):
        return op.info(0).offset
    if not op.tensor(2).buffer or op.tensor(2).size != 1 or op.tensor(2).type != op.tensor(0).type:
        raise LayerscopeError("Its padding value must be one constant of the input's type.")
    return float(values_of(op.tensor(2)).real.item())


@shared("PAD", "PADV2")
def pad(op: Lowering) -> str:
    return op.add(layers.Pad, op.value(0), pad_list=op.pairs(1), pad_value=pad_value(op))


@shared("FILL")
def fill(op: Lowering) -> str:
    value = op.tensor(1)
    if not value.buffer or value.size != 1 or value.type not in ("FLOAT32", "INT32"):
        raise LayerscopeError("Its value must be one float32 or int32 constant.")
    return op.add(layers.Fill, op.value(0), shape=tuple(op.ints(0)), value=values_of(value).item())


@shared("RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR")
def resize(op: Lowering, read: Sequence[str] = ("align_corners", "half_pixel_centers")) -> str:
    height, width = op.counted(1, 2)
    return op.add(
        layers.Resize, op.value(0), target_height=height, target_width=width, data_layout=NHWC,
        method="Bilinear" if op.operator.type == "RESIZE_BILINEAR" else "NearestNeighbor",
        **{name: op.options[name] for name in read},
    )  # fmt: skip


@shared("SPACE_TO_DEPTH", "DEPTH_TO_SPACE")
def space_and_depth(op: Lowering) -> str:
    kind = layers.SpaceToDepth if op.operator.type == "SPACE_TO_DEPTH" else layers.DepthToSpace
    return op.add(kind, op.value(0), block_size=op.options["block_size"])


@shared("SPACE_TO_BATCH_ND")
def space_to_batch(op: Lowering) -> str:
    return op.add(layers.SpaceToBatchNd, op.value(0), block_shape=op.ints(1), pad_list=op.pairs(2), data_layout=NHWC)


@shared("BATCH_TO_SPACE_ND")
def batch_to_space(op: Lowering) -> str:
    return op.add(layers.BatchToSpaceNd, op.value(0), block_shape=op.ints(1), crops=op.pairs(2), data_layout=NHWC)
