"""An estimate of how much of a device's time goes to the layers that fall back to CpuRef."""

from dataclasses import dataclass
from typing import Any

from layerscope_engine.layers import Layer

LEAST_SLOWDOWN, MOST_SLOWDOWN = 18, 110
"""CpuRef's time over CpuAcc's, for the same work. docs/plans.md gives the sources."""
BASIS = (
    f"CpuRef takes {LEAST_SLOWDOWN} to {MOST_SLOWDOWN} times as long as CpuAcc (from a profile under emulation, and "
    "from a user's board)"
)


def work_of(layer: Layer, macs: int) -> int:
    """Counts a layer's MACs or, if they are more, the values that it writes or reads from its first input."""
    return max(macs, *(tensor.size for tensor in layer.results + layer.sources[:1] if tensor.is_static), 0)


def _whole_percent(share: float) -> str:
    return "under 1%" if share < 0.005 else "over 99%" if share > 0.995 else f"{share:.0%}"


@dataclass(frozen=True, slots=True)
class FallbackTime:
    """The likely range of CpuRef's share of a run's time on a device, as fractions. Nothing in it is measured."""

    low: float
    high: float
    work: float
    """CpuRef's share of the work, from which the range follows."""

    @classmethod
    def of(cls, work: float) -> "FallbackTime":
        low, high = (times * work / (times * work + 1 - work) for times in (LEAST_SLOWDOWN, MOST_SLOWDOWN))
        return cls(low, high, work)

    @property
    def span(self) -> str:
        """The range in words, such as "89% to 98%"."""
        return " to ".join(dict.fromkeys(map(_whole_percent, (self.low, self.high))))

    def to_dict(self) -> dict[str, Any]:
        return {"low": self.low, "high": self.high, "work": self.work, "basis": f"{BASIS}."}

    def __str__(self) -> str:
        return (
            f"On a device, the fallback to CpuRef likely takes {self.span} of the time. This is an estimate: it is "
            f"{_whole_percent(self.work)} of the work, and {BASIS}."
        )
