"""Works out ahead all that does not depend on the input's values: shapes, constants and the course of loops."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from layerscope_engine.base.errors import LayerscopeError
from layerscope_engine.formats.tflite import ABSENT, Operator, Subgraph, Tensor, values_of
from layerscope_engine.formats.tflite.editing import holding, import_alone, renumbered, touched
from layerscope_engine.formats.tflite.folding import FOLDS, folded
from layerscope_engine.formats.tflite.records import STORAGE
from layerscope_engine.layers import StandIn
from layerscope_engine.layers.shapes import broadcast
from layerscope_engine.tensors.quantisation import Array

from ..deviation import EXACT, provided
from ..wiring import Change
from .editor import Editor

MAX_UNROLLED = 20_000
"""The most operators that the loops of a model are followed for."""
MAX_FOLDED_SIZE = 1 << 25
"""The most elements, in all, of the constants that are worked out."""
_MAX_NESTING, _TENSORS_PER_STEP = 8, 8


def _is_plain(tensor: Tensor) -> bool:
    return tensor.type in ("FLOAT32", "INT32", "INT64", "BOOL") and not tensor.sparsity


class _Unroller:
    """Adds to the editor the operators that are left of those that it is given."""

    def __init__(self, editor: Editor) -> None:
        self.editor, self.tensors = editor, editor.tensors
        self.steps = self.folded = 0
        self.computes_both_branches = False
        self._constants: dict[int, dict[int, int]] = {}
        """The copies of each subgraph's constants, which all its calls share."""
        self._read: set[int] = {*editor.inputs}

    def is_known(self, index: int) -> bool:
        tensor = self.tensors[index]
        return _is_plain(tensor) and index not in self._read and bool(tensor.buffer or not tensor.size)

    def run(self, operator: Operator, depth: int = 0) -> None:
        if operator.type == "WHILE":
            self._give(self._loop(operator, depth + 1), operator.outputs)
        elif operator.type == "IF" and not self.is_known(operator.inputs[0]):
            self._give(self._both_branches(operator, depth + 1), operator.outputs)
        elif operator.type == "IF":
            branch = "then" if self._truth(operator.inputs[0]) else "else"
            made = self._call(operator.settings[f"{branch}_subgraph_index"], operator.inputs[1:], depth + 1)
            self._give(made, operator.outputs)
        else:
            self._plain(operator)

    def _truth(self, index: int) -> bool:
        if not self.is_known(index):
            raise LayerscopeError("A condition depends on the input.")
        return bool(values_of(self.tensors[index]).all())

    def _both_branches(self, operator: Operator, depth: int) -> Sequence[int]:
        """Computes both branches of an IF, and chooses between their results."""
        editor, (condition, *arguments), first = self.editor, operator.inputs, len(self.editor.operators)
        taken = self._call(operator.settings["then_subgraph_index"], arguments, depth)
        other = self._call(operator.settings["else_subgraph_index"], arguments, depth)
        tensors = [self.tensors[index] for added in editor.operators[first:] for index in touched(added)]
        if any(tensor.is_variable or tensor.type == "RESOURCE" for tensor in tensors):
            raise LayerscopeError("A branch keeps a state, so it must run only when it is taken.")
        chosen = []
        for pair in zip(taken, other, strict=True):
            shapes = {self.tensors[index].shape for index in pair}
            if len(shapes) > 1 or self.tensors[condition].size != 1:
                raise LayerscopeError("The shape of a result depends on the branch that is taken.")
            test = editor.tensor("", (1,) * len(shapes.pop()), "BOOL")
            editor.copy(condition, test)
            chosen.append(editor.add("SELECT_V2", [test, *pair]))
        self.computes_both_branches = True
        return chosen

    def _loop(self, operator: Operator, depth: int) -> Sequence[int]:
        state: Sequence[int] = operator.inputs
        while self._truth(self._call(operator.settings["cond_subgraph_index"], state, depth)[0]):
            state = self._call(operator.settings["body_subgraph_index"], state, depth)
        return state

    def _call(self, number: int, arguments: Sequence[int], depth: int) -> list[int]:
        graph: Subgraph = self.editor.file.subgraphs[number]
        self.steps += max(len(graph.operators), len(graph.tensors) // _TENSORS_PER_STEP, 1)
        if self.steps > MAX_UNROLLED or depth > _MAX_NESTING:
            raise LayerscopeError("The loops are too long to unroll.")
        indices = self._constants.setdefault(number, {}) | dict(zip(graph.inputs, arguments, strict=True))
        for index, tensor in enumerate(graph.tensors):
            if index not in indices:
                indices[index] = len(self.tensors)
                self.tensors.append(replace(tensor, name=f"{tensor.name}_{len(self.tensors)}"))
                if tensor.buffer:
                    self._constants[number][index] = indices[index]
        for operator in graph.operators:
            self.run(renumbered(operator, indices), depth)
        return [indices[index] for index in graph.outputs]

    def _give(self, sources: Sequence[int], results: Sequence[int]) -> None:
        for source, result in zip(sources, results, strict=True):
            self._settle(result, self.tensors[source].shape)
            if not self.is_known(source) or not self._hold(result, values_of(self.tensors[source])):
                self.editor.copy(source, result)

    def _settle(self, index: int, shape: tuple[int, ...]) -> None:
        self.tensors[index] = replace(self.tensors[index], shape=shape, shape_signature=())

    def _hold(self, index: int, values: Array) -> bool:
        """Makes a tensor a constant, unless it is an output of the model."""
        tensor = self.tensors[index]
        if tensor.type not in STORAGE or values.size != tensor.size:
            raise LayerscopeError(f"The values for {tensor.name} do not fit it.")
        if index not in self.editor.outputs:
            self.folded += values.size
            self.tensors[index] = holding(tensor, values.astype(STORAGE[tensor.type]).reshape(tensor.shape))
        return index not in self.editor.outputs

    def _plain(self, operator: Operator) -> None:
        if operator.type == "CONCATENATION":
            filled = tuple(index for index in operator.inputs if self.tensors[index].size)
            operator = replace(operator, inputs=filled or operator.inputs)
        model, importer, _ = import_alone(operator, self.tensors)
        is_opaque = any(isinstance(node.layer, StandIn) and not node.operation for node in model.nodes)
        if is_opaque and any(-1 in self.tensors[index].shape_signature[1:] for index in operator.outputs):
            raise LayerscopeError(f"The shapes that {operator.kind} makes cannot be worked out.")
        for index, value in zip(operator.outputs, model.outputs, strict=True):
            self._settle(index, model.tensors[value].shape)
        if len(operator.outputs) == 1 and _is_plain(result := self.tensors[operator.outputs[0]]):
            values = importer.known(importer.graph.outputs[0])
            values = self._computed(operator, result) if values is None else values
            if values is not None and self._hold(operator.outputs[0], values):
                return
        only = operator.type == "CONCATENATION" and len(operator.inputs) == 1
        if only and operator.settings["fused_activation_function"] == "NONE":
            self.editor.copy(operator.inputs[0], operator.outputs[0])
        else:
            self.editor.operators.append(operator)

    def _computed(self, operator: Operator, result: Tensor) -> Array | None:
        """The values that are too many for the front end to work out."""
        if self.folded + result.size > MAX_FOLDED_SIZE:
            return None
        if operator.type == "ZEROS_LIKE":
            return np.zeros(result.shape)
        if not operator.inputs or ABSENT in operator.inputs or not all(map(self.is_known, operator.inputs)):
            return None
        if operator.type == "FILL":
            return np.full(result.shape, values_of(self.tensors[operator.inputs[1]]).item())
        if operator.type == "BROADCAST_TO":
            values = values_of(self.tensors[operator.inputs[0]])
            return np.broadcast_to(values, broadcast(values.shape, result.shape))
        if operator.type == "RANGE":
            start, _, step = (values_of(self.tensors[index]) for index in operator.inputs)
            return np.asarray(start + step * np.arange(result.size))
        if operator.type in FOLDS:
            given = [values_of(self.tensors[index]) for index in operator.inputs]
            return folded(operator.type, operator.settings, given, result.size)
        return None


def static_shapes(editor: Editor) -> Change | None:
    """An input whose size is open, beyond its batch, has to be given one first."""
    signatures = [editor.tensors[index].shape_signature for index in editor.inputs]
    if any(-1 in signature[1:] for signature in signatures):
        return None
    unroller, made = _Unroller(editor), {index for slot in editor.slots for o in slot for index in o.outputs}
    for index in {index for slot in editor.slots for operator in slot for index in touched(operator)} - made:
        editor.tensors[index] = replace(editor.tensors[index], shape_signature=())
    for number, slot in enumerate(editor.slots):
        for operator in slot:
            unroller.run(operator)
        editor.place(number)
    deviation = provided("The batch size is no longer open.") if any(-1 in shape for shape in signatures) else EXACT
    if not editor.numbered("WHILE", "IF"):
        advice = "Export with static shapes, batch included, so that the converter folds the shape arithmetic."
        return Change("Fix every shape, and fold what follows from shapes and constants", advice, deviation)
    editor.drops_subgraphs = True
    if unroller.computes_both_branches:
        deviation |= provided("Where a condition depends on the input, both branches are computed in every run.")
    advice = "Export with static shapes and with loops unrolled, such as with unroll=True on a Keras RNN."
    return Change("Unroll the loops and branches, and fix every shape", advice, deviation)
