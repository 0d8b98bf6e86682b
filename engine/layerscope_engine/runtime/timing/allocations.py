"""Counts the memory of the tensors that torch's functions make.

torch's own profiler could tell that too, but a process has only one, and the user may be running it.
"""

import weakref
from collections.abc import Callable, Iterable
from typing import Any

from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves


class AllocationCounter(TorchFunctionMode):
    """Sees the calls that its own thread makes inside `with counter:`. Tensors count until they are freed."""

    def __init__(self) -> None:
        super().__init__()
        self.in_use = self.peak = 0
        self._counted: set[int] = set()

    def __torch_function__(
        self, func: Callable[..., Any], types: object, args: Iterable[Any] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        made = func(*args, **(kwargs or {}))
        self.count(made, (args, kwargs))
        return made

    def count(self, made: object, given: object) -> None:
        """Counts the tensors that a call made, except views of those that it was given and those counted already."""
        known = set(_storages(given))
        for address, storage in _storages(made).items():
            if address not in known and address not in self._counted:
                self._counted.add(address)
                self.in_use += storage.nbytes()
                weakref.finalize(storage, self._free, address, storage.nbytes())
        self.peak = max(self.peak, self.in_use)

    def _free(self, address: int, size: int) -> None:
        self._counted.discard(address)
        self.in_use -= size


def _storages(tree: object) -> dict[int, Any]:
    """By address. oneDNN's packed weights have none."""
    tensors = (leaf for leaf in tree_leaves(tree) if isinstance(leaf, Tensor) and not leaf.is_mkldnn)
    return {(storage := tensor.untyped_storage()).data_ptr(): storage for tensor in tensors}
