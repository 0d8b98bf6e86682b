"""What CpuRef, CpuAcc and GpuAcc have in common: rule books, and the checks that Arm NN's core makes for all."""

from collections.abc import Sequence
from typing import Any

from ..layers import Layer
from . import loading
from .backend import Backend
from .registry import backend_of
from .rules import Finding, RuleBook
from .targets import Target


def capabilities(*held: str) -> dict[str, bool]:
    """Arm NN's capability table, true for those named and for the four that every built-in backend has."""
    held += ("NonConstWeights", "ConstantTensorsAsInputs", "ExternallyManagedMemory", "SingleAxisPacking")
    names = (
        "NonConstWeights", "AsyncExecution", "ProtectedContentAllocation", "ConstantTensorsAsInputs",
        "PreImportIOTensors", "ExternallyManagedMemory", "MultiAxisPacking", "SingleAxisPacking", "HasFp16",
    )  # fmt: skip
    return {name: name in held for name in names}


class BuiltIn(Backend):
    checks: RuleBook
    loads: RuleBook
    warnings: RuleBook

    def check(self, layer: Layer, target: Target) -> Sequence[Finding]:
        return loading.unrepresentable(layer) or self.checks.findings(layer, target)

    def check_load(self, layer: Layer, target: Target) -> Sequence[Finding]:
        return loading.failures(layer, self.name, target) or self.loads.findings(layer, target)

    def check_values(self, layer: Layer, target: Target) -> Sequence[Finding]:
        return loading.contradictions(layer, target) + self.warnings.findings(layer, target)

    def __reduce__(self) -> tuple[Any, ...]:
        return backend_of, (self.name,)
