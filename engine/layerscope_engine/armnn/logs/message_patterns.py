"""Which of our rules a backend's reason stands for.

A reason is a C++ condition or a stock phrase, with the file that holds it. The same phrase means different things
for different layer types and data types, so a pattern may ask for those too. The first that fits decides.
"""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from layerscope_engine.tensors import FLOATS, QASYMM8, QSYMM16

from .messages import Message


@dataclass(frozen=True, slots=True)
class MessagePattern:
    says: str
    """A pattern to find in the reason."""
    rules: str
    """Ids, the likeliest first. One that starts with a dot takes the prefix of the rules that judge the layer."""
    layers: str = ""
    """The layer types that it holds for; empty for all."""
    when: Callable[[Message], bool] | None = None
    values: Mapping[str, object] = field(default_factory=dict)
    """What the reason tells of the values in the rules' words."""

    def fits(self, message: Message) -> bool:
        return (
            (not self.layers or message.layer in self.layers.split())
            and (self.when is None or self.when(message))
            and re.search(self.says, message.text, re.IGNORECASE) is not None
        )


def _is_float(message: Message) -> bool:
    return message.input in FLOATS


def _is_8_bit(message: Message) -> bool:
    return message.input in QASYMM8


def _is_16_bit(message: Message) -> bool:
    return message.input is QSYMM16 or (message.input is None and "type QSYMM16" in message.text)


def _is_other_type(message: Message) -> bool:
    return message.input is not None and message.input not in FLOATS | QASYMM8


def _has_no_types(message: Message) -> bool:
    """Only Optimize() prints the data types."""
    return message.input is None


def _changes_type(message: Message) -> bool:
    return message.input is not message.output


def _on_gpu(message: Message) -> bool:
    return message.backend == "GpuAcc"


_CONVOLUTIONS = "Convolution2d Convolution3d DepthwiseConvolution2d TransposeConvolution2d"
_WEIGHTED = f"{_CONVOLUTIONS} FullyConnected"
_PRODUCTS = f"{_WEIGHTED} BatchMatMul"
_POOLING = "Pooling2d Pooling3d"
_REORDERING = "Permute Transpose"
LSTMS = "Lstm QLstm QuantizedLstm UnidirectionalSequenceLstm"

_BAD_TYPE = r"data type \w* ?not supported by|BFloat16 data type"
_TYPES_DIFFER = r"different (asymmetric quantized )?data types|data_type\(\) !="
_SHAPES_DIFFER = r"different (shapes|dimensions)|have_different_dimensions"
_QUANTISATION_DIFFERS = r"different quantization"
_NO_FLOAT16 = r"support F16 data type"
_NO_KERNEL = r"uk == nullptr"
_HYBRID_MARKS = r"CpuGemm\.cpp.*different data types|Depthwise.*data type F(16|32) not supported"
"""A float kernel that objects to its weights, and a quantised one that objects to its input."""

_WEIGHTS_TYPES = "acl.weighted.per-tensor-symmetric-weights acl.weighted.weights-data-type"
_AT_MOST_FOUR = {"most": 4}

# Where Arm NN converts Float16 to Float32 and asks again, it can report the first answer though the second one decided.
_BEHIND_FLOAT16 = {
    "BatchMatMul": "acl.batch-matmul.broadcast",
    "Convolution3d": "acl.convolution3d.dilated",
    "InstanceNormalization": "acl.instance-normalization.zero-epsilon",
    "Mean": "acl.reduction.outermost-of-five",
    "Normalization": "acl.normalization.even-size",
    _POOLING: "acl.pooling.last-window acl.pooling.window-in-padding",
}

_WITH_WEIGHTS = (
    MessagePattern(r"data type not compatible with weights", _WEIGHTS_TYPES, _WEIGHTED),
    MessagePattern(r"non constant bias", "acl.weighted.biases-not-constant"),
    MessagePattern(r"dynamic weights|non constant weights", "acl.weighted.weights-not-constant"),
    MessagePattern(f"{_BAD_TYPE}|{_TYPES_DIFFER}", "acl.weighted.int16-activations", _PRODUCTS, _is_16_bit),
    MessagePattern(f"{_BAD_TYPE}|{_TYPES_DIFFER}", "acl.weighted.data-type", _PRODUCTS, _is_other_type),
    MessagePattern(
        _HYBRID_MARKS, "acl.weighted.hybrid-weights acl.weighted.weights-data-type", _WEIGHTED, _has_no_types,
    ),
    MessagePattern(r"type QSYMM8 not", _WEIGHTS_TYPES, _WEIGHTED, _is_8_bit),
    MessagePattern(
        r"LowpMatrixMultiply.*(not supported by|weights not supported)", "acl.weighted.weights-data-type", _WEIGHTED,
    ),
    MessagePattern(r"type QSYMM8\w* not", "acl.weighted.hybrid-weights", _WEIGHTED, _is_float),
    MessagePattern(_BAD_TYPE, "acl.weighted.biases-data-type acl.weighted.weights-data-type", _WEIGHTED, _is_8_bit),
    MessagePattern(_BAD_TYPE, "acl.weighted.weights-data-type acl.weighted.biases-data-type", _WEIGHTED, _is_float),
    MessagePattern(_BAD_TYPE, "acl.weighted.data-type", _PRODUCTS),
    MessagePattern(_TYPES_DIFFER, "acl.weighted.output-data-type", _WEIGHTED, _changes_type),
    MessagePattern(
        _TYPES_DIFFER, "acl.weighted.hybrid-weights acl.weighted.weights-data-type acl.weighted.biases-data-type",
        _WEIGHTED, _is_float,
    ),
    MessagePattern(
        _TYPES_DIFFER, "acl.weighted.per-axis-weights acl.weighted.hybrid-weights", "FullyConnected", _has_no_types,
    ),
    MessagePattern(_TYPES_DIFFER, f"acl.weighted.per-axis-weights {_WEIGHTS_TYPES}", "FullyConnected Convolution3d"),
    MessagePattern(_TYPES_DIFFER, f"{_WEIGHTS_TYPES} acl.weighted.hybrid-weights", _WEIGHTED),
    MessagePattern(r"bias\w*->num_dimensions|biases should be one", "acl.weighted.biases-rank", _WEIGHTED),
    MessagePattern(r"bias\w*->dimension|biases size|of bias matrix", "acl.weighted.biases-length", _WEIGHTED),
    MessagePattern(r"weights->num_dimensions", "acl.weighted.weights-rank", _WEIGHTED, values={"subject": "weights"}),
    MessagePattern(r"q_fixed >", "acl.weighted.requantisation"),
    MessagePattern(r"depth_multiplier", "acl.depthwise.multiplier"),
    MessagePattern(
        r"num_groups\b|weights->dimension\(\w+\) != (src|input)->|weights feature map",
        "acl.convolution.grouped acl.convolution.channels", "Convolution2d",
    ),
    MessagePattern(r"weights feature map", "acl.convolution.channels"),
    MessagePattern(r"total_width < kernel", "acl.convolution.kernel-exceeds-input"),
    MessagePattern(r"negative padding|< \(pad_(left|top) \+", "neon.deconvolution.padding-exceeds-kernel"),
    MessagePattern(r"dilation != Size3D", "acl.convolution3d.dilated"),
    MessagePattern(r"Conv3d.*NDHWC", "acl.convolution3d.layout"),
    MessagePattern(r"width for cl_image", "opencl.gemm.image-too-wide"),
    MessagePattern(r"weights_to_use->dimension\(\w+\) !=", "acl.fully-connected.features"),
    MessagePattern(r"!= weights_to_use", "acl.fully-connected.input-not-flat acl.fully-connected.features"),
    MessagePattern(
        rf"dimension\(1\) !=|{_SHAPES_DIFFER}", "acl.fully-connected.input-not-flat acl.product.output-shape",
        "FullyConnected",
    ),
    MessagePattern(r"broadcasting in batch|batch dimension broadcasting", "acl.batch-matmul.broadcast"),
    MessagePattern(r"product AB|K dimension", "acl.batch-matmul.inner-size"),
    MessagePattern(rf"!= d->dimension|{_SHAPES_DIFFER}", "acl.product.output-shape", "FullyConnected BatchMatMul"),
    MessagePattern(
        r"!= output->dimension\(1\)$", "acl.convolution.padded-pointwise acl.convolution.output-shape", "Convolution2d",
    ),
    MessagePattern(
        rf"output's \w+ is invalid|{_SHAPES_DIFFER}", "acl.convolution.output-shape acl.deconvolution.output-padding",
        "TransposeConvolution2d",
    ),
    MessagePattern(rf"!= (d|output)->dimension|{_SHAPES_DIFFER}", "acl.convolution.output-shape", _CONVOLUTIONS),
)  # fmt: skip

_RECURRENT = (
    MessagePattern(r"sequence LSTM", "acl.lstm.hybrid-weights acl.lstm.single-step-batch", when=_is_float),
    MessagePattern(
        r"sequence LSTM", "neon.lstm.int8-batch-major .tensor.data-type",
        when=lambda m: _is_8_bit(m) and not _on_gpu(m),
    ),
    MessagePattern(r"sequence LSTM", "acl.lstm.hybrid-weights .tensor.data-type", when=_has_no_types),
    MessagePattern(r"sequence LSTM", ".tensor.data-type acl.lstm.hybrid-weights"),
    MessagePattern(r"cell_shift", "acl.qlstm.cell-scale"),
    MessagePattern(rf"Transpose.*{_QUANTISATION_DIFFERS}", "opencl.qlstm.weights-share-scale", "QLstm", _on_gpu),
    MessagePattern(_TYPES_DIFFER, "acl.lstm.hybrid-weights .tensor.same-data-type", "Lstm"),
    MessagePattern(_TYPES_DIFFER, ".tensor.data-type .tensor.same-data-type", "QuantizedLstm QLstm"),
    MessagePattern(r"num_dimensions\(\) != |exactly 2 dimensions", ".tensor.rank", LSTMS),
    MessagePattern(r"output vector must|broadcast compatible", ".tensor.expected-shape", LSTMS),
)  # fmt: skip

_BY_FAMILY = (
    MessagePattern(r"is not implemented", ".layer.not-implemented"),
    MessagePattern(r"only (hard swish|tanh and)", ".tensor.data-type", "ElementwiseUnary"),
    MessagePattern(r"only (hard swish|tanh and)", "acl.activation.quantised-function"),
    MessagePattern(r"LOGISTIC\) && \(oq_info", "acl.tensor.fixed-quantisation", values={"function": "Sigmoid"}),
    MessagePattern(r"TANH\) && \(oq_info", "acl.tensor.fixed-quantisation", values={"function": "TanH"}),
    MessagePattern(r"Softmax.*quantization_info\(\) !=", "acl.tensor.fixed-quantisation"),
    MessagePattern(r"X-broadcasting", "neon.multiply.last-axis-broadcast"),
    MessagePattern(r"broadcast compatible", "acl.elementwise.no-broadcast"),
    MessagePattern(r"data types must be different", "opencl.cast.same-storage"),
    MessagePattern(r"L2 && is_data_type_quantized|Pool.*unsupported combination", "acl.pooling.l2-needs-float"),
    MessagePattern(r"entirely outside input", "acl.pooling.window-in-padding"),
    MessagePattern(r"exclude_padding equal false", "neon.pooling.average-counts-padding"),
    MessagePattern(r"exclude padding is unsupported", "acl.pooling3d.quantised-average"),
    MessagePattern(r"CEIL when padding", "opencl.pooling3d.uneven-ceiling"),
    MessagePattern(r"Pool3d.*NDHWC", "acl.pooling3d.layout"),
    MessagePattern(
        _SHAPES_DIFFER, "acl.pooling.last-window acl.pooling.window-in-padding .tensor.expected-shape", _POOLING,
    ),
    MessagePattern(r"is_align_corners_allowed", "acl.resize.corners-and-centres"),
    MessagePattern(r"epsilon must be", "acl.instance-normalization.zero-epsilon"),
    MessagePattern(r"size should be odd", "acl.normalization.even-size"),
    MessagePattern(r"unsupported reduction axis|axis_local\[i\] > 3", "acl.reduction.outermost-of-five"),
    MessagePattern(r"reduction axis greater", "acl.reduction.axes"),
    MessagePattern(_SHAPES_DIFFER, "acl.reduction.no-axes .tensor.expected-shape", "Reduce"),
    MessagePattern(rf"Reshape.*{_TYPES_DIFFER}", ".tensor.data-type", "ArgMinMax"),
    MessagePattern(r"shuffling with|multiple of the number of groups", "acl.channel-shuffle.groups"),
    MessagePattern(r"^unsupported axis", "acl.channel-shuffle.axis", "ChannelShuffle"),
    MessagePattern(r"^unsupported number of dimensions", ".tensor.rank", "ChannelShuffle", values={"wanted": 4}),
    MessagePattern(r"block_shape < 2", "acl.blocks.too-small", values={"least": 2}),
    MessagePattern(r"idx_batch\] %", "opencl.blocks.three-dimensions acl.blocks.not-whole", when=_on_gpu),
    MessagePattern(r"idx_batch\] %", "acl.blocks.not-whole"),
    MessagePattern(_SHAPES_DIFFER, "opencl.blocks.three-dimensions .tensor.expected-shape", "BatchToSpaceNd", _on_gpu),
    MessagePattern(r"padding list bigger", "acl.pad.too-many-dimensions", values=_AT_MOST_FOUR),
    MessagePattern(r"padding\.size\(\) > 3", "acl.pad.too-many-dimensions", values={"most": 3}),
    MessagePattern(r"padding\.size\(\) [<>]", "acl.pad.too-many-dimensions"),
    MessagePattern(r"padding\[i\]\.\w+ >", "acl.pad.mirror-too-wide"),
    MessagePattern(r"permutation up to", "acl.permute.too-many-dimensions"),
    MessagePattern(r"permutation vector size", "acl.permute.moves-nothing acl.permute.too-many-dimensions"),
    MessagePattern(r"PermutationVector not", "acl.permute.moves-nothing acl.permute.too-many-dimensions", "Permute"),
    MessagePattern(r"PermutationVector not", "acl.permute.too-many-dimensions acl.permute.moves-nothing"),
    MessagePattern(_SHAPES_DIFFER, "acl.permute.misread .tensor.expected-shape", "Permute"),
    MessagePattern(r"multiples\.(size|begin)\(\)", "acl.tile.multiples"),
    MessagePattern(r"exp_output_shape\.total_size", "acl.slice.stride-before-shrunk-axis acl.slice.empty"),
    MessagePattern(_SHAPES_DIFFER, "acl.slice.stride-before-shrunk-axis .tensor.expected-shape", "StridedSlice"),
    MessagePattern(r"starts\.num_dimensions", "acl.slice.too-many-entries"),
    MessagePattern(
        r"\+ indices->num_dimensions", "acl.gather.too-many-dimensions .tensor.too-many-dimensions",
        values=_AT_MOST_FOUR,
    ),
    MessagePattern(r"^GatherND layer", ".tensor.same-data-type", when=_changes_type),
    MessagePattern(
        r"^GatherND layer", ".tensor.same-quantisation .tensor.data-type",
        when=lambda m: bool(m.input and m.input.is_quantised),
    ),
    MessagePattern(r"^GatherND layer", ".tensor.data-type .tensor.expected-shape"),
    MessagePattern(r"srcs_vector\.size\(\) < 2", "acl.joining.too-few", values={"least": 2, "subject": "inputs"}),
    MessagePattern(r"Concat: maximum of", "acl.concat.outermost-of-five"),
    MessagePattern(r"types and quantization parameters", ".tensor.same-data-type", when=_changes_type),
    MessagePattern(r"types and quantization parameters", ".tensor.same-quantisation .tensor.same-data-type"),
    MessagePattern(r"> dst->dimension|total_size\(\) !=", "acl.joining.lengths", "Concat"),
    MessagePattern(rf"!= dst->dimension|{_SHAPES_DIFFER}", "acl.concat.shapes", "Concat"),
    MessagePattern(r"!= rank|axis > input", ".tensor.same-shape", "Stack"),
    MessagePattern(r"total_size\(\) !=", ".tensor.same-size", "Reshape"),
)  # fmt: skip

_RESHAPING = (
    "ArgMinMax BatchToSpaceNd DepthToSpace Gather Mean Pad Slice SpaceToBatchNd Splitter Stack Tile "
    f"{_REORDERING} {LSTMS}"
)
_GENERAL = (
    *(
        MessagePattern(_NO_FLOAT16, f"{rules} neon.float16.no-conversion", layers)
        for layers, rules in _BEHIND_FLOAT16.items()
    ),
    MessagePattern(_NO_FLOAT16, "neon.float16.no-conversion"),
    MessagePattern(_NO_KERNEL, "neon.float16.no-conversion .tensor.data-type", "BatchNormalization Resize", _is_float),
    MessagePattern(
        rf"{_BAD_TYPE}|{_NO_KERNEL}|only data_types supported|not supported with [\w-]+ data type|put should be Float"
        r"|^unsupported DataType|element size not|reduction operation for QASYMM8",
        ".tensor.data-type",
    ),
    MessagePattern(
        rf"{_TYPES_DIFFER}|have the same data type|dst (can only|must) be|invalid data type combination",
        ".tensor.same-data-type",
    ),
    MessagePattern(_QUANTISATION_DIFFERS, ".tensor.same-quantisation"),
    MessagePattern(r"num_dimensions\(\) > 4|up to 4[- ]d", ".tensor.too-many-dimensions", values=_AT_MOST_FOUR),
    MessagePattern(r"num_dimensions\(\) > \d", ".tensor.too-many-dimensions"),
    MessagePattern(_SHAPES_DIFFER, ".tensor.expected-shape .tensor.same-shape", _RESHAPING),
    MessagePattern(_SHAPES_DIFFER, ".tensor.same-shape .tensor.expected-shape"),
    MessagePattern(
        r"wrong shape for|(dimension\(.*\)|tensor_shape\(\)\S*|total_size\(\)) (\* \d |% .*)?!=",
        ".tensor.expected-shape",
    ),
)  # fmt: skip

_REFERENCE = (
    MessagePattern(r"is not implemented", ".layer.not-implemented"),
    MessagePattern(r"\b(input|output)( \w)? (type not supported|is not a supported)", ".tensor.data-type"),
    MessagePattern(r"input and output types", ".tensor.same-data-type"),
    MessagePattern(r"input and weights types", "reference.weights.int16x8", when=_is_16_bit),
    MessagePattern(r"input and weights types", "reference.weights.hybrid .tensor.same-data-type", when=_is_float),
    MessagePattern(
        r"weights type", "reference.fully-connected.symmetric-weights .tensor.same-data-type", "FullyConnected"
    ),
    MessagePattern(r"biases is not a supported", "reference.biases.quantised"),
    MessagePattern(r"per-axis quantized input", "reference.dequantize.per-axis"),
    MessagePattern(r"not supported|not a supported", ".tensor.data-type"),
    MessagePattern(r"types? (are )?(mismatch|not matching)", ".tensor.same-data-type"),
    MessagePattern(r"implicit broadcast", "reference.broadcast.output-shape"),
    MessagePattern(r"total elements", ".tensor.same-size"),
    MessagePattern(r"rank 2 or greater", "reference.batch-matmul.needs-matrices"),
    MessagePattern(r"expected \d+ dimensions|different rank", ".tensor.rank"),
)

MESSAGE_PATTERNS = {
    "CpuRef": _REFERENCE,
    **dict.fromkeys(("CpuAcc", "GpuAcc", ""), (*_WITH_WEIGHTS, *_RECURRENT, *_BY_FAMILY, *_GENERAL)),
}
"""By backend, which a reason alone does not always tell."""
