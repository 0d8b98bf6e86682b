"""A backend's answer about one layer."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from ..errors import LayerscopeError, brief
from ..layers import Layer
from .backend import Backend
from .registry import backend_of
from .rules import CONVERTS, CRASHES, Finding
from .targets import DEFAULT_TARGET, Target, target_of


class Status(StrEnum):
    NATIVE = "native"
    VIA_FP32 = "via_fp32"
    """Accepted, but Float16 is converted to Float32 and back."""
    FAILS_AT_LOAD = "fails_at_load"
    """The support check says yes, and the network then fails to optimise, load or run."""
    UNSUPPORTED = "unsupported"
    CRASHES = "crashes"
    """The support check itself throws or segfaults."""

    def __repr__(self) -> str:
        return repr(self.value)


_NATIVE, _VIA_FP32, _FAILS_AT_LOAD, _UNSUPPORTED, _CRASHES = Status


@dataclass(frozen=True, repr=False)
class Verdict:
    layer: Layer
    judge: Backend
    target: Target
    status: Status
    reasons: tuple[Finding, ...]
    """Why the status is not `native`: all that apply. The first is what Arm NN meets first."""

    @property
    def backend(self) -> str:
        return self.judge.name

    @property
    def supported(self) -> bool:
        """What the real IsXSupported returns; False where it throws or crashes."""
        return self.status is not _UNSUPPORTED and self.status is not _CRASHES

    @property
    def runs(self) -> bool:
        return self.status is _NATIVE or self.status is _VIA_FP32

    @property
    def warnings(self) -> tuple[Finding, ...]:
        """For an accepted layer: its tensors contradict each other, or the values will be wrong."""
        return tuple(dict.fromkeys(self.judge.check_values(self.layer, self.target))) if self.supported else ()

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
        lines += [f"  - Warning: {warning} [{warning.id}]" for warning in self.warnings]
        return "\n".join(lines)


def support(layer: Layer, backend: Backend | str, target: Target | str = DEFAULT_TARGET) -> Verdict:
    """What the real Arm NN does with this layer on this backend."""
    if not isinstance(layer, Layer):
        raise LayerscopeError(f"Expected a layer, not {brief(layer)}. For a model, use support_matrix or plan.")
    judge, target = backend_of(backend), target_of(target)
    reasons = judge.check(layer, target)
    if reasons and (effect := reasons[0].rule.effect) is not CONVERTS:
        status = _CRASHES if effect is CRASHES else _UNSUPPORTED
    elif failures := judge.check_load(layer, target):
        status, reasons = _FAILS_AT_LOAD, [*failures, *reasons]
    else:
        status = _VIA_FP32 if reasons else _NATIVE
    return Verdict(layer, judge, target, status, tuple(dict.fromkeys(reasons) if len(reasons) > 1 else reasons))
