"""The layers that Arm NN's ONNX parser makes of each operator that it knows."""

import math
import re
from collections import Counter
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from onnx import NodeProto, helper

from layerscope_engine import layers
from layerscope_engine.formats.onnx.document import Document
from layerscope_engine.formats.onnx.operators.windows import window_of
from layerscope_engine.formats.onnx.weights import stored
from layerscope_engine.formats.positional.operators import as_rows
from layerscope_engine.graph.ops.spatial import Window
from layerscope_engine.layers.shapes import axis_index
from layerscope_engine.tensors import Shape, TensorInfo

from ..backends_alone import narrow
from . import rules

if TYPE_CHECKING:
    from .parser import Parser

_ACTIVATIONS = {"Relu": "ReLu", "Sigmoid": "Sigmoid", "Tanh": "TanH", "LeakyRelu": "LeakyReLu"}
_LARGEST = float(np.finfo(np.float32).max)
_LEADING_NUMBER = re.compile(r"\s*[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf)", re.IGNORECASE | re.ASCII)

READERS: dict[str, Callable[["Parser"], None]] = {}


def _reads(*kinds: str) -> Callable[[Callable[["Parser"], None]], None]:
    return lambda reader: READERS.update(dict.fromkeys(kinds, reader))


def _attributes(node: NodeProto) -> dict[str, Any]:
    values = {given.name: helper.get_attribute_value(given) for given in node.attribute}
    return {name: v.decode(errors="replace") if isinstance(v, bytes) else v for name, v in values.items()}


def _inputs(p: "Parser", *counts: int, floats: bool = True) -> list[str]:
    """The operator's inputs, once their number and their types have passed."""
    names = list(p.node.input)
    if len(p.node.output) != 1:
        raise p.refusal(rules.OPERAND_COUNT, "output", wanted=1, count=len(p.node.output))
    if counts and (len(names) not in counts or not all(names)):
        raise p.refusal(rules.OPERAND_COUNT, "input(s)", wanted=set(counts), count=f"{len(names)}")
    p.check_types(names if floats else ())
    return names


def _warn_if_given(p: "Parser", name: str, usual: int) -> None:
    value = _attributes(p.node).get(name, usual)
    if np.any(np.not_equal(value, usual)):
        p.note(rules.IGNORED, name, value=value)


def _own_constant(p: "Parser", name: str, role: str, shape: Shape | None = None) -> str:
    """A constant that the parser connects twice if it has a layer already."""
    value = p.constant(name, role, shape)
    if p.known[name].has_layer:
        raise p.refusal(rules.CONSTANT_TWICE, name)
    return value


@_reads(*_ACTIVATIONS)
def activation(p: "Parser") -> None:
    """The descriptor's parameters stay at 0."""
    (x,) = _inputs(p, 1)
    if p.node.op_type == "LeakyRelu" and (alpha := _attributes(p.node).get("alpha", 0.01)):
        p.note(rules.IGNORED, "alpha", value=alpha)
    if p.node.op_type == "Tanh":
        p.note(rules.FLAT_TANH)
    p.finish(layers.Activation, p.operand(x), function=_ACTIVATIONS[p.node.op_type])


@_reads("Clip")
def clip(p: "Parser") -> None:
    (x, *names), given = _inputs(p), _attributes(p.node)
    low, high = given.get("min", -_LARGEST), given.get("max", _LARGEST)
    if names or not given:
        numbers = [_LEADING_NUMBER.match(name) for name in names]
        if len(names) != 2 or any(name and not found for name, found in zip(names, numbers, strict=True)):
            raise p.refusal(rules.CLIP_BOUNDS, bounds=f"the inputs {', '.join(names)}" if names else "no bounds")
        low, high = (float(found[0]) if found else bound for found, bound in zip(numbers, (low, high), strict=True))
        if any(names):
            p.note(rules.CLIP_NAMES, low=low, high=high)
    low, high = np.clip([low, high], -_LARGEST, _LARGEST).tolist()
    p.finish(layers.Activation, p.operand(x), function="BoundedReLu", a=high, b=low)


def _addend(p: "Parser", name: str, rank: int) -> str:
    known, shape = p.known[name], p.info(name).shape
    if not shape and rank > 1:
        raise p.refusal(rules.SCALAR_ADDEND, name)
    if max(len(shape), 1) < rank:
        if name in p.broadcast:
            raise p.refusal(rules.BROADCAST_TWICE, name)
        p.broadcast.add(name)
        raised = (1,) * (rank - len(shape)) + shape
        return p.constant(name, "addend", raised) if known.stored else p.builder.reshape(p.operand(name), raised)
    if known.stored:
        _own_constant(p, name, "addend")
        known.has_layer = True
    return p.operand(name)


def fused_products(document: Document) -> tuple[dict[int, int], set[int]]:
    """For each Add of an initialiser and a MatMul, that MatMul; and the MatMuls with no other later reader."""
    graph, products, fused = document.proto.graph, dict[str, int](), dict[int, int]()
    readers = Counter(value.name for value in graph.output)
    for index, node in enumerate(graph.node):
        readers.update(name for name in node.input if name in products)
        if node.op_type == "MatMul":
            products.update(dict.fromkeys(node.output, index))
        if node.op_type == "Add" and any(name in document.initialisers for name in node.input):
            fused.update((index, products[name]) for name in node.input if name in products)
    counts = Counter(fused.values())
    return fused, {index for name, index in products.items() if readers[name] == counts[index]}


@_reads("Add")
def add(p: "Parser") -> None:
    fused, _ = p.products
    if p.index in fused:
        product = p.nodes[fused[p.index]]
        return _fully_connected(p, product, next(name for name in p.node.input if name not in product.output))
    names = _inputs(p, 2)
    rank = max(p.info(name).rank for name in names)
    _warn_if_given(p, "axis", rank - p.info(names[1]).rank)
    return p.finish(layers.ElementwiseBinary, *[_addend(p, name, rank) for name in names], operation="Add")


def _factors(p: "Parser", product: NodeProto) -> tuple[str, str]:
    """The input and the weights."""
    p.check_types(product.input)
    left, right = product.input
    if not (p.known[left].stored or p.known[right].stored):
        raise p.refusal(rules.NOT_CONSTANT, right, role="second factor")
    return (right, left) if p.known[left].stored else (left, right)


@_reads("MatMul")
def matmul(p: "Parser") -> None:
    _, absorbed = p.products
    _factors(p, p.node)
    if p.index not in absorbed:
        _fully_connected(p, p.node, None)


def _fully_connected(p: "Parser", product: NodeProto, bias: str | None) -> None:
    if bias and product.output[0] in p.refused:
        addends = p.known[product.output[0]].value, p.constant(bias, "bias")
        return p.finish(layers.ElementwiseBinary, *addends, operation="Add")
    x, weights = _factors(p, product)
    if weights == product.input[0]:
        p.note(rules.SWAPPED, weights)
    (features, units, *_), rows = p.info(weights).shape, p.operand(x)
    if bias and (p.info(bias).shape or (1,)) != (*[1] * (p.info(bias).rank - 1), units):
        raise p.refusal(rules.BIAS, shape=p.info(bias).shape)
    if p.info(x).rank > 2:
        rows = p.builder.add(layers.Reshape, rows, target_shape=as_rows(p.info(x).shape, p.info(x).size, features))
    sources = rows, _own_constant(p, weights, "weights"), bias and _own_constant(p, bias, "bias", (units,))
    shape = p.fixed_shape(p.node.output[0]) or ()
    if len(shape) <= 2:
        return p.finish(layers.FullyConnected, *sources)
    flat = TensorInfo(as_rows(shape, math.prod(shape), units))
    return p.finish(layers.Reshape, p.builder.add(layers.FullyConnected, *sources, output=flat), target_shape=shape)


@_reads("Gemm")
def gemm(p: "Parser") -> None:
    (x, weights, *bias), given = _inputs(p, 2, 3, floats=False), _attributes(p.node)

    def scaled(name: str, role: str, factor: float, shape: Shape | None = None) -> str:
        value = p.constant(name, role, shape) if p.known[name].stored else p.operand(name)
        return value if factor == 1 else p.builder.add(layers.Activation, value, function="Linear", a=factor)

    *rows, columns = (p.info(bias[0]).shape if bias else ()) or (1,)
    if rows and (math.prod(rows) > 1 or not p.known[bias[0]].stored):
        raise p.refusal(rules.BIAS, shape=p.info(bias[0]).shape)
    p.finish(
        layers.FullyConnected,
        p.builder.transpose(p.operand(x), (1, 0) if given.get("transA") else (0, 1)),
        scaled(weights, "weights", given.get("alpha", 1)),
        scaled(bias[0], "bias", given.get("beta", 1), (columns,)) if bias else None,
        transpose_weight_matrix=bool(given.get("transB")),
        constant_weights=True,
    )
    if rows:
        p.known[bias[0]].flattened = True


def _image(p: "Parser", name: str) -> Shape:
    if p.info(name).rank != 4:
        raise p.refusal(rules.TWO_SIDES, shape=p.info(name).shape)
    return p.info(name).shape


def _window(p: "Parser", image: Shape, kernel: Shape, *more: str) -> Window:
    given = _attributes(p.node)
    names = ("strides", "pads" if given.get("pads") else "auto_pad", *more)
    return window_of(image[2:], kernel, **{name: given[name] for name in names if name in given})


@_reads("Conv")
def convolution(p: "Parser") -> None:
    x, weights, *bias = _inputs(p, 2, 3)
    image, groups = _image(p, x), _attributes(p.node).get("group", 1)
    filters = p.constant(weights, "weights") if groups > 1 else _own_constant(p, weights, "weights")
    if groups > 1 and groups != image[1]:
        raise p.refusal(rules.GROUPS, groups=groups, channels=image[1])
    window = _window(p, image, p.info(weights).shape[2:], "dilations")
    if groups <= 1:
        offsets = _own_constant(p, bias[0], "bias") if bias else None
        return p.finish(layers.Convolution2d, p.operand(x), filters, offsets, **window.fields(dilated=True))
    if bias:
        raise p.refusal(rules.DEPTHWISE_BIAS, bias[0])
    _warn_if_given(p, "dilations", 1)
    filters = p.builder.add(layers.Permute, filters, dim_mappings=(3, 0, 1, 2))
    return p.finish(layers.DepthwiseConvolution2d, p.operand(x), filters, **window.fields())


@_reads("MaxPool", "AveragePool", "GlobalAveragePool")
def pool(p: "Parser") -> None:
    (x,), given = _inputs(p, 1), _attributes(p.node)
    image = _image(p, x)
    height, width = kernel = given.get("kernel_shape", image[2:])
    _warn_if_given(p, "dilations", 1)
    p.finish(
        layers.Pooling2d, p.operand(x), pool_type="Max" if p.node.op_type == "MaxPool" else "Average",
        pool_height=height, pool_width=width,
        padding_method="IgnoreValue" if given.get("count_include_pad") else "Exclude",
        **(_window(p, image, kernel).fields() if "kernel_shape" in given else {"data_layout": "NCHW"}),
    )  # fmt: skip
    (made,), declared = p.builder.nodes[-1].layer.infer_shapes(), p.fixed_shape(p.node.output[0])
    if given.get("ceil_mode") and declared not in (None, made):
        raise p.refusal(rules.CEILING, declared=declared, shape=made)


@_reads("BatchNormalization")
def batch_norm(p: "Parser") -> None:
    x, *names = _inputs(p, 5)
    gain, shift, mean, variance = (p.constant(name, "statistics") for name in names)
    if p.info(x).rank == 5 and p.info(x).shape[4] > 1:
        p.note(rules.DEEP_NORM, shape=p.info(x).shape)
    epsilon = _attributes(p.node).get("epsilon", 1e-5)
    p.finish(layers.BatchNormalization, p.operand(x), mean, variance, shift, gain, eps=epsilon)


@_reads("Constant")
def constant(p: "Parser") -> None:
    (given,), name = p.node.attribute, p.node.output[0]
    held = stored(given.t, p.document.folder) if given.HasField("t") else None
    if held is None or held.type not in ("FLOAT", "INT64"):
        raise p.refusal(rules.CONSTANT_FORM, kind=held.type if held else given.name)
    p.check_stored(name, held)
    p.made(p.builder.constant(name, narrow(held.info), held.weights), held.type, held)


@_reads("Concat")
def concat(p: "Parser") -> None:
    names = _inputs(p, floats=False)
    axis = axis_index(_attributes(p.node)["axis"], p.info(names[0]).rank)
    p.finish(layers.Concat, [p.operand(name) for name in names], type=p.known[names[0]].type, concat_axis=axis)


@_reads("Gather")
def gather(p: "Parser") -> None:
    x, indices = _inputs(p, 2, floats=False)
    held = p.known[indices].stored
    if held and p.known[indices].has_layer and held.weights.read().min() < 0:
        p.note(rules.NEGATIVE_INDEX, indices)
    axis = _attributes(p.node).get("axis", 0)
    p.finish(layers.Gather, p.operand(x), p.operand(indices), type=p.known[x].type, axis=axis)


@_reads("Shape")
def shape_of(p: "Parser") -> None:
    (x,) = _inputs(p, 1, floats=False)
    p.finish(layers.Shape, p.operand(x), type="INT64")


def _reshaped(p: "Parser", x: str, shape: Shape) -> None:
    value = p.builder.add(layers.Reshape, p.operand(x), named=p.node.output[0], target_shape=shape)
    p.made(value, p.known[x].type)


@_reads("Flatten")
def flatten(p: "Parser") -> None:
    (x,) = _inputs(p, 1)
    shape, axis = p.info(x).shape, _attributes(p.node).get("axis", 1)
    if not -len(shape) <= axis < len(shape):
        raise p.refusal(rules.AXIS, wanted="an axis that its input has", axes=axis)
    _reshaped(p, x, (math.prod(shape[:axis]), math.prod(shape[axis:])))


@_reads("Unsqueeze")
def unsqueeze(p: "Parser") -> None:
    """Of an input, the parser sees only the axes that are stored as a list of numbers."""
    x, *given = _inputs(p, 1, 2, floats=False)
    axes, shape = _attributes(p.node).get("axes", []), list(p.info(x).shape)
    if given:
        if (held := p.known[given[0]].stored) is None:
            raise p.refusal(rules.NOT_CONSTANT, given[0], role="axes")
        axes = [] if held.is_raw else held.weights.read().ravel().tolist()
    if not all(0 <= axis < len(shape) + len(axes) for axis in axes):
        raise p.refusal(rules.AXIS, wanted="axes that count from the start", axes=list(axes))
    for axis in sorted(axes):
        shape.insert(axis, 1)
    if not shape:
        raise p.refusal(rules.RAW_AXES, given[0])
    _reshaped(p, x, tuple(shape))


@_reads("Reshape")
def reshape(p: "Parser") -> None:
    (x, target), name = _inputs(p, 2, floats=False), p.node.output[0]
    p.check_types([x])
    p.check_types([target], "INT64")
    shape, info, count = p.fixed_shape(name), p.info(x), p.info(target).size
    if not p.known[target].stored or target in p.later:
        if p.info(target).rank > 1 or count > 2:
            raise p.refusal(rules.RESHAPE_COMPUTED, shape=p.meant.infos[name].shape)
        if name not in p.declared and not p.known[x].stored:
            shape = (info.size,) if count == 1 else (info.shape[0], info.size // info.shape[0])
    if shape is None:
        raise p.refusal(rules.RESHAPE_UNDECLARED, name)
    if held := p.known[x].stored:
        return p.made(p.builder.constant(name, info.replace(shape=shape), held.weights), "FLOAT", held, has_layer=False)
    return _reshaped(p, x, shape)
