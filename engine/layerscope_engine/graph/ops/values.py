"""A Model under construction, and its values. What only constants feed is folded, within limits."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from layerscope_engine.base.errors import LayerscopeError, ShapeError
from layerscope_engine.layers import Layer
from layerscope_engine.tensors import DataType, Shape, TensorInfo, shape_text
from layerscope_engine.tensors.quantisation import Array
from layerscope_engine.tensors.values import MAX_ELEMENTS

from ..builder import ModelBuilder
from ..constants import InMemory, Weights
from ..derived import Derived
from ..node import Operation

Fold = Callable[..., Any]
"""An operation in numpy. It must pickle."""

MAX_FOLDED = 1 << 24
"""The most elements of a folded constant that is larger than its sources."""
MAX_PARAMETERS = 1 << 16
"""The most elements of a constant that is read as a shape, as axes or the like."""
_FOLDED_AT_ONCE = 4096
_MAX_DEFERRED_STEPS = 64

MISFITS = (ValueError, LookupError, ArithmeticError)
"""What Python and numpy raise where the sizes, axes and counts that an operator is given do not fit together."""


class Inexpressible(LayerscopeError):
    """A valid operator in a form that no layers express. The message says why, unless its kind is the reason."""


@dataclass(frozen=True, slots=True)
class Value:
    """A tensor of a Model under construction. `+`, `-`, `*` and `/` add the layers that compute them.

    A number takes the value's type. In a sum or a product it is the layer's second input, on whichever side it is
    written. A factor of 1 adds no layer.
    """

    graph: "ValueBuilder"
    name: str

    __array_ufunc__ = None  # A numpy number on the left then defers to the operators below.

    def __add__(self, other: "Value | float") -> "Value":
        return self.graph.arithmetic("Add", self, other)

    def __sub__(self, other: "Value | float") -> "Value":
        return self.graph.arithmetic("Sub", self, other)

    def __mul__(self, other: "Value | float") -> "Value":
        return self if other == 1 else self.graph.arithmetic("Mul", self, other)

    def __truediv__(self, other: "Value | float") -> "Value":
        return self.graph.arithmetic("Div", self, other)

    def __radd__(self, other: float) -> "Value":
        return self + other

    def __rsub__(self, other: float) -> "Value":
        return self.like(other) - self

    def __rmul__(self, other: float) -> "Value":
        return self * other

    def __rtruediv__(self, other: float) -> "Value":
        return self.like(other) / self

    @property
    def info(self) -> TensorInfo:
        return self.graph.tensors[self.name]

    @property
    def shape(self) -> Shape:
        return self.info.shape

    @property
    def rank(self) -> int:
        return self.info.rank

    @property
    def size(self) -> int:
        return self.info.size

    @property
    def dtype(self) -> DataType:
        return self.info.dtype

    @property
    def is_constant(self) -> bool:
        return self.name in self.graph.constants

    def read(self) -> Array:
        """Returns the values of a small constant."""
        if not self.is_constant or self.size > MAX_PARAMETERS:
            raise Inexpressible("One of its parameters is only known when it runs.")
        return self.graph.constants[self.name].read()

    def like(self, values: "Value | ArrayLike") -> "Value":
        """Returns numbers as a constant of this value's type. A Value stays as it is."""
        return values if isinstance(values, Value) else self.graph.array(values, self.dtype)


def checked_size(info: TensorInfo) -> TensorInfo:
    """Returns the tensor, unless it is too large to exist."""
    if info.size > MAX_ELEMENTS or max(info.shape, default=0) >= 1 << 31:
        raise ShapeError(f"A tensor of {shape_text(info.shape)} is impossibly large.")
    return info


class ValueBuilder(ModelBuilder, ABC):
    """What operations make Values with: constants, layers and StandIns."""

    def __init__(self) -> None:
        super().__init__()
        self.grids: dict[str, TensorInfo] = {}
        """For a float constant that the source stores quantised: that quantisation."""
        self.obstacles: dict[int | None, str] = {}
        """Why an operator became a StandIn, where its kind is not the reason."""

    @abstractmethod
    def arithmetic(self, operation: str, x: Value, y: Value | float) -> Value:
        """Adds the ElementwiseBinary of that name, with the casts and reshapes that it needs."""

    def value(self, name: str, info: TensorInfo) -> str:
        return super().value(name, checked_size(info))

    def array(self, values: ArrayLike, dtype: DataType) -> Value:
        with np.errstate(all="ignore"):
            stored = np.asarray(values).astype(dtype.storage)
        return self.weights(f"{self._origin[0]}:constant", TensorInfo(stored.shape, dtype), InMemory(stored))

    def weights(self, name: str, info: TensorInfo, values: Weights) -> Value:
        return Value(self, self.constant(name, info, values))

    def folded(self, fold: Fold | None, sources: Sequence[Value], info: TensorInfo) -> Value | None:
        """Returns the result as a constant, if it can be one. Large ones are only worked out when they are read."""
        if not checked_size(info).size:
            return self.array(np.zeros(info.shape), info.dtype)
        if fold is None or not all(source.is_constant for source in sources):
            return None
        if info.size > max(MAX_FOLDED, sum(source.size for source in sources)):
            return None
        held = tuple(self.constants[source.name] for source in sources)
        derived = Derived(fold, held, info)
        name = f"{self._origin[0]}:constant"
        if info.size <= _FOLDED_AT_ONCE and all(isinstance(weights, InMemory) for weights in held):
            return self.weights(name, info, InMemory(derived.read()))
        return self.weights(name, info, derived) if derived.steps <= _MAX_DEFERRED_STEPS else None

    def layer(
        self, kind: type[Layer], *sources: Value | Sequence[Value] | None, fold: Fold | None = None, **rest: Any
    ) -> Value:
        """Adds a layer with one output, from its sources in declared order. `rest` is as for the layer type."""
        flat = [value for given in sources for value in ([given] if isinstance(given, Value) else given or ())]
        infos = [s.info if isinstance(s, Value) else None if s is None else [v.info for v in s] for s in sources]
        layer = kind(*infos, **rest)
        return self.folded(fold, flat, layer.results[0]) or self.placed(layer, flat)[0]

    def placed(self, layer: Layer, sources: Sequence[Value]) -> list[Value]:
        names = [f"{self._origin[0]}:{layer.kind}"] * len(layer.results)
        return [Value(self, name) for name in self.node(layer, [source.name for source in sources], names)]

    def opaque(
        self, sources: Sequence[Value], results: Sequence[TensorInfo], operation: Operation | None = None, why: str = ""
    ) -> list[Value]:
        """Adds a StandIn. Without an `operation`, the engine has no kernel for it."""
        if why:
            self.obstacles[self._origin[1]] = why
        names = [f"{self._origin[0]}:StandIn"] * len(results)
        return [Value(self, name) for name in self.stand_in([s.name for s in sources], results, names, operation)]

    def kernel(
        self, name: str, sources: Sequence[Value], result: TensorInfo, fold: Fold | None = None, **options: Any
    ) -> Value:
        """Adds a StandIn with one output, that the engine's kernel of this name computes."""
        result = result.replace(constant=False)
        return self.folded(fold, sources, result) or self.opaque(sources, [result], Operation(name, options))[0]
