"""The version that an operator must state: the first of its versions that has the types and options which it uses.

A runtime refuses a version that it does not know, in place of computing something else.
"""

from collections.abc import Sequence

from .records import ABSENT, Operator, Tensor

_FOR_INT8 = {
    **dict.fromkeys(
        [
            "ABS", "ADD", "ARG_MAX", "ARG_MIN", "AVERAGE_POOL_2D", "BATCH_MATMUL", "BATCH_TO_SPACE_ND", "CONCATENATION",
            "DEPTH_TO_SPACE", "DEQUANTIZE", "EQUAL", "GATHER", "GELU", "GREATER", "GREATER_EQUAL", "L2_NORMALIZATION",
            "LESS", "LESS_EQUAL", "LOG_SOFTMAX", "LOGISTIC", "MAX_POOL_2D", "MAXIMUM", "MEAN", "MINIMUM", "MIRROR_PAD",
            "MUL", "NOT_EQUAL", "PACK", "PAD", "PADV2", "REDUCE_MAX", "REDUCE_MIN", "RELU", "RELU6", "RESIZE_BILINEAR",
            "RESIZE_NEAREST_NEIGHBOR", "RSQRT", "SELECT", "SLICE", "SOFTMAX", "SPACE_TO_BATCH_ND", "SPACE_TO_DEPTH",
            "SPLIT", "SPLIT_V", "SQUARED_DIFFERENCE", "STRIDED_SLICE", "SUB", "SUM", "TANH", "TRANSPOSE",
            "TRANSPOSE_CONV",
        ],
        2,
    ),
    "BROADCAST_TO": 3, "CONV_2D": 3, "DEPTHWISE_CONV_2D": 3, "FULLY_CONNECTED": 4,
}  # fmt: skip
_FOR_INT16 = {
    **dict.fromkeys(
        [
            "ADD", "AVERAGE_POOL_2D", "BATCH_MATMUL", "CONCATENATION", "DEQUANTIZE", "LOGISTIC", "MAX_POOL_2D", "MEAN",
            "PACK", "PAD", "PADV2", "RELU", "SOFTMAX", "TANH",
        ],
        3,
    ),
    **dict.fromkeys(["CONV_2D", "GATHER", "MAXIMUM", "MINIMUM", "MUL", "SLICE", "SPLIT", "SUB"], 4),
    "QUANTIZE": 2, "DEPTHWISE_CONV_2D": 5, "TRANSPOSE": 5, "FULLY_CONNECTED": 7,
}  # fmt: skip
_BY_TYPE = {
    "INT8": _FOR_INT8,
    "INT16": _FOR_INT16,
    "UINT8": {"RELU": 2},
    "INT32": {"SPLIT": 3},
    "BOOL": {"GATHER": 3, "TRANSPOSE": 3, "STRIDED_SLICE": 3},
    "FLOAT16": {"DEQUANTIZE": 3},
    "FLOAT32": {"FLOOR_DIV": 2, "BROADCAST_TO": 2},
}
_FOR_FIVE_DIMENSIONS = {"PAD": 4, "PADV2": 4, "SLICE": 5, "STRIDED_SLICE": 4, "TRANSPOSE": 4}
_FOR_BROADCAST_IN_FIVE = {"DIV": 2, "MAXIMUM": 3, "MINIMUM": 3, "SUB": 3}


def version_of(operator: Operator, tensors: Sequence[Tensor]) -> int:
    kind = operator.type
    given = [tensors[index] for index in operator.inputs if index != ABSENT]
    if not given:
        return 1
    data = given[{"SPLIT": 1, "TRANSPOSE_CONV": 2}.get(kind, 0)]
    needed = [_BY_TYPE.get(data.type, {}).get(kind, 1), _for_options(operator, given, tensors[operator.outputs[0]])]
    if len(data.shape) > 4:
        needed.append(_FOR_FIVE_DIMENSIONS.get(kind, 1))
    if max(len(tensor.shape) for tensor in given) > 4 and len({tensor.shape for tensor in given}) > 1:
        needed.append(_FOR_BROADCAST_IN_FIVE.get(kind, 1))
    return max(needed)


def _for_options(operator: Operator, given: Sequence[Tensor], result: Tensor) -> int:
    options = operator.settings
    is_hybrid = [tensor.type for tensor in given[:2]] == ["FLOAT32", "INT8"]
    match operator.type:
        case "CONV_2D" if given[0].shape[-1:] != given[1].shape[-1:]:
            return 6
        case "CONV_2D" if is_hybrid:
            return 5 if given[1].quantization and len(given[1].quantization.scale) > 1 else 2
        case "DEPTHWISE_CONV_2D" if max(options["dilation_w_factor"], options["dilation_h_factor"]) > 1:
            return 2
        case "FULLY_CONNECTED" if options["keep_num_dims"]:
            return 5
        case "FULLY_CONNECTED" if is_hybrid:
            return 3
        case "TRANSPOSE_CONV" if len(given) == 4:
            return 3
        case "RESIZE_BILINEAR" if options["half_pixel_centers"]:
            return 3
        case "RESIZE_NEAREST_NEIGHBOR" if options["half_pixel_centers"] or options["align_corners"]:
            return 3
        case "MUL" if result.type in ("INT8", "UINT8") and _scale(given[0]) * _scale(given[1]) >= _scale(result):
            return 3
    return 1


def _scale(tensor: Tensor) -> float:
    return tensor.quantization.scale[0] if tensor.quantization and tensor.quantization.scale else 1.0
