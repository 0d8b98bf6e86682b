"""A message's likely rules, in words. A log gives few of a rule's values, so a rule's summary often stands in."""

import contextlib
import re
from collections.abc import Mapping
from dataclasses import dataclass
from string import Formatter

from layerscope_engine.base.errors import LayerscopeError
from layerscope_engine.formats.tflite.schema import enumeration
from layerscope_engine.layers import LAYER_TYPES
from layerscope_engine.support import BUILT_IN, RULES, Finding, Rule, Tag, Target, backend_of, support
from layerscope_engine.support.rules import Ending

from .. import optimiser  # noqa: F401  It declares rules that the patterns name.
from ..backends.builtin import BuiltIn
from ..routes.tflite import rules as tflite_rules
from ..routes.tflite.operators import OPERATORS, UNREAD
from . import rules as log_rules
from .error_patterns import ErrorPattern, said_in
from .message_patterns import LSTMS, MESSAGE_PATTERNS
from .messages import Message, Topic

_EXPANDED_DIMS = (
    "The two shapes differ only in dimensions of 1: set allow-expanded-dims in the delegate or ExecuteNetwork, or "
    "m_AllowExpandedDims in the parser."
)
_PARSED_AS = {reading.parser: kind for kind, reading in OPERATORS.items()}
"""The operator behind the name of a layer of the parser's."""
_SHARED_PREFIX = "acl"
"""Of the rules that CpuAcc and GpuAcc share."""
_LIKELIEST_PREFIX = "neon"
"""Where a reason does not show whose it is."""
_OWN_DATA_TYPES = ("Cast", "Constant", "ConvertFp16ToFp32", "ConvertFp32ToFp16", "ElementwiseUnary", "Floor")
"""The layer types for which CpuAcc and GpuAcc each have a list of data types, and so a rule, of their own."""


@dataclass(frozen=True, slots=True)
class Cause:
    rule: str
    must: str
    advice: str = ""
    later: str = ""
    """What a later release changes about it."""

    @classmethod
    def of(cls, finding: Finding) -> "Cause":
        return cls(finding.id, f"{finding.must} {finding.got}".strip(), finding.advice, finding.later)


def _filled(text: str, values: Mapping[str, object], otherwise: str) -> str:
    """The text with its values, if all of them are known."""
    needed = {name for _, name, _, _ in Formatter().parse(text) if name}
    return text.format_map(values) if needed <= values.keys() else otherwise


def without_finding(rule: Rule, values: Mapping[str, object]) -> Cause:
    """A rule in its own words where these values fill them, and otherwise in its general ones."""
    values = {"subject": rule.subject or "tensor", **values}
    advice = _filled(rule.advice, values, "") or rule.general_advice
    return Cause(rule.id, _filled(rule.must, values, rule.summary), advice, str(rule.ending_for(values) or ""))


def _sample_findings(message: Message, target: Target) -> tuple[Finding, ...]:
    """Why the backend refuses a typical layer of the message's type and data type."""
    if message.layer in LAYER_TYPES and message.input and message.backend in BUILT_IN:
        with contextlib.suppress(LayerscopeError):
            layer = LAYER_TYPES[message.layer].sample(message.input)
            verdict = support(layer, message.backend, target)
            if not verdict.supported and all(tensor.dtype is message.input for tensor in layer.sources[:1]):
                return verdict.reasons
    return ()


def _backend(message: Message) -> BuiltIn | None:
    backend = backend_of(message.backend) if message.backend in BUILT_IN else None
    return backend if isinstance(backend, BuiltIn) else None


def _possible_ids(name: str, message: Message) -> set[str]:
    """The ids that a pattern's name for a rule can stand for on the message's backend."""
    backend = _backend(message)
    return {name, _SHARED_PREFIX + name, backend.rule_prefix + name} if backend else {name}


def _full_id(name: str, message: Message) -> str:
    """The likeliest id that a pattern's name for a rule stands for."""
    if not name.startswith("."):
        return name
    if not (backend := _backend(message)):
        return _SHARED_PREFIX + name if _SHARED_PREFIX + name in RULES else _LIKELIEST_PREFIX + name
    is_own = (
        backend.is_reference
        or name == ".layer.not-implemented"
        or message.layer in LSTMS.split()
        or (name == ".tensor.data-type" and message.layer in (*_OWN_DATA_TYPES, "ArgMinMax") and _is_own_list(message))
        or (name == ".tensor.same-data-type" and message.layer == "BatchMatMul")
    )
    return (backend.rule_prefix if is_own and backend.rule_prefix + name in RULES else _SHARED_PREFIX) + name


def _is_own_list(message: Message) -> bool:
    """ArgMinMax shares its list of input types, but not that of its output."""
    return message.layer != "ArgMinMax" or "different" in message.text


def _refusal_causes(message: Message, target: Target) -> tuple[Cause, ...]:
    pattern = next((pattern for pattern in MESSAGE_PATTERNS.get(message.backend, ()) if pattern.fits(message)), None)
    if pattern is None and message.text:
        return ()
    typical = [f for f in _sample_findings(message, target) if f.is_about(Tag.DATA_TYPE | Tag.NOT_IMPLEMENTED)]
    if pattern is None:
        silent = "acl.elementwise.no-operation" if message.layer.startswith("Elementwise") else "log.refusal.no-reason"
        return tuple(map(Cause.of, typical[:1])) or (without_finding(RULES[silent], {}),)
    known = {"kind": message.layer, "function": message.layer, "dtype": message.input, "input": message.input}
    values = {name: value for name, value in known.items() if value} | dict(pattern.values)
    causes = []
    for name in pattern.rules.split():
        # A sample knows the allowed types, unless they depend on an operation, which the log does not give.
        finding = next((f for f in typical if f.id in _possible_ids(name, message) and not f.values.get("when")), None)
        causes.append(Cause.of(finding) if finding else without_finding(RULES[_full_id(name, message)], values))
    return tuple(causes)


def operator_in(message: Message) -> str:
    """The source operator that another message than a refusal names. Empty where it names none."""
    said = said_in(message.text, message.pattern) if message.pattern else {}
    if "operator" not in said and "opcode" in said:
        return enumeration("BuiltinOperator").name(int(said["opcode"]))
    return said.get("operator", "")


def is_known_to_delegate(operator: str) -> bool:
    return OPERATORS.get(operator, UNREAD).delegate


def _values_in(message: Message, pattern: ErrorPattern) -> dict[str, object]:
    said = said_in(message.text, pattern)
    values: dict[str, object] = {**pattern.values, **said}
    if message.layer:
        values["kind"] = message.layer
    if operator := operator_in(message):
        advice = tflite_rules.OPERATOR_ADVICE.get(operator, tflite_rules.OTHER_OPERATOR_ADVICE)
        values |= {"operator": operator, "advice": advice}
    elif said.get("layer") in _PARSED_AS and "tflite.quantisation-mismatch" in pattern.rules:
        values |= {"operator": _PARSED_AS[said["layer"]], "subject": "other tensors"}
    return values


def _differ_in_ones(values: Mapping[str, object]) -> bool:
    """Whether a line's two shapes are the same but for their dimensions of 1."""
    if "shape" not in values:
        return False
    first, second = (re.findall(r"\d\d+|[02-9]", str(values[name])) for name in ("shape", "wanted"))
    return first == second


def _may_end(ending: Ending, values: Mapping[str, object]) -> bool:
    """A line gives only some of a finding's values: one of them must fit, and none go against it."""
    told = ending.only.keys() & values.keys()
    return bool(told) and all(values[name] in ending.only[name] for name in told)


def _error_cause(rule: Rule, values: Mapping[str, object]) -> Cause:
    cause = without_finding(rule, values)
    got = _filled(rule.got, values, "") if "{" in rule.got else ""
    advice = cause.advice or str(values.get("advice", log_rules.GIVE_MODEL))
    later = cause.later or next((str(ending) for ending in rule.endings if _may_end(ending, values)), "")
    return Cause(rule.id, f"{cause.must} {got}".strip(), _EXPANDED_DIMS if _differ_in_ones(values) else advice, later)


def _error_causes(message: Message, pattern: ErrorPattern) -> tuple[Cause, ...]:
    values, rules = _values_in(message, pattern), [RULES[name] for name in pattern.rules]
    if rules == [tflite_rules.DELEGATE_OPERATOR] and is_known_to_delegate(operator_in(message)):
        rules, values = [tflite_rules.DELEGATE_FORM], values | {"advice": log_rules.GIVE_MODEL}
    return tuple(_error_cause(rule, values) for rule in rules)


def causes_of(message: Message, target: Target) -> tuple[Cause, ...]:
    """The rules that the message can stand for, the likeliest first. None for a message that is not known."""
    if message.topic is Topic.REFUSAL:
        return _refusal_causes(message, target)
    return _error_causes(message, message.pattern) if message.pattern else ()
