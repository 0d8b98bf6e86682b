"""Slices and gathers, as both backends check them."""

import math
from collections.abc import Sequence

from layerscope_engine.base.errors import ShapeError
from layerscope_engine.layers import Gather, GatherNd, Slice, StridedSlice
from layerscope_engine.support import Rule, Target
from layerscope_engine.support.rules import CRASHES, Findings, Found
from layerscope_engine.tensors import S32, TensorInfo

from .matching import EMPTY, axis_exists, rank_at_most, require, same_encoding, same_type, shaped, unexpected_shape
from .tensors import dims, is_empty, rank_of, shape_of, user_shape

_INDEX_TYPES = frozenset({S32})
_INT32_END = 1 << 31
_KERNEL = "NEStridedSliceKernel.cpp, CLStridedSliceKernel.cpp"

LIST_TOO_SHORT = Rule(
    "acl.slice.list-too-short",
    must="{subject} needs as many entries as begin, {wanted}; Arm NN reads past the end of a shorter list.",
    got="It has {count}.",
    source="NeonWorkloadUtils.hpp, ClWorkloadUtils.hpp",
    effect=CRASHES,
)
TOO_MANY_ENTRIES = Rule(
    "acl.slice.too-many-entries",
    must="A slice can have no more entries than the input has dimensions, {rank}.",
    got="It has {count}.",
    advice="Add new axes with a reshape.",
    source=_KERNEL,
    subject="descriptor.begin",
    summary="A slice can have no more entries than the input has dimensions.",
)
ZERO_STRIDE = Rule(
    "acl.slice.zero-stride",
    must="No stride can be 0.",
    got="They are {strides}.",
    source=_KERNEL,
    subject="descriptor.stride",
)
SELECTS_NOTHING = Rule(
    "acl.slice.empty",
    must="The slice must select at least one value along each axis.",
    got="It selects none along axis {axis} of {shape}.",
    source=_KERNEL,
    subject="descriptor.begin",
)
SHRINKS_EVERY_AXIS = Rule(
    "acl.slice.shrinks-every-axis",
    must="At least one axis must remain: Compute Library cannot slice out a scalar.",
    got="The shrink_axis_mask of {mask} removes every axis of {shape}.",
    advice="Keep an axis of size 1, and remove it with a reshape.",
    source="tensor_transform.cpp",
    subject="descriptor.shrink_axis_mask",
)
MASKS_IGNORED = Rule(
    "acl.slice.masks-ignored",
    must="The slice must mean the same without ellipsis_mask and new_axis_mask, which Compute Library is not given.",
    got="They are {ellipsis} and {new_axis}.",
    advice="Spell out every axis, and add new ones with a reshape.",
    source="NeonStridedSliceWorkload.cpp, ClStridedSliceWorkload.cpp",
    subject="descriptor.ellipsis_mask",
)
STRIDE_BEFORE_SHRUNK_AXIS = Rule(
    "acl.slice.stride-before-shrunk-axis",
    must="The axes before one that is shrunk must share its stride: Compute Library pairs them with the wrong ones.",
    got="The strides are {strides} and shrink_axis_mask is {mask}.",
    advice="Keep the axis with size 1, and remove it with a reshape.",
    source="tensor_transform.cpp",
    subject="descriptor.shrink_axis_mask",
)
GATHERED_RANK = Rule(
    "acl.gather.too-many-dimensions",
    must="The result can have at most {most} dimensions.",
    got="Gathering from {shape} with indices of {indices} gives {rank}.",
    advice="Flatten the indices, and reshape the result.",
    source="NEGatherKernel.cpp, CLGatherKernel.cpp",
    subject="input1",
    summary="The result can have no more dimensions than the kernel takes.",
)
COORDINATES_TOO_LONG = Rule(
    "acl.gather-nd.coordinates",
    must="A coordinate can have no more entries than input0 has dimensions, {rank}; Arm NN crashes otherwise.",
    got="The last dimension of input1 is {count}.",
    source="WorkloadUtils.cpp",
    effect=CRASHES,
    subject="input1",
)
SCALAR_OPERAND = Rule(
    "acl.gather-nd.scalar",
    must="The {subject} must have at least one dimension; Arm NN throws otherwise.",
    got="It is a scalar.",
    source="WorkloadUtils.cpp",
    effect=CRASHES,
)


def _sliced(
    source: TensorInfo,
    ranges: Sequence[tuple[int, int, int]],
    masks: tuple[int, int, int] = (0, 0, 0),
) -> tuple[list[int], int | None]:
    """The sizes that Compute Library expects of a slice, innermost first, and the axis where it finds none.

    `ranges` holds begin, end and stride for the last axes. `masks` are those for begin, end and shrinking.
    """
    shape, (from_start, to_end, shrunk) = shape_of(source), masks
    inward, sizes = ranges[::-1], list[int]()
    for inner, side in enumerate(reversed(shape)):
        axis = (source.rank or 1) - 1 - inner
        if shrunk >> axis & 1:
            continue
        begin, end = 0, side
        if inner < len(inward):
            begin, end, stride = inward[inner]
            if from_start >> axis & 1:
                begin = 0 if stride > 0 else side
            if to_end >> axis & 1:
                end = side if stride > 0 else -side - 1
            begin = max(0, min(begin + side if begin < 0 else begin, side - 1))
            end = max(-(stride < 0), min(end + side if end < 0 else end, side - (stride < 0)))
        # The stride is looked up by the axis of the output, where that of the input was meant.
        step = inward[len(sizes)][2] if len(sizes) < len(inward) else 1
        sizes.append(len(range(begin, end, step)))
        if not sizes[-1]:
            return sizes, axis
    return sizes, None


def _entries(source: TensorInfo, begin: Sequence[int], **partners: Sequence[int]) -> Found:
    short = [
        LIST_TOO_SHORT(f"descriptor.{name}", wanted=len(begin), count=len(entries))
        for name, entries in partners.items()
        if len(entries) < len(begin)
    ]
    if len(begin) > rank_of(source):
        return (*short, TOO_MANY_ENTRIES(rank=rank_of(source), count=len(begin)))
    return tuple(short)


def _slice_shape(source: TensorInfo, output: TensorInfo, sizes: list[int], hollow: int | None) -> Found:
    if hollow is not None:
        return (SELECTS_NOTHING(axis=hollow, shape=source.shape),)
    return () if is_empty(output) else shaped(output, sizes)


def _slice_tensors(source: TensorInfo, output: TensorInfo) -> Found:
    return rank_at_most(source, "input", 4) + (() if is_empty(output) else same_type(output, "output", source))


def box_slice(layer: Slice, target: Target) -> Findings:
    source, d = layer.input, layer.descriptor
    if found := _entries(source, d.begin, size=d.size):
        yield from found
    else:
        ends = [(begin + size) % (2 * _INT32_END) for begin, size in zip(d.begin, d.size, strict=False)]
        ranges = [(begin, end if begin < _INT32_END else 0, 1) for begin, end in zip(d.begin, ends, strict=True)]
        yield from _slice_shape(source, layer.output, *_sliced(source, ranges))
    yield from _slice_tensors(source, layer.output)


def _misread(layer: StridedSlice) -> Found:
    """Why Compute Library reads the slice in another way, if the layer is right in itself."""
    d = layer.descriptor
    if d.ellipsis_mask or d.new_axis_mask:
        return (MASKS_IGNORED(ellipsis=d.ellipsis_mask, new_axis=d.new_axis_mask),)
    try:
        is_sound = layer.output.size > 0 and layer.infer_shapes() == (layer.output.shape,)
    except ShapeError:
        return ()
    if is_sound and d.shrink_axis_mask and len(set(d.stride)) > 1:
        return (STRIDE_BEFORE_SHRUNK_AXIS(strides=list(d.stride), mask=d.shrink_axis_mask),)
    return ()


def strided_slice(layer: StridedSlice, target: Target) -> Findings:
    source, d = layer.input, layer.descriptor
    if found := _entries(source, d.begin, end=d.end, stride=d.stride):
        yield from found
    elif 0 in d.stride[: len(d.begin)]:
        yield ZERO_STRIDE(strides=list(d.stride))
    else:
        masks = d.begin_mask, d.end_mask, d.shrink_axis_mask
        sizes, hollow = _sliced(source, list(zip(d.begin, d.end, d.stride, strict=False)), masks)
        if not sizes:
            yield SHRINKS_EVERY_AXIS(mask=d.shrink_axis_mask, shape=source.shape)
        elif found := _slice_shape(source, layer.output, sizes, hollow):
            yield from _misread(layer) or found
    yield from _slice_tensors(source, layer.output)


def _gathered(layer: Gather | GatherNd, shape: tuple[int, ...]) -> Findings:
    """Only the number of values in the output is compared with `shape`."""
    yield from require.dtype_in(layer.input1, "input1", _INDEX_TYPES, ", since it holds indices")
    if not is_empty(layer.output):
        yield from same_encoding(layer.output, "output", layer.input0, "input0")
        if math.prod(dims(layer.output)) != math.prod(shape):
            yield unexpected_shape(layer.output, "output", user_shape(shape[::-1], layer.output.rank))


def gather(layer: Gather, most: int) -> Findings:
    """`most` limits the rank of the result."""
    source, indices = layer.input0, layer.input1
    if missing := axis_exists(layer.descriptor.axis, source):
        yield from missing
        return
    shape = shape_of(source)
    rank = len(shape) + rank_of(indices) - 1
    if len(shape) > 4:
        yield from rank_at_most(source, "input0", 4)
    elif rank > most:
        yield GATHERED_RANK(most=most, shape=source.shape, indices=indices.shape, rank=rank)
    axis = (layer.descriptor.axis - (source.rank or 1)) % len(shape)
    yield from _gathered(layer, shape[:axis] + shape_of(indices) + shape[axis + 1 :])


def gather_nd(layer: GatherNd, target: Target) -> Findings:
    shape, indices = layer.input0.shape, layer.input1.shape
    if not shape or not indices:
        yield SCALAR_OPERAND("input1" if shape else "input0")
    elif indices[-1] > len(shape):
        yield COORDINATES_TOO_LONG(rank=len(shape), count=indices[-1])
    else:
        yield from (EMPTY(name, shape=t.shape) for name, t in layer.tensors.items() if not t.size and name != "output")
        yield from _gathered(layer, indices[:-1] + shape[indices[-1] :])
