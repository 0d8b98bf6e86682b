"""Arm NN's helpers for a backend's capabilities."""

import warnings
from collections.abc import Mapping
from typing import NamedTuple

from layerscope_engine.base.errors import LayerscopeError
from layerscope_engine.support import DEFAULT_TARGET, Backend, Target, target_of

from .handle import registered

Capabilities = Backend | str | Mapping[str, object]


class BackendOption(NamedTuple):
    name: str
    value: object

    def GetName(self) -> str:
        return self.name

    def GetValue(self) -> object:
        return self.value


def GetCapabilities(backend: Backend | str, *, target: Target | str = DEFAULT_TARGET) -> dict[str, object]:
    """Returns every capability that a backend lists, with its value. An unregistered backend has none.

    Args:
        backend: A backend, or its name.
        target: The board or build, such as "raspberry-pi-5" or "armv8.0".
    """
    found = registered(backend)
    return dict(found.capabilities_on(target_of(target))) if found else {}


def GetCapability(
    name: str, backend_or_capabilities: Capabilities, *, target: Target | str = DEFAULT_TARGET
) -> BackendOption | None:
    """Returns a capability with its value, or None where it is not listed.

    Args:
        name: The capability's name.
        backend_or_capabilities: A backend, its name, or what `GetCapabilities` gives.
        target: The board or build, such as "raspberry-pi-5" or "armv8.0".
    """
    given = backend_or_capabilities
    listed = given if isinstance(given, Mapping) else GetCapabilities(given, target=target)
    return BackendOption(name, listed[name]) if name in listed else None


def HasMatchingCapability(
    option: tuple[str, object], backend_or_capabilities: Capabilities, *, target: Target | str = DEFAULT_TARGET
) -> bool:
    """Says whether a capability is listed with this value, in this type.

    Args:
        option: The capability's name and value.
        backend_or_capabilities: A backend, its name, or what `GetCapabilities` gives.
        target: The board or build, such as "raspberry-pi-5" or "armv8.0".
    """
    if isinstance(option, str):
        raise LayerscopeError(f"Expected a name and a value, such as BackendOption({option!r}, True).", "option")
    name, value = option
    found = GetCapability(name, backend_or_capabilities, target=target)
    return found is not None and type(found.value) is type(value) and found.value == value


def HasCapability(
    name: str | tuple[str, object], backend_or_capabilities: Capabilities, *, target: Target | str = DEFAULT_TARGET
) -> bool:
    """Says whether a capability is listed. As in Arm NN, that is so even where its value is false.

    Args:
        name: The capability's name, or its name and value.
        backend_or_capabilities: A backend, its name, or what `GetCapabilities` gives.
        target: The board or build, such as "raspberry-pi-5" or "armv8.0".
    """
    if isinstance(name, str):
        return GetCapability(name, backend_or_capabilities, target=target) is not None
    message = "HasCapability with an option is deprecated: use HasMatchingCapability instead."
    warnings.warn(message, DeprecationWarning, stacklevel=2)
    return HasMatchingCapability(name, backend_or_capabilities, target=target)


def GetNumberOfCacheFiles(backend: Backend | str) -> int:
    """Returns how many cache files a backend uses.

    Args:
        backend: A backend, or its name.
    """
    found = registered(backend)
    return found.cache_files if found else 0
