"""Tensors whose rank or dimensions are open. Reading such a size throws, and a network that holds one does not load."""

from layerscope_engine import layers
from layerscope_engine.layers import Layer
from layerscope_engine.layers.elementwise import OLDER_BINARY
from layerscope_engine.support import Finding, Rule
from layerscope_engine.support.rules import CRASHES
from layerscope_engine.tensors import TensorInfo, shape_text

from .registry import failure

_ADVICE = "Fix the batch size and every other dimension when you export the model."

OPEN_IN_CHECK = Rule(
    "core.tensor.dynamic-shape",
    must="The {subject} must have a fixed shape; the backend's check throws on a size that is not known.",
    got="Its shape is {shape}.",
    advice=_ADVICE,
    source="Tensor.cpp",
    effect=CRASHES,
)
OPEN_AT_LOAD = failure(
    "dynamic-shape",
    "To load, the {subject} must have a fixed shape.",
    "Its shape is {shape}.",
    advice=_ADVICE,
    source="Layer.cpp",
)

_NEVER_READ = {layers.Fill, layers.Input, layers.MemCopy, layers.MemImport, layers.Output, layers.Rank}
_NOT_CONVERTED = {
    "CpuAcc": _NEVER_READ | {layers.ConvertFp16ToFp32, layers.ConvertFp32ToFp16, layers.Floor},
    "GpuAcc": _NEVER_READ,
}
"""The layer types whose tensors an accelerated backend does not hand to Compute Library."""

_REFERENCE_READS_SIZES = frozenset({layers.Prelu, *OLDER_BINARY})
_REFERENCE_READS_RANKS: dict[type[Layer], tuple[str, ...]] = {
    layers.BatchMatMul: ("input0", "input1"),
    layers.FullyConnected: ("biases",),
} | dict.fromkeys(
    (
        layers.Activation, layers.Cast, layers.Dequantize, layers.ElementwiseUnary, layers.InstanceNormalization,
        layers.L2Normalization, layers.Mean, layers.Normalization, layers.Quantize,
    ),
    ("input", "output"),
)  # fmt: skip


def _open(layer: Layer) -> dict[str, TensorInfo]:
    return {name: tensor for name, tensor in layer.tensors.items() if not tensor.is_static}


def _found(rule: Rule, tensors: dict[str, TensorInfo]) -> list[Finding]:
    return [rule(name, shape="not known" if t.unranked else shape_text(t.shape)) for name, t in tensors.items()]


def closed(layer: Layer) -> Layer:
    """The layer with each open dimension counted as 1, as Arm NN counts a tensor's values."""
    return layer.map_tensors(lambda t: t if t.is_static else t.replace(shape=tuple(map(abs, t.shape))))


def throws_on_open(layer: Layer, backend: str) -> list[Finding]:
    """The open tensors, if the check of a backend that implements the layer type reads one."""
    kind, tensors = type(layer), _open(layer)
    if backend in _NOT_CONVERTED:
        reads = kind not in _NOT_CONVERTED[backend]
    else:
        ranked = _REFERENCE_READS_RANKS.get(kind, ())
        reads = kind in _REFERENCE_READS_SIZES or any(t.unranked and name in ranked for name, t in tensors.items())
    return _found(OPEN_IN_CHECK, tensors) if reads else []


def open_failures(layer: Layer) -> list[Finding]:
    """Shape validation refuses an open output, and copying data into an open input throws."""
    return _found(OPEN_AT_LOAD, _open(layer))
