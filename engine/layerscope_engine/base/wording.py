"""Counts, lists, shares and sizes as a plan words them."""

from collections.abc import Sequence
from itertools import takewhile

_MOST_ALTERNATIVES = 4


def own_name(name: str) -> str:
    """A layer's own name. TensorFlow's converter adds, after semicolons, the names of all that it merged into it."""
    return name.partition(";")[0] or name


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def listed(items: Sequence[object], most: int = 8, joint: str = "and") -> str:
    """Such as "1, 2 and 3", or "1, 2 and 40 more"."""
    most += len(items) == most + 1
    shown = [str(item) for item in items[:most]] + ([f"{len(items) - most:,} more"] if len(items) > most else [])
    return f" {joint} ".join(filter(None, (", ".join(shown[:-1]), *shown[-1:])))


def _common_start(lists: Sequence[list[str]]) -> list[str]:
    return [column[0] for column in takewhile(lambda column: len(set(column)) == 1, zip(*lists, strict=False))]


def alternatives(sentences: Sequence[str]) -> str:
    """Sentences that differ in one word as a single one, such as "It is 3, 5 or 8."; of others, the first."""
    if len(sentences) == 1:
        return sentences[0]
    split = [sentence.removesuffix(".").split() for sentence in sentences]
    head = _common_start(split)
    tail = _common_start([words[len(head) :][::-1] for words in split])[::-1]
    if any(len(words) != len(head) + 1 + len(tail) for words in split):
        return f"{sentences[0]} Others are alike."
    ending = "," if all(words[len(head)].endswith(",") for words in split) else ""
    choices = listed([words[len(head)].removesuffix(ending) for words in split], _MOST_ALTERNATIVES, "or")
    return " ".join([*head, choices + ending, *tail]) + "."


def percent(share: float) -> str:
    """A share that never rounds to all or to nothing."""
    if 0 < share < 0.001:
        return "<0.1%"
    return ">99.9%" if 0.999 < share < 1 else f"{share:.1%}".replace(".0%", "%")


def short_count(count: int) -> str:
    """A large number in three digits, such as "12.5 M"."""
    for unit, size in (("T", 10**12), ("G", 10**9), ("M", 10**6), ("k", 10**3)):
        if count >= 0.9995 * size:
            return f"{count / size:.3g} {unit}"
    return str(count)


def size_text(nbytes: int) -> str:
    for unit, size in (("GiB", 1 << 30), ("MiB", 1 << 20), ("KiB", 1 << 10)):
        if nbytes >= size:
            return f"{nbytes / size:,.1f} {unit}"
    return f"{nbytes} B"
