"""Readers for numbers, flags and shapes, as programs pass them and as people type them."""

import math
import re
import struct
from collections.abc import Iterable, Mapping
from typing import Any

from layerscope_engine.base.errors import LayerscopeError, brief

Shape = tuple[int, ...]

UNKNOWN = -1
"""Stands in a shape for a dimension whose size is not fixed."""

MAX_RANK, MAX_ELEMENTS = 16, 1 << 40
_UINT32, _INT32 = (1 << 32) - 1, (1 << 31) - 1
_FLOAT32 = struct.Struct("f")
_FLOAT32_MAX = 3.4028235e38
_FLAGS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


def float32(value: float) -> float:
    """The nearest single-precision number, which is what Arm NN stores."""
    if abs(value) > _FLOAT32_MAX:
        return math.copysign(math.inf, value)
    rounded: float = _FLOAT32.unpack(_FLOAT32.pack(value))[0]
    return rounded


def shortest(value: float) -> float:
    """The number with the fewest digits that is the same in single precision: 0.02 for 0.019999999552965164."""
    exact = float32(value)
    return next((short for digits in range(6, 10) if float32(short := float(f"{exact:.{digits}g}")) == exact), exact)


def read_integer(value: Any, *, signed: bool = False) -> int:
    """A whole number that fits Arm NN's 32-bit field."""
    number = value
    if type(number) is not int:
        try:
            number = int(value)
            whole = not isinstance(value, bool) and (isinstance(value, str) or number == value)
        except (TypeError, ValueError, OverflowError):
            whole = False
        if not whole:
            raise LayerscopeError(f"Expected a whole number, not {brief(value)}.")
    low, high = (-_INT32 - 1, _INT32) if signed else (0, _UINT32)
    if not low <= number <= high:
        raise LayerscopeError(f"Expected a number from {low:,} to {high:,}, not {brief(value)}.")
    return int(number)


def read_real(value: Any) -> float:
    """A number. Text may be a fraction such as 1/256."""
    try:
        if isinstance(value, str) and "/" in value:
            above, below = value.split("/")
            number = float(above) / float(below)
        else:
            number = math.nan if isinstance(value, bool) else float(value)
    except (TypeError, ValueError, ArithmeticError):
        number = math.nan
    if math.isnan(number):
        hint = " Write decimals with a point." if isinstance(value, str) and "," in value else ""
        raise LayerscopeError(f"Expected a number, not {brief(value)}.{hint}")
    return number


def read_flag(value: object) -> bool:
    flag = _FLAGS.get(str(value).strip().casefold())
    if flag is None:
        raise LayerscopeError(f"Expected true or false, not {brief(value)}.")
    return flag


def read_list(value: object) -> list[Any]:
    """The items of a sequence, or of text such as `1,2`, `1 x 2` or `[1, 2]`."""
    if isinstance(value, str):
        text = value.strip().strip("[]()").strip().removesuffix(",")
        return re.split(r"\s*[,;xX×*]\s*|\s+", text) if text else []
    if isinstance(value, Iterable) and not isinstance(value, Mapping | bytes) and getattr(value, "ndim", None) != 0:
        return list(value)
    raise LayerscopeError(f"Expected a list, not {brief(value)}.")


def read_rows(value: object) -> list[list[Any]]:
    """The rows of a nested sequence, or of text such as `[[0, 0], [1, 1]]` or `0,0; 1,1`."""
    if isinstance(value, str):
        value = [row for row in re.split(r"[\])]\s*,?\s*[\[(]|[;\n]", value) if row.strip(" \t\r[]()")]
    return [read_list(row) for row in read_list(value)]


def read_shape(value: object) -> Shape:
    """A shape. `None`, `?` and -1 mark an unknown dimension; an empty shape, or "scalar", is a scalar's."""
    is_scalar = type(value) is str and value.strip().casefold() == "scalar"
    sizes = [] if is_scalar else read_list(value)
    if len(sizes) > MAX_RANK:
        raise LayerscopeError(f"A shape has at most {MAX_RANK} dimensions, not {len(sizes):,}.")
    return tuple([size if type(size) is int and 0 <= size <= _UINT32 else _read_size(size) for size in sizes])


def _read_size(size: object) -> int:
    return UNKNOWN if str(size).strip().casefold() in ("none", "null", "?", "-1") else read_integer(size)


def shape_text(shape: Shape) -> str:
    return "×".join("?" if size == UNKNOWN else str(size) for size in shape) or "scalar"
