"""The core's rule books, and the conditions that many layer types must meet to load."""

from layerscope_engine.armnn import releases
from layerscope_engine.layers import Layer
from layerscope_engine.support.rules import FAILS_AT_LOAD, WARNS, WRONG_VALUES, Family, Found, RuleBook
from layerscope_engine.tensors import TensorInfo

from ..conditions import Conditions, quantisations

load_checks = RuleBook()
"""What Optimize() and the workload's own validation demand, on every backend."""
value_checks = RuleBook()
"""Tensors that contradict each other."""

failure = Family("core.load", "WorkloadData.cpp", FAILS_AT_LOAD)
warning = Family("core.warning", "ILayerSupport.hpp", WRONG_VALUES)
"""The default source is the support check that lets the contradiction through."""
oddity = Family("core.warning", "ILayerSupport.hpp", WARNS)
"""For a contradiction that every backend survives with the right values."""
require = Conditions(failure, releases.WORKLOAD_TYPES)

SAME_QUANTISATION = failure(
    "same-quantisation",
    "To load, the {subject} must have the quantisation of the {other}: scale {wanted_scale}, offset {wanted_offset}.",
    "The scale is {scale} and the offset {offset}.",
    advice="Keep the quantisation, and requantise with a Quantize layer.",
    summary="To load, the output must have the quantisation of the input.",
)


def role_of(layer: Layer, name: str) -> str:
    """The role of the slot that holds a tensor, named as in `Layer.tensors`."""
    return layer.slots[name.partition("[")[0]].role


def same_quantisation(tensor: TensorInfo, name: str, other: TensorInfo, other_name: str = "input") -> Found:
    """Only tensors of one quantised type are compared."""
    same = tensor.scale == other.scale and tensor.offset == other.offset
    if same or tensor.dtype is not other.dtype or not other.dtype.is_quantised or len(other.scales) > 1:
        return ()
    return (SAME_QUANTISATION(name, other=other_name, **quantisations(tensor, other)),)
