"""Kernels that describe or fill a tensor."""

import torch
from torch import Tensor

from layerscope_engine import layers

from .registry import kernel
from .storage import copying, quantise


@kernel(layers.Rank)
@copying
def rank(layer: layers.Rank, x: Tensor) -> Tensor:
    return torch.full((), x.dim(), device=x.device)


@kernel(layers.Shape)
@copying
def shape(layer: layers.Shape, x: Tensor) -> Tensor:
    sizes = torch.empty(x.dim(), dtype=torch.int64, device=x.device)
    for axis, size in enumerate(x.shape):  # Filled on the device: a copy from the host cannot join a CUDA graph.
        sizes[axis].fill_(size)
    return sizes


@kernel(layers.Fill)
def fill(layer: layers.Fill, sizes: Tensor) -> Tensor:
    """As in Arm NN, the declared output has the last word on the shape."""
    return quantise(torch.full(layer.output.shape, layer.descriptor.value, device=sizes.device), layer.output)
