"""Pooling, resizing and the layers that move blocks of pixels."""

from dataclasses import replace

from layerscope_engine.layers import BatchToSpaceNd, ChannelShuffle, Pooling2d, Pooling3d, Resize, SpaceToBatchNd
from layerscope_engine.support import Finding, Rule, Target
from layerscope_engine.support.rules import CRASHES, FAILS_AT_LOAD, Findings

from ..compute_library import blocks, pooling
from ..compute_library.matching import require, same_encoding
from ..compute_library.tensors import dims, is_empty
from .registry import checks, load_checks

UNEVEN_CEILING = Rule(
    "opencl.pooling3d.uneven-ceiling",
    must="With Ceiling rounding, both ends of each axis must have the same padding.",
    got="One axis has {before} and {after}.",
    advice="Round with Floor, and pad the end as far as the last window needs.",
    source="ClPool3dKernel.cpp",
    subject="descriptor.output_shape_rounding",
)
SEQUENCE_AS_IMAGE = Rule(
    "opencl.blocks.three-dimensions",
    must="The input must have 4 dimensions: Arm NN checks one of 3 as an image without a batch.",
    got="It is {shape}.",
    advice="Reshape to an image of width 1 around the layer.",
    source="ClBatchToSpaceNdWorkload.cpp",
    subject="input",
)
L2_DOES_NOT_COMPILE = replace(
    pooling.L2_NEEDS_FLOAT,
    id="opencl.pooling3d.l2-needs-float",
    must="To load, L2 pooling needs a float input: the check passes a quantised one, whose kernel does not compile.",
    source="pooling_3d_layer_quantized.cl",
    effect=FAILS_AT_LOAD,
)


@checks(Pooling2d)
def pooling2d(layer: Pooling2d, target: Target) -> Findings:
    yield from pooling.pooling2d(layer)
    if layer.descriptor.padding_method is pooling.COUNTS_PADDING:
        yield from pooling.windows_touch_input(layer.descriptor)


@checks(Pooling3d)
def pooling3d(layer: Pooling3d, target: Target) -> Findings:
    d = layer.descriptor
    yield from pooling.pooling3d(layer)
    if d.output_shape_rounding is pooling.CEILING and any(d.strides):
        yield from (UNEVEN_CEILING(before=before, after=after) for before, after in d.pads if before != after)


@load_checks(Pooling3d)
def pooling3d_compiles(layer: Pooling3d, target: Target) -> Findings:
    if layer.descriptor.pool_type is pooling.L2 and layer.input.dtype.is_quantised:
        yield L2_DOES_NOT_COMPILE(dtype=layer.input.dtype)


@checks(Resize)
def resize(layer: Resize, target: Target) -> Findings:
    yield from pooling.resize(layer)
    yield from same_encoding(layer.output, "output", layer.input)


@checks(BatchToSpaceNd)
def batch_to_space(layer: BatchToSpaceNd, target: Target) -> list[Finding]:
    found = list(blocks.batch_blocks(layer, widens=False))
    if not found or layer.input.rank != 3:
        return found
    genuine = list(blocks.batch_blocks(layer, widens=True))
    return found if found == genuine else [SEQUENCE_AS_IMAGE(shape=layer.input.shape), *genuine]


@checks(SpaceToBatchNd)
def space_to_batch(layer: SpaceToBatchNd, target: Target) -> Findings:
    """Arm NN drops Compute Library's answer, and keeps only that of the reshapes around a sequence."""
    yield from (finding for finding in blocks.unreadable(layer) if finding.effect is CRASHES)
    if layer.input.rank == 3 and not is_empty(layer.output) and dims(layer.output)[3:] != (1, 1, 1):
        yield from require.rank_is(layer.output, "output", 3)


@checks(ChannelShuffle)
def channel_shuffle(layer: ChannelShuffle, target: Target) -> Findings:
    yield from blocks.channel_shuffle(layer)
    if not is_empty(layer.output):
        yield from same_encoding(layer.output, "output", layer.input)
