"""Rewrites of the layers and StandIns that TfLite has no operator for, into those that it has."""

import math
from collections.abc import Callable

import numpy as np

from layerscope_engine import layers
from layerscope_engine.layers import StandIn
from layerscope_engine.layers.shapes import axis_index, channels_last, join_image, split_image
from layerscope_engine.support import Tag
from layerscope_engine.tensors import F32, S32, Shape, TensorInfo
from layerscope_engine.tensors.quantisation import Array

from .axes import around
from .deviation import EXACT, rounding
from .terms import Term
from .weights import gain_of, shift_of
from .wiring import Change, Step, Wiring, rewrite

_LONGEST_RUNNING_SUM = 2048
"""The triangle of ones for this length holds 16 MiB."""


def _computed_as(w: Wiring, term: Term, formula: str) -> Step:
    return w.done(term.value, Change(f"Compute it as {formula}", f"Write it as {formula}.", rounding(*w.layer.results)))


def _softplus(x: Term) -> Term:
    """In a form that cannot overflow."""
    return x.at_least(0) + ((-x.apply("Abs")).apply("Exp") + 1).apply("Log")


@rewrite(layers.Activation, mends=Tag.NO_OPERATOR)
def other_activations(w: Wiring, layer: layers.Activation) -> Step | None:
    d, x = layer.descriptor, Term.of(w, "input")
    match d.function:
        case "Linear":
            return _computed_as(w, x * d.a + d.b, "a × x + b")
        case "Abs" | "Sqrt":
            return _computed_as(w, x.apply(d.function), f"the operator {d.function.upper()}")
        case "TanH" if (d.a, d.b) != (1, 1):
            return _computed_as(w, (x * d.b).tanh() * d.a, "a × tanh(b × x)")
        case "SoftReLu":
            return _computed_as(w, _softplus(x), "max(x, 0) + log(1 + exp(-|x|))")
        case "Elu" if d.a != 1:
            below = x.at_most(0).through(layers.Activation, function="Elu", a=1)
            return _computed_as(w, x.at_least(0) + below * d.a, "max(x, 0) + a × elu(min(x, 0))")
    return None


_FORMULAS: dict[str, tuple[str, Callable[[Term], Term]]] = {
    "sinh": ("(exp(x) - exp(-x)) / 2", lambda x: (x.apply("Exp") - (-x).apply("Exp")) * 0.5),
    "cosh": ("(exp(x) + exp(-x)) / 2", lambda x: (x.apply("Exp") + (-x).apply("Exp")) * 0.5),
    "tan": ("sin(x) / sin(x + π/2)", lambda x: x.apply("Sin") / (x + math.pi / 2).apply("Sin")),
    "atanh": ("log((1 + x) / (1 - x)) / 2", lambda x: ((x + 1) / (-x + 1)).apply("Log") * 0.5),
    "acosh": ("log(x + sqrt(x × x - 1))", lambda x: (x + (x * x - 1).apply("Sqrt")).apply("Log")),
}


@rewrite(*_FORMULAS)
def by_formula(w: Wiring, layer: StandIn) -> Step:
    formula, function = _FORMULAS[w.operation]
    return _computed_as(w, function(Term.of(w, w.inputs[0])), formula)


@rewrite("isnan")
def unequal_to_itself(w: Wiring, layer: StandIn) -> Step:
    made = w.add(layers.Comparison, w.inputs[0], w.inputs[0], operation="NotEqual")
    return w.done(made, Change("Compute it as x != x", "Write it as x != x."))


def _by_channel(layer: layers.BatchNormalization) -> Shape:
    rank = layer.input.rank
    axis = rank - 1 if channels_last(layer.descriptor.data_layout) else 1
    return tuple([size if each == axis else 1 for each, size in enumerate(layer.input.shape)])


@rewrite(layers.BatchNormalization, mends=Tag.NO_OPERATOR, sound_shapes=True)
def normalisation_as_arithmetic(w: Wiring, layer: layers.BatchNormalization) -> Step | None:
    mean, variance, beta, gamma = map(w.real, w.inputs[1:])
    vector, spread = TensorInfo((layer.mean.size,), F32), _by_channel(layer)
    if any(w.tensors[name].shape != (math.prod(spread),) for name in (mean, variance, beta, gamma)):
        return None
    gain = w.combine([variance, gamma], vector, gain_of, layer.descriptor.eps)
    shift = w.combine([mean, variance, beta, gamma], vector, shift_of, layer.descriptor.eps)
    factor, offset = (Term(w, w.reshape(name, spread)) for name in (gain, shift))
    return _computed_as(w, Term.of(w, "input") * factor + offset, "a product and a sum for each channel")


@rewrite(layers.InstanceNormalization, mends=Tag.NO_OPERATOR, sound_shapes=True)
def instance_statistics(w: Wiring, layer: layers.InstanceNormalization) -> Step:
    d, x = layer.descriptor, Term.of(w, "input")
    sides = split_image(tuple(range(layer.input.rank)), d.data_layout)[1]
    centred = x - x.through(layers.Mean, axis=sides, keep_dims=True)
    variance = (centred * centred).through(layers.Mean, axis=sides, keep_dims=True)
    normal = centred / (variance + d.eps).apply("Sqrt")
    return _computed_as(w, normal if (d.gamma, d.beta) == (1, 0) else normal * d.gamma + d.beta, "means and arithmetic")


@rewrite(layers.FullyConnected, mends=Tag.NO_OPERATOR, sound_shapes=True)
def weights_by_unit(w: Wiring, layer: layers.FullyConnected) -> Step | None:
    if layer.descriptor.transpose_weight_matrix:
        return None
    made = w.again({"weights": w.transpose("weights", (1, 0))}, layer.results, transpose_weight_matrix=True)
    return w.done(made, Change("Lay the weights out as [units, features]", "Transpose the weights."))


@rewrite(layers.LogSoftmax, mends=Tag.NO_OPERATOR)
def beta_before(w: Wiring, layer: layers.LogSoftmax) -> Step | None:
    if layer.descriptor.beta == 1:
        return None
    scaled = Term.of(w, "input") * layer.descriptor.beta
    return _computed_as(w, scaled.through(layers.LogSoftmax, axis=layer.descriptor.axis), "log_softmax(beta × x)")


def _share_inside(side: int, count: int, size: int, stride: int, before: int) -> Array:
    """Returns how much of each window along one side lies inside the image."""
    starts = np.arange(count) * stride - before
    share: Array = (np.minimum(starts + size, side) - np.maximum(starts, 0)) / size
    return share


@rewrite(layers.Pooling2d, mends=Tag.NO_OPERATOR, sound_shapes=True)
def padding_that_does_not_count(w: Wiring, layer: layers.Pooling2d) -> Step | None:
    """A maximum is padded with the lowest value. An average is padded with zeros, and then scaled up at the borders."""
    d, info = layer.descriptor, layer.input
    is_maximum = d.pool_type == "Max"
    if not np.any(d.pads) or d.output_shape_rounding != "Floor" or info.rank != 4 or layer.output.rank != 4:
        return None
    if not is_maximum and (d.pool_type, d.padding_method) != ("Average", "Exclude"):
        return None
    sides, counts = (split_image(tensor.shape, d.data_layout)[1] for tensor in (info, layer.output))
    shares = list(map(_share_inside, sides, counts, d.kernel, d.strides, [before for before, _ in d.pads]))
    if min(share.min() for share in shares) <= 0:
        return None
    pads = [(0, 0), *d.pads, (0, 0)] if channels_last(d.data_layout) else [(0, 0), (0, 0), *d.pads]
    unpadded = d.replace(pad_top=0, pad_bottom=0, pad_left=0, pad_right=0)
    change = Change("Pad in a layer of its own", "Pad first, then pool without padding.")
    if is_maximum:
        lowest = float(np.finfo(info.dtype.storage).min) if info.dtype.is_float else info.dtype.limits[0]
        padded = w.add(layers.Pad, "input", pad_list=pads, pad_value=lowest)
        return w.done(w.add(layers.Pooling2d, padded, descriptor=unpadded, output=layer.output), change)
    mean = Term.of(w, "input").through(layers.Pad, pad_list=pads).through(layers.Pooling2d, descriptor=unpadded)
    factors = (1 / np.outer(*shares)).reshape(join_image(1, counts, 1, d.data_layout))
    made = mean * Term(w, w.numbers(factors, mean.value))
    return w.done(made.value, Change(change.description, change.at_export, rounding(layer.output)))


@rewrite(layers.Pooling3d, mends=Tag.NO_OPERATOR, sound_shapes=True)
def volume_as_planes(w: Wiring, layer: layers.Pooling3d) -> Step | None:
    """A maximum or an average over a box is one over each plane, and then one across the planes."""
    d = layer.descriptor
    if not channels_last(d.data_layout) or d.pool_type == "L2" or layer.output.rank != 5:
        return None
    (batch, depth, height, width, channels), (_, _, rows, columns, _) = layer.input.shape, layer.output.shape
    plane = {name: value for name, value in d.to_dict().items() if name in layers.Pooling2dDescriptor.fields}
    plane["data_layout"] = layers.NHWC
    across = plane | {
        "pool_height": d.pool_depth,
        "stride_y": d.stride_z,
        "pad_top": d.pad_front,
        "pad_bottom": d.pad_back,
    }
    across |= {"pool_width": 1, "stride_x": 1, "pad_left": 0, "pad_right": 0}
    planes = w.add(
        layers.Pooling2d,
        w.reshape("input", (batch * depth, height, width, channels)),
        descriptor=layers.Pooling2dDescriptor(**plane),
    )
    made = w.add(
        layers.Pooling2d,
        w.reshape(planes, (batch, depth, rows * columns, channels)),
        descriptor=layers.Pooling2dDescriptor.from_dict(across),
    )
    advice = "Pool each plane, and then across the planes."
    return w.done(made, Change("Pool twice in two dimensions", advice, rounding(layer.output)))


def _flat_positions(indices: Array, shape: Shape, axis: int) -> Array:
    """Returns where in a flat tensor the elements lie that `indices` picks along an axis."""
    coordinates: list[Array] = list(np.indices(indices.shape))
    coordinates[axis] = indices % shape[axis]
    return np.asarray(np.ravel_multi_index(coordinates, shape)).ravel()


def _gathered_flat(w: Wiring, source: str, positions: str, description: str) -> Step:
    made = w.add(layers.Gather, w.reshape(source, (w.tensors[source].size,)), positions, axis=0)
    return w.done(made, Change(description, "Write it as a gather from the flat tensor.", EXACT))


@rewrite("gather_elements")
def elements_by_gathering(w: Wiring, layer: StandIn) -> Step | None:
    (source, indices), (whole, picks), axis = w.inputs, layer.inputs, w.options["axis"]
    if w.is_weight(indices):
        positions = w.derive(indices, TensorInfo((picks.size,), S32), _flat_positions, whole.shape, axis)
        return _gathered_flat(w, source, positions, "Gather from the flat tensor")
    if picks.dtype is not S32:
        return None
    firsts = _flat_positions(np.zeros(picks.shape, int), whole.shape, axis).astype(np.int32)
    given = w.reshape(indices, (picks.size,))
    minus_one_if_negative = w.binary("Maximum", w.binary("Minimum", given, 0), -1)
    from_start = w.binary("Sub", given, w.binary("Mul", minus_one_if_negative, whole.shape[axis]))
    offsets = w.binary("Mul", from_start, math.prod(whole.shape[axis + 1 :]))
    positions = w.binary("Add", offsets, w.constant("firsts", TensorInfo(firsts.shape, S32), firsts))
    return _gathered_flat(w, source, positions, "Gather from the flat tensor")


def _after_scattering(indices: Array, shape: Shape, axis: int | None) -> Array:
    """Returns where each result lies in the flat data followed by the flat updates."""
    size = math.prod(shape)
    positions = np.arange(size).reshape(shape)
    if axis is None:
        picked = positions[tuple(np.moveaxis(indices % shape[: indices.shape[-1]], -1, 0))].ravel()
    else:
        picked = _flat_positions(indices, shape, axis)
    flat = positions.ravel()
    flat[picked] = size + np.arange(len(picked))
    return flat


@rewrite("scatter_nd", "scatter_elements")
def scatter_by_gathering(w: Wiring, layer: StandIn) -> Step | None:
    data, indices, updates = w.inputs
    if not w.is_weight(indices) or w.options["reduction"] != "none":
        return None
    whole = layer.inputs[0]
    positions = w.derive(indices, TensorInfo((whole.size,), S32), _after_scattering, whole.shape, w.options.get("axis"))
    both = w.add(layers.Concat, [w.reshape(name, (w.tensors[name].size,)) for name in (data, updates)], concat_axis=0)
    return _gathered_flat(w, both, positions, "Gather from the data and the updates")


@rewrite("cumsum")
def running_sum_as_product(w: Wiring, layer: StandIn) -> Step | None:
    if len(axes := w.options.get("input1", ())) != 1:
        return None
    source = layer.inputs[0]
    before, length, after = around(source.shape, axis_index(int(axes[0]), source.rank))
    if not source.size or length > _LONGEST_RUNNING_SUM:
        return None
    triangle = np.tri(length, k=-1 if w.options["exclusive"] else 0, dtype=np.float32)
    weights = w.constant(
        "triangle", TensorInfo((length, length), F32), triangle.T if w.options["reverse"] else triangle
    )
    lines = w.transpose(w.reshape(w.real(w.inputs[0]), (before, length, after)), (0, 2, 1))
    sums = w.add(
        layers.FullyConnected, w.reshape(lines, (before * after, length)), weights, transpose_weight_matrix=True
    )
    made = w.transpose(w.reshape(sums, (before, after, length)), (0, 2, 1))
    return _computed_as(w, Term(w, made), "a product with a triangle of ones")
