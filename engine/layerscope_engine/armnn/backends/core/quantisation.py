"""Warnings about a tensor's own quantisation and size, and about types and scales that a layer cannot change."""

from layerscope_engine import layers
from layerscope_engine.layers import Layer
from layerscope_engine.layers.common import Unary
from layerscope_engine.support import Target
from layerscope_engine.support.rules import Findings, Stage
from layerscope_engine.tensors import QASYMM8, QSYMM16, QU8, TensorInfo

from ..conditions import ALIKE, quantisations, strays
from .registry import value_checks, warning

SCALE_NOT_POSITIVE = warning(
    "scale-not-positive", "A quantised tensor's scale should be above 0.", "The {subject} has scale {scale}."
)
OFFSET_OUT_OF_RANGE = warning(
    "offset-out-of-range",
    "The offset of a {dtype} tensor should lie between {low} and {high}, so that zero can be stored.",
    "The {subject} has offset {offset}.",
)
OFFSET_NOT_ZERO = warning(
    "symmetric-offset", "A {dtype} tensor is symmetric: its offset should be 0.", "The {subject} has offset {offset}."
)
SCALES_COUNT = warning(
    "scales-count",
    "Per-axis scales should number as many as the dimension that they run along.",
    "The {subject} is {shape} and has {count} on axis {axis}.",
)
TOO_LARGE = warning(
    "tensor-too-large",
    "A tensor should take less than 4 GiB: Arm NN counts its bytes in 32 bits, and the count wraps.",
    "The {subject} is {shape}.",
    source="Tensor.cpp",
)
TYPES_DIFFER = warning(
    "data-types-differ", "The {subject} should have the data type of the {other}, {wanted}.", "It is {dtype}."
)
NOT_REQUANTISED = warning(
    "not-requantised",
    "Here {kind} copies stored values, so the {subject} should have the quantisation of the {other}: "
    "scale {wanted_scale}, offset {wanted_offset}.",
    "It has scale {scale}, offset {offset}, so the values will be misread.",
    advice="Give both the same quantisation, and change it in a Quantize layer.",
)
SOFTMAX_OVERRIDDEN = warning(
    "softmax-quantisation",
    "A QAsymmU8 Softmax output should have scale 1/256 and offset 0: Optimize() sets those whatever is declared.",
    "It has scale {scale}, offset {offset}, so its values will be misread.",
    source="Network.cpp",
    subject="output",
)
FOLDED_TO_ZEROS = warning(
    "constant-dequantize",
    "Optimize() folds Dequantize of a constant, and can read only Float16, QAsymmS8 and QSymmS8 values.",
    "The constant is {dtype}, so the result is all zeros.",
    advice="Store the constant as Float32.",
    source="ConvertConstDequantisationLayersToConstLayers.hpp",
    subject="input",
)

COPYING = tuple(kind for kind in layers.LAYER_TYPES.values() if kind.copies_stored_values)
"""The layer types that move stored values without decoding them."""

_CONVERTING = (
    *(kind for kind in layers.LAYER_TYPES.values() if kind.converts),
    layers.ArgMinMax, layers.Fill, layers.Rank, layers.Shape,
)  # fmt: skip
_IGNORING_SCALES = (layers.Cast, layers.Rank, layers.Shape)
_STEP_WITH_FLOAT_ERROR = 1.001


def tensor_contradictions(layer: Layer) -> Findings:
    """Nothing reads the axis of a bias's scales, which old converters give as 3."""
    for name, tensor in layer.tensors.items():
        if tensor.nbytes >= 2**32:
            yield TOO_LARGE(name, shape=tensor.shape)
        axis, is_bias_vector = tensor.quantization_dim, name == "biases" and len(tensor.scales) == tensor.size
        if axis is not None and tensor.shape[axis : axis + 1] != (len(tensor.scales),) and not is_bias_vector:
            yield SCALES_COUNT(name, shape=tensor.shape, count=len(tensor.scales), axis=axis)
        if tensor.dtype.is_quantised:
            for found in _quantisation(tensor, name):
                yield found.as_warning() if isinstance(layer, _IGNORING_SCALES) else found


def _quantisation(tensor: TensorInfo, name: str) -> Findings:
    if (scale := min(tensor.scales, default=tensor.scale)) <= 0:
        found, has_dead_channel = SCALE_NOT_POSITIVE(name, scale=scale), bool(tensor.scales) and scale == 0
        yield found.as_warning() if has_dead_channel else found
    low, high = tensor.dtype.limits
    if tensor.dtype not in QASYMM8 and tensor.offset:
        yield OFFSET_NOT_ZERO(name, dtype=tensor.dtype, offset=tensor.offset)
    elif not low <= tensor.offset <= high:
        yield OFFSET_OUT_OF_RANGE(name, dtype=tensor.dtype, low=low, high=high, offset=tensor.offset)


@value_checks(*(kind for kind in ALIKE if kind not in _CONVERTING), stage=Stage.TYPES)
def alike(layer: Layer, target: Target) -> Findings:
    slots = ALIKE[type(layer)]
    for name, tensor in strays(layer, slots):
        yield TYPES_DIFFER(name, other=slots[0], wanted=getattr(layer, slots[0]).dtype, dtype=tensor.dtype)


def within_a_step(first: TensorInfo, second: TensorInfo) -> bool:
    """Whether every stored value means the same under both quantisations, but for rounding."""
    if first.scales or second.scales:
        return False
    gaps = ((end - first.offset) * first.scale - (end - second.offset) * second.scale for end in first.dtype.limits)
    return max(map(abs, gaps)) <= max(first.scale, second.scale) * _STEP_WITH_FLOAT_ERROR


def copied(layer: Layer, tensor: TensorInfo, name: str, other: TensorInfo, other_name: str = "input") -> Findings:
    """For two tensors between which stored values are copied as they are."""
    comparable = tensor.dtype is other.dtype and other.dtype.is_quantised
    if comparable and (tensor.scale, tensor.offset, tensor.scales[1:]) != (other.scale, other.offset, other.scales[1:]):
        found = NOT_REQUANTISED(name, kind=layer.kind, other=other_name, **quantisations(tensor, other))
        yield found.as_warning() if within_a_step(tensor, other) else found


@value_checks(*COPYING, stage=Stage.TYPES)
def copies(layer: Unary, target: Target) -> Findings:
    return copied(layer, layer.output, "output", layer.input)


@value_checks(layers.Dequantize, stage=Stage.TYPES)
def folded(layer: layers.Dequantize, target: Target) -> Findings:
    if layer.input.constant and layer.input.dtype in (QU8, QSYMM16):
        yield FOLDED_TO_ZEROS(dtype=layer.input.dtype)


@value_checks(layers.Softmax, stage=Stage.TYPES)
def softmax(layer: layers.Softmax, target: Target) -> Findings:
    output = layer.output
    if output.dtype is QU8 and (output.scale, output.offset) != (1 / 256, 0):
        found = SOFTMAX_OVERRIDDEN(scale=output.scale, offset=output.offset)
        yield found.as_warning() if within_a_step(output, output.replace(scale=1 / 256, offset=0)) else found
