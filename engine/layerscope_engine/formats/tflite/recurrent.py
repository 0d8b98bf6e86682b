"""Handlers for the LSTM operators, whose inputs come in one fixed order."""

from collections.abc import Mapping
from typing import Any

from layerscope_engine import layers
from layerscope_engine.base.errors import LayerscopeError, ShapeError
from layerscope_engine.layers.recurrent import GATES
from layerscope_engine.tensors import TensorInfo

from ..positional.operators import LSTM_INPUTS
from . import schema
from .lowering import Lowering, shared

HIDDEN, CELL, FIRST_NORM = 18, 19, 20
_GATE_SCALE = 2.0**-12
"""Of a gate before its activation, where no layer normalisation gives it another."""


def lstm_sources(op: Lowering) -> dict[str, str]:
    return {name: op.value(position) for position, name in enumerate(LSTM_INPUTS) if op.has(position)}


def lstm_fields(op: Lowering, sources: Mapping[str, str]) -> dict[str, Any]:
    o, between = op.options, [op.describe(index) for index in op.operator.intermediates]
    own_scales = len(between) > 3 and "forget_layer_norm_weights" in sources
    fields = {
        "activation_func": schema.enumeration("ActivationFunctionType").number(o["fused_activation_function"]),
        "clipping_thres_cell": o["cell_clip"],
        "clipping_thres_proj": o["proj_clip"],
        "time_major": o.get("time_major", False),
    }
    for position, gate in enumerate(GATES):
        fields[f"{gate}_intermediate_scale"] = between[position].scale if own_scales else _GATE_SCALE
    if len(between) > 4:
        fields |= {"hidden_state_scale": between[4].scale, "hidden_state_zero_point": between[4].offset}
    return fields


def _states(op: Lowering, batch: int) -> dict[str, TensorInfo]:
    """The states that the layer gives out. LiteRT keeps them in variables, in any shape of the right size."""
    units, outputs = op.shape(LSTM_INPUTS.index("recurrent_to_forget_weights"), 2)
    return {
        "output_state_out": op.info(HIDDEN).replace(shape=(batch, outputs), constant=False),
        "cell_state_out": op.info(CELL).replace(shape=(batch, units), constant=False),
    }


def armnn_sequence(op: Lowering, members: Mapping[str, str], name: str | None = None) -> str:
    """Arm NN's front ends give the states the input's first dimension for their batch, even if that is time."""
    given, cell, output = op.info(0), op.info(CELL), op.result()
    if output.rank < 3 or cell.rank < 2:
        raise ShapeError("Its output needs 3 dimensions and its cell state 2.")
    sources = {**members, "input": op.value(0), "output_state_in": op.value(HIDDEN), "cell_state_in": op.value(CELL)}
    return op.add_all(
        layers.UnidirectionalSequenceLstm, sources, name, output=output,
        output_state_out=TensorInfo((given.shape[0], output.shape[2]), given.dtype, given.scale, given.offset),
        cell_state_out=cell.replace(shape=(given.shape[0], cell.shape[1]), constant=False),
        **lstm_fields(op, sources),
    )[-1]  # fmt: skip


@shared("UNIDIRECTIONAL_SEQUENCE_LSTM", "LSTM")
def lstm(op: Lowering) -> str:
    o, sequence = op.options, op.operator.type != "LSTM"
    if o.get("diagonal_recurrent_tensors") or o.get("kernel_type", "FULL") != "FULL":
        raise LayerscopeError("It is a form of LSTM that Arm NN has no layer for.")
    steps = op.shape(0, 3 if sequence else 2)[:-1]
    batch = steps[1 if o.get("time_major") else 0]
    results, sources = _states(op, batch), lstm_sources(op)
    hidden, cell = results.values()
    sources |= {"output_state_in": op.state(HIDDEN, hidden.shape), "cell_state_in": op.state(CELL, cell.shape)}
    results["output"] = op.result(0, (*steps, hidden.shape[1]))
    if not sequence:
        results["scratch_buffer"] = cell.replace(shape=(batch, cell.shape[1] * (4 if op.has(1) else 3)))
    kind = layers.UnidirectionalSequenceLstm if sequence else layers.Lstm
    return op.add_all(kind, sources, **results, **lstm_fields(op, sources))[-1]
