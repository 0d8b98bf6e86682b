"""What an IsXSupported call returns."""

from dataclasses import dataclass, field

from layerscope_engine.support import Verdict


@dataclass(frozen=True, slots=True)
class SupportResult:
    """True where Arm NN returns true. `reason` may then still say that the layer converts or fails to load."""

    supported: bool
    reason: str = ""
    verdict: Verdict | None = field(default=None, repr=False, compare=False)

    def __bool__(self) -> bool:
        return self.supported

    @classmethod
    def of(cls, verdict: Verdict) -> "SupportResult":
        return cls(verdict.supported, "\n".join(map(str, verdict.reasons)), verdict)
