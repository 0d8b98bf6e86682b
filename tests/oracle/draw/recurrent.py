"""The four LSTM layers."""

from .tensors import makes


@makes("Lstm", "UnidirectionalSequenceLstm", "QLstm", "QuantizedLstm")
def lstm(d, layer):
    flags = {
        f"{name}_enabled": layer != "QuantizedLstm" and d.maybe(0.3)
        for name in ("cifg", "peephole", "projection", "layer_norm")
    }
    cifg, peephole, projection, layer_norm = flags.values()
    batch, width, units = d.batch(), d.size() + 1, d.size() + 1
    outs = d.size() + 1 if projection else units
    sequence = layer == "UnidirectionalSequenceLstm"
    if layer == "QuantizedLstm":
        state, cell = {"dtype": "QAsymmU8", "scale": 1 / 128, "offset": 128}, {"dtype": "QSymmS16", "scale": 1 / 2048}
        weight, bias = {"dtype": "QAsymmU8", "scale": 0.004, "offset": 128}, {"dtype": "Signed32", "scale": 0.004 / 128}
    elif layer == "QLstm" or (sequence and d.maybe(0.3)):
        state, cell = {"dtype": "QAsymmS8", "scale": 1 / 128}, {"dtype": "QSymmS16", "scale": 1 / 2048}
        weight, bias = {"dtype": "QSymmS8", "scale": 0.004}, {"dtype": "Signed32", "scale": 0.004 / 128}
    else:
        state = cell = weight = bias = {"dtype": d.choice(["Float32"] * 5 + ["Float16", "QSymmS16"])}
        if sequence and d.maybe(0.2):
            weight = {"dtype": "QAsymmS8", "scale": 0.01}
    vector = cell if "scale" in cell else bias
    gates, params = ["input", "forget", "cell", "output"][cifg:], {}
    for gate in gates:
        params[f"input_to_{gate}_weights"] = weight | {"shape": [units, width]}
        params[f"recurrent_to_{gate}_weights"] = weight | {"shape": [units, outs]}
        params["cell_bias" if gate == "cell" else f"{gate}_gate_bias"] = bias | {"shape": [units]}
        if peephole and gate != "cell":
            params[f"cell_to_{gate}_weights"] = (cell if "scale" in cell else weight) | {"shape": [units]}
        if layer_norm:
            params[f"{gate}_layer_norm_weights"] = vector | {"shape": [units]}
    if projection:
        params["projection_weights"] = weight | {"shape": [outs, units]}
        if d.maybe():
            params["projection_bias"] = bias | {"shape": [outs]}
    time_major = d.maybe()
    lead = [batch, 3][:: -1 if time_major else 1] if sequence else [batch]
    hidden_in, cell_in = (
        ("previous_output_in", "previous_cell_state_in") if layer[0] == "Q" else ("output_state_in", "cell_state_in")
    )
    tensors = {
        "input": state | {"shape": [*lead, width]},
        hidden_in: state | {"shape": [batch, outs]},
        cell_in: cell | {"shape": [batch, units]},
        "cell_state_out": cell | {"shape": [batch, units]},
        "output": state | {"shape": [*lead, outs]},
    }
    tensors |= {name: param | {"constant": True} for name, param in params.items()}
    if layer == "QuantizedLstm":
        return tensors, {}
    tensors["output_state_out"] = state | {"shape": [batch, outs]}
    if layer == "Lstm":
        tensors["scratch_buffer"] = state | {"shape": [batch, units * len(gates)]}
    if "scale" in state:
        flags |= {f"{gate}_intermediate_scale": 2**-12 for gate in ("input", "forget", "cell", "output")}
        flags["hidden_state_scale"] = 1 / 128
    if layer == "QLstm":
        return tensors, flags
    return tensors, flags | {
        "activation_func": d.choice([4, 4, 4, 1, 6]),
        "clipping_thres_cell": d.choice([0, 10]),
        "time_major": sequence and time_major,
    }
