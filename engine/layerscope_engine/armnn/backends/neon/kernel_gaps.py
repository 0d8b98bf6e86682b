"""Layers without weights that pass the support check and then find no kernel, at load or in the first run."""

from layerscope_engine.layers import (
    Activation,
    ActivationFunction,
    Concat,
    LogSoftmax,
    Normalization,
    NormalizationAlgorithmMethod,
    Pad,
    PaddingMode,
    Permute,
    Pooling3d,
    Quantize,
    Reduce,
    ReduceOperation,
    Softmax,
    Transpose,
)
from layerscope_engine.support import Rule, Tag, Target
from layerscope_engine.support.rules import FAILS_AT_LOAD, Findings
from layerscope_engine.tensors import BF16, BOOL, F32, QSYMM8, QSYMM16, S32, S64

from ..compute_library.matching import ACTIVATIONS, NUMBERS
from ..compute_library.movement import order_of
from ..compute_library.pooling import L2
from ..compute_library.reduction import steps
from .registry import load_checks

_FILLS_A_VECTOR = 4
"""Values of the last dimension. More threads share out a longer one, but a verdict has to hold for a single thread."""

INT16_HARD_SWISH = Rule(
    "neon.activation.int16-hard-swish",
    must="To run, HardSwish needs a float or 8-bit input: the 16-bit kernel lacks it.",
    got="The input is QSymmS16.",
    advice="Quantise with 8-bit activations, not the 16x8 scheme.",
    source="qsymm16.cpp",
    effect=FAILS_AT_LOAD,
    subject="input",
    tags=Tag.FIRST_RUN,
)
SYMMETRIC_FROM_FLOAT32 = Rule(
    "neon.quantize.symmetric-needs-float32",
    must="To load, a QSymmS8 output needs a Float32 input.",
    got="The input is {dtype}.",
    advice="Declare the output QAsymmS8 with an offset of 0.",
    source="CpuQuantizeKernel.cpp",
    effect=FAILS_AT_LOAD,
    subject="output",
)
QUANTISED_L2 = Rule(
    "neon.pooling3d.l2-needs-float",
    must="To run, L2 pooling needs a float input.",
    got="The input is {dtype}.",
    advice="Leave this layer in float when quantising the model.",
    source="CpuPool3dKernel.cpp",
    effect=FAILS_AT_LOAD,
    subject="input",
)
NORMALISATION_METHOD = Rule(
    "neon.normalization.method",
    must="To load, the method must be LocalBrightness.",
    got="It is {method}.",
    source="NeonNormalizationFloatWorkload.cpp",
    effect=FAILS_AT_LOAD,
    subject="descriptor.norm_method_type",
)
MIRROR_OUTERMOST = Rule(
    "neon.pad.mirror-outermost-of-five",
    must="To load, {mode} padding can extend only the last four dimensions.",
    got="It extends axis 0 of {shape}.",
    advice="Merge neighbouring dimensions that get no padding.",
    source="NEPadLayer.cpp",
    effect=FAILS_AT_LOAD,
    subject="descriptor.pad_list",
)
MIRROR_TYPE = Rule(
    "neon.pad.mirror-data-type",
    must="To load, {mode} padding of the {nth} axis from the end needs {allowed}.",
    got="The input is {dtype}.",
    source="CpuConcatenateDepthKernel.cpp, CpuConcatenateBatchKernel.cpp",
    effect=FAILS_AT_LOAD,
    subject="input",
)
BFLOAT16_SOFTMAX = Rule(
    "neon.softmax.bfloat16",
    must="To run, {kind} needs a type that this CPU has a kernel for; BFloat16 has none, and segfaults.",
    got="The input is BFloat16.",
    advice="Export in Float32.",
    source="CpuSoftmaxKernel.cpp",
    effect=FAILS_AT_LOAD,
    subject="input",
)
WIDE_ELEMENTS = Rule(
    "neon.permute.signed64",
    must="To run, reordering axes needs values of at most 4 bytes.",
    got="The input is Signed64.",
    advice="Export with 32-bit integers.",
    source="CpuPermuteKernel.cpp",
    effect=FAILS_AT_LOAD,
    subject="input",
)
INTEGER_MEAN = Rule(
    "neon.reduce.integer-mean",
    must="To run, a Signed32 mean over any axis but the last needs a last dimension under 4: "
    "a thread that gets four values of it throws.",
    got="It is {width} long.",
    advice="Take the mean in Float32, or sum and then divide.",
    source="reduction_layer/generic/neon/impl.h",
    effect=FAILS_AT_LOAD,
    subject="input",
)
INT16_BATCH_CONCAT = Rule(
    "neon.concat.int16-batch",
    must="To load, a concatenation along the first of four axes needs another type than QSymmS16, which has no kernel.",
    got="The output is {shape}.",
    advice="Join along another axis, between reshapes.",
    source="CpuConcatenateBatchKernel.cpp",
    effect=FAILS_AT_LOAD,
    subject="descriptor.concat_axis",
)


@load_checks(Concat)
def concat(layer: Concat, target: Target) -> Findings:
    if layer.output.dtype is QSYMM16 and layer.output.rank == 4 and layer.descriptor.concat_axis == 0:
        yield INT16_BATCH_CONCAT(shape=layer.output.shape)


@load_checks(Activation)
def activation(layer: Activation, target: Target) -> Findings:
    if layer.input.dtype is QSYMM16 and layer.descriptor.function is ActivationFunction.HardSwish:
        yield INT16_HARD_SWISH()


@load_checks(Quantize)
def quantize(layer: Quantize, target: Target) -> Findings:
    if layer.output.dtype is QSYMM8 and layer.input.dtype is not F32:
        yield SYMMETRIC_FROM_FLOAT32(dtype=layer.input.dtype)


@load_checks(LogSoftmax, Softmax)
def softmax(layer: LogSoftmax | Softmax, target: Target) -> Findings:
    if layer.input.dtype is BF16:
        yield BFLOAT16_SOFTMAX(kind=layer.kind)


@load_checks(Pooling3d)
def pooling3d(layer: Pooling3d, target: Target) -> Findings:
    if layer.descriptor.pool_type is L2 and layer.input.dtype.is_quantised:
        yield QUANTISED_L2(dtype=layer.input.dtype)


@load_checks(Normalization)
def normalisation(layer: Normalization, target: Target) -> Findings:
    if (method := layer.descriptor.norm_method_type) is not NormalizationAlgorithmMethod.LocalBrightness:
        yield NORMALISATION_METHOD(method=method)


@load_checks(Pad)
def pad(layer: Pad, target: Target) -> Findings:
    """Mirroring is a concatenation of slices along each padded axis."""
    source, mode = layer.input, layer.descriptor.padding_mode
    if mode is not PaddingMode.Constant:
        extended = {inner for inner, pads in enumerate(reversed(layer.descriptor.pad_list)) if any(pads)}
        for inner, nth, allowed in ((2, "third", ACTIVATIONS), (3, "fourth", NUMBERS | {BOOL})):
            if inner in extended and source.dtype not in allowed:
                yield MIRROR_TYPE(mode=mode, nth=nth, allowed=allowed, dtype=source.dtype)
        if 4 in extended:
            yield MIRROR_OUTERMOST(mode=mode, shape=source.shape)


@load_checks(Reduce)
def reduce(layer: Reduce, target: Target) -> Findings:
    if layer.input.dtype is S32 and layer.descriptor.reduce_operation is ReduceOperation.Mean:
        widths = [shape[-1] for shape, axis, _ in steps(layer) if axis < len(shape) - 1]
        if max(widths, default=0) >= _FILLS_A_VECTOR:
            yield INTEGER_MEAN(width=max(widths))


@load_checks(Permute, Transpose)
def permute(layer: Permute | Transpose, target: Target) -> Findings:
    if layer.input.dtype is S64 and (order := order_of(layer)) != tuple(range(len(order))):
        yield WIDE_ELEMENTS()
