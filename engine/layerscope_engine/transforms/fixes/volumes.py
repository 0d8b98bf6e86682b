"""A 3D convolution, which Debian's build of the parser does not read, as a 2D one."""

from layerscope_engine import layers
from layerscope_engine.layers.shapes import channels_last

from .deviation import rounding
from .wiring import Change, Step, Wiring, rewrite


@rewrite(layers.Convolution3d, sound_shapes=True, last_resort=True)
def depth_as_channels(w: Wiring, layer: layers.Convolution3d) -> Step | None:
    """The planes that one window covers are set side by side as channels, and all output planes form a batch."""
    d = layer.descriptor
    if not channels_last(d.data_layout) or not all(map(w.is_weight, w.inputs[1:])) or layer.weights.scales:
        return None
    if layer.output.rank != 5 or not d.dilation_z:
        return None
    (batch, depth, height, width, channels), planes = layer.input.shape, layer.output.shape[1]
    taps, rows, columns, _, filters = layer.weights.shape
    volume = w.reshape("input", (batch, depth, height * width, channels))
    if d.pad_front or d.pad_back:
        pad_list = [(0, 0), (d.pad_front, d.pad_back), (0, 0), (0, 0)]
        volume = w.add(layers.Pad, volume, pad_list=pad_list, pad_value=layer.input.offset)
    parts = []
    for first in range(0, taps * d.dilation_z, d.dilation_z):
        end = (batch, first + (planes - 1) * d.stride_z + 1, height * width, channels)
        parts.append(w.add(layers.StridedSlice, volume, begin=(0, first, 0, 0), end=end, stride=(1, d.stride_z, 1, 1)))
    joined = w.add(layers.Concat, parts, concat_axis=3) if taps > 1 else parts[0]
    images = w.reshape(joined, (batch * planes, height, width, taps * channels))
    weights = w.reshape(w.transpose("weights", (4, 1, 2, 0, 3)), (filters, rows, columns, taps * channels))
    plane = {name: value for name, value in d.to_dict().items() if name in layers.Convolution2dDescriptor.fields}
    output = layer.output.replace(shape=(batch * planes, *layer.output.shape[2:]))
    biases = "biases" if layer.biases else None
    made = w.add(layers.Convolution2d, images, weights, biases, output=output, **plane | {"data_layout": layers.NHWC})
    advice = "Concatenate the planes of each window along the channels, and convolve in two dimensions."
    return w.done(
        made, Change("Convolve in two dimensions, with the depth as channels", advice, rounding(layer.output))
    )
