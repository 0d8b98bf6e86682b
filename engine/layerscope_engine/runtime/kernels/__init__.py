"""The plain kernels, by family: dequantise, compute in float, requantise."""

from layerscope_engine.base.discovery import import_families

from .registry import Kernel, bound_kernel

__all__ = ["Kernel", "bound_kernel"]

import_families(__name__)
