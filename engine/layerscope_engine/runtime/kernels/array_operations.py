"""Kernels for the ONNX and torch operators that Arm NN has no layer for, beyond those that TfLite has too."""

import functools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.utils._pytree import tree_leaves, tree_map_only

from layerscope_engine.base.errors import LayerscopeError
from layerscope_engine.graph.ops.calls import Operand, TorchName
from layerscope_engine.layers import StandIn
from layerscope_engine.tensors import Shape, TensorInfo

from .images import padded
from .movement import from_start
from .registry import operation
from .storage import TORCH_TYPES, in_float, in_float_or_integers, shaped

_ELEMENTWISE = ("erf", "tan", "asin", "acos", "atan", "sinh", "cosh", "asinh", "acosh", "atanh", "isnan", "fmod")
_REDUCTIONS = {"add": "sum", "mul": "prod", "max": "amax", "min": "amin"}


def _applied(function: Callable[..., Tensor], layer: StandIn, *sources: Tensor) -> Tensor:
    return function(*sources)


for _name in _ELEMENTWISE:
    operation(_name)(in_float_or_integers(functools.partial(_applied, getattr(torch, _name))))


@operation("top_k")
def top_k(layer: StandIn, x: Tensor, *, axis: int, largest: bool) -> list[Tensor]:
    """Of equal values, the earlier comes first."""
    ordered = x.sort(stable=True, dim=axis, descending=largest)
    return [part.narrow(axis, 0, layer.outputs[0].shape[axis]).contiguous() for part in ordered]


@operation("gather_elements")
def gather_elements(layer: StandIn, x: Tensor, indices: Tensor, *, axis: int) -> Tensor:
    return x.gather(axis, from_start(indices, x.shape[axis]))


@operation("scatter_elements")
def scatter_elements(
    layer: StandIn, x: Tensor, indices: Tensor, updates: Tensor, *, axis: int, reduction: str
) -> Tensor:
    at = from_start(indices, x.shape[axis])
    return (
        x.scatter(axis, at, updates)
        if reduction == "none"
        else x.scatter_reduce(axis, at, updates, _REDUCTIONS[reduction])
    )


@operation("scatter_nd")
def scatter_nd(layer: StandIn, x: Tensor, indices: Tensor, updates: Tensor, *, reduction: str) -> Tensor:
    depth = indices.shape[-1]
    rows = torch.zeros((), dtype=torch.int64, device=x.device)
    for size, coordinate in zip(x.shape, indices.reshape(-1, depth).unbind(-1), strict=False):
        rows = rows * size + from_start(coordinate, size)
    table = x.reshape(x.shape[:depth].numel(), -1)
    changes = updates.reshape(len(rows), -1)
    at = rows[:, None].expand_as(changes)
    return scatter_elements(layer, table, at, changes, axis=0, reduction=reduction).reshape(x.shape)


@operation("max_pool_indices")
def max_pool_indices(
    layer: StandIn, x: Tensor, *, kernel: Shape, strides: Shape, dilations: Shape, pads: Sequence[tuple[int, int]]
) -> Tensor:
    """Where each window's maximum lies in the flat input. A stride of extra padding covers any rounding up."""
    frame = [(before, after + stride) for (before, after), stride in zip(pads, strides, strict=True)]
    pool = getattr(F, f"max_pool{len(kernel)}d")
    _, at = pool(padded(x.float(), frame, -math.inf), kernel, strides, 0, dilations, return_indices=True)
    at = at[tuple(map(slice, layer.outputs[0].shape))]
    places = padded(torch.arange(x.numel(), device=x.device).reshape(x.shape), frame)
    return places.flatten(2).gather(2, at.flatten(2)).reshape(at.shape)


@operation("grid_sample")
@in_float
def grid_sample(layer: StandIn, x: Tensor, grid: Tensor, **options: Any) -> Tensor:
    return F.grid_sample(x, grid, **options)


def _recurrence(step: Callable[[Tensor, Tensor], Tensor], inputs: Tensor, hidden: Tensor) -> list[Tensor]:
    outputs = []
    for given in inputs:
        hidden = step(given, hidden)
        outputs.append(hidden)
    return [torch.stack(outputs), hidden]


@operation("rnn")
@in_float
def rnn(layer: StandIn, x: Tensor, hidden: Tensor, *cell: Tensor, gates: Sequence[str], relu: bool) -> list[Tensor]:
    weights, recurrence, bias, recurrent_bias = cell
    activate = torch.relu if relu else torch.tanh

    def step(given: Tensor, last: Tensor) -> Tensor:
        return activate(given + F.linear(last, recurrence, recurrent_bias))

    return _recurrence(step, F.linear(x, weights, bias), hidden)


@operation("gru")
@in_float
def gru(
    layer: StandIn, x: Tensor, hidden: Tensor, *cell: Tensor, gates: Sequence[str], reset_last: bool
) -> list[Tensor]:
    """With `reset_last`, the reset gate scales the recurrent product; otherwise the state that enters it."""
    weights, recurrence, bias, recurrent_bias = cell
    update, reset, new = map(gates.index, ("update", "reset", "new"))
    new_weights, new_bias = recurrence.chunk(3)[new], recurrent_bias.chunk(3)[new]

    def step(given: Tensor, last: Tensor) -> Tensor:
        outer, inner = given.chunk(3, -1), F.linear(last, recurrence, recurrent_bias).chunk(3, -1)
        admitted = (outer[reset] + inner[reset]).sigmoid()
        recalled = admitted * inner[new] if reset_last else F.linear(admitted * last, new_weights, new_bias)
        return torch.lerp((outer[new] + recalled).tanh(), last, (outer[update] + inner[update]).sigmoid())

    return _recurrence(step, F.linear(x, weights, bias), hidden)


def _declared(values: Tensor, info: TensorInfo, device: torch.device | None) -> Tensor:
    """Complex values pass between StandIns as they are."""
    return shaped(values, info).to(device, torch.complex64 if values.is_complex() else TORCH_TYPES[info.dtype])


@operation("aten")
def aten(layer: StandIn, *sources: Tensor, name: str, args: Sequence[Any], kwargs: Mapping[str, Any]) -> list[Tensor]:
    """Any other operator of a torch module is computed by torch itself."""
    filled = tree_map_only(Operand, lambda source: sources[source.position], (args, kwargs))
    args, kwargs = tree_map_only(TorchName, lambda given: getattr(torch, given.name), filled)
    function = functools.reduce(getattr, name.split("."), torch.ops)
    results = zip(tree_leaves(function(*args, **kwargs)), layer.outputs, strict=True)  # type: ignore[operator]
    device = sources[0].device if sources else None
    return [_declared(values, info, device) for values, info in results]


@operation("onnx")
def onnx_reference(layer: StandIn, *sources: Tensor, model: bytes) -> list[Tensor]:
    """Any other ONNX operator is computed in numpy, by the onnx package's reference implementation."""
    from layerscope_engine.formats.onnx.reference import evaluator

    compute = evaluator(model)
    if compute is None:
        raise LayerscopeError("The installed onnx package has no implementation of it.")
    results = zip(compute([source.cpu().numpy() for source in sources]), layer.outputs, strict=True)
    device = sources[0].device if sources else None
    return [_declared(torch.from_numpy(values.astype(info.dtype.storage)), info, device) for values, info in results]
