"""The LSTM operators of a .tflite file, unrolled in Float32.

LiteRT keeps an LSTM's state from one inference to the next, and Arm NN starts each from zero. An LSTM that takes a
single step is of no use without that state, so it becomes inputs and outputs of the model.
"""

from collections.abc import Sequence
from dataclasses import replace

from layerscope_engine import layers
from layerscope_engine.formats.tflite import TfLiteSource
from layerscope_engine.graph import Model, ModelBuilder, Node
from layerscope_engine.graph.edits import Nodes, reading, substituted
from layerscope_engine.tensors import TensorInfo

from ..deviation import provided
from ..recurrent import AnyLstm, can_unroll, cell_limit, unrolled
from ..tflite.state import state_passed
from ..wiring import Change, Wiring
from .rewriter import Edited, Faults, faulty_nodes, is_static

MAX_STEPS = 800
"""Of all of a model's LSTMs together. Each takes about 25 operators."""
_STATES = {"hidden": "output_state", "cell": "cell_state"}
_FROM_ZERO = provided("Each inference starts from a state of zeros, as Arm NN's own LSTM does.")


def _steps(layer: AnyLstm) -> int:
    return 1 if isinstance(layer, layers.Lstm) else layer.input.shape[0 if layer.descriptor.time_major else 1]


def _faulty_lstms(model: Model, faults: Faults) -> dict[Node, AnyLstm]:
    if not isinstance(model.source, TfLiteSource):
        return {}
    nodes = filter(is_static, faulty_nodes(model, faults))
    return {node: node.layer for node in nodes if isinstance(node.layer, AnyLstm) and can_unroll(node.layer)}


def _values(node: Node) -> dict[str, str]:
    """Returns the value for each of a node's tensors, by the tensor's name in the layer."""
    layer = node.layer
    names = [*layer.source_names, *(name for name in layer.tensors if name not in layer.source_names)]
    return dict(zip(names, node.inputs + node.outputs, strict=True))


def _carries_state(model: Model, node: Node, layer: AnyLstm) -> bool:
    return _steps(layer) == 1 and all(_values(node)[f"{state}_in"] in model.constants for state in _STATES.values())


def _with_state_outside(model: Model, nodes: Sequence[Node]) -> tuple[Model, list[Node]]:
    """Returns the model with each node's state as Float32 inputs and outputs, and the nodes that take their places."""
    builder, changed = ModelBuilder(), dict[Node, Node]()
    builder.tensors = dict(model.tensors)
    inputs, outputs = [*model.inputs], [*model.outputs]
    for node in nodes:
        layer, values = node.layer, _values(node)
        assert isinstance(layer, AnyLstm)
        tensors = dict(layer.tensors)
        for word, state in _STATES.items():
            for side, ends in (("in", inputs), ("out", outputs)):
                slot = f"{state}_{side}"
                tensors[slot] = TensorInfo(tensors[slot].shape)
                values[slot] = builder.value(f"{values['output']}/{word}:{side}", tensors[slot])
                ends.append(values[slot])
        layer = layer.exactly(tensors, layer.descriptor.replace(clipping_thres_cell=cell_limit(layer)))
        names, count = tuple(values.values()), len(node.inputs)
        changed[node] = replace(node, layer=layer, inputs=names[:count], outputs=names[count:], rewritten=True)
    every = tuple(changed.get(node, node) for node in model.nodes)
    opened = replace(model, nodes=every, tensors=builder.tensors, inputs=tuple(inputs), outputs=tuple(outputs))
    return opened, [*changed.values()]


def _unrolled(model: Model, lstms: dict[Node, AnyLstm]) -> Edited | None:
    if not 0 < sum(map(_steps, lstms.values())) <= MAX_STEPS:
        return None
    streaming = [node for node, layer in lstms.items() if _carries_state(model, node, layer)]
    others = [node for node in lstms if node not in streaming]
    model, streaming = _with_state_outside(model, streaming)
    chains: dict[Nodes, Model] = {}
    changes: list[Change] = []
    for node in streaming + others:
        assert isinstance(node.layer, AnyLstm)
        step = unrolled(Wiring(node, ()), node.layer)
        chains[node,] = reading(step.chain, node.inputs)
        change = step.change
        changes.append(replace(change, deviation=change.deviation | _FROM_ZERO) if node in others else change)
    if streaming:
        changes.append(state_passed(2 * len(streaming), "zeros"))
    return Edited(substituted(model, chains), changes)


def stateful_lstms_unrolled(model: Model, faults: Faults) -> Edited | None:
    """Unrolls those that no smaller change mends: the quantised ones, and those that carry their state."""
    lstms = {
        node: layer
        for node, layer in _faulty_lstms(model, faults).items()
        if layer.input.is_scaled or _carries_state(model, node, layer)
    }
    return _unrolled(model, lstms)


def lstms_unrolled(model: Model, faults: Faults) -> Edited | None:
    """Unrolls any, even one that takes more layers than the search for a single operator's fix allows."""
    return _unrolled(model, _faulty_lstms(model, faults))
