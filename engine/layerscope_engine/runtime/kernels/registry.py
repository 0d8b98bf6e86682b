"""The table of plain kernels. A kernel takes and gives torch tensors in stored types, on any device."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from torch import Tensor

from layerscope_engine.graph import Node
from layerscope_engine.layers import Layer

Kernel = Callable[..., Tensor | Sequence[Tensor]]
K = TypeVar("K", bound=Callable[..., Any])

LAYER_KERNELS: dict[type[Layer], Kernel] = {}
OPERATION_KERNELS: dict[str, Kernel] = {}


def kernel(*kinds: type[Layer]) -> Callable[[K], K]:
    """Registers `function(layer, *sources)`, whose sources are as in `layer.sources`."""

    def add(function: K) -> K:
        LAYER_KERNELS.update(dict.fromkeys(kinds, function))
        return function

    return add


def operation(name: str) -> Callable[[K], K]:
    """Registers `function(stand_in, *sources, **options)` for StandIns whose node has an Operation of that name."""

    def add(function: K) -> K:
        OPERATION_KERNELS[name] = function
        return function

    return add


def bound_kernel(node: Node) -> Kernel | None:
    """The node's plain kernel as a function of its inputs alone, or None where it has none."""
    if node.operation:
        found, options = OPERATION_KERNELS.get(node.operation.name), node.operation.options
    else:
        found, options = LAYER_KERNELS.get(type(node.layer)), {}
    return found and functools.partial(found, node.layer, **options)
