"""Array operations, channels first, written as Arm NN layers. The ONNX and torch front ends lower through these.

An operation on constants gives a constant. One that no short chain of layers expresses gives a StandIn.
"""

from .values import MALFORMED, MAX_FOLDED, Graph, Inexpressible, Value, checked_size

__all__ = ["MALFORMED", "MAX_FOLDED", "Graph", "Inexpressible", "Value", "checked_size"]
