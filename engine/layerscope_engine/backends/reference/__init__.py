"""CpuRef: Arm NN's slow reference backend."""

from ...discovery import import_families
from ..builtin import BuiltIn, capabilities
from . import books


class CpuRef(BuiltIn):
    name = "CpuRef"
    capabilities = capabilities("AsyncExecution", "PreImportIOTensors", "HasFp16")
    checks, loads, warnings = books.checks, books.loads, books.warnings


import_families(__name__)
