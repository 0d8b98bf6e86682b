"""The layers that trade an image's space for depth or batch, and ChannelShuffle."""

import math

from layerscope_engine.layers import (
    NCHW,
    NHWC,
    BatchToSpaceNd,
    ChannelShuffle,
    DepthToSpace,
    SpaceToBatchNd,
    SpaceToDepth,
)
from layerscope_engine.layers.descriptor import Pairs
from layerscope_engine.support import Rule, Target
from layerscope_engine.support.rules import CRASHES, Findings, Found
from layerscope_engine.tensors import TensorInfo

from .matching import (
    IMAGE_AXES,
    mirrors,
    not_empty,
    rank_at_most,
    require,
    same_encoding,
    same_type,
    shaped,
    unexpected_shape,
)
from .tensors import dims, is_empty, padded, user_shape

BLOCK_TOO_SMALL = Rule(
    "acl.blocks.too-small",
    must="A block must be at least {least} wide.",
    got="It is {block}.",
    source="NEDepthToSpaceLayerKernel.cpp and its siblings",
    summary="A block must be as wide as the kernel needs.",
)
NOT_WHOLE_BLOCKS = Rule(
    "acl.blocks.not-whole",
    must="The {what} of the {subject} must be a multiple of {block}, to make whole blocks.",
    got="It is {size}.",
    source="NEDepthToSpaceLayerKernel.cpp and its siblings",
    summary="The dimensions that are divided must be multiples of the block's size, to make whole blocks.",
)
ENTRY_MISSING = Rule(
    "acl.blocks.entry-missing",
    must="For an input of {rank} dimensions, {subject} needs two entries; Arm NN reads past the end of a shorter list.",
    got="It has one.",
    source="NeonSpaceToBatchNdWorkload.cpp and its siblings",
)
NO_ENTRIES = Rule(
    "acl.blocks.no-entries",
    must="{subject} needs an entry for each spatial dimension; Arm NN crashes on an empty list.",
    got="It is empty.",
    source="NeonSpaceToBatchNdWorkload.cpp and its siblings",
    effect=CRASHES,
)
BATCH_RANK = Rule(
    "acl.blocks.rank",
    must="The input must have 3 or 4 dimensions; Arm NN throws otherwise.",
    got="It has {rank}: {shape}.",
    source="ArmComputeTensorUtils.hpp",
    effect=CRASHES,
    subject="input",
)
SEQUENCE_LAYOUT = Rule(
    "acl.blocks.layout",
    must="With an input of 3 dimensions the data layout must be NHWC or NCHW; Arm NN throws otherwise.",
    got="It is {layout}.",
    source="NeonSpaceToBatchNdWorkload.cpp and its siblings",
    effect=CRASHES,
    subject="descriptor.data_layout",
)
SHUFFLE_AXIS = Rule(
    "acl.channel-shuffle.axis",
    must="The channels must be on axis 1 or 3.",
    got="The axis is {axis}.",
    source="NeonChannelShuffleWorkload.cpp, ClChannelShuffleWorkload.cpp",
    subject="descriptor.axis",
)
SHUFFLE_GROUPS = Rule(
    "acl.channel-shuffle.groups",
    must="The channels must divide into at least 2 groups of at least 2.",
    got="There are {channels} channels in {groups} groups.",
    advice="With one group, or one channel in each, nothing moves: remove the layer.",
    source="NEChannelShuffleLayerKernel.cpp, CLChannelShuffleLayerKernel.cpp",
    subject="descriptor.num_groups",
)


def _whole(size: int, block: int, what: str, name: str = "input") -> Found:
    return (NOT_WHOLE_BLOCKS(name, what=what, block=block, size=size),) if size % block else ()


def depth_to_space(layer: DepthToSpace, target: Target) -> Findings:
    source, output, block = layer.input, layer.output, layer.descriptor.block_size
    width, height, channels, _ = IMAGE_AXES[layer.descriptor.data_layout]
    yield from rank_at_most(source, "input", 4)
    if block < 2:
        yield BLOCK_TOO_SMALL("descriptor.block_size", least=2, block=block)
    sizes, made = list(dims(source)), dims(output)
    if block:
        yield from _whole(sizes[channels], block**2, "channel count")
    if block and not is_empty(output):
        sizes[width] *= block
        sizes[height] *= block
        sizes[channels] //= block**2
        if made[width] != sizes[width] or made[height] != sizes[height]:
            yield from shaped(output, sizes)
        yield from rank_at_most(output, "output", 4)
        yield from same_type(output, "output", source)


def space_to_depth(layer: SpaceToDepth, target: Target) -> Findings:
    source, output, block = layer.input, layer.output, layer.descriptor.block_size
    width, height, channels, batch = IMAGE_AXES[layer.descriptor.data_layout]
    yield from rank_at_most(source, "input", 4)
    if not block:
        yield BLOCK_TOO_SMALL("descriptor.block_size", least=1, block=block)
    elif not is_empty(output):
        sizes, made = list(dims(source)), dims(output)
        if ragged := _whole(sizes[width], block, "width") + _whole(sizes[height], block, "height"):
            yield from ragged
        elif made[batch] != sizes[batch] or made[channels] % block**2 or math.prod(made) != math.prod(sizes):
            sizes[width] //= block
            sizes[height] //= block
            sizes[channels] *= block**2
            yield from shaped(output, sizes)
        yield from same_type(output, "output", source)


def _margins(layer: BatchToSpaceNd | SpaceToBatchNd) -> tuple[str, Pairs]:
    if isinstance(layer, BatchToSpaceNd):
        return "descriptor.crops", layer.descriptor.crops
    return "descriptor.pad_list", layer.descriptor.pad_list


def unreadable(layer: BatchToSpaceNd | SpaceToBatchNd) -> Findings:
    """What stops Arm NN from handing the descriptor over."""
    d, source = layer.descriptor, layer.input
    margins_name, margins = _margins(layer)
    lists = {"descriptor.block_shape": d.block_shape, margins_name: margins}
    if source.rank == 3 and d.data_layout is not NHWC and d.data_layout is not NCHW:
        yield SEQUENCE_LAYOUT(layout=d.data_layout)
    yield from (NO_ENTRIES(name) for name, entries in lists.items() if not entries)
    if isinstance(layer, BatchToSpaceNd) and source.rank not in (3, 4):
        yield BATCH_RANK(rank=source.rank, shape=source.shape)
    elif source.rank != 3:
        yield from (ENTRY_MISSING(name, rank=source.rank) for name, entries in lists.items() if len(entries) == 1)


def _image_dims(tensor: TensorInfo, width: int, *, widen: bool) -> list[int]:
    """The sizes, innermost first. A sequence of three dimensions is widened to an image of width 1."""
    sizes = list(dims(tensor))
    return list(padded([*sizes[:width], 1, *sizes[width:3]])) if widen and not is_empty(tensor) else sizes


def batch_blocks(layer: BatchToSpaceNd | SpaceToBatchNd, *, widens: bool) -> Findings:
    """`widens` says whether the backend checks an input of three dimensions as an image of width 1."""
    source, output, d = layer.input, layer.output, layer.descriptor
    to_space = isinstance(layer, BatchToSpaceNd)
    if found := list(unreadable(layer)):
        yield from found
        return
    width, height, _, batch = IMAGE_AXES[d.data_layout]
    is_sequence, margins = source.rank == 3, _margins(layer)[1]
    steps = [(height, d.block_shape[0], sum(margins[0]))]
    if not is_sequence:
        steps.append((width, d.block_shape[1], sum(margins[1])))
    yield from rank_at_most(source, "input", 4)
    blocks = math.prod(block for _, block, _ in steps)
    if not blocks:
        yield BLOCK_TOO_SMALL("descriptor.block_shape", least=1, block=0)
        return
    widen = widens and is_sequence
    sizes = _image_dims(source, width, widen=widen)
    ragged = _whole(sizes[batch], blocks, "batch") if to_space else ()
    yield from ragged
    if is_empty(output):
        return
    for axis, block, margin in steps:
        sizes[axis] = sizes[axis] * block - margin if to_space else (sizes[axis] + margin) // block
    sizes[batch] = sizes[batch] // blocks if to_space else sizes[batch] * blocks
    if widen:
        del sizes[width]
    if not ragged and (dims(output) != padded(sizes) or (is_sequence and dims(output)[3:] != (1, 1, 1))):
        wanted = user_shape([max(size, 0) for size in sizes], source.rank)
        yield from not_empty(source, "input") or (unexpected_shape(output, "output", wanted),)
    if to_space and not widen:
        yield from rank_at_most(output, "output", 4)
    yield from (same_type if to_space else same_encoding)(output, "output", source)


def channel_shuffle(layer: ChannelShuffle) -> Findings:
    source, d = layer.input, layer.descriptor
    yield from require.rank_is(source, "input", 4)
    if source.rank == 4 and d.axis not in (1, 3):
        yield SHUFFLE_AXIS(axis=d.axis)
    elif source.rank == 4:
        channels = dims(source)[3 - d.axis]
        if not 2 <= d.num_groups < channels or channels % d.num_groups:
            yield SHUFFLE_GROUPS(channels=channels, groups=d.num_groups)
    yield from mirrors(source, layer.output)
