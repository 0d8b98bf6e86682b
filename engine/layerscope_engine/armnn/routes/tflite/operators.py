"""The operators that the parser or the delegate reads. One without a row here is refused, whatever handlers it has."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Reading:
    """How Arm NN's two front ends read an operator."""

    parser: str | None
    """The start of the name that the parser gives its layer, or None if the parser does not read it."""
    delegate: bool
    """Whether the delegate takes it."""
    needs_options: bool = False
    """Whether the parser reads its options table without looking whether there is one."""
    matches: tuple[str, ...] = ()
    """The tensors whose quantisation the parser compares with the first input's."""
    inputs: tuple[str, ...] = ()
    """What a message calls the inputs that hold parameters, by position. Any other is "axis"."""


_INPUTS, _OUTPUT = ("second input",), ("output",)
_ALL = _INPUTS + _OUTPUT

UNREAD = Reading(None, delegate=False)

# Debian's build of the parser leaves out CONV_3D. The delegate dispatches RANK and RELU_N1_TO_1, but then refuses them.
OPERATORS = {
    "ABS": Reading("Abs", delegate=True),
    "ADD": Reading("Add", delegate=True),
    "ARG_MAX": Reading("ArgMax", delegate=True),
    "ARG_MIN": Reading("ArgMin", delegate=True),
    "AVERAGE_POOL_2D": Reading("AveragePool2D", delegate=True, needs_options=True, matches=_OUTPUT),
    "BATCH_MATMUL": Reading("BatchMatMul", delegate=True, needs_options=True),
    "BATCH_TO_SPACE_ND": Reading(
        "BatchToSpaceND", delegate=True, matches=_OUTPUT, inputs=("", "block shape", "border")
    ),
    "CAST": Reading("Cast", delegate=True),
    "CEIL": Reading("Ceil", delegate=True),
    "CONCATENATION": Reading("Concatenation", delegate=True, needs_options=True),
    "CONV_2D": Reading("Conv2D", delegate=True, needs_options=True),
    "CONV_3D": Reading(None, delegate=True),
    "DEPTHWISE_CONV_2D": Reading("DepthwiseConv2D", delegate=True, needs_options=True),
    "DEPTH_TO_SPACE": Reading("DepthToSpace", delegate=True, needs_options=True),
    "DEQUANTIZE": Reading("Dequantize", delegate=True),
    "DIV": Reading("Div", delegate=True),
    "ELU": Reading("Activation:ELU", delegate=True),
    "EQUAL": Reading("Equal", delegate=True, matches=_INPUTS),
    "EXP": Reading("Exp", delegate=True),
    "EXPAND_DIMS": Reading("ExpandDims", delegate=True, matches=_OUTPUT),
    "FILL": Reading(None, delegate=True, inputs=("shape",)),
    "FLOOR": Reading(None, delegate=True),
    "FLOOR_DIV": Reading("Div", delegate=True),
    "FULLY_CONNECTED": Reading("FullyConnected", delegate=True, needs_options=True),
    "GATHER": Reading("Gather", delegate=True, needs_options=True),
    "GATHER_ND": Reading("GatherNd", delegate=True),
    "GREATER": Reading("Greater", delegate=True, matches=_INPUTS),
    "GREATER_EQUAL": Reading("GreaterOrEqual", delegate=True, matches=_INPUTS),
    "HARD_SWISH": Reading("Activation:HARDSWISH", delegate=True),
    "L2_NORMALIZATION": Reading("L2Normalization", delegate=True),
    "L2_POOL_2D": Reading(None, delegate=True),
    "LEAKY_RELU": Reading("Activation:LEAKYRELU", delegate=True, needs_options=True),
    "LESS": Reading("Less", delegate=True, matches=_INPUTS),
    "LESS_EQUAL": Reading("LessOrEqual", delegate=True, matches=_INPUTS),
    "LOCAL_RESPONSE_NORMALIZATION": Reading("LRN", delegate=True, needs_options=True),
    "LOG": Reading("Log", delegate=True),
    "LOGICAL_AND": Reading(None, delegate=True),
    "LOGICAL_NOT": Reading("LogicalNot", delegate=True),
    "LOGICAL_OR": Reading(None, delegate=True),
    "LOGISTIC": Reading("Activation:SIGMOID", delegate=True),
    "LOG_SOFTMAX": Reading("LogSoftmax", delegate=True),
    "LSTM": Reading(None, delegate=True),
    "MAXIMUM": Reading("Maximum", delegate=True, matches=_ALL),
    "MAX_POOL_2D": Reading("MaxPool2D", delegate=True, needs_options=True, matches=_OUTPUT),
    "MEAN": Reading("Mean", delegate=True),
    "MINIMUM": Reading("Minimum", delegate=True, matches=_ALL),
    "MIRROR_PAD": Reading("MirrorPad", delegate=True, needs_options=True, inputs=("", "paddings", "padding value")),
    "MUL": Reading("Mul", delegate=True),
    "NEG": Reading("Neg", delegate=True),
    "NOT_EQUAL": Reading("NotEqual", delegate=True, matches=_INPUTS),
    "PACK": Reading("Pack", delegate=True, needs_options=True),
    "PAD": Reading("Pad", delegate=True, inputs=("", "paddings", "padding value")),
    "PADV2": Reading("PadV2", delegate=True, inputs=("", "paddings", "padding value")),
    "POW": Reading("Power", delegate=True, matches=_ALL),
    "PRELU": Reading("Prelu", delegate=True, matches=_OUTPUT),
    "QUANTIZE": Reading("Quantize", delegate=True),
    "REDUCE_MAX": Reading("Reduce", delegate=True, needs_options=True),
    "REDUCE_MIN": Reading("Reduce", delegate=True, needs_options=True),
    "REDUCE_PROD": Reading("Reduce", delegate=True, needs_options=True),
    "RELU": Reading("Activation:RELU", delegate=True),
    "RELU6": Reading("Activation:RELU6", delegate=True),
    "RESHAPE": Reading("Reshape", delegate=True, matches=_OUTPUT, inputs=("", "shape")),
    "RESIZE_BILINEAR": Reading(
        "Resize:BILINEAR", delegate=True, needs_options=True, matches=_OUTPUT, inputs=("", "size")
    ),
    "RESIZE_NEAREST_NEIGHBOR": Reading("Resize:NEARESTNEIGHBOR", delegate=True, matches=_OUTPUT, inputs=("", "size")),
    "REVERSE_V2": Reading("ReverseV2", delegate=True),
    "RSQRT": Reading("Rsqrt", delegate=True),
    "SHAPE": Reading("Shape", delegate=True),
    "SIN": Reading("Sin", delegate=True),
    "SLICE": Reading("Slice", delegate=True, matches=_OUTPUT, inputs=("", "begin", "size")),
    "SOFTMAX": Reading("Softmax", delegate=True, needs_options=True),
    "SPACE_TO_BATCH_ND": Reading(
        "SpaceToBatchND", delegate=True, matches=_OUTPUT, inputs=("", "block shape", "border")
    ),
    "SPACE_TO_DEPTH": Reading("SpaceToDepth", delegate=True, needs_options=True),
    "SPLIT": Reading("Split", delegate=True, needs_options=True),
    "SPLIT_V": Reading("SplitV", delegate=True, inputs=("", "sizes", "axis")),
    "SQRT": Reading("Sqrt", delegate=True),
    "SQUARE": Reading("Square", delegate=False, matches=_OUTPUT),
    "SQUARED_DIFFERENCE": Reading("SquaredDifference", delegate=True, matches=_ALL),
    "SQUEEZE": Reading("Squeeze", delegate=True, needs_options=True),
    "STRIDED_SLICE": Reading("StridedSlice", delegate=True, needs_options=True, inputs=("", "begin", "end", "stride")),
    "SUB": Reading("Sub", delegate=True),
    "SUM": Reading("Reduce", delegate=True, needs_options=True),
    "TANH": Reading("Activation:TANH", delegate=True),
    "TILE": Reading("Tile", delegate=True, inputs=("", "multiples")),
    "TRANSPOSE": Reading("Transpose", delegate=True, matches=_OUTPUT, inputs=("", "permutation")),
    "TRANSPOSE_CONV": Reading("TransposeConv", delegate=True, needs_options=True, inputs=("output shape",)),
    "UNIDIRECTIONAL_SEQUENCE_LSTM": Reading("Lstm", delegate=True, needs_options=True),
    "UNPACK": Reading("Unpack", delegate=True, needs_options=True),
    "AveragePool3D": Reading(None, delegate=True),
    "MaxPool3D": Reading(None, delegate=True),
    "TFLite_Detection_PostProcess": Reading("DetectionPostProcess", delegate=False),
}
"""By the schema's name for an operator, or by a custom operator's own."""
