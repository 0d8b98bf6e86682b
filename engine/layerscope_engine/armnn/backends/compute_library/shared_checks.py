"""The layer types that CpuAcc and GpuAcc judge alike."""

from layerscope_engine import layers
from layerscope_engine.support.rules import RuleBook, Stage

from ..conditions import NOWHERE
from . import blocks, elementwise, joining, movement, reduction, slicing

_ALWAYS = (layers.Input, layers.Output, layers.MemCopy, layers.MemImport, layers.Rank, layers.Fill)
LACKING = (*NOWHERE, layers.Debug, layers.DetectionPostProcess, layers.FakeQuantization, layers.ReverseV2, layers.Shape)


def register(checks: RuleBook, load_checks: RuleBook, value_checks: RuleBook) -> None:
    checks.update(dict.fromkeys(_ALWAYS, ()))
    checks(layers.DepthToSpace)(blocks.depth_to_space)
    checks(layers.SpaceToDepth)(blocks.space_to_depth)
    checks(layers.Splitter)(joining.splitter)
    checks(layers.Reshape)(movement.reshape)
    checks(layers.Tile)(movement.tile)
    checks(layers.Slice)(slicing.box_slice)
    checks(layers.StridedSlice)(slicing.strided_slice)
    checks(layers.GatherNd)(slicing.gather_nd)
    load_checks(layers.Fill)(movement.fill_loads)
    load_checks(layers.Reduce, stage=Stage.OUTPUTS)(reduction.chain_loads)
    value_checks(layers.Reduce, stage=Stage.OUTPUTS)(reduction.chain_values)
    value_checks(layers.Permute, stage=Stage.OUTPUTS)(movement.permuted_values)
    value_checks(layers.Cast, stage=Stage.OUTPUTS)(elementwise.cast_values)
