"""Exact rewrites of a float model that let more of it be quantised."""

import numpy as np

from layerscope_engine import layers
from layerscope_engine.graph import Model, ModelBuilder, Node
from layerscope_engine.graph.derived import Derived
from layerscope_engine.graph.edits import Nodes, reading, substituted
from layerscope_engine.layers.elementwise import function_of
from layerscope_engine.tensors import F32


def _as_product(model: Model, node: Node) -> Model:
    builder, (dividend, divisor) = ModelBuilder(), node.layer.sources
    source = builder.input("input", dividend)
    inverse = builder.constant("inverse", divisor, Derived(np.reciprocal, (model.constants[node.inputs[1]],), divisor))
    product = builder.add(layers.ElementwiseBinary, source, inverse, operation="Mul")
    return reading(builder.finish([product]), node.inputs[:1])


def without_constant_divisions(model: Model) -> Model:
    """Multiplies by the inverse of each constant divisor, since int8 has no division."""
    chains: dict[Nodes, Model] = {
        (node,): _as_product(model, node)
        for node in model.nodes
        if function_of(node.layer) == "Div" and node.inputs[1] in model.constants
        if node.layer.sources[1].dtype is F32
    }
    return substituted(model, chains) if chains else model
