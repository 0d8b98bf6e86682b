"""The table of handlers. A handler's signature is its operator's schema: inputs by position, attributes by name.

What one opset gives as an attribute and another as an input is one parameter. A parameter `op` gets the Operator.
"""

import inspect
from collections.abc import Callable, MutableMapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

import numpy as np
from onnx import AttributeProto, GraphProto, NodeProto

from layerscope_engine.graph.ops import ArrayBuilder, Inexpressible, Value

from ..document import reads
from ..inputs import Inputs

Held = Value | list[Value] | None
"""A tensor, a sequence of tensors, or an input that is left out."""
Ints = Value | Sequence[int] | None
Number = Value | float | None
F = TypeVar("F", bound=Callable[..., Any])

MICROSOFT = "com.microsoft"


class Context(Protocol):
    """What a handler may ask of the lowering that calls it."""

    graph: ArrayBuilder
    inputs: Inputs
    opsets: dict[str, int]
    types: dict[str, str]

    def typed(self, value: Value, kind: str) -> Value: ...

    def attribute(self, attribute: AttributeProto) -> Any: ...

    def subgraph(
        self, body: GraphProto, around: MutableMapping[str, Held], arguments: Sequence[Held] = ()
    ) -> list[Held]: ...


class Misfit(ValueError):
    """An operator's inputs and attributes do not bind to its handler's parameters."""


@dataclass(frozen=True, slots=True)
class Operator:
    """A node of the file, with the values that are in its scope."""

    lowering: Context
    node: NodeProto
    scope: MutableMapping[str, Held]
    wanted: int
    """How many outputs there are up to the last one that is read."""

    @property
    def graph(self) -> ArrayBuilder:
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
    """A function that lowers an operator, called with the operator's inputs and attributes."""

    def __init__(self, function: Callable[..., Any], *, takes_any: bool) -> None:
        self.function, self.takes_any = function, takes_any
        self.signature = inspect.signature(function)
        self.parameters = self.signature.parameters
        self.is_open = any(parameter.kind is parameter.VAR_KEYWORD for parameter in self.parameters.values())

    def __call__(self, op: Operator) -> list[Held]:
        named = {given.name: op.lowering.attribute(given) for given in op.node.attribute}
        named.pop("consumed_inputs", None)
        if not self.is_open and (unknown := [name for name in named if name not in self.parameters]):
            raise Inexpressible(f"No layer has its attribute {unknown[0]}.")
        inputs, context = op.inputs, {"op": op} if "op" in self.parameters else {}
        try:
            bound = self.signature.bind(*inputs, **named, **context)
        except TypeError as error:
            raise Misfit(error) from None
        made = self.function(*bound.args, **bound.kwargs)
        return [made] if isinstance(made, Value) else list(made)


HANDLERS: dict[tuple[str, str], Handler] = {}


def handles(*kinds: str, domain: str = "", takes_any: bool = False) -> Callable[[F], F]:
    """Registers a handler. With `takes_any`, it also gets tensors of foreign types and of unknown shapes."""

    def add(function: F) -> F:
        HANDLERS.update({(domain, kind): Handler(function, takes_any=takes_any) for kind in kinds})
        return function

    return add


def numbers(given: Value | Sequence[float] | float | None) -> list[Any]:
    """Returns the values of an attribute or of a constant input, flat."""
    if given is None:
        return []
    flat: list[Any] = np.ravel(given.read() if isinstance(given, Value) else given).tolist()
    return flat


def ints(given: Ints | int) -> list[int]:
    return [int(item) for item in numbers(given)]


def number(given: Number, default: float = 0) -> Any:
    (only,) = numbers(given) or [default]
    return only
