"""Concat, Splitter and Stack, as both backends check them."""

from collections.abc import Iterable

from layerscope_engine.layers import Concat, Splitter, Stack
from layerscope_engine.support import Rule, Tag, Target
from layerscope_engine.support.rules import CRASHES, Findings
from layerscope_engine.tensors import TensorInfo

from .matching import ACTIVATIONS, not_empty, rank_at_most, require, same_encoding, same_type, shaped, shapes_differ
from .tensors import dims, is_empty, rank_of, shape_of

_SUPPORT = "NeonLayerSupport.cpp, ClLayerSupport.cpp"

TOO_FEW = Rule(
    "acl.joining.too-few",
    must="There must be at least {least} {subject}.",
    got="There are {count}.",
    advice="Remove the layer.",
    source="CpuConcatenate.cpp, ClConcatenate.cpp, CPPSplit.h",
)
CONCAT_AXIS = Rule(
    "acl.concat.axis",
    must="The axis must be one of the {rank} dimensions of view_origins.",
    got="It is {axis}.",
    source=_SUPPORT,
    subject="descriptor.concat_axis",
)
CONCAT_OUTERMOST = Rule(
    "acl.concat.outermost-of-five",
    must="Tensors can be joined only along one of their last four dimensions.",
    got="The axis is {axis} of {rank} dimensions.",
    advice="Merge neighbouring dimensions with a reshape.",
    source=_SUPPORT,
    subject="descriptor.concat_axis",
)
CONCAT_SIDES = Rule(
    "acl.concat.shapes",
    must="Every input must have the output's shape, {wanted}, on all axes but axis {axis}.",
    got="The {subject} is {shape}.",
    source="CpuConcatenate.cpp, ClConcatenate.cpp",
    tags=Tag.SHAPE,
    summary="Every input must have the output's shape on all axes but the one that is joined.",
)
PARTS_AND_WHOLE = Rule(
    "acl.joining.lengths",
    must="Along axis {axis} the parts must add up to the {subject}'s {wanted}.",
    got="They add up to {total}.",
    source="CpuConcatenate.cpp, ClConcatenate.cpp, CPPSplit.h",
    summary="Along the axis, the parts must add up to the whole.",
)
VIEW_SCALES = Rule(
    "acl.joining.per-axis-scales",
    must="A part of a tensor with one scale must have one scale too; Arm NN aborts otherwise.",
    got="The {subject} has {count}.",
    source="Tensor.cpp",
    effect=CRASHES,
)
VIEW_RANK = Rule(
    "acl.splitter.view-rank",
    must="The views can have no more dimensions than the input, {rank}; Arm NN throws otherwise.",
    got="They have {count}.",
    source="ArmComputeUtils.hpp",
    effect=CRASHES,
    subject="descriptor.view_sizes",
)


def _numbered(tensors: Iterable[TensorInfo], slot: str) -> list[tuple[str, TensorInfo]]:
    return [(f"{slot}[{index}]", tensor) for index, tensor in enumerate(tensors)]


def _views_of(whole: TensorInfo, whole_name: str, parts: Iterable[TensorInfo], slot: str) -> Findings:
    """The parts share the whole's memory, so no kernel runs and nothing can be requantised."""
    has_one_scale = whole.dtype.is_quantised and len(whole.scales) < 2
    for name, part in _numbered(parts, slot):
        if has_one_scale and len(part.scales) > 1:
            yield VIEW_SCALES(name, count=len(part.scales))
        elif has_one_scale:
            yield from same_encoding(part, name, whole, whole_name)
        else:
            yield from require.same_dtype(part, name, whole, whole_name)


def inner_axis(layer: Concat) -> int:
    """The axis counted from the innermost; negative where the descriptor has no such axis."""
    d = layer.descriptor
    return (len(d.view_origins[0]) if d.view_origins else 0) - 1 - d.concat_axis


def concat(layer: Concat) -> Findings:
    inputs, output, axis, inner = layer.inputs, layer.output, layer.descriptor.concat_axis, inner_axis(layer)
    if not 0 <= inner <= 3:
        yield (CONCAT_AXIS if inner < 0 else CONCAT_OUTERMOST)(axis=axis, rank=inner + axis + 1)
        return
    if inner == 3:
        yield from _views_of(output, "output", inputs, "inputs")
        return
    if len(inputs) < 2:
        yield TOO_FEW("inputs", least=2, count=len(inputs))
    if inner == 2:
        yield from require.dtype_in(output, "output", ACTIVATIONS, " to be joined along the third axis from the end")
    whole, total, fits = dims(output), 0, True
    for name, tensor in _numbered(inputs, "inputs"):
        yield from same_type(tensor, name, output, "output")
        sizes = dims(tensor)
        total += sizes[inner]
        if sizes[:inner] != whole[:inner] or sizes[inner + 1 :] != whole[inner + 1 :]:
            fits = False
            yield from not_empty(tensor, name) or (
                CONCAT_SIDES(name, wanted=output.shape, axis=axis, shape=tensor.shape),
            )
    if fits and len(inputs) > 1 and total != whole[inner]:
        yield PARTS_AND_WHOLE("output", axis=axis, wanted=whole[inner], total=total)


def _split_by_kernel(layer: Splitter, axis: int) -> Findings:
    source, outputs = layer.input, layer.outputs
    inner, whole, start = source.rank - 1 - axis, dims(source), 0
    if len(outputs) < 2:
        yield TOO_FEW("outputs", least=2, count=len(outputs))
    yield from rank_at_most(source, "input", 4) + not_empty(source, "input")
    for name, tensor in _numbered(outputs, "outputs"):
        length = dims(tensor)[inner]
        yield from same_type(tensor, name, source)
        yield from rank_at_most(tensor, name, rank_of(source))
        yield from not_empty(tensor, name) or shaped(tensor, (*whole[:inner], length, *whole[inner + 1 :]), name)
        start += length
    if len(outputs) > 1 and start != whole[inner]:
        yield PARTS_AND_WHOLE("input", axis=axis, wanted=whole[inner], total=start)


def splitter(layer: Splitter, target: Target) -> Findings:
    """Only a split of the last of three or more axes runs a kernel."""
    source, d = layer.input, layer.descriptor
    rank, shape = len(d.view_origins[0]) if d.view_origins else 0, source.shape or (1,)
    if rank > len(shape):
        yield VIEW_RANK(rank=len(shape), count=rank)
        return
    divided = {axis for view in d.view_sizes for axis, size in enumerate(view[:rank]) if size != shape[axis]}
    if rank > 2 and divided == {rank - 1}:
        yield from _split_by_kernel(layer, rank - 1)
    else:
        yield from _views_of(source, "input", layer.outputs, "outputs")


def stack(layer: Stack, first: int = 0) -> Findings:
    """Checks the inputs from the `first` on."""
    output, d, count = layer.output, layer.descriptor, len(layer.inputs)
    if not count:
        yield TOO_FEW("inputs", least=1, count=0)
        return
    named = _numbered(layer.inputs, "inputs")[first:]
    model_name, model = named[0]
    rank = rank_of(model)
    inner = ((len(d.input_shape) or 1) - d.axis) % (rank + 1)
    yield from rank_at_most(model, model_name, 4)
    for name, tensor in named:
        if rank_of(tensor) != rank or (not is_empty(output) and shape_of(tensor) != shape_of(model)):
            yield shapes_differ(tensor, name, model, model_name)
        if not is_empty(output):
            yield from same_encoding(tensor, name, output, "output")
    if not is_empty(output):
        sizes = shape_of(model)[::-1]
        yield from shaped(output, (*sizes[:inner], count, *sizes[inner:]))
