"""The values of a model's constants."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol

if TYPE_CHECKING:
    from numpy.typing import NDArray


class Weights(Protocol):
    """A constant's values, read only when they are needed. It must pickle."""

    def read(self) -> "NDArray[Any]":
        """The values, in the tensor's shape and stored type."""
        ...


@dataclass(frozen=True, slots=True, eq=False)
class InMemory:
    """Weights that are already an array."""

    values: "NDArray[Any]"

    def read(self) -> "NDArray[Any]":
        return self.values
