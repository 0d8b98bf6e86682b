"""Erf and GELU, which Arm NN's parser lacks, by way of tanh and a polynomial."""

import math

from layerscope_engine import layers
from layerscope_engine.layers import StandIn
from layerscope_engine.tensors import F32

from .arithmetic import written_as
from .deviation import Deviation
from .terms import Term
from .wiring import Step, Wiring, rewrite

SATURATED = 4.0
"""From here on, erf rounds to 1 in Float32."""
COEFFICIENTS = (1.12837971, 1.64424771, -0.0472025671, -2.56294155, 5.87936067, -6.27630964, 2.66674552)
"""Of P, from the constant on, in erf(x) = tanh(x × P(min((x / SATURATED)², 1))).

They are the minimax fit of erf's absolute error, which they keep below 6e-8 in exact arithmetic.
"""
_GELU_BY_TANH = 5e-4
"""The largest difference between GELU and its usual approximation."""


def _inverse_tanh_of_erf(x: Term, scale: float = 1, gain: float = 1) -> Term:
    """Returns gain × atanh(erf(scale × x)). The polynomial's variable stays within 0 and 1, which suits Float16 too."""
    share = x * (scale / SATURATED)
    square = (share * share).at_most(1)
    constant, *middle, highest = (coefficient * scale * gain for coefficient in COEFFICIENTS)
    total = square * highest
    for coefficient in reversed(middle):
        total = (total + coefficient) * square
    return x * (total + constant)


@rewrite("erf")
def erf(w: Wiring, layer: StandIn) -> Step:
    return written_as(w, _inverse_tanh_of_erf(Term.of(w, w.inputs[0])).tanh(), "the tanh of a polynomial")


@rewrite("gelu")
def gelu(w: Wiring, layer: StandIn) -> Step:
    """The usual approximation takes fewer layers, and serves where it is asked for or the output is coarser."""
    x, is_asked_for = Term.of(w, w.inputs[0]), w.options.get("approximate") in (True, "tanh")
    if not is_asked_for and layer.outputs[0].dtype is F32:
        doubled = _inverse_tanh_of_erf(x, scale=math.sqrt(0.5), gain=2)  # (1 + tanh(u)) / 2 is sigmoid(2u).
        gate = doubled.through(layers.Activation, function="Sigmoid")
        return written_as(w, x * gate, "x × the sigmoid of a polynomial")
    factor = math.sqrt(2 / math.pi)
    gate = (x * (x * x * (0.044715 * factor) + factor)).tanh() + 1
    return written_as(
        w, 0.5 * x * gate, "GELU's approximation by tanh", Deviation(0 if is_asked_for else _GELU_BY_TANH)
    )
