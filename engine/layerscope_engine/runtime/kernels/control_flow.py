"""Runs a .tflite file's IF and WHILE.

A loop's shapes can change from one round to the next. So each operator of a subgraph is read anew, with its operands
as constants, and computed by the plain kernels.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from layerscope_engine.formats.tflite import Operator, Subgraph, records, values_of
from layerscope_engine.formats.tflite.control_flow import CONTROL_FLOW, Call
from layerscope_engine.formats.tflite.editing import holding, import_alone
from layerscope_engine.layers import StandIn
from layerscope_engine.tensors import shape_text
from layerscope_engine.tensors.quantisation import Array

from .registry import bound_kernel, operation
from .storage import listed

MAX_STEPS = 50_000
"""The most operators that one IF or WHILE runs."""
_MAX_NESTING = 8


def _computed(operator: Operator, tensors: Sequence[records.Tensor]) -> list[Array]:
    """Returns the results of a plain operator whose operands are all constants."""
    model = import_alone(operator, tensors)[0]
    values = {name: torch.tensor(weights.read()) for name, weights in model.constants.items()}
    for node in model.nodes:
        if not (function := bound_kernel(node)):
            raise ValueError(f"the engine has no kernel for {operator.kind}.")
        values.update(zip(node.outputs, listed(function(*[values[name] for name in node.inputs])), strict=True))
    return [values[name].numpy() for name in model.outputs]


class _Interpreter:
    def __init__(self, subgraphs: Sequence[Subgraph]) -> None:
        self.subgraphs, self.steps = subgraphs, 0

    def run(self, operator: Operator, operands: list[Array], depth: int = 0) -> list[Array]:
        """Runs an IF or a WHILE."""
        numbers = operator.settings
        if operator.type == "IF":
            branch = "then" if operands[0].all() else "else"
            return self._call(numbers[f"{branch}_subgraph_index"], operands[1:], depth)
        while self._call(numbers["cond_subgraph_index"], operands, depth)[0].all():
            operands = self._call(numbers["body_subgraph_index"], operands, depth)
        return operands

    def _call(self, number: int, arguments: list[Array], depth: int) -> list[Array]:
        graph = self.subgraphs[number]
        self.steps += max(len(graph.operators), 1)
        if self.steps > MAX_STEPS or depth > _MAX_NESTING:
            raise ValueError(f"it takes more than {MAX_STEPS:,} operators, or calls itself.")
        tensors = [*graph.tensors]

        def hold(indices: Sequence[int], values: list[Array]) -> None:
            for index, given in zip(indices, values, strict=True):
                tensors[index] = holding(tensors[index], given)

        hold(graph.inputs, arguments)
        for operator in graph.operators:
            if operator.type in CONTROL_FLOW:
                hold(operator.outputs, self.run(operator, [values_of(tensors[i]) for i in operator.inputs], depth + 1))
            else:
                hold(operator.outputs, _computed(operator, tensors))
        return [values_of(tensors[index]) for index in graph.outputs]


@operation("tflite.call")
def call_subgraphs(layer: StandIn, *sources: Tensor, call: Call) -> list[Tensor]:
    results = _Interpreter(call.subgraphs).run(call.operator, [source.cpu().numpy() for source in sources])
    for result, info in zip(results, layer.outputs, strict=True):
        if result.size != info.size:
            raise ValueError(f"a result is {shape_text(result.shape)}, where the file says {shape_text(info.shape)}.")
    device = sources[0].device
    return [torch.tensor(r, device=device).reshape(info.shape) for r, info in zip(results, layer.outputs, strict=True)]
