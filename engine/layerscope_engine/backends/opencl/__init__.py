"""GpuAcc: Compute Library's OpenCL kernels, on a Mali GPU."""

from ...discovery import import_families
from ..builtin import BuiltIn, capabilities
from . import books


class GpuAcc(BuiltIn):
    name = "GpuAcc"
    capabilities = capabilities("ProtectedContentAllocation", "HasFp16")
    cache_files = 1
    checks, loads, warnings = books.checks, books.loads, books.warnings


import_families(__name__)
