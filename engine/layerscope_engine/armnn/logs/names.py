"""Layer types, data types and operator indices, as Arm NN spells them in its output."""

import re

from layerscope_engine.base.errors import Vocabulary, words
from layerscope_engine.layers import LAYER_TYPES
from layerscope_engine.tensors import DataType

DATA_TYPES = Vocabulary("data type", {dtype.value: dtype for dtype in DataType}, {"QSymm16": DataType.QSymmS16})
LAYER_NAMES = words("layer type", LAYER_TYPES)

_OTHER_NAMES = {
    "ElementwiseBinary": "Add Addition Div Division Maximum Minimum Mul Multiplication Power SquaredDifference Sub "
    "Subtraction",
    "ElementwiseUnary": "Abs Exp Log LogicalNot LogicalUnary Neg Rsqrt Sin Sqrt",
    "LogicalBinary": "LogicalAnd LogicalOr",
    "Concat": "Concatenation",
    "Convolution2d": "Conv2d",
    "Convolution3d": "Conv3d",
    "DepthwiseConvolution2d": "DepthwiseConvolution DepthwiseConv2d",
    "TransposeConvolution2d": "TransposeConv2d",
    "Floor": "Float",  # So CpuRef labels it.
    "Reshape": "ExpandDims Squeeze",
    "Splitter": "Split Unpack",
}
_KINDS = Vocabulary(
    "layer type",
    {kind: kind for kind in LAYER_TYPES}
    | {name: kind for kind, names in _OTHER_NAMES.items() for name in names.split()},
)

_NAMED_IN_REASON = re.compile(
    r"^Reference (?:for )?(?P<reference>[\w ]+?):|\bIs(?P<check>\w+)Supported is not"
    r"|\b(?:Neon|Cl)(?P<workload>\w+?)Workload|/(?:Cpu|Cl|NE|CL)(?P<file>\w+?)(?:Layer)?(?:Native)?(?:Kernel)?\.cpp"
)
_OF_KERNELS = {
    **dict.fromkeys(("Convolution", "GemmConv2d", "DirectConv2d", "GEMMConvolution"), "Convolution2d"),
    "Deconvolution": "TransposeConvolution2d", "MatMul": "BatchMatMul", "Pool2d": "Pooling2d", "Pool3d": "Pooling3d",
    "Scale": "Resize", "ReduceMean": "Mean",
}  # fmt: skip
"""Compute Library's names, where they are not Arm NN's."""

# The parser names a layer "Conv2D:0:3" and the delegate "Convolution2d:3". Optimize() builds on those names.
_OPERATOR = re.compile(r"(?:^|(?<=[-:]))[A-Z]\w*:(?P<subgraph>0:)?(?P<index>\d{1,9})(?![\d/_])")


def layer_kind(name: str) -> str | None:
    """The layer type behind a workload's or the delegate's name. All front ends make Add an ElementwiseBinary."""
    return _KINDS.get(name) or _KINDS.get(re.sub(r"Float(?:32)?$", "", name))


def layer_in_reason(reason: str) -> str | None:
    """The layer type that a backend's reason gives away: by its start on CpuRef, and else by its source file."""
    found = _NAMED_IN_REASON.search(reason)
    name = found[found.lastgroup] if found and found.lastgroup else ""
    return layer_kind(name) or _OF_KERNELS.get(name)


def operators_in(name: str) -> tuple[int, ...]:
    """The source operators that a layer's name holds. That of the layer which the others were fused into is first."""
    return tuple(dict.fromkeys(int(found["index"]) for found in reversed(list(_OPERATOR.finditer(name)))))


def is_delegated(name: str) -> bool:
    """Whether the LiteRT delegate gave this name."""
    found = _OPERATOR.search(name)
    return found is not None and not found["subgraph"]
