"""The errors that bad input raises. Their text is meant to be shown to the user as it is."""

import difflib
from collections.abc import Iterable, Mapping
from typing import Generic, TypeVar

T = TypeVar("T")


class LayerscopeError(ValueError):
    """Input that layerscope cannot use. `field` is the dotted path of the entry at fault, where there is one."""

    def __init__(self, message: str, field: str = "") -> None:
        super().__init__(message, field)
        self.message = message
        self.field = field

    def __str__(self) -> str:
        return printable_lines(f"{self.field}: {self.message}" if self.field else self.message)

    def within(self, parent: str) -> "LayerscopeError":
        """The same error, located under `parent`."""
        return LayerscopeError(self.message, f"{parent}.{self.field}" if self.field else parent)


class ShapeError(LayerscopeError):
    """A layer's output shape does not follow from its inputs and descriptor."""


class UnknownName(LayerscopeError):
    """A `Vocabulary` of `what`, such as "input", has no name like `word`."""

    what: str = ""
    word: object = None


def printable(line: str) -> str:
    """The text without line ends, terminal escapes and the like, which a model's or a file's name can hold."""
    return line if line.isprintable() else "".join(letter if letter.isprintable() else "\ufffd" for letter in line)


def printable_lines(text: str) -> str:
    """As `printable`, for text of several lines."""
    return "\n".join(map(printable, text.split("\n")))


def brief(value: object, limit: int = 60) -> str:
    """A user's value, short enough to quote in a message."""
    text = repr(value)
    return text if len(text) <= limit else text[: limit - 1] + "…"


def _plain(word: str) -> str:
    return "".join(word.casefold().replace("_", "").replace("-", "").split())


class Vocabulary(Generic[T]):
    """Named things, looked up whatever the letter case or spacing. A miss suggests the near name."""

    def __init__(self, what: str, entries: Mapping[str, T], aliases: Mapping[str, T] | None = None) -> None:
        self.what = what
        self._exact = dict(entries)
        self._loose = {_plain(name): value for name, value in {**(aliases or {}), **entries}.items()}

    @property
    def names(self) -> list[str]:
        return list(self._exact)

    def get(self, word: object) -> T | None:
        if not isinstance(word, str):
            return None
        return self._exact[word] if word in self._exact else self._loose.get(_plain(word))

    def nearest(self, word: object, likeness: float = 0.6) -> str | None:
        """The name that a word is most like, if it is at least that alike, on a scale from 0 to 1."""
        names = {_plain(name): name for name in self._exact}
        near = difflib.get_close_matches(_plain(str(word)[:100]), names, n=1, cutoff=likeness)
        return names[near[0]] if near else None

    def __getitem__(self, word: object) -> T:
        found = self.get(word)
        if found is not None:
            return found
        names = self._exact
        if near := self.nearest(word):
            hint = f"Did you mean {near!r}?"
        elif names:
            hint = f"Choose from {', '.join(list(self._exact)[:24])}{', …' if len(names) > 24 else '.'}"
        else:
            hint = "There are none to choose from."
        error = UnknownName(f"Unknown {self.what} {brief(word)}. {hint}")
        error.what, error.word = self.what, word
        raise error


def words(what: str, names: Iterable[str]) -> Vocabulary[str]:
    """A vocabulary that gives back each name in its proper spelling."""
    return Vocabulary(what, {name: name for name in names})
