"""The table of handlers. A handler's signature is its operator's schema: inputs by position, attributes by name.

What one opset gives as an attribute and another as an input is one parameter. A parameter `op` gets the Operator.
"""

import inspect
from collections.abc import Callable, MutableMapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
from onnx import NodeProto

from layerscope_engine.graph.ops import Graph, Inexpressible, Value

from ..document import reads

if TYPE_CHECKING:
    from ..lowering import Lowering

Held = Value | list[Value] | None
"""A tensor, a sequence of tensors, or an input that is left out."""
Ints = Value | Sequence[int] | None
Number = Value | float | None
F = TypeVar("F", bound=Callable[..., Any])

MICROSOFT = "com.microsoft"


@dataclass(frozen=True, slots=True)
class Operator:
    lowering: "Lowering"
    node: NodeProto
    scope: MutableMapping[str, Held]
    wanted: int
    """How many outputs there are up to the last one that is read."""

    @property
    def graph(self) -> Graph:
        return self.lowering.graph

    @property
    def opset(self) -> int:
        return self.lowering.opsets[""]

    @property
    def inputs(self) -> list[Held]:
        return [self.scope[name] if name else None for name in self.node.input]

    @property
    def operands(self) -> list[Value]:
        """Every tensor that it reads."""
        held = [self.scope[name] for name in reads(self.node)]
        return [value for given in held for value in ([given] if isinstance(given, Value) else given or ())]


class Handler:
    def __init__(self, function: Callable[..., Any], *, takes_any: bool) -> None:
        self.function, self.takes_any = function, takes_any
        self.parameters = inspect.signature(function).parameters
        self.is_open = any(parameter.kind is parameter.VAR_KEYWORD for parameter in self.parameters.values())

    def __call__(self, op: Operator) -> list[Held]:
        named = {given.name: op.lowering.attribute(given) for given in op.node.attribute}
        named.pop("consumed_inputs", None)
        if not self.is_open and (unknown := [name for name in named if name not in self.parameters]):
            raise Inexpressible(f"No layer has its attribute {unknown[0]}.")
        made = self.function(*op.inputs, **named, **({"op": op} if "op" in self.parameters else {}))
        return [made] if isinstance(made, Value) else list(made)


HANDLERS: dict[tuple[str, str], Handler] = {}


def handles(*kinds: str, domain: str = "", takes_any: bool = False) -> Callable[[F], F]:
    """With `takes_any`, the handler also gets tensors of foreign types and of unknown shapes."""

    def add(function: F) -> F:
        HANDLERS.update({(domain, kind): Handler(function, takes_any=takes_any) for kind in kinds})
        return function

    return add


def numbers(given: Value | Sequence[float] | float | None) -> list[Any]:
    """The values of an attribute or of a constant input, flat."""
    if given is None:
        return []
    flat: list[Any] = np.ravel(given.read() if isinstance(given, Value) else given).tolist()
    return flat


def ints(given: Ints | int) -> list[int]:
    return [int(item) for item in numbers(given)]


def number(given: Number, default: float = 0) -> Any:
    (only,) = numbers(given) or [default]
    return only
