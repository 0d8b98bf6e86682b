"""What the profiler's events say about a network: each workload, where it ran and how long it took."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest

from layerscope_engine.base.errors import LayerscopeError, brief
from layerscope_engine.tensors import DataType

from .documents import Document, Entry, documents_in
from .lines import log_lines
from .messages import messages_in
from .names import DATA_TYPES, is_delegated, layer_kind, operators_in

TRANSFER, CONSTANT = "Transfer", "Constant"
PREFERENCE = ("GpuAcc", "CpuAcc", "CpuRef")

_BACKENDS = {"Cl": "GpuAcc", "Neon": "CpuAcc", "Ref": "CpuRef"}
_WORKLOAD = re.compile(r"(?:(?P<name>.*)_)?(?P<backend>Cl|Neon|Ref)(?P<kind>[A-Z][A-Za-z0-9]*)Workload(?:_Execute)?")
_KERNEL = re.compile(r"(?P<timer>Neon|OpenCl)KernelTimer/\d+: (?P<name>.*?)(?: GWS\[.*)?")
_TRANSFERS = ("CopyMemGeneric", "ImportMemGeneric", "SyncMemGeneric")
_TENSORS = re.compile(r"(?:Input|Output) \d+")

Runs = tuple[float, ...]
"""Seconds in each inference, the first one first."""


@dataclass(frozen=True, slots=True)
class Workload:
    kind: str
    """The layer type, or Transfer for a copy."""
    name: str
    backend: str
    """Empty for a copy, and for a backend that is not built in."""
    runs: Runs
    kernels: tuple[str, ...] = ()
    on_gpu_clock: bool = False
    """Whether `runs` are the OpenCL kernels' own times. The wall clock sees only their being queued."""
    dtype: DataType | None = None
    """This and the rest are known only from network details."""
    nbytes: int | None = None
    method: str = ""


@dataclass(frozen=True, slots=True)
class NetworkRun:
    """The inferences of one loaded network."""

    workloads: tuple[Workload, ...]
    whole: Runs
    prepare_seconds: float | None
    """Optimize() and LoadNetwork()."""

    @property
    def backend(self) -> str:
        """The most preferred one that ran a layer."""
        used = {workload.backend for workload in self.workloads if workload.kind != CONSTANT}
        return next((name for name in PREFERENCE if name in used), "Other")

    @property
    def steps(self) -> tuple[tuple[str, str, str], ...]:
        return tuple((workload.kind, workload.name, workload.backend) for workload in self.workloads)


def summed(series: Iterable[Sequence[float]]) -> Runs:
    """A kernel that ran only in the first inference can have a single value."""
    return tuple(map(sum, zip_longest(*series, fillvalue=0.0)))


def _nbytes(tensor: Entry) -> int:
    dtype = DATA_TYPES.get(tensor.fields.get("DataType"))
    sizes = re.findall(r"\d{1,10}", tensor.fields.get("Shape", ""))[:6]
    return min(math.prod(map(int, sizes)) * dtype.itemsize, 1 << 48) if dtype else 0


def _with_details(workload: Workload, details: Entry | None) -> Workload:
    if details is None:
        return workload
    return replace(
        workload,
        dtype=DATA_TYPES.get(details.child("Output 0").fields.get("DataType")),
        nbytes=sum(_nbytes(tensor) for tensor in details.children if _TENSORS.fullmatch(tensor.label)) or None,
        method=details.fields.get("Convolution Method", ""),
    )


def _layer_workload(event: Entry) -> Workload:
    wall = tuple(event.wall_seconds)
    kernels = [(found, child) for child in event.children if (found := _KERNEL.fullmatch(child.label))]
    names = tuple(dict.fromkeys(found["name"] for found, _ in kernels))
    on_gpu = summed(child.seconds for found, child in kernels if found["timer"] == "OpenCl")[: len(wall)]
    runs = on_gpu if any(on_gpu) else wall
    if not (label := _WORKLOAD.fullmatch(event.label)):
        return Workload("PreCompiled", event.label.removesuffix("_Execute"), "", runs, names, any(on_gpu))
    kind = layer_kind(label["kind"]) or label["kind"]
    return Workload(kind, label["name"] or "", _BACKENDS[label["backend"]], runs, names, any(on_gpu))


def _workloads(root: Entry) -> Iterator[Workload]:
    details = {entry.fields.get("GUID"): entry for entry in root.child("Graph").children if "GUID" in entry.fields}
    gpu_is_busy = False
    for event in root.child("inference_measurements").child("Execute").events:
        if not event.wall_seconds or event.label == "Working Memory Allocation":
            continue
        if event.label.startswith(_TRANSFERS):
            # A copy from the GPU waits for the kernels before it, whose time is already counted.
            waits = event.child("Synchronize buffers").wall_seconds if gpu_is_busy else []
            runs = summed([event.wall_seconds, [-wait for wait in waits]])
            yield Workload(TRANSFER, "", "", tuple(max(seconds, 0.0) for seconds in runs))
            gpu_is_busy = False
        else:
            workload = _layer_workload(event)
            gpu_is_busy |= workload.on_gpu_clock
            yield _with_details(workload, details.get(event.fields.get("GUID")))


def _network(root: Entry) -> NetworkRun:
    stages = [root.child(f"{stage}_measurements").wall_seconds for stage in ("optimize", "loaded_network")]
    whole = tuple(root.child("inference_measurements").wall_seconds)
    return NetworkRun(tuple(_workloads(root)), whole, sum(map(sum, stages)) or None)


def _latest(documents: Iterable[Document]) -> list[NetworkRun]:
    """A profiler that prints again repeats the inferences that it has printed: they start at the same moment."""
    by_start: dict[object, NetworkRun] = {}
    for document in documents:
        network = _network(document.root)
        starts = document.root.child("inference_measurements").child("Wall clock time (Start)").seconds
        key = (starts[0], network.whole[0]) if starts and network.whole else document.last_line
        if network.workloads and len(network.workloads) >= len(by_start.get(key, network).workloads):
            by_start[key] = network
    return list(by_start.values())


def _repeated(network: NetworkRun, again: NetworkRun) -> NetworkRun:
    """The first inference of another process is a first run too, so it stays out of the steady ones."""
    pairs = zip_longest(network.workloads, again.workloads)
    workloads = tuple(replace(old, runs=old.runs + new.runs[1:]) if new else old for old, new in pairs)
    return replace(network, workloads=workloads, whole=network.whole + again.whole[1:])


def _delegated_operators(network: NetworkRun) -> set[int]:
    names = [workload.name for workload in network.workloads if workload.kind != CONSTANT]
    return {operator for name in names if is_delegated(name) for operator in operators_in(name)}


def _are_partitions(first: NetworkRun, second: NetworkRun) -> bool:
    """Whether the delegate made both of one model. A partition can lack names: a chained Reduce loses its own."""
    names = [workload.name for workload in first.workloads + second.workloads if operators_in(workload.name)]
    are_apart = _delegated_operators(first).isdisjoint(_delegated_operators(second))
    return bool(names) and all(map(is_delegated, names)) and are_apart


def _joined(networks: Iterable[NetworkRun]) -> list[NetworkRun]:
    """Repeats of a network become one. So do the parts of a model, for each of which the delegate prints a profile."""
    distinct: list[NetworkRun] = []
    for network in networks:
        steps = network.steps
        place = next((n for n, known in enumerate(distinct) if known.steps[: len(steps)] == steps), None)
        if place is None:
            distinct.append(network)
        else:
            distinct[place] = _repeated(distinct[place], network)
    models: list[NetworkRun] = []
    for network in distinct:
        if models and _are_partitions(models[-1], network):
            last = models.pop()
            prepare = (last.prepare_seconds or 0) + (network.prepare_seconds or 0) or None
            network = NetworkRun(last.workloads + network.workloads, summed([last.whole, network.whole]), prepare)
        models.append(network)
    return models


def _where_it_ends(documents: Sequence[Document]) -> str:
    cut = next((document for document in documents if not document.root.closed), None)
    if cut is None:
        return ""
    within = f", in {brief(cut.open_event, 120)}" if cut.open_event else ""
    return f"The profile is cut off: it ends at line {cut.last_line:,}{within}."


def read_networks(text: str, name: str) -> tuple[list[NetworkRun], str]:
    """The networks that a log has profiles of, and where the profile ends if it is cut off."""
    documents = list(documents_in(log_lines(text)))
    if not documents:
        if '"Wall clock time' in text:
            raise LayerscopeError(f'The start of the profile is missing from {name}: no line holds "ArmNN": {{.')
        hint = "Read it with load_profile." if '"layerscope.profile"' in text else "ExecuteNetwork prints one with -e."
        if any(message.stops_the_run for message in messages_in(text)):
            hint = "The run stopped with an error, which `explain` reads."
        raise LayerscopeError(f"{name} holds no profile of Arm NN's. {hint}")
    networks, cut_off = _joined(_latest(documents)), _where_it_ends(documents)
    if not networks:
        why = cut_off or "No inference was profiled, or only the network's details were printed."
        raise LayerscopeError(f"{name} has no layer's time. {why}")
    return networks, cut_off
