"""What goes wrong in a plan, grouped by cause."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, Protocol

from layerscope_engine.base.wording import alternatives, counted, listed

from .routes import Gate
from .rules import CRASHES, Finding, Tag


class _Located(Protocol):
    @property
    def operator(self) -> int | None: ...
    @property
    def name(self) -> str: ...


def origin(layer: _Located) -> int | str:
    """Returns what ties a layer, a place and a time together: the operator or, where the model has none, the name."""
    return layer.name if layer.operator is None else layer.operator


class Severity(StrEnum):
    FAILS = "fails"
    """The model does not load."""
    FAILS_TO_RUN = "fails to run"
    """The model loads, and its first run fails."""
    WRONG_VALUES = "wrong values"
    """It runs, and computes something else, for all data or for some."""
    FALLS_BACK = "falls back"
    CONVERTS = "converts"
    """A Float16 layer is computed in Float32, between two conversions."""
    ALLOWED = "allowed"
    """Wrong values that the user accepts."""
    WARNS = "warns"
    """Something is odd, but no value moves by more than rounding."""

    def __repr__(self) -> str:
        return repr(self.value)


def failure_severity(findings: Iterable[Finding]) -> Severity:
    """Whether these failures stop the load, or only the first run."""
    return Severity.FAILS_TO_RUN if all(finding.is_about(Tag.FIRST_RUN) for finding in findings) else Severity.FAILS


@dataclass(frozen=True, slots=True)
class Reason:
    """One broken rule. `backend` is whose rule it is: None for a front end's, or for Arm NN's core."""

    backend: str | None
    finding: Finding
    others: tuple[Finding, ...] = ()
    """How the other layers of a problem break the same rule, where that differs."""

    @property
    def later(self) -> str:
        """What later releases change about any of these findings."""
        return " ".join(dict.fromkeys(filter(None, (finding.later for finding in (self.finding, *self.others)))))

    @property
    def ended_in(self) -> str:
        """The first release that ends all of these findings. Empty where one of them stays."""
        releases = [finding.ended_in for finding in (self.finding, *self.others)]
        return max(releases) if all(releases) else ""

    def __str__(self) -> str:
        first = self.finding
        given = list(dict.fromkeys(f.got for f in (first, *self.others) if f.must == first.must))
        parts = (self.backend and f"{self.backend}:", first.must, alternatives(given), first.advice, self.later)
        return " ".join(filter(None, parts))

    def to_dict(self) -> dict[str, Any]:
        return {"backend": self.backend, **self.finding.to_dict(), "ended_in": self.ended_in, "later": self.later}


def reasons(backend: str | None, findings: Iterable[Finding]) -> tuple[Reason, ...]:
    return tuple(Reason(backend, finding) for finding in dict.fromkeys(findings))


@dataclass(frozen=True, slots=True)
class Place:
    """A layer or operator that has a problem. Both fields are empty for a problem of the whole model."""

    operator: int | None
    operator_type: str
    name: str = ""


@dataclass(frozen=True, slots=True, repr=False)
class Problem:
    """One cause, with every place that it touches."""

    gate: Gate
    severity: Severity
    reasons: tuple[Reason, ...]
    """At the backend gate: why each preferred backend refused, in order."""
    places: tuple[Place, ...]
    layer: str = ""
    """Arm NN's name for the layer type. Empty where the front end objects."""
    backend: str | None = None
    """Where these layers end up."""

    @property
    def operators(self) -> tuple[int, ...]:
        return tuple(sorted({place.operator for place in self.places if place.operator is not None}))

    @property
    def cause(self) -> tuple[object, ...]:
        """What identifies the problem across plans."""
        return _cause(self.gate, self.severity, self.layer, self.backend, self.reasons)

    @property
    def where(self) -> str:
        """The places in words, such as "Activation from CONV_2D × 3 (operators 2, 5 and 9)"."""
        places = {(p.operator_type or self.layer, origin(p)) for p in self.places}
        kinds = Counter(sorted(kind for kind, _ in places if kind))
        what = listed([kind if n == 1 else f"{kind} × {n:,}" for kind, n in kinds.most_common()], most=4)
        if self.layer and self.layer.casefold() != what.partition(" ")[0].replace("_", "").casefold():
            what = f"{self.layer} from {what}"
        if operators := self.operators:
            return f"{what} ({'operator' if len(operators) == 1 else 'operators'} {listed(operators)})".lstrip()
        names = list(dict.fromkeys(place.name for place in self.places if place.name not in ("", self.layer)))
        return f"{what} ({listed(names, most=3)})" if names else what or "The model"

    @property
    def outcome(self) -> str:
        if self.severity is Severity.FALLS_BACK:
            return f"falls back to {self.backend}"
        if self.severity is Severity.CONVERTS:
            return f"runs in Float32 on {self.backend}"
        if self.severity is Severity.WRONG_VALUES:
            return "gives wrong values"
        if self.severity is Severity.ALLOWED:
            return "gives wrong values, which you allowed"
        if self.severity is Severity.WARNS:
            return "a warning; the values are right"
        if self.severity is Severity.FAILS_TO_RUN:
            return "fails in the first run"
        if any(reason.finding.effect is CRASHES for reason in self.reasons):
            return "makes Arm NN throw or abort"
        return {Gate.FRONT_END: "refused", Gate.BACKEND: "no backend takes it"}.get(self.gate, "fails to load")

    @property
    def title(self) -> str:
        return f"{self.where}: {self.outcome}"

    def to_dict(self) -> dict[str, Any]:
        return {
            "gate": self.gate.value,
            "severity": self.severity.value,
            "title": self.title,
            "layer": self.layer,
            "backend": self.backend,
            "operators": list(self.operators),
            "names": [place.name for place in self.places if place.name],
            "reasons": [reason.to_dict() for reason in self.reasons],
        }

    def __repr__(self) -> str:
        return "\n".join([f"[{self.gate}] {self.title}", *(f"  - {reason}" for reason in self.reasons)])


def _cause(gate: Gate, severity: Severity, layer: str, at: str | None, why: Sequence[Reason]) -> tuple[object, ...]:
    """The key that groups problems. A front end's objections, which have no layer, differ by what would help."""
    rules = ((r.backend, r.finding.id, r.finding.subject if layer else r.finding.advice) for r in why)
    return gate, severity, layer, at, *rules


def tally(problems: Sequence[Problem]) -> str:
    """Counts problems by gate, such as "2 problems at the front end gate and 1 at the load gate"."""
    (gate, count), *rest = Counter(problem.gate for problem in problems).items()
    gates = listed([f"{counted(count, 'problem')} at the {gate} gate", *(f"{n} at the {g} gate" for g, n in rest)])
    return gates + starting_at(problems)


def starting_at(problems: Sequence[Problem]) -> str:
    first = problems[0].places[0]
    return "" if first.operator is None else f", starting at operator {first.operator} ({first.operator_type})"
