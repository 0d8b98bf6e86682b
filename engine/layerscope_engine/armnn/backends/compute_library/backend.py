"""What CpuAcc and GpuAcc do alike, because both hand their layers to Compute Library."""

from collections.abc import Set

from layerscope_engine import layers
from layerscope_engine.layers import Activation, Layer
from layerscope_engine.support import Substitution, Target

from ..builtin import BuiltIn

SUBSTITUTIONS = (Substitution.FUSE_ACTIVATION, Substitution.PERMUTE_DEPTHWISE_WEIGHTS, Substitution.CHAIN_REDUCE)


class ComputeLibraryBackend(BuiltIn):
    """A backend whose kernels are Compute Library's."""

    has_sub_tensors = True
    own_workloads: Set[type[Layer]] = frozenset(
        {layers.Fill, layers.Input, layers.MemCopy, layers.MemImport, layers.Output, layers.Rank}
    )
    """The layer types whose tensors its check does not hand to Compute Library."""

    def reads_open_sizes(self, layer: Layer) -> bool:
        return type(layer) not in self.own_workloads

    def fuses_activation(self, layer: Layer, activation: Activation, target: Target) -> bool:
        d = activation.descriptor
        clamps = d.function in ("ReLu", "BoundedReLu")
        if isinstance(layer, layers.FullyConnected):
            return clamps or not layer.output.dtype.is_quantised
        if isinstance(layer, layers.BatchNormalization):
            return clamps and d.b <= d.a
        if isinstance(layer, layers.Convolution2d | layers.DepthwiseConvolution2d):
            return clamps or not self.check(activation, target)  # Other functions are left to an activation kernel.
        return False
