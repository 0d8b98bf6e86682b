"""Operators that sample an image at other positions."""

from collections.abc import Callable, Sequence

import numpy as np

from layerscope_engine.base.errors import ShapeError
from layerscope_engine.graph.ops import Inexpressible, Value, spatial
from layerscope_engine.graph.ops.elementwise import cast
from layerscope_engine.graph.ops.movement import counting
from layerscope_engine.layers.shapes import axis_index
from layerscope_engine.tensors import shape_text
from layerscope_engine.tensors.quantisation import Array

from .table import MICROSOFT, Ints, Operator, handles, ints, numbers

_ROUNDING: dict[str, Callable[[Array], Array]] = {
    "round_prefer_floor": lambda at: np.ceil(at - 0.5),
    "round_prefer_ceil": lambda at: np.floor(at + 0.5),
    "floor": np.floor,
    "ceil": np.ceil,
}


def _positions(mode: str, old: int, new: int, scale: np.float32) -> Array:
    """Where each output value lies in the input. In single precision, which decides ties as ONNX Runtime does."""
    at = counting(new).astype(np.float32)
    centred: Array = (at + 0.5) / scale - 0.5
    match mode:
        case "half_pixel":
            return centred
        case "half_pixel_symmetric":
            return centred + np.float32(old / 2 * (1 - new / (scale * old)))
        case "pytorch_half_pixel":
            return centred if new > 1 else at
        case "tf_half_pixel_for_nn":
            return (at + 0.5) / scale
        case "align_corners":
            return at * (old - 1) / max(new - 1, 1)
        case "asymmetric":
            return at / scale
    raise Inexpressible(f"Its coordinate mode is {mode}.")


def _targets(old: Sequence[int], scales: list[float], sizes: list[int], policy: str) -> list[tuple[int, np.float32]]:
    """The new size and the scale of each axis."""
    if len(sizes or scales) != len(old) or not all(0 < n < 1 << 31 for n in sizes or scales):
        raise ShapeError(f"The sizes or scales {(sizes or scales)[:8]} do not fit {shape_text(tuple(old))}.")
    if not sizes:
        return [(int(np.float32(scale) * n), np.float32(scale)) for n, scale in zip(old, scales, strict=True)]
    ratios = [np.float32(new / n) for n, new in zip(old, sizes, strict=True)]
    if policy == "stretch":
        return list(zip(sizes, ratios, strict=True))
    ratio = min(ratios) if policy == "not_larger" else max(ratios)
    return [(int(ratio * n + 0.5), ratio) for n in old]


@handles("Upsample")
def upsample(x: Value, scales: Value | Sequence[float], *, mode: str = "nearest") -> Value:
    """Also Resize in opset 10, which rounds up where it shrinks."""
    targets = _targets(x.shape, numbers(scales), [], "")
    positions = {axis: _positions("asymmetric", x.shape[axis], *target) for axis, target in enumerate(targets)}
    if mode == "nearest":
        positions = {axis: (np.ceil if targets[axis][1] < 1 else np.floor)(at) for axis, at in positions.items()}
    return spatial.resize(x, positions, mode.removeprefix("bi"))


@handles("Resize")
def resize(
    x: Value,
    roi: Value | None = None,
    scales: Value | None = None,
    sizes: Value | None = None,
    *,
    op: Operator,
    mode: str = "nearest",
    coordinate_transformation_mode: str = "half_pixel",
    nearest_mode: str = "round_prefer_floor",
    cubic_coeff_a: float = -0.75,
    exclude_outside: int = 0,
    extrapolation_value: float = 0,
    antialias: int = 0,
    axes: Ints = None,
    keep_aspect_ratio_policy: str = "stretch",
) -> Value:
    if op.opset < 11:
        return upsample(x, numbers(roi), mode=mode)
    chosen, wanted = [axis_index(axis, x.rank) for axis in ints(axes)] or range(x.rank), ints(sizes)
    if not axes and op.lowering.inputs.batch == (*wanted[:1], *x.shape[:1]):
        wanted[0] = x.shape[0]
    targets = _targets([x.shape[axis] for axis in chosen], numbers(scales), wanted, keep_aspect_ratio_policy)
    if antialias and any(scale < 1 for _, scale in targets):
        raise Inexpressible("It filters against aliasing.")
    if mode != "nearest" and not x.dtype.is_float:
        raise Inexpressible("It interpolates integers.")
    positions = {
        axis: _positions(coordinate_transformation_mode, x.shape[axis], new, scale)
        for axis, (new, scale) in zip(chosen, targets, strict=True)
        if scale != 1 or coordinate_transformation_mode == "tf_crop_and_resize"
    }
    if mode == "nearest":
        positions = {axis: _ROUNDING[nearest_mode](at) for axis, at in positions.items()}
    outside = bool(exclude_outside) and mode == "cubic"
    return spatial.resize(x, positions, mode, cubic_a=cubic_coeff_a, exclude_outside=outside)


@handles("GridSample")
@handles("GridSample", domain=MICROSOFT)
def grid_sample(
    x: Value, grid: Value, *, mode: str = "linear", padding_mode: str = "zeros", align_corners: int = 0
) -> Value:
    mode = {"linear": "bilinear", "cubic": "bicubic"}.get(mode, mode)
    result = x.info.replace(shape=x.shape[:2] + grid.shape[1:-1])
    options = {"mode": mode, "padding_mode": padding_mode, "align_corners": bool(align_corners)}
    return x.graph.kernel("grid_sample", [x, cast(grid, x.dtype)], result, None, **options)
