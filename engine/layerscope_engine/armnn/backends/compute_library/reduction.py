"""Mean, Reduce and ArgMinMax, as both backends check them."""

from collections.abc import Iterator, Sequence

from layerscope_engine.layers import ArgMinMax, Mean, Reduce
from layerscope_engine.support import Rule, Target
from layerscope_engine.support.rules import CRASHES, FAILS_AT_LOAD, WRONG_VALUES, Findings, Found
from layerscope_engine.tensors import Shape, TensorInfo

from .matching import ACTIVATIONS, ERASED_AXIS, NUMBERS, axis_exists, not_empty, require, same_quantisation, shaped
from .tensors import dims, equal_quantisations, is_empty, rank_of, trimmed

AXIS_TOO_FAR_OUT = Rule(
    "acl.reduction.outermost-of-five",
    must="Only the last four dimensions can be reduced.",
    got="The layer reduces axis 0 of {shape}.",
    advice="Merge neighbouring dimensions with a reshape.",
    source="NEReductionOperation.cpp, CLReductionOperation.cpp",
    subject="descriptor.axis",
)
AXES_INVALID = Rule(
    "acl.reduction.axes",
    must="The axes must be among the input's {rank}, each named once.",
    got="They are {axes}.",
    source="NEReduceMean.cpp, CLReduceMean.cpp",
    subject="descriptor.axis",
    summary="The axes must be among the input's, each named once.",
)
AXES_TOO_MANY = Rule(
    "acl.reduction.too-many-axes",
    must="There can be no more axes than the input's {rank} dimensions; Arm NN throws otherwise.",
    got="They are {axes}.",
    source="ArmComputeUtils.hpp",
    effect=CRASHES,
    subject="descriptor.axis",
)
AXES_UNSORTED = Rule(
    "acl.reduction.axes-unsorted",
    must="Without keep_dims, the axes must be listed in rising order.",
    got="They are {axes}.",
    advice="Sort them.",
    source="ArmComputeUtils.hpp",
    subject="descriptor.axis",
)
WRONG_AXES = Rule(
    "acl.reduction.wrong-axes",
    must="Without keep_dims, the axes should be listed in rising order: Arm NN renumbers them as if they were.",
    got="They are {axes}, so it reduces {reduced} instead.",
    advice="Sort them.",
    source="ArmComputeSubgraphUtils.hpp",
    effect=WRONG_VALUES,
    subject="descriptor.axis",
)
NO_AXES = Rule(
    "acl.reduction.no-axes",
    must="To reduce every axis, each must be listed: given none, Compute Library reduces only the first.",
    got="No axis is listed and the input is {shape}.",
    advice="List all the axes.",
    source="NeonReduceWorkload.cpp, ClReduceWorkload.cpp",
    subject="descriptor.axis",
)
CHAIN_ENDS_DIFFER = Rule(
    "acl.reduction.chain",
    must="To load, a reduction over several axes needs an output like its input in type, quantisation and constness: "
    "Optimize() splits it into steps that all keep the input's, and aborts on any other.",
    got="The input is {source} and the output {result}.",
    advice="Reduce one axis in each layer, with keep_dims.",
    source="ArmComputeSubgraphUtils.hpp",
    effect=FAILS_AT_LOAD,
    subject="output",
)


def _reduced_dims(source: TensorInfo, axis: int, *, keep: bool) -> Shape:
    sizes, inner = dims(source), (source.rank or 1) - 1 - axis
    if not keep and not is_empty(source):
        inner = min(inner, rank_of(source) - 1)
    return (*sizes[:inner], *([1] if keep else []), *sizes[inner + 1 :])


def _within_reach(shape: Shape, axis: int) -> Found:
    return (AXIS_TOO_FAR_OUT(shape=shape),) if len(shape) - axis > 4 else ()


def mean(layer: Mean) -> Findings:
    source, output, d = layer.input, layer.output, layer.descriptor
    rank = source.rank or 1
    yield from require.dtype_in(source, "input", ACTIVATIONS)
    # An axis past the last turns negative on its way to Compute Library, which wraps it round once.
    seen = rank_of(source)
    inner = sorted([(rank - 1 - axis) % seen for axis in d.axis] or range(seen))
    if len(inner) > rank or max(d.axis, default=0) >= rank + seen:
        yield AXES_INVALID(rank=rank, axes=list(d.axis))
    elif len(inner) > seen or min(d.axis, default=rank) < rank - seen:
        yield ERASED_AXIS("input", shape=source.shape)
    elif not is_empty(output):
        sizes = list(dims(source))
        yield from _within_reach(source.shape, rank - 1 - inner[-1])
        for gone, axis in enumerate(inner):
            if d.keep_dims:
                sizes[axis] = 1
            elif axis < gone:
                yield AXES_INVALID(rank=rank, axes=list(d.axis))
                return
            else:
                del sizes[axis - gone]
        yield from not_empty(source, "input") or shaped(output, sizes)


def _axes_of(layer: Reduce) -> Sequence[int]:
    """Given none, Compute Library reduces the first that it sees."""
    return layer.descriptor.axis or ((layer.input.rank or 1) - rank_of(layer.input),)


def steps(layer: Reduce) -> Iterator[tuple[Shape, int, Shape]]:
    """The single reductions that Arm NN makes of a layer: the shape before each, its axis, and the shape after.

    It lowers an axis by the number already removed, as if they were sorted, so one can come out negative.
    """
    whole, d = layer.input.shape or (1,), layer.descriptor
    shape, gone = whole, set()
    for done, listed in enumerate(_axes_of(layer)):
        gone.add(listed)
        after = tuple([1 if i in gone else n for i, n in enumerate(whole) if d.keep_dims or i not in gone])
        if not d.keep_dims:
            after = after[: len(whole) - done - 1] or (1,)
        yield shape, listed if d.keep_dims else listed - done, after
        shape = after


def _removes(shape: Shape, axis: int, after: Shape) -> bool:
    """A negative axis lies before the first. Reducing it changes nothing, and the first is then dropped."""
    if axis < 0 and (shape[0] != 1 or len(shape) - axis > 4):
        return False
    at = max(axis, 0)
    return trimmed(shape[:at] + shape[at + 1 :]) == trimmed(after)


def _axis_by_axis(layer: Reduce) -> Found:
    """Arm NN checks each step, and never looks at the layer's own output."""
    rank, d = layer.input.rank or 1, layer.descriptor
    invalid = (AXES_INVALID(rank=rank, axes=list(d.axis)),)
    for done, (shape, axis, after) in enumerate(steps(layer)):
        if not d.keep_dims and done == rank:
            return (AXES_TOO_MANY(rank=rank, axes=list(d.axis)),)
        if axis >= len(shape):
            return invalid
        if not d.keep_dims and not _removes(shape, axis, after):
            return invalid if len(set(d.axis[: done + 1])) <= done else (AXES_UNSORTED(axes=list(d.axis)),)
        if found := _within_reach(shape, axis):
            return found
    return ()


def reduce(layer: Reduce, *, checks_kept_shape: bool) -> Findings:
    """All but the output's type and quantisation, which only a reduction over one axis has checked."""
    source, output, d = layer.input, layer.output, layer.descriptor
    rank = source.rank or 1
    axis = _axes_of(layer)[0]
    yield from require.dtype_in(source, "input", NUMBERS)
    if len(d.axis) > 1:
        yield from _axis_by_axis(layer)
    elif axis >= rank:
        yield AXES_INVALID(rank=rank, axes=list(d.axis))
    else:
        yield from _within_reach(source.shape, axis)
        if (checks_kept_shape or not d.keep_dims) and not is_empty(output):
            found = shaped(output, _reduced_dims(source, axis, keep=d.keep_dims))
            yield from (NO_AXES(shape=source.shape),) if found and not d.axis and output.size == 1 else found


def reshaped_result(layer: Reduce) -> Found:
    """Without keep_dims, a reshape writes the output. It keeps the input's quantisation and minds no change of type."""
    source, output = layer.input, layer.output
    found = same_quantisation(output, "output", source) if output.dtype.is_quantised else ()
    return found and (require.same_dtype(output, "output", source) or found)


def chain_loads(layer: Reduce, target: Target) -> Findings:
    source, output = layer.input, layer.output
    is_alike = (
        source.dtype is output.dtype and source.constant == output.constant and equal_quantisations(source, output)
    )
    if len(layer.descriptor.axis) > 1 and not is_alike:
        yield CHAIN_ENDS_DIFFER(source=source, result=output)


def chain_values(layer: Reduce, target: Target) -> Findings:
    shape, d = layer.input.shape, layer.descriptor
    if len(d.axis) > 1 and not d.keep_dims:
        left = list(range(len(shape)))
        reduced = sorted(left.pop(max(axis, 0)) for _, axis, _ in steps(layer))
        if any(size > 1 and (axis in reduced) != (axis in d.axis) for axis, size in enumerate(shape)):
            yield WRONG_AXES(axes=list(d.axis), reduced=reduced)


def arg_min_max(layer: ArgMinMax) -> Findings:
    source, output = layer.input, layer.output
    missing = axis_exists(layer.descriptor.axis, source)
    yield from missing
    yield from require.dtype_in(source, "input", NUMBERS)
    if not missing:
        axis = layer.descriptor.axis % (source.rank or 1)
        yield from _within_reach(source.shape, axis)
        if not is_empty(output):
            yield from shaped(output, _reduced_dims(source, axis, keep=False))
