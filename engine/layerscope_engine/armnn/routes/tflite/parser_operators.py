"""Handlers for the operators that Arm NN's parser reads in a way of its own."""

from collections.abc import Sequence

from layerscope_engine import layers
from layerscope_engine.base.errors import LayerscopeError, ShapeError
from layerscope_engine.formats.positional import operators
from layerscope_engine.formats.tflite import arithmetic, movement, recurrent, values_of
from layerscope_engine.layers.recurrent import GATES
from layerscope_engine.tensors import Shape

from . import rules
from .parser import SMALLEST_ALLOCATION, Parser, is_dynamic, own

Made = str | Sequence[str]

_LARGEST_CACHED_ALLOCATION = 1032
"""glibc hands a freed block of up to this size straight back, so the zeros in it survive."""


@own("FULLY_CONNECTED")
def fully_connected(op: Parser) -> Made:
    """It reads neither keep_num_dims nor weights_format: the shape is the file's, or two dimensions if that is open."""
    (units, features), given, shape = op.shape(1, 2), op.info(0), op.result().shape
    if is_dynamic(op.graph.tensors[op.target()]):
        rows = operators.as_rows(given.shape, given.size, features) if given.rank > 2 else given.shape
        shape = (rows[0], units)
    names = (f"Reshape_for:{op.label}", f"ExpandDims:0:{op.index}")
    return operators.multiply_rows(op, shape, flatten=given.rank > 2, names=names)


@own("TRANSPOSE_CONV")
def transpose_convolution(op: Parser) -> Made:
    weights, biases = op.member(1, 2, "weights"), op.member(3, 2, "bias") if op.has(3) else None
    return arithmetic.transpose_convolution(op, (weights, biases))


@own("PRELU")
def prelu(op: Parser) -> Made:
    """Each gets a Constant layer of its own, which keeps the file's type."""
    if not op.tensor(1).buffer:
        return operators.prelu(op)
    op.member(1, 0, "alpha")
    return op.add(layers.Prelu, op.value(0), op.new_constant(op.source(1)))


def _guessed_target(op: Parser) -> Sequence[int]:
    """For a computed target, the parser takes the file's output shape, or flattens."""
    (count,), given, declared = op.tensor(1).shape, op.info(0), op.result().shape
    if count == len(declared):
        return declared
    if count > 2:
        raise op.refusal(rules.RESHAPE_TARGET, cause="It is computed when the model runs.")
    return [(), (given.size,), (given.shape[0], -1)][count]


def _reshape_target(op: Parser) -> Sequence[int]:
    if op.options["new_shape"]:
        return tuple(op.options["new_shape"])
    if not op.has(1):
        raise op.refusal(rules.RESHAPE_TARGET, cause="Neither an option nor a second input gives it.")
    tensor = op.tensor(1)
    if tensor.is_variable or len(tensor.shape) != 1 or tensor.type != "INT32":
        raise op.refusal(rules.RESHAPE_TARGET, cause="It is not a plain vector of int32.")
    return op.ints(1) if tensor.buffer else _guessed_target(op)


def _retyped(op: Parser, shape: Shape) -> str:
    """A Reshape that keeps its input's type, and is not checked against its size."""
    if not shape:
        raise op.refusal(rules.NO_SCALARS)
    output = op.info(0).replace(shape=shape, constant=False)
    return op.add(layers.Reshape, op.value(0), shape=shape, output=output, target_shape=shape)


@own("RESHAPE")
def reshape(op: Parser) -> Made:
    output, size = op.graph.tensors[op.target()], op.info(0).size
    shape = operators.stretched(_reshape_target(op), size)
    if op.has(1) and shape != output.shape:
        signature = output.shape_signature
        if not signature or signature.count(-1) > 1 or 0 in signature or operators.stretched(signature, size) != shape:
            raise op.refusal(rules.RESHAPE_DIFFERS, target=shape, declared=signature or output.shape)
    return _retyped(op, shape)


@own("SQUEEZE")
def squeeze(op: Parser) -> Made:
    """Among several axes, it passes over a -1 and refuses other negative ones."""
    shape, axes = op.shape(0), list(op.options["squeeze_dims"])
    if len(shape) > 4:
        raise op.refusal(rules.RANK, what="The input of SQUEEZE", limit=4, rank=len(shape))
    if len(axes) > 1:
        if min(axes) < -1:
            raise op.refusal(rules.NEGATIVE_AXIS, axes=axes)
        axes = [axis for axis in axes if axis != -1]
    return _retyped(op, operators.squeezed(shape, axes))


@own("PACK")
def pack(op: Parser) -> Made:
    if (axis := op.options["axis"]) < 0:
        raise op.refusal(rules.PACK_AXIS, axis=axis, positive=axis + op.result().rank)
    return movement.pack(op)


@own("TRANSPOSE")
def transpose(op: Parser) -> Made:
    if min(axes := op.ints(1), default=0) < 0:
        raise op.refusal(rules.NEGATIVE_AXIS, axes=axes)
    return operators.transpose(op)


@own("UNPACK")
def unpack(op: Parser) -> Made:
    if (axis := op.options["axis"]) < 0:
        raise op.refusal(rules.NEGATIVE_AXIS, axes=[axis])
    if op.info(0).rank == 1:
        raise op.refusal(rules.NO_SCALARS)
    return movement.unpack(op)


@own("SPLIT_V")
def split_v(op: Parser) -> Made:
    """It cuts the shape that the file gives its input, not the one that it worked out."""
    return movement.split_v(op, op.describe(op.source(0)).shape)


@own("TILE", "REVERSE_V2")
def with_declared_output(op: Parser) -> Made:
    if op.operator.type == "TILE":
        return op.add(layers.Tile, op.value(0), shape=op.result().shape, multiples=op.ints(1))
    return op.add(layers.ReverseV2, op.value(0), op.value(1), shape=op.result().shape)


@own("GATHER")
def gather(op: Parser) -> Made:
    wanted = op.info(0).rank + op.info(1).rank - 1
    if op.result().rank != wanted:
        raise op.refusal(rules.GATHER_RANK, rank=op.result().rank, wanted=wanted)
    return movement.gather(op)


@own("SLICE")
def slice_box(op: Parser) -> Made:
    if op.tensor(2).buffer:
        return operators.slice_box(op)
    ones = [1] * op.info(0).rank
    if not is_dynamic(op.graph.tensors[op.target()]) and op.result().size != 1:
        raise op.refusal(rules.BOUNDS_NOT_CONSTANT, "size")
    op.note(rules.PARAMETER_GUESSED, "size", cause="computed when the model runs", used=ones)
    return operators.slice_box(op, ones)


def _pad_value(op: Parser) -> float:
    """A quantised value is made real, although the layer takes it as stored."""
    if not op.has(2) or not op.tensor(2).buffer:
        return op.info(0).offset if op.info(0).dtype.is_quantised else 0
    info = op.describe(op.source(2))
    if info.size != 1 or op.tensor(2).type not in ("FLOAT32", "INT8", "UINT8"):
        raise LayerscopeError("Its padding value must be one float32, int8 or uint8.")
    stored = float(values_of(op.tensor(2)).item())
    return (stored - info.offset) * info.scale if info.dtype.is_quantised else stored


@own("PAD", "PADV2")
def pad(op: Parser) -> Made:
    if op.tensor(1).buffer:
        pads = op.pairs(1)
    elif is_dynamic(op.graph.tensors[op.target()]) or op.result().shape == op.shape(0):
        pads = [(0, 0)] * op.info(0).rank
        op.note(rules.PARAMETER_GUESSED, "paddings", cause="computed when the model runs", used="no padding")
    else:
        raise op.refusal(rules.BOUNDS_NOT_CONSTANT, "paddings")
    return op.add(layers.Pad, op.value(0), pad_list=pads, pad_value=_pad_value(op))


@own("RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR")
def resize(op: Parser) -> Made:
    return movement.resize(op, ["align_corners"] if op.operator.type == "RESIZE_BILINEAR" else [])


@own("SPACE_TO_DEPTH", "DEPTH_TO_SPACE")
def space_and_depth(op: Parser) -> Made:
    if op.options["block_size"] < 2:
        raise ShapeError(f"Its block size must be at least 2, not {op.options['block_size']}.")
    return movement.space_and_depth(op)


@own("TFLite_Detection_PostProcess")
def detection_post_process(op: Parser) -> Made:
    if not op.tensor(2).buffer:
        raise op.refusal(rules.NO_VALUES, "anchors", cause="They are computed when the model runs.")
    made = arithmetic.detection_post_process(op, per_class=1)
    options = arithmetic.custom_options(op)
    if not 0 < options.get("nms_iou_threshold", 0) <= 1:
        raise LayerscopeError("Its nms_iou_threshold must be above 0 and at most 1.")
    if options.get("use_regular_nms") and "detections_per_class" not in options:
        op.note(rules.DETECTIONS_PER_CLASS)
    return made


def _lstm_members(op: Parser) -> dict[str, str]:
    """The parser finds layer normalisation by counting the inputs that are present, so it can miss it."""
    readable = max(recurrent.FIRST_NORM, len(op.every_value()))
    positions = {name: n for n, name in enumerate(operators.LSTM_INPUTS[:readable]) if n and op.has(n)}
    coupled = not positions.keys() >= {"input_to_input_weights", "recurrent_to_input_weights", "input_gate_bias"}
    unread = {"output_state_in", "cell_state_in"}
    if "projection_weights" not in positions:
        unread.add("projection_bias")
    if coupled:
        unread |= {name for name in positions if "to_input" in name or name.startswith(("input_gate", "input_layer"))}
    gates = GATES[coupled:]
    for group in ([f"cell_to_{g}_weights" for g in gates if g != "cell"], [f"{g}_layer_norm_weights" for g in gates]):
        if (missing := [name for name in group if name not in positions]) and missing != group:
            raise LayerscopeError(f"The parser does not find its {missing[0]}.")
    return {name: op.member(position, 0, name) for name, position in positions.items() if name not in unread}


@own("UNIDIRECTIONAL_SEQUENCE_LSTM")
def lstm(op: Parser) -> Made:
    """The layer has no name."""
    sources = _lstm_members(op)
    between = op.operator.intermediates
    for index in between[0 if "forget_layer_norm_weights" in sources else 4 : 5]:
        if op.describe(index).size and not op.graph.tensors[index].buffer:
            raise op.refusal(rules.NO_VALUES, "intermediate tensor of an LSTM", cause="It has a size, but no values.")
    made = recurrent.armnn_sequence(op, sources, "")
    _note_freed_memory(op)
    return made


def _note_freed_memory(op: Parser) -> None:
    """What malloc writes into a large freed block mostly passes for a float's zero. The smallest is used again."""
    given, zeros = op.info(0), "the zeros that an LSTM starts from"
    made_up = [op.info(state).nbytes for state in (recurrent.HIDDEN, recurrent.CELL) if not op.tensor(state).buffer]
    if given.dtype.is_float and op.info(2).dtype.is_quantised:
        op.note(rules.LSTM_FREED, what="the weights that it converts to float", cause="This LSTM's are quantised.")
    elif made_up and given.dtype.is_quantised:
        op.note(rules.LSTM_FREED, what=zeros, cause="In an integer state that shows.")
    elif harmed := [size for size in made_up if not SMALLEST_ALLOCATION < size <= _LARGEST_CACHED_ALLOCATION]:
        op.note(rules.LSTM_FREED, what=zeros, cause=f"In a state of {harmed[0]:,} bytes that shows.")
