"""What CpuRef, CpuAcc and GpuAcc have in common: rule books, and the checks that Arm NN's core makes for all."""

from collections.abc import Sequence, Set
from typing import Any

from layerscope_engine.layers import Layer, Permute, Transpose
from layerscope_engine.support import Backend, Finding, Rule, Tag, Target, backend_of
from layerscope_engine.support.rules import CONVERTS, FAILS_AT_LOAD, RuleBook
from layerscope_engine.tensors import F16

from . import core

NOT_MODELLED = Rule(
    "catalogue.layer.not-modelled",
    must="The layer type must be one of Arm NN's, with rules for this backend.",
    got="There are no rules for {kind}.",
    source="Types.hpp",
    subject="layer",
)
RESHAPE_FAILS = Rule(
    "core.load.added-reshape",
    must="To load, the backend must run the Reshape that Optimize() adds to {kind}, or puts in its place.",
    got="It cannot. {why}",
    advice="Put CpuRef behind the backend, or reshape the tensor when you export the model.",
    source="Network.cpp",
    effect=FAILS_AT_LOAD,
    subject="input",
    tags=Tag.BROADCAST,
)


def capabilities(*held: str) -> dict[str, bool]:
    """Arm NN's capability table, true for those named and for the four that every built-in backend has."""
    held += ("NonConstWeights", "ConstantTensorsAsInputs", "ExternallyManagedMemory", "SingleAxisPacking")
    names = (
        "NonConstWeights", "AsyncExecution", "ProtectedContentAllocation", "ConstantTensorsAsInputs",
        "PreImportIOTensors", "ExternallyManagedMemory", "MultiAxisPacking", "SingleAxisPacking", "HasFp16",
    )  # fmt: skip
    return {name: name in held for name in names}


class BuiltIn(Backend):
    """One of Arm NN's own backends, whose answers come from its rule books."""

    is_built_in = True
    rule_prefix: str
    """What the ids of its own rules start with."""
    checks: RuleBook
    load_checks: RuleBook
    value_checks: RuleBook
    survives: Set[Rule] = frozenset()
    """The contradictions between tensors under which this backend still computes the right values."""

    def check(self, layer: Layer, target: Target) -> Sequence[Finding]:
        if type(layer) not in self.checks:
            return [NOT_MODELLED(kind=layer.kind)]
        if core.is_plain(layer):
            return self.checks.findings(layer, target)
        if found := core.unrepresentable(layer):
            return found
        found = self.checks.findings(core.closed(layer), target)
        if found and found[0].subject in ("layer", "descriptor.operation"):  # It lacks these, and looks at no tensor.
            return found
        return (core.throws_on_open(layer) or found) if self.reads_open_sizes(layer) else found

    def reads_open_sizes(self, layer: Layer) -> bool:
        """Whether its check of a layer type that it implements reads a size that this layer leaves open."""
        raise NotImplementedError

    def check_load(self, layer: Layer, target: Target) -> Sequence[Finding]:
        if not core.is_plain(layer):
            return core.open_failures(layer)
        if not target.fp16 and self._converts(layer, target):
            if found := core.widening_failures(layer):
                return found
            layer = core.widened(layer)
        if found := core.failures(layer, target):
            return found
        if type(layer) in core.RESHAPING and (reshape := core.added_reshape(layer)):
            if found := self._reshape_failures(layer, reshape, target):
                return found
            if isinstance(layer, Permute | Transpose):
                return ()
        return self.load_checks.findings(layer, target)

    def _converts(self, layer: Layer, target: Target) -> bool:
        halved = any(tensor.dtype is F16 for tensor in layer.sources + layer.results)
        return halved and any(finding.effect is CONVERTS for finding in self.check(layer, target))

    def _reshape_failures(self, layer: Layer, reshape: Layer, target: Target) -> list[Finding]:
        refusals = [finding for finding in self.check(reshape, target) if finding.effect is not CONVERTS]
        return [RESHAPE_FAILS(kind=layer.kind, why=why.must) for why in refusals or self.check_load(reshape, target)]

    def check_values(self, layer: Layer, target: Target) -> Sequence[Finding]:
        if not core.is_plain(layer):
            return ()
        found = core.contradictions(layer, target)
        if found and not target.fp16 and self._converts(layer, target):  # That also ends a mix of float types.
            found = core.contradictions(core.widened(layer), target)
        if found:
            found = [finding.as_warning() if finding.rule in self.survives else finding for finding in found]
        return found + self.value_checks.findings(layer, target)

    def __reduce__(self) -> tuple[Any, ...]:
        return backend_of, (self.name,)
