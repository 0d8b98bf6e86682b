"""Profiles a layer or a model on each backend."""

import datetime
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

import torch

from layerscope_engine.base.errors import LayerscopeError
from layerscope_engine.base.progress import Progress
from layerscope_engine.graph import Node
from layerscope_engine.layers import Layer
from layerscope_engine.profiles.records import (
    GAP_ON_HOST,
    WAITED_FOR_HOST,
    BackendRecord,
    LayerRecord,
    Peaks,
    ProfileRecord,
    ProfileRequest,
    Timing,
)
from layerscope_engine.support import FLAGS, Backend, backends_of
from layerscope_engine.support.routes import route_of

from ..accuracy import Errors, Reference
from ..execution import check_runnable, checked_seed, compile_model, runnable_model, weights_of, with_constants
from ..fallbacks import engine_plan, refusals, time_notes, verdict_notes
from ..inputs import read_inputs
from ..memory import free_host_bytes, needed_bytes
from ..plain import CPU, describe, failure, to_tensor
from ..program import REFERENCE, TRANSFER, RunOptions, Step
from ..samples import Sampler
from ..torch_state import default_settings
from .host import device_name, measured_peaks, this_host, using_threads
from .measuring import Measurement

Publish = Callable[[ProfileRecord], None]

_UNITS = 100
"""Of progress, for each backend."""
_REPORT_SECONDS, _PUBLISH_SECONDS = 0.1, 1.0
_ONE_AT_A_TIME = threading.RLock()
"""Profiles in two threads would time each other, and share torch's count of threads."""
_BUSY_RATIO, _BUSY_SECONDS = 1.15, 1e-3
_SHORTEST_WATCH = 0.2
"""In seconds. Some systems count a thread's time in steps of 16 ms."""
_GAP_ON_GPU = "Whole runs took over 15% longer than the sum of their layers, each of which was repeated in warm caches."
_LAUNCHED = "Whole runs include the cost of launching transfers, and any layer that no CUDA graph could capture."


def measure(request: ProfileRequest, progress: Progress | None = None, publish: Publish | None = None) -> ProfileRecord:
    """Profiles what a request asks for. After a KeyboardInterrupt it returns what it has, marked as incomplete.

    Args:
        request: What to time, and how.
        progress: Is told of each step forward.
        publish: Gets the record so far after each stage and during the repeats, for a caller whose process may be
            ended instead.
    """
    with _ONE_AT_A_TIME, using_threads(request.threads), default_settings(), torch.inference_mode():
        session = _Session(request, progress, publish)
        try:
            for _ in session.stages():
                session.publish()
        except KeyboardInterrupt:
            return session.record(complete=False)
        return session.record(complete=True)


class _Findings:
    """What is known of one backend so far."""

    def __init__(self, backend: Backend) -> None:
        self.backend = backend
        self.notes: list[str] = []
        self.waited = False
        """Whether other work kept this thread from a CPU during the repeats."""
        self.refused: dict[Node, str] = {}
        self.measured: Measurement | None = None
        self.prepare_seconds: float | None = None
        self.errors: dict[int, list[Errors]] = {}
        self.peaks: Peaks | None = None


class _Session:
    def __init__(self, request: ProfileRequest, progress: Progress | None, publish: Publish | None) -> None:
        self.request, self._progress, self._reported = request, progress, (0.0, "")
        self._publish, self._published = publish, 0.0
        self.backends, self.target = backends_of(request.backends), request.plan_options.target
        self.options = RunOptions(request.fp16, request.tf32, request.device)
        self.options.check_suits(self.backends)
        model, seed = runnable_model(request.subject), checked_seed(request.seed)
        arrays = read_inputs(model, request.inputs, fill_seed=seed)
        if isinstance(request.subject, Layer):
            model = with_constants(model, {name: arrays.pop(name) for name in weights_of(request.subject)})
        self.model, self.sample = model, Sampler(model, seed)
        self.inputs = {name: to_tensor(values) for name, values in arrays.items()}
        created = datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds")
        self._blank = ProfileRecord(
            model.name, this_host(), target=self.target.name, created=created, seed=seed,
            route=route_of(model, request.plan_options.route).name,
            flags=tuple(flag for flag in FLAGS if getattr(request.plan_options, flag)),
        )  # fmt: skip
        self._reference: Reference | None = None
        self._finished: list[BackendRecord] = []
        self._current: _Findings | None = None

    def record(self, *, complete: bool) -> ProfileRecord:
        unfinished = [_backend_record(self._current)] if self._current else []
        return replace(self._blank, backends=(*self._finished, *unfinished), complete=complete)

    def publish(self) -> None:
        if self._publish:
            self._publish(self.record(complete=False))
        self._published = time.perf_counter()

    def _repeated(self, share: float) -> None:
        """Is called between repeats, with the share of them that is done."""
        self._report(0.2 + 0.6 * share, "repeating")
        if time.perf_counter() - self._published >= _PUBLISH_SECONDS:
            self.publish()

    def _report(self, done: float, stage: str) -> None:
        """Reports progress, where `done` is the finished share of the current backend's work."""
        now, (then, last_stage) = time.perf_counter(), self._reported
        if self._progress and self._current and (stage != last_stage or now - then >= _REPORT_SECONDS):
            self._reported = now, stage
            label = f"{self._current.backend.name}: {stage}"
            self._progress(int(_UNITS * (len(self._finished) + done)), _UNITS * len(self.backends), label)

    def stages(self) -> Iterator[None]:
        """Does the work, and pauses whenever the record has grown."""
        for backend in self.backends:
            self._current = found = _Findings(backend)
            try:
                yield from self._measure(found)
            except LayerscopeError as error:
                found.notes.append(str(error))
            except (RuntimeError, MemoryError) as error:  # Such as a device that ran out of memory between steps.
                found.notes.append(str(failure("The rest of the profile", error)))
            self._finished, self._current = [*self._finished, _backend_record(found)], None
            yield
        if self._progress:
            self._progress(_UNITS * len(self.backends), _UNITS * len(self.backends), "done")

    def _measure(self, found: _Findings) -> Iterator[None]:
        request, backend = self.request, found.backend
        self._report(0, "preparing")
        if isinstance(request.subject, Layer):
            check_runnable(request.subject, backend, self.target)
        planned = engine_plan(self.model, backend, request.plan_options)
        if not isinstance(request.subject, Layer) and backend.name != REFERENCE:
            found.refused = refusals(self.model, planned)
        found.notes += verdict_notes(planned) + time_notes(planned)
        start = time.perf_counter()
        program = compile_model(self.model, backend, self.options, found.refused.keys())
        found.prepare_seconds = time.perf_counter() - start

        found.measured = measured = Measurement(program, list(self.inputs.values()), self.sample)
        measured.first_run(lambda: self._report(0.1, "first run"))
        yield
        start, worked = time.perf_counter(), time.thread_time()
        measured.repeat(request.budget, self._repeated)
        elapsed, worked = time.perf_counter() - start, time.thread_time() - worked
        found.waited = program.device == CPU and elapsed > max(_BUSY_RATIO * worked, _SHORTEST_WATCH)
        yield
        self._report(0.8, "memory")
        measured.follow_memory()
        if request.errors:
            self._compare(found, measured)
        if request.peaks:
            self._report(0.95, "the device's peaks")
            arithmetic = frozenset(step.computed_in for step in program.steps)
            found.peaks = measured_peaks(program.device, torch.get_num_threads(), arithmetic)

    def _compare(self, found: _Findings, measured: Measurement) -> None:
        if self._reference is None:
            if Reference.needed_bytes(self.model) + needed_bytes(self.model) > free_host_bytes():
                found.notes.append(
                    "Errors were not measured: every value of the model would not fit in memory at once."
                )
                return
            self._reference = Reference(self.model, self.inputs, self.sample, lambda: self._report(0.85, "errors"))
        reference, made = self._reference, dict[str, torch.Tensor]()

        def compare(index: int, name: str, values: torch.Tensor) -> None:
            made[name] = values
            found.errors.setdefault(index, []).append(reference.errors(name, measured.program.steps[index].nodes, made))
            self._report(0.9, "errors")

        measured.outputs(compare)


def _backend_record(found: _Findings) -> BackendRecord:
    measured = found.measured
    if measured is None:
        return BackendRecord(found.backend.name, notes=tuple(found.notes))
    program, notes = measured.program, list(found.notes)
    places = {node: position for position, node in enumerate(program.model.nodes)}
    rows = [row for index in range(len(program.steps)) for row in _step_rows(found, measured, index, places)]
    ran = {node for step in program.steps for node in step.nodes}
    idle = "no work at run time: folded or removed while preparing"
    rows += [replace(_untimed(node, place), note=idle) for node, place in places.items() if node not in ran]

    fallen = found.refused.keys() & ran
    if fallen:
        notes.append(f"{len(fallen):,} of {len(places):,} layers are refused, and ran on the {REFERENCE} engine.")
    if measured.skipped:
        names = [describe(program.steps[index].nodes[0]) for index in sorted(measured.skipped)]
        listed = ", ".join(names[:3]) + (f" and {len(names) - 3} more" if len(names) > 3 else "")
        notes.append(f"Skipped: {listed}. The layers after them ran on random values.")
    firsts = [seconds for seconds in measured.first if seconds is not None]
    whole = Timing.of(sum(firsts) if len(firsts) == len(measured.first) else None, measured.whole)
    summed = sum(row.timing.median or 0 for row in rows)
    if whole.runs > 1 and (whole.median or 0) > max(_BUSY_RATIO * summed, summed + _BUSY_SECONDS):
        notes.append(_GAP_ON_GPU if program.device != CPU else GAP_ON_HOST)
    elif found.waited:
        notes.append(WAITED_FOR_HOST)
    if not measured.whole_is_graphed:
        notes.append(_LAUNCHED)
    device = device_name(program.device)
    rows = [*_transfers(measured.uploads, "GPU", found), *rows, *_transfers(measured.downloads, "host", found)]
    return BackendRecord(
        found.backend.name, device, tuple(rows), whole, found.prepare_seconds, found.peaks, tuple(notes)
    )


def _transfers(timings: dict[str, Timing], destination: str, found: _Findings) -> Iterator[LayerRecord]:
    row = LayerRecord("Transfer", engine=found.backend.name, computed_in=TRANSFER, note="not part of a whole run")
    return (replace(row, name=f"{name} to the {destination}", timing=timing) for name, timing in timings.items())


def _untimed(node: Node, position: int) -> LayerRecord:
    dtype = node.layer.results[0].dtype.value if node.outputs else ""
    return LayerRecord(node.layer.kind, node.name, position, node.operator, node.operator_type, dtype=dtype)


def _step_rows(found: _Findings, measured: Measurement, index: int, places: dict[Node, int]) -> list[LayerRecord]:
    """A row for the step's main layer, which carries the time, and one for each layer that is fused into it."""
    step = measured.program.steps[index]
    timing, peak = Timing.of(measured.first[index], measured.steady[index]), measured.peak_bytes[index]
    if not step.nodes:
        kind = "Transfer" if step.computed_in == TRANSFER else "Convert"
        row = LayerRecord(kind, ", ".join(step.inputs), engine=step.engine, computed_in=step.computed_in)
        return [replace(row, timing=timing, peak_bytes=peak)]
    main, *fused = (_untimed(node, places[node]) for node in step.nodes)
    if index in measured.skipped:
        return [replace(main, note=f"skipped: {measured.skipped[index]}")]
    errors = found.errors.get(index, [])
    main = replace(
        main, engine=step.engine, computed_in=step.computed_in, timing=timing, peak_bytes=peak,
        macs=sum(node.layer.macs for node in step.nodes), bytes=_bytes(measured, step),
        error=_worst(each.error for each in errors), own_error=_worst(each.own_error for each in errors),
        quantisation_error=_worst(each.quantisation_error for each in errors), note=_note(found, measured, index),
    )  # fmt: skip
    return [main, *(replace(row, engine=step.engine, note=f"fused into {main.name or main.layer}") for row in fused)]


def _worst(errors: Iterable[float | None]) -> float | None:
    return max((error for error in errors if error is not None), default=None)


def _bytes(measured: Measurement, step: Step) -> int:
    inner = {name for node in step.nodes for name in node.outputs}
    outer = {name for node in step.nodes for name in node.inputs} - inner
    return sum(measured.program.model.tensors[name].nbytes for name in (*outer, *step.outputs))


def _note(found: _Findings, measured: Measurement, index: int) -> str:
    step = measured.program.steps[index]
    layer, notes = step.nodes[0].layer, []
    if step.nodes[0] in found.refused:
        notes.append(f"refused by {found.backend.name}: {found.refused[step.nodes[0]]}")
    if layer.sources and layer.sources[0].dtype.is_quantised and step.computed_in.startswith("float"):
        notes.append(f"{layer.sources[0].dtype} emulated in {step.computed_in}")
    if index in measured.ungraphed:
        notes.append("the time includes launching it")
    return "; ".join(notes)
