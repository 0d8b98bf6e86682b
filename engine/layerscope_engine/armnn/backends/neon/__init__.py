"""CpuAcc: Compute Library's Neon kernels."""

from collections.abc import Mapping, Sequence

from layerscope_engine import layers
from layerscope_engine.base.discovery import import_families
from layerscope_engine.layers import NCDHW, NCHW, Layer
from layerscope_engine.support import Finding, Substitution, Target
from layerscope_engine.support.backend import SubTensors
from layerscope_engine.support.rules import CONVERTS

from ..builtin import capabilities
from ..compute_library.backend import SUBSTITUTIONS, ComputeLibraryBackend
from ..compute_library.convolution import Convolution
from . import registry, subtensors
from .convolution import INDIRECT_GEMM, method_of
from .half import asked_again
from .wrong_values import FUSED_INTO_DEPTHWISE

_LAID_OUT = {
    layers.BatchNormalization, layers.BatchToSpaceNd, layers.Convolution2d, layers.Convolution3d,
    layers.DepthwiseConvolution2d, layers.InstanceNormalization, layers.L2Normalization, layers.Normalization,
    layers.Pooling2d, layers.Pooling3d, layers.SpaceToBatchNd, layers.SpaceToDepth, layers.StridedSlice,
}  # fmt: skip
"""The layer types whose `data_layout` it looks at before it drops a Reshape."""


class CpuAcc(ComputeLibraryBackend):
    name = "CpuAcc"
    rule_prefix = "neon"
    engine = "cpu"
    capabilities = capabilities()
    checks, load_checks, value_checks = registry.checks, registry.load_checks, registry.value_checks
    own_workloads = ComputeLibraryBackend.own_workloads | {
        layers.ConvertFp16ToFp32,
        layers.ConvertFp32ToFp16,
        layers.Floor,
    }
    substitutions = (*SUBSTITUTIONS, Substitution.DROP_RESHAPE)
    needs_padded_memory = frozenset({
        layers.ArgMinMax, layers.Convolution2d, layers.DepthToSpace, layers.DepthwiseConvolution2d, layers.Dequantize,
        layers.FullyConnected, layers.Gather, layers.Lstm, layers.Mean, layers.Permute, layers.Pooling2d,
        layers.Quantize, layers.QuantizedLstm, layers.Stack, layers.TransposeConvolution2d,
    })  # fmt: skip

    def capabilities_on(self, target: Target) -> Mapping[str, bool]:
        """It asks the CPU about Float16, not the build."""
        return {**self.capabilities, "HasFp16": target.cpu_has_fp16}

    def check(self, layer: Layer, target: Target) -> Sequence[Finding]:
        """Where the lack of Float16 kernels is the first objection, the answer is that for Float32."""
        found = super().check(layer, target)
        if found and found[0].rule.effect is CONVERTS:
            return asked_again(layer, target, found)
        return found if target.fp16 else [finding for finding in found if finding.rule.effect is not CONVERTS]

    def check_fused(self, layer: Layer, activation: layers.ActivationDescriptor) -> Sequence[Finding]:
        clamps = activation.function in ("ReLu", "BoundedReLu")
        if isinstance(layer, layers.DepthwiseConvolution2d) and layer.output.dtype.is_quantised and not clamps:
            return (FUSED_INTO_DEPTHWISE(function=activation.function),)
        return ()

    def fuses_activation(self, layer: Layer, activation: layers.Activation, target: Target) -> bool:
        """The check of an indirect convolution does not look at the activation."""
        is_indirect = isinstance(layer, layers.Convolution2d) and method_of(Convolution(layer), target) is INDIRECT_GEMM
        return is_indirect or super().fuses_activation(layer, activation, target)

    def check_sub_tensors(self, layer: Layer, read: SubTensors, written: SubTensors) -> Sequence[Finding]:
        return list(subtensors.faults(layer, read, written))

    def keeps_reshape_beside(self, neighbour: Layer) -> bool:
        if isinstance(neighbour, layers.BatchMatMul):
            return NCHW in (neighbour.descriptor.data_layout_x, neighbour.descriptor.data_layout_y)
        if type(neighbour) in _LAID_OUT:
            return vars(neighbour.descriptor)["data_layout"] in (NCHW, NCDHW)
        return isinstance(neighbour, layers.Splitter)


import_families(__name__)
