"""Runs a float model on samples, and keeps a histogram of each of its values."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from layerscope_engine.graph import Model
from layerscope_engine.layers.weighted import Weighted
from layerscope_engine.transforms.precision.statistics import Range, Statistics, best_range
from layerscope_engine.transforms.precision.weights import real_constants

from .execution import Prepared, runnable_model
from .inputs import zero_inputs
from .plain import compile_plain, to_tensor
from .program import Program
from .samples import Array
from .torch_state import default_settings

_BINS = 2048


class Histogram:
    """Its bins cover -reach to reach. That doubles, and neighbouring bins merge, when a larger value comes."""

    def __init__(self, keeps_means: bool) -> None:
        self.low, self.high, self.reach = math.inf, -math.inf, 0.0
        self.counts = np.zeros(_BINS)
        self.keeps_means, self.sums, self.rows = keeps_means, np.zeros(1), 0

    def add(self, values: Tensor) -> None:
        low, high = map(float, values.aminmax())
        if not math.isfinite(low + high):
            low, high = -math.inf, math.inf
        self.low, self.high = min(self.low, low), max(self.high, high)
        if not self.extremes.is_finite:
            return
        if self.keeps_means:
            rows = values.reshape(-1, values.shape[-1])
            self.sums, self.rows = self.sums + rows.sum(0).double().numpy(), self.rows + len(rows)
        if peak := max(-low, high):
            self.reach = self.reach or peak
            while self.reach < peak:
                self.counts, self.reach = np.pad(self.counts.reshape(-1, 2).sum(axis=1), _BINS // 4), 2 * self.reach
            self.counts += torch.histc(values / self.reach, _BINS, -1, 1).numpy()
            self.counts[_BINS // 2] = 0  # Mostly zeros, which every range holds exactly.

    @property
    def extremes(self) -> Range:
        return Range(self.low, self.high)

    def best_range(self) -> Range:
        used = np.flatnonzero(self.counts)
        return best_range(self.extremes, ((used + 0.5) * 2 / _BINS - 1) * self.reach, self.counts[used])


def computable(program: Program) -> Program:
    """Returns a program without the steps that have no kernel, and without all that follows from them."""
    known, steps = {*program.inputs, *program.constants}, []
    for step in program.steps:
        if step.function and known.issuperset(step.inputs):
            known.update(step.outputs)
            steps.append(step)
    return replace(program, steps=tuple(steps), outputs=tuple(name for name in program.outputs if name in known))


@default_settings()
def observe(model: Model, samples: Iterable[Mapping[str, Array]], state: Mapping[str, str]) -> Statistics:
    """Returns the statistics of a model's float values. It holds one sample at a time.

    Args:
        model: What to run, on the reference engine.
        samples: The inputs of each run, by name.
        state: For each input that the samples lack: the output that the run before leaves for it. It starts at zero.
    """
    program = computable(compile_plain(runnable_model(model)))
    weighed = {node.inputs[0] for node in model.nodes if isinstance(node.layer, Weighted)}
    histograms: dict[str, Histogram] = {}

    def watch(name: str, values: Tensor) -> None:
        if values.dtype is torch.float32 and values.numel():
            if name not in histograms:
                histograms[name] = Histogram(name in weighed)
            histograms[name].add(values)

    for name in program.constants.keys() - real_constants(model).keys():
        watch(name, program.constants[name])
    prepared, count = Prepared(program), 0
    inputs = {name: to_tensor(values) for name, values in zero_inputs(model).items()}
    for sample in samples:
        inputs |= {name: to_tensor(values) for name, values in sample.items()}
        for name, values in inputs.items():
            watch(name, values)
        for made in prepared.stepwise([*inputs.values()]):
            for name, values in made.items():
                watch(name, values)
            inputs |= {name: made[source] for name, source in state.items() if source in made}
        count += 1
    finite = {name: seen for name, seen in histograms.items() if seen.extremes.is_finite}
    return Statistics(
        count,
        {name: seen.extremes for name, seen in histograms.items()},
        {name: seen.best_range() for name, seen in finite.items()},
        {name: seen.sums / seen.rows for name, seen in finite.items() if seen.rows},
    )
