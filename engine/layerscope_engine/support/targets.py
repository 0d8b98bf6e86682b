"""Targets: which release of Arm NN, built how, on which hardware."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from types import MappingProxyType

from layerscope_engine.base.errors import LayerscopeError, Vocabulary, brief

from .boards import BUILT_IN_BOARDS, Board, mali_of

MODELLED_RELEASE = "Arm NN 23.08 with Compute Library 24.11"
"""What the rules were written from and checked against. They know no other release."""
DEFAULT_GPU = "Mali-G78"


@dataclass(frozen=True, slots=True)
class Target:
    """A build of the modelled release on some hardware. One that names another release, or another GPU, is refused."""

    name: str
    """For a board, it names the build too: "raspberry-pi-5:debian"."""
    fp16: bool
    """Whether the CPU library has Float16 kernels."""
    devices: str
    release: str = MODELLED_RELEASE
    gpu: str | None = DEFAULT_GPU
    """None where there is no Mali."""
    board: Board | None = None

    def __post_init__(self) -> None:
        if self.release != MODELLED_RELEASE:
            raise LayerscopeError(
                f"There are no rules for {brief(self.release)}: they describe only {MODELLED_RELEASE}.", "release"
            )
        object.__setattr__(self, "gpu", mali_of(self.gpu))

    @classmethod
    def on(cls, board: Board, build: str | None = None) -> "Target":
        """A build on a board. Left out, it is the board's usual one."""
        chosen = board.build_of(board.build if build is None else build)
        hardware = ", ".join(filter(None, (board.cpu, board.gpu or "no Mali")))
        devices = f"{hardware}; {chosen.title}, {'with' if chosen.fp16 else 'without'} Float16 kernels on the CPU."
        return cls(f"{board.name}:{chosen.name}", chosen.fp16, devices, gpu=board.gpu, board=board)

    @property
    def cpu_has_fp16(self) -> bool:
        """Whether the CPU has Float16 arithmetic, whatever the build makes of it."""
        return self.board.fp16 if self.board else self.fp16

    def __str__(self) -> str:
        return f"{self.name} ({self.release}, {self.gpu or 'no Mali'})"


TARGETS = {
    target.name: target
    for target in (
        Target("armv8.0", False, "An Armv8.0 CPU, which has no Float16 arithmetic, beside a Mali-G78."),
        Target("armv8.2", True, "A build for Armv8.2 on a CPU with Float16 arithmetic, beside a Mali-G78."),
    )
}
"""The two targets that are no particular board."""
DEFAULT_TARGET = "armv8.2"
_ARCHITECTURES = {
    **dict.fromkeys(("armv8", "armv8-a", "armv8.0-a", "arm64-v8a"), "armv8.0"),
    **dict.fromkeys(("armv8.2-a", "arm64-v8.2-a"), "armv8.2"),
}
"""The names that compilers and Arm's downloads have for those two."""

_BOARDS = {board.name: board for board in BUILT_IN_BOARDS}
BOARDS: Mapping[str, Board] = MappingProxyType(_BOARDS)
"""The built-in boards, then the user's."""


def _names(boards: Iterable[Board]) -> Vocabulary[Target | Board]:
    named = {board.name: board for board in boards}
    aliases: dict[str, Target | Board] = {alias: TARGETS[name] for alias, name in _ARCHITECTURES.items()}
    aliases |= {alias: board for board in named.values() for alias in board.aliases}
    return Vocabulary("target", {**TARGETS, **named}, aliases)


def checked_board(board: object) -> Board:
    """A user's board, whose names must not be those of a built-in target."""
    if not isinstance(board, Board):
        raise LayerscopeError(f"Expected a Board, not {brief(board)}.")
    built_in = _names(BUILT_IN_BOARDS)
    if taken := [name for name in (board.name, *board.aliases) if built_in.get(name)]:
        raise LayerscopeError(f"The name {taken[0]!r} belongs to a built-in target: choose another.")
    return board


def register_board(board: Board) -> Board:
    """Adds a board, whose name is then a target everywhere. It replaces a user's board of that name.

    Args:
        board: Such as `Board("my-box", fp16=True, gpu="Mali-G31")`.
    """
    checked_board(board)
    if old := Vocabulary("board", _BOARDS).get(board.name):
        del _BOARDS[old.name]
    _BOARDS[board.name] = board
    return board


def unregister_board(name: str) -> None:
    """Removes a user's board.

    Args:
        name: Its name, in any letter case.
    """
    board = Vocabulary("board", _BOARDS)[name]
    if board in BUILT_IN_BOARDS:
        raise LayerscopeError(f"{board.name} is built in and cannot be removed.")
    del _BOARDS[board.name]


def target_names() -> tuple[str, ...]:
    """Lists the two general targets, then the boards."""
    return (*TARGETS, *_BOARDS)


def target_of(target: Target | Board | str, boards: Iterable[Board] = ()) -> Target:
    """The target of that name, in any letter case: "armv8.0", "rk3588" or, with a build, "rk3588:armv8.2".

    `boards` are known beside the registered ones.
    """
    if isinstance(target, Target):
        return target
    if isinstance(target, Board):
        return Target.on(target)
    if isinstance(target, str) and target in TARGETS:
        return TARGETS[target]
    name, has_build, build = target.partition(":") if isinstance(target, str) else (target, "", "")
    found = _names((*_BOARDS.values(), *boards))[name]
    if isinstance(found, Board):
        return Target.on(found, build if has_build else None)
    if has_build:
        raise LayerscopeError(f"{found.name} is a build already. Only a board takes one, as in rk3588:armv8.2.")
    return found
