"""Finds the profiler's documents in a log.

They only look like JSON: names are not escaped, keys can repeat, other lines of the log come in between, and the
end may be missing. So they are read a line at a time, and a line that is not wholly made of tokens is passed over.
"""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from layerscope_engine.base.errors import LayerscopeError, brief

_HEADER = re.compile(r'"ArmNN"\s*:\s*\{')
_TOKEN = re.compile(
    r"""(?: (?P<number> -?\d+(?:\.\d+)?(?:[eE][-+]?\d+)? )
          | (?P<close> [}\]] )
          | "(?P<field> [^"]* )" \s*:\s* "(?P<text> (?:[^"\\]|\\.)* )"
          | (?: "(?P<key> [^"]* )" \s*:\s* )? [{\[]
        ) [\s,]* | ,\s*
    """,
    re.VERBOSE,
)
_UNESCAPED_KEY = re.compile(r'"?(?P<key>.*_#\d+)": \{')
_SERIAL = re.compile(r"_#\d+$")
_SECONDS = {"ns": 1e-9, "us": 1e-6, "ms": 1e-3}


@dataclass(slots=True)
class Entry:
    """An object or a list: an event, a measurement, or a part of the network's details."""

    label: str
    """Its key, without the serial number."""
    fields: dict[str, str] = field(default_factory=dict)
    numbers: list[float] = field(default_factory=list)
    children: list["Entry"] = field(default_factory=list)
    closed: bool = False

    def child(self, label: str) -> "Entry":
        """An empty entry where there is none."""
        return next((child for child in self.children if child.label == label), Entry(label))

    @property
    def events(self) -> list["Entry"]:
        return [child for child in self.children if child.fields.get("type") == "Event"]

    @property
    def seconds(self) -> list[float]:
        """A measurement's value in each inference. The unit comes last, so one that is cut off has none."""
        unit = _SECONDS.get(self.fields.get("unit", ""))
        return [number * unit for number in self.child("raw").numbers] if unit else []

    @property
    def wall_seconds(self) -> list[float]:
        return self.child("Wall clock time").seconds


@dataclass(frozen=True, slots=True)
class Document:
    root: Entry
    last_line: int

    @property
    def open_event(self) -> str:
        """The innermost event that a cut-off document ends in."""
        entry, label = self.root, ""
        while entry.children and not (entry := entry.children[-1]).closed:
            if entry.fields.get("type") == "Event" or entry.label == "Graph":
                label = entry.label
        return label


def _tokens(line: str) -> list[re.Match[str]]:
    """As many as the line starts with."""
    tokens: list[re.Match[str]] = []
    while token := _TOKEN.match(line, tokens[-1].end() if tokens else 0):
        tokens.append(token)
    return tokens


def _line_tokens(line: str) -> list[re.Match[str]]:
    tokens = _tokens(line)
    if tokens and tokens[-1].end() == len(line):
        return tokens
    if "\t" in line and (indented := _line_tokens(line.rpartition("\t")[2])):  # A prefix that was not recognised.
        return indented
    name = _UNESCAPED_KEY.fullmatch(line)
    return _tokens('"' + name["key"].replace('"', "'") + '": {') if name else []


def _is_broken(line: str, following: str) -> bool:
    """Whether a line of the profile goes on in the next."""
    return line.startswith('"') and bool(_line_tokens(f"{line} {following}"))


def _take(token: re.Match[str], stack: list[Entry]) -> None:
    top = stack[-1]
    if token["number"]:
        if 0 <= (number := float(token["number"])) < math.inf:
            top.numbers.append(number)
    elif token["close"]:
        stack.pop().closed = True
    elif token["field"] is not None:
        top.fields[token["field"]] = token["text"]
    elif not token[0].startswith(","):
        stack.append(Entry(_SERIAL.sub("", token["key"] or "")))
        top.children.append(stack[-1])


def documents_in(lines: Sequence[str]) -> Iterator[Document]:
    """In the order printed. The root of one that is cut off is not closed."""
    root, last = Entry(""), 0
    stack: list[Entry] = []
    for number, line in enumerate(lines, 1):
        if '"ArmNN"' in line and (header := _HEADER.search(line)):
            if stack:
                yield Document(root, last)
            root, last = Entry("ArmNN"), number
            stack, tokens = [root], _tokens(line[header.end() :].lstrip())
        elif stack and (line != "{" or stack[-1].label == "Graph"):  # Elsewhere a bare brace starts the next document.
            tokens = _line_tokens(line)
            if not tokens and number < len(lines) and _is_broken(line, lines[number]):
                raise LayerscopeError(
                    f"The profile's line {brief(line)} is broken off: the log was wrapped at a fixed width. "
                    "Redirect the program's output to a file, rather than copying it from a terminal."
                )
        else:
            continue
        for token in tokens:
            _take(token, stack)
            last = number
            if not stack:
                yield Document(root, last)
                break
    if stack:
        yield Document(root, last)
