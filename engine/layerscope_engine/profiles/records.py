"""What a profile asks for and what it measured. Both pickle, and this module needs no torch. Times are in seconds."""

import dataclasses
import json
import math
import statistics
import types
import typing
from collections.abc import Sequence
from dataclasses import dataclass, field
from numbers import Integral, Real
from typing import Any

from layerscope_engine.base.errors import LayerscopeError, brief
from layerscope_engine.base.file_kinds import Kind
from layerscope_engine.base.files import PathLike, read_json, unwrap, wrap
from layerscope_engine.base.writing import write_file
from layerscope_engine.graph import Model
from layerscope_engine.layers import Layer
from layerscope_engine.support import Backend, PlanOptions

FORMAT, VERSION = "profile", 1
MAX_THREADS = 1024

GAP_ON_HOST = "Whole runs took over 15% longer than the sum of their layers: other work probably shared the host."
WAITED_FOR_HOST = "The runs had to wait for a CPU: other work shared the host, so the times may be too long."


@dataclass(frozen=True, slots=True)
class ProfileRequest:
    """What to profile, and how."""

    subject: Layer | Model
    backends: tuple[Backend | str, ...] | None = None
    """Those to time, each in turn. None stands for every registered backend."""
    plan_options: PlanOptions = field(default_factory=PlanOptions.of)
    """The target, the route and Arm NN's options, which decide what falls back and the verdict's note."""
    inputs: object = None
    """Arrays or .npy paths, in a list or by name. Those that are left out are drawn from `seed`."""
    seed: int = 0
    threads: int | None = None
    """None keeps torch's setting."""
    budget: float = 2.0
    """The most seconds to spend on each backend's repeated runs. They end sooner once the times are stable."""
    errors: bool = True
    """Whether to compare each layer's values with CpuRef's, and with the model's without rounding."""
    peaks: bool = True
    """Whether to measure the device's peak arithmetic and bandwidth, for the roofline."""
    fp16: bool = False
    tf32: bool = False
    device: str | None = None

    def __post_init__(self) -> None:
        if self.threads is not None and not (isinstance(self.threads, Integral) and 1 <= self.threads <= MAX_THREADS):
            raise LayerscopeError(
                f"Expected a whole number from 1 to {MAX_THREADS}, not {brief(self.threads)}.", "threads"
            )
        if not (isinstance(self.budget, Real) and 0 <= self.budget < math.inf):
            raise LayerscopeError(f"Expected a number of seconds from 0, not {brief(self.budget)}.", "budget")


@dataclass(frozen=True, slots=True)
class Timing:
    """The first run, and the steady runs after it. Either may be missing."""

    first: float | None = None
    runs: int = 0
    median: float | None = None
    low: float | None = None
    """The lower quartile."""
    high: float | None = None
    """The upper quartile."""

    @classmethod
    def of(cls, first: float | None, steady: Sequence[float] = ()) -> "Timing":
        if not steady:
            return cls(first)
        low, median, high = statistics.quantiles(steady, method="inclusive") if len(steady) > 1 else [steady[0]] * 3
        return cls(first, len(steady), median, low, high)

    @property
    def seconds(self) -> float | None:
        """The median, or the first run's time where there was no other."""
        return self.first if self.median is None else self.median

    @property
    def spread(self) -> float | None:
        """The interquartile range. One run has none."""
        return None if self.runs < 2 or self.high is None or self.low is None else self.high - self.low


@dataclass(frozen=True, slots=True)
class LayerRecord:
    """One layer on one backend: a row of a profile's table."""

    layer: str
    """Arm NN's name for the type. A step that is no layer has Transfer or Convert."""
    name: str = ""
    position: int | None = None
    """The layer's place in the model, which is the same on every backend."""
    operator: int | None = None
    operator_type: str = ""
    engine: str = ""
    """The backend that really ran it: CpuRef after a fallback."""
    dtype: str = ""
    """The stored type of its output."""
    computed_in: str = ""
    kernel: str = ""
    """The kernels' names, where the profiler gives them."""
    timing: Timing = Timing()
    """Empty for a layer that was fused, folded or skipped: `note` says which."""
    macs: int | None = None
    bytes: int | None = None
    """What it reads and writes, weights included."""
    peak_bytes: int | None = None
    """The most memory in use while it ran: inputs, live values and temporaries, without weights."""
    error: float | None = None
    """The distance of its output from CpuRef's, relative to the latter's norm."""
    quantisation_error: float | None = None
    """The same from the model computed in float32 without rounding."""
    note: str = ""
    own_error: float | None = None
    """As `error`, where CpuRef is given the very inputs that this layer had: what the layer alone adds."""


@dataclass(frozen=True, slots=True)
class Peaks:
    """What a device reached on large matrix products and on a large copy."""

    flops: dict[str, float]
    """Operations a second, by the type of the arithmetic."""
    bandwidth: float
    """Bytes read and written a second."""


@dataclass(frozen=True, slots=True)
class BackendRecord:
    """All that was measured on one backend."""

    backend: str
    device: str = ""
    layers: tuple[LayerRecord, ...] = ()
    """In running order. Empty where the backend could not run: `notes` say why."""
    whole: Timing = Timing()
    """Whole runs with no timer between the layers. On a GPU, inputs and outputs stay on the device."""
    prepare_seconds: float | None = None
    peaks: Peaks | None = None
    notes: tuple[str, ...] = ()

    @property
    def engine(self) -> str:
        """The backend's own name. A device's log can hold several networks on one: "CpuAcc", then "CpuAcc #2"."""
        return self.backend.partition(" #")[0]

    @property
    def busy_notes(self) -> list[str]:
        """Those of the notes that say that other work disturbed the times."""
        return [note for note in self.notes if note in (GAP_ON_HOST, WAITED_FOR_HOST)]


@dataclass(frozen=True, slots=True)
class Host:
    """The machine that measured a profile."""

    device: str
    """The processor's name."""
    system: str = ""
    threads: int | None = None
    versions: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class ProfileRecord:
    """A whole profile, as it is saved."""

    name: str
    host: Host
    backends: tuple[BackendRecord, ...] = ()
    target: str = ""
    """The target whose verdicts decided the fallbacks."""
    measured_by: str = "layerscope"
    """"layerscope" for the engine on this host; "Arm NN" for what a real device reported."""
    created: str = ""
    seed: int | None = None
    complete: bool = True
    """False after an interrupt, and for a device's profile that is cut off."""
    cut_off: str = ""
    """Where such a profile ends."""
    route: str = ""
    """The route whose plan decided the fallbacks. Empty where the file does not say."""
    flags: tuple[str, ...] = ()
    """Those of Arm NN's options that were on in that plan."""

    def to_dict(self) -> dict[str, Any]:
        return wrap(FORMAT, VERSION, dataclasses.asdict(self))

    @staticmethod
    def from_dict(saved: object, name: str = "The dictionary") -> "ProfileRecord":
        body = unwrap(saved, FORMAT, VERSION, name)
        try:
            record: ProfileRecord = _rebuilt(ProfileRecord, body)
        except LayerscopeError as error:
            raise LayerscopeError(f"{name} is a damaged profile. {error}") from None
        return record

    def save(self, path: PathLike) -> None:
        write_file(path, json.dumps(self.to_dict(), indent=1, allow_nan=False) + "\n", Kind.PROFILE)

    @staticmethod
    def load(path: PathLike) -> "ProfileRecord":
        return ProfileRecord.from_dict(read_json(path), str(path))


def _rebuilt(kind: Any, value: Any) -> Any:
    """A JSON value as the annotation `kind` describes it."""
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if origin is types.UnionType:
        return None if value is None else _rebuilt(arguments[0], value)
    if origin is tuple and isinstance(value, list | tuple):
        return tuple(_rebuilt(arguments[0], item) for item in value)
    if origin is dict and isinstance(value, dict):
        return {key: _rebuilt(arguments[1], item) for key, item in value.items()}
    if isinstance(kind, type) and dataclasses.is_dataclass(kind) and isinstance(value, dict):
        return kind(**dict(_rebuilt_fields(kind, value)))
    if kind in (str, bool) and type(value) is kind:
        return value
    if kind in (int, float) and type(value) in (int, kind) and 0 <= value < (2**63 if kind is int else math.inf):
        return value
    raise LayerscopeError(f"{brief(value)} is not valid here.")


def _rebuilt_fields(kind: Any, values: dict[str, Any]) -> typing.Iterator[tuple[str, Any]]:
    for entry in dataclasses.fields(kind):
        try:
            if entry.name in values:
                yield entry.name, _rebuilt(entry.type, values[entry.name])
            elif entry.default is entry.default_factory is dataclasses.MISSING:
                raise LayerscopeError("It is missing.")
        except LayerscopeError as error:
            raise error.within(entry.name) from None
