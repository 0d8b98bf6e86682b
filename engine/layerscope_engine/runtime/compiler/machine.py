"""What a program is compiled for, and the form in which it holds values between its steps."""

from collections.abc import Callable
from dataclasses import dataclass
from operator import methodcaller

import torch
from torch import Tensor

from layerscope_engine.tensors import F16, F32, QU8, QUANTISED_8, TensorInfo

from ..kernels.storage import TORCH_TYPES

Stage = Callable[[Tensor], Tensor]


@dataclass(frozen=True, slots=True)
class Machine:
    """Values keep the model's shapes, but may be held in another type than the one that the model stores.

    Every 8-bit value is held unsigned, as oneDNN wants it: a signed one is shifted up by 128, with its offset.
    """

    backend: str
    device: torch.device
    for_cpu: bool
    """Whether to use oneDNN and the tricks that pay on a CPU. Without them, the steps run on any device."""
    single: torch.dtype = torch.float32
    """Holds Float32 values."""
    half: torch.dtype = torch.float32
    """Holds Float16 values. A CPU computes them in float32, so it rounds them only where they leave the engine."""

    def held(self, info: TensorInfo) -> torch.dtype:
        if is_8_bit(info):
            return torch.uint8
        return self.single if info.dtype is F32 else self.half if info.dtype is F16 else TORCH_TYPES[info.dtype]

    def to_steps(self, values: Tensor) -> Tensor:
        """Float32 values from 0 up to 256 as uint8, without their fractions."""
        return (values.short() if self.for_cpu else values).byte()  # On a CPU, only the detour is vectorised.

    def quantiser(self, info: TensorInfo, scale: float = 1, zero: float = 0) -> Stage:
        """To held values, from float32 ones that stand for `scale * (values - zero)`."""
        factor, to_steps = scale / info.scale, self.to_steps
        shift = torch.tensor(zero_point(info) + 0.5 - zero * factor, device=self.device)
        return lambda values: to_steps(torch.add(shift, values, alpha=factor).clamp_(0, 255))


def is_8_bit(info: TensorInfo) -> bool:
    return info.dtype in QUANTISED_8 and not info.scales


def is_float(info: TensorInfo) -> bool:
    return info.dtype is F32 or info.dtype is F16


def held_step(stored: float, info: TensorInfo) -> int:
    """An 8-bit stored value as it is held."""
    return int(stored) + (0 if info.dtype is QU8 else 128)


def zero_point(info: TensorInfo) -> int:
    """The held value that stands for 0."""
    return held_step(info.offset, info) if is_8_bit(info) else 0


def dequantiser(info: TensorInfo) -> Stage:
    """From held 8-bit values to real float32 ones."""
    scale, zero = info.scale, zero_point(info)
    return lambda steps: (steps.float().sub_(zero) if zero else steps.float()).mul_(scale)


def converter(dtype: torch.dtype) -> Stage:
    """From a value's held type to its stored one, or the other way round."""
    if dtype.is_floating_point:
        return lambda values: values.to(dtype)
    return lambda values: (values.view(torch.uint8) ^ 128).view(dtype)


def type_name(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")


class _Chain:
    __slots__ = ("stages",)

    def __init__(self, stages: list[Stage]) -> None:
        self.stages = stages

    def run(self, values: Tensor) -> Tensor:
        for stage in self.stages:
            values = stage(values)
        return values


def chain(*stages: Stage | None) -> Stage:
    """One function that applies the stages in turn. Chains among them are spliced in, which spares a call each."""
    flat: list[Stage] = []
    for stage in filter(None, stages):
        owner = getattr(stage, "__self__", None)
        flat += owner.stages if isinstance(owner, _Chain) else [stage]
    return flat[0] if len(flat) == 1 else _Chain(flat).run


def on_image(function: Stage) -> Stage:
    """Makes a function of a batch, channels, height, width image work on one with its channels last."""
    return chain(methodcaller("permute", 0, 3, 1, 2), function, methodcaller("permute", 0, 2, 3, 1))
