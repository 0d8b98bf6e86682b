"""The layer types that CpuAcc and GpuAcc judge alike."""

from ... import layers
from ..conditions import NOWHERE
from ..rules import RuleBook, Stage
from . import blocks, joining, movement, reduction, slicing

_ALWAYS = (layers.Input, layers.Output, layers.MemCopy, layers.MemImport, layers.Rank, layers.Fill)
LACKING = (*NOWHERE, layers.Debug, layers.DetectionPostProcess, layers.FakeQuantization, layers.ReverseV2, layers.Shape)


def register(checks: RuleBook, loads: RuleBook, warnings: RuleBook) -> None:
    checks.update(dict.fromkeys(_ALWAYS, ()))
    checks(layers.DepthToSpace)(blocks.depth_to_space)
    checks(layers.SpaceToDepth)(blocks.space_to_depth)
    checks(layers.Splitter)(joining.splitter)
    checks(layers.Reshape)(movement.reshape)
    checks(layers.Tile)(movement.tile)
    checks(layers.Slice)(slicing.box_slice)
    checks(layers.StridedSlice)(slicing.strided_slice)
    checks(layers.GatherNd)(slicing.gather_nd)
    loads(layers.Fill)(movement.fill_loads)
    loads(layers.Reduce, stage=Stage.OUTPUTS)(reduction.chain_loads)
    warnings(layers.Reduce, stage=Stage.OUTPUTS)(reduction.chain_values)
    warnings(layers.Permute, stage=Stage.OUTPUTS)(movement.permuted_values)
