"""A log as Arm NN's own lines, without what logcat, syslog, a CI service or a terminal puts around them."""

import json
import re
from collections import Counter
from collections.abc import Sequence

from layerscope_engine.base.errors import LayerscopeError
from layerscope_engine.base.file_kinds import MODELS, kind_of
from layerscope_engine.base.files import PathLike, checked_path

MAX_LOG_BYTES = 64 << 20

_TIME = r"(?:\d{4}-)?\d\d-\d\d[ T]\d\d:\d\d:\d\d(?:[.,]\d+)?Z?"
_KNOWN_PREFIX = re.compile(
    rf"""
      {_TIME} \s+ \d+ \s+ \d+ \s [VDIWEF] \s [^:]{{0,80}} :               # logcat -v threadtime
    | {_TIME} \s+ \d+-\d+ \s+ \S+ \s+ \S+ \s+ [VDIWEF] \s                 # Android Studio
    | (?:{_TIME} \s)? [VDIWEF] / [^(:]{{1,80}} (?:\(\s*\d+\))? :          # logcat -v brief, tag or time
    | \[? {_TIME} \]? | \[ \s* \d+\.\d+ \]                                # a timestamp alone
    """,
    re.VERBOSE,
)
"""Android's drivers print no severity of their own, so nothing in their lines shows where the prefix ends."""
OWN_START = re.compile(
    r"""(?<!\w) (?: (?:Trace|Debug|Info|Warning|Error|Fatal|INFO|WARNING|ERROR): \s | terminate\ called | what\(\): )
      | (?:\{\s*)? "ArmNN" \s*:""",
    re.VERBOSE,
)
"""How Arm NN, LiteRT and the C++ runtime start a line."""
_ESCAPES = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[()][0-9A-Z]|[=>])")
_VARYING = re.compile(r"\w*\d\w*|[A-Z]|Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec|Mon|Tue|Wed|Thu|Fri|Sat|Sun")
"""The words of a prefix that change from line to line: numbers, ids, levels and dates."""
_LONGEST_PREFIX, _MOST_PREFIXES = 200, 8
_WIDTHS, _LONG_WORD = range(40, 401), 16
_TERMINAL_WIDTHS = (72, 80, 100, 120, 132)
_IN_ONE_BYTE, _IN_TWO_BYTES = re.compile(rb"[ -~]{24}"), re.compile(rb"(?:[ -~]\0){8}")
_MIXED = "The log changes its encoding part way, as when PowerShell's >> adds UTF-16 to UTF-8. Save it again as one."


def decoded(data: bytes) -> str:
    """UTF-8, or UTF-16 as PowerShell saves a command's output."""
    encoding = json.detect_encoding(data)
    if (_IN_TWO_BYTES if encoding.startswith("utf-8") else _IN_ONE_BYTE).search(data):
        raise LayerscopeError(_MIXED)
    return data.decode(encoding, errors="replace")


def read_log(path: PathLike) -> str:
    file = checked_path(path)
    if kind_of(file) in MODELS:
        raise LayerscopeError(
            f"{path} is a model, not a log. Give the text that Arm NN printed; a model can go with it."
        )
    return decoded(checked_path(file, MAX_LOG_BYTES).read_bytes())


def check_length(length: int) -> None:
    if length > MAX_LOG_BYTES:
        raise LayerscopeError(f"The log is longer than the limit of {MAX_LOG_BYTES >> 20} MiB.")


def without_escapes(text: str) -> str:
    """The text without a terminal's colours and titles."""
    return _ESCAPES.sub("", text)


def log_lines(text: str) -> list[str]:
    """`adb shell` on Windows ends a line with two carriage returns, and syslog writes a tab as #011."""
    check_length(len(text))
    if "\0" in text and _IN_TWO_BYTES.search(text.encode(errors="replace")):
        raise LayerscopeError("The log holds UTF-16 that was read in another encoding. Give the path of its file.")
    plain = without_escapes(text).replace("#011", "\t").removeprefix("\ufeff").rstrip()
    lines = _unwrapped(re.split(r"\r{0,2}\n|\r", plain))
    lines = [line[known.end() :] if (known := _KNOWN_PREFIX.match(line)) else line for line in lines]
    prefix = _prefix_of(lines)
    return [(line[found.end() :] if prefix and (found := prefix.match(line)) else line).strip() for line in lines]


def _prefix_of(lines: Sequence[str]) -> re.Pattern[str] | None:
    """Learns what stands before Arm NN's text, from the lines whose start is known."""
    starts = (OWN_START.search(line, 0, _LONGEST_PREFIX) for line in lines if not line.lstrip().startswith('"'))
    prefixes = {start.string[: start.start()].strip() for start in starts if start}
    patterns = Counter(_pattern_of(prefix) for prefix in prefixes if prefix)
    common = [pattern for pattern, _ in patterns.most_common(_MOST_PREFIXES) if _is_prefix(pattern, lines)]
    return re.compile("|".join(sorted(common, key=len, reverse=True))) if common else None


def _pattern_of(prefix: str) -> str:
    parts = re.findall(r"\w+|\S", prefix)
    return "".join(r"\s*+" + (r"\w++" if _VARYING.fullmatch(part) else re.escape(part)) for part in parts)


def _is_prefix(pattern: str, lines: Sequence[str]) -> bool:
    """What starts only one line may be part of its message."""
    starting = filter(re.compile(pattern).match, lines)
    return next(starting, None) is not None and next(starting, None) is not None


def _unwrapped(lines: list[str]) -> list[str]:
    """Joins again the lines that a terminal or `fold` cut at a fixed width. Those wrapped between words stay."""
    for measured in (lines, [line.expandtabs() for line in lines]):
        width = max(map(len, measured))
        long = [n for n, line in enumerate(measured[:-1]) if len(line) > width - _LONG_WORD]
        continued = [n for n in long if not OWN_START.match(lines[n + 1]) and not _starts_alike(lines[n], lines[n + 1])]
        cut = {n for n in continued if len(measured[n]) == width}
        between_words = [n for n in continued if n not in cut and lines[n][-1:].isalpha()]
        is_plain = len({lines[n] for n in cut}) >= (1 if width in _TERMINAL_WIDTHS else 2)
        if width in _WIDTHS and is_plain and 2 * len(between_words) < len(cut):
            return "".join(line if n in cut else f"{line}\n" for n, line in enumerate(lines)).split("\n")[:-1]
    return lines


def _starts_alike(line: str, following: str) -> bool:
    """Whether the next line is one of its own: it is indented by a tab, or starts as this one does."""
    return following.startswith("\t") or (len(following) > 1 and _masked(line[:12]) == _masked(following[:12]))


def _masked(text: str) -> str:
    return re.sub(r"\d", "0", text)
