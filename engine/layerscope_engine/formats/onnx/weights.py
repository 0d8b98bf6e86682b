"""ONNX's element types and stored tensors. Data outside the file is read on demand, and only from its folder."""

import math
import os
import stat
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from onnx import SparseTensorProto, TensorProto, helper, numpy_helper

from layerscope_engine.base.errors import LayerscopeError, brief
from layerscope_engine.base.origin import Origin
from layerscope_engine.graph import InMemory, Weights
from layerscope_engine.graph.ops import MAX_FOLDED, checked_size
from layerscope_engine.tensors import BF16, BOOL, F16, F32, QS8, QSYMM8, QSYMM16, QU8, S32, S64, DataType, TensorInfo
from layerscope_engine.tensors.quantisation import Array

from ..flatbuffer import Buffer

EXACT = {
    "FLOAT": F32, "FLOAT16": F16, "BFLOAT16": BF16, "UINT8": QU8, "INT8": QS8, "INT16": QSYMM16, "INT32": S32,
    "INT64": S64, "BOOL": BOOL,
}  # fmt: skip
NEAREST = {"DOUBLE": F32, "UINT16": S32, "UINT32": S64, "UINT64": S64, "INT4": QS8, "UINT4": QU8}
"""Types that Arm NN lacks, and what holds their values."""
DATA_TYPES = EXACT | NEAREST

_NAMES: dict[int, str] = {number: name for name, number in TensorProto.DataType.items()}
_NUMBERS: dict[DataType, int] = {dtype: TensorProto.DataType.Value(name) for name, dtype in EXACT.items()}


def type_name(number: int) -> str:
    return _NAMES.get(number, f"type {number}")


def type_number(dtype: DataType) -> int:
    return _NUMBERS[QS8 if dtype is QSYMM8 else dtype]


def _unpacked(tensor: TensorProto) -> Array:
    """Returns the values as the engine stores them. Those of a foreign type stay as they are."""
    try:
        values = numpy_helper.to_array(tensor)
    except (ValueError, TypeError, LookupError, AssertionError):  # Only the onnx package runs here.
        raise LayerscopeError(f"The data of tensor {brief(tensor.name)} does not fit its shape and type.") from None
    dtype = DATA_TYPES.get(type_name(tensor.data_type))
    with np.errstate(over="ignore"):
        return values.astype(dtype.storage, copy=False) if dtype else values


@dataclass(frozen=True, slots=True, eq=False)
class External:
    """A tensor whose bytes are in another file."""

    name: str
    number: int
    shape: tuple[int, ...]
    buffer: Buffer

    def read(self) -> Array:
        data = bytes(self.buffer.read())
        return _unpacked(TensorProto(name=self.name, data_type=self.number, dims=self.shape, raw_data=data))


@dataclass(frozen=True, slots=True, eq=False)
class Stored:
    """A constant of the file."""

    type: str
    info: TensorInfo
    weights: Weights
    is_raw: bool = False
    """Whether the file holds it as bytes, not as a list of numbers."""


def _info(name: str, number: int, sizes: Sequence[int]) -> TensorInfo:
    if min(sizes, default=0) < 0 or max(sizes, default=0) >= 1 << 31:
        raise LayerscopeError(f"Tensor {brief(name)} has the impossible shape {brief(list(sizes))}.")
    try:
        return checked_size(TensorInfo(tuple(sizes), DATA_TYPES.get(type_name(number), F32), constant=True))
    except LayerscopeError as error:
        raise LayerscopeError(f"Tensor {brief(name)}: {error.message}") from None


def stored(tensor: TensorProto, folder: Path) -> Stored:
    info = _info(tensor.name, tensor.data_type, tensor.dims)
    weights: Weights
    if tensor.data_location == TensorProto.EXTERNAL:
        weights = External(tensor.name, tensor.data_type, info.shape, external_buffer(tensor, folder))
    else:
        weights = InMemory(_unpacked(tensor))
    return Stored(type_name(tensor.data_type), info, weights, tensor.HasField("raw_data"))


def densified(sparse: SparseTensorProto) -> Stored:
    name, number = sparse.values.name, sparse.values.data_type
    info, values, at = _info(name, number, sparse.dims), _unpacked(sparse.values), _unpacked(sparse.indices)
    if info.size > MAX_FOLDED:
        raise LayerscopeError(f"Sparse tensor {brief(name)} has {info.size:,} elements; the limit is {MAX_FOLDED:,}.")
    dense = np.zeros(info.shape, values.dtype)
    try:
        dense.flat[at if at.ndim == 1 else np.ravel_multi_index(tuple(at.T), info.shape)] = values
    except (ValueError, TypeError, IndexError):
        raise LayerscopeError(f"The indices of sparse tensor {brief(name)} do not fit its values.") from None
    return Stored(type_name(number), info, InMemory(dense))


def _data_file(location: str, folder: Path, what: str) -> Origin:
    """Finds a file of weights. Links and `..` are followed first, so that neither leads out of the folder."""
    try:
        path = Path(os.path.realpath(folder / location))
        if not path.is_relative_to(folder):
            raise LayerscopeError(
                f"{what}, outside the model's folder. External weights are read only from {folder}: copy them there."
            )
        status = path.stat()
    except FileNotFoundError:
        raise LayerscopeError(f"{what}, which is missing. Put that file beside the model.") from None
    except (OSError, ValueError) as error:
        raise LayerscopeError(f"{what}, which cannot be read: {getattr(error, 'strerror', error)}.") from None
    if not stat.S_ISREG(status.st_mode):
        raise LayerscopeError(f"{what}, which is not a regular file.")
    return Origin(path, status.st_size, status.st_mtime_ns)


def external_buffer(tensor: TensorProto, folder: Path) -> Buffer:
    """Locates a tensor's external data. `folder` is the model's, with links resolved."""
    entries = {entry.key: str(entry.value) for entry in tensor.external_data}
    location = entries.get("location", "")
    what = f"The weights of {brief(tensor.name)} are in {brief(location, 200)}"
    origin = _data_file(location, folder, what)
    try:
        packed = 2 if type_name(tensor.data_type) in ("INT4", "UINT4", "FLOAT4E2M1") else 1
        needed = -(-math.prod(tensor.dims) * helper.tensor_dtype_to_np_dtype(tensor.data_type).itemsize // packed)
        offset, length = int(entries.get("offset", 0)), int(entries.get("length", needed))
    except (ValueError, KeyError):
        raise LayerscopeError(f"{what}, without a valid type, offset and length.") from None
    if length != needed or not 0 <= offset <= offset + length <= origin.size:
        raise LayerscopeError(
            f"{what}, which holds {origin.size:,} bytes. They take {needed:,}, and the model gives them {length:,} "
            f"from offset {offset:,}."
        )
    return Buffer(origin, length, offset)
