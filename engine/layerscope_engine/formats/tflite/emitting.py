"""Layers as the operators of a .tflite file: the way back from lowering."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
from flatbuffers import flexbuffers

from layerscope_engine import layers
from layerscope_engine.base.errors import LayerscopeError
from layerscope_engine.graph import Node, Operation
from layerscope_engine.layers import Layer
from layerscope_engine.layers.elementwise import OLDER_BINARY
from layerscope_engine.layers.recurrent import GATES
from layerscope_engine.layers.shapes import axis_index, channels_last, same_padding
from layerscope_engine.tensors import QSYMM8, QSYMM16, S32, S64, TensorInfo

from ..positional.lowering import ACTIVATIONS
from ..positional.operators import BINARY, COMPARISONS, LSTM_INPUTS, POOLS, REDUCTIONS, UNARY
from . import schema
from .building import GraphBuilder
from .lowering import DATA_TYPES
from .movement import MASKS
from .records import Buffer, File
from .versions import version_of

Inputs = list[int | None]
Call = tuple[str, Inputs, dict[str, Any]]
"""An operator's kind, inputs and options."""
Emitter = Callable[[GraphBuilder, Any, Inputs], Call]
E = TypeVar("E", bound=Emitter)

_EMITTERS: dict[type[Layer], Emitter] = {}
_TYPES = {dtype: name for name, dtype in DATA_TYPES.items()} | {QSYMM8: "INT8"}
_PLAIN: dict[type[Layer], str] = {
    layers.Cast: "CAST", layers.ConvertFp16ToFp32: "CAST", layers.ConvertFp32ToFp16: "CAST",
    layers.Dequantize: "DEQUANTIZE", layers.Quantize: "QUANTIZE", layers.Prelu: "PRELU", layers.GatherNd: "GATHER_ND",
    layers.ReverseV2: "REVERSE_V2", layers.Rank: "RANK",
}  # fmt: skip
_STAND_INS = {
    f"tflite.{kind.lower()}": kind
    for kind in (
        "ATAN2", "BITWISE_XOR", "BROADCAST_TO", "COS", "CUMSUM", "FILL", "FLOOR_DIV", "FLOOR_MOD", "GELU", "RANGE",
        "RIGHT_SHIFT", "ROUND", "SELECT", "SELECT_V2", "SIGN", "ZEROS_LIKE",
    )
}  # fmt: skip
"""The operators whose StandIns have just their inputs and options."""
_KINDS = {
    operation: kind
    for table in (UNARY, BINARY, COMPARISONS, {"LOGICAL_AND": "LogicalAnd", "LOGICAL_OR": "LogicalOr"})
    for kind, operation in table.items()
}


class NoOperator(LayerscopeError):
    """TfLite has no operator for a layer as it is."""

    def __init__(self, what: str) -> None:
        super().__init__(f"TfLite has no operator for {what}.")


def _emits(*kinds: type[Layer]) -> Callable[[E], E]:
    def add(emitter: E) -> E:
        _EMITTERS.update(dict.fromkeys(kinds, emitter))
        return emitter

    return add


def _need(holds: object, layer: Layer, what: str) -> None:
    if not holds:
        raise NoOperator(f"{layer.kind} with {what}")


def _key_of(table: Mapping[str, str], value: str) -> str:
    return next(key for key, entry in table.items() if entry == value)


def _ints(g: GraphBuilder, values: Any) -> int:
    return g.constant(np.array(values, np.int64).astype(np.int32))


def declare(g: GraphBuilder, name: str, info: TensorInfo, buffer: Buffer | None = None) -> int:
    """Adds a tensor like `info`."""
    if info.dtype not in _TYPES or not info.is_static:
        raise NoOperator(f"a tensor of {info}")
    scale = info.scales or (info.scale if info.is_scaled else None)
    axis = info.quantization_dim or 0
    return g.tensor(name, info.shape, _TYPES[info.dtype], scale, info.offset, axis=axis, buffer=buffer)


def emit_layer(g: GraphBuilder, layer: Layer, inputs: Sequence[int], outputs: Sequence[int]) -> None:
    """Adds the operator between declared tensors."""
    if type(layer) not in _EMITTERS:
        raise NoOperator(layer.kind)
    _need(channels_last(getattr(layer.descriptor, "data_layout", layers.NHWC)), layer, "its channels first")
    try:
        kind, given, options = _EMITTERS[type(layer)](g, layer, [*inputs])
    except (LookupError, ArithmeticError):
        raise NoOperator(f"{layer.kind} whose tensors and descriptor do not fit each other") from None
    g.operator(kind, given, outputs[-1:] if "LSTM" in kind else outputs, **options)


def has_operator(operation: Operation | None) -> bool:
    """Says whether a StandIn with this operation is one of TfLite's operators."""
    return operation is not None and operation.name in _STAND_INS


def emit_node(g: GraphBuilder, node: Node, inputs: Sequence[int], outputs: Sequence[int]) -> None:
    """Adds a node's operator between declared tensors, with the version that its types and options need."""
    if node.operation and has_operator(node.operation):
        g.operator(_STAND_INS[node.operation.name], inputs, outputs, **node.operation.options)
    else:
        emit_layer(g, node.layer, inputs, outputs)
    g.operators[-1] = replace(g.operators[-1], version=version_of(g.operators[-1], g.tensors))


def check_operator(layer: Layer) -> None:
    """Raises NoOperator unless a layer can be emitted."""
    g = GraphBuilder()
    inputs, outputs = ([declare(g, "", info) for info in side] for side in (layer.sources, layer.results))
    emit_layer(g, layer, inputs, outputs)


def file_of(layer: Layer, values: Callable[[TensorInfo], bytes]) -> File:
    """A file of one layer, whose tensors are named after its slots. `values` fills each constant."""
    g, sources, indices = GraphBuilder(), layer.source_names, {}
    for name, info in layer.tensors.items():
        is_fixed = name in sources and (info.constant or layer.slots[name.partition("[")[0]].role == "member")
        indices[name] = declare(g, name, info, Buffer.of(values(info)) if is_fixed else None)
        g.inputs += [indices[name]] * (name in sources and not is_fixed)
    emit_layer(g, layer, [indices[name] for name in sources], [i for name, i in indices.items() if name not in sources])
    return g.finish(*g.operators[-1].outputs)


@_emits(*_PLAIN)
def _plain(g: GraphBuilder, layer: Layer, x: Inputs) -> Call:
    return _PLAIN[type(layer)], x, {}


@_emits(layers.ElementwiseUnary, layers.ElementwiseBinary, layers.Comparison, layers.LogicalBinary, *OLDER_BINARY)
def _elementwise(g: GraphBuilder, layer: Any, x: Inputs) -> Call:
    return _KINDS[OLDER_BINARY.get(type(layer)) or layer.descriptor.operation], x, {}


@_emits(layers.Activation)
def _activation(g: GraphBuilder, layer: layers.Activation, x: Inputs) -> Call:
    d = layer.descriptor
    if d.function == "LeakyReLu":
        return "LEAKY_RELU", x, {"alpha": d.a}
    for kind, fields in ACTIVATIONS.items():
        if fields["function"] == d.function and (len(fields) == 1 or layers.ActivationDescriptor(**fields) == d):
            return kind, x, {}
    raise NoOperator(f"{d.function} with a = {d.a:g} and b = {d.b:g}")


@_emits(layers.Floor)
def _floor(g: GraphBuilder, layer: layers.Floor, x: Inputs) -> Call:
    """Arm NN's parser lacks FLOOR, but reads this as a division and a Floor."""
    return "FLOOR_DIV", [*x, g.constant(np.ones(1, layer.input.dtype.storage))], {}


@_emits(layers.Shape)
def _shape(g: GraphBuilder, layer: layers.Shape, x: Inputs) -> Call:
    _need(layer.output.dtype in (S32, S64), layer, "an output that is no plain integer")
    return "SHAPE", x, {"out_type": _TYPES[layer.output.dtype]}


@_emits(layers.Fill)
def _fill(g: GraphBuilder, layer: layers.Fill, x: Inputs) -> Call:
    return "FILL", [*x, g.constant(np.array(layer.descriptor.value).astype(layer.output.dtype.storage))], {}


@_emits(layers.Reshape)
def _reshape(g: GraphBuilder, layer: layers.Reshape, x: Inputs) -> Call:
    return "RESHAPE", [*x, _ints(g, layer.output.shape)], {"new_shape": layer.output.shape}


@_emits(layers.Transpose)
def _transpose(g: GraphBuilder, layer: layers.Transpose, x: Inputs) -> Call:
    return "TRANSPOSE", [*x, _ints(g, layer.descriptor.dim_mappings)], {}


@_emits(layers.Tile)
def _tile(g: GraphBuilder, layer: layers.Tile, x: Inputs) -> Call:
    return "TILE", [*x, _ints(g, layer.descriptor.multiples)], {}


@_emits(layers.Slice)
def _slice(g: GraphBuilder, layer: layers.Slice, x: Inputs) -> Call:
    return "SLICE", [*x, _ints(g, layer.descriptor.begin), _ints(g, layer.descriptor.size)], {}


@_emits(layers.StridedSlice)
def _strided_slice(g: GraphBuilder, layer: layers.StridedSlice, x: Inputs) -> Call:
    d = layer.descriptor
    bounds = [_ints(g, values) for values in (d.begin, d.end, d.stride)]
    return "STRIDED_SLICE", [*x, *bounds], {name: getattr(d, name) for name in MASKS}


@_emits(layers.Gather)
def _gather(g: GraphBuilder, layer: layers.Gather, x: Inputs) -> Call:
    return "GATHER", x, {"axis": axis_index(layer.descriptor.axis, layer.input0.rank)}


@_emits(layers.Concat)
def _concat(g: GraphBuilder, layer: layers.Concat, x: Inputs) -> Call:
    return "CONCATENATION", x, {"axis": layer.descriptor.concat_axis}


@_emits(layers.Stack)
def _stack(g: GraphBuilder, layer: layers.Stack, x: Inputs) -> Call:
    return "PACK", x, {"axis": layer.descriptor.axis, "values_count": len(x)}


@_emits(layers.Splitter)
def _splitter(g: GraphBuilder, layer: layers.Splitter, x: Inputs) -> Call:
    views, whole = layer.descriptor.view_sizes, layer.input.shape
    axis = next((axis for axis, size in enumerate(whole) if views[0][axis] != size), 0)
    sizes, options = [view[axis] for view in views], {"num_splits": len(views)}
    if len(set(sizes)) == 1:
        return "SPLIT", [_ints(g, axis), *x], options
    return "SPLIT_V", [*x, _ints(g, sizes), _ints(g, axis)], options


@_emits(layers.Pad)
def _pad(g: GraphBuilder, layer: layers.Pad, x: Inputs) -> Call:
    d, info = layer.descriptor, layer.input
    x = [*x, _ints(g, d.pad_list)]
    if d.padding_mode != "Constant":
        return "MIRROR_PAD", x, {"mode": d.padding_mode.upper()}
    if d.pad_value == info.offset:
        return "PAD", x, {}
    value = Buffer.of(np.array(d.pad_value).astype(info.dtype.storage).tobytes())
    return "PADV2", [*x, declare(g, "", info.replace(shape=(1,)), value)], {}


@_emits(layers.Mean, layers.Reduce)
def _reduce(g: GraphBuilder, layer: layers.Mean | layers.Reduce, x: Inputs) -> Call:
    kind = "MEAN"
    if isinstance(layer, layers.Reduce) and layer.descriptor.reduce_operation != "Mean":
        kind = _key_of(REDUCTIONS, layer.descriptor.reduce_operation)
    axes = layer.descriptor.axis or range(layer.input.rank)
    return kind, [*x, _ints(g, axes)], {"keep_dims": layer.output.rank == layer.input.rank}


@_emits(layers.ArgMinMax)
def _arg_min_max(g: GraphBuilder, layer: layers.ArgMinMax, x: Inputs) -> Call:
    d = layer.descriptor
    _need(layer.output.dtype in (S32, S64), layer, "an output that is no plain integer")
    return f"ARG_{d.function.upper()}", [*x, _ints(g, [d.axis])], {"output_type": _TYPES[layer.output.dtype]}


@_emits(layers.Softmax, layers.LogSoftmax)
def _softmax(g: GraphBuilder, layer: layers.Softmax | layers.LogSoftmax, x: Inputs) -> Call:
    d = layer.descriptor
    _need(d.axis in (-1, layer.input.rank - 1), layer, "another axis than the last")
    if isinstance(layer, layers.Softmax):
        return "SOFTMAX", x, {"beta": d.beta}
    _need(d.beta == 1, layer, "a beta other than 1")
    return "LOG_SOFTMAX", x, {}


@_emits(layers.L2Normalization)
def _l2_normalization(g: GraphBuilder, layer: layers.L2Normalization, x: Inputs) -> Call:
    return "L2_NORMALIZATION", x, {}


@_emits(layers.Normalization)
def _normalization(g: GraphBuilder, layer: layers.Normalization, x: Inputs) -> Call:
    d = layer.descriptor
    _need((d.norm_channel_type, d.norm_method_type) == ("Across", "LocalBrightness"), layer, "this method")
    options = {"radius": d.norm_size // 2, "bias": d.k, "alpha": d.alpha, "beta": d.beta}
    return "LOCAL_RESPONSE_NORMALIZATION", x, options


@_emits(layers.Resize)
def _resize(g: GraphBuilder, layer: layers.Resize, x: Inputs) -> Call:
    d = layer.descriptor
    kind = "RESIZE_BILINEAR" if d.method == "Bilinear" else "RESIZE_NEAREST_NEIGHBOR"
    options = {"align_corners": d.align_corners, "half_pixel_centers": d.half_pixel_centers}
    return kind, [*x, _ints(g, [d.target_height, d.target_width])], options


@_emits(layers.SpaceToDepth, layers.DepthToSpace)
def _depth(g: GraphBuilder, layer: layers.SpaceToDepth | layers.DepthToSpace, x: Inputs) -> Call:
    kind = "SPACE_TO_DEPTH" if isinstance(layer, layers.SpaceToDepth) else "DEPTH_TO_SPACE"
    return kind, x, {"block_size": layer.descriptor.block_size}


@_emits(layers.SpaceToBatchNd, layers.BatchToSpaceNd)
def _batch(g: GraphBuilder, layer: layers.SpaceToBatchNd | layers.BatchToSpaceNd, x: Inputs) -> Call:
    x = [*x, _ints(g, layer.descriptor.block_shape)]
    if isinstance(layer, layers.SpaceToBatchNd):
        return "SPACE_TO_BATCH_ND", [*x, _ints(g, layer.descriptor.pad_list)], {}
    return "BATCH_TO_SPACE_ND", [*x, _ints(g, layer.descriptor.crops)], {}


def _window(layer: Any, image: TensorInfo, kernel: Sequence[int], dilations: Sequence[int] = (1, 1)) -> dict[str, Any]:
    """The options for a window that slides over `image`."""
    d = layer.descriptor
    same = [same_padding(*axis) for axis in zip(image.shape[1:], kernel, d.strides, dilations, strict=False)]
    _need(not np.any(d.pads) or list(d.pads) == same, layer, "a padding that is neither SAME nor VALID")
    strides = dict(zip(("stride_w", "stride_h", "stride_d"), reversed(d.strides), strict=False))
    return {"padding": "SAME" if np.any(d.pads) else "VALID", **strides}


@_emits(layers.Pooling2d)
def _pooling(g: GraphBuilder, layer: layers.Pooling2d, x: Inputs) -> Call:
    d = layer.descriptor
    _need(d.output_shape_rounding == "Floor", layer, "its size rounded up")
    _need(d.padding_method == "Exclude" or d.pool_type == "Max" or not np.any(d.pads), layer, "padding that counts")
    options = {"filter_height": d.pool_height, "filter_width": d.pool_width}
    return _key_of(POOLS, d.pool_type), x, options | _window(layer, layer.input, d.kernel)


def _zero_biases(g: GraphBuilder, layer: layers.Convolution2d) -> int:
    """LiteRT's CONV_2D cannot do without biases."""
    source, weights = layer.input, layer.weights
    if not source.dtype.is_quantised:
        return g.constant(np.zeros(weights.shape[0], source.dtype.storage))
    scales = [source.scale * scale for scale in weights.scales or [weights.scale]]
    return g.constant(np.zeros(weights.shape[0], np.int64 if source.dtype is QSYMM16 else np.int32), scales)


@_emits(layers.Convolution2d, layers.DepthwiseConvolution2d, layers.Convolution3d)
def _convolution(g: GraphBuilder, layer: Any, x: Inputs) -> Call:
    dilations, weights = layer.descriptor.dilations, layer.weights.shape
    options = {f"dilation_{axis}_factor": n for axis, n in zip("whd", reversed(dilations), strict=False)}
    if isinstance(layer, layers.Convolution3d):
        return "CONV_3D", x, options | _window(layer, layer.input, weights[:3], dilations)
    options |= _window(layer, layer.input, weights[1:3], dilations)
    if isinstance(layer, layers.Convolution2d):
        return "CONV_2D", x if layer.biases else [*x, _zero_biases(g, layer)], options
    return "DEPTHWISE_CONV_2D", x, options | {"depth_multiplier": weights[3] // layer.input.shape[3]}


@_emits(layers.TransposeConvolution2d)
def _transpose_convolution(g: GraphBuilder, layer: layers.TransposeConvolution2d, x: Inputs) -> Call:
    given = [_ints(g, layer.output.shape), x[1], x[0], *x[2:]]
    return "TRANSPOSE_CONV", given, _window(layer, layer.output, layer.weights.shape[1:3])


@_emits(layers.FullyConnected)
def _fully_connected(g: GraphBuilder, layer: layers.FullyConnected, x: Inputs) -> Call:
    _need(layer.descriptor.transpose_weight_matrix, layer, "weights laid out as [features, units]")
    return "FULLY_CONNECTED", [*x, None][:3], {"keep_num_dims": layer.output.rank != 2}


@_emits(layers.BatchMatMul)
def _batch_matmul(g: GraphBuilder, layer: layers.BatchMatMul, x: Inputs) -> Call:
    d = layer.descriptor
    _need(not any(map(channels_last, (d.data_layout_x, d.data_layout_y))), layer, "its channels last")
    _need(not d.adjoint_x and not d.adjoint_y, layer, "an adjugate")
    return "BATCH_MATMUL", x, {"adj_x": d.transpose_x, "adj_y": d.transpose_y}


@_emits(layers.DetectionPostProcess)
def _detection(g: GraphBuilder, layer: layers.DetectionPostProcess, x: Inputs) -> Call:
    fields = layer.descriptor.to_dict()
    options = {f"{name[-1]}_scale" if name.startswith("scale_") else name: value for name, value in fields.items()}
    return "TFLite_Detection_PostProcess", x, {"custom_options": bytes(flexbuffers.Dumps(options))}


@_emits(layers.UnidirectionalSequenceLstm)
def _lstm(g: GraphBuilder, layer: layers.UnidirectionalSequenceLstm, x: Inputs) -> Call:
    d, given = layer.descriptor, dict(zip(layer.source_names, x, strict=True))
    options: dict[str, Any] = {
        "fused_activation_function": schema.enumeration("ActivationFunctionType").name(d.activation_func),
        "cell_clip": d.clipping_thres_cell,
        "proj_clip": d.clipping_thres_proj,
        "time_major": d.time_major,
    }
    if layer.input.dtype.is_quantised:
        gates = [g.tensor("", (0,), "FLOAT32", getattr(d, f"{gate}_intermediate_scale")) for gate in GATES]
        hidden = g.tensor("", (0,), "INT8", d.hidden_state_scale, d.hidden_state_zero_point)
        options["intermediates"] = (*gates, hidden)
    return "UNIDIRECTIONAL_SEQUENCE_LSTM", [given.get(name) for name in LSTM_INPUTS], options
