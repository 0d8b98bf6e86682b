"""Warnings about a tensor's own quantisation and size, and about types and scales that a layer cannot change."""

from ... import layers
from ...layers import Layer
from ...layers.common import Unary
from ...layers.elementwise import OLDER_BINARY
from ...tensors import QASYMM8, QSYMM16, QU8, TensorInfo
from ..rules import Findings
from ..targets import Target
from .books import warning, warnings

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
    "{kind} copies stored values, so the output should have the input's scale {wanted_scale} and offset"
    " {wanted_offset}.",
    "It has scale {scale}, offset {offset}.",
    advice="Keep the quantisation, and requantise with a Quantize layer.",
    subject="output",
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

COPYING = (
    layers.DepthToSpace, layers.MemCopy, layers.MemImport, layers.Permute, layers.Reshape, layers.Slice,
    layers.StridedSlice, layers.Transpose,
)  # fmt: skip
"""The layer types that move stored values without decoding them."""

_CONVERTING = (
    layers.ArgMinMax, layers.Cast, layers.ConvertFp16ToFp32, layers.ConvertFp32ToFp16, layers.Dequantize,
    layers.Fill, layers.Quantize, layers.Rank, layers.Shape,
)  # fmt: skip
_KEEPING: list[type[Layer]] = [
    kind for kind in layers.LAYER_TYPES.values() if kind.slots.keys() >= {"input", "output"} and kind not in _CONVERTING
]
_ALIKE: dict[type[Layer], tuple[str, ...]] = {
    **dict.fromkeys(_KEEPING, ("input", "output")),
    layers.Comparison: ("input0", "input1"),
    layers.Concat: ("output", "inputs"),
    layers.Prelu: ("input", "alpha", "output"),
    layers.Splitter: ("input", "outputs"),
    layers.Stack: ("output", "inputs"),
    **dict.fromkeys((layers.Gather, layers.GatherNd, layers.ReverseV2), ("input0", "output")),
    **dict.fromkeys(
        (layers.BatchMatMul, layers.ElementwiseBinary, layers.LogicalBinary, *OLDER_BINARY),
        ("input0", "input1", "output"),
    ),
}
"""The slots whose tensors should all have the first one's data type."""


def tensor_contradictions(layer: Layer) -> Findings:
    for name, tensor in layer.tensors.items():
        if tensor.nbytes >= 2**32:
            yield TOO_LARGE(name, shape=tensor.shape)
        if (axis := tensor.quantization_dim) is not None and tensor.shape[axis : axis + 1] != (len(tensor.scales),):
            yield SCALES_COUNT(name, shape=tensor.shape, count=len(tensor.scales), axis=axis)
        if tensor.dtype.is_quantised:
            yield from _quantisation(tensor, name)


def _quantisation(tensor: TensorInfo, name: str) -> Findings:
    if (scale := min(tensor.scales, default=tensor.scale)) <= 0:
        yield SCALE_NOT_POSITIVE(name, scale=scale)
    low, high = tensor.dtype.limits
    if tensor.dtype not in QASYMM8 and tensor.offset:
        yield OFFSET_NOT_ZERO(name, dtype=tensor.dtype, offset=tensor.offset)
    elif not low <= tensor.offset <= high:
        yield OFFSET_OUT_OF_RANGE(name, dtype=tensor.dtype, low=low, high=high, offset=tensor.offset)


@warnings(*_ALIKE)
def alike(layer: Layer, target: Target) -> Findings:
    first, *others = _ALIKE[type(layer)]
    wanted = getattr(layer, first).dtype
    for name, tensor in layer.tensors.items():
        if tensor.dtype is not wanted and name.partition("[")[0] in others:
            yield TYPES_DIFFER(name, other=first, wanted=wanted, dtype=tensor.dtype)


@warnings(*COPYING)
def copied(layer: Unary, target: Target) -> Findings:
    source, output = layer.input, layer.output
    comparable = source.dtype is output.dtype and source.dtype.is_quantised
    if comparable and (source.scale, source.offset) != (output.scale, output.offset):
        wanted = {"wanted_scale": source.scale, "wanted_offset": source.offset}
        yield NOT_REQUANTISED(kind=layer.kind, scale=output.scale, offset=output.offset, **wanted)


@warnings(layers.Dequantize)
def folded(layer: layers.Dequantize, target: Target) -> Findings:
    if layer.input.constant and layer.input.dtype in (QU8, QSYMM16):
        yield FOLDED_TO_ZEROS(dtype=layer.input.dtype)


@warnings(layers.Softmax)
def softmax(layer: layers.Softmax, target: Target) -> Findings:
    output = layer.output
    if output.dtype is QU8 and (output.scale, output.offset) != (1 / 256, 0):
        yield SOFTMAX_OVERRIDDEN(scale=output.scale, offset=output.offset)
