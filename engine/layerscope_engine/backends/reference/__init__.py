"""CpuRef: Arm NN's slow reference backend."""

from ...discovery import import_families
from ..builtin import BuiltIn, capabilities
from ..loading import filters, quantisation
from . import books


class CpuRef(BuiltIn):
    name = "CpuRef"
    capabilities = capabilities("AsyncExecution", "PreImportIOTensors", "HasFp16")
    checks, loads, warnings = books.checks, books.loads, books.warnings
    survives = frozenset(
        {filters.BIAS_SCALE, quantisation.OFFSET_NOT_ZERO, quantisation.OFFSET_OUT_OF_RANGE, quantisation.TYPES_DIFFER}
    )
    """It decodes every tensor to floats by what that tensor declares."""


import_families(__name__)
