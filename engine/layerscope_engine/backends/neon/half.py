"""Float16 on a build without Float16 kernels."""

from ...layers import Layer
from ...layers.recurrent import Gated
from ...tensors import F16, F32, TensorInfo
from ..rules import CONVERTS, Findings, Rule
from ..targets import Target

NO_FP16_KERNELS = Rule(
    "neon.float16.no-kernels",
    must="Float16 arithmetic needs a build for Armv8.2 or later; without it, Arm NN converts to Float32 and back.",
    got="The {subject} is Float16 and the target is {target}.",
    advice="Keep the layer in Float32, or build Compute Library for Armv8.2.",
    source="NeonLayerSupport.cpp",
    effect=CONVERTS,
)


def needs_fp16_kernels(tensor: TensorInfo, name: str, target: Target) -> Findings:
    """Yield from this exactly where Compute Library tests for Float16 support: only a first finding converts."""
    if tensor.dtype is F16 and not target.fp16:
        yield NO_FP16_KERNELS(name, target=target.name)


def as_float32(layer: Layer) -> Layer:
    """The layer that CpuAcc asks about instead. It retypes every tensor but an LSTM's weights, indices included."""
    widened = layer.map_tensors(lambda tensor: tensor.replace(dtype=F32))
    if isinstance(layer, Gated):
        return widened.replace(**{name: getattr(layer, name) for name, s in layer.slots.items() if s.role == "member"})
    return widened
