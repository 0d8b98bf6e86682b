"""What each ONNX operator means, by family."""

from layerscope_engine.base.discovery import import_families

from .table import HANDLERS, Held, Operator

__all__ = ["HANDLERS", "Held", "Operator"]

import_families(__name__)
