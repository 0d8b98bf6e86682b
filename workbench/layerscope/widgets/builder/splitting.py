"""The sizes of a Splitter's views after one has been added or removed. They still cover the input."""

from layerscope_engine.layers import Splitter
from layerscope_engine.tensors import Shape


def _divided_axis(layer: Splitter, sizes: list[Shape]) -> int:
    whole = layer.input.shape
    cut = (axis for size in sizes for axis, (part, all_) in enumerate(zip(size, whole, strict=False)) if part != all_)
    return next(cut, len(sizes[0]) - 1)


def _sizes(layer: Splitter) -> list[Shape]:
    return [shape or (1,) for shape in layer.descriptor.view_sizes or [layer.input.shape]]


def _with_length(shape: Shape, axis: int, length: int) -> Shape:
    return (*shape[:axis], length, *shape[axis + 1 :])


def _length(shape: Shape, axis: int) -> int:
    return sum(shape[axis : axis + 1])


def with_another_view(layer: Splitter) -> tuple[Shape, ...]:
    """The longest view gives half of its length to a new one at the end."""
    sizes = _sizes(layer)
    axis = _divided_axis(layer, sizes)
    at = max(range(len(sizes)), key=lambda n: (_length(sizes[n], axis), n))
    length = _length(sizes[at], axis)
    sizes[at] = _with_length(sizes[at], axis, length - length // 2)
    return (*sizes, _with_length(sizes[at], axis, max(length // 2, 1)))


def without_view(layer: Splitter, index: int) -> tuple[Shape, ...]:
    """The view's neighbour takes its length. The only view stays."""
    sizes = _sizes(layer)
    if len(sizes) > max(index, 1):
        axis, gone, at = _divided_axis(layer, sizes), sizes.pop(index), max(index - 1, 0)
        sizes[at] = _with_length(sizes[at], axis, _length(sizes[at], axis) + _length(gone, axis))
    return tuple(sizes)
