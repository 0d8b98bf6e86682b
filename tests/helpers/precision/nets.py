"""Small float models to quantise, and data for them."""

import numpy as np

from layerscope_engine.formats.tflite import GraphBuilder, lower
from tests.helpers.fixes.values import in_litert

IMAGE = (1, 8, 8, 4)


def images(count, seed=0, shape=IMAGE):
    return np.random.default_rng(seed).uniform(-1, 1, (count, *shape[1:])).astype(np.float32)


def weights(g, *shape, spread=0.3):
    return g.constant(np.random.default_rng(len(g.tensors)).normal(0, spread, shape).astype(np.float32))


def number(g, value):
    return g.constant(np.full((1, 1, 1, 1), value, np.float32))


def convolved(g, x, filters=4, spread=0.3, **options):
    given = [x, weights(g, filters, 3, 3, g.tensors[x].shape[3], spread=spread), weights(g, filters, spread=spread)]
    return g.add("CONV_2D", given, padding="SAME", **options)


def net(build, name="net"):
    """The model of `build(g, image)`, which returns its output or outputs."""
    g = GraphBuilder()
    return lower(g.finish(*np.atleast_1d(build(g, g.input("image", IMAGE))).tolist()), name)


def classifier(g, x):
    """Operators 0 to 5: CONV_2D, DEPTHWISE_CONV_2D, ADD, MEAN, FULLY_CONNECTED and SOFTMAX."""
    first = convolved(g, x, 8, name="stem", fused_activation_function="RELU6")
    second = g.add("DEPTHWISE_CONV_2D", [first, weights(g, 1, 3, 3, 8), weights(g, 8)], padding="SAME", name="deep")
    pooled = g.add("MEAN", [g.add("ADD", [first, second]), g.constant([1, 2])])
    return g.add("SOFTMAX", [g.add("FULLY_CONNECTED", [pooled, weights(g, 20, 8), weights(g, 20)])], name="scores")


def error_in_litert(model, original, data):
    """The worst output's change, as a share of its norm."""
    runs = [[sample[None]] for sample in data]
    sides = (zip(*in_litert(each, runs), strict=True) for each in (model, original))
    return max(np.linalg.norm(np.subtract(a, b)) / np.linalg.norm(b) for a, b in zip(*sides, strict=True))


def input_types(model, operator_type):
    """The data type that each of some operators reads."""
    first_nodes = {node.operator: node for node in reversed(model.nodes) if node.operator_type == operator_type}
    return [str(node.layer.sources[0].dtype) for node in reversed(first_nodes.values())]
