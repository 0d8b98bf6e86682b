"""Rewrites that compute a function with other layers, also for operators that Arm NN has no layer for."""

import math

from layerscope_engine import layers
from layerscope_engine.layers import StandIn
from layerscope_engine.layers.common import Binary
from layerscope_engine.layers.elementwise import OLDER_BINARY

from .deviation import Deviation, provided, rounding
from .windows import repeated
from .wiring import Change, Step, Wiring, rewrite

_TINY = 1e-30
_HIGHEST_POWER = 8
_GELU_BY_TANH = 5e-4
"""The largest difference between GELU and its usual approximation."""


def _written_as(w: Wiring, value: str, formula: str, deviation: Deviation | None = None) -> Step:
    deviation = rounding(*w.layer.results) + (deviation or Deviation())
    return w.done(value, Change(f"Compute it as {formula}", f"Write it as {formula}.", deviation))


@rewrite(layers.ElementwiseBinary)
def whole_power(w: Wiring, layer: layers.ElementwiseBinary) -> Step | None:
    exponent, *others = w.options.get("input1", [0])
    if others or exponent not in range(1, _HIGHEST_POWER + 1):
        return None
    product = x = w.real("input0")
    for _ in range(int(exponent) - 1):
        product = w.binary("Mul", product, x)
    return _written_as(w, product, " × ".join("x" * int(exponent)))


@rewrite(layers.ElementwiseBinary, layers.Comparison, layers.Prelu)
def broadcast_by_tiling(w: Wiring, layer: layers.ElementwiseBinary | layers.Comparison | layers.Prelu) -> Step | None:
    if not any("broadcast" in finding.id or "reshape" in finding.id for finding in w.findings):
        return None
    made = w.again({name: repeated(w, name, layer.output.shape) for name in w.inputs}, layer.results)
    return w.done(made, Change("Repeat what is broadcast", "Tile the smaller operand to the result's shape."))


@rewrite(layers.ElementwiseBinary, layers.Comparison, layers.LogicalBinary, *OLDER_BINARY)
def equal_ranks(w: Wiring, layer: Binary) -> Step | None:
    if layer.input0.rank == layer.input1.rank:
        return None
    shapes = {name: (1,) * (layer.output.rank - w.tensors[name].rank) + w.tensors[name].shape for name in w.inputs}
    made = w.again({name: w.reshape(name, shape) for name, shape in shapes.items()}, layer.results)
    return w.done(made, Change("Give the operands as many dimensions", "Put dimensions of 1 before the shorter shape."))


@rewrite(layers.ElementwiseUnary)
def ceiling(w: Wiring, layer: layers.ElementwiseUnary) -> Step | None:
    if layer.descriptor.operation != "Ceil":
        return None
    return _written_as(w, w.unary("Neg", w.add(layers.Floor, w.unary("Neg", w.real("input")))), "-floor(-x)")


@rewrite(layers.Activation)
def activation_as_arithmetic(w: Wiring, layer: layers.Activation) -> Step | None:
    d = layer.descriptor
    if d.function == "BoundedReLu":
        x = w.real("input")
        return _written_as(w, w.binary("Maximum", w.binary("Minimum", x, d.a), d.b), "a minimum and a maximum")
    if d.function == "Square":
        return _written_as(
            w, w.add(layers.ElementwiseBinary, "input", "input", output=layer.output, operation="Mul"), "x × x"
        )
    return None


@rewrite(layers.Pooling2d)
def root_mean_square(w: Wiring, layer: layers.Pooling2d) -> Step | None:
    if layer.descriptor.pool_type != "L2":
        return None
    x = w.real("input")
    mean = w.add(layers.Pooling2d, w.binary("Mul", x, x), descriptor=layer.descriptor.replace(pool_type="Average"))
    return _written_as(w, w.unary("Sqrt", mean), "the root of the average of x × x")


@rewrite(layers.Normalization)
def odd_window(w: Wiring, layer: layers.Normalization) -> Step | None:
    """A window reaches half its size to each side, rounded down."""
    if layer.descriptor.norm_size % 2:
        return None
    change = Change("State the odd size that the window has", "Give the window's size as 2 × radius + 1.")
    return w.done(w.again({}, layer.results, norm_size=layer.descriptor.norm_size + 1), change)


@rewrite(layers.InstanceNormalization)
def some_epsilon(w: Wiring, layer: layers.InstanceNormalization) -> Step | None:
    if layer.descriptor.eps:
        return None
    deviation = rounding(layer.output) | provided("A channel that does not vary no longer divides by 0.")
    change = Change(f"Set epsilon to {_TINY:g}", "Give it an epsilon above 0.", deviation)
    return w.done(w.again({}, layer.results, eps=_TINY), change)


def _tanh(w: Wiring, x: str) -> str:
    return w.add(layers.Activation, x, function="TanH", a=1, b=1)


@rewrite("gelu")
def gelu(w: Wiring, layer: StandIn) -> Step:
    x, factor = w.real(w.inputs[0]), math.sqrt(2 / math.pi)
    slope = w.binary("Add", w.binary("Mul", w.binary("Mul", x, x), 0.044715 * factor), factor)
    gate = w.binary("Add", _tanh(w, w.binary("Mul", x, slope)), 1)
    deviation = Deviation(0 if w.options.get("approximate") in (True, "tanh") else _GELU_BY_TANH)
    return _written_as(w, w.binary("Mul", w.binary("Mul", x, 0.5), gate), "GELU's approximation by tanh", deviation)


@rewrite("cos")
def cosine(w: Wiring, layer: StandIn) -> Step:
    shifted = w.binary("Add", w.real(w.inputs[0]), math.pi / 2)
    return _written_as(w, w.unary("Sin", shifted), "sin(x + π/2)", provided("This holds for angles up to 1,000."))


@rewrite("sign")
def sign(w: Wiring, layer: StandIn) -> Step:
    steep = w.binary("Mul", w.real(w.inputs[0]), 1 / _TINY)
    caveat = provided(f"This holds unless a value lies within {_TINY:g} of 0 without being 0.")
    return _written_as(w, w.binary("Maximum", w.binary("Minimum", steep, 1), -1), "a steep ramp from -1 to 1", caveat)


@rewrite("floor_mod", "floor_div")
def floored_division(w: Wiring, layer: StandIn) -> Step:
    x, y = map(w.real, w.inputs)
    quotient = w.add(layers.Floor, w.binary("Div", x, y))
    caveat = provided("This holds unless x / y is within Float32's rounding of a whole number that it is not.")
    if w.operation == "floor_div":
        return _written_as(w, quotient, "floor(x / y)", caveat)
    return _written_as(w, w.binary("Sub", x, w.binary("Mul", quotient, y)), "x - floor(x / y) × y", caveat)


@rewrite("zeros_like")
def zeros(w: Wiring, layer: StandIn) -> Step:
    made = w.binary("Mul", w.real(w.inputs[0]), 0)
    return _written_as(w, made, "x × 0", provided("The input must be finite."))


@rewrite("broadcast_to")
def broadcast_to(w: Wiring, layer: StandIn) -> Step:
    made = repeated(w, w.inputs[0], layer.outputs[0].shape)
    return w.done(made, Change("Use Tile", "Tile it, or let the next operator broadcast."))
