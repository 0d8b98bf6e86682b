"""A rule is words; a finding is a rule with the values that broke it; a rule book holds the logic by layer type."""

import inspect
from collections.abc import Callable, Iterable, Iterator, Mapping, Set
from dataclasses import dataclass, field
from enum import Flag, IntEnum, StrEnum, auto
from typing import Any, TypeVar

from layerscope_engine.base.errors import LayerscopeError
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


class Tag(Flag):
    """What a rule is about, for code that treats a kind of rule alike. No code reads meaning from an id."""

    NONE = 0
    FIRST_RUN = auto()
    """The network loads, and its first run fails."""
    NOT_IMPLEMENTED = auto()
    """The backend lacks the layer type."""
    DATA_TYPE = auto()
    """A tensor's data type is not among those that the backend takes."""
    FIXED_QUANTISATION = auto()
    """The kernel assumes one scale and offset, which cover all that the function can give."""
    SHAPE = auto()
    """A tensor does not have the shape that it should."""
    BROADCAST = auto()
    PADDING = auto()
    """The padding of a convolution."""
    NO_OPERATOR = auto()
    """TfLite cannot express the layer."""


@dataclass(frozen=True, slots=True)
class Ending:
    """A change in a later release of Arm NN that ends a rule, or some of its cases. It is read, and never run."""

    release: str
    change: str
    """Worded to follow "Arm NN 24.05"."""
    only: Mapping[str, Set[Any]] = field(default_factory=dict, hash=False)
    """The cases that it ends, as the values that a finding must have. Empty for all."""

    def holds_for(self, values: Mapping[str, Any]) -> bool:
        return all(values.get(name) in wanted for name, wanted in self.only.items())

    def __str__(self) -> str:
        return f"Arm NN {self.release} {self.change} (from Arm's source and release notes)."


RULES: dict[str, "Rule"] = {}
"""Every rule declared so far, by id."""
_OUR_IDS: set[str] = set()


def _is_declared_by_us() -> bool:
    """Whether the code that is declaring a rule is layerscope's own, not a user's."""
    frame = inspect.currentframe()
    while frame and frame.f_globals.get("__name__") in (__name__, "dataclasses"):
        frame = frame.f_back
    module = str(frame.f_globals.get("__name__")) if frame else ""
    return module.partition(".")[0] in ("layerscope", "layerscope_engine")


@dataclass(frozen=True, slots=True)
class Rule:
    """One condition of Arm NN's, in words. Calling it with the values that broke it gives a Finding.

    `must`, `got` and `advice` are format strings over a finding's values and its `{subject}`.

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
    tags: Tag = Tag.NONE
    summary: str = ""
    """Stands for `must` where its values are not known, as with a line of a log."""
    general_advice: str = ""
    """Stands for `advice` where its values are not known."""
    endings: tuple[Ending, ...] = ()
    """What later releases change about it."""

    def __post_init__(self) -> None:
        """A user's rule can be declared anew, as when a notebook's cell runs again. No other id can be used twice."""
        if self.id in _OUR_IDS:
            raise LayerscopeError(f"There is a rule with the id {self.id!r} already: choose another.")
        if _is_declared_by_us():
            _OUR_IDS.add(self.id)
        RULES[self.id] = self

    def ending_for(self, values: Mapping[str, Any]) -> Ending | None:
        """The later release's change that ends the case with these values, if one is known."""
        return next((ending for ending in self.endings if ending.holds_for(values)), None)

    def __call__(self, subject: str = "", /, **values: Any) -> "Finding":
        return Finding(self, subject or self.subject, values)


@dataclass(frozen=True, slots=True)
class Family:
    """Declares rules that share the start of their ids, their effect and usually their source."""

    prefix: str
    source: str
    effect: Effect = REFUSES
    tags: Tag = Tag.NONE

    def __call__(self, name: str, must: str, got: str, *, source: str = "", tags: Tag = Tag.NONE, **more: Any) -> Rule:
        """Declares one rule. `more` are its other fields, such as `advice` and `subject`."""
        return Rule(
            f"{self.prefix}.{name}", must, got, source or self.source, self.effect, tags=self.tags | tags, **more
        )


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

    def is_about(self, tags: Tag) -> bool:
        """Whether its rule has any of these tags."""
        return bool(self.rule.tags & tags)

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

    @property
    def ended_in(self) -> str:
        """The later release of Arm NN that ends this problem, such as "24.05". Empty where none is known to."""
        ending = self.rule.ending_for(self.values)
        return ending.release if ending else ""

    @property
    def later(self) -> str:
        """What that release changes, as a sentence."""
        return str(self.rule.ending_for(self.values) or "")

    def to_dict(self) -> dict[str, str]:
        names = ("id", "effect", "subject", "must", "got", "advice", "source", "ended_in", "later")
        return {name: str(getattr(self, name)) for name in names}

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Finding) and (self.id, self.subject, self.values) == (
            other.id,
            other.subject,
            other.values,
        )

    def __hash__(self) -> int:
        return hash((self.id, self.subject))

    def __str__(self) -> str:
        return " ".join(filter(None, (self.must, self.got, self.advice, self.later)))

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
