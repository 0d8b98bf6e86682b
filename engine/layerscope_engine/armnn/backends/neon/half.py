"""Float16 on a build without Float16 kernels."""

from collections.abc import Sequence

from layerscope_engine.layers import Layer
from layerscope_engine.layers.recurrent import Gated
from layerscope_engine.support import Finding, Rule, Target
from layerscope_engine.support.rules import CONVERTS, CRASHES, Found
from layerscope_engine.tensors import F16, F32, TensorInfo

from .registry import checks

NO_FP16_KERNELS = Rule(
    "neon.float16.no-kernels",
    must="Float16 arithmetic needs a build for Armv8.2 or later; without it, Arm NN converts to Float32 and back.",
    got="The {subject} is Float16 and the target is {target}.",
    advice="Keep the layer in Float32, or build Compute Library for Armv8.2.",
    source="NeonLayerSupport.cpp",
    effect=CONVERTS,
)
NO_CONVERSION = Rule(
    "neon.float16.no-conversion",
    must="This layer needs a build for Armv8.2 or later to take Float16: Arm NN cannot convert it to Float32.",
    got="The {subject} is Float16 and the target is {target}.",
    advice="Keep the layer in Float32, or build Compute Library for Armv8.2.",
    source="NeonLayerSupport.cpp",
)
PER_AXIS_CONVERSION = Rule(
    "neon.float16.per-axis-scales",
    must="Without Float16 kernels Arm NN asks again in Float32, and aborts if a tensor has per-axis scales.",
    got="The {subject} has {count} scales and the target is {target}.",
    advice="Keep the layer in Float32, or build Compute Library for Armv8.2.",
    source="NeonLayerSupport.cpp",
    effect=CRASHES,
)


def needs_fp16_kernels(tensor: TensorInfo, name: str, target: Target) -> Found:
    """Yield from this exactly where Compute Library tests for Float16 support: only a first finding converts."""
    return (NO_FP16_KERNELS(name, target=target.name),) if tensor.dtype is F16 and not target.fp16 else ()


def refuses_fp16(tensor: TensorInfo, name: str, target: Target) -> Found:
    """For a function that finds no Float16 kernel without saying so, which gives Arm NN no cue to convert."""
    return (NO_CONVERSION(name, target=target.name),) if tensor.dtype is F16 and not target.fp16 else ()


def _kept_slots(layer: Layer) -> list[str]:
    """An LSTM's weights travel apart from its other tensors, and keep their type."""
    return [name for name, slot in layer.slots.items() if slot.role == "member"] if isinstance(layer, Gated) else []


def _widened(tensor: TensorInfo) -> TensorInfo:
    shape = None if tensor.unranked else tensor.shape
    return TensorInfo(shape, F32, tensor.scale, tensor.offset, constant=tensor.constant)


def as_float32(layer: Layer) -> Layer:
    """The layer that CpuAcc asks about instead. It retypes every tensor but an LSTM's weights, indices included."""
    widened, kept = layer.map_tensors(_widened), _kept_slots(layer)
    return widened.replace(**{name: getattr(layer, name) for name in kept}) if kept else widened


def asked_again(layer: Layer, target: Target, found: Sequence[Finding]) -> list[Finding]:
    """The answer where the lack of Float16 kernels is the first of `found`, in terms of the user's own tensors."""
    lack, kept = found[0], _kept_slots(layer)
    for name, tensor in layer.tensors.items():
        if len(tensor.scales) > 1 and name not in kept:
            return [PER_AXIS_CONVERSION(name, count=len(tensor.scales), target=target.name)]
    again = checks.findings(as_float32(layer), target)
    if not again or again[0].effect is CRASHES:
        return [*again, lack]
    others = [finding for finding in found if finding.effect is not CONVERTS]
    known = {(finding.id, finding.subject) for finding in others}
    if all((finding.id, finding.subject) in known for finding in again) and others[0].effect is not CRASHES:
        return others
    return [NO_CONVERSION(lack.subject, target=target.name), *others]
