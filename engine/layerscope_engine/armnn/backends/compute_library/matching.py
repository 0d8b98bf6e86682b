"""Comparisons of tensors in Compute Library's terms, and the conditions that its families of layers share."""

from collections.abc import Sequence

from layerscope_engine.layers import NCDHW, NCHW, NDHWC, NHWC
from layerscope_engine.support import Finding, Rule, Tag
from layerscope_engine.support.rules import CRASHES, Family, Found
from layerscope_engine.tensors import FLOATS, QASYMM8, S32, Shape, TensorInfo

from ..conditions import Conditions, quantisations, scale_of
from .tensors import dims, equal_quantisations, equal_shapes, equal_types, is_empty, padded, rank_of, user_shape

_rule = Family("acl.tensor", "Validate.h")
require = Conditions(_rule)

ACTIVATIONS = FLOATS | QASYMM8
"""What most kernels compute in."""
NUMBERS = ACTIVATIONS | {S32}

IMAGE_AXES = {NHWC: (1, 2, 0, 3), NCHW: (0, 1, 2, 3), NDHWC: (1, 2, 0, 4), NCDHW: (0, 1, 3, 4)}
"""Where a layout has its width, height, channels and batch, counted from the innermost dimension."""

SAME_SHAPE = _rule(
    "same-shape",
    "The {subject} must have the shape of the {other}, {wanted}.",
    "The shape is {shape}.",
    tags=Tag.SHAPE,
    summary="The tensor must have the shape of the input.",
)
EXPECTED_SHAPE = _rule(
    "expected-shape",
    "The {subject} must have the shape {wanted}, which follows from the other tensors and the descriptor.",
    "The shape is {shape}.",
    tags=Tag.SHAPE,
    summary="The tensor must have the shape that follows from the other tensors and the descriptor.",
)
TOO_MANY_DIMENSIONS = _rule(
    "too-many-dimensions",
    "The rank of the {subject} can be at most {most}.",
    "The shape is {shape}.",
    advice="Merge neighbouring dimensions with a reshape.",
    summary="The tensor can have no more dimensions than the kernel takes.",
)
SAME_QUANTISATION = _rule(
    "same-quantisation",
    "The {subject} must have the quantisation of the {other}: scale {wanted_scale}, offset {wanted_offset}.",
    "The scale is {scale} and the offset {offset}.",
    advice="Give both the same quantisation, and change it in a Quantize layer.",
    summary="The tensor must have the quantisation of the input.",
)
ONE_HAS_PER_AXIS_SCALES = Rule(
    "acl.tensor.per-axis-type",
    must="The {subject} and the {other} must both have per-axis scales or both one scale: for QSymmS8 that is a type.",
    got="Only one of them has per-axis scales.",
    source="ArmComputeTensorUtils.cpp",
)
EMPTY = Rule(
    "acl.tensor.empty",
    must="The {subject} must hold at least one value.",
    got="Its shape is {shape}.",
    advice="Remove the layer, or export the model with static sizes.",
    source="TensorShape.h",
)
FIXED_QUANTISATION = Rule(
    "acl.tensor.fixed-quantisation",
    must="The {dtype} output of {function} must have scale {wanted_scale} and offset {wanted_offset}.",
    got="It has scale {scale}, offset {offset}.",
    advice="Give it that quantisation, and add a Quantize layer if the next layer needs another.",
    source="Validate.h",
    subject="output",
    tags=Tag.FIXED_QUANTISATION,
    summary="The quantised output must have the scale and offset that the function's kernel assumes.",
)
NO_SUCH_AXIS = Rule(
    "acl.axis.out-of-range",
    must="The axis must be one of the {rank} that the input has; Arm NN aborts otherwise.",
    got="It is {axis}.",
    source="ArmComputeUtils.hpp",
    effect=CRASHES,
    subject="descriptor.axis",
)
ERASED_AXIS = Rule(
    "acl.axis.erased",
    must="The {subject} cannot have a size of 0, which hides that axis and those before it from Compute Library.",
    got="Its shape is {shape}.",
    advice="Remove the layer, or export the model with static sizes.",
    source="ArmComputeTensorUtils.cpp",
)
IMAGE_LAYOUT = Rule(
    "acl.layout.not-an-image",
    must="The data layout must be NHWC or NCHW.",
    got="It is {layout}.",
    source="Validate.h",
    subject="descriptor.data_layout",
)


def same_type(tensor: TensorInfo, name: str, other: TensorInfo, other_name: str = "input") -> Found:
    if equal_types(tensor, other):
        return ()
    return require.same_dtype(tensor, name, other, other_name) or (ONE_HAS_PER_AXIS_SCALES(name, other=other_name),)


def shapes_differ(tensor: TensorInfo, name: str, other: TensorInfo, other_name: str = "input") -> Finding:
    return SAME_SHAPE(name, other=other_name, wanted=other.shape, shape=tensor.shape)


def unexpected_shape(tensor: TensorInfo, name: str, wanted: Shape) -> Finding:
    return EXPECTED_SHAPE(name, wanted=wanted, shape=tensor.shape)


def same_shape(tensor: TensorInfo, name: str, other: TensorInfo, other_name: str = "input") -> Found:
    return () if equal_shapes(tensor, other) else (shapes_differ(tensor, name, other, other_name),)


def same_quantisation(tensor: TensorInfo, name: str, other: TensorInfo, other_name: str = "input") -> Found:
    """Whatever the data type."""
    if equal_quantisations(tensor, other):
        return ()
    return (SAME_QUANTISATION(name, other=other_name, **quantisations(tensor, other)),)


def same_encoding(tensor: TensorInfo, name: str, other: TensorInfo, other_name: str = "input") -> Found:
    """The same type and, if that is a quantised one, the same quantisation."""
    found = same_type(tensor, name, other, other_name)
    return found if found or not other.dtype.is_quantised else same_quantisation(tensor, name, other, other_name)


def shaped(output: TensorInfo, sizes: Sequence[int], name: str = "output") -> Found:
    """The tensor has these sizes, which are given innermost first."""
    if dims(output) == padded(sizes):
        return ()
    return (unexpected_shape(output, name, user_shape(sizes, output.rank or 1)),)


def mirrors(source: TensorInfo, output: TensorInfo) -> Found:
    """The output has the input's type and shape, unless it is empty."""
    return () if is_empty(output) else same_type(output, "output", source) + same_shape(output, "output", source)


def rank_at_most(tensor: TensorInfo, name: str, most: int) -> Found:
    return (TOO_MANY_DIMENSIONS(name, most=most, shape=tensor.shape),) if rank_of(tensor) > most else ()


def not_empty(tensor: TensorInfo, name: str) -> Found:
    return (EMPTY(name, shape=tensor.shape),) if is_empty(tensor) else ()


def axis_exists(axis: int, source: TensorInfo) -> Found:
    rank = source.rank or 1
    return () if -rank <= axis < rank else (NO_SUCH_AXIS(axis=axis, rank=rank),)


def axis_survives(axis: int, source: TensorInfo, name: str = "input") -> Found:
    """An axis that exists is still there once the input is converted. A negative one is handed over as such."""
    if source.size:
        return ()
    inner = (source.rank if axis >= 0 else -source.rank) - 1 - axis
    return () if -rank_of(source) <= inner < rank_of(source) else (ERASED_AXIS(name, shape=source.shape),)


def quantised_as(output: TensorInfo, steps: int, offset: int, function: str, source: TensorInfo) -> Found:
    """The output has the quantisation that a saturating function writes: `steps` to each unit."""
    if output.scale == 1 / steps and output.offset == offset and len(output.scales) < 2:
        return ()
    wanted = {"dtype": source.dtype, "function": function, "wanted_scale": f"1/{steps}", "wanted_offset": offset}
    return (FIXED_QUANTISATION(scale=scale_of(output), offset=output.offset, **wanted),)
