"""The terms in which support is judged: rules, verdicts, targets, backends, routes, and a plan's options and record."""

from .backend import Backend, Substitution
from .boards import Board
from .options import DEFAULT_BACKENDS, FLAGS, PlanOptions
from .problems import Place, Problem, Reason, Severity
from .record import PLUMBING, Connection, Copy, Outcome, Partition, PlannedLayer, PlanRecord, Share
from .registry import BUILT_IN, backend_names, backend_of, backends_of, register_backend, unregister_backend
from .routes import Gate, Network, Objection, Route, route_names, route_of, routes_of
from .rules import RULES, Effect, Finding, Rule, Tag
from .targets import BOARDS, DEFAULT_TARGET, TARGETS, Target, register_board, target_names, target_of, unregister_board
from .verdict import Status, Verdict, support

__all__ = [
    "BOARDS",
    "BUILT_IN",
    "DEFAULT_BACKENDS",
    "DEFAULT_TARGET",
    "FLAGS",
    "PLUMBING",
    "RULES",
    "TARGETS",
    "Backend",
    "Board",
    "Connection",
    "Copy",
    "Effect",
    "Finding",
    "Gate",
    "Network",
    "Objection",
    "Outcome",
    "Partition",
    "Place",
    "PlanOptions",
    "PlanRecord",
    "PlannedLayer",
    "Problem",
    "Reason",
    "Route",
    "Rule",
    "Severity",
    "Share",
    "Status",
    "Substitution",
    "Tag",
    "Target",
    "Verdict",
    "backend_names",
    "backend_of",
    "backends_of",
    "register_backend",
    "register_board",
    "route_names",
    "route_of",
    "routes_of",
    "support",
    "target_names",
    "target_of",
    "unregister_backend",
    "unregister_board",
]  # fmt: skip
