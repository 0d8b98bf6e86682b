"""What Optimize() and LoadNetwork() do: rewrites, backend assignment, fusion, copies."""

from .optimise import HOSTS, plan
from .options import DEFAULT_BACKENDS, FLAGS, PlanOptions
from .problems import Place, Problem, Reason, Severity
from .record import PLUMBING, Connection, Copy, Outcome, Partition, PlannedLayer, PlanRecord, Share

__all__ = [
    "DEFAULT_BACKENDS", "FLAGS", "HOSTS", "PLUMBING", "Connection", "Copy", "Outcome", "Partition", "Place",
    "PlanOptions", "PlanRecord", "PlannedLayer", "Problem", "Reason", "Severity", "Share", "plan",
]  # fmt: skip
