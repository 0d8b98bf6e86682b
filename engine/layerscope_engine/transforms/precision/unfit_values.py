"""The values that 8 bits cannot hold without spoiling what the model computes."""

from collections.abc import Iterator

from layerscope_engine import layers
from layerscope_engine.graph import Node
from layerscope_engine.layers.elementwise import function_of
from layerscope_engine.tensors import F32

from .calibrated import Calibrated
from .layer_traits import data_inputs

_FEWEST_STEPS = 8
"""A part of a concatenation that spans fewer steps than this is lost."""
_NEAR_ZERO = 4
"""In steps. Nearer zero than this, rounding changes a value by more than an eighth."""
_COARSEST_SCORE = 1.0
"""A step between a softmax's scores. Only a mask, such as -10,000, spreads them so."""

UNSEEN = "The engine cannot compute its values, so their range is unknown."
NOT_FINITE = "It meets infinity or NaN."
ALL_ZERO = "One of its tensors is zero in every sample, so its range is unknown."
WHOLE_NUMBERS = "Its values become whole numbers, which rounding would change."
NEAR_ZERO = "Its values near zero reach a logarithm or a division."
MASKED = "The scores of a softmax spread too far for 8 bits, as under a mask."
UNEQUAL_PARTS = "It holds joined tensors whose ranges are too unequal for one scale."


def unfit_values(calibrated: Calibrated) -> dict[str, str]:
    """Returns the float values that must stay so, each with the reason."""
    model, found = calibrated.model, dict[str, str]()
    read = {name for node in model.nodes for name in data_inputs(node) + node.outputs}
    for name in read | {*model.inputs, *model.outputs}:
        if model.tensors[name].dtype is F32:
            extremes = calibrated.extremes(name)
            if extremes is None or not extremes.is_finite:
                found[name] = NOT_FINITE if extremes else UNSEEN
            elif not extremes.step and name not in calibrated.constants:
                found[name] = ALL_ZERO
    for node in reversed(model.nodes):
        found.update([*_unfit_inputs(calibrated, node, found)])
    for node in model.nodes:
        is_moved_on = node.layer.moves_values and UNEQUAL_PARTS in map(found.get, node.inputs)
        if is_moved_on or _loses_a_part(calibrated, node):
            found.update(dict.fromkeys(node.outputs, UNEQUAL_PARTS))
    return found


def _unfit_inputs(calibrated: Calibrated, node: Node, found: dict[str, str]) -> Iterator[tuple[str, str]]:
    """Yields the inputs that a node needs in float, given those of its outputs that later nodes do."""
    layer, function, later = node.layer, function_of(node.layer), found.get(node.outputs[0]) if node.outputs else None
    for position, name in enumerate(data_inputs(node)):
        extremes = calibrated.statistics.extremes.get(name)
        if extremes is None or name in found:
            continue
        divides = function in ("Log", "Rsqrt") or (function == "Div" and position == 1)
        is_near_zero = extremes.low < _NEAR_ZERO * extremes.step and extremes.high > -_NEAR_ZERO * extremes.step
        if isinstance(layer, layers.Floor) or (isinstance(layer, layers.Cast) and not layer.output.dtype.is_float):
            yield name, WHOLE_NUMBERS
        elif is_near_zero and (divides or (later == NEAR_ZERO and extremes.low >= 0)):
            yield name, NEAR_ZERO
        elif isinstance(layer, layers.Softmax) and extremes.step * layer.descriptor.beta > _COARSEST_SCORE:
            yield name, MASKED
        elif layer.moves_values and later in (WHOLE_NUMBERS, MASKED):
            yield name, later


def _loses_a_part(calibrated: Calibrated, node: Node) -> bool:
    if not isinstance(node.layer, layers.Concat | layers.Stack) or not (whole := calibrated.extremes(node.outputs[0])):
        return False
    parts = filter(None, map(calibrated.extremes, node.inputs))
    return any(0 < part.peak < _FEWEST_STEPS * whole.step for part in parts)
