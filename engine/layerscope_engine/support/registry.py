"""The backends that every matrix, plan and widget shows."""

import functools
import warnings
from collections.abc import Callable, Iterable, Mapping
from typing import TypeVar

from layerscope_engine.base.errors import LayerscopeError, Vocabulary, brief
from layerscope_engine.layers import layer_type

from .backend import Backend

ENTRY_POINT_GROUP = "layerscope.backends"
BUILT_IN = ("CpuRef", "CpuAcc", "GpuAcc")

B = TypeVar("B", bound=Backend | type[Backend])
_BACKENDS: dict[str, Backend] = {}

OBSERVERS: list[Callable[[], object]] = []
"""Each is called after a backend has been added or removed."""


def _notify() -> None:
    for observer in tuple(OBSERVERS):
        observer()


def register_backend(backend: B) -> B:
    """Adds a backend, or its class, so it also serves as a decorator. It replaces a user's backend of that name."""
    made = backend() if isinstance(backend, type) else backend
    if not isinstance(made, Backend):
        raise LayerscopeError(f"A backend must derive from ILayerSupport; {brief(backend)} does not.")
    name = getattr(made, "name", None)
    if not isinstance(name, str) or not name.strip():
        raise LayerscopeError(f"{type(made).__name__} needs a name: set the class attribute `name`.")
    if "," in name:
        raise LayerscopeError(f"The name {name!r} cannot hold a comma, which separates backends in a list.")
    for table in ("capabilities", "kernels"):
        if not isinstance(given := getattr(made, table), Mapping):
            raise LayerscopeError(f"Expected a dictionary, not {brief(given)}.", f"{name}.{table}")
    for kind in made.kernels:
        layer_type(kind)
    taken = Vocabulary("backend", _BACKENDS).get(name)
    if taken and taken.is_built_in:
        raise LayerscopeError(f"The name {name!r} belongs to a built-in backend: choose another.")
    if taken:
        del _BACKENDS[taken.name]
    _BACKENDS[name] = made
    _notify()
    return backend


def unregister_backend(name: str) -> None:
    """Removes a user's backend, given by its name in any letter case."""
    backend = backend_of(name)
    if backend.is_built_in:
        raise LayerscopeError(f"{backend.name} is built in and cannot be removed.")
    del _BACKENDS[backend.name]
    _notify()


@functools.cache
def _load_entry_points() -> None:
    from importlib.metadata import entry_points

    for entry in entry_points(group=ENTRY_POINT_GROUP):
        try:
            register_backend(entry.load())
        except Exception as error:  # Another package's fault must not take the built-in backends with it.
            warnings.warn(f"The backend {entry.name!r} ({entry.value}) did not load: {error}", stacklevel=2)


def backend_names() -> tuple[str, ...]:
    """The built-in backends, then the user's."""
    _load_entry_points()
    return tuple(_BACKENDS)


def backend_of(backend: Backend | str) -> Backend:
    """The backend of that name, in any letter case."""
    if isinstance(backend, Backend):
        return backend
    if isinstance(backend, str) and backend in _BACKENDS:
        return _BACKENDS[backend]
    _load_entry_points()
    return Vocabulary("backend", _BACKENDS)[backend]


def backends_of(backends: Iterable[Backend | str] | Backend | str | None) -> tuple[Backend, ...]:
    """Backends in the order given, from a list or from text such as "CpuAcc, CpuRef". None gives all."""
    if isinstance(backends, str):
        backends = [name for name in backends.split(",") if name.strip()]
    named = backend_names() if backends is None else backends if isinstance(backends, Iterable) else [backends]
    found = tuple(dict.fromkeys(map(backend_of, named)))
    if not found:
        raise LayerscopeError("Name at least one backend.")
    return found
