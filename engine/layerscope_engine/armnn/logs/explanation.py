"""A log's warnings grouped by cause and, given a plan, tied to the layers that they are about."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from layerscope_engine.formats.tflite.schema import enumeration
from layerscope_engine.layers import Layer
from layerscope_engine.support import Finding, Gate, Place, PlanRecord, Problem, Severity, Target

from ..routes.tflite.rules import DELEGATE_FORM, DELEGATE_SHAPE
from .causes import Cause, causes_of, is_known_to_delegate, operator_in
from .device_setup import DeviceSetup
from .error_patterns import Role
from .messages import Message, Topic
from .names import layer_kind
from .profiles import PREFERENCE

_OPERATOR_NUMBER = re.compile(r"(?:parse operator|node) #(\d{1,9})")
_LEFT_TO_LITERT = ("tflite.delegate.operator",)
_FAILING = (Severity.FAILS, Severity.FAILS_TO_RUN)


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


def left_to_litert(message: Message) -> str:
    """The operator, for a line of the list with which the delegate ends. Empty for any other message."""
    return operator_in(message) if message.pattern and message.pattern.rules == _LEFT_TO_LITERT else ""


def likely_backends(messages: Iterable[Message], setup: DeviceSetup) -> list[str]:
    """The list that the log gives; or else those that refused, with CpuRef behind them if it may have been there."""
    messages = list(messages)
    stranded = [message for message in messages if message.topic is Topic.NO_BACKEND]
    for given in (setup.used, *(message.text.split() for message in stranded)):
        if named := [name for name in given if name in PREFERENCE]:
            return named
    refused = {message.backend for message in messages} & set(PREFERENCE) or {"CpuAcc"}
    likely = refused if stranded else refused | {"CpuRef"}
    there = [name for name in PREFERENCE if name not in setup.missing] or list(PREFERENCE)
    return [name for name in there if name in likely] or there[:1]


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


def _may_be_of(message: Message, problem: Problem) -> bool:
    return not (message.layer and problem.layer) or _same_kind(message, problem.layer)


def _suspects(message: Message, rules: set[str], plan: PlanRecord) -> list[Problem]:
    """The plan's problems at the operator that a line numbers, or else those with one of its rules.

    A line that has neither is put down to what the plan says fails, or is declined for its form.
    """
    number, problems = _OPERATOR_NUMBER.search(message.text), [p for p in plan.problems if _may_be_of(message, p)]
    numbered = [p for p in problems if number and p.gate is Gate.FRONT_END and int(number[1]) in p.operators]
    ruled = [p for p in problems if any(why.finding.id in rules for why in p.reasons)]
    if numbered or ruled or number:
        return numbered or ruled
    if message.role is Role.DECLINES:
        return [p for p in problems if any(why.finding.rule in (DELEGATE_FORM, DELEGATE_SHAPE) for why in p.reasons)]
    return [p for p in problems if message.role in (Role.STOPS, Role.FOLLOWS) and p.severity in _FAILING]


def _objected(message: Message, rules: set[str], plan: PlanRecord) -> Iterator[Culprit]:
    """The parser stops at its first error, so the operators that it would refuse for the same cause count too."""
    for problem in _suspects(message, rules, plan):
        yield from _culprits_of(problem)


def _left(operator: str, plan: PlanRecord) -> Iterator[Culprit]:
    """The operators of one type that the delegate itself leaves. Its log calls every custom one CUSTOM."""
    builtins = enumeration("BuiltinOperator").numbers
    for problem in plan.problems:
        if problem.gate is Gate.FRONT_END and problem.severity is Severity.FALLS_BACK:
            for culprit in _culprits_of(problem):
                kind = culprit.place.operator_type
                if operator == (kind if kind in builtins else "CUSTOM"):
                    yield culprit


def _culprits_of(problem: Problem) -> list[Culprit]:
    findings = tuple(why.finding for why in problem.reasons)
    return [Culprit(place, findings) for place in problem.places]


def _culprits(message: Message, causes: tuple[Cause, ...], plan: PlanRecord) -> tuple[Culprit, ...]:
    rules = {cause.rule for cause in causes}
    if operator := left_to_litert(message):
        return tuple(_left(operator, plan))
    if message.topic is not Topic.REFUSAL:
        return tuple(_objected(message, rules, plan))
    found = list(_refused(message, plan))
    typed = [c for c in found if c.layer and [t.dtype for t in c.layer.sources[:1]] in ([message.input], [])]
    typed = typed if message.input else found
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


def _repeats(group: Group, others: Sequence[Message]) -> bool:
    """Whether a message only reports the outcome of another.

    The delegate ends by listing each operator that it left, even if only because the backends refused it.
    """
    message = group.messages[0]
    if is_known_to_delegate(left_to_litert(message)):
        return not group.culprits and any(m.topic is not Topic.OTHER or m.role is Role.DECLINES for m in others)
    return message.role is Role.FOLLOWS and any(other.stops_the_run for other in others)


def grouped(messages: Counter[Message], target: Target, plan: PlanRecord | None = None) -> tuple[Group, ...]:
    """The known causes first, each in the order of the log."""
    groups: dict[object, Group] = {}
    told = [
        message for message in messages if message.topic is not Topic.OTHER or message.pattern or message.stops_the_run
    ]
    for message, count in messages.items():
        if message.topic is Topic.NO_BACKEND or message.role is Role.ROUTINE:
            continue
        group = _group(message, count, target, plan)
        if _repeats(group, told):
            continue
        key = (group.layer, group.backend, group.causes or message.text)
        if earlier := groups.get(key):
            culprits = tuple({c.place: c for c in earlier.culprits + group.culprits}.values())
            group = replace(
                group, count=earlier.count + count, messages=(*earlier.messages, message), culprits=culprits
            )
        groups[key] = group
    return tuple(sorted(groups.values(), key=lambda group: not group.known))
