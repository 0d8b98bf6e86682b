"""Layers that rearrange, select or join values."""

from layerscope_engine.layers import Concat, Gather, Pad, PaddingMode, Permute, Stack, Transpose
from layerscope_engine.support import Target
from layerscope_engine.support.rules import Findings

from ..compute_library import joining, movement, slicing
from ..compute_library.matching import rank_at_most, same_encoding, same_shape
from ..compute_library.tensors import is_empty, rank_of
from .registry import checks


@checks(Concat)
def concat(layer: Concat, target: Target) -> Findings:
    yield from joining.concat(layer)
    inner = joining.inner_axis(layer)
    if inner in (0, 1):
        # Two or four tensors along the last axis have kernels of their own, which look only at the first one's rank.
        checked = layer.inputs[:1] if inner == 0 and len(layer.inputs) in (2, 4) else layer.inputs
        for index, tensor in enumerate(checked):
            yield from rank_at_most(tensor, f"inputs[{index}]", 4)


@checks(Stack)
def stack(layer: Stack, target: Target) -> Findings:
    """Arm NN hands over the last input in the place of each."""
    return joining.stack(layer, first=-1)


@checks(Gather)
def gather(layer: Gather, target: Target) -> Findings:
    return slicing.gather(layer, 4)


@checks(Pad)
def pad(layer: Pad, target: Target) -> Findings:
    source, output, d = layer.input, layer.output, layer.descriptor
    yield from movement.fill_value(layer)
    if any(map(any, d.pad_list)):
        rank = rank_of(source)
        yield from movement.pad(layer, rank if d.padding_mode is PaddingMode.Constant else min(rank, 3))
    elif not is_empty(output):
        yield from same_encoding(output, "output", source) + same_shape(output, "output", source)


@checks(Permute, Transpose)
def permute(layer: Permute | Transpose, target: Target) -> Findings:
    order = movement.order_of(layer)
    if len(order) <= 4:
        yield from rank_at_most(layer.input, "input", 4)
    yield from movement.permutation(layer, order)
