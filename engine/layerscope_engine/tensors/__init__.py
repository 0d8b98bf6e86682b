"""Data types, shapes and quantisation."""

from .dtypes import (
    BF16,
    BOOL,
    F16,
    F32,
    FLOATS,
    QASYMM8,
    QS8,
    QSYMM8,
    QSYMM16,
    QU8,
    QUANTISED,
    QUANTISED_8,
    S32,
    S64,
    DataType,
)
from .info import MAX_ARMNN_RANK, TensorInfo, same_encoding
from .values import UNKNOWN, Shape, float32, read_shape, shape_text, shortest

__all__ = [
    "BF16", "BOOL", "F16", "F32", "FLOATS", "MAX_ARMNN_RANK", "QASYMM8", "QS8", "QSYMM8", "QSYMM16", "QU8",
    "QUANTISED", "QUANTISED_8", "S32", "S64", "UNKNOWN", "DataType", "Shape", "TensorInfo", "float32", "read_shape",
    "same_encoding", "shape_text", "shortest",
]  # fmt: skip
