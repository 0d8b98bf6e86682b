"""What the planner returns: the optimised network, its problems, and where its work is done."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from enum import StrEnum
from itertools import accumulate
from typing import Any, NamedTuple

from layerscope_engine.base.files import wrap
from layerscope_engine.base.wording import counted, listed, percent, size_text
from layerscope_engine.layers import ActivationDescriptor, Layer
from layerscope_engine.tensors import TensorInfo

from .fallback_time import FallbackTime, work_of
from .options import FLAGS, PlanOptions
from .problems import Problem, Reason, Severity, starting_at, tally
from .routes import Gate, Route
from .targets import Target

PLAN_FORMAT_VERSION = 2
PLUMBING = frozenset({"Input", "Output", "Constant", "MemCopy"})
"""The layer types that do none of a model's work."""

MACS_THAT_MATTER, BYTES_THAT_MATTER, TIME_THAT_MATTERS = 0.01, 0.1, 0.1
"""A rule of thumb: a fallback matters from this share of the MACs, of the bytes with its copies, or of the time."""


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


class Outcome(StrEnum):
    """A model's verdict: the gravest thing that happens to it."""

    ACCELERATED = "accelerated"
    FALLS_BACK = "falls back"
    WRONG_VALUES = "wrong values"
    FAILS = "fails"

    def __repr__(self) -> str:
        return repr(self.value)


def _constants(layer: Layer) -> Sequence[TensorInfo]:
    """Returns a Constant's tensor, or those that another layer holds itself."""
    if layer.kind == "Constant":
        return layer.results
    return [info for slot in layer.source_slots if slot.role == "member" and (info := getattr(layer, slot.name))]


@dataclass(frozen=True, repr=False)
class PlanRecord:
    name: str
    changes: tuple[str, ...]
    """What makes the planned model differ from its file."""
    options: PlanOptions
    taken: Route
    """The route by which the model got into Arm NN."""
    layers: tuple[PlannedLayer, ...]
    """In an order that can run. Where the model does not load: what the rest would become."""
    problems: tuple[Problem, ...]
    shares: tuple[Share, ...]
    partitions: tuple[Partition, ...]
    copies: tuple[Copy, ...]
    notes: tuple[str, ...] = ()

    @property
    def backends(self) -> tuple[str, ...]:
        return self.options.backend_names

    @property
    def preferred(self) -> str:
        """The backend whose work is no fallback. It is the first, unless the target lacks that one."""
        return self.options.preferred.name

    @property
    def target(self) -> Target:
        return self.options.target

    @property
    def route(self) -> str:
        return self.taken.name

    @property
    def settings(self) -> dict[str, Any]:
        """The arguments with which `ls.plan` judges another model in the same way."""
        return self.options.as_arguments()

    @property
    def subject(self) -> str:
        """What was planned, in words."""
        return f"a changed copy of {self.name}" if self.changes else self.name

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
        """Every problem at the values gate: wrong values, those that are allowed, and harmless oddities."""
        return [problem for problem in self.problems if problem.gate is Gate.VALUES]

    @property
    def wrong_values(self) -> list[Problem]:
        """The causes of wrong values that the user has not allowed."""
        return self._having(Severity.WRONG_VALUES)

    @property
    def result(self) -> Outcome:
        if not self.runs:
            return Outcome.FAILS
        if self.wrong_values:
            return Outcome.WRONG_VALUES
        return Outcome.FALLS_BACK if self.fallback.layers else Outcome.ACCELERATED

    @property
    def fallback(self) -> Share:
        """All the work that is not on the first backend."""
        first = self.preferred
        rest = [share for share in self.shares if share.backend != first]
        return Share(None, sum(s.layers for s in rest), sum(s.macs for s in rest), sum(s.bytes for s in rest))

    @property
    def accelerated(self) -> bool:
        """Whether it runs with the right values, and nothing falls back."""
        return self.result is Outcome.ACCELERATED

    @property
    def macs(self) -> int:
        """The multiply-accumulates of one run, on all backends."""
        return sum(layer.macs for layer in self.layers)

    @property
    def weight_bytes(self) -> int:
        """The constants as Arm NN holds them after Optimize(), which unpacks those behind a Dequantize."""
        return sum(info.nbytes for made in self.layers for info in _constants(made.layer))

    @property
    def peak_bytes(self) -> int:
        """The weights, and the most that the other tensors take at one time. Kernels' scratch space is left out."""
        last_readers = {source: at for at, made in enumerate(self.layers) for source in made.inputs}
        changes = [0] * (len(self.layers) + 1)
        for at, made in enumerate(self.layers):
            for slot, info in enumerate(() if made.kind == "Constant" else made.layer.results):
                last = last_readers.get(Connection(at, slot), at)
                changes[at] += info.nbytes
                changes[last + 1] -= info.nbytes
        return self.weight_bytes + max(accumulate(changes))

    @property
    def copied_bytes(self) -> int:
        return sum(copy.nbytes for copy in self.copies)

    @property
    def fallback_time(self) -> FallbackTime | None:
        """The likely share of a device's time that a fallback to CpuRef takes.

        It is None without one, where the model does not run, and beside a user's backend, whose speed is not known.
        """
        slow = {backend.name for backend in self.options.backends if backend.is_reference and backend.is_built_in}
        unknown = {backend.name for backend in self.options.backends if not backend.is_built_in}
        used = {share.backend for share in self.shares}
        if not self.runs or self.preferred in slow or not used & slow or used & unknown:
            return None
        work = [(made.backend, work_of(made.layer, made.macs)) for made in self.layers if made.kind not in PLUMBING]
        return FallbackTime.of(sum(n for backend, n in work if backend in slow) / max(sum(n for _, n in work), 1))

    @property
    def fallback_matters(self) -> bool:
        fallback, total = self.fallback, sum(layer.nbytes for layer in self.layers if layer.kind not in PLUMBING)
        moved = fallback.bytes + self.copied_bytes / max(total, 1)
        if fallback.layers and (fallback.macs >= MACS_THAT_MATTER or moved >= BYTES_THAT_MATTER):
            return True
        return (time := self.fallback_time) is not None and time.high >= TIME_THAT_MATTERS

    @property
    def headline(self) -> str:
        """The verdict in one sentence."""
        way = f"{self.taken.title} on {self.target.name}, {self.subject}"
        if self.result is Outcome.WRONG_VALUES:
            causes = counted(len(self.wrong_values), "cause") + starting_at(self.wrong_values)
            falls = f"; and {self._falling()}" if self.fallback.layers else ""
            return f"Wrong values: through {way} loads, but computes something else: {causes}{falls}."
        allowed = len(self._having(Severity.ALLOWED)) if self.runs else 0
        accepted = f", with {counted(allowed, 'cause')} of wrong values that you allowed" if allowed else ""
        return f"Through {way} {self._verdict()}{accepted}."

    def _falling(self) -> str:
        first = self.preferred
        others = listed([share.backend for share in self.shares if share.backend != first])
        return f"{counted(self.fallback.layers, 'layer falls', 'layers fall')} back from {first} to {others}"

    def _verdict(self) -> str:
        if not self.loads:
            return f"does not load: {tally(self._having(Severity.FAILS))}"
        if not self.runs:
            return "loads, but its first run fails"
        first, fallback = self.preferred, self.fallback
        if not fallback.layers:
            caution = ", the slow reference backend" if self.options.preferred.is_reference else ""
            lacking = "" if first == self.backends[0] else f", since there is no {self.backends[0]}"
            return f"loads and runs wholly on {first}{caution}{lacking}"
        cost = f"{percent(fallback.macs)} of the MACs, {percent(fallback.bytes)} of the bytes"
        if self.copies:
            cost += f" and {counted(len(self.copies), 'copy', 'copies')} ({size_text(self.copied_bytes)})"
        return f"loads, but {self._falling()}, which {'matters' if self.fallback_matters else 'matters little'}: {cost}"

    def to_dict(self) -> dict[str, Any]:
        """The plan as plain JSON values, with a format version."""
        body = {
            "model": self.name,
            "changes": list(self.changes),
            "result": self.result.value,
            "headline": self.headline,
            "loads": self.loads,
            "runs": self.runs,
            "accelerated": self.accelerated,
            "backends": list(self.backends),
            "target": self.target.name,
            "release": self.target.release,
            "route": self.route,
            **{name: getattr(self.options, name) for name in FLAGS},
            "allow": list(self.options.allow),
            "notes": list(self.notes),
            "macs": self.macs,
            "weight_bytes": self.weight_bytes,
            "peak_bytes": self.peak_bytes,
            "problems": [problem.to_dict() for problem in self.problems],
            "shares": [asdict(share) for share in self.shares],
            "fallback_time": time.to_dict() if (time := self.fallback_time) else None,
            "partitions": [{"backend": part.backend, "layers": list(part.layers)} for part in self.partitions],
            "copies": [asdict(copy) for copy in self.copies],
            "layers": [layer.to_dict() for layer in self.layers],
        }
        return wrap("plan", PLAN_FORMAT_VERSION, body)

    def __repr__(self) -> str:
        return f"<plan: {self.headline}>"
