"""Targets: which release of Arm NN, built how, on which GPU."""

from dataclasses import dataclass

from layerscope_engine.base.errors import LayerscopeError, Vocabulary, brief

MODELLED_RELEASE = "Arm NN 23.08 with Compute Library 24.11"
MODELLED_GPU = "Mali-G78"
"""What the rules were written from and checked against. They know no other release or GPU."""


@dataclass(frozen=True, slots=True)
class Target:
    """A build of the modelled release. One that names another release or GPU is refused."""

    name: str
    fp16: bool
    """Whether the CPU library has Float16 kernels."""
    devices: str
    release: str = MODELLED_RELEASE
    gpu: str = MODELLED_GPU

    def __post_init__(self) -> None:
        for field, given, modelled in (("release", self.release, MODELLED_RELEASE), ("gpu", self.gpu, MODELLED_GPU)):
            if given != modelled:
                raise LayerscopeError(f"There are no rules for {brief(given)}: they describe only {modelled}.", field)

    def __str__(self) -> str:
        return f"{self.name} ({self.release}, {self.gpu})"


TARGETS = {
    target.name: target
    for target in (
        Target("armv8.0", False, "No Float16 kernels on the CPU. Debian's packages are built so, even on a Pi 5."),
        Target("armv8.2", True, "A build for Armv8.2 on a CPU with Float16 arithmetic, such as a recent phone's."),
    )
}
DEFAULT_TARGET = "armv8.2"

_NAMES = Vocabulary("target", TARGETS)


def target_of(target: Target | str) -> Target:
    """The target of that name, in any letter case."""
    return target if isinstance(target, Target) else _NAMES[target]
