"""The terms in which support is judged: rules, verdicts, targets, backends, routes, and a plan's options and record."""

from .backend import Backend, Substitution
from .options import DEFAULT_BACKENDS, FLAGS, PlanOptions
from .problems import Place, Problem, Reason, Severity
from .record import PLUMBING, Connection, Copy, Outcome, Partition, PlannedLayer, PlanRecord, Share
from .registry import BUILT_IN, backend_names, backend_of, backends_of, register_backend, unregister_backend
from .routes import Gate, Network, Objection, Route, route_names, route_of, routes_of
from .rules import RULES, Effect, Finding, Rule, Tag
from .targets import DEFAULT_TARGET, TARGETS, Target, target_of
from .verdict import Status, Verdict, support

__all__ = [
    "BUILT_IN", "DEFAULT_BACKENDS", "DEFAULT_TARGET", "FLAGS", "PLUMBING", "RULES", "TARGETS", "Backend", "Connection",
    "Copy", "Effect", "Finding", "Gate", "Network", "Objection", "Outcome", "Partition", "Place", "PlanOptions",
    "PlanRecord", "PlannedLayer", "Problem", "Reason", "Route", "Rule", "Severity", "Share", "Status",
    "Substitution", "Tag", "Target",
    "Verdict", "backend_names", "backend_of", "backends_of", "register_backend", "route_names", "route_of", "routes_of",
    "support", "target_of", "unregister_backend",
]  # fmt: skip
