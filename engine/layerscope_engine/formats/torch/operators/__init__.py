"""What each of torch's operators means, by family."""

from layerscope_engine.base.discovery import import_families

from .table import HANDLERS, NO_LAYER, Call, data_type, name_of

__all__ = ["HANDLERS", "NO_LAYER", "Call", "data_type", "name_of"]

import_families(__name__)
