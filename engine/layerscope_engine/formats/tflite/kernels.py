"""What LiteRT's kernels demand of an operator's types and quantisation, beyond what the format can say."""

from layerscope_engine import layers
from layerscope_engine.layers import Layer
from layerscope_engine.layers.elementwise import function_of
from layerscope_engine.layers.weighted import Weighted
from layerscope_engine.tensors import BOOL, F32, QS8, QSYMM8, QU8, S32, TensorInfo, same_encoding

from .emitting import NoOperator

_EIGHT_BITS = (QU8, QS8, QSYMM8)
_QUANTISED_ARITHMETIC = {"Add", "Sub", "Mul", "ReLu", "BoundedReLu", "LeakyReLu", "HardSwish"}
_INTEGER_ARITHMETIC = {"Add", "Sub", "Mul", "Div", "Maximum", "Minimum", "Neg", "SqDiff"}
_FIXED_RANGES = {"Sigmoid": (1 / 256, 0), "Softmax": (1 / 256, 0), "TanH": (1 / 128, 128)}
"""The scale of an 8-bit output, and its offset from the type's lowest value."""


def check_kernel(layer: Layer) -> None:
    """Raises NoOperator for a layer that LiteRT would refuse or misread. Every layer in Float32 passes."""
    if layer.converts or not layer.sources or isinstance(layer, layers.Shape | layers.Rank | layers.Fill):
        return
    data = [layer.sources[0]] if layer.takes_indices else list(layer.sources)
    if not isinstance(layer, layers.Comparison | layers.ArgMinMax):
        data += layer.results
    if not all(info.dtype is F32 for info in data) and not _takes(layer, data):
        raise NoOperator(f"{layer.kind} on {' and '.join(dict.fromkeys(str(info.dtype) for info in data))} like these")


def _takes(layer: Layer, data: list[TensorInfo]) -> bool:
    first, operation = data[0], function_of(layer)
    is_uniform = all(same_encoding(first, info) for info in data)
    if layer.moves_values:
        return is_uniform
    if isinstance(layer, Weighted):
        return _takes_weights(layer)
    if any(info.dtype is not first.dtype or info.scales for info in data):
        return False
    if first.dtype is BOOL:
        return operation.startswith("Logical") or operation in ("Equal", "NotEqual")
    if isinstance(layer, layers.Comparison | layers.ArgMinMax):
        return first.dtype is S32 or (first.dtype in _EIGHT_BITS and first.scale < 1)
    if first.dtype is S32:
        return operation in _INTEGER_ARITHMETIC or isinstance(layer, layers.Mean | layers.Reduce)
    if first.dtype not in _EIGHT_BITS:
        return False
    if operation in _FIXED_RANGES:
        (scale, offset), result = _FIXED_RANGES[operation], data[-1]
        return (result.scale, result.offset) == (scale, result.dtype.limits[0] + offset)
    if isinstance(layer, layers.Pooling2d | layers.Resize) or operation in ("Maximum", "Minimum"):
        return is_uniform and layer.descriptor.to_dict().get("pool_type") != "L2"
    if isinstance(layer, layers.BatchMatMul):
        return first.dtype is not QU8
    return operation in _QUANTISED_ARITHMETIC or isinstance(layer, layers.Mean | layers.Prelu)


def _takes_weights(layer: Weighted) -> bool:
    source, weights = layer.input, layer.weights
    if (
        source.dtype not in _EIGHT_BITS
        or layer.output.dtype is not source.dtype
        or isinstance(layer, layers.Convolution3d)
    ):
        return False
    if layer.biases:
        products = [source.scale * scale for scale in weights.scales or [weights.scale]]
        stated = layer.biases.scales or [layer.biases.scale]
        if layer.biases.dtype is not S32 or len(stated) != len(products):
            return False
        if any(abs(given - product) > 1e-3 * product for given, product in zip(stated, products, strict=True)):
            return False
    if source.dtype is QU8:
        return weights.dtype is QU8 and not weights.scales
    return weights.dtype in (QS8, QSYMM8) and not weights.offset
