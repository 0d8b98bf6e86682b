"""A log as lines, without what logcat, a CI service or a terminal puts around them."""

import json
import re

from ...errors import LayerscopeError
from ...files import MODEL_SUFFIXES, PathLike, checked_path

MAX_LOG_BYTES = 64 << 20

_TIME = r"(?:\d{4}-)?\d\d-\d\d[ T]\d\d:\d\d:\d\d(?:[.,]\d+)?Z?"
_PREFIX = re.compile(
    rf"""
      {_TIME} \s+ \d+ \s+ \d+ \s [VDIWEF] \s [^:]{{0,80}} :               # logcat -v threadtime
    | {_TIME} \s+ \d+-\d+ \s+ \S+ \s+ \S+ \s+ [VDIWEF] \s                 # Android Studio
    | (?:{_TIME} \s)? [VDIWEF] / [^(:]{{1,80}} (?:\(\s*\d+\))? :          # logcat -v brief, tag or time
    | \[? {_TIME} \]? | \[ \s* \d+\.\d+ \]                                # a timestamp alone
    """,
    re.VERBOSE,
)
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")


def decoded(data: bytes) -> str:
    """UTF-8, or UTF-16 as PowerShell saves a command's output."""
    return data.decode(json.detect_encoding(data), errors="replace")


def read_log(path: PathLike) -> str:
    if str(path).casefold().endswith(MODEL_SUFFIXES):
        raise LayerscopeError(
            f"{path} is a model, not a log. Give the text that Arm NN printed; a model can go with it."
        )
    return decoded(checked_path(path, MAX_LOG_BYTES).read_bytes())


def check_length(length: int) -> None:
    if length > MAX_LOG_BYTES:
        raise LayerscopeError(f"The log is longer than the limit of {MAX_LOG_BYTES >> 20} MiB.")


def log_lines(text: str) -> list[str]:
    """`adb shell` on Windows ends a line with two carriage returns."""
    check_length(len(text))
    lines = re.split(r"\r{0,2}\n|\r", _COLOUR.sub("", text).removeprefix("\ufeff").rstrip())
    return [(line[prefix.end() :] if (prefix := _PREFIX.match(line)) else line).strip() for line in lines]
