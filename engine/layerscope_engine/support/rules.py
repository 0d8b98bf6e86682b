"""A rule is words; a finding is a rule with the values that broke it; a rule book holds the logic by layer type."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Set
from dataclasses import dataclass
from enum import IntEnum, StrEnum, auto
from typing import Any, TypeVar

from layerscope_engine.layers import Layer
from layerscope_engine.tensors import DataType, shape_text

from .targets import Target


class Effect(StrEnum):
    """What Arm NN does when a rule is broken."""

    REFUSES = "refuses"
    CRASHES = "crashes"
    """The check itself throws, aborts or segfaults."""
    CONVERTS = "converts"
    """It computes a Float16 layer in Float32."""
    FAILS_AT_LOAD = "fails_at_load"
    WRONG_VALUES = "wrong_values"
    """It loads and runs the layer, and computes something else, for all data or for some."""
    WARNS = "warns"
    """Something is odd, but no value moves by more than rounding."""


REFUSES, CRASHES, CONVERTS = Effect.REFUSES, Effect.CRASHES, Effect.CONVERTS
FAILS_AT_LOAD, WRONG_VALUES, WARNS = Effect.FAILS_AT_LOAD, Effect.WRONG_VALUES, Effect.WARNS

RULES: dict[str, "Rule"] = {}
"""Every rule declared so far, by id."""


@dataclass(frozen=True, slots=True)
class Rule:
    """`must`, `got` and `advice` are format strings over a finding's values and its `{subject}`.

    A set prints as "A, B or C", a tuple as a shape, a list as "1, 2, 3" and a float with six digits.
    """

    id: str
    """Stable: users filter on it."""
    must: str
    got: str
    source: str
    """The upstream file that holds the check."""
    effect: Effect = REFUSES
    advice: str = ""
    subject: str = ""
    """The tensor (`weights`, `inputs[1]`) or field (`descriptor.stride_x`) at fault, unless a finding names it."""

    def __post_init__(self) -> None:
        RULES[self.id] = self

    def __call__(self, subject: str = "", /, **values: Any) -> "Finding":
        return Finding(self, subject or self.subject, values)


@dataclass(frozen=True, slots=True)
class Family:
    """Declares rules that share the start of their ids, their effect and usually their source."""

    prefix: str
    source: str
    effect: Effect = REFUSES

    def __call__(
        self, name: str, must: str, got: str, *, source: str = "", advice: str = "", subject: str = ""
    ) -> Rule:
        return Rule(f"{self.prefix}.{name}", must, got, source or self.source, self.effect, advice, subject)


def _worded(value: object) -> object:
    if isinstance(value, Set):
        order = list(DataType)
        items = sorted(value, key=lambda item: order.index(item) if isinstance(item, DataType) else item)
        *first, last = [str(_worded(item)) for item in items] or ["nothing"]
        return f"{', '.join(first)} or {last}" if first else last
    if isinstance(value, tuple):
        return shape_text(value)
    if isinstance(value, list):
        return ", ".join(str(_worded(item)) for item in value)
    return f"{value:.6g}" if isinstance(value, float) else value


class Finding:
    """One reason or warning. Its text is formatted only when it is read."""

    __slots__ = ("effect", "rule", "subject", "values")

    def __init__(self, rule: Rule, subject: str, values: Mapping[str, Any], effect: Effect | None = None) -> None:
        self.rule = rule
        self.subject = subject
        self.values = values
        self.effect = effect or rule.effect

    def as_warning(self) -> "Finding":
        """The same finding where it leaves the values right."""
        return Finding(self.rule, self.subject, self.values, WARNS)

    @property
    def is_about_values(self) -> bool:
        """Whether Arm NN goes on regardless."""
        return self.effect is WRONG_VALUES or self.effect is WARNS

    def _filled(self, text: str) -> str:
        return text.format(subject=self.subject, **{name: _worded(value) for name, value in self.values.items()})

    @property
    def id(self) -> str:
        return self.rule.id

    @property
    def source(self) -> str:
        return self.rule.source

    @property
    def must(self) -> str:
        return self._filled(self.rule.must)

    @property
    def got(self) -> str:
        return self._filled(self.rule.got)

    @property
    def advice(self) -> str:
        return self._filled(self.rule.advice)

    def to_dict(self) -> dict[str, str]:
        return {
            name: str(getattr(self, name)) for name in ("id", "effect", "subject", "must", "got", "advice", "source")
        }

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Finding) and (self.id, self.subject, self.values) == (
            other.id,
            other.subject,
            other.values,
        )

    def __hash__(self) -> int:
        return hash((self.id, self.subject))

    def __str__(self) -> str:
        return " ".join(filter(None, (self.must, self.got, self.advice)))

    def __repr__(self) -> str:
        return f"<{self.id}: {self}>"


Findings = Iterator[Finding]
Found = tuple[Finding, ...]
Check = Callable[[Any, Target], Iterable[Finding]]
C = TypeVar("C", bound=Check)


class Stage(IntEnum):
    """The order in which a layer type's checks run, and so the order of their findings."""

    TYPES = auto()
    """Data types and quantisation."""
    LAYER = auto()
    """Whatever is particular to the layer type."""
    FILTERS = auto()
    OUTPUTS = auto()
    LAST = auto()


class RuleBook(dict[type[Layer], tuple[Check, ...]]):
    """The checks of each layer type. `@book(Pooling2d)` adds one.

    A type's checks run by stage, and within a stage as they are written. So that the order of imports decides nothing,
    the checks that a type has in one stage must come from one module.
    """

    def __init__(self) -> None:
        super().__init__()
        self._staged: dict[type[Layer], dict[Stage, list[Check]]] = {}

    def __call__(self, *kinds: type[Layer], stage: Stage = Stage.LAYER) -> Callable[[C], C]:
        def add(check: C) -> C:
            for kind in kinds:
                stages = self._staged.setdefault(kind, {})
                peers = stages.setdefault(stage, [])
                if peers and peers[0].__module__ != check.__module__:
                    raise ValueError(f"{peers[0].__module__} has {kind.kind}'s checks of stage {stage.name} already.")
                peers.append(check)
                self[kind] = tuple(each for key in sorted(stages) for each in stages[key])
            return check

        return add

    def findings(self, layer: Layer, target: Target) -> list[Finding]:
        found: list[Finding] = []
        for check in self.get(type(layer), ()):
            found += check(layer, target)
        return found
