"""Targets, the registry and each backend's rules."""

from .backend import Backend
from .neon import CpuAcc
from .opencl import GpuAcc
from .reference import CpuRef
from .registry import BUILT_IN, backend_names, backend_of, backends_of, register_backend, unregister_backend
from .rules import RULES, Effect, Finding, Rule
from .targets import DEFAULT_TARGET, TARGETS, Target, target_of
from .verdict import Status, Verdict, support

for _backend in (CpuRef, CpuAcc, GpuAcc):
    register_backend(_backend)

__all__ = [
    "BUILT_IN", "DEFAULT_TARGET", "RULES", "TARGETS", "Backend", "Effect", "Finding", "Rule", "Status", "Target",
    "Verdict", "backend_names", "backend_of", "backends_of", "register_backend", "support", "target_of",
    "unregister_backend",
]  # fmt: skip
