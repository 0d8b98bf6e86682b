"""What makes Arm NN throw while a tensor or descriptor is built, before any backend is asked."""

from layerscope_engine.layers import Layer, Permute, Reshape, Stack, Transpose
from layerscope_engine.support import Finding, Rule
from layerscope_engine.support.rules import CRASHES
from layerscope_engine.tensors import MAX_ARMNN_RANK, TensorInfo

TOO_MANY_DIMENSIONS = Rule(
    "core.tensor.rank-above-five",
    must="A tensor can have at most 5 dimensions; Arm NN throws when it is given more.",
    got="The {subject} has {rank}: {shape}.",
    advice="Merge neighbouring dimensions with a reshape.",
    source="Tensor.cpp",
    effect=CRASHES,
)
NOT_A_PERMUTATION = Rule(
    "core.descriptor.not-a-permutation",
    must="The mappings must hold each of at most 5 axes once; Arm NN throws on any others.",
    got="They are [{mappings}].",
    source="Descriptors.cpp",
    effect=CRASHES,
    subject="descriptor.dim_mappings",
)

_SHAPE_FIELDS: dict[type[Layer], str] = {Reshape: "target_shape", Stack: "input_shape"}
_GUARDED = frozenset({Permute, Transpose, *_SHAPE_FIELDS})


def is_plain(layer: Layer) -> bool:
    """Whether every tensor is static and Arm NN can hold the layer. Every query passes here, so it is lean."""
    for held in layer.__dict__.values():
        if type(held) is TensorInfo:
            if held.rank > MAX_ARMNN_RANK or not held.is_static:
                return False
        elif type(held) is tuple:
            for tensor in held:
                if tensor.rank > MAX_ARMNN_RANK or not tensor.is_static:
                    return False
    return type(layer) not in _GUARDED or not _descriptor_faults(layer)


def _descriptor_faults(layer: Layer) -> list[Finding]:
    if field := _SHAPE_FIELDS.get(type(layer)):
        shape = getattr(layer.descriptor, field)
        if len(shape) > MAX_ARMNN_RANK:
            return [TOO_MANY_DIMENSIONS(f"descriptor.{field}", rank=len(shape), shape=shape)]
    elif isinstance(layer, Permute | Transpose):
        mappings = layer.descriptor.dim_mappings
        if len(mappings) > MAX_ARMNN_RANK or sorted(mappings) != list(range(len(mappings))):
            return [NOT_A_PERMUTATION(mappings=list(mappings))]
    return []


def unrepresentable(layer: Layer) -> list[Finding]:
    return [
        TOO_MANY_DIMENSIONS(name, rank=tensor.rank, shape=tensor.shape)
        for name, tensor in layer.tensors.items()
        if tensor.rank > MAX_ARMNN_RANK
    ] or _descriptor_faults(layer)
