"""Convolution3d, which has a single direct kernel on either backend."""

from dataclasses import replace

from layerscope_engine.layers import NDHWC, Convolution3d
from layerscope_engine.support import Rule
from layerscope_engine.support.rules import Findings

from . import weighted
from .convolution import CHANNELS, KERNEL_TOO_LARGE, OUTPUT_SHAPE, ZERO_STRIDE
from .pooling import VOLUME_LAYOUT
from .tensors import dims, is_empty, user_shape

LAYOUT = replace(VOLUME_LAYOUT, id="acl.convolution3d.layout", source="CpuDirectConv3dKernel.cpp")
DILATED = Rule(
    "acl.convolution3d.dilated",
    must="Every dilation must be 1.",
    got="The dilations (z, y, x) are {dilations}.",
    advice="Spread the kernel out with zeros instead.",
    source="CpuDirectConv3dKernel.cpp",
)


def arrangement(layer: Convolution3d) -> Findings:
    """What is asked before the data types are."""
    d = layer.descriptor
    yield from weighted.biases_given(layer, d.bias_enabled, constant=False)
    if d.data_layout is not NDHWC:
        yield LAYOUT(layout=d.data_layout)


def _geometry(layer: Convolution3d) -> Findings:
    d, source, weights = layer.descriptor, dims(layer.input), dims(layer.weights)
    if weights[1] != source[0]:
        yield CHANNELS(channels=source[0], shape=layer.weights.shape, layout="DHWIO", seen=weights[1])
    padded = tuple(side + sum(pads) for side, pads in zip(source[3:0:-1], d.pads, strict=True))
    reach = tuple((size - 1) * step + 1 for size, step in zip(weights[4:1:-1], d.dilations, strict=True))
    if any(size > side for size, side in zip(reach, padded, strict=True)):
        yield KERNEL_TOO_LARGE(reach=reach, padded=padded)
    elif 0 in d.strides:
        yield ZERO_STRIDE(f"descriptor.stride_{'zyx'[d.strides.index(0)]}", strides=list(d.strides))
    elif not is_empty(layer.output):
        sides = [(side - size) // stride + 1 for side, size, stride in zip(padded, reach, d.strides, strict=True)]
        wanted = (weights[0], *sides[::-1], *source[4:])
        if dims(layer.output) != wanted:
            yield OUTPUT_SHAPE(wanted=user_shape(wanted, 5), shape=layer.output.shape)


def operands(layer: Convolution3d) -> Findings:
    d, source = layer.descriptor, layer.input
    yield from weighted.input_type(layer, source)
    yield from weighted.weights_type(layer, source, layer.weights)
    for axis, dilation in zip("zyx", d.dilations, strict=True):
        if dilation != 1:
            yield DILATED(f"descriptor.dilation_{axis}", dilations=list(d.dilations))
            break
    if d.data_layout is NDHWC:
        yield from _geometry(layer)
    yield from weighted.biases_fit(source, layer.biases if d.bias_enabled else None, dims(layer.weights)[0])
    if not is_empty(layer.output):
        yield from weighted.output_type(source, layer.output)
