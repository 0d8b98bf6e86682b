"""Boards, and the builds of Arm NN that run on them. Each is a row of data; docs/boards.md gives the sources."""

import re
from dataclasses import dataclass

from layerscope_engine.base.errors import LayerscopeError, brief, words

MALIS = ("Mali-G31", "Mali-G52", "Mali-G57", "Mali-G68", "Mali-G76", "Mali-G77", "Mali-G78", "Mali-G610", "Mali-G710",
         "Mali-G720", "Mali-T860")  # fmt: skip
"""The GPUs for which GpuAcc's verdicts were compared with the real ones."""

_MALI_NAMES = words("Mali", MALIS)


def mali_of(gpu: object) -> str | None:
    """The name in MALIS for text such as "G610" or "Mali-G52 MP2". None stands for a board without a Mali."""
    if gpu is None:
        return None
    model = re.search(r"(?<![a-z0-9])[gt]\d+(?![a-z0-9])", str(gpu), re.IGNORECASE)
    if found := model and _MALI_NAMES.get(f"Mali-{model[0]}"):
        return found
    raise LayerscopeError(
        f"There are no rules for {brief(gpu)}. Choose from {', '.join(MALIS)}, or leave it out where there is no Mali.",
        "gpu",
    )


@dataclass(frozen=True, slots=True)
class Build:
    """One way in which Compute Library is compiled."""

    name: str
    fp16: bool
    """Whether it has Float16 kernels for the CPU. It then needs a CPU with Float16 arithmetic."""
    title: str


BUILDS = {
    build.name: build
    for build in (
        Build("debian", False, "Debian's package"),
        Build("armv8.0", False, "a build for Armv8.0"),
        Build("armv8.2", True, "a build for Armv8.2"),
    )
}
BUILD_NAMES = words("build", BUILDS)


@dataclass(frozen=True, slots=True)
class Board:
    """A board, a chip or a phone that Arm NN runs on. `register_board` makes its name a target.

    Args:
        name: Letters, digits, dots, hyphens and underscores.
        fp16: Whether the CPU has Float16 arithmetic, as from Armv8.2 on: /proc/cpuinfo then lists `asimdhp`.
        gpu: Its Mali, such as "Mali-G52". Without one there is no GpuAcc.
        build: The build that the name alone stands for: "debian", "armv8.0" or "armv8.2".
        cpu: Its cores, as reports name them.
        aliases: Other names for it.
    """

    name: str
    fp16: bool
    gpu: str | None = None
    build: str = "debian"
    cpu: str = ""
    aliases: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if not isinstance(self.aliases, tuple | list):
            raise LayerscopeError(f"Expected a list of names, not {brief(self.aliases)}.", "aliases")
        for name in (self.name, *self.aliases):
            if not isinstance(name, str) or not re.fullmatch(r"[A-Za-z0-9][\w.-]{0,63}", name):
                raise LayerscopeError(f"A board's name has letters, digits, dots and hyphens, unlike {brief(name)}.")
        if not isinstance(self.fp16, bool):
            raise LayerscopeError(f"Expected true or false, not {brief(self.fp16)}.", "fp16")
        if not isinstance(self.cpu, str) or not self.cpu.isprintable():
            raise LayerscopeError(f"Expected one line of text, not {brief(self.cpu)}.", "cpu")
        object.__setattr__(self, "aliases", tuple(self.aliases))
        object.__setattr__(self, "gpu", mali_of(self.gpu))
        object.__setattr__(self, "build", self.build_of(self.build).name)

    @property
    def builds(self) -> tuple[str, ...]:
        """The builds that its CPU can run."""
        return tuple(name for name, build in BUILDS.items() if self.fp16 or not build.fp16)

    def build_of(self, name: str) -> Build:
        """The build of that name, if the CPU can run it."""
        build = BUILDS[BUILD_NAMES[name]]
        if build.name not in self.builds:
            raise LayerscopeError(
                f"{self.name} has an Armv8.0 CPU, which cannot run {build.title}. Choose {' or '.join(self.builds)}."
            )
        return build


BUILT_IN_BOARDS = (
    Board("raspberry-pi-4", False, None, cpu="Cortex-A72", aliases=("pi4", "rpi4", "raspberry-pi-4b", "bcm2711")),
    Board("raspberry-pi-5", True, None, cpu="Cortex-A76", aliases=("pi5", "rpi5", "bcm2712")),
    Board("rk3588", True, "Mali-G610", cpu="Cortex-A76 and A55", aliases=("rk3588s",)),
    Board("rk3566", True, "Mali-G52", cpu="Cortex-A55"),
    Board("rk3399", False, "Mali-T860", cpu="Cortex-A72 and A53"),
    Board("imx8m-plus", False, None, cpu="Cortex-A53", aliases=("imx8mp", "i.mx8m-plus")),
    Board("graviton", True, None, cpu="Neoverse N1, V1 or V2", aliases=("graviton2", "graviton3", "graviton4")),
    Board("pixel-7", True, "Mali-G710", "armv8.2", "Cortex-X1, A78 and A55", ("tensor-g2",)),
    Board("dimensity-9300", True, "Mali-G720", "armv8.2", "Cortex-X4 and A720", ("vivo-x100",)),
)
