"""Undo and redo."""

from typing import Generic, TypeVar

T = TypeVar("T")

_MOST_STEPS = 200


class History(Generic[T]):
    """The states that something has been in, and the place among them."""

    def __init__(self) -> None:
        self._states: list[T] = []
        self._at, self._last_edit = -1, ""

    @property
    def can_undo(self) -> bool:
        return self._at > 0

    @property
    def can_redo(self) -> bool:
        return self._at < len(self._states) - 1

    def record(self, state: T, edit: str = "") -> None:
        """Adds a state in place of those that were undone. Edits of one name in a row, as in typing, make one step."""
        if self._states and state == self._states[self._at]:
            return
        kept = self._at if edit and edit == self._last_edit else self._at + 1
        self._states = [*self._states[:kept], state][-_MOST_STEPS:]
        self._at, self._last_edit = len(self._states) - 1, edit

    def step(self, by: int) -> T:
        """Moves back or forth, as far as there are states, and returns the one there."""
        self._at, self._last_edit = max(0, min(self._at + by, len(self._states) - 1)), ""
        return self._states[self._at]
