"""CpuAcc: Compute Library's Neon kernels."""

from collections.abc import Mapping, Sequence

from layerscope_engine.base.discovery import import_families
from layerscope_engine.layers import Layer
from layerscope_engine.support import Finding, Target
from layerscope_engine.support.rules import CONVERTS

from ..builtin import BuiltIn, capabilities
from . import registry
from .half import asked_again


class CpuAcc(BuiltIn):
    name = "CpuAcc"
    engine = "cpu"
    capabilities = capabilities()
    checks, load_checks, value_checks = registry.checks, registry.load_checks, registry.value_checks

    def capabilities_on(self, target: Target) -> Mapping[str, bool]:
        return {**self.capabilities, "HasFp16": target.fp16}

    def check(self, layer: Layer, target: Target) -> Sequence[Finding]:
        """Where the lack of Float16 kernels is the first objection, the answer is that for Float32."""
        found = super().check(layer, target)
        if found and found[0].rule.effect is CONVERTS:
            return asked_again(layer, target, found)
        return found if target.fp16 else [finding for finding in found if finding.rule.effect is not CONVERTS]


import_families(__name__)
