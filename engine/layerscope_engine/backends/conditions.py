"""Conditions that every backend tests, so that they read the same everywhere.

Each returns a tuple of findings, which is cheaper than a generator when nothing is wrong.
"""

from collections.abc import Set

from ..tensors import BF16, BOOL, F32, QASYMM8, QS8, QSYMM8, QSYMM16, S32, S64, DataType, Shape, TensorInfo
from .rules import Finding, Rule

Found = tuple[Finding, ...]

_REMEDIES = {
    QSYMM16: (QS8, "Quantise with 8-bit activations, not the 16x8 scheme."),
    QSYMM8: (QS8, "Declare it QAsymmS8 with one scale and an offset of 0."),
    S64: (S32, "Export with 32-bit integers."),
    BF16: (F32, "Export in Float32."),
    S32: (F32, "Cast to Float32 around the layer."),
    BOOL: (F32, "Cast to Float32 around the layer."),
}


def _remedy(dtype: DataType, allowed: Set[DataType]) -> str:
    """The usual way from a refused data type to an allowed one."""
    instead, advice = _REMEDIES.get(dtype, (None, ""))
    if instead in allowed:
        return advice
    if dtype.is_quantised and F32 in allowed and allowed.isdisjoint(QASYMM8):
        return "Leave this layer in float when quantising the model."
    return ""


def scale_of(tensor: TensorInfo) -> float | str:
    """The scale as a reason shows it."""
    return f"{tensor.scale:.6g} (the first of {len(tensor.scales)})" if len(tensor.scales) > 1 else tensor.scale


class Conditions:
    """The common conditions, under one backend's ids and source file."""

    def __init__(self, prefix: str, source: str) -> None:
        def rule(name: str, must: str, got: str, advice: str = "") -> Rule:
            return Rule(f"{prefix}.tensor.{name}", must, got, source, advice=advice)

        self._dtype = rule("data-type", "The {subject} must be {allowed}{when}.", "It is {dtype}.", "{remedy}")
        self._same_dtype = rule(
            "same-data-type", "The {subject} must have the data type of the {other}, {wanted}.", "It is {dtype}."
        )
        self._same_shape = rule(
            "same-shape", "The {subject} must have the shape of the {other}, {wanted}.", "It is {shape}."
        )
        self._shape = rule(
            "expected-shape",
            "The {subject} must have the shape {wanted}, which follows from the other tensors and the descriptor.",
            "It is {shape}.",
        )
        self._same_size = rule(
            "same-size", "The {subject} must hold as many values as the {other}, {wanted}.", "It holds {size}."
        )
        self._rank = rule("rank", "The {subject} must have {wanted} dimensions.", "It has {rank}: {shape}.")
        self._max_rank = rule(
            "too-many-dimensions",
            "The {subject} can have at most {most} dimensions.",
            "It has {rank}: {shape}.",
            "Merge neighbouring dimensions with a reshape.",
        )
        self._same_quantisation = rule(
            "same-quantisation",
            "The {subject} must have the quantisation of the {other}: scale {wanted_scale}, offset {wanted_offset}.",
            "It has scale {scale}, offset {offset}.",
            "Give both the same quantisation, and change it in a Quantize layer.",
        )
        self._no_layer = Rule(
            f"{prefix}.layer.not-implemented",
            "The backend must implement the layer type.",
            "It has no {kind}.",
            source,
            subject="layer",
        )

    def no_layer(self, kind: str) -> Found:
        return (self._no_layer(kind=kind),)

    def dtype_in(self, tensor: TensorInfo, name: str, allowed: Set[DataType], when: str = "") -> Found:
        """`when` narrows the claim, with a leading space: " for Rsqrt"."""
        dtype = tensor.dtype
        if dtype in allowed:
            return ()
        return (self._dtype(name, allowed=allowed, dtype=dtype, when=when, remedy=_remedy(dtype, allowed)),)

    def same_dtype(self, tensor: TensorInfo, name: str, other: TensorInfo, other_name: str = "input") -> Found:
        if tensor.dtype is other.dtype:
            return ()
        return (self._same_dtype(name, other=other_name, wanted=other.dtype, dtype=tensor.dtype),)

    def same_shape(self, tensor: TensorInfo, name: str, other: TensorInfo, other_name: str = "input") -> Found:
        return () if tensor.shape == other.shape else (self.shapes_differ(tensor, name, other, other_name),)

    def shapes_differ(self, tensor: TensorInfo, name: str, other: TensorInfo, other_name: str = "input") -> Finding:
        """The finding alone, for a backend that compares shapes in its own way."""
        return self._same_shape(name, other=other_name, wanted=other.shape, shape=tensor.shape)

    def unexpected_shape(self, tensor: TensorInfo, name: str, wanted: Shape) -> Finding:
        return self._shape(name, wanted=wanted, shape=tensor.shape)

    def same_size(self, tensor: TensorInfo, name: str, other: TensorInfo, other_name: str = "input") -> Found:
        if tensor.size == other.size:
            return ()
        return (self._same_size(name, other=other_name, wanted=other.size, size=tensor.size),)

    def rank_is(self, tensor: TensorInfo, name: str, *wanted: int) -> Found:
        if tensor.rank in wanted:
            return ()
        return (self._rank(name, wanted=set(wanted), rank=tensor.rank, shape=tensor.shape),)

    def rank_at_most(self, tensor: TensorInfo, name: str, most: int) -> Found:
        return () if tensor.rank <= most else (self._max_rank(name, most=most, rank=tensor.rank, shape=tensor.shape),)

    def same_quantisation(self, tensor: TensorInfo, name: str, other: TensorInfo, other_name: str = "input") -> Found:
        """Compares whatever the data type: a caller that cares only for quantised tensors tests that first."""
        if tensor.scale == other.scale and tensor.offset == other.offset and tensor.scales == other.scales:
            return ()
        wanted = {"other": other_name, "wanted_scale": scale_of(other), "wanted_offset": other.offset}
        return (self._same_quantisation(name, scale=scale_of(tensor), offset=tensor.offset, **wanted),)
