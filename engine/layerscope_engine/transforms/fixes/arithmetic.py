"""Rewrites that compute a function with other layers, also for operators that Arm NN has no layer for."""

import math

from layerscope_engine import layers
from layerscope_engine.layers import StandIn
from layerscope_engine.layers.common import Binary
from layerscope_engine.layers.elementwise import OLDER_BINARY
from layerscope_engine.support import Tag

from .deviation import Deviation, provided, rounding
from .terms import Term
from .windows import repeated
from .wiring import Change, Step, Wiring, rewrite

_TINY = 1e-30
_HIGHEST_POWER = 8
_UNDERFLOW = 80
"""exp(-80) rounds to 0 in any quantisation, and is still a normal Float32."""


def written_as(w: Wiring, term: Term, formula: str, deviation: Deviation | None = None) -> Step:
    """Finishes a rewrite whose result is a term, which `formula` puts in words."""
    deviation = rounding(*w.layer.results) + (deviation or Deviation())
    return w.done(term.value, Change(f"Compute it as {formula}", f"Write it as {formula}.", deviation))


@rewrite(layers.ElementwiseBinary)
def whole_power(w: Wiring, layer: layers.ElementwiseBinary) -> Step | None:
    exponent, *others = w.options.get("input1", [0])
    if others or exponent not in range(1, _HIGHEST_POWER + 1):
        return None
    product = x = Term.of(w, "input0")
    for _ in range(int(exponent) - 1):
        product *= x
    return written_as(w, product, " × ".join("x" * int(exponent)))


@rewrite(layers.ElementwiseBinary, sound_shapes=True, last_resort=True)
def power_by_logarithm(w: Wiring, layer: layers.ElementwiseBinary) -> Step | None:
    """A quantised power from the logarithm of its base's magnitude, with the sign and a base of 0 put right.

    A quantised base is 0 or at least a step away from it, so clamping tells the cases apart exactly.
    """
    tensors = layer.input0, layer.input1, layer.output
    if layer.descriptor.operation != "Power" or not all(t.is_scaled and not t.scales and t.scale > 0 for t in tensors):
        return None
    x, y, step = Term.of(w, "input0"), Term.of(w, "input1"), layer.input0.scale
    size = x.apply("Abs")
    is_not_zero = (size * (2 / step)).at_most(1)
    logarithm = size.at_least(step).apply("Log") + (is_not_zero - 1) * (_UNDERFLOW / layer.input1.scale)
    saturates = math.log(layer.output.scale * 2**17)  # Beyond the range of any quantised type.
    magnitude = (y * logarithm).at_most(saturates).at_least(-_UNDERFLOW).apply("Exp")
    is_negative = (x * (-2 / step)).at_most(1).at_least(0)
    is_odd = y - 2 * (0.5 * y).floor()
    caveat = provided("A negative base needs a whole exponent, as it does in Power.")
    return written_as(w, magnitude * (-2 * is_negative * is_odd + 1), "±exp(y × log |x|)", caveat)


@rewrite(layers.ElementwiseBinary, layers.Comparison, layers.Prelu, mends=Tag.BROADCAST)
def broadcast_by_tiling(w: Wiring, layer: layers.ElementwiseBinary | layers.Comparison | layers.Prelu) -> Step | None:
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
    return written_as(w, -(-Term.of(w, "input")).floor(), "-floor(-x)")


@rewrite(layers.Activation)
def activation_as_arithmetic(w: Wiring, layer: layers.Activation) -> Step | None:
    d = layer.descriptor
    if d.function == "BoundedReLu":
        x = Term.of(w, "input")
        return written_as(w, x.at_most(d.a).at_least(d.b), "a minimum and a maximum")
    if d.function == "Square":
        square = w.add(layers.ElementwiseBinary, "input", "input", output=layer.output, operation="Mul")
        return written_as(w, Term(w, square), "x × x")
    return None


@rewrite(layers.Pooling2d)
def root_mean_square(w: Wiring, layer: layers.Pooling2d) -> Step | None:
    if layer.descriptor.pool_type != "L2":
        return None
    x = Term.of(w, "input")
    mean = (x * x).through(layers.Pooling2d, descriptor=layer.descriptor.replace(pool_type="Average"))
    return written_as(w, mean.apply("Sqrt"), "the root of the average of x × x")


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


@rewrite("cos")
def cosine(w: Wiring, layer: StandIn) -> Step:
    shifted = Term.of(w, w.inputs[0]) + math.pi / 2
    return written_as(w, shifted.apply("Sin"), "sin(x + π/2)", provided("This holds for angles up to 1,000."))


@rewrite("sign")
def sign(w: Wiring, layer: StandIn) -> Step:
    steep = Term.of(w, w.inputs[0]) * (1 / _TINY)
    caveat = provided(f"This holds unless a value lies within {_TINY:g} of 0 without being 0.")
    return written_as(w, steep.at_most(1).at_least(-1), "a steep ramp from -1 to 1", caveat)


@rewrite("floor_mod", "floor_div")
def floored_division(w: Wiring, layer: StandIn) -> Step:
    x, y = (Term.of(w, name) for name in w.inputs)
    quotient = (x / y).floor()
    caveat = provided("This holds unless x / y is within Float32's rounding of a whole number that it is not.")
    if w.operation == "floor_div":
        return written_as(w, quotient, "floor(x / y)", caveat)
    return written_as(w, x - quotient * y, "x - floor(x / y) × y", caveat)


@rewrite("round")
def nearest_even(w: Wiring, layer: StandIn) -> Step:
    """The first term counts the even numbers up to x + 1/2, and the second the odd ones below that."""
    half = Term.of(w, w.inputs[0]) * 0.5
    return written_as(w, (half + 0.25).floor() - (-half + 0.25).floor(), "floor(1/4 + x/2) - floor(1/4 - x/2)")


@rewrite("zeros_like")
def zeros(w: Wiring, layer: StandIn) -> Step:
    made = Term.of(w, w.inputs[0]) * 0
    return written_as(w, made, "x × 0", provided("The input must be finite."))


@rewrite("broadcast_to")
def broadcast_to(w: Wiring, layer: StandIn) -> Step:
    made = repeated(w, w.inputs[0], layer.outputs[0].shape)
    return w.done(made, Change("Use Tile", "Tile it, or let the next operator broadcast."))


@rewrite("fill")
def filled(w: Wiring, layer: StandIn) -> Step | None:
    if len(w.inputs) != 2 or layer.inputs[1].size != 1:
        return None
    made = repeated(w, w.reshape(w.inputs[1], (1,)), (layer.outputs[0].size,))
    return w.done(made, Change("Use Tile", "Tile it, or let the next operator broadcast."))
