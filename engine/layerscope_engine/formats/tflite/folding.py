"""Works out the small tensors that only shapes and constants feed, such as the target of a RESHAPE."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from layerscope_engine.layers import StridedSliceDescriptor

from .movement import MASKS

MAX_FOLDED = 64
"""The most elements that a folded tensor has."""

Array = NDArray[Any]
Options = Mapping[str, Any]


def _strided(o: Options, x: Any, begin: Any, end: Any, stride: Any) -> Any:
    masks = {name: o[name] for name in MASKS}
    return x[StridedSliceDescriptor(begin=begin, end=end, stride=stride, **masks).index(x.ndim)]


def _sliced(o: Options, x: Array, begin: Array, size: Array) -> Any:
    return x[tuple(slice(start, None if n < 0 else start + n) for start, n in zip(begin, size, strict=True))]


def _elementwise(function: Callable[..., Any]) -> Callable[..., Any]:
    def fold(o: Options, *values: Array) -> Any:
        fits = len(values) == getattr(function, "nin", len(values))  # A ufunc would write into a further operand.
        return function(*values) if fits and o.get("fused_activation_function", "NONE") == "NONE" else None

    return fold


def _reduction(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda o, x, axes: function(x, axis=tuple(axes.ravel()))


_UFUNCS: dict[str, Callable[..., Any]] = {
    "ADD": np.add, "SUB": np.subtract, "MUL": np.multiply, "DIV": np.divide, "FLOOR_DIV": np.floor_divide,
    "FLOOR_MOD": np.mod, "MAXIMUM": np.maximum, "MINIMUM": np.minimum, "NEG": np.negative, "FLOOR": np.floor,
    "CEIL": np.ceil, "ROUND": np.round, "ABS": np.abs, "EQUAL": np.equal, "LESS": np.less, "GREATER": np.greater,
    "SELECT": np.where, "SELECT_V2": np.where,
    "BROADCAST_ARGS": lambda a, b: np.broadcast_shapes(tuple(a), tuple(b)),
}  # fmt: skip

FOLDS: dict[str, Callable[..., Any]] = {
    **{kind: _elementwise(function) for kind, function in _UFUNCS.items()},
    **dict.fromkeys(["CAST", "RESHAPE", "SQUEEZE", "EXPAND_DIMS"], lambda o, x, *rest: x),
    "REDUCE_PROD": _reduction(np.prod),
    "REDUCE_MAX": _reduction(np.max),
    "SUM": _reduction(np.sum),
    "STRIDED_SLICE": _strided,
    "SLICE": _sliced,
    "PACK": lambda o, *values: np.stack(values, o["axis"]),
    "CONCATENATION": lambda o, *values: np.concatenate(values, o["axis"]),
    "GATHER": lambda o, x, indices: np.take(x, indices, o["axis"]),
    "TILE": lambda o, x, times: np.tile(x, times),
    "TRANSPOSE": lambda o, x, order: x.transpose(order),
    "UNPACK": lambda o, x: np.moveaxis(x, o["axis"], 0),
    "SPLIT": lambda o, axis, x: np.stack(np.split(x, o["num_splits"], axis.item())),
}
"""Each gives the values of all the operator's outputs, end to end, from its options and inputs."""


def folded(kind: str, options: Options, inputs: list[Array], size: int) -> Array | None:
    """The `size` values of an operator's outputs, or None where they do not follow from these inputs."""
    try:
        with np.errstate(all="ignore"):
            values = FOLDS[kind](options, *inputs)
        return None if values is None else np.reshape(values, size)
    except (ValueError, IndexError, TypeError):  # numpy's ways to refuse operands that do not fit the operator.
        return None
