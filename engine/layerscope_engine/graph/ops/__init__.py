"""Array operations, channels first, written as Arm NN layers. The ONNX and torch front ends lower through these.

An operation on constants gives a constant. One that no short chain of layers expresses gives a StandIn.
"""

from .building import ArrayBuilder
from .values import MAX_FOLDED, MISFITS, Inexpressible, Value, checked_size

__all__ = ["MAX_FOLDED", "MISFITS", "ArrayBuilder", "Inexpressible", "Value", "checked_size"]
