"""A 3D convolution, which Debian's build of the parser does not read, as 2D ones."""

import functools

import numpy as np

from layerscope_engine import layers
from layerscope_engine.layers.shapes import channels_last
from layerscope_engine.tensors import F32, TensorInfo
from layerscope_engine.tensors.quantisation import Array

from .axes import sliced
from .deviation import rounding
from .wiring import Change, Step, Wiring, rewrite


def _plane(weights: Array, depth: int) -> Array:
    """Returns the filters at one depth, as a Convolution2d takes them."""
    return np.asarray(np.moveaxis(weights[depth], -1, 0))


@rewrite(layers.Convolution3d, sound_shapes=True, last_resort=True)
def convolution_by_planes(w: Wiring, layer: layers.Convolution3d) -> Step | None:
    """Each depth of the filters convolves the planes that it meets, as a batch of images, and the results are added."""
    d = layer.descriptor
    if not channels_last(d.data_layout) or layer.output.rank != 5 or not all(map(w.is_weight, w.inputs[1:])):
        return None
    (batch, depth, *image), (taps, *kernel, channels, filters) = layer.input.shape, layer.weights.shape
    count, weights = layer.output.shape[1], w.real("weights")
    planes = w.reshape(w.real("input"), (batch, depth, layer.input.size // (batch * depth)))
    if d.pad_front or d.pad_back:
        planes = w.add(layers.Pad, planes, pad_list=[(0, 0), (d.pad_front, d.pad_back), (0, 0)])
    fields = {name: value for name, value in d.to_dict().items() if name in layers.Convolution2dDescriptor.fields}
    fields |= {"data_layout": layers.NHWC, "bias_enabled": True}
    zeros = w.constant("zeros", TensorInfo((filters,), F32), np.zeros(filters, np.float32))
    parts = []
    for tap in range(taps):
        met = range(tap * d.dilation_z, w.tensors[planes].shape[1], d.stride_z)[:count]
        met = range(met[0], met[-1] + 1, met.step)
        images = sliced(w, planes, [range(batch), met, range(w.tensors[planes].shape[2])])
        own = w.derive(weights, TensorInfo((filters, *kernel, channels), F32), _plane, tap)
        biases = w.real("biases") if layer.biases and tap == 0 else zeros
        parts.append(w.add(layers.Convolution2d, w.reshape(images, (batch * count, *image)), own, biases, **fields))
    advice = "Export a 2D convolution for each depth of the filters, and add their results."
    change = Change("Convolve in two dimensions, once for each depth", advice, rounding(layer.output))
    return w.done(functools.reduce(functools.partial(w.binary, "Add"), parts), change)
