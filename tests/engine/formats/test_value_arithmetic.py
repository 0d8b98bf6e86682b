"""The operators of a Value, which the handlers of ONNX and torch are written with."""

import numpy as np

from layerscope_engine.graph.ops import ArrayBuilder, Value
from layerscope_engine.tensors import F32, TensorInfo


def test_constants_fold_with_a_number_on_either_side():
    x = ArrayBuilder().array([1, 4], F32)
    results = [x + 2, 2 + x, x - 2, 2 - x, x * 2, np.float32(2) * x, x / 2, 2 / x]
    expected = [[3, 6], [3, 6], [-1, 2], [1, -2], [2, 8], [2, 8], [0.5, 2], [2, 0.5]]
    assert [value.read().tolist() for value in results] == expected


def test_layers_come_in_the_order_written_and_a_factor_of_one_adds_none():
    graph = ArrayBuilder()
    x = Value(graph, graph.input("x", TensorInfo((2,), F32)))
    y = 0.5 * x * 1 + x
    assert [node.layer.descriptor.operation for node in graph.nodes] == ["Mul", "Add"]
    assert graph.nodes[0].inputs[0] == "x" and graph.nodes[1].outputs == (y.name,)
