"""Loading of the family modules that fill a package's table of rules or kernels."""

import importlib
import pkgutil


def import_families(package: str) -> None:
    """Imports every module of a package, so that a new family needs no wiring."""
    for module in pkgutil.iter_modules(importlib.import_module(package).__path__):
        importlib.import_module(f"{package}.{module.name}")
