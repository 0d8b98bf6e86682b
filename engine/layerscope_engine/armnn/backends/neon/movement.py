"""Layers that rearrange, select or join values."""

from layerscope_engine.layers import Concat, Gather, Pad, PaddingMode, Permute, Stack, Transpose
from layerscope_engine.support import Target
from layerscope_engine.support.rules import Findings
from layerscope_engine.tensors import MAX_ARMNN_RANK, S64, DataType

from ..compute_library import joining, movement, slicing
from ..compute_library.matching import axis_survives, mirrors
from ..compute_library.tensors import MAX_DIMENSIONS
from .registry import checks, dtype_in

_UP_TO_FOUR_BYTES = frozenset(DataType) - {S64}


@checks(Concat)
def concat(layer: Concat, target: Target) -> Findings:
    return joining.concat(layer)


@checks(Stack)
def stack(layer: Stack, target: Target) -> Findings:
    return joining.stack(layer)


@checks(Gather)
def gather(layer: Gather, target: Target) -> Findings:
    yield from slicing.gather(layer, MAX_DIMENSIONS)
    yield from axis_survives(layer.descriptor.axis, layer.input0, "input0")


@checks(Pad)
def pad(layer: Pad, target: Target) -> Findings:
    yield from movement.fill_value(layer)
    yield from movement.pad(layer, 4 if layer.descriptor.padding_mode is PaddingMode.Constant else MAX_DIMENSIONS)


@checks(Permute, Transpose)
def permute(layer: Permute | Transpose, target: Target) -> Findings:
    """A copy and a swap of the last two axes have kernels of their own, which take five dimensions."""
    order = movement.order_of(layer)
    rest_stays = order[2:] == tuple(range(2, len(order)))
    if rest_stays and order[:1] == (0,):
        yield from mirrors(layer.input, layer.output)
    elif rest_stays and order:
        yield from dtype_in(layer.input, "input", _UP_TO_FOUR_BYTES, " to swap the last two axes")
        yield from movement.permutation(layer, order, MAX_ARMNN_RANK)
    else:
        yield from movement.permutation(layer, order)
