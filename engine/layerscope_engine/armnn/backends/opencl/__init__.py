"""GpuAcc: Compute Library's OpenCL kernels, on a Mali GPU."""

from layerscope_engine.base.discovery import import_families

from ..builtin import BuiltIn, capabilities
from . import registry


class GpuAcc(BuiltIn):
    name = "GpuAcc"
    engine = "cuda"
    capabilities = capabilities("ProtectedContentAllocation", "HasFp16")
    cache_files = 1
    checks, load_checks, value_checks = registry.checks, registry.load_checks, registry.value_checks


import_families(__name__)
