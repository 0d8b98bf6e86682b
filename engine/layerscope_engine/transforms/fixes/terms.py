"""Formulas for rewrites: arithmetic on a Term adds the layers that compute it."""

from dataclasses import dataclass

from layerscope_engine import layers

from .wiring import Wiring


@dataclass(frozen=True, slots=True)
class Term:
    """A float value of a chain that is being built. A number beside it becomes the second operand, as a constant."""

    wiring: Wiring
    value: str

    @classmethod
    def of(cls, wiring: Wiring, value: str) -> "Term":
        """The real numbers that a value stands for."""
        return cls(wiring, wiring.real(value))

    def _binary(self, operation: str, other: "Term | float") -> "Term":
        second = other.value if isinstance(other, Term) else other
        return Term(self.wiring, self.wiring.binary(operation, self.value, second))

    def __add__(self, other: "Term | float") -> "Term":
        return self._binary("Add", other)

    def __sub__(self, other: "Term | float") -> "Term":
        return self._binary("Sub", other)

    def __mul__(self, other: "Term | float") -> "Term":
        return self._binary("Mul", other)

    def __truediv__(self, other: "Term | float") -> "Term":
        return self._binary("Div", other)

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> "Term":
        return self.apply("Neg")

    def at_most(self, limit: float) -> "Term":
        return self._binary("Minimum", limit)

    def at_least(self, limit: float) -> "Term":
        return self._binary("Maximum", limit)

    def apply(self, operation: str) -> "Term":
        """One of ElementwiseUnary's operations, such as "Sqrt"."""
        return self.through(layers.ElementwiseUnary, operation=operation)

    def floor(self) -> "Term":
        return self.through(layers.Floor)

    def tanh(self) -> "Term":
        return self.through(layers.Activation, function="TanH", a=1, b=1)

    def through(self, kind: type[layers.Layer], **fields: object) -> "Term":
        """The output of a layer of that type, with these descriptor fields."""
        (made,) = self.wiring.add_all(kind, {"input": self.value}, **fields)
        return Term(self.wiring, made)
