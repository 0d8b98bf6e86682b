"""How far a fix's values can be from the original's."""

import math
from dataclasses import dataclass

from layerscope_engine.tensors import F16, TensorInfo

_FLOAT32_ROUNDING = 1e-4
_FLOAT16_ROUNDING = 1e-2


@dataclass(frozen=True, slots=True)
class Deviation:
    """A layer's real output moves by at most `absolute`, plus `relative` times its largest magnitude."""

    absolute: float = 0.0
    relative: float = 0.0
    caveats: tuple[str, ...] = ()
    """What the bound assumes, or why there is none."""

    @property
    def is_bounded(self) -> bool:
        return math.isfinite(self.absolute)

    @property
    def changes_values(self) -> bool:
        """Whether it is more than Float32's rounding."""
        return bool(self.absolute) or self.relative > _FLOAT32_ROUNDING

    def __or__(self, other: "Deviation") -> "Deviation":
        """The worse of the two."""
        caveats = tuple(dict.fromkeys(self.caveats + other.caveats))
        return Deviation(max(self.absolute, other.absolute), max(self.relative, other.relative), caveats)

    def __add__(self, other: "Deviation") -> "Deviation":
        """One after the other. The relative bounds are wide enough for a chain."""
        worse = self | other
        return Deviation(self.absolute + other.absolute, worse.relative, worse.caveats)

    def __str__(self) -> str:
        if not self.is_bounded:
            bound = "Values change, by an amount that depends on the data."
        elif self.changes_values:
            parts = [f"{self.absolute:.3g}"] if self.absolute else []
            if self.relative:
                parts.append(f"{self.relative * 100:.3g}% of the largest value")
            bound = f"The layer's output changes by at most {' plus '.join(parts)}."
        else:
            bound = "Values stay the same" + (", but for Float32's rounding." if self.relative else ".")
        return " ".join([bound, *self.caveats])


EXACT = Deviation()


def unbounded(why: str) -> Deviation:
    return Deviation(math.inf, caveats=(why,))


def provided(caveat: str) -> Deviation:
    return Deviation(caveats=(caveat,))


STORED_VALUES = provided("The stored values are meant: the neighbours read them with the new quantisation.")


def rounding(*results: TensorInfo) -> Deviation:
    """What computing these tensors in another order can change: one step, or a float's last digits."""
    worst = EXACT
    for info in results:
        if info.dtype.is_quantised:
            worst |= Deviation(abs(info.scale))
        elif info.dtype.is_float:
            worst |= Deviation(relative=_FLOAT16_ROUNDING if info.dtype is F16 else _FLOAT32_ROUNDING)
    return worst
