"""The data types, biases and scales that every convolution and matrix product in Compute Library asks for."""

from layerscope_engine.layers import Layer
from layerscope_engine.layers.weighted import Weighted
from layerscope_engine.support import Rule, Tag
from layerscope_engine.support.rules import Found
from layerscope_engine.tensors import F16, F32, FLOATS, QASYMM8, QSYMM8, QSYMM16, S32, TensorInfo

from .tensors import dims, equal_types, is_per_channel, rank_of

KERNEL_TYPES = FLOATS | QASYMM8
_FLOAT32_MAX = 3.4028235e38
_LOWEST_MULTIPLIER = -1e-5

DATA_TYPE = Rule(
    "acl.weighted.data-type",
    must="{kind} needs data in {allowed}.",
    got="The {subject} is {dtype}.",
    advice="Use Float32, or quantise the activations to QAsymmS8.",
    source="Validate.h",
    tags=Tag.DATA_TYPE,
    general_advice="Export this layer in another data type: the support matrix shows those that the backend takes.",
    summary="The layer needs data of a type that the backend has a kernel for.",
)
INT16_ACTIVATIONS = Rule(
    "acl.weighted.int16-activations",
    must="{kind} has no kernel for 16-bit activations (the int16x8 quantisation scheme).",
    got="The {subject} is QSymmS16.",
    advice="Export the model with int8 activations, or in Float32 or Float16.",
    source="Validate.h",
    summary="The layer has no kernel for 16-bit activations (the int16x8 quantisation scheme).",
)
HYBRID_WEIGHTS = Rule(
    "acl.weighted.hybrid-weights",
    must="A float input needs float weights: there are no hybrid (dynamic-range quantised) kernels.",
    got="The input is {wanted} and the {subject} are {dtype}.",
    advice="Export the model wholly in float, or with full integer quantisation.",
    source="Validate.h",
)
SYMMETRIC_WEIGHTS = Rule(
    "acl.weighted.per-tensor-symmetric-weights",
    must="Weights with a single scale must have the data type of the input, {wanted}.",
    got="The {subject} are QSymmS8 with one scale.",
    advice="Declare them {wanted}: with an offset of {offset} they mean the same.",
    source="ArmComputeTensorUtils.cpp",
    summary="Weights with a single scale must have the data type of the input.",
    general_advice="Declare them in the input's type, with the offset that keeps their values.",
)
PER_AXIS_WEIGHTS = Rule(
    "acl.weighted.per-axis-weights",
    must="{kind} needs weights with a single scale, of the input's data type, {wanted}.",
    got="The {subject} are QSymmS8 with {count} per-axis scales.",
    advice="Export the model with per-tensor quantisation for this layer type.",
    source="Validate.h",
    summary="The layer needs weights with a single scale, of the input's data type.",
)
WEIGHTS_TYPE = Rule(
    "acl.weighted.weights-data-type",
    must="The {subject} must have the data type of the input, {wanted}.",
    got="They are {dtype}.",
    advice="Convert them to {wanted}.",
    source="Validate.h",
    summary="The weights must have the data type of the input.",
    general_advice="Convert them to the input's type.",
)
WEIGHTS_RANK = Rule(
    "acl.weighted.weights-rank",
    must="The {subject} can have at most {most} dimensions.",
    got="They have {rank}: {shape}.",
    source="Validate.h",
    summary="The weights can have no more dimensions than the kernel takes.",
)
VARIABLE_WEIGHTS = Rule(
    "acl.weighted.weights-not-constant",
    must="The weights must be constant.",
    got="They are not marked constant, so they count as computed or fed at run time.",
    advice="Freeze the weights, and fold what computes them (a Dequantize, say) when you export the model.",
    source="NEConvolutionLayer.cpp",
    subject="weights",
)
VARIABLE_BIASES = Rule(
    "acl.weighted.biases-not-constant",
    must="The biases must be constant.",
    got="They are not marked constant, so they count as computed or fed at run time.",
    advice="Fold what computes them (a Dequantize, say) when you export the model, or add them in a separate layer.",
    source="NeonConvolution2dWorkload.cpp",
    subject="biases",
)
MISSING_BIASES = Rule(
    "acl.weighted.biases-missing",
    must="With bias_enabled, the layer must have biases.",
    got="It has none.",
    advice="Give biases, or turn bias_enabled off.",
    source="NeonConvolution2dWorkload.cpp",
    subject="descriptor.bias_enabled",
)
BIASES_TYPE = Rule(
    "acl.weighted.biases-data-type",
    must="With a {input} input, the {subject} must be {wanted}.",
    got="They are {dtype}.",
    advice="Convert them to {wanted}{how}.",
    source="Validate.h",
    summary="The biases must be Signed32 with a quantised input, and of its type with a float one.",
    general_advice="Convert them to that type.",
)
BIASES_RANK = Rule(
    "acl.weighted.biases-rank",
    must="The {subject} must have one dimension.",
    got="They have {rank}: {shape}.",
    advice="Flatten them.",
    source="Validate.h",
)
BIASES_LENGTH = Rule(
    "acl.weighted.biases-length",
    must="The {subject} must hold one value for each of the {wanted} output channels.",
    got="Their shape is {shape}.",
    source="Validate.h",
    summary="The biases must hold one value for each output channel.",
)
OUTPUT_TYPE = Rule(
    "acl.weighted.output-data-type",
    must="The {subject} must have the data type of the input, {wanted}.",
    got="It is {dtype}.",
    advice="Produce {wanted}, and convert it in a separate layer.",
    source="Validate.h",
    summary="The output must have the data type of the input.",
    general_advice="Produce the input's type, and convert it in a separate layer.",
)
MULTIPLIER = Rule(
    "acl.weighted.requantisation",
    must="The factor that rescales the {subject}, input scale × weights scale / output scale, must be finite and not "
    "negative.",
    got="It is {first} × {second} / {divisor}.",
    advice="Give every quantised tensor a positive scale.",
    source="AsymmHelpers.cpp",
)


def input_type(layer: Layer, tensor: TensorInfo, name: str = "input") -> Found:
    dtype = tensor.dtype
    if dtype in KERNEL_TYPES:
        return ()
    if dtype is QSYMM16:
        return (INT16_ACTIVATIONS(name, kind=layer.kind),)
    return (DATA_TYPE(name, kind=layer.kind, allowed=KERNEL_TYPES, dtype=dtype),)


def weights_type(layer: Layer, source: TensorInfo, weights: TensorInfo, name: str = "weights") -> Found:
    """The weights have the input's type. Where that is itself refused, they are not blamed too."""
    wanted, dtype = source.dtype, weights.dtype
    if wanted not in KERNEL_TYPES or equal_types(source, weights):
        return ()
    if wanted in FLOATS and dtype.is_quantised:
        return (HYBRID_WEIGHTS(name, wanted=wanted, dtype=dtype),)
    if is_per_channel(weights):
        return (PER_AXIS_WEIGHTS(name, kind=layer.kind, wanted=wanted, count=len(weights.scales)),)
    if dtype is QSYMM8:
        return (SYMMETRIC_WEIGHTS(name, wanted=wanted, offset=wanted.limits[0] + 128),)
    return (WEIGHTS_TYPE(name, wanted=wanted, dtype=dtype),)


def filter_type(layer: Weighted) -> Found:
    """As `weights_type`, but a quantised input may also have weights with a scale for each filter."""
    source, weights = layer.input, layer.weights
    if source.dtype is weights.dtype or (source.dtype in QASYMM8 and is_per_channel(weights)):
        return ()
    return weights_type(layer, source, weights)


def weights_rank(weights: TensorInfo, most: int) -> Found:
    if rank_of(weights) <= most:
        return ()
    return (WEIGHTS_RANK("weights", most=most, rank=weights.rank, shape=weights.shape),)


def output_type(source: TensorInfo, output: TensorInfo) -> Found:
    if source.dtype is output.dtype or source.dtype not in KERNEL_TYPES:
        return ()
    return (OUTPUT_TYPE("output", wanted=source.dtype, dtype=output.dtype),)


def biases_given(layer: Weighted, enabled: bool, *, constant: bool) -> Found:
    """What Arm NN itself checks before it asks Compute Library."""
    if not enabled:
        return ()
    if layer.biases is None:
        return (MISSING_BIASES(),)
    return (VARIABLE_BIASES(),) if constant and not layer.biases.constant else ()


def biases_type(source: TensorInfo, biases: TensorInfo | None, name: str = "biases") -> Found:
    dtype = source.dtype
    if biases is None or dtype not in KERNEL_TYPES:
        return ()
    wanted = dtype if dtype is F32 or dtype is F16 else S32
    if biases.dtype is wanted:
        return ()
    how = ", with the input's scale times the weights' and offset 0" if wanted is S32 else ""
    return (BIASES_TYPE(name, input=dtype, wanted=wanted, dtype=biases.dtype, how=how),)


def biases_rank(biases: TensorInfo | None, name: str = "biases") -> Found:
    if biases is None or rank_of(biases) < 2:
        return ()
    return (BIASES_RANK(name, rank=biases.rank, shape=biases.shape),)


def biases_length(biases: TensorInfo | None, wanted: int, name: str = "biases") -> Found:
    if biases is None or dims(biases)[0] == wanted:
        return ()
    return (BIASES_LENGTH(name, wanted=wanted, shape=biases.shape),)


def biases_fit(source: TensorInfo, biases: TensorInfo | None, channels: int) -> Found:
    """The type, the length and the rank."""
    if biases is None:
        return ()
    if biases.shape == (channels,):
        return biases_type(source, biases)
    return biases_type(source, biases) + biases_length(biases, channels) + biases_rank(biases)


def is_bad_multiplier(product: float, divisor: float) -> bool:
    """Whether `product / divisor` has no fixed-point form. 0 / 0 slips through."""
    if not divisor:
        return bool(product)
    return not _LOWEST_MULTIPLIER <= product / divisor <= _FLOAT32_MAX


def requantisation(source: TensorInfo, weights: TensorInfo, output: TensorInfo, *, every_scale: bool = False) -> Found:
    if source.dtype not in QASYMM8:
        return ()
    scales = (min(weights.scales), max(weights.scales)) if every_scale and weights.scales else (weights.scale,)
    for scale in scales:
        if is_bad_multiplier(source.scale * scale, output.scale):
            return (MULTIPLIER("output", first=source.scale, second=scale, divisor=output.scale),)
    return ()
