"""Runs a model and a changed copy of it on the same inputs, and measures how far their values differ."""

import itertools
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from layerscope_engine.base.errors import LayerscopeError
from layerscope_engine.base.progress import Progress
from layerscope_engine.base.wording import listed
from layerscope_engine.formats.tflite import TfLiteSource
from layerscope_engine.graph import Model, Node
from layerscope_engine.graph.index import live_nodes
from layerscope_engine.tensors import Shape, TensorInfo, shape_text
from layerscope_engine.tensors.quantisation import decoded, encoded
from layerscope_engine.transforms.conversion.layout import REORDERED
from layerscope_engine.transforms.fixes.tflite import run_pass
from layerscope_engine.transforms.fixes.tflite.loops import static_shapes
from layerscope_engine.transforms.fixes.tflite.state import state_outside

from .accuracy import distance
from .execution import Prepared, runnable_model
from .kernels import bound_kernel
from .memory import free_host_bytes, needed_bytes
from .plain import compile_plain, to_tensor
from .samples import Array, stored_type
from .torch_state import default_settings

ROUNDING = 1e-5
"""A difference up to this is put down to Float32's rounding."""
_CHANNELS_LAST, _CHANNELS_FIRST = (0, 2, 3, 1), (0, 3, 1, 2)
_MOST_AXES = 5


@dataclass(frozen=True, slots=True)
class OutputDifference:
    """How far one output has moved."""

    name: str
    difference: float
    """The norm of the change over that of the original; for plain integers, the share of them that differ."""
    largest: float
    """The largest change of one element, in real values."""
    step: float
    """The change that the output's type cannot avoid: one step if it is quantised."""
    strays_at: Node | None
    """The first of the original's layers, of those that the output depends on, that differs by more than rounding."""


@dataclass(frozen=True, slots=True)
class Differences:
    """All that one run of both models shows."""

    outputs: tuple[OutputDifference, ...]
    layers: Mapping[Node, float]
    """The difference after each of the original's layers whose result the copy has too."""
    notes: tuple[str, ...]


def comparable(model: Model) -> tuple[Model, list[str]]:
    """Returns a model in a form that the engine can run, where a .tflite's variables or loops keep it from that.

    With it come notes on the changes, whose own effect a comparison then cannot show.
    """
    notes = []
    for file_pass in (state_outside, static_shapes):
        if not isinstance(model.source, TfLiteSource) or all(map(bound_kernel, model.nodes)):
            break
        if passed := run_pass(model, file_pass):
            model = passed.model
            notes.append(
                f"To run, the original needed this change too, so it is not checked: {passed.change.description}."
            )
    return model, notes


def _twins(ours: tuple[str, ...], theirs: tuple[str, ...], what: str) -> dict[str, str]:
    """Pairs the original's inputs or outputs with the copy's: by name, or in order if they were renamed."""
    if set(ours) <= set(theirs):
        return dict(zip(ours, ours, strict=True))
    lost, new = ([name for name in one if name not in other] for one, other in ((ours, theirs), (theirs, ours)))
    if len(lost) == len(new):
        return {name: name for name in ours} | dict(zip(lost, new, strict=True))
    if what == "input" and not new:
        return dict(zip(theirs, theirs, strict=True))
    raise LayerscopeError(f"The changed model has no {what} {listed(lost)}: its {what}s are {listed(theirs)}.")


def _turned(shape: Shape) -> Shape:
    return tuple([shape[axis] for axis in _CHANNELS_LAST]) if len(shape) == 4 else shape


def _is_same_shape(ours: Shape, theirs: Shape) -> bool:
    return ours == theirs or math.prod(ours) == math.prod(theirs) == 1


def _has_turned(original: Model, changed: Model, ends: Mapping[str, str], channels_last: bool) -> bool:
    """Says whether the copy's inputs and outputs have gone from channels first to channels last."""
    shapes = {name: (original.tensors[name].shape, changed.tensors[twin].shape) for name, twin in ends.items()}
    turned = channels_last or any(ours != theirs == _turned(ours) for ours, theirs in shapes.values())
    for name, (ours, theirs) in shapes.items():
        if not _is_same_shape(_turned(ours) if turned else ours, theirs):
            raise LayerscopeError(
                f"{name} is {shape_text(ours)} in the original and {shape_text(theirs)} in the changed model. "
                "Load both with the same shapes."
            )
    return turned


def _fed(
    original: Model, changed: Model, ends: Mapping[str, str], given: Mapping[str, Array], turned: bool
) -> dict[str, Array]:
    """Returns the same real values as the copy's inputs take them. An input that only it has is zero."""
    feed = {}
    for name in changed.inputs:
        info = changed.tensors[name]
        feed[name] = encoded(np.zeros(info.shape), info).astype(stored_type(changed, name))
    for name, twin in ends.items():
        values, info = decoded(given[name], original.tensors[name]), changed.tensors[twin]
        if turned and values.ndim == 4:
            values = values.transpose(_CHANNELS_LAST)
        stored = encoded(values, info) if info.is_scaled else values.astype(feed[twin].dtype)
        feed[twin] = stored.reshape(info.shape)
    return feed


def _values(model: Model, feed: Mapping[str, Array], progress: Progress, label: str) -> Iterator[tuple[str, Array]]:
    """Runs the plain kernels, and yields each value as it is computed, and then the outputs that none computes."""
    prepared, done = Prepared(compile_plain(model)), set[str]()
    given = {name: to_tensor(feed[name]) for name in model.inputs}
    for count, made in enumerate(prepared.stepwise(list(given.values()))):
        done.update(made)
        yield from ((name, values.numpy()) for name, values in made.items())
        progress(count + 1, len(prepared.program.steps), label)
    at_hand = {**prepared.program.constants, **given}
    yield from ((name, at_hand[name].numpy()) for name in model.outputs if name not in done)


def difference(values: Array, right: Array) -> float:
    """Returns the measure of `OutputDifference.difference`, for real values of one shape."""
    if right.dtype.kind in "iub" and values.dtype.kind in "iub":
        return float(np.mean(values != right)) if right.size else 0.0
    found = distance(to_tensor(values), to_tensor(right))
    return math.inf if found is None else found


def _difference_in_any_order(values: Array, right: Array) -> float | None:
    """Measures a value whose axes the layout pass may have moved. None if no order gives it the right shape."""
    values, right = values.squeeze(), right.squeeze()
    orders = itertools.permutations(range(values.ndim)) if values.ndim <= _MOST_AXES else [range(values.ndim)]
    found = []
    for view in map(values.transpose, orders):
        if view.shape == right.shape:
            found.append(difference(view, right))
            if found[-1] <= ROUNDING:
                break
    return min(found, default=None)


def _largest(values: Array, right: Array) -> float:
    finite = np.isfinite(right)
    gaps = np.abs(values[finite].astype(complex if right.dtype.kind == "c" else float) - right[finite])
    return float(np.nan_to_num(gaps, nan=math.inf, posinf=math.inf).max(initial=0))


def _step(*infos: TensorInfo) -> float:
    return max((max(info.scales or [info.scale]) for info in infos if info.is_scaled), default=0.0)


def _inner_twins(original: Model, changed: Model) -> dict[str, str]:
    """Pairs the copy's computed values with the original's. None are paired if the original's cannot all be held."""
    written = {name for node in original.nodes for name in node.outputs}
    twins = {name: name.removesuffix(REORDERED) for node in changed.nodes for name in node.outputs}
    twins = {theirs: ours for theirs, ours in twins.items() if ours in written}
    held = sum(original.tensors[name].nbytes for name in set(twins.values()))
    return twins if 2 * (held + needed_bytes(changed)) < free_host_bytes() else {}


@default_settings()
def differences(
    original: Model,
    changed: Model,
    inputs: Mapping[str, Array],
    progress: Progress,
    *,
    channels_last: bool = False,
    by_layer: bool = True,
) -> Differences:
    """Runs both models on the plain kernels, and compares their real values.

    Args:
        original: The model whose values count as right.
        changed: Its copy. It may store inputs and outputs in other types, and may have more of them.
        inputs: The original's, in their stored types.
        progress: Is told the steps done, their total and what they belong to.
        channels_last: Says that the copy's inputs and outputs have turned, where their shapes do not show it.
        by_layer: False compares only the outputs, which takes less time and memory.
    """
    original, changed = runnable_model(original), runnable_model(changed)
    outputs = _twins(original.outputs, changed.outputs, "output")
    ends = _twins(original.inputs, changed.inputs, "input")
    turned = _has_turned(original, changed, ends | outputs, channels_last)
    twins = _inner_twins(original, changed) if by_layer else {}
    kept = {*twins.values(), *outputs}
    right = {name: x for name, x in _values(original, inputs, progress, "Running the original") if name in kept}
    if any(right[name].size for name in outputs) and not any(np.isfinite(right[name]).any() for name in outputs):
        raise LayerscopeError("On these inputs, all of the original's outputs are infinite or NaN. Give other inputs.")

    by_value: dict[str, float] = {}
    got: dict[str, Array] = {}
    for name, stored in _values(changed, _fed(original, changed, ends, inputs, turned), progress, "Running the copy"):
        if name in changed.outputs:
            got[name] = decoded(stored, changed.tensors[name])
        if (twin := twins.get(name)) and twin in right:
            real = decoded(stored, changed.tensors[name]), decoded(right[twin], original.tensors[twin])
            if (found := _difference_in_any_order(*real)) is not None:
                by_value[twin] = found
    compared = {node: [by_value[name] for name in node.outputs if name in by_value] for node in original.nodes}
    after_layer = {node: max(found) for node, found in compared.items() if found}

    rows, notes = [], []
    for name, twin in outputs.items():
        expected, values = decoded(right[name], original.tensors[name]), got[twin]
        values = values.transpose(_CHANNELS_FIRST) if turned and values.ndim == 4 else values
        strays = (node for node in live_nodes(original.nodes, [name]) if after_layer.get(node, 0) > ROUNDING)
        if values.size == expected.size:
            values = values.reshape(expected.shape)
            moved = difference(values, expected), _largest(values, expected)
        else:
            moved = math.inf, math.inf
        rows.append(
            OutputDifference(name, *moved, _step(original.tensors[name], changed.tensors[twin]), next(strays, None))
        )
        if not np.isfinite(expected).all():
            notes.append(f"Where the original's {name} is infinite or NaN, it is not compared.")
    if added := [name for name in changed.inputs if name not in ends.values()]:
        notes.append(f"The inputs that only the copy has were zero: {listed(added)}.")
    return Differences(tuple(rows), after_layer, tuple(notes))
