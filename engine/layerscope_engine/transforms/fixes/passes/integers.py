"""64-bit integers, which torch's exporters leave in a model and the accelerated backends hardly take, in 32 bits."""

from layerscope_engine import layers
from layerscope_engine.base.errors import brief
from layerscope_engine.base.wording import listed
from layerscope_engine.graph import Model, Node
from layerscope_engine.graph.index import Index
from layerscope_engine.graph.patterns import operation_of
from layerscope_engine.tensors import S32

from ...retyping import is_int64, with_32_bit_integers, with_ends_of
from ..deviation import provided
from ..wiring import Change
from .rewriter import Edited, Faults, faulty_nodes

_ORDERING = ("Comparison", "Minimum", "Maximum")
"""To these, the largest 32-bit integer is as good a limit as any larger one."""
_ADVICE = "Use int32 for indices, token ids and masks."
_MUST_FIT = provided("The values must fit 32 bits.")


def needs_64_bits(model: Model, node: Node) -> bool:
    """Says whether a node computes with a constant that 32 bits cannot hold, as a hash function does.

    An operator that we know only by its name may need them too.
    """
    if isinstance(node.layer, layers.StandIn) and node.operation is None:
        return True
    if operation_of(node) in _ORDERING:
        return False
    low, high = S32.limits
    wide = (model.constants[n].read() for n in node.inputs if n in model.constants and is_int64(model.tensors[n]))
    return any(((values < low) | (values > high)).any() for values in wide)


def _wide_values(model: Model, faults: Faults) -> set[str]:
    """Returns the 64-bit values of the nodes with a problem, and all that those are computed from or lead to."""
    index, found = Index(model.nodes, model.outputs), set[str]()
    for start in faulty_nodes(model, faults):
        nodes, values = [start], set[str]()
        for node in nodes:
            for name in node.inputs + node.outputs:
                if is_int64(model.tensors[name]) and name not in values and name not in found:
                    values.add(name)
                    nodes += filter(None, (index.writer(name), *index.readers(name)))
        if values and not any(needs_64_bits(model, node) for node in set(nodes)):
            found |= values
    return found


def int32_inside(model: Model, faults: Faults) -> Edited | None:
    """Computes in 32 bits between the model's own inputs and outputs."""
    if not (wide := _wide_values(model, faults)):
        return None
    narrow = with_ends_of(model, with_32_bit_integers(model, wide), lambda a, b: layers.Cast(input=a, output=b))
    return Edited(narrow, [Change("Compute with 32-bit integers", _ADVICE, _MUST_FIT)])


def int32_at_ends(model: Model, faults: Faults) -> Edited | None:
    """Changes inputs and outputs too, for a backend that cannot even convert them."""
    wide = _wide_values(model, faults)
    if not (ends := [name for name in dict.fromkeys(model.inputs + model.outputs) if name in wide]):
        return None
    caveat = provided(f"The application must use int32 for {listed([brief(name) for name in ends])}.")
    change = Change("Use 32-bit integers, for inputs and outputs too", _ADVICE, _MUST_FIT | caveat)
    return Edited(with_32_bit_integers(model, wide), [change])
