"""The table of handlers. A handler has the signature of its ATen operator; a parameter `call` gets the Call."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

import torch
from torch import Tensor, fx

from layerscope_engine.graph.ops import ArrayBuilder, Inexpressible, Value
from layerscope_engine.tensors import BF16, BOOL, F16, F32, QS8, QSYMM16, QU8, S32, S64, DataType, Shape

F = TypeVar("F", bound=Callable[..., Any])

NO_LAYER = "No layer takes these arguments."

_DATA_TYPES = {
    torch.float16: F16, torch.bfloat16: BF16, torch.uint8: QU8, torch.int8: QS8, torch.int16: QSYMM16,
    torch.uint16: S32, torch.int32: S32, torch.uint32: S64, torch.int64: S64, torch.uint64: S64, torch.bool: BOOL,
}  # fmt: skip


def data_type(dtype: torch.dtype) -> DataType:
    """Returns the DataType that holds a torch type. A float that Arm NN lacks is Float32."""
    return _DATA_TYPES.get(dtype, F32)


def name_of(given: object) -> str:
    """Returns a node's or an operator's name: `add` for aten.add.Tensor. Outside ATen, the library comes first."""
    target = given.target if isinstance(given, fx.Node) else given
    if isinstance(target, torch._ops.OpOverload):
        return str(target).rpartition(".")[0].removeprefix("aten.")
    return str(getattr(target, "__name__", ""))


class Context(Protocol):
    """What a handler may ask of the lowering that calls it."""

    graph: ArrayBuilder
    origins: dict[fx.Node, tuple[str, int, str]]

    def resolved(self, arguments: Any) -> Any: ...


@dataclass(frozen=True, slots=True)
class Call:
    """One call of an operator in the exported graph."""

    lowering: Context
    node: fx.Node

    @property
    def graph(self) -> ArrayBuilder:
        return self.lowering.graph

    @property
    def name(self) -> str:
        return name_of(self.node)

    @property
    def result(self) -> Tensor:
        """The first result as it was traced: a shape and a type, without values."""
        traced = self.node.meta["val"]
        first: Tensor = traced if isinstance(traced, Tensor) else traced[0]
        return first

    @property
    def shape(self) -> Shape:
        return tuple(self.result.shape)

    @property
    def dtype(self) -> DataType:
        return data_type(self.result.dtype)

    def traced(self, position: int) -> Any:
        """Returns an argument as it was traced."""
        return fx.map_arg(self.node.args[position], lambda node: node.meta["val"])


HANDLERS: dict[str, Callable[[Call], list[Value]]] = {}


def handles(*names: str) -> Callable[[F], F]:
    """Registers a handler for the operators of these names."""

    def add(function: F) -> F:
        signature = inspect.signature(function)

        def handler(call: Call) -> list[Value]:
            args, kwargs = call.lowering.resolved((call.node.args, call.node.kwargs))
            context = {"call": call} if "call" in signature.parameters else {}
            try:
                bound = signature.bind(*args, **kwargs, **context)
            except TypeError:  # Another overload of the operator.
                raise Inexpressible(NO_LAYER) from None
            made = function(*bound.args, **bound.kwargs)
            return [made] if isinstance(made, Value) else list(made)

        HANDLERS.update(dict.fromkeys(names, handler))
        return function

    return add
