"""A message's likely rules, in words. A log gives few of a rule's values, so the words do without the rest."""

import contextlib
import re
from collections.abc import Mapping
from dataclasses import dataclass

from layerscope_engine.base.errors import LayerscopeError
from layerscope_engine.formats.tflite.schema import enumeration
from layerscope_engine.layers import LAYER_TYPES
from layerscope_engine.support import BUILT_IN, RULES, Finding, Rule, Target, support

from ..routes.tflite import rules as tflite_rules
from .message_patterns import CLUES, FRONT_END_CLUES, LSTMS
from .messages import Message, Topic

_PREFIXES = {"CpuAcc": "neon", "GpuAcc": "opencl", "CpuRef": "reference"}
_OWN_DATA_TYPES = ("Cast", "Constant", "ConvertFp16ToFp32", "ConvertFp32ToFp16", "ElementwiseUnary", "Floor")
"""The layer types for which CpuAcc and GpuAcc each have a list of data types, and so a rule, of their own."""

_DETAIL = re.compile(r"(?:, (?:here )?|: scale | ?)\{(\w+)\}(?:, offset \{\w+\})?(?=\.|:|, (?:which|on) )")
_VAGUE = {
    "subject": "tensor", "other": "input", "kind": "This layer", "operator": "the operator", "when": "",
    "allowed": "one that the backend has a kernel for", "wanted": "the right", "mode": "This", "most": "so many",
    "wanted_scale": "(the one that the kernel assumes)", "wanted_offset": "likewise", "dtype": "quantised",
    "channels": "", "features": "", "rank": "", "columns": "", "groups": "several", "rows": "rows", "group": "",
    "remedy": "", "advice": "", "offset": "0",
}  # fmt: skip

_REMEDIES = {
    "grouped": "Split it into a convolution for each group, or use a depthwise convolution where it is one.",
    "data-type": "Export this layer in another data type: the support matrix shows those that the backend takes.",
    "not-implemented": "Let the layer fall back to a backend that has it, or do its work outside the model.",
}
"""By the end of a rule's id, for rules whose advice depends on values that a log does not give."""


@dataclass(frozen=True, slots=True)
class Cause:
    rule: str
    must: str
    advice: str = ""

    @classmethod
    def of(cls, finding: Finding) -> "Cause":
        return cls(finding.id, f"{finding.must} {finding.got}".strip(), finding.advice)


def _filled(text: str, values: Mapping[str, object]) -> str:
    def without_detail(detail: re.Match[str]) -> str:
        is_aside = detail[0].startswith((",", ":"))
        return "" if is_aside and detail[1] not in values else detail[0]

    def value(name: re.Match[str]) -> str:
        return str(values.get(name[1], _VAGUE.get(name[1], "…")))

    return " ".join(re.sub(r"\{(\w+)[^}]*\}", value, _DETAIL.sub(without_detail, text)).split())


def _worded(rule: Rule, values: Mapping[str, object]) -> Cause:
    advice = _filled(rule.advice, values) or _REMEDIES.get(rule.id.rpartition(".")[2], "")
    return Cause(rule.id, _filled(rule.must, values), advice)


def _sample_findings(message: Message, target: Target) -> tuple[Finding, ...]:
    """Why the backend refuses a typical layer of the message's type and data type."""
    if message.layer in LAYER_TYPES and message.input and message.backend in BUILT_IN:
        with contextlib.suppress(LayerscopeError):
            layer = LAYER_TYPES[message.layer].sample(message.input)
            verdict = support(layer, message.backend, target)
            if not verdict.supported and all(tensor.dtype is message.input for tensor in layer.sources[:1]):
                return verdict.reasons
    return ()


def _full_id(name: str, message: Message) -> str:
    if not name.startswith("."):
        return name
    is_own = (
        message.backend == "CpuRef"
        or name == ".layer.not-implemented"
        or message.layer in LSTMS.split()
        or (name == ".tensor.data-type" and message.layer in (*_OWN_DATA_TYPES, "ArgMinMax") and _is_own_list(message))
        or (name == ".tensor.same-data-type" and message.layer == "BatchMatMul")
    )
    return (_PREFIXES.get(message.backend, "acl") if is_own else "acl") + name


def _is_own_list(message: Message) -> bool:
    """ArgMinMax shares its list of input types, but not that of its output."""
    return message.layer != "ArgMinMax" or "different" in message.text


def _refusal_causes(message: Message, target: Target) -> tuple[Cause, ...]:
    clue = next((clue for clue in CLUES.get(message.backend, ()) if clue.fits(message)), None)
    if clue is None and message.text:
        return ()
    typical = [f for f in _sample_findings(message, target) if f.id.endswith((".data-type", ".not-implemented"))]
    if clue is None:
        return tuple(map(Cause.of, typical[:1]))
    known = {"kind": message.layer, "function": message.layer, "dtype": message.input, "input": message.input}
    values = {name: value for name, value in known.items() if value} | dict(clue.values)
    causes = []
    for name in clue.rules.split():
        # A sample knows the allowed types, unless they depend on an operation, which the log does not give.
        finding = next((f for f in typical if f.id.endswith(name) and not f.values.get("when")), None)
        causes.append(Cause.of(finding) if finding else _worded(RULES[_full_id(name, message)], values))
    return tuple(causes)


def _front_end_causes(message: Message) -> tuple[Cause, ...]:
    for clue in FRONT_END_CLUES:
        if found := re.search(clue.says, message.text):
            said = found.groupdict()
            code = said.get("code")
            operator = enumeration("BuiltinOperator").name(int(code)) if code else said.get("operator")
            if not operator:
                return (_worded(RULES[clue.rules], {"advice": tflite_rules.OTHER_OPERATOR_ADVICE, **clue.values}),)
            advice = tflite_rules.OPERATOR_ADVICE.get(operator, tflite_rules.OTHER_OPERATOR_ADVICE)
            return (Cause.of(RULES[clue.rules](operator=operator, advice=advice)),)
    return ()


def causes_of(message: Message, target: Target) -> tuple[Cause, ...]:
    """The rules that the message can stand for, the likeliest first. None for a message that is not known."""
    return _refusal_causes(message, target) if message.topic is Topic.REFUSAL else _front_end_causes(message)
