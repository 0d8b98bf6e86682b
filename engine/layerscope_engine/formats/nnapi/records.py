"""An NNAPI model as Android describes it: operands, operations and lifetimes."""

from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from typing import Any

from numpy.typing import NDArray

from layerscope_engine.tensors import (
    BOOL,
    F16,
    F32,
    QS8,
    QSYMM8,
    QSYMM16,
    QU8,
    S32,
    UNKNOWN,
    DataType,
    Shape,
    TensorInfo,
)

FLOAT32, FLOAT16, INT32, BOOL8 = "TENSOR_FLOAT32", "TENSOR_FLOAT16", "TENSOR_INT32", "TENSOR_BOOL8"
UNSIGNED, SIGNED, ASYMM16 = "TENSOR_QUANT8_ASYMM", "TENSOR_QUANT8_ASYMM_SIGNED", "TENSOR_QUANT16_ASYMM"
SYMM8, SYMM16, PER_CHANNEL = "TENSOR_QUANT8_SYMM", "TENSOR_QUANT16_SYMM", "TENSOR_QUANT8_SYMM_PER_CHANNEL"

ARMNN_TYPES: dict[str, DataType] = {
    FLOAT32: F32, FLOAT16: F16, UNSIGNED: QU8, SIGNED: QS8, PER_CHANNEL: QSYMM8, SYMM8: QSYMM8, SYMM16: QSYMM16,
    INT32: S32, BOOL8: BOOL,
}  # fmt: skip
"""The tensor types that the driver has a data type for."""

_DATA_TYPES = ARMNN_TYPES | {"FLOAT32": F32, "FLOAT16": F16, "INT32": S32, "BOOL": BOOL}
_FOREIGN = {ASYMM16: "uint16", "UINT32": "uint32", "SUBGRAPH": "uint32", "OEM": "uint8", "TENSOR_OEM_BYTE": "uint8"}
STORAGE = {name: dtype.storage for name, dtype in _DATA_TYPES.items()} | _FOREIGN
"""numpy's type for each operand type."""


class Lifetime(StrEnum):
    TEMPORARY_VARIABLE = "TEMPORARY_VARIABLE"
    SUBGRAPH_INPUT = "SUBGRAPH_INPUT"
    SUBGRAPH_OUTPUT = "SUBGRAPH_OUTPUT"
    CONSTANT_COPY = "CONSTANT_COPY"
    CONSTANT_REFERENCE = "CONSTANT_REFERENCE"
    POINTER = "POINTER"
    NO_VALUE = "NO_VALUE"
    SUBGRAPH = "SUBGRAPH"


CONSTANTS = frozenset({Lifetime.CONSTANT_COPY, Lifetime.CONSTANT_REFERENCE, Lifetime.POINTER})
COMPUTED = frozenset({Lifetime.TEMPORARY_VARIABLE, Lifetime.SUBGRAPH_OUTPUT})


@dataclass(frozen=True, slots=True, eq=False)
class Operand:
    type: str
    dimensions: Shape = ()
    """A 0 is unknown or zero-sized. A tensor with no dimensions has an unknown rank."""
    lifetime: Lifetime = Lifetime.TEMPORARY_VARIABLE
    scale: float = 0.0
    zero_point: int = 0
    scales: tuple[float, ...] = ()
    channel_dim: int = 0
    values: NDArray[Any] | None = None
    """A constant's, in its shape."""
    omitted: bool = False
    """NO_VALUE, or an input of the model that is left out when it runs."""
    name: str = ""

    @property
    def is_tensor(self) -> bool:
        return self.type.startswith("TENSOR_")

    @property
    def is_static(self) -> bool:
        return bool(self.dimensions and all(self.dimensions)) or not self.is_tensor

    @property
    def is_foreign(self) -> bool:
        """Whether no DataType describes it."""
        return self.type in _FOREIGN

    def info(self) -> TensorInfo:
        """As a tensor. A foreign type stands as Float32, and NNAPI's scale of 0, for none, as 1."""
        shape = [size or UNKNOWN for size in self.dimensions] if self.dimensions or not self.is_tensor else None
        dtype, constant = _DATA_TYPES.get(self.type, F32), self.values is not None
        if self.scales:
            return TensorInfo(shape, dtype, scales=self.scales, quantization_dim=self.channel_dim, constant=constant)
        scale, offset = (1.0, 0) if dtype.is_float else (self.scale or 1.0, self.zero_point)
        return TensorInfo(shape, dtype, scale, offset, constant=constant)


_TFLITE_NAMES = {
    "ARGMAX": "ARG_MAX", "ARGMIN": "ARG_MIN", "REDUCE_SUM": "SUM", "RELU1": "RELU_N1_TO_1", "REVERSE": "REVERSE_V2",
}  # fmt: skip


@dataclass(frozen=True, slots=True)
class Operation:
    kind: str
    """NNAPI's name, such as CONV_2D."""
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]

    @property
    def type(self) -> str:
        """The name that its handler goes by."""
        return _TFLITE_NAMES.get(self.kind, self.kind)


@dataclass(frozen=True, eq=False, repr=False)
class NnapiModel:
    """The records of one model. Its operations are in an order that can run."""

    operands: tuple[Operand, ...]
    operations: tuple[Operation, ...]
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    relaxed: bool = False
    """Whether the model allows Float32 to be computed in Float16."""
    name: str = "model"

    def operand_name(self, index: int) -> str:
        return self.operands[index].name or f"operand_{index}"

    @cached_property
    def writers(self) -> dict[int, int]:
        """The operation that computes each operand."""
        return {index: number for number, operation in enumerate(self.operations) for index in operation.outputs}

    def dequantised_constant(self, index: int) -> Operand | None:
        """The constant that a DEQUANTIZE computes this operand from."""
        writer = self.operations[self.writers[index]] if index in self.writers else None
        stored = self.operands[writer.inputs[0]] if writer and writer.kind == "DEQUANTIZE" else None
        return stored if stored and stored.values is not None else None
