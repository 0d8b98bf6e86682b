"""CpuRef: Arm NN's slow reference backend."""

from collections.abc import Sequence

from layerscope_engine import layers
from layerscope_engine.base.discovery import import_families
from layerscope_engine.layers import Layer
from layerscope_engine.layers.elementwise import OLDER_BINARY
from layerscope_engine.support import Finding, Rule, Substitution, Tag
from layerscope_engine.support.rules import FAILS_AT_LOAD
from layerscope_engine.tensors import S64, TensorInfo

from ..builtin import BuiltIn, capabilities
from ..core import filters, quantisation
from . import registry

WIDE_INTEGERS = Rule(
    "optimize.run.signed64-taken-for-float",
    must="To run, a Float16 layer on CpuRef must read no Signed64: Optimize() asks again as if all its tensors were "
    "Float32, and CpuRef then aborts.",
    got="One of its inputs is Signed64.",
    advice="Export with 32-bit integers, or do not reduce this model to Float16.",
    source="Decoders.hpp",
    effect=FAILS_AT_LOAD,
    subject="input",
    tags=Tag.FIRST_RUN,
)

_READS_SIZES = frozenset({layers.Prelu, *OLDER_BINARY})
_READS_RANKS: dict[type[Layer], tuple[str, ...]] = {
    layers.BatchMatMul: ("input0", "input1"),
    layers.FullyConnected: ("biases",),
} | dict.fromkeys(
    (
        layers.Activation, layers.Cast, layers.Dequantize, layers.ElementwiseUnary, layers.InstanceNormalization,
        layers.L2Normalization, layers.Mean, layers.Normalization, layers.Quantize,
    ),
    ("input", "output"),
)  # fmt: skip


class CpuRef(BuiltIn):
    name = "CpuRef"
    rule_prefix = "reference"
    is_reference = True
    capabilities = capabilities("AsyncExecution", "PreImportIOTensors", "HasFp16")
    checks, load_checks, value_checks = registry.checks, registry.load_checks, registry.value_checks
    survives = frozenset(
        {filters.BIAS_SCALE, quantisation.OFFSET_NOT_ZERO, quantisation.OFFSET_OUT_OF_RANGE, quantisation.TYPES_DIFFER}
    )
    """It decodes every tensor to floats by what that tensor declares."""
    substitutions = (Substitution.FOLD_PAD_INTO_POOLING, Substitution.DROP_RESHAPE)

    def reads_open_sizes(self, layer: Layer) -> bool:
        ranked = _READS_RANKS.get(type(layer), ())
        return type(layer) in _READS_SIZES or any(t.unranked and name in ranked for name, t in layer.tensors.items())

    def check_widened(self, operands: Sequence[TensorInfo]) -> Sequence[Finding]:
        return [WIDE_INTEGERS()] if any(info.dtype is S64 for info in operands) else []


import_families(__name__)
