"""What the planner returns: the optimised network, its problems, and where its work is done."""

from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

from ..backends import Target
from ..files import wrap
from ..frontends import ROUTES
from ..layers import ActivationDescriptor, Layer
from .problems import Problem, Reason, Severity, tally
from .wording import counted, listed, percent, size_text

PLAN_FORMAT_VERSION = 1
PLUMBING = frozenset({"Input", "Output", "Constant", "MemCopy"})
"""The layer types that do none of a model's work."""

MACS_THAT_MATTER, BYTES_THAT_MATTER = 0.01, 0.1
"""A rule of thumb: a fallback matters from this share of the MACs, or of the bytes with its copies."""


class Connection(NamedTuple):
    """An output of a layer, which is given by its position in the plan's `layers`."""

    layer: int
    slot: int


@dataclass(frozen=True, slots=True)
class PlannedLayer:
    """A layer of the optimised network."""

    layer: Layer
    name: str
    backend: str | None
    """A backend, the runtime that the route leaves the layer to, or None where nothing takes it."""
    inputs: tuple[Connection, ...]
    operator: int | None
    operator_type: str
    operators: tuple[int, ...]
    """`operator` and those that were fused or folded into this layer."""
    activation: ActivationDescriptor | None
    """The activation that the backend fused into it."""
    refusals: tuple[Reason, ...]
    """Why each backend that is preferred to its own refused it."""
    partition: int | None
    """Its position in the plan's `partitions`. None for inputs, outputs, constants and copies."""
    source_macs: int = 0
    """For a StandIn: the work of the operator that the front end refused, where the model knows it."""

    @property
    def kind(self) -> str:
        return self.layer.kind

    @property
    def macs(self) -> int:
        return self.layer.macs or self.source_macs

    @property
    def nbytes(self) -> int:
        return self.layer.nbytes

    def to_dict(self) -> dict[str, Any]:
        return {
            "layer": self.kind,
            "backend": self.backend,
            "operator": self.operator,
            "operator_type": self.operator_type,
            "name": self.name,
            "operators": list(self.operators),
            "activation": self.activation and self.activation.function.value,
            "macs": self.macs,
            "bytes": self.nbytes,
            "partition": self.partition,
            "inputs": [list(connection) for connection in self.inputs],
        }


@dataclass(frozen=True, slots=True)
class Share:
    """The work on one backend. `macs` and `bytes` are fractions of the whole model's."""

    backend: str | None
    layers: int
    macs: float
    bytes: float


@dataclass(frozen=True, slots=True)
class Partition:
    """Layers that one backend runs without waiting for another."""

    backend: str | None
    layers: tuple[int, ...]


@dataclass(frozen=True, slots=True)
class Copy:
    """A tensor that moves between backends in every run, from the layer `source` to the layer `reader`."""

    source: int
    reader: int
    from_backend: str
    to_backend: str
    nbytes: int


@dataclass(frozen=True, repr=False)
class PlanRecord:
    name: str
    backends: tuple[str, ...]
    target: Target
    route: str
    reduce_fp32_to_fp16: bool
    infer_shapes: bool
    allow_expanded_dims: bool
    layers: tuple[PlannedLayer, ...]
    """In an order that can run. Where the model does not load: what the rest would become."""
    problems: tuple[Problem, ...]
    shares: tuple[Share, ...]
    partitions: tuple[Partition, ...]
    copies: tuple[Copy, ...]
    notes: tuple[str, ...] = ()

    @property
    def settings(self) -> dict[str, Any]:
        """The arguments with which `plan` judges another model in the same way."""
        names = ("backends", "target", "route", "reduce_fp32_to_fp16", "infer_shapes", "allow_expanded_dims")
        return {name: getattr(self, name) for name in names}

    def _having(self, severity: Severity) -> list[Problem]:
        return [problem for problem in self.problems if problem.severity is severity]

    @property
    def loads(self) -> bool:
        """Whether the front end, Optimize() and LoadNetwork() all succeed."""
        return not self._having(Severity.FAILS)

    @property
    def runs(self) -> bool:
        """Whether it loads, and a run succeeds too."""
        return self.loads and not self._having(Severity.FAILS_TO_RUN)

    @property
    def warnings(self) -> list[Problem]:
        """The problems that give wrong values."""
        return self._having(Severity.WARNS)

    @property
    def fallback(self) -> Share:
        """All the work that is not on the first backend."""
        rest = [share for share in self.shares if share.backend != self.backends[0]]
        return Share(None, sum(s.layers for s in rest), sum(s.macs for s in rest), sum(s.bytes for s in rest))

    @property
    def accelerated(self) -> bool:
        """Whether it runs, with nothing falling back."""
        return self.runs and not self.fallback.layers

    @property
    def copied_bytes(self) -> int:
        return sum(copy.nbytes for copy in self.copies)

    @property
    def fallback_matters(self) -> bool:
        fallback, total = self.fallback, sum(layer.nbytes for layer in self.layers if layer.kind not in PLUMBING)
        moved = fallback.bytes + self.copied_bytes / max(total, 1)
        return bool(fallback.layers) and (fallback.macs >= MACS_THAT_MATTER or moved >= BYTES_THAT_MATTER)

    @property
    def headline(self) -> str:
        """The verdict in one sentence."""
        warned = len(self.warnings) if self.runs else 0
        values = f"; its values may be wrong ({counted(warned, 'warning')})" if warned else ""
        return f"Through {ROUTES[self.route]} on {self.target.name}, {self.name} {self._verdict()}{values}."

    def _verdict(self) -> str:
        if not self.loads:
            return f"does not load: {tally(self._having(Severity.FAILS))}"
        if not self.runs:
            return "loads, but its first run fails"
        first, fallback = self.backends[0], self.fallback
        if not fallback.layers:
            return f"loads and runs wholly on {first}" + ", the slow reference backend" * (first == "CpuRef")
        others = listed([share.backend for share in self.shares if share.backend != first])
        cost = f"{percent(fallback.macs)} of the MACs, {percent(fallback.bytes)} of the bytes"
        if self.copies:
            cost += f" and {counted(len(self.copies), 'copy', 'copies')} ({size_text(self.copied_bytes)})"
        falls = f"{counted(fallback.layers, 'layer falls', 'layers fall')} back from {first} to {others}"
        return f"loads, but {falls}, which {'matters' if self.fallback_matters else 'matters little'}: {cost}"

    def to_dict(self) -> dict[str, Any]:
        """The plan as plain JSON values, with a format version."""
        options = ("route", "reduce_fp32_to_fp16", "infer_shapes", "allow_expanded_dims")
        body = {
            "model": self.name,
            "headline": self.headline,
            "loads": self.loads,
            "runs": self.runs,
            "accelerated": self.accelerated,
            "backends": list(self.backends),
            "target": self.target.name,
            "release": self.target.release,
            **{name: getattr(self, name) for name in options},
            "notes": list(self.notes),
            "problems": [problem.to_dict() for problem in self.problems],
            "shares": [asdict(share) for share in self.shares],
            "partitions": [{"backend": part.backend, "layers": list(part.layers)} for part in self.partitions],
            "copies": [asdict(copy) for copy in self.copies],
            "layers": [layer.to_dict() for layer in self.layers],
        }
        return wrap("plan", PLAN_FORMAT_VERSION, body)

    def __repr__(self) -> str:
        return f"<plan: {self.headline}>"
