"""The layer types that CpuAcc and GpuAcc judge alike."""

from ... import layers
from ...layers import Layer
from ..conditions import Conditions, Found
from ..rules import RuleBook
from ..targets import Target
from . import blocks, joining, movement, reduction, slicing

_ALWAYS = (layers.Input, layers.Output, layers.MemCopy, layers.MemImport, layers.Rank, layers.Fill)
_LACKING = (
    layers.Debug, layers.DetectionPostProcess, layers.FakeQuantization, layers.Merge, layers.PreCompiled,
    layers.ReverseV2, layers.Shape, layers.StandIn, layers.Switch,
)  # fmt: skip


def register(checks: RuleBook, loads: RuleBook, warnings: RuleBook, require: Conditions) -> None:
    @checks(*_LACKING)
    def lacking(layer: Layer, target: Target) -> Found:
        return require.no_layer(layer.kind)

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
    loads(layers.Reduce)(reduction.chain_loads)
    warnings(layers.Permute)(movement.permuted_values)
