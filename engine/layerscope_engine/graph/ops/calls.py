"""What stands in the recorded arguments of a torch operator, so that they pickle."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Operand:
    """One of the StandIn's inputs."""

    position: int


@dataclass(frozen=True, slots=True)
class TorchName:
    """An attribute of the torch module, such as a data type."""

    name: str
