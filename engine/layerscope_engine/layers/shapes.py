"""Shape arithmetic that several layer families share."""

from collections.abc import Container, Sequence

from layerscope_engine.base.errors import ShapeError
from layerscope_engine.tensors import Shape, TensorInfo, shape_text

from .enums import NDHWC, NHWC, DataLayout


def channels_last(layout: DataLayout) -> bool:
    return layout is NHWC or layout is NDHWC


def split_image(shape: Shape, layout: DataLayout) -> tuple[int, Shape, int]:
    """The batch, the spatial sides and the channels of an image shape."""
    if layout is NHWC or layout is NDHWC:
        return shape[0], shape[1:-1], shape[-1]
    return shape[0], shape[2:], shape[1]


def join_image(batch: int, sides: Sequence[int], channels: int, layout: DataLayout) -> Shape:
    return (batch, *sides, channels) if layout is NHWC or layout is NDHWC else (batch, channels, *sides)


def ranked(tensor: TensorInfo, name: str, *ranks: int) -> Shape:
    """The tensor's shape, which must have one of these ranks."""
    if tensor.rank not in ranks:
        wanted = " or ".join(map(str, ranks))
        raise ShapeError(f"It must have {wanted} dimensions, but its shape is {shape_text(tensor.shape)}.", name)
    return tensor.shape


def axis_index(axis: int, rank: int, field: str = "axis") -> int:
    """An axis that may count from the end, as an index from the start."""
    if not -rank <= axis < rank:
        raise ShapeError(f"Axis {axis} does not exist in {rank} dimensions.", f"descriptor.{field}")
    return axis % rank


def one_for_each_axis(values: Sequence[object], rank: int, field: str) -> None:
    if len(values) != rank:
        raise ShapeError(f"It needs {rank} entries, one for each dimension, not {len(values)}.", f"descriptor.{field}")


def broadcast(first: Shape, second: Shape, name: str = "input1") -> Shape:
    """The shape that two shapes broadcast to, aligned at their last dimension."""
    if first == second:
        return first
    longer, shorter = (first, second) if len(first) >= len(second) else (second, first)
    sizes = list(longer)
    for axis, size in enumerate(shorter, len(longer) - len(shorter)):
        if sizes[axis] == 1:
            sizes[axis] = size
        elif size != 1 and size != sizes[axis]:
            raise ShapeError(f"The shapes {shape_text(first)} and {shape_text(second)} do not broadcast.", name)
    return tuple(sizes)


def window_span(side: int, reach: int, stride: int, pads: tuple[int, int]) -> int:
    """How far a window of `reach` can slide along a padded side."""
    if stride == 0:
        raise ShapeError("Every stride must be at least 1.", "descriptor.stride_x")
    padded = side + pads[0] + pads[1]
    if not 0 < reach <= padded:
        raise ShapeError(f"A window that spans {reach} does not fit a padded side of {padded}.", "input")
    return padded - reach


def cropped(pads: tuple[int, int]) -> int:
    """What a transposed convolution's padding takes off a side. It is summed in 32 bits, so a huge one adds to it."""
    return (sum(pads) + 2**31) % 2**32 - 2**31


def same_padding(side: int, kernel: int, stride: int, dilation: int = 1) -> tuple[int, int]:
    """The padding that TensorFlow calls SAME. An odd total puts the extra at the end."""
    total = max(0, (-(-side // stride) - 1) * stride + (kernel - 1) * dilation + 1 - side)
    return total // 2, total - total // 2


def reduced(shape: Shape, axes: Container[int], *, keep: bool) -> Shape:
    """Returns a shape without these axes, counted from 0, or with `keep` with sizes of 1 there."""
    return tuple([1 if axis in axes else size for axis, size in enumerate(shape) if keep or axis not in axes])
