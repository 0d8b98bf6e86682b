"""Conditions that every backend and the loader test, so that they read the same everywhere.

Each returns a tuple of findings, which is cheaper than a generator when nothing is wrong.
"""

from collections.abc import Sequence, Set

from layerscope_engine import layers
from layerscope_engine.layers import Layer
from layerscope_engine.layers.common import Binary
from layerscope_engine.layers.shapes import channels_last
from layerscope_engine.support import Rule, Tag, Target
from layerscope_engine.support.rules import FAILS_AT_LOAD, Check, Ending, Family, Found
from layerscope_engine.tensors import (
    BF16,
    BOOL,
    F16,
    F32,
    QASYMM8,
    QS8,
    QSYMM8,
    QSYMM16,
    S32,
    S64,
    DataType,
    TensorInfo,
)

_REMEDIES = {
    QSYMM16: (QS8, "Quantise with 8-bit activations, not the 16x8 scheme."),
    QSYMM8: (QS8, "Declare it QAsymmS8 with one scale and an offset of 0."),
    S64: (S32, "Export with 32-bit integers."),
    BF16: (F32, "Export in Float32."),
    F16: (F32, "Keep this layer in Float32."),
    S32: (F32, "Cast to Float32 around the layer."),
    BOOL: (F32, "Cast to Float32 around the layer."),
}

OTHER_DATA_TYPE = "Export this layer in another data type: the support matrix shows those that the backend takes."

ALIKE: dict[type[Layer], tuple[str, ...]] = {
    **{kind: ("input", "output") for kind in layers.LAYER_TYPES.values() if kind.slots.keys() >= {"input", "output"}},
    **{kind: ("input0", "input1", "output") for kind in layers.LAYER_TYPES.values() if issubclass(kind, Binary)},
    **{kind: ("input0", "output") for kind in layers.LAYER_TYPES.values() if kind.takes_indices},
    **dict.fromkeys((layers.Concat, layers.Stack), ("output", "inputs")),
    layers.Comparison: ("input0", "input1"),
    layers.Prelu: ("input", "alpha", "output"),
    layers.Splitter: ("input", "outputs"),
}
"""The slots that hold a layer's data. Unless the layer converts, they all have the first one's type."""

NOWHERE = (layers.Merge, layers.PreCompiled, layers.StandIn, layers.Switch)
"""The layer types that no built-in backend has."""


def strays(layer: Layer, slots: Sequence[str]) -> list[tuple[str, TensorInfo]]:
    """The tensors in these slots, with their names, whose data type is not that of the first slot."""
    held = layer.__dict__
    dtype, found = held[slots[0]].dtype, []
    for slot in slots[1:]:
        if type(given := held[slot]) is tuple:
            found += [(f"{slot}[{index}]", tensor) for index, tensor in enumerate(given) if tensor.dtype is not dtype]
        elif given.dtype is not dtype:
            found.append((slot, given))
    return found


def scale_of(tensor: TensorInfo) -> float | str:
    """The scale as a reason shows it."""
    return f"{tensor.scale:.6g} (the first of {len(tensor.scales)})" if len(tensor.scales) > 1 else tensor.scale


def quantisations(tensor: TensorInfo, other: TensorInfo) -> dict[str, object]:
    """The values for a rule that wants a tensor quantised as another."""
    wanted = {"wanted_scale": scale_of(other), "wanted_offset": other.offset}
    return {"scale": scale_of(tensor), "offset": tensor.offset, **wanted}


def ungrouping(layer: layers.Convolution2d) -> str:
    """What to do about a grouped convolution."""
    if layer.groups == layer.input.shape[3 if channels_last(layer.descriptor.data_layout) else 1]:
        return "Each filter spans one channel, so use DepthwiseConvolution2d."
    return f"Split the input into {layer.groups} groups of channels, convolve each, and concatenate the results."


def not_implemented(backend: str, source: str, endings: tuple[Ending, ...] = ()) -> Check:
    """The check for the layer types that a backend lacks."""
    rule = Rule(
        f"{backend}.layer.not-implemented",
        must="The backend must implement the layer type.",
        got="It has no {kind}.",
        advice="{remedy}",
        source=source,
        subject="layer",
        tags=Tag.NOT_IMPLEMENTED,
        general_advice="Let the layer fall back to a backend that has it, or do its work outside the model.",
        endings=endings,
    )

    def lacking(layer: Layer, target: Target) -> Found:
        remedy = "Rebuild the model without this operation: no built-in backend has it."
        if isinstance(layer, layers.QuantizedLstm):
            remedy = "Run it on CpuAcc or GpuAcc."
        elif not isinstance(layer, NOWHERE):
            remedy = "Let the layer fall back to CpuRef, or do its work outside the model."
        return (rule(kind=layer.kind, remedy=remedy),)

    return lacking


def _remedy(dtype: DataType, allowed: Set[DataType]) -> str:
    """The usual way from a refused data type to an allowed one."""
    instead, advice = _REMEDIES.get(dtype, (None, ""))
    if instead in allowed:
        return advice
    if dtype.is_quantised and F32 in allowed and allowed.isdisjoint(QASYMM8):
        return "Leave this layer in float when quantising the model."
    return ""


class DataTypes:
    """The condition on a tensor's data type, as a rule of this family."""

    def __init__(self, rule: Family, endings: tuple[Ending, ...] = ()) -> None:
        self._the = "To load, the" if rule.effect is FAILS_AT_LOAD else "The"
        must = self._the + " {subject} must be {allowed}{when}."
        self._dtype = rule(
            "data-type",
            must,
            "The data type is {dtype}.",
            advice="{remedy}",
            tags=Tag.DATA_TYPE,
            summary=f"{self._the} tensor must have a data type that the backend has a kernel for.",
            general_advice=OTHER_DATA_TYPE,
            endings=endings,
        )

    def dtype_in(self, tensor: TensorInfo, name: str, allowed: Set[DataType], when: str = "", kind: str = "") -> Found:
        """`when` narrows the claim, with a leading space: " for Rsqrt". `kind` is the layer type, for the endings."""
        dtype = tensor.dtype
        if dtype in allowed:
            return ()
        return (self._dtype(name, allowed=allowed, dtype=dtype, when=when, kind=kind, remedy=_remedy(dtype, allowed)),)


class Conditions(DataTypes):
    """The conditions on data types, ranks and sizes, as rules of this family."""

    def __init__(self, rule: Family, endings: tuple[Ending, ...] = ()) -> None:
        super().__init__(rule, endings)
        self._same_dtype = rule(
            "same-data-type",
            self._the + " {subject} must have the data type of the {other}, {wanted}.",
            "The data type is {dtype}.",
            summary=f"{self._the} tensor must have the data type of the input.",
        )
        self._same_size = rule(
            "same-size",
            self._the + " output must hold as many values as the input, {wanted}.",
            "It holds {size}.",
            summary=f"{self._the} output must hold as many values as the input.",
        )
        self._rank = rule(
            "rank",
            self._the + " {subject} must have rank {wanted}.",
            "The shape is {shape}.",
            summary=f"{self._the} tensor must have the rank that the layer type takes.",
        )

    def same_dtype(self, tensor: TensorInfo, name: str, other: TensorInfo, other_name: str = "input") -> Found:
        if tensor.dtype is other.dtype:
            return ()
        return (self._same_dtype(name, other=other_name, wanted=other.dtype, dtype=tensor.dtype),)

    def one_type(self, layer: Layer, allowed: Set[DataType], *slots: str) -> Found:
        """The first slot has an allowed type, and the others have that type too. By default they are `ALIKE`."""
        slots = slots or ALIKE[type(layer)]
        leader = layer.__dict__[slots[0]]
        found = self.dtype_in(leader, slots[0], allowed, kind=layer.kind)
        for name, tensor in strays(layer, slots):
            found += self.same_dtype(tensor, name, leader, slots[0])
        return found

    def each_type(self, layer: Layer, allowed: dict[str, Set[DataType]]) -> Found:
        """Each of these slots has one of its own allowed types."""
        held = layer.__dict__
        found: Found = ()
        for name, dtypes in allowed.items():
            found += self.dtype_in(held[name], name, dtypes, kind=layer.kind)
        return found

    def same_size(self, output: TensorInfo, source: TensorInfo) -> Found:
        return () if output.size == source.size else (self._same_size("output", wanted=source.size, size=output.size),)

    def rank_is(self, tensor: TensorInfo, name: str, wanted: int) -> Found:
        """To Arm NN a scalar has one dimension."""
        return () if (tensor.rank or 1) == wanted else (self._rank(name, wanted=wanted, shape=tensor.shape),)
