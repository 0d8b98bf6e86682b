"""The pattern matcher."""

import subprocess
import sys

import numpy as np
import pytest

from layerscope_engine import layers
from layerscope_engine.graph import ModelBuilder
from layerscope_engine.graph.patterns import Matcher
from layerscope_engine.tensors import F32, QU8, TensorInfo

CLAMP = ("Minimum", ("Maximum", "x", 0.0), 6.0)
SWISH = ("Mul", "x", ("Sigmoid", "x"))
PRELU = ("Sub", ("ReLu", "x"), ("Mul", "slope", ("ReLu", ("Neg", "x"))))


class Net(ModelBuilder):
    def __init__(self, dtype=F32, **quantisation):
        super().__init__()
        self.x, self.y = (self.input(name, TensorInfo((2, 4), dtype, **quantisation)) for name in "xy")

    def number(self, *values):
        return self.constant("number", TensorInfo((len(values),), F32), np.float32(values))

    def binary(self, operation, first, second):
        return self.add(layers.ElementwiseBinary, first, second, operation=operation)

    def activation(self, function, value, **parameters):
        return self.add(layers.Activation, value, function=function, **parameters)

    def found(self, pattern, *outputs, **options):
        model = self.finish(outputs or self.nodes[-1].outputs)
        matcher = Matcher(model, **options)
        return [match for node in model.nodes for match in matcher.matches(pattern, node)]


def test_a_match_gives_the_named_values_and_the_nodes_in_order():
    net = Net()
    slope = net.number(0.1, 0.2, 0.3, 0.4)
    negative = net.activation("ReLu", net.add(layers.ElementwiseUnary, net.x, operation="Neg"))
    net.binary("Sub", net.activation("ReLu", net.x), net.binary("Mul", slope, negative))
    (match,) = net.found(PRELU)
    assert match.values == {"x": net.x, "slope": slope}
    assert match.nodes == tuple(net.nodes)


@pytest.mark.parametrize(("high", "count"), [((6,), 1), ((6.001,), 0), ((6, 6, 6, 6), 0)])
def test_a_number_is_a_constant_of_one_element(high, count):
    net = Net()
    net.binary("Minimum", net.binary("Maximum", net.x, net.number(0)), net.number(*high))
    assert len(net.found(CLAMP)) == count


def test_a_quantised_constant_matches_by_its_real_value():
    net = Net(QU8, scale=0.5, offset=10)
    six = net.constant("six", TensorInfo((1,), QU8, scale=0.5, offset=10), np.uint8([22]))
    net.binary("Minimum", net.x, six)
    assert net.found(("Minimum", "x", 6.0))
    assert not net.found(("Minimum", "x", 22.0))


@pytest.mark.parametrize(("operation", "count"), [("Add", 1), ("Mul", 1), ("Maximum", 1), ("Sub", 0), ("Div", 0)])
def test_only_commutative_operations_match_either_way_round(operation, count):
    net = Net()
    net.binary(operation, net.number(2), net.x)
    assert len(net.found((operation, "x", 2.0))) == count


def test_a_name_stands_for_one_value():
    net = Net()
    net.binary("Mul", net.y, net.activation("Sigmoid", net.x))
    assert not net.found(SWISH)
    assert net.found(("Mul", "other", ("Sigmoid", "x")))


def test_an_inner_value_must_be_needed_nowhere_else():
    net = Net()
    gate = net.activation("Sigmoid", net.x)
    result = net.binary("Mul", net.x, gate)
    assert net.found(SWISH, result)
    assert not net.found(SWISH, result, gate)
    assert not net.found(SWISH, result, net.activation("ReLu", gate))


def test_a_match_holds_only_usable_nodes():
    net = Net()
    net.binary("Mul", net.x, net.activation("Sigmoid", net.x))
    assert not net.found(SWISH, usable={net.nodes[-1]})


@pytest.mark.parametrize(("upper", "count"), [(6, 1), (1, 0)])
def test_parameters_tell_functions_apart(upper, count):
    net = Net()
    net.activation("BoundedReLu", net.x, a=upper, b=0)
    assert len(net.found(("ReLu6", "x"))) == count


def test_the_matcher_loads_no_torch():
    code = "import sys, layerscope_engine.graph.patterns; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
