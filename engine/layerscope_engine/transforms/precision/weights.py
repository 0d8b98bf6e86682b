"""A weighted layer's weights in int8 and its biases in int32."""

from dataclasses import dataclass

import numpy as np

from layerscope_engine import layers
from layerscope_engine.graph import Model, Weights
from layerscope_engine.graph.derived import Derived
from layerscope_engine.layers.weighted import Weighted
from layerscope_engine.tensors import F32, QS8, QSYMM8, S32, TensorInfo
from layerscope_engine.tensors.quantisation import Array, decoded, encoded

_LARGEST_WEIGHT = 127
_LARGEST_BIAS = 2**30
"""Half of an accumulator's range is left for the products."""
_SMALLEST_MULTIPLIER = 2.0**-22
"""The kernels rescale in fixed point. Weights that would need less, as a dead channel's do, move no output."""


def real_constants(model: Model) -> dict[str, Weights]:
    """Returns the real values of each float or quantised constant, and of each that a Dequantize merely unpacks."""

    def real(name: str) -> Weights:
        info, stored = model.tensors[name], model.constants[name]
        return stored if info.dtype is F32 else Derived(decoded, (stored,), info.with_dtype(F32), (info,))

    infos = {name: model.tensors[name] for name in model.constants if name not in model.foreign_types}
    found = {name: real(name) for name, info in infos.items() if info.dtype.is_float or info.is_scaled}
    for node in model.nodes:
        if isinstance(node.layer, layers.Dequantize) and node.inputs[0] in found:
            found[node.outputs[0]] = found[node.inputs[0]]
    return found


@dataclass(frozen=True, slots=True)
class Filters:
    """A layer's float weights and biases, with the largest magnitude in each filter."""

    weights: Weights
    biases: Weights | None
    axis: int
    """Of the weights, along which the filters lie."""
    weight_peaks: Array
    bias_peaks: Array

    @classmethod
    def of(cls, layer: Weighted, weights: Weights, biases: Weights | None = None) -> "Filters":
        axis = 3 if isinstance(layer, layers.DepthwiseConvolution2d) else 0
        peaks = np.abs(np.moveaxis(weights.read(), axis, 0)).reshape(layer.weights.shape[axis], -1).max(axis=1)
        return cls(weights, biases, axis, peaks, np.abs(biases.read()).ravel() if biases else np.zeros_like(peaks))

    @property
    def is_sound(self) -> bool:
        """Whether all its numbers are finite, with one bias for each filter."""
        fits = self.weight_peaks.shape == self.bias_peaks.shape
        return fits and bool(np.isfinite(self.weight_peaks + self.bias_peaks).all())

    def described(self, layer: Weighted, source: TensorInfo, result: TensorInfo, per_channel: bool) -> list[TensorInfo]:
        """Returns the tensors of the weights and of any biases, in a layer that reads and writes these tensors."""
        scales = np.maximum(self.weight_peaks / _LARGEST_WEIGHT, self.bias_peaks / (source.scale * _LARGEST_BIAS))
        scales = np.maximum(scales, _SMALLEST_MULTIPLIER * result.scale / source.scale).astype(np.float32)
        shape, count = layer.weights.shape, (len(scales),)
        if per_channel and len(scales) > 1:
            weights = TensorInfo(shape, QSYMM8, scales=scales.tolist(), quantization_dim=self.axis, constant=True)
            products = [source.scale * scale for scale in weights.scales]
            biases = TensorInfo(count, S32, scales=products, quantization_dim=0, constant=True)
        else:
            weights = TensorInfo(shape, QS8, float(scales.max()), constant=True)
            biases = TensorInfo(count, S32, source.scale * weights.scale, constant=True)
        return [weights, biases] if self.biases else [weights]

    def corrected_biases(self, layer: Weighted, weights: TensorInfo, means: Array | None) -> Weights:
        """Returns the real biases, less the shift that rounding the weights gives each filter's mean output.

        Args:
            layer: The float layer.
            weights: How the weights are rounded.
            means: The mean of each channel of the layer's input.
        """
        assert self.biases
        if means is None or isinstance(layer, layers.TransposeConvolution2d) or weights.shape[-1] % len(means):
            return self.biases
        is_depthwise = isinstance(layer, layers.DepthwiseConvolution2d)
        copies = weights.shape[-1] // len(means)
        spread = np.repeat(means, copies) if is_depthwise else np.tile(means, copies)
        info = TensorInfo(self.bias_peaks.shape)
        return Derived(_corrected, (self.weights, self.biases), info, (weights, spread, self.axis))


def _corrected(weights: Array, biases: Array, info: TensorInfo, means: Array, axis: int) -> Array:
    shifts = (decoded(encoded(weights, info), info) - weights) * means
    corrected: Array = biases.ravel() - np.moveaxis(shifts, axis, 0).reshape(biases.size, -1).sum(axis=1)
    return corrected
