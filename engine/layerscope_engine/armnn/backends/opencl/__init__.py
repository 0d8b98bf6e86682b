"""GpuAcc: Compute Library's OpenCL kernels, on a Mali GPU."""

from collections.abc import Sequence

from layerscope_engine.base.discovery import import_families
from layerscope_engine.layers import Activation, ActivationDescriptor, DepthwiseConvolution2d, ElementwiseBinary, Layer
from layerscope_engine.layers.elementwise import OLDER_BINARY
from layerscope_engine.support import Finding, Rule, Substitution, Target
from layerscope_engine.support.backend import SubTensors

from ..builtin import capabilities
from ..compute_library.backend import SUBSTITUTIONS, ComputeLibraryBackend
from . import depthwise, registry, subtensors
from .gemm import IMAGE_TOO_WIDE, MALI_WITHOUT_BUFFERS

NO_MALI = Rule(
    "optimize.backend.no-mali",
    must="GpuAcc needs a Mali GPU and its OpenCL driver. Arm NN passes over a backend that the device lacks, and "
    "fails if none is left.",
    got="{board} has no Mali.",
    advice="Put CpuAcc in the list of backends.",
    source="Network.cpp",
    subject="layer",
)


class GpuAcc(ComputeLibraryBackend):
    name = "GpuAcc"
    rule_prefix = "opencl"
    engine = "cuda"
    capabilities = capabilities("ProtectedContentAllocation", "HasFp16")
    cache_files = 1
    checks, load_checks, value_checks = registry.checks, registry.load_checks, registry.value_checks
    substitutions = (*SUBSTITUTIONS, Substitution.FOLD_PAD_INTO_POOLING)
    cuts_planes = False

    def absence(self, target: Target) -> Finding | None:
        return None if target.gpu else NO_MALI(board=target.board.name if target.board else target.name)

    def check(self, layer: Layer, target: Target) -> Sequence[Finding]:
        if absent := self.absence(target):
            return [absent]
        found = super().check(layer, target)
        return found if target.gpu == MALI_WITHOUT_BUFFERS else [f for f in found if f.rule is not IMAGE_TOO_WIDE]

    def check_sub_tensors(self, layer: Layer, read: SubTensors, written: SubTensors) -> Sequence[Finding]:
        return list(subtensors.faults(layer, read, written))

    def check_fused(self, layer: Layer, activation: ActivationDescriptor) -> Sequence[Finding]:
        return depthwise.fused(layer, activation) if isinstance(layer, DepthwiseConvolution2d) else ()

    def fuses_activation(self, layer: Layer, activation: Activation, target: Target) -> bool:
        """Its depthwise kernel applies any function itself, and so does its arithmetic on floats."""
        if isinstance(layer, DepthwiseConvolution2d):
            return True
        operation = (
            layer.descriptor.operation if isinstance(layer, ElementwiseBinary) else OLDER_BINARY.get(type(layer))
        )
        if operation in ("Add", "Sub", "Mul", "Div"):
            return layer.results[0].dtype.is_float
        return super().fuses_activation(layer, activation, target)


import_families(__name__)
