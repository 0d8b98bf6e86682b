"""What Arm NN knows about a tensor, without its values."""

import math
from array import array
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from layerscope_engine.base.errors import LayerscopeError, brief, words

from .dtypes import F32, S32, S64, DataType
from .values import (
    UNKNOWN,
    Shape,
    float32,
    read_flag,
    read_integer,
    read_list,
    read_real,
    read_shape,
    shape_text,
    shortest,
)

MAX_ARMNN_RANK = 5

_KEYS = words("tensor field", ["shape", "dtype", "scale", "offset", "scales", "quantization_dim", "constant", "data"])


@dataclass(frozen=True, slots=True, init=False, repr=False)
class TensorInfo:
    """A shape, a data type and its quantisation: `real = scale * (stored - offset)`.

    `shape` is `()` for a scalar and `None` where even the rank is unknown; `None`, `"?"` or -1 marks one unknown
    dimension, which reads back as -1. `scales` with `quantization_dim` gives each index of that dimension its own
    scale. Scales are held in single precision, as Arm NN holds them.
    """

    shape: Shape
    dtype: DataType
    scale: float
    """The first of `scales` for a tensor quantised per axis."""
    offset: int
    scales: tuple[float, ...]
    """Empty unless the tensor is quantised per axis."""
    quantization_dim: int | None
    constant: bool
    unranked: bool
    rank: int = field(compare=False)
    size: int = field(compare=False)
    """The number of elements, with an unknown dimension counted as 1."""
    is_static: bool = field(compare=False)
    """Whether the rank and every dimension are known."""

    def __init__(
        self,
        shape: object,
        dtype: DataType | str = F32,
        scale: float | None = None,
        offset: int = 0,
        constant: bool = False,
        *,
        scales: object = (),
        quantization_dim: int | None = None,
    ) -> None:
        put = object.__setattr__
        at = "shape"
        try:
            sizes = () if shape is None else read_shape(shape)
            at = "dtype"
            put(self, "dtype", DataType.parse(dtype))
            at = "scales"
            per_axis = _read_scales(scales)
            at = "scale"
            if per_axis and scale is not None:
                raise LayerscopeError("Give one scale or per-axis scales, not both.")
            put(self, "scale", per_axis[0] if per_axis else 1.0 if scale is None else _read_scales([scale])[0])
            at = "offset"
            put(self, "offset", read_integer(offset, signed=True))
            if per_axis and self.offset:
                raise LayerscopeError("A tensor with per-axis scales has no offset in Arm NN.")
            at = "quantization_dim"
            if per_axis and quantization_dim is None:
                raise LayerscopeError("Per-axis scales need the dimension that they run along.")
            put(self, "quantization_dim", read_integer(quantization_dim) if per_axis else None)
            at = "constant"
            put(self, "constant", constant if type(constant) is bool else read_flag(constant))
        except LayerscopeError as error:
            raise error.within(at) from None
        put(self, "scales", per_axis)
        self._put_shape(sizes, shape is None)

    def _put_shape(self, sizes: Shape, unranked: bool) -> None:
        put = object.__setattr__
        put(self, "shape", sizes)
        put(self, "unranked", unranked)
        put(self, "rank", len(sizes))
        put(self, "size", abs(math.prod(sizes)))
        put(self, "is_static", not unranked and UNKNOWN not in sizes)

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize

    @property
    def is_scaled(self) -> bool:
        """Whether stored values differ from real ones. A wide integer with a scale is a bias."""
        has_scale = bool(self.scales) or self.scale not in (0, 1)
        return self.dtype.is_quantised or (has_scale and self.dtype in (S32, S64))

    def replace(self, **changes: Any) -> "TensorInfo":
        """A copy with some fields changed. A new `scale` displaces per-axis scales, and the other way round."""
        fields = self._arguments()
        if "scale" in changes:
            fields.pop("scales", None)
        elif len(changes.get("scales", ())):
            fields.pop("scale", None)
            fields.pop("offset", None)
        return TensorInfo(**(fields | changes))

    def with_shape(self, shape: object) -> "TensorInfo":
        """A copy of another shape. It is quicker than `replace`, which reads every field again."""
        copy = object.__new__(TensorInfo)
        for name in ("dtype", "scale", "offset", "scales", "quantization_dim", "constant"):
            object.__setattr__(copy, name, getattr(self, name))
        copy._put_shape(read_shape(shape), False)
        return copy

    def with_dtype(self, dtype: DataType) -> "TensorInfo":
        """The same shape in another type, without quantisation."""
        return TensorInfo(None if self.unranked else self.shape, dtype, constant=self.constant)

    def _arguments(self) -> dict[str, Any]:
        fields: dict[str, Any] = {"shape": None if self.unranked else self.shape, "dtype": self.dtype}
        if self.scales:
            fields |= {"scales": self.scales, "quantization_dim": self.quantization_dim}
        elif self.scale != 1:
            fields["scale"] = self.scale
        if self.offset:
            fields["offset"] = self.offset
        if self.constant:
            fields["constant"] = True
        return fields

    def to_dict(self) -> dict[str, Any]:
        fields = self._arguments() | {"dtype": self.dtype.value}
        if not self.unranked:
            fields["shape"] = [None if size == UNKNOWN else size for size in self.shape]
        if "scale" in fields:
            fields["scale"] = shortest(self.scale)
        if self.scales:
            fields["scales"] = [shortest(scale) for scale in self.scales]
        return fields

    @classmethod
    def from_dict(cls, fields: object) -> "TensorInfo":
        """Reads what `to_dict` writes. A `data` entry is ignored."""
        if not isinstance(fields, Mapping):
            raise LayerscopeError(f"Expected a tensor with a shape and a dtype, not {brief(fields)}.")
        given = {_KEYS[key]: value for key, value in fields.items()}
        given.pop("data", None)
        for key in ("shape", "dtype"):
            if key not in given:
                raise LayerscopeError(f"A tensor needs a {key}.", key)
        return cls(**given)

    def __repr__(self) -> str:
        fields = self.to_dict()
        shape, dtype = fields.pop("shape"), fields.pop("dtype")
        rest = "".join(f", {key}={value!r}" for key, value in fields.items())
        return f"TensorInfo({None if shape is None else tuple(shape)}, {dtype!r}{rest})"

    def __str__(self) -> str:
        parts = [f"{'any shape' if self.unranked else shape_text(self.shape)} {self.dtype}"]
        if self.scales:
            parts.append(f"{len(self.scales)} scales on axis {self.quantization_dim}")
        elif self.dtype.is_quantised or self.scale != 1:
            parts.append(f"scale {self.scale:.6g}" + (f", offset {self.offset}" if self.offset else ""))
        return ", ".join([*parts, "constant"] if self.constant else parts)


def same_encoding(first: TensorInfo, second: TensorInfo) -> bool:
    """Says whether a stored value means the same in both tensors."""
    if first.dtype is not second.dtype:
        return False
    fields = ("scale", "offset", "scales", "quantization_dim") if first.is_scaled or second.is_scaled else ()
    return all(getattr(first, name) == getattr(second, name) for name in fields)


def _read_scales(given: object) -> tuple[float, ...]:
    items = [] if given is None else read_list(given)
    scales = tuple(array("f", [item if type(item) is float else float32(read_real(item)) for item in items]))
    if not math.isfinite(sum(scales)):
        raise LayerscopeError("A scale must be a finite single-precision number.")
    return scales
