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

from ..backends.builtin import BuiltIn
from ..routes.tflite import rules as tflite_rules
from .message_patterns import CLUES, FRONT_END_CLUES, LSTMS
from .messages import Message, Topic

_SHARED_PREFIX = "acl"
"""Of the rules that CpuAcc and GpuAcc share."""
_OWN_DATA_TYPES = ("Cast", "Constant", "ConvertFp16ToFp32", "ConvertFp32ToFp16", "ElementwiseUnary", "Floor")
"""The layer types for which CpuAcc and GpuAcc each have a list of data types, and so a rule, of their own."""


@dataclass(frozen=True, slots=True)
class Cause:
    rule: str
    must: str
    advice: str = ""

    @classmethod
    def of(cls, finding: Finding) -> "Cause":
        return cls(finding.id, f"{finding.must} {finding.got}".strip(), finding.advice)


def _filled(text: str, values: Mapping[str, object], otherwise: str) -> str:
    """The text with its values, if all of them are known."""
    needed = {name for _, name, _, _ in Formatter().parse(text) if name}
    return text.format_map(values) if needed <= values.keys() else otherwise


def without_finding(rule: Rule, values: Mapping[str, object]) -> Cause:
    """A rule in its own words where these values fill them, and otherwise in its general ones."""
    values = {"subject": rule.subject or "tensor", **values}
    advice = _filled(rule.advice, values, "") or rule.general_advice
    return Cause(rule.id, _filled(rule.must, values, rule.summary), advice)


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
    """The ids that a clue's name for a rule can stand for on the message's backend."""
    backend = _backend(message)
    return {name, _SHARED_PREFIX + name, backend.rule_prefix + name} if backend else {name}


def _full_id(name: str, message: Message) -> str:
    """The likeliest id that a clue's name for a rule stands for."""
    if not name.startswith("."):
        return name
    if not (backend := _backend(message)):
        return _SHARED_PREFIX + name
    is_own = (
        backend.is_reference
        or name == ".layer.not-implemented"
        or message.layer in LSTMS.split()
        or (name == ".tensor.data-type" and message.layer in (*_OWN_DATA_TYPES, "ArgMinMax") and _is_own_list(message))
        or (name == ".tensor.same-data-type" and message.layer == "BatchMatMul")
    )
    return (backend.rule_prefix if is_own else _SHARED_PREFIX) + name


def _is_own_list(message: Message) -> bool:
    """ArgMinMax shares its list of input types, but not that of its output."""
    return message.layer != "ArgMinMax" or "different" in message.text


def _refusal_causes(message: Message, target: Target) -> tuple[Cause, ...]:
    clue = next((clue for clue in CLUES.get(message.backend, ()) if clue.fits(message)), None)
    if clue is None and message.text:
        return ()
    typical = [f for f in _sample_findings(message, target) if f.is_about(Tag.DATA_TYPE | Tag.NOT_IMPLEMENTED)]
    if clue is None:
        return tuple(map(Cause.of, typical[:1]))
    known = {"kind": message.layer, "function": message.layer, "dtype": message.input, "input": message.input}
    values = {name: value for name, value in known.items() if value} | dict(clue.values)
    causes = []
    for name in clue.rules.split():
        # A sample knows the allowed types, unless they depend on an operation, which the log does not give.
        finding = next((f for f in typical if f.id in _possible_ids(name, message) and not f.values.get("when")), None)
        causes.append(Cause.of(finding) if finding else without_finding(RULES[_full_id(name, message)], values))
    return tuple(causes)


def _front_end_causes(message: Message) -> tuple[Cause, ...]:
    for clue in FRONT_END_CLUES:
        if found := re.search(clue.says, message.text):
            said = found.groupdict()
            code = said.get("code")
            operator = enumeration("BuiltinOperator").name(int(code)) if code else said.get("operator")
            if not operator:
                return (
                    without_finding(RULES[clue.rules], {"advice": tflite_rules.OTHER_OPERATOR_ADVICE, **clue.values}),
                )
            advice = tflite_rules.OPERATOR_ADVICE.get(operator, tflite_rules.OTHER_OPERATOR_ADVICE)
            return (Cause.of(RULES[clue.rules](operator=operator, advice=advice)),)
    return ()


def causes_of(message: Message, target: Target) -> tuple[Cause, ...]:
    """The rules that the message can stand for, the likeliest first. None for a message that is not known."""
    return _refusal_causes(message, target) if message.topic is Topic.REFUSAL else _front_end_causes(message)
