"""TransposeConvolution2d: the input is upsampled, and then convolved."""

from layerscope_engine.layers import TransposeConvolution2d
from layerscope_engine.support import Rule, Target
from layerscope_engine.support.rules import FAILS_AT_LOAD, Findings, Found

from ..compute_library import weighted
from ..compute_library import wrong_values as shared
from ..compute_library.deconvolution import Deconvolution
from ..compute_library.tensors import is_empty
from .convolution import convolve
from .registry import checks, load_checks, value_checks

PADDING_TOO_LARGE = Rule(
    "neon.deconvolution.padding-exceeds-kernel",
    must="The padding along an axis can total at most twice the kernel's size less one, here {most}.",
    got="It totals {total} for a kernel of {size}.",
    advice="Pad less, and crop the output with a Slice.",
    source="NEDeconvolutionLayer.cpp",
    summary="The padding along an axis can total at most twice the kernel's size less one.",
)
ONE_SIDED_CRASH = Rule(
    "neon.deconvolution.one-sided-padding-crashes",
    must="The padding on any one side must be smaller than the kernel; with a stride, the first run segfaults.",
    got="{subject} is {padding} for a kernel of {size}.",
    advice="Pad less, and crop the output with a Slice.",
    source="NEDeconvolutionLayer.cpp",
    effect=FAILS_AT_LOAD,
)
ONE_SIDED_VALUES = shared.ONE_SIDED_PADDING(
    "neon.deconvolution.one-sided-padding-wrong", source="NEDeconvolutionLayer.cpp"
)


@checks(TransposeConvolution2d)
def deconvolution(layer: TransposeConvolution2d, target: Target) -> Findings:
    source, conv = layer.input, Deconvolution(layer)
    yield from conv.biases_given()
    yield from weighted.input_type(layer, source)
    yield from weighted.filter_type(layer)
    yield from weighted.biases_type(source, conv.biases)
    shape: Found = ()
    if not is_empty(layer.output):
        yield from weighted.output_type(source, layer.output)
        yield from (shape := conv.output_image())
    for field, pads, size in zip(("pad_top", "pad_left"), conv.pads, conv.kernel, strict=True):
        if sum(pads) > 2 * (size - 1):
            yield PADDING_TOO_LARGE(f"descriptor.{field}", most=2 * (size - 1), total=sum(pads), size=size)
    yield from conv.same_channels() if shape else convolve(conv.upsampled(), target)


@load_checks(TransposeConvolution2d)
def upsampling_crashes(layer: TransposeConvolution2d, target: Target) -> Findings:
    if layer.descriptor.strides != (1, 1):
        yield from shared.one_sided_padding(layer, ONE_SIDED_CRASH)


@value_checks(TransposeConvolution2d)
def border_is_misplaced(layer: TransposeConvolution2d, target: Target) -> Findings:
    if layer.descriptor.strides == (1, 1):
        yield from shared.one_sided_padding(layer, ONE_SIDED_VALUES)
