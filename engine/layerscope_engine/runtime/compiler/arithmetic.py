"""Layers that compute on real values, with no more around them than their held types need."""

import functools
import inspect
from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor

from layerscope_engine import layers
from layerscope_engine.graph import Node
from layerscope_engine.graph.patterns import operation_of
from layerscope_engine.layers import Layer
from layerscope_engine.layers.elementwise import OLDER_BINARY

from ..kernels.elementwise import BINARY
from ..kernels.registry import LAYER_KERNELS
from . import quint8
from .activations import finish_of
from .lowering import Fused, LoweringGraph
from .machine import Stage, chain, dequantiser, is_8_bit, is_float, type_name, zero_point
from .tables import clamp_bounds

Real = Callable[..., Tensor]

_BINARY: tuple[type[Layer], ...] = (layers.ElementwiseBinary, *OLDER_BINARY)
_PLAIN_FORMULA = (
    layers.Activation, layers.ElementwiseUnary, layers.Floor, layers.Prelu, layers.Mean, layers.Reduce, layers.Softmax,
    layers.LogSoftmax, layers.BatchNormalization, layers.BatchMatMul, layers.FullyConnected, layers.Convolution2d,
    layers.DepthwiseConvolution2d, layers.Convolution3d, layers.TransposeConvolution2d,
)  # fmt: skip
"""Their plain kernels' formulas suit any float type and memory order."""


def on_real_values(node: Node, graph: LoweringGraph, function: Real) -> Fused | None:
    """A step for a function of the node's real inputs. None unless its tensors are of one float type, or 8-bit."""
    layer, machine = node.layer, graph.machine
    result, tensors = layer.results[0], layer.sources + layer.results
    if all(is_float(info) and info.dtype is result.dtype for info in tensors):
        return Fused((node,), node.inputs, function, type_name(machine.held(result)))
    if not all(map(is_8_bit, tensors)):
        return None
    readers, write = [dequantiser(info) for info in layer.sources], chain(_without_nan, machine.quantiser(result))

    def emulated(*held: Tensor) -> Tensor:
        return write(function(*[read(steps) for read, steps in zip(readers, held, strict=True)]))

    return Fused((node,), node.inputs, emulated, "float32")


def averaging(node: Node, graph: LoweringGraph, function: Stage) -> Fused | None:
    """As `on_real_values`, for weighted means of one input. Those can be taken of 8-bit values as they are held."""
    (source,), (result,) = node.layer.sources, node.layer.results
    if not (is_8_bit(source) and is_8_bit(result)):
        return on_real_values(node, graph, function)
    write = graph.machine.quantiser(result, source.scale, zero_point(source))
    return Fused((node,), node.inputs, chain(Tensor.float, function, write), "float32")


def _without_nan(values: Tensor) -> Tensor:
    return values.nan_to_num(0)


def direct(node: Node, graph: LoweringGraph) -> Fused | None:
    layer = node.layer
    if not isinstance(layer, _BINARY):
        function = _real_function(layer)
        return function and (averaging if isinstance(layer, layers.Mean) else on_real_values)(node, graph, function)
    combine, follower = BINARY[operation_of(node)], graph.follower(node)
    finish = finish_of(follower)
    fused = on_real_values(node, graph, combine)
    if not (fused and follower and finish and is_float(layer.results[0])):
        return fused
    last = chain(finish.in_place)
    return Fused((node, follower), node.inputs, lambda x, y: last(combine(x, y)), fused.computed_in)


def _real_function(layer: Layer) -> Real | None:
    shape = layer.results[0].shape if layer.results else ()
    if isinstance(layer, layers.Softmax) and layer.descriptor.beta == 1:
        return functools.partial(torch.softmax, dim=layer.descriptor.axis)
    if isinstance(layer, layers.Prelu) and layer.input.shape == shape:
        along = [axis for axis, size in enumerate(layer.alpha.shape, -layer.alpha.rank) if size > 1]
        if along == [-1]:
            return lambda x, slopes: F.prelu(x.reshape(-1, shape[-1]), slopes.flatten()).view(shape)
        if len(along) == 1 and len(shape) > 1:  # torch wants the slopes along axis 1.
            axis = along[0]
            return lambda x, slopes: F.prelu(x.movedim(axis, 1), slopes.flatten()).movedim(1, axis)
    if not isinstance(layer, _PLAIN_FORMULA):
        return None
    formula = inspect.unwrap(LAYER_KERNELS[type(layer)])
    return lambda *sources: values if (values := formula(layer, *sources)).shape == shape else values.reshape(shape)


def conversion(node: Node, graph: LoweringGraph) -> Fused | None:
    """Quantize and Dequantize between floats and 8 bits."""
    layer, machine = node.layer, graph.machine
    if not isinstance(layer, layers.Quantize | layers.Dequantize):
        return None
    if is_float(layer.input) and is_8_bit(layer.output):
        return Fused(
            (node,), node.inputs, chain(Tensor.float, _without_nan, machine.quantiser(layer.output)), "float32"
        )
    if is_8_bit(layer.input) and is_float(layer.output):
        dtype = machine.held(layer.output)
        return Fused((node,), node.inputs, chain(dequantiser(layer.input), lambda real: real.to(dtype)), "float32")
    return None


def quantised_binary(node: Node, graph: LoweringGraph) -> Fused | None:
    """An 8-bit sum, difference or product, with the scales and offsets gathered into as few passes as can be.

    `onednn.qadd` and `qmul`, which take uint8, are of no use: their AVX-512 kernels read values above 127 as negative.
    """
    layer, name = node.layer, operation_of(node)
    if name not in ("Add", "Sub", "Mul") or not all(map(is_8_bit, layer.tensors.values())):
        return None
    result, signs = layer.results[0], (1, -1 if name == "Sub" else 1)
    operands = zip(node.inputs, layer.sources, signs, strict=True)
    (x, first, x_sign), (y, second, y_sign) = sorted(operands, key=lambda operand: operand[1].shape != result.shape)
    if first.shape != result.shape:  # The work is done in place, on a copy of the first.
        return None
    x_zero, y_zero, half_up = zero_point(first), zero_point(second), zero_point(result) + 0.5
    follower = graph.follower(node)
    bounds = follower and clamp_bounds(follower, graph)
    nodes = (node, follower) if follower and bounds else (node,)
    encodings = (first.scale, x_zero), (second.scale, y_zero), (result.scale, zero_point(result))
    if graph.machine.for_cpu and name != "Sub" and quint8.is_available() and quint8.can_saturate(name, encodings):
        combine = quint8.binary(name, (first.shape, second.shape), encodings)
        return Fused(nodes, (x, y), (lambda x, y: combine(x, y).clamp_(*bounds)) if bounds else combine, "float32")

    (low, high), to_steps = bounds or (0, 255), graph.machine.to_steps
    x_factor, y_factor = x_sign * first.scale / result.scale, y_sign * second.scale / result.scale
    shift = torch.tensor(half_up - x_zero * x_factor - y_zero * y_factor, device=graph.machine.device)

    def add(x: Tensor, y: Tensor) -> Tensor:
        values = x.float()
        return to_steps(torch.add(shift, values, alpha=x_factor, out=values).add_(y, alpha=y_factor).clamp_(low, high))

    def multiply(x: Tensor, y: Tensor) -> Tensor:
        factors = y.float().sub_(y_zero).mul_(x_factor * second.scale)
        return to_steps(x.float().sub_(x_zero).mul_(factors).add_(half_up).clamp_(low, high))

    return Fused(nodes, (x, y), multiply if name == "Mul" else add, "float32")
