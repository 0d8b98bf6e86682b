"""What Optimize() demands of single tensors: outputs, and operands that come from Constant layers."""

from layerscope_engine.armnn import releases
from layerscope_engine.layers import Input, Layer
from layerscope_engine.support import Finding
from layerscope_engine.tensors import BOOL, QU8, S64, TensorInfo

from .registry import failure, role_of

ZERO_SCALE = failure(
    "zero-scale",
    "To load, a QAsymmU8 output or constant needs a scale.",
    "The {subject} has scale 0.",
    advice="Give it the scale that it was quantised with.",
    source="Network.cpp",
    endings=releases.ZERO_SCALE,
)
PER_AXIS_UNSIGNED = failure(
    "per-axis-unsigned",
    "To load, a QAsymmU8 output or constant must have one scale; Optimize() aborts on more.",
    "The {subject} has {count}.",
    advice="Per-axis scales need QSymmS8.",
    source="Network.cpp",
)
CONSTANT_TYPE = failure(
    "constant-data-type",
    "To load, a constant operand cannot be Boolean or Signed64: no Constant layer holds those.",
    "The {subject} is a constant {dtype} tensor.",
    advice="Store it as Signed32, or feed it as an input.",
    endings=releases.CONSTANT_OPERANDS,
)
EMPTY = failure(
    "empty-tensor",
    "To run, a tensor that enters or leaves the network must hold a value: Arm NN throws when it copies an empty one.",
    "The {subject} is {shape}.",
    advice="Remove the empty tensor at export.",
    source="WorkloadUtils.hpp",
)

_NO_CONSTANT = frozenset({BOOL, S64})


def tensor_failures(layer: Layer) -> list[Finding]:
    for held in layer.__dict__.values():
        if type(held) is TensorInfo:
            is_unscaled = held.dtype is QU8 and (held.scales or not held.scale)
            if is_unscaled or not held.size or (held.constant and held.dtype in _NO_CONSTANT):
                return _explained(layer)
        elif type(held) is tuple and any(t.constant or t.scales or not t.scale or not t.size for t in held):
            return _explained(layer)
    return []


def _explained(layer: Layer) -> list[Finding]:
    found = []
    for name, tensor in layer.tensors.items():
        role = role_of(layer, name)
        if not tensor.size:
            found.append(EMPTY(name, shape=tensor.shape))
        constant = role == "operand" and tensor.constant
        if constant and tensor.dtype in _NO_CONSTANT:
            found.append(CONSTANT_TYPE(name, dtype=tensor.dtype))
        if tensor.dtype is QU8 and (constant or (role == "result" and not isinstance(layer, Input))):
            if len(tensor.scales) > 1:
                found.append(PER_AXIS_UNSIGNED(name, count=len(tensor.scales)))
            elif not tensor.scale:
                found.append(ZERO_SCALE(name))
    return found
