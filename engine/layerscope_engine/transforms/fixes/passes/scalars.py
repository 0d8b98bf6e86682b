"""Scalars, which the delegate leaves to LiteRT, as vectors of one value."""

from layerscope_engine.graph import Model
from layerscope_engine.layers import StandIn

from ...retyping import without_scalars
from ..wiring import Change
from .rewriter import Edited, Faults


def scalars_as_vectors(model: Model, faults: Faults) -> Edited | None:
    """It leaves those that are outputs, and those of a StandIn, whose operator may insist on a scalar."""
    opaque = [node for node in model.nodes if isinstance(node.layer, StandIn)]
    kept = {*model.outputs, *(name for node in opaque for name in node.inputs + node.outputs)}
    changed = without_scalars(model, [name for name in faults if name in model.tensors and name not in kept])
    advice = "Keep a dimension of size 1 in place of a scalar, such as with keepdims=True."
    return None if changed is model else Edited(changed, [Change("Make each scalar a vector of one value", advice)])
