"""IF and WHILE. Each is a StandIn whose operation holds the subgraphs, since a Model has no branches or loops."""

from collections.abc import Sequence
from dataclasses import dataclass

from layerscope_engine.base.errors import LayerscopeError

from .importer import LiteRtImporter, own
from .records import Operator, Subgraph

CONTROL_FLOW = ("IF", "WHILE")


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class Call:
    """An IF or a WHILE, with all the subgraphs of its file."""

    operator: Operator
    subgraphs: Sequence[Subgraph]


@own(*CONTROL_FLOW)
def control_flow(op: LiteRtImporter) -> Sequence[str]:
    given, made = (range(len(side)) for side in (op.operator.inputs, op.operator.outputs))
    if op.resizing and any(op.shape(position) != op.tensor(position).shape for position in given):
        raise LayerscopeError("The shapes of its outputs cannot be worked out.")
    return op.operation("call", *(op.result(n).shape for n in made), call=Call(op.operator, op.subgraphs))
