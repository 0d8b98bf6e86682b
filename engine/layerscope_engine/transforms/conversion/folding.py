"""Folds each batch normalisation into the filter before it."""

import numpy as np

from layerscope_engine import layers
from layerscope_engine.graph import InMemory, Model, ModelBuilder, Node
from layerscope_engine.graph.derived import Derived
from layerscope_engine.graph.edits import Nodes, extracted, substituted
from layerscope_engine.graph.index import Index
from layerscope_engine.tensors.quantisation import Array

from ..fixes.weights import gain_of, shift_of

_FILTER_AXES = {layers.Convolution2d: 0, layers.TransposeConvolution2d: 0, layers.DepthwiseConvolution2d: 3}


def _weights(weights: Array, variance: Array, gamma: Array, epsilon: float, axis: int) -> Array:
    gain = gain_of(variance, gamma, epsilon).astype(weights.dtype)
    scaled: Array = weights * gain.reshape(-1, *[1] * (weights.ndim - 1 - axis))
    return scaled


def _biases(biases: Array, mean: Array, variance: Array, beta: Array, gamma: Array, epsilon: float) -> Array:
    return shift_of(mean - biases, variance, beta, gamma, epsilon)


def _folded(model: Model, filter: Node, norm: Node) -> Model:
    layer, piece, builder = filter.layer, extracted(model, (filter, norm)), ModelBuilder()
    source = builder.input(filter.inputs[0], model.tensors[filter.inputs[0]])
    weights, *biases = (piece.constants[name] for name in filter.inputs[1:])
    mean, variance, beta, gamma = (piece.constants[name] for name in norm.inputs[1:])
    kernel, vector, epsilon = layer.sources[1], norm.layer.sources[1], norm.layer.descriptor.to_dict()["eps"]
    scaled = Derived(_weights, (weights, variance, gamma), kernel, (epsilon, _FILTER_AXES[type(layer)]))
    before = biases[0] if biases else InMemory(np.zeros(vector.shape, vector.dtype.storage))
    shifted = Derived(_biases, (before, mean, variance, beta, gamma), vector, (epsilon,))
    values = builder.constant("weights", kernel, scaled), builder.constant("biases", vector, shifted)
    return builder.finish([builder.add(type(layer), source, *values, descriptor=layer.descriptor)])


def with_folded_normalisations(model: Model) -> Model:
    """Returns the model without the float batch normalisations that alone read a convolution."""
    index, chains = Index(model.nodes, model.outputs), dict[Nodes, Model]()
    for filter in model.nodes:
        norm = index.only_reader(filter.outputs[0]) if type(filter.layer) in _FILTER_AXES else None
        if not norm or not isinstance(norm.layer, layers.BatchNormalization):
            continue
        parameters = filter.inputs[1:] + norm.inputs[1:]
        is_plain = all(name in model.constants and model.tensors[name].dtype.is_float for name in parameters)
        if is_plain and filter.layer.descriptor.to_dict()["data_layout"] == norm.layer.descriptor.data_layout:
            chains[filter, norm] = _folded(model, filter, norm)
    return substituted(model, chains) if chains else model
