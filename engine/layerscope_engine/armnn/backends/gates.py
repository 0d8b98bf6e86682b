"""Which of an LSTM's constant tensors its descriptor calls for."""

import functools
from typing import NamedTuple

from layerscope_engine.layers import Lstm, QLstm, UnidirectionalSequenceLstm
from layerscope_engine.layers.recurrent import GATES, gate_bias
from layerscope_engine.support import Rule
from layerscope_engine.support.rules import Found
from layerscope_engine.tensors import TensorInfo

AnyLstm = Lstm | QLstm | UnidirectionalSequenceLstm
Names = tuple[str, ...]


class Members(NamedTuple):
    """The names of the constants that Arm NN reads, by what they do."""

    from_input: Names
    recurrent: Names
    biases: Names
    peepholes: Names
    norms: Names
    projection: Names
    projection_bias: Names


@functools.cache
def _members(cifg: bool, peephole: bool, layer_norm: bool, projection: bool, projection_bias: bool) -> Members:
    gates = GATES[1:] if cifg else GATES
    return Members(
        tuple(f"input_to_{gate}_weights" for gate in gates),
        tuple(f"recurrent_to_{gate}_weights" for gate in gates),
        tuple(map(gate_bias, gates)),
        tuple(f"cell_to_{gate}_weights" for gate in gates if peephole and gate != "cell"),
        tuple(f"{gate}_layer_norm_weights" for gate in gates if layer_norm),
        ("projection_weights",) if projection else (),
        ("projection_bias",) if projection and projection_bias else (),
    )


def members_of(layer: AnyLstm) -> Members:
    d, biased = layer.descriptor, layer.projection_bias is not None
    return _members(d.cifg_enabled, d.peephole_enabled, d.layer_norm_enabled, d.projection_enabled, biased)


def members_read(layer: AnyLstm) -> dict[str, TensorInfo]:
    """The constants that are both called for and present, by name."""
    held = layer.__dict__
    return {name: held[name] for names in members_of(layer) for name in names if held[name] is not None}


def members_missing(layer: AnyLstm, rule: Rule) -> Found:
    """A finding for each constant that is called for and absent."""
    held = layer.__dict__
    absent = [name for names in members_of(layer) for name in names if held[name] is None]
    return tuple(rule(name, why=why_needed(name)) for name in absent)


def why_needed(name: str) -> str:
    """The option that calls for an optional constant, worded to follow "An LSTM"."""
    if name.startswith("cell_to"):
        return "with peephole_enabled"
    if name.startswith("projection"):
        return "with projection_enabled"
    return "with layer_norm_enabled" if "layer_norm" in name else "without cifg_enabled"
