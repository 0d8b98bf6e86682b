"""A log's warnings grouped by cause and, given a plan, tied to the layers that they are about."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from layerscope_engine.layers import Layer
from layerscope_engine.support import Finding, Gate, Place, PlanRecord, Target

from .causes import Cause, causes_of
from .messages import Message, Topic
from .names import layer_kind
from .profiles import PREFERENCE

_OPERATOR_NUMBER = re.compile(r"(?:parse operator|node) #(\d{1,9})")
_GAVE_UP = "Failed to assign a backend"
_LEFT_TO_LITERT = "tflite.delegate.operator"


@dataclass(frozen=True, slots=True)
class Culprit:
    """A layer or operator of the model that a message is about."""

    place: Place
    findings: tuple[Finding, ...]
    layer: Layer | None = None
    """None where a front end objects."""


@dataclass(frozen=True)
class Group:
    """Messages that have one cause."""

    layer: str
    backend: str
    count: int
    messages: tuple[Message, ...]
    causes: tuple[Cause, ...]
    """Without culprits: what the message can mean, the likeliest first. With them: the rules that they break."""
    culprits: tuple[Culprit, ...] = ()

    @property
    def known(self) -> bool:
        return bool(self.causes)

    @property
    def rule(self) -> str | None:
        return self.causes[0].rule if self.causes else None


def likely_backends(messages: Iterable[Message]) -> list[str]:
    """The list that Optimize() prints when it fails; or else those that refused, with CpuRef behind them."""
    messages = list(messages)
    for message in messages:
        if message.topic is Topic.NO_BACKEND and (named := [b for b in message.text.split() if b in PREFERENCE]):
            return named
    refused = {message.backend for message in messages} & set(PREFERENCE) or {"CpuAcc"}
    return [name for name in PREFERENCE if name in refused or name == "CpuRef"]


def lacks_float16(messages: Iterable[Message]) -> bool:
    return any("support F16 data type" in message.text for message in messages)


def _same_kind(message: Message, kind: str) -> bool:
    """The delegate names operators, of which several make one layer type."""
    return message.layer in (kind, "") or (not message.from_optimize and message.layer == layer_kind(kind))


def _refused(message: Message, plan: PlanRecord) -> Iterator[Culprit]:
    for planned in plan.layers:
        findings = tuple(why.finding for why in planned.refusals if message.backend in (why.backend, ""))
        if findings and _same_kind(message, planned.kind):
            yield Culprit(Place(planned.operator, planned.operator_type, planned.name), findings, planned.layer)


def _objected(message: Message, rules: set[str], plan: PlanRecord) -> Iterator[Culprit]:
    """The parser stops at its first error, so the operators that it would refuse for the same cause count too."""
    number = _OPERATOR_NUMBER.search(message.text)
    for problem in plan.problems:
        findings = tuple(why.finding for why in problem.reasons)
        if number:
            fits = problem.gate is Gate.FRONT_END and int(number[1]) in problem.operators
        else:
            named = message.text.split()
            fits = any(f.id in rules and (f.id != _LEFT_TO_LITERT or f.values["operator"] in named) for f in findings)
        if fits:
            yield from (Culprit(place, findings) for place in problem.places)


def _culprits(message: Message, causes: tuple[Cause, ...], plan: PlanRecord) -> tuple[Culprit, ...]:
    rules = {cause.rule for cause in causes}
    if message.topic is not Topic.REFUSAL:
        return tuple(_objected(message, rules, plan))
    found = list(_refused(message, plan))
    typed = [c for c in found if c.layer and [t.dtype for t in c.layer.sources[:1]] in ([message.input], [])]
    # A layer that is planned in Float32 may have been refused in Float16.
    found = typed if typed or (message.input and not message.input.is_float) else found
    breaking = [culprit for culprit in found if any(finding.id in rules for finding in culprit.findings)]
    return tuple(breaking or (found if message.layer and (typed or not causes) else ()))


def _group(message: Message, count: int, target: Target, plan: PlanRecord | None) -> Group:
    causes = causes_of(message, target)
    culprits = _culprits(message, causes, plan) if plan else ()
    if culprits:
        suspected = {cause.rule for cause in causes}
        first = {(f.id, f.subject): f for culprit in reversed(culprits) for f in culprit.findings}
        causes = tuple(map(Cause.of, sorted(first.values(), key=lambda finding: finding.id not in suspected)))
    return Group(message.layer, message.backend, count, (message,), causes, culprits)


def _follows_from_refusals(group: Group, refused: set[str]) -> bool:
    """The delegate ends by listing each operator that it left, even if only because the backends refused it."""
    text = group.messages[0].text
    operator = text.split()[1] if group.rule == _LEFT_TO_LITERT and text.startswith("Operator ") else ""
    return bool(refused) and (_GAVE_UP in text or layer_kind(operator) in refused)


def grouped(messages: Counter[Message], target: Target, plan: PlanRecord | None = None) -> tuple[Group, ...]:
    """The known causes first, each in the order of the log."""
    refused = {message.layer for message in messages if message.topic is Topic.NO_BACKEND}
    groups: dict[object, Group] = {}
    for message, count in messages.items():
        if message.topic is Topic.NO_BACKEND:
            continue
        group = _group(message, count, target, plan)
        if _follows_from_refusals(group, refused):
            continue
        key = (group.layer, group.backend, group.causes or message.text)
        if earlier := groups.get(key):
            culprits = tuple({c.place: c for c in earlier.culprits + group.culprits}.values())
            group = replace(
                group, count=earlier.count + count, messages=(*earlier.messages, message), culprits=culprits
            )
        groups[key] = group
    return tuple(sorted(groups.values(), key=lambda group: not group.known))
