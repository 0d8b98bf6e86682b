"""What Optimize() and LoadNetwork() do: rewrites, backend assignment, fusion, copies."""

from .optimise import plan

__all__ = ["plan"]
