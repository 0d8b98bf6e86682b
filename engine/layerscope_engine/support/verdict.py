"""A backend's answer about one layer."""

from collections.abc import Container, Iterable
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Any

from layerscope_engine.base.errors import LayerscopeError, brief
from layerscope_engine.layers import Layer

from .backend import Backend
from .registry import backend_of
from .rules import CONVERTS, CRASHES, WRONG_VALUES, Finding
from .targets import DEFAULT_TARGET, Target, target_of


class Status(StrEnum):
    NATIVE = "native"
    VIA_FP32 = "via_fp32"
    """Accepted, but Float16 is converted to Float32 and back."""
    WRONG_VALUES = "wrong_values"
    """Accepted, loaded and run, but it computes something else than the layer means."""
    FAILS_AT_LOAD = "fails_at_load"
    """The support check says yes, and the network then fails to optimise, load or run."""
    UNSUPPORTED = "unsupported"
    CRASHES = "crashes"
    """The support check itself throws or segfaults."""

    def __repr__(self) -> str:
        return repr(self.value)


_NATIVE, _VIA_FP32, _WRONG_VALUES, _FAILS_AT_LOAD, _UNSUPPORTED, _CRASHES = Status


@dataclass(frozen=True, repr=False)
class Verdict:
    layer: Layer
    judge: Backend
    target: Target
    status: Status
    reasons: tuple[Finding, ...]
    """Why the status is not `native`: all that apply. The first is what Arm NN meets first."""
    cautions: tuple[Finding, ...] = ()
    """The warnings that do not decide the status."""

    @property
    def backend(self) -> str:
        return self.judge.name

    @property
    def supported(self) -> bool:
        """What the real IsXSupported returns; False where it throws or crashes."""
        return self.status is not _UNSUPPORTED and self.status is not _CRASHES

    @property
    def loads(self) -> bool:
        """Whether Arm NN gets through a run, be the values right or wrong."""
        return self.runs or self.status is _WRONG_VALUES

    @property
    def runs(self) -> bool:
        """Whether Arm NN computes the right values."""
        return self.status is _NATIVE or self.status is _VIA_FP32

    @property
    def warnings(self) -> tuple[Finding, ...]:
        """All that is found about an accepted layer's values: the reasons for `wrong_values`, and the `cautions`."""
        return tuple(reason for reason in self.reasons if reason.effect is WRONG_VALUES) + self.cautions

    def allowing(self, rules: Container[str]) -> "Verdict":
        """The verdict for a user who accepts the wrong values that these rules name."""
        allowed = tuple(reason for reason in self.reasons if reason.effect is WRONG_VALUES and reason.id in rules)
        if not allowed:
            return self
        left = tuple(reason for reason in self.reasons if reason not in allowed)
        return replace(self, status=accepted_status(left), reasons=left, cautions=allowed + self.cautions)

    def __bool__(self) -> bool:
        return self.runs

    def to_dict(self) -> dict[str, Any]:
        return {
            "backend": self.backend,
            "target": self.target.name,
            "status": self.status.value,
            "reasons": [reason.to_dict() for reason in self.reasons],
            "warnings": [warning.to_dict() for warning in self.warnings],
        }

    def __repr__(self) -> str:
        lines = [f"{self.layer.kind} on {self.backend} ({self.target.name}): {self.status}"]
        lines += [f"  - {reason} [{reason.id}]" for reason in self.reasons]
        lines += [f"  - Warning: {warning} [{warning.id}]" for warning in self.cautions]
        return "\n".join(lines)


def support(layer: Layer, backend: Backend | str, target: Target | str = DEFAULT_TARGET) -> Verdict:
    """What the real Arm NN does with this layer on this backend."""
    if not isinstance(layer, Layer):
        raise LayerscopeError(f"Expected a layer, not {brief(layer)}. For a model, use support_matrix or plan.")
    judge, target = backend_of(backend), target_of(target)
    reasons = judge.check(layer, target)
    if reasons and (effect := reasons[0].effect) is not CONVERTS:
        return Verdict(layer, judge, target, _CRASHES if effect is CRASHES else _UNSUPPORTED, _distinct(reasons))
    failures, warnings = judge.check_load(layer, target), judge.check_values(layer, target)
    if not (failures or warnings or reasons):
        return Verdict(layer, judge, target, _NATIVE, ())
    if failures:
        return Verdict(layer, judge, target, _FAILS_AT_LOAD, _distinct([*failures, *reasons]), _distinct(warnings))
    reasons = _distinct([*(warning for warning in warnings if warning.effect is WRONG_VALUES), *reasons])
    cautions = _distinct(warning for warning in warnings if warning.effect is not WRONG_VALUES)
    return Verdict(layer, judge, target, accepted_status(reasons), reasons, cautions)


def accepted_status(reasons: tuple[Finding, ...]) -> Status:
    """The status of a layer that loads, from what stands against it."""
    if any(reason.effect is WRONG_VALUES for reason in reasons):
        return _WRONG_VALUES
    return _VIA_FP32 if reasons else _NATIVE


def _distinct(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    return tuple(dict.fromkeys(findings))
