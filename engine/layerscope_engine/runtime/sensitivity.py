"""Measures what each part of a model costs in accuracy: it alone is rounded, and the rest stays float."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from layerscope_engine.graph import Model, Node

from .calibration import computable
from .differences import difference
from .kernels.storage import listed
from .plain import compile_plain, plain_step, to_tensor
from .samples import Array
from .torch_state import default_settings


class _Trial(NamedTuple):
    """A variant of the model, as the nodes that must run again and the constants that differ."""

    nodes: list[Node]
    constants: dict[str, Tensor]


def _trial(model: Model, variant: Model) -> _Trial:
    own = {(node.layer, node.inputs, node.outputs) for node in model.nodes}
    constants = {name: held for name, held in variant.constants.items() if model.constants.get(name) is not held}
    changed, nodes = set(constants), []
    for node in variant.nodes:
        if not changed.isdisjoint(node.inputs) or (node.layer, node.inputs, node.outputs) not in own:
            changed.update(node.outputs)
            nodes.append(node)
    return _Trial(nodes, {name: to_tensor(held.read()) for name, held in constants.items()})


@torch.inference_mode()
def _run(nodes: Iterable[Node], values: dict[str, Tensor]) -> None:
    for step in map(plain_step, nodes):
        if step.function and all(name in values for name in step.inputs):
            values.update(zip(step.outputs, listed(step.function(*map(values.__getitem__, step.inputs))), strict=True))


@default_settings()
def costs(
    model: Model, variants: Iterable[Model], samples: Sequence[Mapping[str, Array]], tick: Callable[[int], None]
) -> list[float]:
    """Returns, for each variant, how far its worst output is from the model's: the root mean square over the samples.

    Args:
        model: The float model.
        variants: Copies that each have a few nodes changed. Only those, and what follows them, are run again.
        samples: Values for every input.
        tick: Is told how many runs are done.
    """
    outputs = computable(compile_plain(model)).outputs
    trials = [_trial(model, variant) for variant in variants]
    constants = {name: to_tensor(held.read()) for name, held in model.constants.items()}
    squares = [[0.0] * len(outputs) for _ in trials]
    for number, sample in enumerate(samples):
        right = constants | {name: to_tensor(values) for name, values in sample.items()}
        _run(model.nodes, right)
        for position, trial in enumerate(trials):
            values = right | trial.constants
            _run(trial.nodes, values)
            for at, name in enumerate(outputs):
                squares[position][at] += difference(values[name].numpy(), right[name].numpy()) ** 2
            tick(number * len(trials) + position + 1)
    return [math.sqrt(max(row, default=math.nan) / len(samples)) for row in squares]
