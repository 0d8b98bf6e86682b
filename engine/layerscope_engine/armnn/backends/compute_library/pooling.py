"""Pooling and resizing, as both backends check them."""

from layerscope_engine.layers import (
    NDHWC,
    OutputShapeRounding,
    PaddingMethod,
    Pooling2d,
    Pooling2dDescriptor,
    Pooling3d,
    Pooling3dDescriptor,
    PoolingAlgorithm,
    Resize,
)
from layerscope_engine.support import Rule
from layerscope_engine.support.rules import Findings, Found
from layerscope_engine.tensors import BOOL, QASYMM8

from .matching import ACTIVATIONS, IMAGE_AXES, require, same_type, shaped
from .tensors import dims, is_empty, user_shape

AVERAGE, L2 = PoolingAlgorithm.Average, PoolingAlgorithm.L2
COUNTS_PADDING, CEILING = PaddingMethod.IgnoreValue, OutputShapeRounding.Ceiling
RESIZE_TYPES = ACTIVATIONS | {BOOL}

_SOURCE = "CpuPool2dKernel.cpp, ClPool2dKernel.cpp"
_SOURCE_3D = "CpuPool3dKernel.cpp, ClPool3dKernel.cpp"

L2_NEEDS_FLOAT = Rule(
    "acl.pooling.l2-needs-float",
    must="L2 pooling needs a float input.",
    got="The input is {dtype}.",
    advice="Leave this layer in float when quantising the model.",
    source=_SOURCE,
    subject="input",
)
ZERO_STRIDE = Rule(
    "acl.pooling.zero-stride",
    must="The strides must all be at least 1, or all 0 to pool over the whole input.",
    got="They are {strides}.",
    source=_SOURCE,
    subject="descriptor.stride_x",
)
WINDOW_TOO_LARGE = Rule(
    "acl.pooling.window-too-large",
    must="The window must fit in the padded input.",
    got="It spans {size} where the padded side is {side}.",
    source=_SOURCE,
    subject="descriptor.pool_width",
)
WINDOW_IN_PADDING = Rule(
    "acl.pooling.window-in-padding",
    must="Each padding must be smaller than the window, so that no window lies wholly outside the input.",
    got="A padding of {padding} meets a window of {size}.",
    advice="Move the padding into a Pad layer.",
    source=_SOURCE,
    subject="descriptor.pad_left",
)
LAST_WINDOW = Rule(
    "acl.pooling.last-window",
    must="With Ceiling rounding the last window must start inside the input: Arm NN drops one that does not, "
    "and Compute Library counts it.",
    got="The output is {shape} and Compute Library expects {wanted}.",
    advice="Round with Floor, and pad the end as far as the last window needs.",
    source="ShapeCalculator.h",
    subject="descriptor.output_shape_rounding",
)
VOLUME_LAYOUT = Rule(
    "acl.pooling3d.layout",
    must="The data layout must be NDHWC.",
    got="It is {layout}.",
    advice="Transpose to channels-last around the layer.",
    source=_SOURCE_3D,
    subject="descriptor.data_layout",
)
VOLUME_AVERAGE = Rule(
    "acl.pooling3d.quantised-average",
    must="A quantised average needs the padding method Exclude, and strides of at least 1.",
    got="The input is {dtype}, the method {method} and the strides {strides}.",
    advice="Use Exclude, which is the same where there is no padding.",
    source=_SOURCE_3D,
    subject="descriptor.padding_method",
)
CORNERS_AND_CENTRES = Rule(
    "acl.resize.corners-and-centres",
    must="align_corners and half_pixel_centers cannot both be set.",
    got="Both are.",
    advice="Clear one of them.",
    source="CpuScaleKernel.cpp, ClScaleKernel.cpp",
    subject="descriptor.align_corners",
)


def windows_touch_input(d: Pooling2dDescriptor | Pooling3dDescriptor) -> Found:
    if any(d.strides) and all(d.kernel):
        for size, pads in zip(d.kernel, d.pads, strict=True):
            if size <= max(pads):
                return (WINDOW_IN_PADDING(padding=max(pads), size=size),)
    return ()


def pooled_output(layer: Pooling2d | Pooling3d) -> Findings:
    """The windows fit, and the output has the input's type and a value for each window."""
    d, output, sizes = layer.descriptor, layer.output, list(dims(layer.input))
    strides, checked, overhangs = d.strides, not is_empty(output), False
    if checked:
        yield from same_type(output, "output", layer.input)
    width = IMAGE_AXES[d.data_layout][0]
    axes = range(width + len(strides) - 1, width - 1, -1)
    if not any(strides):
        sizes[width : width + len(strides)] = [1] * len(strides)
    elif not all(strides):
        yield ZERO_STRIDE(strides=list(strides))
        return
    else:
        for axis, size, stride, (before, after) in zip(axes, d.kernel, strides, d.pads, strict=True):
            side = sizes[axis]
            span = side + before + after - size
            steps = -(-span // stride) if d.output_shape_rounding is CEILING else span // stride
            if steps < 0:
                yield WINDOW_TOO_LARGE(size=size, side=side + before + after)
                return
            sizes[axis] = steps + 1
            overhangs |= steps * stride >= side + before and dims(output)[axis] == steps
    if checked and (found := shaped(output, sizes)):
        if overhangs and d.output_shape_rounding is CEILING:
            yield LAST_WINDOW(shape=output.shape, wanted=user_shape(sizes, output.rank))
        elif overhangs:
            yield from windows_touch_input(d) or found
        else:
            yield from found


def pooling2d(layer: Pooling2d) -> Findings:
    source = layer.input
    yield from require.dtype_in(source, "input", ACTIVATIONS)
    if layer.descriptor.pool_type is L2 and source.dtype in QASYMM8:
        yield L2_NEEDS_FLOAT(dtype=source.dtype)
    yield from pooled_output(layer)


def pooling3d(layer: Pooling3d) -> Findings:
    source, d = layer.input, layer.descriptor
    if d.data_layout is not NDHWC:
        yield VOLUME_LAYOUT(layout=d.data_layout)
    yield from require.dtype_in(source, "input", ACTIVATIONS)
    counts_padding = d.padding_method is COUNTS_PADDING or not any(d.strides)
    if source.dtype in QASYMM8 and d.pool_type is AVERAGE and counts_padding:
        yield VOLUME_AVERAGE(dtype=source.dtype, method=d.padding_method, strides=list(d.strides))
    yield from windows_touch_input(d)
    yield from pooled_output(layer)


def resize(layer: Resize) -> Findings:
    yield from require.dtype_in(layer.input, "input", RESIZE_TYPES)
    if layer.descriptor.align_corners and layer.descriptor.half_pixel_centers:
        yield CORNERS_AND_CENTRES()
