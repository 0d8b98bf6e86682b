"""Any run of elementwise layers over one 8-bit value is a table of 256 entries, which the plain kernels fill."""

from collections.abc import Sequence

import torch
from torch import Tensor

from layerscope_engine import layers
from layerscope_engine.graph import Node
from layerscope_engine.layers.elementwise import OLDER_BINARY
from layerscope_engine.tensors import QU8, TensorInfo

from ..kernels.registry import LAYER_KERNELS
from ..kernels.storage import listed, requantise
from .lowering import Fused, LoweringGraph
from .machine import Machine, Stage, chain, converter, is_8_bit

TABLE = "int8 table"
"""The `computed_in` of a step that looks its results up."""

_ELEMENTWISE = (
    layers.Activation, layers.ElementwiseUnary, layers.ElementwiseBinary, layers.Quantize, layers.Dequantize,
    layers.Floor, layers.Prelu, *OLDER_BINARY,
)  # fmt: skip
_LONGEST_RUN = 12
_STEPS = torch.arange(256).byte()


def table(node: Node, graph: LoweringGraph) -> Fused | None:
    source = next((name for name in node.inputs if name not in graph.constants), "")
    if not source or not is_8_bit(graph.info(source)) or not (run := _run_from(node, source, graph)):
        return None
    entries = _entries(run, source, graph)
    if entries.equal(_STEPS):
        return Fused(run, (source,), lambda steps: steps, "copy")
    if bounds := _bounds(entries):
        return Fused(run, (source,), lambda steps: steps.clamp(*bounds), "int8")
    return Fused(run, (source,), _look_up(entries, graph.machine), TABLE)


def recoder(source: TensorInfo, result: TensorInfo, machine: Machine) -> Stage:
    """From held values in one 8-bit quantisation to those in another."""
    entries = _held(requantise(_all_stored(source), source, result))
    return chain() if entries.equal(_STEPS) else _look_up(entries, machine)


def clamp_bounds(node: Node, graph: LoweringGraph) -> tuple[int, int] | None:
    """The held values between which a node clamps its 8-bit input, where that is all that it does."""
    source = node.inputs[0]
    if not _depends_only_on(node, {source}, graph) or not is_8_bit(graph.info(source)):
        return None
    return _bounds(_entries([node], source, graph)) if is_8_bit(node.layer.results[0]) else None


def _bounds(entries: Tensor) -> tuple[int, int] | None:
    low, high = int(entries[0]), int(entries[-1])
    return (low, high) if entries.equal(_STEPS.clamp(low, high)) else None


def _depends_only_on(node: Node, known: set[str], graph: LoweringGraph) -> bool:
    """Whether each output value follows from the `known` values at its position, and from scalar constants."""
    if node not in graph.free or not isinstance(node.layer, _ELEMENTWISE):
        return False
    if any(info.scales for info in node.layer.sources + node.layer.results):
        return False
    varying = [name for name in node.inputs if name not in graph.constants or graph.info(name).size > 1]
    shape = node.layer.results[0].shape
    return all(name in known and name not in graph.constants and graph.info(name).shape == shape for name in varying)


def _run_from(first: Node, source: str, graph: LoweringGraph) -> tuple[Node, ...]:
    """The most nodes, from `first` on, that turn `source` into one 8-bit value and nothing else that is needed."""
    run: list[Node] = []
    best: tuple[Node, ...] = ()
    known, waiting = {source}, [first]
    while (ready := [node for node in waiting if _depends_only_on(node, known, graph)]) and len(run) < _LONGEST_RUN:
        node = min(ready, key=graph.position.__getitem__)
        run.append(node)
        known.add(node.outputs[0])
        waiting = [other for other in (*waiting, *graph.readers(node.outputs[0])) if other not in run]
        if is_8_bit(node.layer.results[0]) and all(graph.is_inside(inner.outputs[0], run) for inner in run[:-1]):
            best = tuple(run)
    return best


def _entries(run: Sequence[Node], source: str, graph: LoweringGraph) -> Tensor:
    """The held result for each held value of `source`."""

    def flat(info: TensorInfo) -> TensorInfo:
        return info.replace(shape=(256,))

    values = {source: _all_stored(graph.info(source))}
    for node in run:
        sources = [values[name] if name in values else graph.constants[name].flatten() for name in node.inputs]
        (values[node.outputs[0]],) = listed(LAYER_KERNELS[type(node.layer)](node.layer.map_tensors(flat), *sources))
    return _held(values[run[-1].outputs[0]])


def _all_stored(info: TensorInfo) -> Tensor:
    return _STEPS if info.dtype is QU8 else converter(torch.int8)(_STEPS)


def _held(stored: Tensor) -> Tensor:
    return stored if stored.dtype is torch.uint8 else converter(torch.uint8)(stored)


def _look_up(entries: Tensor, machine: Machine) -> Stage:
    if not machine.for_cpu:
        resident = entries.to(machine.device)
        return lambda steps: resident[steps.int()]
    translation = entries.numpy().tobytes()

    def translate(steps: Tensor) -> Tensor:
        """Twice as fast as torch's own look-ups, which need their indices widened first."""
        order = sorted(range(steps.dim()), key=steps.stride, reverse=True) if not steps.is_contiguous() else None
        dense = steps.permute(order).contiguous() if order else steps
        found = torch.frombuffer(bytearray(dense.numpy().data).translate(translation), dtype=torch.uint8)
        return found.view(dense.shape).movedim(tuple(range(len(order))), order) if order else found.view(dense.shape)

    return translate
