"""Small NNAPI models, and ways to run both readings of one."""

from dataclasses import replace

import numpy as np

import layerscope as ls
from layerscope_engine.runtime.inputs import read_inputs
from layerscope_engine.support import PlanOptions, route_of

GATES = ("input", "forget", "cell", "output")
IMAGE = (1, 6, 6, 4)


def drawn(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).uniform(-1, 1, shape).astype("f4")


def single(kind, shape, /, *inputs, type="FLOAT32", quantisation=None, declare_shapes=True, **named):
    """A model of one operation on one input. A callable argument is given the builder, to make an operand."""
    net = ls.nnapi.Builder(declare_shapes=declare_shapes)
    x = net.input(shape, type, name="x", **(quantisation or {}))
    made = [value(net) if callable(value) else value for value in inputs]
    net.operation(kind, x, *made, **{name: value(net) if callable(value) else value for name, value in named.items()})
    return net.finish()


def fed(shape, type="FLOAT32"):
    return lambda net: net.input(shape, type)


def lstm_tensors(features=3, units=4, outputs=4, gates=GATES):
    tensors = {"output_state_in": fed((2, outputs)), "cell_state_in": fed((2, units))}
    for seed, gate in enumerate(gates):
        tensors[f"input_to_{gate}_weights"] = drawn(units, features, seed=seed)
        tensors[f"recurrent_to_{gate}_weights"] = drawn(units, outputs, seed=seed + 4)
        tensors["cell_bias" if gate == "cell" else f"{gate}_gate_bias"] = drawn(units, seed=seed)
    return tensors


def inputs_for(model):
    return list(read_inputs(model, None, fill_seed=0).values())


def route_for(model):
    """The support library, unless only a HAL converts the model's first operation."""
    reason = ls.nnapi.answers(model, "CpuRef")[0].reason
    return "hal-1.3" if reason and reason.id == "nnapi.operation" else "driver"


def run_network(model, inputs):
    """What the layers that the driver makes compute."""
    options = replace(PlanOptions.of(route=route_for(model)), backends=())
    graph = route_of(model, options.route).network(model, options).graph
    nodes = tuple(node for node in graph.nodes if node.layer.kind not in ("Input", "Output", "Constant"))
    return ls.run(replace(graph, nodes=nodes), inputs)


def verdicts(model, backends="CpuRef", **options):
    """For each operation: True, or the id of its reason."""
    return [answer.supported or answer.reason.id for answer in ls.nnapi.answers(model, backends, **options)]


def layer_kinds(model, **options):
    return [layer.kind for answer in ls.nnapi.answers(model, "CpuRef", **options) for layer in answer.layers]
