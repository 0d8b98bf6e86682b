"""Reshape, Pad, Tile and the permutations, as both backends check them."""

import math
from typing import Any

from layerscope_engine.layers import Fill, Pad, PaddingMode, Permute, Reshape, Tile, Transpose
from layerscope_engine.support import Rule, Tag, Target
from layerscope_engine.support.rules import CRASHES, FAILS_AT_LOAD, REFUSES, WRONG_VALUES, Findings, Found
from layerscope_engine.tensors import BF16, BOOL, F16, S64, DataType, Shape, TensorInfo

from .matching import EMPTY, not_empty, require, same_encoding, same_type, shaped
from .tensors import MAX_DIMENSIONS, dims, is_empty

_NO_FILL_VALUE = frozenset({BOOL, BF16, S64})
_FLOAT16_OVERFLOW = 65520

FILL_TYPE = Rule(
    "acl.pad.data-type",
    must="Padding needs a Float32, Float16, quantised or Signed32 input; Arm NN throws on any other.",
    got="The input is {dtype}.",
    advice="Cast around the layer.",
    source="ArmComputeTensorUtils.cpp",
    effect=CRASHES,
    subject="input",
    tags=Tag.DATA_TYPE,
)
FILL_OVERFLOW = Rule(
    "acl.pad.value-overflows",
    must="The padding value must fit in Float16; Arm NN throws otherwise.",
    got="It is {value}.",
    advice="Use a value from -65504 to 65504.",
    source="ArmComputeTensorUtils.cpp",
    effect=CRASHES,
    subject="descriptor.pad_value",
)
FILL_FAILS = Rule(
    "acl.fill.value",
    must="To load, the value must fit the output's type, which cannot be BFloat16.",
    got="The value is {value} and the output {dtype}.",
    advice="Fill in Float32.",
    source="ArmComputeTensorUtils.cpp",
    effect=FAILS_AT_LOAD,
    subject="output",
)
PAD_ENTRIES = Rule(
    "acl.pad.too-many-dimensions",
    must="{mode} padding can cover at most {most} dimensions, counting those that get none.",
    got="The pad_list has {count} entries.",
    advice="Reshape to fewer dimensions around the layer.",
    source="NEPadLayerKernel.cpp, CLPadLayerKernel.cpp",
    subject="descriptor.pad_list",
    summary="The padding can cover no more dimensions than the kernel takes, counting those that get none.",
)
MIRROR_TOO_WIDE = Rule(
    "acl.pad.mirror-too-wide",
    must="{mode} padding can add at most {most} to an end of a dimension of {side}.",
    got="It adds {padding}.",
    source="NEPadLayer.cpp, CLPadLayerKernel.cpp",
    subject="descriptor.pad_list",
    summary="Mirror padding can add no more to an end of a dimension than there is to mirror.",
)
MULTIPLES = Rule(
    "acl.tile.multiples",
    must="There must be one to four multiples, none of them 0.",
    got="There are {count}: {multiples}.",
    advice="Merge neighbouring dimensions that are not repeated.",
    source="NETileKernel.cpp, CLTileKernel.cpp",
    subject="descriptor.multiples",
)
MOVES_NOTHING = Rule(
    "acl.permute.moves-nothing",
    must="The mappings must move an axis.",
    got="They leave every axis in place.",
    advice="Remove the layer.",
    source="ArmComputeTensorUtils.cpp",
    subject="descriptor.dim_mappings",
)
TOO_MANY_AXES = Rule(
    "acl.permute.too-many-dimensions",
    must="At most four dimensions can be reordered.",
    got="The mappings are {mappings}.",
    advice="Merge axes that stay together with a reshape.",
    source="CpuPermuteKernel.cpp, ClPermuteKernel.cpp",
    subject="descriptor.dim_mappings",
)
_MISREAD: dict[str, Any] = {
    "must": "The mappings must mean the same from either end: Arm NN does not reverse them for Compute Library, "
    "which counts axes from the last.",
    "advice": "Use a Transpose layer.",
    "source": "ArmComputeTensorUtils.cpp",
    "subject": "descriptor.dim_mappings",
}
PERMUTE_MISREAD = Rule("acl.permute.misread", got="They are {mappings}.", effect=REFUSES, **_MISREAD)
PERMUTE_WRONG_VALUES = Rule(
    "acl.permute.wrong-values",
    got="They are {mappings}, so the shape comes out right and the values in the wrong order.",
    effect=WRONG_VALUES,
    **_MISREAD,
)


def reshape(layer: Reshape, target: Target) -> Findings:
    source, output = layer.input, layer.output
    if not is_empty(output):
        yield from same_encoding(output, "output", source)
        if (source.size != output.size or not source.size) and math.prod(dims(source)) != math.prod(dims(output)):
            yield from require.same_size(output, source) or (EMPTY("input", shape=source.shape),)


def _grown(source: TensorInfo, output: TensorInfo, sizes: list[int]) -> Found:
    if is_empty(output):
        return ()
    return same_type(output, "output", source) + (not_empty(source, "input") or shaped(output, sizes))


def tile(layer: Tile, target: Target) -> Findings:
    multiples, sizes = layer.descriptor.multiples, list(dims(layer.input))
    if not 1 <= len(multiples) <= 4 or 0 in multiples:
        yield MULTIPLES(count=len(multiples), multiples=list(multiples) or "none")
    for inner, times in enumerate(multiples[::-1][:MAX_DIMENSIONS]):
        sizes[inner] *= times
    yield from _grown(layer.input, layer.output, sizes)


def _overflows(value: float, dtype: DataType) -> bool:
    return dtype is F16 and abs(value) >= _FLOAT16_OVERFLOW


def fill_value(layer: Pad) -> Found:
    """Arm NN converts the padding value whatever the mode."""
    dtype, value = layer.input.dtype, layer.descriptor.pad_value
    if dtype in _NO_FILL_VALUE:
        return (FILL_TYPE(dtype=dtype),)
    return (FILL_OVERFLOW(value=value),) if _overflows(value, dtype) else ()


def fill_loads(layer: Fill, target: Target) -> Findings:
    dtype, value = layer.output.dtype, layer.descriptor.value
    if dtype in _NO_FILL_VALUE or _overflows(value, dtype):
        yield FILL_FAILS(value=value, dtype=dtype)


def pad(layer: Pad, most: int) -> Findings:
    """`most` limits the entries of the list of paddings."""
    d, sizes = layer.descriptor, list(dims(layer.input))
    mode = d.padding_mode
    if len(d.pad_list) > most:
        yield PAD_ENTRIES(mode=mode, most=most, count=len(d.pad_list))
    for inner, pads in enumerate(d.pad_list[::-1][:MAX_DIMENSIONS]):
        side = sizes[inner]
        sizes[inner] += pads[0] + pads[1]
        if mode is not PaddingMode.Constant and max(pads) > (widest := side - (mode is PaddingMode.Reflect)):
            yield MIRROR_TOO_WIDE(mode=mode, most=widest, side=side, padding=max(pads))
    yield from _grown(layer.input, layer.output, sizes)


def _from_innermost(mappings: Shape) -> Shape:
    return tuple([len(mappings) - 1 - axis for axis in reversed(mappings)])


def order_of(layer: Permute | Transpose) -> Shape:
    """The order that Compute Library is given: output dimension `i` is input dimension `order[i]`."""
    mappings = layer.descriptor.dim_mappings
    if isinstance(layer, Transpose):
        return _from_innermost(mappings)
    start = next((axis for axis, mapped in enumerate(mappings) if axis != mapped), len(mappings))
    return tuple([mapped - start for mapped in mappings[start:]])


def _meant_order(layer: Permute) -> Shape:
    mappings = layer.descriptor.dim_mappings
    return _from_innermost(tuple([mappings.index(axis) for axis in range(len(mappings))]))


def _reordered(sizes: Shape, order: Shape) -> Shape:
    return (*[sizes[axis] for axis in order], *sizes[len(order) :])


def reordered_shape(layer: Permute | Transpose, order: Shape) -> Found:
    sizes, output = dims(layer.input), layer.output
    found = shaped(output, _reordered(sizes, order))
    if found and isinstance(layer, Permute):
        meant = _reordered(sizes, _meant_order(layer))
        return shaped(output, meant) or (PERMUTE_MISREAD(mappings=list(layer.descriptor.dim_mappings)),)
    return found


def permutation(layer: Permute | Transpose, order: Shape, most: int = 4) -> Findings:
    if not order:
        yield MOVES_NOTHING()
    elif len(order) > most:
        yield TOO_MANY_AXES(mappings=list(layer.descriptor.dim_mappings))
    if not is_empty(layer.output):
        yield from reordered_shape(layer, order)
        yield from same_encoding(layer.output, "output", layer.input)


def permuted_values(layer: Permute, target: Target) -> Findings:
    """Optimize() turns a permutation that moves only axes of size 1 into a reshape, which is right."""
    sizes, axes = dims(layer.input), tuple(range(MAX_DIMENSIONS))
    given, meant = (
        [axis for axis in _reordered(axes, order) if sizes[axis] > 1]
        for order in (order_of(layer), _meant_order(layer))
    )
    if given != meant and meant != sorted(meant):
        yield PERMUTE_WRONG_VALUES(mappings=list(layer.descriptor.dim_mappings))
