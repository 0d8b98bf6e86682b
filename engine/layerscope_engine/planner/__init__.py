"""What Optimize() and LoadNetwork() do: rewrites, backend assignment, fusion, copies."""

from .optimise import DEFAULT_BACKENDS, HOSTS, plan
from .problems import Place, Problem, Reason, Severity
from .record import PLUMBING, Connection, Copy, Partition, PlannedLayer, PlanRecord, Share

__all__ = [
    "DEFAULT_BACKENDS", "HOSTS", "PLUMBING", "Connection", "Copy", "Partition", "Place", "PlanRecord", "PlannedLayer",
    "Problem", "Reason", "Severity", "Share", "plan",
]  # fmt: skip
