"""Which of an LSTM's constant tensors its descriptor calls for."""

import functools

from ...layers import Lstm, QLstm, UnidirectionalSequenceLstm
from ...layers.recurrent import GATES, gate_bias
from ...tensors import TensorInfo

AnyLstm = Lstm | QLstm | UnidirectionalSequenceLstm


@functools.cache
def _names(cifg: bool, peephole: bool, projection: bool, layer_norm: bool) -> tuple[str, ...]:
    gates = GATES[cifg:]
    names = [f"{source}_to_{gate}_weights" for source in ("input", "recurrent") for gate in gates]
    names += map(gate_bias, gates)
    names += [f"cell_to_{gate}_weights" for gate in gates if peephole and gate != "cell"]
    names += [f"{gate}_layer_norm_weights" for gate in gates if layer_norm]
    return (*names, "projection_weights") if projection else tuple(names)


def enabled_members(layer: AnyLstm) -> dict[str, TensorInfo | None]:
    """The constants that Arm NN reads, by name, with None for one that is needed and missing."""
    d, held = layer.descriptor, vars(layer)
    names = _names(d.cifg_enabled, d.peephole_enabled, d.projection_enabled, d.layer_norm_enabled)
    members = {name: held[name] for name in names}
    if d.projection_enabled and layer.projection_bias:
        members["projection_bias"] = layer.projection_bias
    return members


def why_needed(name: str) -> str:
    """The option that calls for an optional constant, worded to follow "An LSTM"."""
    if name.startswith("cell_to"):
        return "with peephole_enabled"
    if name.startswith("projection"):
        return "with projection_enabled"
    return "with layer_norm_enabled" if "layer_norm" in name else "without cifg_enabled"
