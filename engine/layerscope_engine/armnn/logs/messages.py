"""Picks Arm NN's complaints out of a log."""

import functools
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum

from layerscope_engine.tensors import DataType

from .error_patterns import ErrorPattern, Role, pattern_of, said_in
from .lines import OWN_START, log_lines, without_escapes
from .names import DATA_TYPES, LAYER_NAMES, layer_in_reason, layer_kind

_LONGEST = 4000
"""Characters of one message that are looked at."""
_UNCAUGHT = re.compile(r"terminat(?:e called|ing)|Armnn Error:")


class Topic(StrEnum):
    REFUSAL = "refusal"
    """A backend does not support a layer."""
    NO_BACKEND = "no backend"
    """None of them does."""
    OTHER = "other"


@dataclass(frozen=True, slots=True)
class Message:
    topic: Topic
    text: str
    """A refusal's reason, the list of backends that all refused, or else the whole line."""
    layer: str = ""
    backend: str = ""
    input: DataType | None = None
    output: DataType | None = None
    from_optimize: bool = False
    pattern: ErrorPattern | None = field(default=None, compare=False)
    """For another message than a refusal, if it is known."""

    @property
    def role(self) -> Role | None:
        return self.pattern.role if self.pattern else None

    @property
    def stops_the_run(self) -> bool:
        """Whether it gives the cause for which the model does not run."""
        if self.topic is Topic.OTHER and not self.pattern:
            return bool(_UNCAUGHT.search(self.text))
        return self.role in (Role.STOPS, Role.OUTSIDE) or (self.topic is Topic.NO_BACKEND and self.from_optimize)


# A terminal or a mail program may have wrapped the lines, and CpuRef's reasons span several.
_OPTIMIZE = re.compile(
    r"""(?:(?:Warning|Error):\s+)? (?:(?:WARNING|ERROR):\s+)?
    Layer\s+of\s+type\s+(?P<layer>\w+)\s+is\s+not\s+supported\s+on\s+
    (?: any\s+preferred\s+backend (?:\s*\[(?P<backends>[\w\s]*)\])?
      | requested\s+backend\s+(?P<backend>\w+)
        (?:\s+for\s+(?:input\s+)?data\s+type\s+(?P<input>\w+) (?:\s+and\s+output\s+data\s+type\s+(?P<output>\w+))? )?
        (?:\s*\(reason: (?: (?P<reason>(?:(?!Layer\s+of\s+type).){0,4000}?) \),\s+falling\s+back
                            (?:\s+to\s+the\s+next\s+backend)?
                          | (?P<cut_reason>[^\n]*) ) )?
    )""",
    re.VERBOSE | re.DOTALL | re.IGNORECASE,
)
_ASKED_BY_HOST = re.compile(
    r"(?:\b(?P<name>\w+)|\(\)): not supported by (?:armnn\b:?(?P<reason>.*)|(?P<any>any specified backend))",
    re.IGNORECASE,
)
_BARE_REASON = re.compile(r"\bin \w+ \S+\.(?:cpp|h):\d+: |^Reference [\w ]+: .*(?:supported|mismatch|matching)")
_SECOND_HALF = re.compile(
    r"(\bin \w+)\n(?=\S+\.(?:cpp|h):\d+: )|(throwing an instance of '[^'\n]{1,200}')\n(?=what\(\))"
)
"""Where one message goes on in the next line."""
_COMPLAINT = re.compile(
    r"(?i:(?:warning|error|fatal|exception) ?:|not supported|unsupported|only supports|\bfailed to\b|an error occurred"
    r"|\bexception\b|\baborted\b|core dumped)|\b(?:ERROR|WARN|WARNING|FATAL)\b|what\(\)|\bterminating\b|Fatal signal"
    r"|at function \S+ \[|armnn::\w*Exception"
)
_TROUBLE = re.compile(
    r"\b(?:error|fail(?:s|ed|ure)?|invalid|unable|cannot|can't|could ?n[o']t|must|does ?n[o']t support)\b",
    re.IGNORECASE,
)
_ABOUT_ARMNN = re.compile(r"arm ?nn|arm_compute|delegate|Layer:|Workload|backend", re.IGNORECASE)
"""Any program's lines hold the words of `_TROUBLE`, so they count only beside one of these."""
_BY_PRIORITY = re.compile(r"(?<!\w)[WEF][ /] ?(?i:armnn\w*|tflite) *(?:\( *\d+\))? *: (.*)")
"""Logcat can mark a line as a warning or an error whatever its words."""
_NO_MESSAGE = re.compile(
    r""" "(?!message"|msg"|log"|error") .* (?:[{\[] | ":\ ".*",?) | [-\d.,eE\s{}\[\]]*   # The profiler's
       | Failed\ to\ check\ layer\ support\ at\ function.* | See\ instructions:.*      # The ends of other messages
    """,
    re.VERBOSE,
)
_PYTHON_FRAME = re.compile(r'File ".*", line \d+')
_SEVERITY = re.compile(r"^(?:(?:warning|error|fatal|what\(\)) ?: *)+", re.IGNORECASE)
_BACKEND_MARKS = {"GpuAcc": r"/gpu/cl/|/CL/|\bCl[A-Z]", "CpuAcc": r"/cpu/|/NEON/|\bNeon", "CpuRef": r"^Reference "}


def _one_line(text: str | None) -> str:
    return " ".join((text or "")[:_LONGEST].split())


def _from_optimize(found: re.Match[str]) -> Message:
    layer = LAYER_NAMES.get(found["layer"]) or found["layer"]
    if not found["backend"]:
        return Message(Topic.NO_BACKEND, _one_line(found["backends"]), layer, from_optimize=True)
    backend = next((name for name in _BACKEND_MARKS if name.lower() == found["backend"].lower()), found["backend"])
    dtypes = DATA_TYPES.get(found["input"]), DATA_TYPES.get(found["output"] or found["input"])
    return Message(Topic.REFUSAL, _one_line(found["reason"] or found["cut_reason"]), layer, backend, *dtypes, True)


def _refusal(reason: str, layer: str) -> Message:
    """Only Optimize() names the backend; elsewhere the reason's source file gives it away."""
    backend = next((name for name, mark in _BACKEND_MARKS.items() if re.search(mark, reason)), "")
    return Message(Topic.REFUSAL, reason, layer, backend)


def _from_host(asked: re.Match[str]) -> Message:
    """The NNAPI driver mostly asks from a lambda, `operator()`, so that only the reason tells the layer type."""
    name, reason = re.sub(r"^(?:Convert|Visit)|Operator$", "", asked["name"] or ""), _one_line(asked["reason"])
    layer = layer_kind(name) or layer_in_reason(reason) or name
    return Message(Topic.NO_BACKEND, "", layer) if asked["any"] else _refusal(reason, layer)


def _own_text(line: str, pattern: ErrorPattern | None) -> str:
    """A message without its severity, and without a prefix that says nothing about it."""
    start = OWN_START.search(line)
    if start and not _COMPLAINT.search(line, 0, start.start()) and pattern_of(line[start.start() :]) is pattern:
        line = line[start.start() :]
    return _one_line(_SEVERITY.sub("", line))


def _from_line(line: str, *, is_flagged: bool) -> Message | None:
    if asked := _ASKED_BY_HOST.search(line):
        return _from_host(asked)
    if _NO_MESSAGE.fullmatch(line):
        return None
    if pattern := pattern_of(line):
        layer = layer_kind(said_in(line, pattern).get("layer", "")) or ""
        return Message(Topic.OTHER, _own_text(line, pattern), layer, pattern=pattern)
    if bare := _BARE_REASON.search(line):
        reason = _one_line(line[bare.start() :])
        return _refusal(reason, layer_in_reason(reason) or "")
    if is_flagged or _COMPLAINT.search(line) or (_TROUBLE.search(line) and _ABOUT_ARMNN.search(line)):
        return Message(Topic.OTHER, _own_text(line, None))
    return None


def _without_python_source(lines: Sequence[str]) -> Iterator[str]:
    """A traceback names each frame, and quotes its line of source."""
    after_frame = False
    for line in lines:
        is_frame = bool(_PYTHON_FRAME.match(line))
        if not is_frame and not (
            after_frame and not re.match(r"[\w.]*(?:Error|Exception|Warning|Fatal|ERROR)\b", line)
        ):
            yield line
        after_frame = is_frame


def messages_in(text: str) -> Counter[Message]:
    """Each distinct warning or error, with how often it comes. Optimize()'s are first."""
    found: Counter[Message] = Counter()

    def take(warning: re.Match[str]) -> str:
        found[_from_optimize(warning)] += 1
        return ""

    lines = "\n".join(log_lines(text))
    flagged = {body.strip() for body in _BY_PRIORITY.findall(without_escapes(text))}
    rest = _OPTIMIZE.sub(take, _SECOND_HALF.sub(r"\1\2 ", lines))
    read, last = functools.cache(_from_line), None
    for line in filter(None, _without_python_source(rest.split("\n"))):
        refusal = last if last and last.topic is Topic.REFUSAL else None
        if refusal and line.startswith("Reference "):
            continue  # A further line of CpuRef's reason.
        if last := read(line[:_LONGEST], is_flagged=line in flagged):
            is_nameless = last.topic is Topic.NO_BACKEND and not last.layer
            found[replace(last, layer=refusal.layer) if refusal and is_nameless else last] += 1
    return found
