"""What both backends ask of a transposed convolution."""

from dataclasses import replace

from layerscope_engine.layers.shapes import cropped
from layerscope_engine.support import Finding, Rule
from layerscope_engine.support.rules import CRASHES, Found
from layerscope_engine.tensors import Shape

from . import weighted
from .convolution import NO_PADS, Convolution, Pair

MISSING_BIASES = replace(
    weighted.MISSING_BIASES,
    id="acl.deconvolution.biases-missing",
    must="With bias_enabled, the layer must have biases; Arm NN aborts without them.",
    source="NeonTransposeConvolution2dWorkload.cpp",
    effect=CRASHES,
)
OUTPUT_PADDING = Rule(
    "acl.deconvolution.output-padding",
    must="The output's sides must be (input - 1) × stride + kernel - padding, {wanted}: there is no output padding.",
    got="They are {sides}.",
    advice="Lessen the bottom and right padding by the difference, or pad the output in a separate layer.",
    source="NEDeconvolutionLayer.cpp",
    subject="output",
    summary="The output's sides must be (input - 1) × stride + kernel - padding: there is no output padding.",
)


class Deconvolution(Convolution):
    __slots__ = ()

    @property
    def is_pointwise(self) -> bool:
        return False

    @property
    def grown(self) -> Pair:
        """The sides of the output."""
        height, width = ((n - 1) * s + k for n, s, k in zip(self.sides, self.strides, self.kernel, strict=True))
        return height - cropped(self.pads[0]), width - cropped(self.pads[1])

    def biases_given(self) -> Found:
        return (MISSING_BIASES(),) if self.layer.descriptor.bias_enabled and self.biases is None else ()

    def output_image(self) -> Found:
        """The output's sides and channels, but not its batch."""
        wanted = self.shaped(self.grown, self.filters)
        return () if self.result[:3] == wanted[:3] else (self.wrong_output(wanted),)

    def wrong_output(self, wanted: Shape) -> Finding:
        x, y, *_ = self.axes
        sides = self.result[y], self.result[x]
        excess = zip(sides, self.grown, self.strides, strict=True)
        if sides != self.grown and all(0 <= side - grown < stride for side, grown, stride in excess):
            return OUTPUT_PADDING(wanted=self.grown, sides=sides)
        return super().wrong_output(wanted)

    def upsampled(self) -> Convolution:
        """The plain convolution that does the work, once the input is spread out and padded with zeros."""
        conv = Convolution(self.layer)
        conv.sides = self.grown[0] + self.kernel[0] - 1, self.grown[1] + self.kernel[1] - 1
        conv.source = self.shaped(conv.sides, self.channels)
        conv.strides, conv.pads = (1, 1), NO_PADS
        return conv
