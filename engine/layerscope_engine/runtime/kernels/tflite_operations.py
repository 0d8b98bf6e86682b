"""Kernels for the TfLite operators that Arm NN has no layer for."""

import math
from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor

from layerscope_engine.layers import StandIn

from .registry import operation
from .storage import copying, in_float, in_float_or_integers

_ELEMENTWISE: dict[str, Callable[..., Tensor]] = {
    "atan2": torch.atan2,
    "bitwise_xor": torch.bitwise_xor,
    "cos": torch.cos,
    "floor_div": torch.floor_divide,
    "floor_mod": torch.remainder,
    "right_shift": torch.bitwise_right_shift,
    "round": torch.round,
    "sign": torch.sign,
    "zeros_like": torch.zeros_like,
}


def _register(name: str, function: Callable[..., Tensor]) -> None:
    convert = copying if name in ("bitwise_xor", "right_shift") else in_float_or_integers
    operation(f"tflite.{name}")(convert(lambda layer, *sources: function(*sources)))


for _name, _function in _ELEMENTWISE.items():
    _register(_name, _function)


@operation("tflite.gelu")
@in_float
def gelu(layer: StandIn, x: Tensor, *, approximate: bool) -> Tensor:
    return F.gelu(x, approximate="tanh" if approximate else "none")


@operation("tflite.cumsum")
@in_float_or_integers
def cumsum(layer: StandIn, x: Tensor, axis: Tensor, *, exclusive: bool, reverse: bool) -> Tensor:
    along = int(axis)
    ordered = x.flip(along) if reverse else x
    sums = ordered.cumsum(along) - ordered * exclusive
    return sums.flip(along) if reverse else sums


@operation("tflite.select_v2")
@copying
def select_v2(layer: StandIn, condition: Tensor, chosen: Tensor, other: Tensor) -> Tensor:
    return torch.where(condition, chosen, other)


@operation("tflite.select")
@copying
def select(layer: StandIn, condition: Tensor, chosen: Tensor, other: Tensor) -> Tensor:
    """A vector of conditions chooses along the first axis."""
    return torch.where(condition.reshape(*condition.shape, *[1] * (chosen.dim() - condition.dim())), chosen, other)


@operation("tflite.reduce_any")
def reduce_any(layer: StandIn, x: Tensor, _: Tensor, *, axes: tuple[int, ...]) -> Tensor:
    return x.any(axes).reshape(layer.outputs[0].shape)


@operation("tflite.reduce_all")
def reduce_all(layer: StandIn, x: Tensor, _: Tensor, *, axes: tuple[int, ...]) -> Tensor:
    return x.all(axes).reshape(layer.outputs[0].shape)


@operation("tflite.top_k")
@copying
def top_k(layer: StandIn, x: Tensor, _: Tensor) -> list[Tensor]:
    """Of equal values, the earlier comes first."""
    return [part[..., : layer.outputs[0].shape[-1]] for part in x.sort(stable=True, descending=True)]


@operation("tflite.gather")
def gather_in_batches(layer: StandIn, x: Tensor, indices: Tensor, *, axis: int, batches: int) -> Tensor:
    count = math.prod(x.shape[:batches])
    slices = x.reshape(count, math.prod(x.shape[batches:axis]), x.shape[axis], -1)
    chosen = torch.take_along_dim(slices, indices.long().reshape(count, 1, -1, 1), 2)
    return chosen.reshape(layer.outputs[0].shape)


@operation("tflite.broadcast_to")
@copying
def broadcast_to(layer: StandIn, x: Tensor, _: Tensor) -> Tensor:
    return x.expand(layer.outputs[0].shape)


@operation("tflite.fill")
@copying
def fill(layer: StandIn, _: Tensor, value: Tensor) -> Tensor:
    return value.reshape(()).expand(layer.outputs[0].shape)


@operation("tflite.broadcast_args")
@copying
def broadcast_args(layer: StandIn, first: Tensor, second: Tensor) -> Tensor:
    first, second = (F.pad(sizes, (layer.outputs[0].size - len(sizes), 0), value=1) for sizes in (first, second))
    return torch.where(first == 1, second, first)


@operation("tflite.range")
@copying
def count_up(layer: StandIn, start: Tensor, _: Tensor, step: Tensor) -> Tensor:
    return start + step * torch.arange(layer.outputs[0].size, device=start.device)


@operation("tflite.one_hot")
def one_hot(layer: StandIn, indices: Tensor, _: Tensor, on: Tensor, off: Tensor, *, axis: int) -> Tensor:
    hits = indices.unsqueeze(-1) == torch.arange(layer.outputs[0].shape[axis], device=indices.device)
    return torch.where(hits, on, off).movedim(-1, axis).contiguous()


@operation("tflite.spectrum.rfft2d")
def fourier_transform(layer: StandIn, x: Tensor, lengths: Tensor) -> Tensor:
    waves: Tensor = torch.fft.rfft2(x, lengths.tolist())
    return waves.reshape(layer.outputs[0].shape)


def _register_on_spectrum(name: str, function: Callable[[Tensor], Tensor]) -> None:
    def on_spectrum(layer: StandIn, x: Tensor, *_: Tensor) -> Tensor:
        return function(x).reshape(layer.outputs[0].shape).contiguous()

    operation(f"tflite.spectrum.{name}")(on_spectrum)


_ON_SPECTRUM: dict[str, Callable[[Tensor], Tensor]] = {
    "reshape": torch.flatten, "squeeze": torch.flatten, "complex_abs": torch.abs,
    "real": torch.real, "imag": torch.imag,
}  # fmt: skip
for _name, _function in _ON_SPECTRUM.items():
    _register_on_spectrum(_name, _function)
