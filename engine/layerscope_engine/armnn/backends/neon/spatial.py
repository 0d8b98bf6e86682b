"""Pooling, resizing and the layers that move blocks of pixels."""

from layerscope_engine.layers import (
    NCHW,
    NDHWC,
    NHWC,
    BatchToSpaceNd,
    ChannelShuffle,
    Pooling2d,
    Pooling3d,
    Resize,
    SpaceToBatchNd,
)
from layerscope_engine.support import Rule, Target
from layerscope_engine.support.rules import Findings
from layerscope_engine.tensors import FLOATS, QASYMM8, QU8

from ..compute_library import blocks, pooling
from ..compute_library.matching import IMAGE_LAYOUT, not_empty, same_type
from ..compute_library.pooling import AVERAGE, COUNTS_PADDING, L2
from .half import needs_fp16_kernels, refuses_fp16
from .registry import checks

EMPTY_WINDOW = Rule(
    "neon.pooling.empty-window",
    must="The window must be at least 1 in each direction.",
    got="It is {kernel}.",
    source="CpuPool2dKernel.cpp, CpuPool3dKernel.cpp",
    subject="descriptor.pool_width",
)
AVERAGE_COUNTS_PADDING = Rule(
    "neon.pooling.average-counts-padding",
    must="In NHWC, a quantised average can count its padding only for QAsymmS8 with one quantisation in and out.",
    got="The input is {dtype}, padded with the method IgnoreValue.",
    advice="Move the padding into a Pad layer.",
    source="CpuPool2dKernel.cpp",
    subject="descriptor.padding_method",
)


def _suits_assembly(layer: Pooling2d, *, counts_padding: bool) -> bool:
    """Whether the hand-written kernels take a layer whose tensors are sound. They skip the general kernel's checks."""
    source, output, d = layer.input, layer.output, layer.descriptor
    if d.data_layout is not NHWC or d.pool_type is L2 or (counts_padding and pooling.windows_touch_input(d)):
        return False
    if source.scale == output.scale and source.offset == output.offset:
        return not (counts_padding and source.dtype is QU8)
    # The test of the requantising factor is inverted, so only an infinite or negative factor passes.
    return source.scale * output.scale < 0 or (source.scale != 0 and output.scale == 0)


@checks(Pooling2d)
def pooling2d(layer: Pooling2d, target: Target) -> Findings:
    source, d = layer.input, layer.descriptor
    slides = any(d.strides)
    counts_padding = slides and d.padding_method is COUNTS_PADDING and d.pads != ((0, 0), (0, 0))
    yield from needs_fp16_kernels(source, "input", target)
    yield from pooling.pooling2d(layer)
    if _suits_assembly(layer, counts_padding=counts_padding):
        return
    if slides and not all(d.kernel):
        yield EMPTY_WINDOW(kernel=d.kernel)
    if counts_padding and source.dtype not in FLOATS:
        yield from pooling.windows_touch_input(d)
        if source.dtype in QASYMM8 and d.pool_type is AVERAGE and d.data_layout is NHWC:
            yield AVERAGE_COUNTS_PADDING(dtype=source.dtype)
    if d.data_layout is not NHWC and d.data_layout is not NCHW:
        yield IMAGE_LAYOUT(layout=d.data_layout)


@checks(Pooling3d)
def pooling3d(layer: Pooling3d, target: Target) -> Findings:
    d = layer.descriptor
    if d.data_layout is NDHWC:
        yield from needs_fp16_kernels(layer.input, "input", target)
    yield from pooling.pooling3d(layer)
    if any(d.strides) and not all(d.kernel):
        yield EMPTY_WINDOW(kernel=d.kernel)


@checks(Resize)
def resize(layer: Resize, target: Target) -> Findings:
    yield from refuses_fp16(layer.input, "input", target)
    yield from pooling.resize(layer)
    yield from same_type(layer.output, "output", layer.input)
    yield from not_empty(layer.output, "output")


@checks(BatchToSpaceNd, SpaceToBatchNd)
def batch_blocks(layer: BatchToSpaceNd | SpaceToBatchNd, target: Target) -> Findings:
    return blocks.batch_blocks(layer, widens=True)


@checks(ChannelShuffle)
def channel_shuffle(layer: ChannelShuffle, target: Target) -> Findings:
    return blocks.channel_shuffle(layer)
