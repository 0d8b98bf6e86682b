"""The layers that Arm NN's ONNX parser makes of each operator that it knows."""

import math
import re
from collections.abc import Callable
from typing import Any

import numpy as np
from onnx import NodeProto, helper

from layerscope_engine import layers
from layerscope_engine.formats.onnx.operators.windows import window_of
from layerscope_engine.formats.onnx.weights import stored
from layerscope_engine.formats.positional.operators import as_rows
from layerscope_engine.graph.ops.spatial import Window
from layerscope_engine.layers.shapes import axis_index
from layerscope_engine.tensors import Shape, TensorInfo

from ..backends_alone import narrow
from . import rules
from .state import ParserState

_ACTIVATIONS = {"Relu": "ReLu", "Sigmoid": "Sigmoid", "Tanh": "TanH", "LeakyRelu": "LeakyReLu"}
_LARGEST = float(np.finfo(np.float32).max)
_LEADING_NUMBER = re.compile(r"\s*[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf)", re.IGNORECASE | re.ASCII)

READERS: dict[str, Callable[[ParserState], None]] = {}


def _reads(*kinds: str) -> Callable[[Callable[[ParserState], None]], None]:
    return lambda reader: READERS.update(dict.fromkeys(kinds, reader))


def _attributes(node: NodeProto) -> dict[str, Any]:
    values = {given.name: helper.get_attribute_value(given) for given in node.attribute}
    return {name: v.decode(errors="replace") if isinstance(v, bytes) else v for name, v in values.items()}


def _inputs(parser: ParserState, *counts: int, floats: bool = True) -> list[str]:
    """The operator's inputs, once their number and their types have passed."""
    names = list(parser.node.input)
    if len(parser.node.output) != 1:
        raise parser.refusal(rules.OPERAND_COUNT, "output", wanted=1, count=len(parser.node.output))
    if counts and (len(names) not in counts or not all(names)):
        raise parser.refusal(rules.OPERAND_COUNT, "input(s)", wanted=set(counts), count=f"{len(names)}")
    parser.check_types(names if floats else ())
    return names


def _warn_if_given(parser: ParserState, name: str, usual: int) -> None:
    value = _attributes(parser.node).get(name, usual)
    if np.any(np.not_equal(value, usual)):
        parser.note(rules.IGNORED, name, value=value)


def _own_constant(parser: ParserState, name: str, role: str, shape: Shape | None = None) -> str:
    """A constant that the parser connects twice if it has a layer already."""
    value = parser.constant(name, role, shape)
    if parser.known[name].has_layer:
        raise parser.refusal(rules.CONSTANT_TWICE, name)
    return value


@_reads(*_ACTIVATIONS)
def activation(parser: ParserState) -> None:
    """The descriptor's parameters stay at 0."""
    (x,) = _inputs(parser, 1)
    if parser.node.op_type == "LeakyRelu" and (alpha := _attributes(parser.node).get("alpha", 0.01)):
        parser.note(rules.IGNORED, "alpha", value=alpha)
    if parser.node.op_type == "Tanh":
        parser.note(rules.FLAT_TANH)
    parser.finish(layers.Activation, parser.operand(x), function=_ACTIVATIONS[parser.node.op_type])


@_reads("Clip")
def clip(parser: ParserState) -> None:
    (x, *names), given = _inputs(parser), _attributes(parser.node)
    low, high = given.get("min", -_LARGEST), given.get("max", _LARGEST)
    if names or not given:
        numbers = [_LEADING_NUMBER.match(name) for name in names]
        if len(names) != 2 or any(name and not found for name, found in zip(names, numbers, strict=True)):
            raise parser.refusal(rules.CLIP_BOUNDS, bounds=f"the inputs {', '.join(names)}" if names else "no bounds")
        low, high = (float(found[0]) if found else bound for found, bound in zip(numbers, (low, high), strict=True))
        if any(names):
            parser.note(rules.CLIP_NAMES, low=low, high=high)
    low, high = np.clip([low, high], -_LARGEST, _LARGEST).tolist()
    parser.finish(layers.Activation, parser.operand(x), function="BoundedReLu", a=high, b=low)


def _addend(parser: ParserState, name: str, rank: int) -> str:
    known, shape = parser.known[name], parser.info(name).shape
    if not shape and rank > 1:
        raise parser.refusal(rules.SCALAR_ADDEND, name)
    if max(len(shape), 1) < rank:
        if name in parser.broadcast:
            raise parser.refusal(rules.BROADCAST_TWICE, name)
        parser.broadcast.add(name)
        raised = (1,) * (rank - len(shape)) + shape
        return (
            parser.constant(name, "addend", raised)
            if known.stored
            else parser.builder.reshape(parser.operand(name), raised)
        )
    if known.stored:
        _own_constant(parser, name, "addend")
        known.has_layer = True
    return parser.operand(name)


@_reads("Add")
def add(parser: ParserState) -> None:
    fused, _ = parser.products
    if parser.index in fused:
        product = parser.nodes[fused[parser.index]]
        return _fully_connected(parser, product, next(name for name in parser.node.input if name not in product.output))
    names = _inputs(parser, 2)
    rank = max(parser.info(name).rank for name in names)
    _warn_if_given(parser, "axis", rank - parser.info(names[1]).rank)
    return parser.finish(layers.ElementwiseBinary, *[_addend(parser, name, rank) for name in names], operation="Add")


def _factors(parser: ParserState, product: NodeProto) -> tuple[str, str]:
    """The input and the weights."""
    parser.check_types(product.input)
    left, right = product.input
    if not (parser.known[left].stored or parser.known[right].stored):
        raise parser.refusal(rules.NOT_CONSTANT, right, role="second factor")
    return (right, left) if parser.known[left].stored else (left, right)


@_reads("MatMul")
def matmul(parser: ParserState) -> None:
    _, absorbed = parser.products
    _factors(parser, parser.node)
    if parser.index not in absorbed:
        _fully_connected(parser, parser.node, None)


def _fully_connected(parser: ParserState, product: NodeProto, bias: str | None) -> None:
    if bias and product.output[0] in parser.refused:
        addends = parser.known[product.output[0]].value, parser.constant(bias, "bias")
        return parser.finish(layers.ElementwiseBinary, *addends, operation="Add")
    x, weights = _factors(parser, product)
    if weights == product.input[0]:
        parser.note(rules.SWAPPED, weights)
    (features, units, *_), rows = parser.info(weights).shape, parser.operand(x)
    if bias and (parser.info(bias).shape or (1,)) != (*[1] * (parser.info(bias).rank - 1), units):
        raise parser.refusal(rules.BIAS, shape=parser.info(bias).shape)
    if parser.info(x).rank > 2:
        rows = parser.builder.add(
            layers.Reshape, rows, target_shape=as_rows(parser.info(x).shape, parser.info(x).size, features)
        )
    sources = rows, _own_constant(parser, weights, "weights"), bias and _own_constant(parser, bias, "bias", (units,))
    shape = parser.fixed_shape(parser.node.output[0]) or ()
    if len(shape) <= 2:
        return parser.finish(layers.FullyConnected, *sources)
    flat = TensorInfo(as_rows(shape, math.prod(shape), units))
    return parser.finish(
        layers.Reshape, parser.builder.add(layers.FullyConnected, *sources, output=flat), target_shape=shape
    )


@_reads("Gemm")
def gemm(parser: ParserState) -> None:
    (x, weights, *bias), given = _inputs(parser, 2, 3, floats=False), _attributes(parser.node)

    def scaled(name: str, role: str, factor: float, shape: Shape | None = None) -> str:
        value = parser.constant(name, role, shape) if parser.known[name].stored else parser.operand(name)
        return value if factor == 1 else parser.builder.add(layers.Activation, value, function="Linear", a=factor)

    *rows, columns = (parser.info(bias[0]).shape if bias else ()) or (1,)
    if rows and (math.prod(rows) > 1 or not parser.known[bias[0]].stored):
        raise parser.refusal(rules.BIAS, shape=parser.info(bias[0]).shape)
    parser.finish(
        layers.FullyConnected,
        parser.builder.transpose(parser.operand(x), (1, 0) if given.get("transA") else (0, 1)),
        scaled(weights, "weights", given.get("alpha", 1)),
        scaled(bias[0], "bias", given.get("beta", 1), (columns,)) if bias else None,
        transpose_weight_matrix=bool(given.get("transB")),
        constant_weights=True,
    )
    if rows:
        parser.known[bias[0]].flattened = True


def _image(parser: ParserState, name: str) -> Shape:
    if parser.info(name).rank != 4:
        raise parser.refusal(rules.TWO_SIDES, shape=parser.info(name).shape)
    return parser.info(name).shape


def _window(parser: ParserState, image: Shape, kernel: Shape, *more: str) -> Window:
    given = _attributes(parser.node)
    names = ("strides", "pads" if given.get("pads") else "auto_pad", *more)
    return window_of(image[2:], kernel, **{name: given[name] for name in names if name in given})


@_reads("Conv")
def convolution(parser: ParserState) -> None:
    x, weights, *bias = _inputs(parser, 2, 3)
    image, groups = _image(parser, x), _attributes(parser.node).get("group", 1)
    filters = parser.constant(weights, "weights") if groups > 1 else _own_constant(parser, weights, "weights")
    if groups > 1 and groups != image[1]:
        raise parser.refusal(rules.GROUPS, groups=groups, channels=image[1])
    window = _window(parser, image, parser.info(weights).shape[2:], "dilations")
    if groups <= 1:
        offsets = _own_constant(parser, bias[0], "bias") if bias else None
        return parser.finish(layers.Convolution2d, parser.operand(x), filters, offsets, **window.fields(dilated=True))
    if bias:
        raise parser.refusal(rules.DEPTHWISE_BIAS, bias[0])
    _warn_if_given(parser, "dilations", 1)
    filters = parser.builder.add(layers.Permute, filters, dim_mappings=(3, 0, 1, 2))
    return parser.finish(layers.DepthwiseConvolution2d, parser.operand(x), filters, **window.fields())


@_reads("MaxPool", "AveragePool", "GlobalAveragePool")
def pool(parser: ParserState) -> None:
    (x,), given = _inputs(parser, 1), _attributes(parser.node)
    image = _image(parser, x)
    height, width = kernel = given.get("kernel_shape", image[2:])
    _warn_if_given(parser, "dilations", 1)
    parser.finish(
        layers.Pooling2d, parser.operand(x), pool_type="Max" if parser.node.op_type == "MaxPool" else "Average",
        pool_height=height, pool_width=width,
        padding_method="IgnoreValue" if given.get("count_include_pad") else "Exclude",
        **(_window(parser, image, kernel).fields() if "kernel_shape" in given else {"data_layout": "NCHW"}),
    )  # fmt: skip
    (made,), declared = parser.builder.nodes[-1].layer.infer_shapes(), parser.fixed_shape(parser.node.output[0])
    if given.get("ceil_mode") and declared not in (None, made):
        raise parser.refusal(rules.CEILING, declared=declared, shape=made)


@_reads("BatchNormalization")
def batch_norm(parser: ParserState) -> None:
    x, *names = _inputs(parser, 5)
    gain, shift, mean, variance = (parser.constant(name, "statistics") for name in names)
    if parser.info(x).rank == 5 and parser.info(x).shape[4] > 1:
        parser.note(rules.DEEP_NORM, shape=parser.info(x).shape)
    epsilon = _attributes(parser.node).get("epsilon", 1e-5)
    parser.finish(layers.BatchNormalization, parser.operand(x), mean, variance, shift, gain, eps=epsilon)


@_reads("Constant")
def constant(parser: ParserState) -> None:
    (given,), name = parser.node.attribute, parser.node.output[0]
    held = stored(given.t, parser.document.folder) if given.HasField("t") else None
    if held is None or held.type not in ("FLOAT", "INT64"):
        raise parser.refusal(rules.CONSTANT_FORM, kind=held.type if held else given.name)
    parser.check_stored(name, held)
    parser.made(parser.builder.constant(name, narrow(held.info), held.weights), held.type, held)


@_reads("Concat")
def concat(parser: ParserState) -> None:
    names = _inputs(parser, floats=False)
    axis = axis_index(_attributes(parser.node)["axis"], parser.info(names[0]).rank)
    parser.finish(
        layers.Concat, [parser.operand(name) for name in names], type=parser.known[names[0]].type, concat_axis=axis
    )


@_reads("Gather")
def gather(parser: ParserState) -> None:
    x, indices = _inputs(parser, 2, floats=False)
    held = parser.known[indices].stored
    if held and parser.known[indices].has_layer and held.weights.read().min() < 0:
        parser.note(rules.NEGATIVE_INDEX, indices)
    axis = _attributes(parser.node).get("axis", 0)
    parser.finish(layers.Gather, parser.operand(x), parser.operand(indices), type=parser.known[x].type, axis=axis)


@_reads("Shape")
def shape_of(parser: ParserState) -> None:
    (x,) = _inputs(parser, 1, floats=False)
    parser.finish(layers.Shape, parser.operand(x), type="INT64")


def _reshaped(parser: ParserState, x: str, shape: Shape) -> None:
    value = parser.builder.add(layers.Reshape, parser.operand(x), named=parser.node.output[0], target_shape=shape)
    parser.made(value, parser.known[x].type)


@_reads("Flatten")
def flatten(parser: ParserState) -> None:
    (x,) = _inputs(parser, 1)
    shape, axis = parser.info(x).shape, _attributes(parser.node).get("axis", 1)
    if not -len(shape) <= axis < len(shape):
        raise parser.refusal(rules.AXIS, wanted="an axis that its input has", axes=axis)
    _reshaped(parser, x, (math.prod(shape[:axis]), math.prod(shape[axis:])))


@_reads("Unsqueeze")
def unsqueeze(parser: ParserState) -> None:
    """Of an input, the parser sees only the axes that are stored as a list of numbers."""
    x, *given = _inputs(parser, 1, 2, floats=False)
    axes, shape = _attributes(parser.node).get("axes", []), list(parser.info(x).shape)
    if given:
        if (held := parser.known[given[0]].stored) is None:
            raise parser.refusal(rules.NOT_CONSTANT, given[0], role="axes")
        axes = [] if held.is_raw else held.weights.read().ravel().tolist()
        if not all(isinstance(axis, int) for axis in axes):
            raise parser.refusal(rules.MISFIT, cause="Its axes are not integers.")
    if not all(0 <= axis < len(shape) + len(axes) for axis in axes):
        raise parser.refusal(rules.AXIS, wanted="axes that count from the start", axes=list(axes))
    for axis in sorted(axes):
        shape.insert(axis, 1)
    if not shape:
        raise parser.refusal(rules.RAW_AXES, given[0])
    _reshaped(parser, x, tuple(shape))


@_reads("Reshape")
def reshape(parser: ParserState) -> None:
    (x, target), name = _inputs(parser, 2, floats=False), parser.node.output[0]
    parser.check_types([x])
    parser.check_types([target], "INT64")
    shape, info, count = parser.fixed_shape(name), parser.info(x), parser.info(target).size
    if not parser.known[target].stored or target in parser.later:
        if parser.info(target).rank > 1 or count > 2:
            raise parser.refusal(rules.RESHAPE_COMPUTED, shape=parser.meant.infos[name].shape)
        if name not in parser.declared and not parser.known[x].stored:
            shape = (info.size,) if count == 1 else (info.shape[0], info.size // info.shape[0])
    if shape is None:
        raise parser.refusal(rules.RESHAPE_UNDECLARED, name)
    if held := parser.known[x].stored:
        return parser.made(
            parser.builder.constant(name, info.replace(shape=shape), held.weights), "FLOAT", held, has_layer=False
        )
    return _reshaped(parser, x, shape)
