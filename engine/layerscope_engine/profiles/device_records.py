"""Arm NN's own profile as the record that layerscope's profiler makes. This module needs no torch."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import count, takewhile

from layerscope_engine.armnn.logs.device_setup import setup_in
from layerscope_engine.armnn.logs.names import operators_in
from layerscope_engine.armnn.logs.profiles import CONSTANT, TRANSFER, NetworkRun, Runs, Workload, read_networks, summed
from layerscope_engine.base.wording import counted, percent

from .records import BackendRecord, Host, LayerRecord, ProfileRecord, Timing

MEASURED_BY = "Arm NN"


def _timing(runs: Runs) -> Timing:
    return Timing.of(runs[0], runs[1:]) if runs else Timing()


def _layer(workload: Workload, position: int) -> LayerRecord:
    notes = (
        workload.backend == "CpuRef" and "ran on CpuRef, the slow reference backend",
        workload.on_gpu_clock and "the time of its OpenCL kernels",
        workload.method and f"method: {workload.method}",
    )
    return LayerRecord(
        workload.kind, workload.name, position, next(iter(operators_in(workload.name)), None),
        engine=workload.backend, dtype=workload.dtype.value if workload.dtype else "",
        kernel=", ".join(workload.kernels), timing=_timing(workload.runs), bytes=workload.nbytes,
        note="; ".join(note for note in notes if note),
    )  # fmt: skip


def _rows(workloads: Sequence[Workload]) -> Iterator[LayerRecord]:
    """Each weight has a workload that does next to nothing, so those share a row."""
    if constants := [workload.runs for workload in workloads if workload.kind == CONSTANT]:
        yield LayerRecord(CONSTANT, counted(len(constants), "constant"), timing=_timing(summed(constants)))
    steps = [workload for workload in workloads if workload.kind != CONSTANT]
    layers = [place for place, step in enumerate(steps) if step.kind != TRANSFER] or [len(steps)]
    inputs = len(list(takewhile(lambda step: step.kind == TRANSFER, workloads)))  # A copy after a constant is its own.
    positions = count()
    for place, step in enumerate(steps):
        if step.kind == TRANSFER:
            name = "input" if place < inputs else "output" if place > layers[-1] else "between backends"
            yield LayerRecord(TRANSFER, name, timing=_timing(step.runs))
        else:
            yield _layer(step, next(positions))


def _notes(network: NetworkRun, rows: Sequence[LayerRecord]) -> Iterator[str]:
    slow = [row.timing.seconds or 0 for row in rows if row.engine == "CpuRef"]
    if slow and (total := sum(row.timing.seconds or 0 for row in rows)):
        yield (
            f"{counted(len(slow), 'layer')} ran on CpuRef, the slow reference backend, "
            f"in {percent(min(sum(slow) / total, 1))} of the time."
        )
    if not any(row.timing.runs for row in rows):
        yield "There is only a first run, which also prepares the weights. Profile more iterations for steady times."
    if any(workload.on_gpu_clock for workload in network.workloads):
        yield "GpuAcc's layers show the time of their OpenCL kernels, and copies leave out the wait for those."
    elif network.backend == "GpuAcc":
        yield "There are no OpenCL kernel times, so GpuAcc's layers show only the time to queue them."


def device_record(text: str, name: str, device: str) -> ProfileRecord:
    """`name` is the log's. Each network in it takes the name of its backend, numbered where they share one."""
    networks, cut_off = read_networks(text, name)
    setup, results = setup_in(text), []
    seen: Counter[str] = Counter()
    for network in networks:
        seen[network.backend] += 1
        label = network.backend + (f" #{seen[network.backend]}" if seen[network.backend] > 1 else "")
        rows = tuple(_rows(network.workloads))
        whole, notes = _timing(network.whole), (*setup.notes, *_notes(network, rows))
        results.append(BackendRecord(label, device, rows, whole, network.prepare_seconds, notes=notes))
    return ProfileRecord(
        name, Host(device), tuple(results), measured_by=MEASURED_BY, complete=not cut_off, cut_off=cut_off
    )
