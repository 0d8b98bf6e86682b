"""A .tflite file as plain frozen records. Edit them with `dataclasses.replace`."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from layerscope_engine.base.origin import Origin
from layerscope_engine.tensors import Shape

from ..flatbuffer import Buffer as Buffer
from . import schema

ABSENT = -1
"""The index of an optional input that is left out."""

STORAGE = {
    "FLOAT32": "<f4", "FLOAT16": "<f2", "FLOAT64": "<f8", "INT8": "|i1", "INT16": "<i2", "INT32": "<i4",
    "INT64": "<i8", "UINT8": "|u1", "UINT16": "<u2", "UINT32": "<u4", "UINT64": "<u8", "BOOL": "|b1",
    "COMPLEX64": "<c8",
}  # fmt: skip
"""The numpy type of each tensor type that has one."""
_BITS = {"INT2": 2, "INT4": 4, "UINT4": 4, "FLOAT8_E4M3FN": 8, "FLOAT8_E5M2": 8}
"""The width of the narrow types, which numpy lacks."""


@dataclass(frozen=True, slots=True)
class Quantization:
    scale: tuple[float, ...] = ()
    zero_point: tuple[int, ...] = ()
    quantized_dimension: int = 0
    min: tuple[float, ...] = ()
    max: tuple[float, ...] = ()
    details_type: str = "NONE"
    details: Mapping[str, Any] | None = None


@dataclass(frozen=True, slots=True)
class Tensor:
    name: str
    shape: Shape
    type: str = "FLOAT32"
    quantization: Quantization | None = Quantization()
    buffer: Buffer | None = None
    """None unless the tensor is a constant."""
    shape_signature: Shape = ()
    """The shape with -1 for each dimension that was left open at export."""
    is_variable: bool = False
    sparsity: Mapping[str, Any] | None = None
    has_rank: bool = False
    variant_tensors: tuple[Mapping[str, Any], ...] = ()

    @property
    def size(self) -> int:
        return abs(math.prod(self.shape))

    @property
    def nbytes(self) -> int:
        """What its values take when dense; 0 for a type without a fixed size."""
        if self.type in _BITS:
            return (self.size * _BITS[self.type] + 7) // 8
        return self.size * int(STORAGE[self.type][2:]) if self.type in STORAGE else 0


@dataclass(frozen=True, slots=True)
class Operator:
    type: str
    """The schema's name, such as CONV_2D or CUSTOM."""
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    options: Mapping[str, Any] | None = None
    """By the schema's field names, with enumerators as text. None where the file has no options table."""
    version: int = 1
    custom_code: str = ""
    custom_options: bytes = b""
    intermediates: tuple[int, ...] = ()
    options_table: str = ""
    """The table that holds `options`, where it is not the usual one for the type."""
    mutating_variable_inputs: tuple[bool, ...] = ()
    debug_metadata_index: int = -1

    @property
    def kind(self) -> str:
        """The type, or a custom operator's own name."""
        return self.custom_code or self.type if self.type == "CUSTOM" else self.type

    @property
    def settings(self) -> dict[str, Any]:
        """Every option of the type, with the schema's default for those that are left out."""
        given = {} if self.options_table else self.options or {}
        return {**schema.defaults(schema.options_table(self.type)), **given}


@dataclass(frozen=True, slots=True)
class Subgraph:
    tensors: tuple[Tensor, ...]
    operators: tuple[Operator, ...]
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    name: str = "main"
    debug_metadata_index: int = -1


@dataclass(frozen=True, slots=True)
class File:
    subgraphs: tuple[Subgraph, ...]
    """The first is the model; the others are bodies of loops and branches, or further entry points."""
    description: str = ""
    metadata: tuple[tuple[str, Buffer | None], ...] = ()
    signature_defs: tuple[Mapping[str, Any], ...] = ()
    metadata_buffers: tuple[Buffer | None, ...] = ()
    """Nameless metadata, as the oldest files have."""
    origin: Origin | None = None
    newer: tuple[str, ...] = ()
    """Tables that writing would spoil: those with content from a newer schema, and `schema.SCALES_IN_TENSORS`."""
