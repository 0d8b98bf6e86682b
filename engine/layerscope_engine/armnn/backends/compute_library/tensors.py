"""A tensor as Compute Library sees it, once Arm NN has converted it.

Dimensions are numbered from the innermost, and every shape reads as 1 beyond its rank: two shapes that differ only in
leading ones are equal. A converted tensor keeps its rank, but a shape that Compute Library computes drops those ones.
Arm NN's `constant` flag is not passed on: a converted tensor counts as constant unless its workload says otherwise.
"""

from collections.abc import Sequence

from layerscope_engine.tensors import QSYMM8, Shape, TensorInfo

MAX_DIMENSIONS = 6
_ONES = (1,) * MAX_DIMENSIONS
_EMPTY = (0,) * MAX_DIMENSIONS


def shape_of(tensor: TensorInfo) -> Shape:
    """The shape in the user's order. A scalar is `(1,)`, and a size of 0 erases itself and all sizes before it."""
    shape = tensor.shape
    if tensor.size:
        return shape or (1,)
    return shape[len(shape) - shape[::-1].index(0) :] or (0,)


def is_empty(tensor: TensorInfo) -> bool:
    """Whether the tensor passes for one that is not yet initialised, so that most checks on it are skipped."""
    return not tensor.size and not tensor.shape[-1]


def rank_of(tensor: TensorInfo) -> int:
    """`num_dimensions()`: leading ones count."""
    return (tensor.rank or 1) if tensor.size else len(shape_of(tensor))


def dims(tensor: TensorInfo) -> Shape:
    """All six sizes, innermost first: NHWC reads (C, W, H, N, 1, 1) and NCHW (W, H, C, N, 1, 1)."""
    if tensor.size:
        return tensor.shape[::-1] + _ONES[tensor.rank :]
    return _EMPTY if is_empty(tensor) else padded(shape_of(tensor)[::-1])


def padded(sizes: Sequence[int]) -> Shape:
    """Sizes, innermost first, filled up to six with ones."""
    return (*sizes, *_ONES[len(sizes) :])


def user_shape(sizes: Sequence[int], rank: int = 1) -> Shape:
    """Sizes given innermost first, in the user's order and without the leading ones beyond `rank`."""
    kept = len(sizes)
    while kept > rank and sizes[kept - 1] == 1:
        kept -= 1
    return tuple(sizes[:kept])[::-1]


def trimmed(shape: Shape) -> Shape:
    """A shape in the user's order without its leading ones; one dimension always stays."""
    return user_shape(shape[::-1]) or (1,)


def has_shape(tensor: TensorInfo, shape: Shape) -> bool:
    """Compute Library's comparison with a shape in the user's order."""
    return (tensor.shape == shape and tensor.size > 0) or trimmed(shape_of(tensor)) == trimmed(shape)


def equal_shapes(first: TensorInfo, second: TensorInfo) -> bool:
    return first.shape == second.shape or dims(first) == dims(second)


def is_per_channel(tensor: TensorInfo) -> bool:
    """QSYMM8_PER_CHANNEL, a data type of its own: QSymmS8 with several scales. Other types keep theirs."""
    return tensor.dtype is QSYMM8 and len(tensor.scales) > 1


def equal_types(first: TensorInfo, second: TensorInfo) -> bool:
    """Boolean is Compute Library's U8; every other data type has its own counterpart, and QSymmS8 has two."""
    return first.dtype is second.dtype and (
        first.dtype is not QSYMM8 or is_per_channel(first) == is_per_channel(second)
    )


def equal_quantisations(first: TensorInfo, second: TensorInfo) -> bool:
    """Whatever the data type. The axis of per-axis scales is lost, and a single such scale is an ordinary one."""
    return first.scale == second.scale and first.offset == second.offset and first.scales[1:] == second.scales[1:]
