"""CpuRef: Arm NN's slow reference backend."""

from layerscope_engine.base.discovery import import_families

from ..builtin import BuiltIn, capabilities
from ..core import filters, quantisation
from . import registry


class CpuRef(BuiltIn):
    name = "CpuRef"
    capabilities = capabilities("AsyncExecution", "PreImportIOTensors", "HasFp16")
    checks, load_checks, value_checks = registry.checks, registry.load_checks, registry.value_checks
    survives = frozenset(
        {filters.BIAS_SCALE, quantisation.OFFSET_NOT_ZERO, quantisation.OFFSET_OUT_OF_RANGE, quantisation.TYPES_DIFFER}
    )
    """It decodes every tensor to floats by what that tensor declares."""


import_families(__name__)
