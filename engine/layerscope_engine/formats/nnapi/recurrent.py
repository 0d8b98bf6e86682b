"""What both readings do for the four LSTMs."""

from collections.abc import Mapping
from typing import Any

from layerscope_engine import layers
from layerscope_engine.layers.recurrent import GATES
from layerscope_engine.tensors import TensorInfo

from .lowering import Lowering
from .signatures import SIGNATURES

LSTMS: dict[str, type[layers.Layer]] = {
    "LSTM": layers.Lstm,
    "UNIDIRECTIONAL_SEQUENCE_LSTM": layers.UnidirectionalSequenceLstm,
    "QUANTIZED_LSTM": layers.QLstm,
    "QUANTIZED_16BIT_LSTM": layers.QuantizedLstm,
}
_QUANTISED_STATES = {"output_state_in": "previous_output_in", "cell_state_in": "previous_cell_state_in"}
_INPUT_GATE = ("input_to_input_weights", "recurrent_to_input_weights", "input_gate_bias")


def given_tensors(op: Lowering) -> dict[str, int]:
    """The position of each tensor that is not omitted, by name."""
    return {p.name: position for position, p in enumerate(op.parameters) if not p.is_scalar and op.has(position)}


def _check_groups(op: Lowering, given: Mapping[str, int]) -> None:
    gates = GATES if any(name in given for name in _INPUT_GATE) else GATES[1:]
    peepholes = [f"cell_to_{gate}_weights" for gate in gates if gate != "cell"]
    groups = {  # What switches each on, and what it then needs.
        "input gate": (_INPUT_GATE, _INPUT_GATE),
        "projection": (["projection_bias"], ["projection_weights"]),
        "peepholes": (peepholes[-2:], peepholes),
        "layer normalisation": (
            [f"{gate}_layer_norm_weights" for gate in GATES],
            [f"{gate}_layer_norm_weights" for gate in gates],
        ),
    }
    for group, (switches, needed) in groups.items():
        missing = [name for name in needed if name not in given]
        if missing and any(name in given for name in switches):
            raise op.incomplete_lstm(group, missing)


def _fields(op: Lowering) -> dict[str, Any]:
    o, kind = op.options, op.operator.kind
    if kind == "QUANTIZED_16BIT_LSTM":
        return {}
    if kind == "QUANTIZED_LSTM":
        scales = {name: value for name, value in o.items() if name.endswith(("_scale", "_zero_point"))}
        return {"cell_clip": o["cell_clip"], "projection_clip": o["proj_clip"], **scales}
    clips = {"clipping_thres_cell": o["cell_clip"], "clipping_thres_proj": o["proj_clip"]}
    return {"activation_func": o["cell_activation"], "time_major": o["time_major"], **clips}


def declared_results(op: Lowering) -> dict[str, TensorInfo]:
    """The outputs by name. One that is not declared in full has its shape left to be inferred."""
    names = [parameter.name for parameter in SIGNATURES[op.operator.kind].outputs.parameters]
    return {
        name: op.result(position) if op.declared(position).is_static else op.result(position).replace(shape=None)
        for position, name in enumerate(names[: len(op.operator.outputs)])
    }


def add_lstm(op: Lowering, given: Mapping[str, int], results: Mapping[str, TensorInfo]) -> list[str]:
    """Adds the layer, and returns its values in the order of `results`."""
    _check_groups(op, given)
    kind = LSTMS[op.operator.kind]
    sources = {name if name in kind.slots else _QUANTISED_STATES[name]: op.value(at) for name, at in given.items()}
    if kind is layers.QLstm and "projection_weights" not in given:  # Its outputs are then the hidden state as stored.
        hidden = {"scale": op.options["hidden_state_scale"], "offset": op.options["hidden_state_zero_point"]}
        results = {**results, **{name: results[name].replace(**hidden) for name in ("output_state_out", "output")}}
    made = op.add_all(kind, sources, **results, **_fields(op))
    by_name = dict(zip((slot.name for slot in kind.result_slots), made, strict=True))
    return [by_name[name] for name in results]
