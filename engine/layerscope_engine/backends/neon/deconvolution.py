"""TransposeConvolution2d: the input is upsampled, and then convolved."""

from ...layers import TransposeConvolution2d
from ..compute_library import weighted
from ..compute_library.deconvolution import Deconvolution
from ..compute_library.tensors import is_empty
from ..conditions import Found
from ..rules import Findings, Rule
from ..targets import Target
from .books import checks
from .convolution import convolve

PADDING_TOO_LARGE = Rule(
    "neon.deconvolution.padding-exceeds-kernel",
    must="The padding along an axis can total at most twice the kernel's size less one, here {most}.",
    got="It totals {total} for a kernel of {size}.",
    advice="Pad less, and crop the output with a Slice.",
    source="NEDeconvolutionLayer.cpp",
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
