"""Picks Arm NN's complaints out of a log."""

import re
from collections import Counter
from dataclasses import dataclass
from enum import StrEnum

from layerscope_engine.tensors import DataType

from .lines import log_lines
from .names import DATA_TYPES, LAYER_NAMES, layer_kind

_LONGEST = 4000
"""Characters of one message that are looked at."""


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


# A terminal or a mail program may have wrapped the lines, and CpuRef's reasons span several.
_OPTIMIZE = re.compile(
    r"""(?:(?:Warning|Error):\s+)? (?:(?:WARNING|ERROR):\s+)?
    Layer\s+of\s+type\s+(?P<layer>\w+)\s+is\s+not\s+supported\s+on\s+
    (?: any\s+preferred\s+backend (?:\s*\[(?P<backends>[\w\s]*)\])?
      | requested\s+backend\s+(?P<backend>\w+)
        (?:\s+for\s+input\s+data\s+type\s+(?P<input>\w+)\s+and\s+output\s+data\s+type\s+(?P<output>\w+))?
        (?:\s*\(reason: (?: (?P<reason>(?:(?!Layer\s+of\s+type).){0,4000}?) \),\s+falling\s+back
                            (?:\s+to\s+the\s+next\s+backend)?
                          | (?P<cut_reason>[^\n]*) ) )?
    )""",
    re.VERBOSE | re.DOTALL | re.IGNORECASE,
)
_ASKED_BY_HOST = re.compile(
    r"\b(?P<name>\w+): not supported by (?:armnn:?(?P<reason>.*)|(?P<any>any specified backend))", re.IGNORECASE
)
_BARE_REASON = re.compile(r"\bin \w+ \S+\.(?:cpp|h):\d+: ")
_COMPLAINT = re.compile(
    r"\b(?:warning|error|fatal)\b ?:|not supported|unsupported|only supports|\bfailed to\b|an error occurred|what\(\)"
    r"|\bexception\b|segmentation fault|\baborted\b|assertion .* failed|at function \w+ \[",
    re.IGNORECASE,
)
_SEVERITY = re.compile(r"^(?:(?:warning|error|fatal|what\(\)) ?: *)+", re.IGNORECASE)
_BACKEND_MARKS = {"GpuAcc": r"/gpu/cl/|/CL/|\bCl[A-Z]", "CpuAcc": r"/cpu/|/NEON/|\bNeon", "CpuRef": r"^Reference "}


def _one_line(text: str | None) -> str:
    return " ".join((text or "")[:_LONGEST].split())


def _from_optimize(found: re.Match[str]) -> Message:
    layer = LAYER_NAMES.get(found["layer"]) or found["layer"]
    if not found["backend"]:
        return Message(Topic.NO_BACKEND, _one_line(found["backends"]), layer, from_optimize=True)
    backend = next((name for name in _BACKEND_MARKS if name.lower() == found["backend"].lower()), found["backend"])
    dtypes = DATA_TYPES.get(found["input"]), DATA_TYPES.get(found["output"])
    return Message(Topic.REFUSAL, _one_line(found["reason"] or found["cut_reason"]), layer, backend, *dtypes, True)


def _refusal(reason: str, layer: str = "") -> Message:
    """Only Optimize() names the backend; elsewhere the reason's source file gives it away."""
    backend = next((name for name, mark in _BACKEND_MARKS.items() if re.search(mark, reason)), "")
    return Message(Topic.REFUSAL, reason, layer, backend)


def _from_line(line: str) -> Message | None:
    if asked := _ASKED_BY_HOST.search(line):
        layer = layer_kind(asked["name"].removeprefix("Convert")) or asked["name"]
        return Message(Topic.NO_BACKEND, "", layer) if asked["any"] else _refusal(_one_line(asked["reason"]), layer)
    if line.startswith("Reference ") and not _SEVERITY.match(line):
        return None  # A further line of a reason that the delegate printed.
    if bare := _BARE_REASON.search(line):
        return _refusal(_one_line(line[bare.start() :]))
    return Message(Topic.OTHER, _one_line(_SEVERITY.sub("", line))) if _COMPLAINT.search(line) else None


def messages_in(text: str) -> Counter[Message]:
    """Each distinct warning or error, with how often it comes. Optimize()'s are first."""
    found: Counter[Message] = Counter()

    def take(warning: re.Match[str]) -> str:
        found[_from_optimize(warning)] += 1
        return ""

    rest = _OPTIMIZE.sub(take, "\n".join(log_lines(text)))
    for line, count in Counter(line[:_LONGEST] for line in rest.split("\n") if not line.startswith('"')).items():
        if message := _from_line(line):
            found[message] += count
    return found
