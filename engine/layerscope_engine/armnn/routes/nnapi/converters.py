"""The driver's own handlers: its extra conditions, and the layers that it puts around an operation's."""

import math
from collections.abc import Sequence

import numpy as np

from layerscope_engine import layers
from layerscope_engine.base.errors import ShapeError
from layerscope_engine.formats.nnapi import operations, recurrent, weighted
from layerscope_engine.formats.nnapi.lowering import shared
from layerscope_engine.formats.nnapi.records import FLOAT16, SYMM8, Lifetime
from layerscope_engine.formats.positional.operators import BINARY, COMPARISONS, as_rows, multiply_rows
from layerscope_engine.layers import NCHW
from layerscope_engine.layers.shapes import join_image, split_image
from layerscope_engine.support.routes import Refused
from layerscope_engine.tensors import F32, Shape, TensorInfo

from . import rules
from .driver import Driver, Question, own


def _as_shared(op: Driver) -> str | Sequence[str]:
    return shared[op.operator.type](op)


@own(*BINARY, *COMPARISONS, "LOGICAL_AND", "LOGICAL_OR", "PRELU")
def broadcast(op: Driver) -> str | Sequence[str]:
    """The operand of lower rank is reshaped, but the backends are asked about it as it was."""
    if op.operator.type in COMPARISONS and not op.declared().is_static and not op.policy.is_hal:
        raise Refused(op.about_output(rules.UNKNOWN_OUTPUT, what="shape"))  # It connects the inputs twice, and throws.
    given = op.info(0), op.info(1)
    short, rank = int(given[1].rank < given[0].rank), max(info.rank for info in given)
    if given[short].rank == rank:
        return _as_shared(op)
    op.given[short] = op.reshape(op.value(short), (1,) * (rank - given[short].rank) + given[short].shape)
    at = len(op.builder.nodes)
    made = _as_shared(op)
    node = op.builder.nodes[at]
    asked = node.layer.replace(**dict(zip(node.layer.source_names, given, strict=True)))
    op.questions[node] = Question(asked, "with its inputs' ranks not yet levelled")
    return made


@own("DEQUANTIZE")
def dequantize(op: Driver) -> str | Sequence[str]:
    if axis := op.info(0).quantization_dim:
        raise op.refusal(rules.CHANNEL_DIM, axis=axis)
    return _as_shared(op)


def _need_image(op: Driver) -> None:
    if op.info(0).rank != 4:
        raise Refused(op.about_input(rules.RANK, 0, rank=op.info(0).rank))


def _need_float32(op: Driver) -> None:
    if op.operand(0).type == FLOAT16:
        raise op.refusal(rules.HALF_PARAMETER)


@own("L2_NORMALIZATION", "LOCAL_RESPONSE_NORMALIZATION")
def normalisation(op: Driver) -> str:
    _need_image(op)
    if op.takes("radius"):
        _need_float32(op)
    return operations.normalised(op, op.value(0))


@own("DEPTH_TO_SPACE", "SPACE_TO_DEPTH")
def depth_blocks(op: Driver) -> str:
    _need_image(op)
    if op.options["block_size"] < 2:
        raise op.refusal(rules.BLOCK_SIZE, size=op.options["block_size"])
    return operations.depth_blocks(op)


@own("RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR")
def resize(op: Driver) -> str:
    """A side times a FLOAT16 scale is floored as a Float32: 10 × 0.2 gives 1. A declared output then misfits."""
    if op.operand(1).type == "FLOAT16":
        wanted, (_, sides, _) = operations.resized_sides(op), split_image(op.shape(0, 4), op.layout)
        scales = op.options["height_scale"], op.options["width_scale"]
        made = tuple(math.floor(float(np.float16(side)) * scale) for side, scale in zip(sides, scales, strict=True))
        if made != wanted and op.declared().is_static:
            op.found.append(rules.HALF_SCALE_MISFITS(made=made, wanted=wanted))
        elif made != wanted:
            op.found.append(rules.HALF_SCALE(made=made, wanted=wanted))
            op.options = {**op.options, "height": made[0], "width": made[1]}
    return operations.resize(op)


@own("SQUEEZE")
def squeeze(op: Driver) -> str:
    """An axis that counts from the end is never matched, so it stays."""
    if not op.has(1):
        raise op.refusal(rules.SQUEEZE_AXES, cause="The axes are omitted.")
    axes = op.ints(1)
    shape = tuple([size for axis, size in enumerate(op.shape(0)) if size != 1 or axis not in axes])
    if not shape:
        raise op.refusal(rules.SQUEEZE_AXES, cause="It removes them all.")
    return operations.reshaped_to(op, shape)


@own("TRANSPOSE")
def transpose(op: Driver) -> str:
    """That an input of the model will be omitted is not known when the driver is asked."""
    if op.operand(1).lifetime is Lifetime.SUBGRAPH_INPUT:
        op.known(1)
    if op.has(1) and sorted(op.ints(1)) != list(range(op.info(0).rank)):
        raise ShapeError(f"The permutation must hold each axis from 0 to {op.info(0).rank - 1} once, not {op.ints(1)}.")
    return operations.transpose_or_reverse(op)


@own("STRIDED_SLICE")
def strided_slice(op: Driver) -> str:
    for axis, (begin, end, stride) in enumerate(zip(op.ints(1), op.ints(2), op.ints(3), strict=False)):
        if op.options["shrink_axis_mask"] >> axis & 1 and (abs(begin - end) > 1 or stride < 0):
            raise op.refusal(rules.SHRINK, axis=axis, begin=begin, end=end, stride=stride)
    return operations.strided_slice(op)


@own("GATHER")
def gather(op: Driver) -> str:
    if len(op.declared().dimensions) != (rank := op.info(0).rank + op.info(2).rank - 1):
        raise ShapeError(f"The output must have {rank} dimensions, not {len(op.declared().dimensions)}.")
    return operations.gather(op)


_DETOURS = {(4, 2): ((0, 1, 3, 2), (0, 1, 3, 2)), (3, 1): ((1, 2, 0), (2, 0, 1))}
"""By rank and axis: the order in which the driver joins, and the one that leads back."""


def _transposed(op: Driver, value: str, order: Shape) -> str:
    given = op.builder.tensors[value]
    if given.rank != len(order):
        raise ShapeError("The inputs must all have the same number of dimensions.")
    output = given.replace(shape=[given.shape[axis] for axis in order], constant=False)
    return op.add(layers.Transpose, value, shape=output.shape, output=output, dim_mappings=order)


@own("CONCATENATION")
def concatenation(op: Driver) -> str:
    """The driver joins at least 3 dimensions, and never along the last but one of 3 or 4."""
    values, axis = operations.joined(op)
    added = max(3 - op.info(0).rank, 0)
    if added:
        values, axis = [op.reshape(v, (1,) * added + op.builder.tensors[v].shape) for v in values], axis + added
    there, back = _DETOURS.get((op.info(0).rank + added, axis), ((), ()))
    if there:
        values, axis = [_transposed(op, value, there) for value in values], there.index(axis)
    parts = tuple(op.builder.tensors[value] for value in values)
    shape = layers.Concat(inputs=parts, descriptor=layers.OriginsDescriptor(concat_axis=axis)).output.shape
    made = op.add(layers.Concat, values, shape=shape, concat_axis=axis)
    if back:
        made = _transposed(op, made, back)
        if not added and not op.declared().is_static:
            op.found.append(op.about_output(rules.LEFT_TRANSPOSED))
    return op.reshape(made, op.builder.tensors[made].shape[added:]) if added else made


@own("CONV_2D", "DEPTHWISE_CONV_2D")
def convolution(op: Driver) -> str:
    plain = op.operator.kind == "CONV_2D"
    if plain and op.layout is NCHW and (op.operand(1).values is None or op.operand(1).lifetime is Lifetime.POINTER):
        raise Refused(op.about_input(rules.NCHW_FILTER, 1))
    inputs = op.operator.inputs
    folded = [p for p in (1, 2) if op.graph.dequantised_constant(inputs[p]) and not op.is_refused(inputs[p])]
    if op.policy.is_hal or not folded:
        return weighted.convolution(op)
    for position in folded:  # The support library counts on Optimize() to make constants of these, and does not ask.
        op.retype(position, op.info(position).replace(constant=True))
    made = weighted.convolution(op)
    node = op.newest(layers.Convolution2d if plain else layers.DepthwiseConvolution2d)
    op.questions[node] = Question(node.layer, decides=not op.declared().is_static)
    return made


def _one_filter(op: Driver, position: int, index: int) -> str:
    """The part of the weights or the bias that one output channel uses."""
    value, info = op.value(position), op.info(position)
    part = info.replace(
        shape=(1, *info.shape[1:]), **({"scales": info.scales[index : index + 1]} if info.scales else {})
    )
    return op.builder.constant(f"{value}[{index}]", part, op.builder.constants[value].read()[index : index + 1])


@own("GROUPED_CONV_2D")
def grouped_convolution(op: Driver) -> str:
    """A Splitter, a Convolution2d for each filter (not for each group), and a Concat."""
    filters, biases = len(op.known(1)), op.known(2)
    groups, fields = weighted.group_count(op), weighted.window_fields(op, weighted.take_filter(op))
    if biases.shape != (filters,) or op.info(1).quantization_dim:
        raise ShapeError(f"Each of the {filters} filters needs one bias, and one scale if it has its own.")
    batch, sides, channels = split_image(op.shape(0), op.layout)
    view = op.info(0).replace(shape=join_image(batch, sides, channels // groups, op.layout), constant=False)
    parts = op.add_all(layers.Splitter, {"input": op.value(0)}, outputs=[view] * groups)
    batch, sides, _ = split_image(
        layers.Convolution2d(input=view, weights=op.info(1), **fields).output.shape, op.layout
    )
    channel, whole = (join_image(batch, sides, count, op.layout) for count in (1, filters))
    results = []
    for index in range(filters):
        sources = parts[index * groups // filters], _one_filter(op, 1, index), _one_filter(op, 2, index)
        results.append(op.add(layers.Convolution2d, *sources, shape=channel, **fields))
    if filters > 1 and not op.declared().is_static:
        op.found.append(op.about_output(rules.GROUPS_OF_UNKNOWN_SHAPE))
    return op.activated(op.add(layers.Concat, results, shape=whole, concat_axis=1 if op.layout is NCHW else 3))


@own("TRANSPOSE_CONV_2D")
def transposed_convolution(op: Driver) -> str:
    kernel, _ = op.known(1).shape[1:3], op.known(2)
    if not op.takes("padding"):
        return weighted.transposed_convolution(op, None, stated=False)
    output, strides = weighted.transposed_output(op), weighted.strides_of(op)
    sides = split_image(output, op.layout)[1]
    if weighted.is_same(op) and any((n - 1) % s >= k for n, s, k in zip(sides, strides, kernel, strict=False)):
        raise op.refusal(rules.NEGATIVE_PADDING, output=sides, filter=kernel, strides=strides)
    return weighted.transposed_convolution(op, output, stated=op.operand(3).values is not None)


def _from_symmetric_constant(op: Driver, position: int) -> bool:
    stored = op.graph.dequantised_constant(op.operator.inputs[position])
    return stored is not None and stored.type == SYMM8


@own("FULLY_CONNECTED")
def fully_connected(op: Driver) -> str:
    weighted.settle_bias(op)
    given, (units, features) = op.info(0), op.shape(1, 2)
    flatten = given.rank > 2
    if op.policy.is_hal and _from_symmetric_constant(op, 1):
        op.found.append(op.about_input(rules.WEIGHTS_LEFT_UNMADE, 1))
    rows = as_rows(given.shape, given.size, features) if flatten else given.shape
    made = multiply_rows(op, (rows[0], units), flatten=flatten)
    if flatten:
        node = op.newest(layers.Reshape)
        op.questions[node] = Question(node.layer, decides=False)
    return made


def _dequantises(name: str) -> bool:
    """Whether the driver looks behind this tensor of a float LSTM for a DEQUANTIZE."""
    return name.endswith("_weights") and ("norm" not in name or name.startswith("input"))


def _held_tensors(op: Driver) -> dict[str, int]:
    """An LSTM's tensors as the driver takes them. It passes over optional weights that are not constant."""
    held = {}
    for name, position in recurrent.given_tensors(op).items():
        stored = op.graph.dequantised_constant(op.operator.inputs[position])
        if name.endswith(("_weights", "_bias")) and op.operand(position).values is None:
            if stored and stored.values is not None and stored.type == SYMM8 and _dequantises(name):
                op.put_constant(
                    position, TensorInfo(stored.dimensions), (stored.values * stored.scale).astype(F32.storage)
                )
                op.found.append(rules.DEQUANTISED_WRONGLY())
            elif op.parameters[position].optional:
                op.found.append(op.about_input(rules.IGNORED, position))
                continue
            else:
                op.known(position)
        held[name] = position
    return held


@own("LSTM", "QUANTIZED_16BIT_LSTM")
def lstm(op: Driver) -> Sequence[str]:
    held = _held_tensors(op)
    _need_float32(op)
    return recurrent.add_lstm(op, held, recurrent.declared_results(op))


@own("UNIDIRECTIONAL_SEQUENCE_LSTM")
def sequence_lstm(op: Driver) -> Sequence[str]:
    made = recurrent.add_lstm(op, _held_tensors(op), recurrent.declared_results(op))
    node = op.newest(layers.UnidirectionalSequenceLstm)
    tensors, first = node.layer.tensors, op.shape(0, 3)[0]
    states = {name: tensors[name] for name in ("output_state_out", "cell_state_out")}
    asked = node.layer.replace(**{name: t.replace(shape=(first, *t.shape[1:])) for name, t in states.items()})
    op.questions[node] = Question(asked, "with the input's first dimension taken for the batch")
    if len(made) > 1:
        op.found.append(rules.STATES_LEFT_UNMADE())
    return made


@own("QUANTIZED_LSTM")
def quantised_lstm(op: Driver) -> Sequence[str]:
    o, held, results = op.options, _held_tensors(op), recurrent.declared_results(op)
    op.found += [rules.CLIP_NOT_READ(name, value=o[name]) for name in ("cell_clip", "proj_clip") if o[name]]
    op.options = {**o, "cell_clip": 0, "proj_clip": 0}
    made = recurrent.add_lstm(op, held, results)
    if all(info.is_static for info in results.values()):
        node = op.newest(layers.QLstm)
        asked = node.layer.replace(cell_state_out=node.layer.results[-1])
        op.questions[node] = Question(asked, "with the output in the place of the new cell state (a fault of its own)")
    return made
