"""Convolutions and fully connected layers with constant weights, fused with the layers around them."""

from collections.abc import Callable
from dataclasses import replace

import torch
from torch import Tensor

from layerscope_engine import layers
from layerscope_engine.graph import Node
from layerscope_engine.graph.patterns import operation_of
from layerscope_engine.layers.shapes import channels_last
from layerscope_engine.tensors import QUANTISED_8, Shape, TensorInfo, same_encoding

from ..kernels.images import to_channels_first
from .activations import NO_FINISH, finish_of
from .filters import Filter
from .formulas import gate_after
from .lowering import Fused, LoweringGraph
from .machine import Stage, chain, is_8_bit, is_float, type_name, zero_point
from .products import float_kernel, quantised_kernel
from .tables import clamp_bounds

Product = layers.Convolution2d | layers.DepthwiseConvolution2d | layers.FullyConnected


def convolution(node: Node, graph: LoweringGraph) -> Fused | None:
    layer = node.layer
    if not isinstance(layer, Product) or not (filter := node_filter(node, layer, graph)):
        return None
    fusion = _Fusion(node, layer, filter, graph)
    return fusion.quantised() if is_8_bit(layer.input) else fusion.in_float()


def node_filter(node: Node, layer: Product, graph: LoweringGraph) -> Filter | None:
    """Returns a float or 8-bit layer's filter, if its weights are constant. 8-bit weights stay whole numbers."""
    if not all(name in graph.constants for name in node.inputs[1:]):
        return None
    quantised = is_8_bit(layer.input) and is_8_bit(layer.output) and layer.weights.dtype in QUANTISED_8
    if not quantised and not (is_float(layer.input) and layer.output.dtype is layer.input.dtype):
        return None
    stored = graph.constants[node.inputs[1]]
    weights = stored.float() - layer.weights.offset if quantised else graph.real(node.inputs[1])
    biased = layer.biases is not None and layer.descriptor.bias_enabled
    filter = _filter_of(layer, weights, graph.real(node.inputs[2]) if biased else None)
    return None if quantised and not _scales_are_per_filter(layer) else filter


def in_output_steps(layer: Product, filter: Filter) -> tuple[Filter, Tensor]:
    """Returns an 8-bit layer's filter with its bias in held output values, and each filter's factor for its sums."""
    weight_scales = torch.tensor(layer.weights.scales or [layer.weights.scale], dtype=torch.float64)
    scales = (weight_scales * layer.input.scale / layer.output.scale).float().expand(len(filter.weights))
    return replace(filter, bias=filter.bias / layer.output.scale + zero_point(layer.output)), scales


def _filter_of(layer: Product, weights: Tensor | None, bias: Tensor | None) -> Filter | None:
    """None where the weights or the bias do not fit the input."""
    assert weights is not None
    if isinstance(layer, layers.FullyConnected):
        weights = (weights if layer.descriptor.transpose_weight_matrix else weights.T)[..., None, None]
        filter = Filter((1, 1, layer.input.size // weights.shape[1], weights.shape[1]), weights, torch.empty(0))
    else:
        d, shape = layer.descriptor, layer.input.shape
        depthwise = isinstance(layer, layers.DepthwiseConvolution2d)
        weights = weights.permute(3, 0, 1, 2) if depthwise else to_channels_first(weights, d.data_layout)
        image = shape if channels_last(d.data_layout) else (shape[0], *shape[2:], shape[1])
        filter = Filter(image, weights, torch.empty(0), d.strides, d.dilations, d.pads)
        if min(d.dilations) < 1 or image[3] % weights.shape[1] or len(weights) % filter.groups:
            return None
    bias = torch.zeros(len(weights)) if bias is None else bias.flatten()
    return replace(filter, bias=bias) if len(bias) == len(weights) else None


def _scales_are_per_filter(layer: Product) -> bool:
    if isinstance(layer, layers.FullyConnected):
        axis = 0 if layer.descriptor.transpose_weight_matrix else 1
    else:
        axis = 3 if isinstance(layer, layers.DepthwiseConvolution2d) else 0
    weights = layer.weights
    return not weights.scales or (weights.quantization_dim == axis and len(weights.scales) == weights.shape[axis])


class _Fusion:
    """Gathers the nodes of one step, from a Pad before the layer to an activation after it."""

    def __init__(self, node: Node, layer: Product, filter: Filter, graph: LoweringGraph) -> None:
        self.layer, self.filter, self.graph = layer, filter, graph
        self.nodes, self.last, self.source = [node], node, node.inputs[0]
        self.is_image = not isinstance(layer, layers.FullyConnected)
        self.channels_first = not isinstance(layer, layers.FullyConnected) and not channels_last(
            layer.descriptor.data_layout
        )
        leader = graph.leader(node)
        if leader and self._absorbs(leader.layer):
            self.nodes.append(leader)
            self.source = leader.inputs[0]

    def _absorbs(self, leader: layers.Layer) -> bool:
        """Takes in a Reshape before a fully connected layer, or the zeros that a Pad puts around an image."""
        if not isinstance(leader, layers.Reshape | layers.Pad) or not same_encoding(leader.input, leader.output):
            return False
        if isinstance(leader, layers.Reshape) or not self.is_image:
            return isinstance(leader, layers.Reshape) and not self.is_image
        d, order = leader.descriptor, (0, 2, 3, 1) if self.channels_first else range(4)
        batch, *sides, channels = (d.pad_list[axis] for axis in order)
        zero = leader.input.offset if is_8_bit(leader.input) else 0
        if d.padding_mode != "Constant" or d.pad_value != zero or any(batch + channels):
            return False
        pads = tuple((a + c, b + d) for (a, b), (c, d) in zip(sides, self.filter.pads, strict=True))
        self.filter = replace(self.filter, image=tuple(leader.input.shape[axis] for axis in order), pads=pads)
        return True

    def _next(self) -> Node | None:
        """The one node that reads the result so far, where it keeps its type and its size."""
        follower, now = self.graph.follower(self.last), self.last.layer.results[0]
        if follower is None or len(follower.outputs) != 1:
            return None
        result = follower.layer.results[0]
        return follower if result.dtype is now.dtype and result.size == now.size else None

    def _take(self, node: Node) -> None:
        self.nodes.append(node)
        self.last = node

    def _entry(self) -> Stage | None:
        """From the source to the filter's image. A depthwise multiplier becomes copies of each channel."""
        filter, shape = self.filter, self.filter.image
        if not self.is_image:
            result = self.last.layer.results[0].shape
            leading = result[:-1] if len(result) > 1 and result[-1] == len(filter.weights) else shape[2:3]
            rows = (*leading, shape[3])
            return None if self.graph.info(self.source).shape == rows else lambda values: values.reshape(rows)
        transpose = (lambda image: image.permute(0, 2, 3, 1).contiguous()) if self.channels_first else None
        copies = len(filter.weights) // filter.groups
        if not (1 < filter.groups == shape[3] and copies > 1):
            return transpose
        self.filter = replace(filter, image=(*shape[:3], len(filter.weights)))
        return chain(transpose, lambda image: image[..., None].expand(*shape, copies).flatten(3))

    def _exit(self) -> Stage:
        """From the kernel's result to the shape of the last node's."""
        image, shape = self.filter.result, self.last.layer.results[0].shape
        if self.channels_first:
            return lambda values: values.reshape(image).permute(0, 3, 1, 2)
        return lambda values: values if values.shape == shape else values.reshape(shape)

    def _take_reshape(self) -> None:
        follower = self._next()
        if follower and isinstance(follower.layer, layers.Reshape) and not self.channels_first:
            self._take(follower)

    def quantised(self) -> Fused:
        layer, bounds = self.layer, (0, 255)
        if (follower := self._next()) and (clamped := clamp_bounds(follower, self.graph)):
            bounds = clamped
            self._take(follower)
        self._take_reshape()
        entry = self._entry()
        filter, scales = in_output_steps(layer, self.filter)
        kernel, computed_in = quantised_kernel(filter, scales, zero_point(layer.input), bounds, self.graph.machine)
        return Fused(tuple(self.nodes), (self.source,), chain(entry, kernel, self._exit()), computed_in)

    def in_float(self) -> Fused:
        while (follower := self._next()) and (affine := self._affine(follower)):
            factor, shift = affine
            weights, bias = self.filter.weights * factor.reshape(-1, 1, 1, 1), self.filter.bias * factor + shift
            self.filter = replace(self.filter, weights=weights, bias=bias)
            self._take(follower)
        self._take_reshape()
        residual, add = self._take_residual()
        finish = finish_of(follower := self._next())
        if finish and follower:
            self._take(follower)
        elif gated := gate_after(self.last.outputs[0], self.graph):
            nodes, finish = gated
            for node in nodes:
                self._take(node)
        finish, entry = finish or NO_FINISH, self._entry()
        dtype = self.graph.machine.held(self.layer.input)
        kernel = float_kernel(self.filter, NO_FINISH if residual else finish, self.graph.machine, dtype)
        product = chain(entry, kernel, self._exit())
        if residual is None:
            return Fused(tuple(self.nodes), (self.source,), product, type_name(dtype))
        last = chain(finish.in_place)
        return Fused(
            tuple(self.nodes), (self.source, residual), lambda x, other: last(add(product(x), other)), type_name(dtype)
        )

    def _other_input(self, node: Node) -> str | None:
        """What a binary node combines the result so far with, where the result keeps its shape."""
        others, now = [name for name in node.inputs if name != self.last.outputs[0]], self.last.layer.results[0]
        fits = len(others) == 1 and node.layer.results[0].shape == now.shape
        return others[0] if fits and self.graph.info(others[0]).dtype is now.dtype else None

    def _take_residual(self) -> tuple[str | None, Callable[[Tensor, Tensor], Tensor]]:
        """The value to add to the result, and how. One that is padded with zeros is added to its part alone."""
        follower = self._next()
        other = self._other_input(follower) if follower and operation_of(follower) == "Add" else None
        if not follower or not other:
            return None, Tensor.add_
        self._take(follower)
        pad = self.graph.free_writer(other)
        part = pad and self.graph.is_inside(other, [follower]) and _unpadded_part(pad.layer, follower.layer.results[0])
        if not pad or not part:
            return other, Tensor.add_
        self.nodes.append(pad)

        def add_to_part(result: Tensor, values: Tensor) -> Tensor:
            result[part].add_(values)
            return result

        return pad.inputs[0], add_to_part

    def _affine(self, node: Node) -> tuple[Tensor, Tensor] | None:
        """A factor and a shift for each filter, where that is all that the node does."""
        layer, shape, filters = node.layer, self.layer.output.shape, len(self.filter.weights)
        if not shape or shape[1 if self.channels_first else -1] != filters:
            return None
        constants = [values for name in node.inputs if (values := self.graph.real(name)) is not None]
        if len(constants) != len(node.inputs) - 1 or not all(values.isfinite().all() for values in constants):
            return None
        if isinstance(layer, layers.BatchNormalization):
            axis = len(shape) - 1 if channels_last(layer.descriptor.data_layout) else 1
            if axis != (1 if self.channels_first else len(shape) - 1) or any(v.shape != (filters,) for v in constants):
                return None
            mean, variance, beta, gamma = constants
            factor = gamma / (variance + layer.descriptor.eps).sqrt()
            return factor, beta - factor * mean
        if operation_of(node) not in ("Add", "Mul") or not self._other_input(node):
            return None
        if not _runs_along(constants[0].shape, 3 if self.channels_first else 1):
            return None
        values = constants[0].flatten()
        return (values, torch.zeros(1)) if operation_of(node) == "Mul" else (torch.ones(1), values)


def _unpadded_part(layer: layers.Layer, whole: TensorInfo) -> tuple[slice, ...]:
    """Where the input lies in `whole`, if the layer only puts zeros around it to make that."""
    if not isinstance(layer, layers.Pad) or layer.output.shape != whole.shape or layer.input.dtype is not whole.dtype:
        return ()
    d = layer.descriptor
    if d.padding_mode != "Constant" or d.pad_value:
        return ()
    return tuple(slice(start, start + size) for (start, _), size in zip(d.pad_list, layer.input.shape, strict=True))


def _runs_along(shape: Shape, from_end: int) -> bool:
    return all(size == 1 or place == from_end for place, size in enumerate(reversed(shape), 1))
