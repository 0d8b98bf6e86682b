"""Times a program's steps and follows its memory. Steps always run in their order, on the values of a real run."""

import functools
import itertools
import math
import time
from collections.abc import Callable, Sequence
from dataclasses import replace

import torch
from torch import Tensor

from layerscope_engine.profiles.records import Timing

from ..execution import Prepared
from ..kernels import Kernel
from ..kernels.storage import listed
from ..plain import CPU, KERNEL_ERRORS, to_tensor
from ..program import TRANSFER, Program, Step
from ..samples import Sampler
from .allocations import AllocationCounter
from .cuda_timer import Timer, event_seconds
from .host import wall_seconds

Results = Tensor | Sequence[Tensor]
Around = Callable[[int, Kernel, tuple[Tensor, ...]], Results]
"""Called in place of a step, with its index, its function and its inputs."""

_FEWEST_RUNS, _STABLE_RUNS, _MOST_RUNS = 3, 10, 1000
_STABLE_ERROR = 0.01


def _intercepted(program: Program, around: Around) -> Prepared:
    def wrapped(index: int, function: Kernel) -> Kernel:
        return lambda *inputs: around(index, function, inputs)

    steps = [replace(s, function=s.function and wrapped(index, s.function)) for index, s in enumerate(program.steps)]
    return Prepared(replace(program, steps=tuple(steps)))


def is_settled(times: Sequence[float], spent: float, budget: float) -> bool:
    """Whether to stop repeating: the median's standard error is within 1%, or the budget is used up."""
    if not times:
        return False
    if spent >= budget * (1 if len(times) >= _FEWEST_RUNS else _FEWEST_RUNS) or len(times) >= _MOST_RUNS:
        return True
    if len(times) % _STABLE_RUNS or spent < budget / 10:  # A short quiet spell says little.
        return False
    timing = Timing.of(None, times)
    return (timing.spread or 0) / math.sqrt(len(times)) <= _STABLE_ERROR * (timing.median or 0)


def _collect(times: list[float], timer: Callable[[], float], budget: float) -> None:
    start = time.perf_counter()
    while len(times) < _FEWEST_RUNS or not is_settled(times, time.perf_counter() - start, budget):
        times.append(timer())


def _moving(values: Tensor, to: torch.device, gpu: torch.device) -> Timing:
    first, *steady = (event_seconds(lambda: values.to(to), gpu) for _ in range(1 + _STABLE_RUNS))
    return Timing.of(first, steady)


class Measurement:
    """What has been measured of one program so far. Each list has an entry for every step."""

    def __init__(self, program: Program, inputs: list[Tensor], sample: Sampler) -> None:
        self._inputs, self._sample = [values.to(program.device) for values in inputs], sample
        self._host_inputs, self._on_gpu = inputs, program.device != CPU
        self.skipped: dict[int, str] = {}
        """Why some steps are not run. Their outputs are drawn at random, so that the others can still be timed."""
        self.program = program
        for index, step in enumerate(program.steps):
            if step.function is None:
                self._skip(index, "the engine has no kernel for it")
        self.first: list[float | None] = [None for _ in program.steps]
        self.steady: list[list[float]] = [[] for _ in program.steps]
        self.peak_bytes: list[int | None] = [None for _ in program.steps]
        self.whole: list[float] = []
        self.ungraphed: set[int] = set()
        """The steps on a GPU that could not be captured in a CUDA graph."""
        self.whole_is_graphed = True
        self.uploads: dict[str, Timing] = {}
        """The times of moving the model's inputs to a GPU, which no step and no whole run includes."""
        self.downloads: dict[str, Timing] = {}

    def _skip(self, index: int, why: str) -> Results:
        step = self.program.steps[index]
        drawn = [to_tensor(self._sample(name)).to(self._device(step)) for name in step.outputs]
        steps = list(self.program.steps)
        steps[index] = replace(step, function=lambda *inputs: drawn)
        self.program, self.skipped[index] = replace(self.program, steps=tuple(steps)), why
        return drawn

    def _device(self, step: Step) -> torch.device:
        return CPU if step.is_reference else self.program.device

    def run(self, around: Around) -> None:
        _intercepted(self.program, around).execute(self._inputs)

    def first_run(self, tick: Callable[[], None]) -> None:
        """A plain step that fails is skipped from then on: its input may be one that was drawn at random."""

        def timed(index: int, function: Kernel, inputs: tuple[Tensor, ...]) -> Results:
            step, made = self.program.steps[index], list[Results]()
            try:
                seconds = wall_seconds(lambda: made.append(function(*inputs)), self._device(step))
            except KERNEL_ERRORS as error:
                if not step.is_reference or min(self.skipped, default=index) >= index:
                    raise
                return self._skip(index, f"it failed on values drawn at random ({error})")
            self.first[index] = seconds
            tick()
            return made[0]

        self.run(timed)

    def repeat(self, budget: float, report: Callable[[float], None]) -> None:
        """Steady runs, taking turns with whole ones so that noise falls on both alike. `report` gets a fraction."""
        bare = functools.partial(Prepared(self.program).execute, self._inputs)
        if self._on_gpu:
            self._repeat_on_gpu(bare, budget, report)
            return
        stamps, start = [0.0] * (len(self.steady) + 1), time.perf_counter()  # Growing it would count as a step's time.

        def stamped(index: int, function: Kernel, inputs: tuple[Tensor, ...]) -> Results:
            stamps[index] = time.perf_counter()  # A step lasts until the next begins, so freeing its inputs counts.
            return function(*inputs)

        watched = _intercepted(self.program, stamped)
        while not is_settled(self.whole, spent := time.perf_counter() - start, budget):
            report(min(spent / budget, 1) if budget else 0)
            self.whole.append(wall_seconds(bare, CPU))
            watched.execute(self._inputs)
            stamps[-1] = time.perf_counter()
            for times, (begun, ended) in zip(self.steady, itertools.pairwise(stamps), strict=True):
                times.append(ended - begun)

    def _repeat_on_gpu(self, bare: Callable[[], list[Tensor]], budget: float, report: Callable[[float], None]) -> None:
        """Each step is repeated where it stands, by the device's clock, so that launching it does not count."""
        gpu, count = self.program.device, len(self.program.steps)

        def repeated(index: int, function: Kernel, inputs: tuple[Tensor, ...]) -> Results:
            step, call = self.program.steps[index], functools.partial(function, *inputs)
            timer: Callable[[], float] = functools.partial(wall_seconds, call, CPU)
            if step.computed_in == TRANSFER:
                timer = functools.partial(event_seconds, call, gpu)
            elif self._device(step) == gpu:
                timer = graph = Timer([call], gpu)
                if not graph.graphed:
                    self.ungraphed.add(index)
            _collect(self.steady[index], timer, budget / 2 / count)
            report((index + 1) / count / 2)
            return call()

        self.run(repeated)
        whole = self._whole_timer()
        self.whole_is_graphed = whole.graphed
        _collect(self.whole, whole, budget / 2)
        model = self.program.model
        self.uploads = dict(zip(model.inputs, (_moving(x, gpu, gpu) for x in self._host_inputs), strict=True))
        self.downloads = dict(zip(model.outputs, (_moving(x, CPU, gpu) for x in bare()), strict=True))

    def _whole_timer(self) -> Timer:
        """Times whole runs. Each stretch between fallbacks is a graph, so that one fallback costs only its own time."""
        program, calls, uncaptured = self.program, list[Callable[[], object]](), set[int]()

        def is_captured(index: int) -> bool:
            step = program.steps[index]
            return self._device(step) == program.device and step.computed_in != TRANSFER and index not in self.ungraphed

        values = dict(zip(program.inputs, self._inputs, strict=True))
        for captured, group in itertools.groupby(range(len(program.steps)), is_captured):
            indices = list(group)
            part = program.part(indices[0], indices[-1] + 1)
            call = functools.partial(Prepared(part).execute, [values[name] for name in part.inputs])
            values.update(zip(part.outputs, call(), strict=True))
            if not captured:
                uncaptured.add(len(calls))
            calls.append(call)
        return Timer(calls, program.device, uncaptured)

    def follow_memory(self) -> None:
        given = sum(values.nbytes for values in self._inputs)
        peaks = self._gpu_peaks() if self._on_gpu else self._host_peaks()
        self.peak_bytes = [given + peak for peak in peaks]

    def _gpu_peaks(self) -> list[int]:
        device, peaks = self.program.device, []
        before = torch.cuda.memory_allocated(device)

        def watched(index: int, function: Kernel, inputs: tuple[Tensor, ...]) -> Results:
            torch.cuda.reset_peak_memory_stats(device)
            made = function(*inputs)
            peaks.append(max(torch.cuda.max_memory_allocated(device) - before, 0))
            return made

        self.run(watched)
        return peaks

    def _host_peaks(self) -> list[int]:
        counter, peaks = AllocationCounter(), []

        def watched(index: int, function: Kernel, inputs: tuple[Tensor, ...]) -> Results:
            counter.peak = counter.in_use
            with counter:
                made = function(*inputs)
            counter.count(made, inputs)  # A table's results are not made by torch.
            peaks.append(counter.peak)
            return made

        self.run(watched)
        return peaks

    def outputs(self, take: Callable[[int, str, Tensor], None]) -> None:
        """Runs once more, and hands over each of the model's own values as it is stored, with its step's index."""

        def watched(index: int, function: Kernel, inputs: tuple[Tensor, ...]) -> Results:
            step, made = self.program.steps[index], function(*inputs)
            if step.nodes and index not in self.skipped:
                for name, values in zip(step.outputs, listed(made), strict=True):
                    take(index, name, (step.stored(values) if step.stored else values).cpu())
            return made

        self.run(watched)
