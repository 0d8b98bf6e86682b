"""Pooling and resizing."""

import functools
import itertools
import math
import operator
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from layerscope_engine import layers
from layerscope_engine.base.errors import ShapeError
from layerscope_engine.layers.shapes import window_span
from layerscope_engine.tensors import Shape, shape_text
from layerscope_engine.tensors.quantisation import Array

from .elementwise import binary
from .movement import Pads, along, counting, cut, gather, pad, reshape, squeeze, unsqueeze
from .values import Inexpressible, Value

_SIDES = (("z", "front", "back"), ("y", "top", "bottom"), ("x", "left", "right"))
_MOST_TAPS = 64


@dataclass(frozen=True, slots=True)
class Window:
    """How a kernel slides, with an entry for each side from the outermost."""

    kernel: Sequence[int]
    strides: Sequence[int]
    dilations: Sequence[int]
    pads: Pads

    def __post_init__(self) -> None:
        if not len(self.kernel) == len(self.strides) == len(self.dilations) == len(self.pads) > 0:
            raise ShapeError(f"Its strides, dilations or pads do not fit a kernel of {shape_text(tuple(self.kernel))}.")
        if min(*self.kernel, *self.strides, *self.dilations) < 1:
            raise ShapeError("Every kernel size, stride and dilation must be at least 1.")
        if len(self.kernel) > len(_SIDES):
            raise Inexpressible("Its window has more than three sides.")

    @property
    def reach(self) -> list[int]:
        return [(size - 1) * dilation + 1 for size, dilation in zip(self.kernel, self.dilations, strict=True)]

    def flat(self) -> "Window":
        """A window of one side, as one of height 1."""
        return Window((1, *self.kernel), (1, *self.strides), (1, *self.dilations), ((0, 0), *self.pads))

    def fields(self, *, dilated: bool = False) -> dict[str, Any]:
        """The window as a descriptor holds it."""
        fields: dict[str, Any] = {"data_layout": "NCHW" if len(self.kernel) == 2 else "NCDHW"}
        sides = zip(_SIDES[-len(self.kernel) :], self.strides, self.dilations, self.pads, strict=True)
        for (axis, start, end), stride, dilation, (before, after) in sides:
            fields |= {f"stride_{axis}": stride, f"pad_{start}": before, f"pad_{end}": after}
            if dilated:
                fields[f"dilation_{axis}"] = dilation
        return fields


def pool(algorithm: str, x: Value, window: Window, *, ceil: bool = False, count_padding: bool = False) -> Value:
    if len(window.kernel) == 1:
        return squeeze(pool(algorithm, unsqueeze(x, [2]), window.flat(), ceil=ceil, count_padding=count_padding), [2])
    if max(window.dilations) > 1:
        if algorithm != "Max" or ceil or math.prod(window.kernel) > _MOST_TAPS:
            raise Inexpressible("Its window is dilated.")
        return _dilated_maximum(x, window)
    short = [size - side - sum(pads) for size, side, pads in zip(window.kernel, x.shape[2:], window.pads, strict=False)]
    if ceil and max(short) > 0 and not count_padding:  # Rounding up gives one window, even if that overhangs.
        window = replace(window, pads=[(a, b + max(n, 0)) for (a, b), n in zip(window.pads, short, strict=True)])
    sizes: dict[str, Any] = dict(zip(("pool_width", "pool_height", "pool_depth"), window.kernel[::-1], strict=False))
    return x.graph.layer(
        layers.Pooling2d if len(window.kernel) == 2 else layers.Pooling3d, x, pool_type=algorithm,
        output_shape_rounding="Ceiling" if ceil else "Floor",
        padding_method="IgnoreValue" if count_padding else "Exclude",
        **window.fields(), **sizes,
    )  # fmt: skip


def _dilated_maximum(x: Value, window: Window) -> Value:
    """The largest of one slice for each position in the window."""
    sides = zip(x.shape[2:], window.reach, window.strides, window.pads, strict=True)
    spans = list(itertools.starmap(window_span, sides))
    x = pad(x, [(0, 0), (0, 0), *window.pads], value=float(np.finfo(x.dtype.storage).min))
    starts = [range(0, reach, step) for reach, step in zip(window.reach, window.dilations, strict=True)]
    taps = [
        cut(x, {2 + n: slice(start, start + spans[n] + 1, window.strides[n]) for n, start in enumerate(corner)})
        for corner in itertools.product(*starts)
    ]
    return functools.reduce(functools.partial(binary, "Maximum"), taps)


def adaptive_pool(algorithm: str, x: Value, sides: Sequence[int]) -> Value:
    """Pools down to sides that divide the input's."""
    if any(old % new for old, new in zip(x.shape[2:], sides, strict=True)):
        raise Inexpressible("Its windows differ in size.")
    kernel = [old // new for old, new in zip(x.shape[2:], sides, strict=True)]
    window = Window(kernel, kernel, [1] * len(kernel), [(0, 0)] * len(kernel))
    return pool(algorithm, x, replace(window, strides=window.dilations) if max(sides) == 1 else window)


def _armnn_positions(old: int, new: int, *, nearest: bool, align_corners: bool, half_pixel_centers: bool) -> Array:
    """Where Arm NN's Resize samples an axis, in its single precision."""
    scale = np.float32((old - 1) / (new - 1) if align_corners and new > 1 else old / new)
    shift = np.float32(half_pixel_centers / 2)
    at: Array = (counting(new).astype(np.float32) + shift) * scale
    return (np.floor(at + align_corners / 2) if nearest else at - shift).clip(0, old - 1)


def _resize_layer(x: Value, positions: Mapping[int, Array], *, nearest: bool) -> Value | None:
    """Arm NN's layer, where one of its modes samples the last one or two axes at these positions."""
    if x.rank not in (3, 4) or min(positions) < 2 or not x.dtype.is_float:
        return None
    sides: Shape = tuple([len(positions[axis]) if axis in positions else x.shape[axis] for axis in range(2, x.rank)])
    for corners, centres in ((False, False), (False, True), (True, False)):
        mode: dict[str, Any] = {"align_corners": corners, "half_pixel_centers": centres}
        if all(
            np.allclose(_armnn_positions(n, len(at), nearest=nearest, **mode), at.clip(0, n - 1), 1e-6, 1e-5)
            for at, n in ((at, x.shape[axis]) for axis, at in positions.items())
        ):
            image, (height, width) = x if x.rank == 4 else unsqueeze(x, [2]), (1, *sides)[-2:]
            method = "NearestNeighbor" if nearest else "Bilinear"
            made = x.graph.layer(layers.Resize, image, target_height=height, target_width=width, method=method, **mode)
            return reshape(made, x.shape[:2] + sides)
    return None


def _cubic(distance: Array, a: float) -> Array:
    far = ((distance - 5) * distance + 8) * distance * a - 4 * a
    near = ((a + 2) * distance - (a + 3)) * distance**2 + 1
    weights: Array = np.where(distance <= 1, near, far)
    return weights


def resize(
    x: Value, positions: Mapping[int, Array], method: str, *, cubic_a: float = -0.75, exclude_outside: bool = False
) -> Value:
    """Samples axes at these positions, which are whole for the method "nearest"; or "linear", or "cubic"."""
    positions = {axis: at for axis, at in positions.items() if not np.array_equal(at, counting(x.shape[axis]))}
    if positions and method != "cubic" and (made := _resize_layer(x, positions, nearest=method == "nearest")):
        return made
    offsets = {"nearest": [0], "linear": [0, 1], "cubic": [-1, 0, 1, 2]}[method]
    for axis, at in positions.items():
        taps, side = np.floor(at).astype(int) + np.array(offsets)[:, None], x.shape[axis]
        weights = _cubic(abs(taps - at), cubic_a) if method == "cubic" else 1 - abs(taps - at)
        if exclude_outside:
            weights = weights * ((taps >= 0) & (taps < side))
            weights /= weights.sum(0)
        parts = [gather(x, axis, tap.clip(0, side - 1)) for tap in taps]
        if method != "nearest":
            parts = [p * along(x.like(w), axis, x.rank) for p, w in zip(parts, weights, strict=True)]
        x = functools.reduce(operator.add, parts)
    return x
