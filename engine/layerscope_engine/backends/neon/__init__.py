"""CpuAcc: Compute Library's Neon kernels."""

from collections.abc import Mapping, Sequence

from ...discovery import import_families
from ...layers import Layer
from ..builtin import BuiltIn, capabilities
from ..rules import CONVERTS, Finding
from ..targets import Target
from . import books
from .half import asked_again


class CpuAcc(BuiltIn):
    name = "CpuAcc"
    capabilities = capabilities()
    checks, loads, warnings = books.checks, books.loads, books.warnings

    def capabilities_on(self, target: Target) -> Mapping[str, bool]:
        return {**self.capabilities, "HasFp16": target.fp16}

    def check(self, layer: Layer, target: Target) -> Sequence[Finding]:
        """Where the lack of Float16 kernels is the first objection, the answer is that for Float32."""
        found = super().check(layer, target)
        if found and found[0].rule.effect is CONVERTS:
            return asked_again(layer, target, found)
        return found if target.fp16 else [finding for finding in found if finding.rule.effect is not CONVERTS]


import_families(__name__)
