"""Comparisons of tensors in Compute Library's terms, and the conditions that its families of layers share."""

from collections.abc import Sequence

from ...layers.enums import NCDHW, NCHW, NDHWC, NHWC
from ...tensors import FLOATS, QASYMM8, S32, TensorInfo
from ..conditions import Conditions, Found, scale_of
from ..rules import CRASHES, Rule
from . import tensors
from .tensors import dims, is_empty, padded, rank_of, user_shape

require = Conditions("acl", "Validate.h")

ACTIVATIONS = FLOATS | QASYMM8
"""What most kernels compute in."""
NUMBERS = ACTIVATIONS | {S32}

IMAGE_AXES = {NHWC: (1, 2, 0, 3), NCHW: (0, 1, 2, 3), NDHWC: (1, 2, 0, 4), NCDHW: (0, 1, 3, 4)}
"""Where a layout has its width, height, channels and batch, counted from the innermost dimension."""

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
    if tensors.same_type(tensor, other):
        return ()
    return require.same_dtype(tensor, name, other, other_name) or (ONE_HAS_PER_AXIS_SCALES(name, other=other_name),)


def same_shape(tensor: TensorInfo, name: str, other: TensorInfo, other_name: str = "input") -> Found:
    return () if tensors.same_shape(tensor, other) else (require.shapes_differ(tensor, name, other, other_name),)


def same_encoding(tensor: TensorInfo, name: str, other: TensorInfo, other_name: str = "input") -> Found:
    """The same type and, if that is a quantised one, the same quantisation."""
    if found := same_type(tensor, name, other, other_name):
        return found
    if other.dtype.is_quantised and not tensors.same_quantisation(tensor, other):
        return require.same_quantisation(tensor, name, other, other_name)
    return ()


def shaped(output: TensorInfo, sizes: Sequence[int], name: str = "output") -> Found:
    """The tensor has these sizes, which are given innermost first."""
    if dims(output) == padded(sizes):
        return ()
    return (require.unexpected_shape(output, name, user_shape(sizes, output.rank or 1)),)


def mirrors(source: TensorInfo, output: TensorInfo) -> Found:
    """The output has the input's type and shape, unless it is empty."""
    return () if is_empty(output) else same_type(output, "output", source) + same_shape(output, "output", source)


def rank_at_most(tensor: TensorInfo, name: str, most: int) -> Found:
    return require.rank_at_most(tensor, name, most) if rank_of(tensor) > most else ()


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
