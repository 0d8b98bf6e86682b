"""The core's rule books, and the conditions that many layer types must meet to load."""

from collections.abc import Set

from ...layers import Layer
from ...tensors import DataType, TensorInfo
from ..conditions import Found
from ..rules import FAILS_AT_LOAD, WARNS, Rule, RuleBook

loads = RuleBook()
"""What Optimize() and the workload's own validation demand, on every backend."""
warnings = RuleBook()
"""Tensors that contradict each other."""


def failure(name: str, must: str, got: str, *, source: str = "WorkloadData.cpp", **more: str) -> Rule:
    return Rule(f"core.load.{name}", must, got, source, FAILS_AT_LOAD, **more)


def warning(name: str, must: str, got: str, *, source: str = "ILayerSupport.hpp", **more: str) -> Rule:
    """The default source is the support check that lets the contradiction through."""
    return Rule(f"core.warning.{name}", must, got, source, WARNS, **more)


DATA_TYPE = failure("data-type", "To load, the {subject} must be {allowed}.", "It is {dtype}.")
SAME_DATA_TYPE = failure(
    "same-data-type", "To load, the {subject} must have the data type of the {other}, {wanted}.", "It is {dtype}."
)
RANK = failure("rank", "To load, the {subject} must have {wanted} dimensions.", "It has {rank}: {shape}.")
RANK_ABOVE_FOUR = failure(
    "rank-above-four",
    "To load, the {subject} can have at most 4 dimensions.",
    "It has 5: {shape}.",
    advice="Merge two neighbouring dimensions with a reshape.",
)
SAME_QUANTISATION = failure(
    "same-quantisation",
    "To load, the {subject} must have the quantisation of the {other}: scale {wanted_scale}, offset {wanted_offset}.",
    "It has scale {scale}, offset {offset}.",
    advice="Keep the quantisation, and requantise with a Quantize layer.",
)


def role_of(layer: Layer, name: str) -> str:
    """The role of the slot that holds a tensor, named as in `Layer.tensors`."""
    return layer.slots[name.partition("[")[0]].role


def dtype_in(tensor: TensorInfo, name: str, allowed: Set[DataType]) -> Found:
    return () if tensor.dtype in allowed else (DATA_TYPE(name, allowed=allowed, dtype=tensor.dtype),)


def same_dtype(tensor: TensorInfo, name: str, other: TensorInfo, other_name: str = "input") -> Found:
    if tensor.dtype is other.dtype:
        return ()
    return (SAME_DATA_TYPE(name, other=other_name, wanted=other.dtype, dtype=tensor.dtype),)


def rank_is(tensor: TensorInfo, name: str, *wanted: int) -> Found:
    """A scalar counts as one dimension."""
    if (tensor.rank or 1) in wanted:
        return ()
    return (RANK(name, wanted=set(wanted), rank=tensor.rank, shape=tensor.shape),)


def at_most_four(tensor: TensorInfo, name: str) -> Found:
    return () if tensor.rank <= 4 else (RANK_ABOVE_FOUR(name, shape=tensor.shape),)


def same_quantisation(tensor: TensorInfo, name: str, other: TensorInfo, other_name: str = "input") -> Found:
    """Only tensors of one quantised type are compared."""
    same = tensor.scale == other.scale and tensor.offset == other.offset
    if same or tensor.dtype is not other.dtype or not other.dtype.is_quantised or len(other.scales) > 1:
        return ()
    wanted = {"other": other_name, "wanted_scale": other.scale, "wanted_offset": other.offset}
    return (SAME_QUANTISATION(name, scale=tensor.scale, offset=tensor.offset, **wanted),)
