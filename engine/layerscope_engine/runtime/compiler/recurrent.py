"""Float LSTMs, with their weights converted and joined once."""

import functools
from collections.abc import Callable

import torch
from torch import Tensor

from layerscope_engine import layers
from layerscope_engine.graph import Node
from layerscope_engine.layers.recurrent import GATES, gate_bias

from ..kernels.recurrent import Cell, operand_names
from .lowering import Fused, LoweringGraph
from .machine import Machine, is_float

_TANH = 4


def lstm(node: Node, graph: LoweringGraph) -> Fused | None:
    layer, machine = node.layer, graph.machine
    if not isinstance(layer, layers.Lstm | layers.UnidirectionalSequenceLstm) or not is_float(layer.input):
        return None
    values = dict(zip(layer.source_names, node.inputs, strict=True))
    operands = tuple(values.pop(name) for name in operand_names(layer))
    if any(graph.info(name).dtype is not layer.input.dtype for name in operands + node.outputs):
        return None
    if not all(name in graph.constants for name in values.values()):
        return None
    cell = Cell(layer, {slot: graph.constants[name].to(machine.device) for slot, name in values.items()})
    results = _in_one_call(cell, machine) if _is_textbook(layer) else cell.results
    held = machine.held(layer.input)

    def run(*given: Tensor) -> list[Tensor]:
        return [result.to(held) for result in results(*map(Tensor.float, given))]

    return Fused((node,), operands, run, "float32")


def _is_textbook(layer: layers.Lstm | layers.UnidirectionalSequenceLstm) -> bool:
    """Whether it is the sequence LSTM that torch has a kernel for."""
    d = layer.descriptor
    varied = d.cifg_enabled or d.peephole_enabled or d.projection_enabled or d.layer_norm_enabled
    is_sequence = isinstance(layer, layers.UnidirectionalSequenceLstm)
    return is_sequence and not varied and d.activation_func == _TANH and d.clipping_thres_cell <= 0


def _in_one_call(cell: Cell, machine: Machine) -> Callable[[Tensor, Tensor, Tensor], list[Tensor]]:
    """Returns the layer as torch's own LSTM, which is oneDNN's on a CPU and cuDNN's on a GPU."""
    bias = torch.cat([cell.real[gate_bias(gate)] for gate in GATES])
    weights = [cell.input_weights, cell.recurrent_weights, bias, torch.zeros_like(bias)]
    run = functools.partial(
        torch.lstm, params=weights if machine.for_cpu else _in_one_block(weights), has_biases=True, num_layers=1,
        dropout=0.0, train=False, bidirectional=False, batch_first=not cell.options.time_major,
    )  # fmt: skip

    def results(x: Tensor, output: Tensor, state: Tensor) -> list[Tensor]:
        outputs, output, state = run(x, [output[None].contiguous(), state[None].contiguous()])
        return [output[0], state[0], outputs]

    return results


def _in_one_block(weights: list[Tensor]) -> list[Tensor]:
    """Returns copies of the weights in the one block that cuDNN wants, which torch's module lays out."""
    module = torch.nn.LSTM(weights[0].shape[1], weights[1].shape[1], device="meta")
    module.to_empty(device=weights[0].device).requires_grad_(False)
    for parameter, values in zip(module.parameters(), weights, strict=True):
        parameter.copy_(values)
    return list(module.parameters())
