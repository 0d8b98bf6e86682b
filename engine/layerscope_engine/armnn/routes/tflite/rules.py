"""What Arm NN's TfLite parser and LiteRT delegate refuse, abort on or get wrong."""

from dataclasses import replace
from typing import Any

from layerscope_engine.armnn import releases
from layerscope_engine.support import Effect, Rule, Tag
from layerscope_engine.support.rules import CRASHES, FAILS_AT_LOAD, REFUSES, WRONG_VALUES

_STATIC = "Export with static shapes, batch included, so that the converter folds the shape arithmetic."


def _parser(name: str, must: str, got: str, advice: str = "", effect: Effect = REFUSES, **fields: Any) -> Rule:
    return Rule(f"tflite.{name}", must, got, "TfLiteParser.cpp", effect, advice, **fields)


def _values(name: str, must: str, got: str, advice: str, source: str = "TfLiteParser.cpp", **fields: Any) -> Rule:
    return Rule(f"tflite.values.{name}", must, got, source, WRONG_VALUES, advice, **fields)


def _delegate(
    name: str,
    must: str,
    got: str,
    advice: str = "",
    source: str = "armnn_delegate.cpp",
    effect: Effect = REFUSES,
    **fields: Any,
) -> Rule:
    return Rule(f"tflite.delegate.{name}", must, got, source, effect, advice, **fields)


OPERATOR_ADVICE = {
    "DENSIFY": "Export without sparse weights.",
    "GELU": "Write it with TANH, MUL and ADD, or use HARD_SWISH or RELU.",
    "CONV_3D": "Use the delegate, or write it as 2D convolutions.",
    "BROADCAST_TO": "Let the next operator broadcast, or use TILE.",
    "RELU_N1_TO_1": "Write it as MINIMUM and MAXIMUM.",
    "RELU_0_TO_1": "Write it as MINIMUM and MAXIMUM.",
    "ADD_N": "Write it as a chain of ADDs.",
    "EMBEDDING_LOOKUP": "Write it as GATHER.",
    "Convolution2DTransposeBias": "Export it as TRANSPOSE_CONV.",
    **dict.fromkeys(["SELECT", "SELECT_V2"], "Write it with MINIMUM and MAXIMUM, or with MUL and ADD on a float mask."),
    **dict.fromkeys(["FILL", "RANGE", "RANK", "ZEROS_LIKE", "BROADCAST_ARGS"], _STATIC),
    **dict.fromkeys(["WHILE", "IF"], "Unroll loops and remove branches at export."),
    **dict.fromkeys(
        ["CALL_ONCE", "VAR_HANDLE", "READ_VARIABLE", "ASSIGN_VARIABLE"],
        "Export the state as inputs and outputs in place of variables.",
    ),
    **dict.fromkeys(["RFFT2D", "COMPLEX_ABS", "REAL", "IMAG"], "Compute the spectrogram outside the model."),
}
"""What to do at export about an operator that a route lacks."""
OTHER_OPERATOR_ADVICE = "Write it with other operators, or split the model there."

SUBGRAPHS = _parser(
    "subgraphs",
    "The parser reads only files with one subgraph.",
    "This one has {count}.",
    "Export one signature, with loops unrolled and state passed as inputs and outputs; or use the delegate.",
)
OPERATOR = _parser(
    "operator",
    "The parser must know every operator.",
    "It does not read {operator}.",
    "{advice}",
    endings=releases.OPERATORS,
)
DATA_TYPE = _parser(
    "data-type",
    "The parser reads only float32, float16, int8, uint8, int16, int32, int64 and bool tensors.",
    "A tensor is {type}.",
    "Export it in one of those types, or move that step out of the model.",
)
RANK = _parser(
    "rank",
    "{what} can have at most {limit} dimensions.",
    "One has {rank}.",
    "Merge neighbouring dimensions at export.",
)
NO_SCALARS = _parser(
    "scalar-result",
    "The parser cannot make a scalar with {operator}.",
    "Its output has no dimensions.",
    "Keep one dimension of size 1.",
)
NO_QUANTISATION = _parser(
    "int8-without-quantisation",
    "An int8 tensor needs a quantisation table, or the parser crashes.",
    "One has none.",
    "Give it a scale and a zero point.",
    CRASHES,
)
ZERO_POINTS = _parser(
    "zero-points", "A tensor with one scale can have only one zero point.", "One has {count} zero points."
)
NO_OPTIONS = _parser(
    "options-missing",
    "{operator} needs its options table, or the parser crashes.",
    "The file has none.",
    "Export the model again with a current converter.",
    CRASHES,
)
FUSED_ACTIVATION = _parser(
    "fused-activation",
    "A fused activation must be RELU, RELU6 or TANH.",
    "It is {activation}.",
    "Clamp with MINIMUM and MAXIMUM to a slightly different range, so that the converter does not fuse it.",
)
SAME_QUANTISATION = _parser(
    "quantisation-mismatch",
    "The parser needs the {subject} of {operator} to have the type, scale and offset of its first input.",
    "They are {other} and {first}.",
    "Give both one quantisation at export, with a QUANTIZE before or after.",
    summary="The parser needs the operator's tensors to have the type, scale and offset of its first input.",
    endings=releases.PARSER_QUANTISATION,
)
PARAMETER_NOT_CONSTANT = _parser(
    "parameter-not-constant",
    "The {subject} of {operator} must be a constant, or the parser crashes.",
    "It is computed when the model runs.",
    _STATIC,
    CRASHES,
)
BOUNDS_NOT_CONSTANT = _parser(
    "slice-not-constant",
    "The {subject} of {operator} must be a constant.",
    "It is computed when the model runs.",
    _STATIC,
)
WIDE_PARAMETER = _parser(
    "int64-parameter",
    "The {subject} of {operator} must be int32: the parser copies it into memory of that size.",
    "It holds {count} int64 values.",
    "Cast it to int32 at export.",
    CRASHES,
)
NO_VALUES = _parser(
    "no-values",
    "The {subject} must be a constant whose values are all in the file.",
    "{cause}",
    "Export with frozen, dense weights, and pass any state as inputs and outputs.",
)
WEIGHTS_OUTSIDE = _parser(
    "weights-outside",
    "The parser reads only weights that lie inside the flatbuffer.",
    "This file keeps them after it.",
    "Export without buffer offsets, which needs a model under 2 GB.",
)
WEIGHTS_TYPE = _parser(
    "weights-type",
    "With a float32 input, the {subject} of {operator} must be float32 or quantised to 8 bits.",
    "It is {dtype}.",
    "Put a DEQUANTIZE after it, or export it as float32.",
    summary="With a float32 input, the weights must be float32 or quantised to 8 bits.",
)
RESHAPE_TARGET = _parser(
    "reshape-target", "The parser must be able to work out the target of a RESHAPE.", "{cause}", _STATIC
)
RESHAPE_DIFFERS = _parser(
    "reshape-differs",
    "The target of a RESHAPE must be the shape that the file gives its output.",
    "The parser works out {target}, but the file says {declared}.",
    _STATIC,
)
NEGATIVE_AXIS = _parser(
    "negative-axis",
    "The parser needs the axes of {operator} counted from the front.",
    "They are {axes}.",
    "Give the axes as positive numbers at export.",
)
PACK_AXIS = _parser(
    "negative-pack-axis",
    "The axis of PACK must be counted from the front, or Arm NN aborts.",
    "It is {axis}.",
    "Stack along axis {positive} at export, which is the same one.",
    CRASHES,
)
GATHER_RANK = _parser(
    "gather-rank",
    "The parser needs GATHER's output to have the dimensions of its input and indices, less one. It takes a scalar "
    "index as one dimension, and knows no batch_dims.",
    "The output has {rank}, not {wanted}.",
    "Gather with a vector of indices and reshape the result, or slice.",
)
OPEN_DIMENSION = _parser(
    "unknown-dimension",
    "The parser does not work out the output shapes of {operator}, so only their batch may be left open.",
    "An output is {shape}.",
    "Export with static shapes and no scalars, or set the parser's option to infer shapes.",
)
NO_SHAPE = _parser(
    "open-shape",
    "The parser works out open shapes from the sizes that the file holds, which are 1 for an open input dimension.",
    "{cause}",
    "Give the input its real size with `shapes`, and export with that size.",
)
WINDOW_WRAPS = replace(
    NO_SHAPE,
    id="tflite.run.window-exceeds-placeholder",
    got="{cause} The size wraps around.",
    effect=FAILS_AT_LOAD,
    tags=Tag.FIRST_RUN,
)
OUTPUT_SIZE = _parser(
    "run.output-size",
    "To run, each output must have the size that the file gives it, which is what the application allocates.",
    "The parser makes {made}, but the file says {declared}.",
    _STATIC,
    FAILS_AT_LOAD,
    tags=Tag.FIRST_RUN,
)
SHARED_NAME = _parser(
    "run.shared-name",
    "To run, each input and each output needs a name of its own: the parser gives the application their ids by name.",
    "{count} {ends} have this name.",
    "Give them different names at export, or use the delegate.",
    FAILS_AT_LOAD,
    tags=Tag.FIRST_RUN,
)
OUTPUT_TWICE = _parser(
    "output-twice",
    "A tensor can be listed only once among the outputs, since its index becomes the output's id.",
    "This one is listed {count} times.",
    "Return it once.",
)
DETECTION_OUTPUTS = _parser(
    "run.detection-outputs",
    "To run, a model with DetectionPostProcess must give out just its boxes, classes, scores and count, in that order: "
    "the parser takes the shapes of all outputs from that list, by position.",
    "Output {position} is {made}, and {taken}.",
    "List the model's outputs in that order, and no others.",
    FAILS_AT_LOAD,
    tags=Tag.FIRST_RUN,
)
MALFORMED = _parser("malformed", "The inputs and options of {operator} must fit each other.", "{cause}")

RESIZE_OPTION = _values(
    "resize-option",
    "The parser does not read {option} of {operator}, so it samples other pixels than LiteRT.",
    "The option is set.",
    "Use the delegate, or resize without it (tf.compat.v1.image.resize) and fine-tune.",
)
ACTIVATION_DROPPED = _values(
    "activation-dropped",
    "Arm NN does not read the fused activation of {operator}.",
    "It is {activation}.",
    "Export it as an operator of its own.",
)
FUSED_TANH = _values(
    "fused-tanh",
    "Arm NN applies a fused TANH, which LiteRT's kernels pass over.",
    "{operator} has one.",
    "Export it as an operator of its own.",
)
PAD_VALUE = _values(
    "pad-value",
    "The parser keeps the padding value of PADV2 only where it is an unquantised constant.",
    "It pads with {used} as stored, not with {wanted}.",
    "Use PAD, pad in float, or concatenate a constant border.",
)
PARAMETER_GUESSED = _values(
    "parameter-guessed",
    "The parser cannot read the {subject} of {operator}, which is {cause}.",
    "It takes {used} in its place.",
    "Export it as an int32 constant.",
)
DIMENSIONS_LOST = _values(
    "dimensions-lost",
    "Where its output has an open dimension, the parser ignores keep_num_dims of FULLY_CONNECTED, and what follows "
    "gets another shape.",
    "It makes {made}, not {wanted}.",
    "Export with a static batch.",
)
SHUFFLED_WEIGHTS = _values(
    "shuffled-weights",
    "Arm NN does not read the weights_format of FULLY_CONNECTED.",
    "It is {format}.",
    "Export with the default format.",
)
SLICE_OPTION = _values(
    "slice-option",
    "Arm NN ignores {option} of STRIDED_SLICE.",
    "It is set.",
    "Give a begin and an end for every dimension, and reshape in a step of its own.",
)
NO_AXES = _values(
    "no-axes",
    "Arm NN takes an empty list of axes as all of them, LiteRT as none.",
    "{operator} has an empty list.",
    "Remove the operator.",
)
ZERO_POINTS_DROPPED = _values(
    "zero-points",
    "Arm NN drops the zero points of a tensor with per-axis scales.",
    "They are not all 0.",
    "Quantise symmetrically.",
)
ROUNDS_TO_ZERO = _values(
    "floor-div",
    "Arm NN divides integers without the floor of FLOOR_DIV, so a negative quotient comes out 1 too high.",
    "The operands are int32.",
    "Divide in float, unless no operand is ever negative.",
)
NEGATIVE_PADDING = _values(
    "negative-padding",
    "With SAME padding, Arm NN needs the kernel of TRANSPOSE_CONV to be at least its stride, or the padding wraps.",
    "The kernel is {kernel} and the stride {strides}.",
    "Fill the kernel up with zeros to the size of the stride.",
    tags=Tag.PADDING,
)
DETECTIONS_PER_CLASS = _values(
    "detections-per-class",
    "Where the file does not say, the parser keeps 1 detection for each class, and LiteRT 100.",
    "It uses regular NMS and has no detections_per_class.",
    "Set detections_per_class at export.",
)
LSTM_FREED = _values(
    "lstm-freed-memory",
    "The parser frees {what} before Arm NN copies them, so some values are arbitrary.",
    "{cause}",
    "Use the delegate, or export the LSTM unrolled into plain operators.",
)
LSTM_OPTION = _values(
    "lstm-option",
    "The parser does not read {option} of this LSTM.",
    "The file has it.",
    "Export the LSTM unrolled into plain operators.",
)
LSTM_STATE = _values(
    "lstm-state",
    "Arm NN starts an LSTM from zero in every inference, while LiteRT carries its state over.",
    "This LSTM takes one step in each inference, so it is made to carry state.",
    "Export the state as inputs and outputs, with the LSTM unrolled.",
)
WEIGHTS_ZERO_POINT = _values(
    "weights-zero-point",
    "LiteRT's {operator} takes int8 weights to be symmetric, where Arm NN subtracts their zero point.",
    "That is {offset}.",
    "Quantise the weights with the zero point 0.",
    "Convolution.hpp",
    summary="LiteRT's kernel takes int8 weights to be symmetric, where Arm NN subtracts their zero point.",
)
RESCALED = _values(
    "rescaled",
    "LiteRT's {operator} works on the stored values, where Arm NN rescales them, so its tensors need one quantisation.",
    "That of {subject} differs from the input's.",
    "Give them the same quantisation at export, and change it in a QUANTIZE.",
    "ElementwiseBinary.hpp",
    summary="LiteRT's kernel works on the stored values, where Arm NN rescales them.",
)

DELEGATE_OPERATOR = _delegate(
    "operator",
    "The delegate takes only operators that it knows.",
    "It leaves {operator} to LiteRT.",
    "{advice}",
    endings=releases.OPERATORS,
)
DELEGATE_TYPE = _delegate(
    "data-type",
    "The delegate takes only float32, float16, int8, uint8, int16, int32, int64 and bool tensors.",
    "A tensor is {type}.",
    source="ClassicDelegateUtils.hpp",
)
DELEGATE_SHAPE = _delegate(
    "shape",
    "The delegate takes only outputs of 1 to 5 dimensions, none of them empty, and inputs of at most 5.",
    "A tensor is {shape}.",
    "Keep a dimension of size 1 in place of a scalar, and merge dimensions beyond five.",
    "ClassicDelegateUtils.hpp",
)
DELEGATE_DYNAMIC = _delegate(
    "dynamic",
    "The {subject} of {operator} must be a constant: the delegate reads it once, before the first run.",
    "It is computed, so the delegate gets whatever lies in its memory.",
    "Export it as a constant.",
    effect=WRONG_VALUES,
    summary="The delegate needs this input of the operator to be a constant.",
)
DELEGATE_FORM = _delegate(
    "form",
    "The delegate takes {operator} only in some forms.",
    "{cause}",
    summary="The delegate takes the operator only in some forms.",
    endings=releases.DELEGATE_FORMS,
)
DELEGATE_DECLINED = _delegate(
    "declined",
    "LiteRT declines the delegate for the whole model if the shape of any tensor is only known in a run.",
    "That holds for an output of {operator}.",
    _STATIC + " Unroll loops, and move steps whose size depends on the data out of the model.",
)
DELEGATE_SCALAR = _delegate(
    "scalar-result",
    "The delegate gives a scalar result no shape, so where it takes the operator, Optimize() throws.",
    "It takes this {operator}.",
    "Keep a dimension of size 1, or set the delegate's infer-output-shape; here it is infer_shapes, or --infer-shapes.",
    "ClassicDelegateUtils.hpp",
    CRASHES,
)
DELEGATE_EMPTY = _delegate(
    "empty-result",
    "The delegate takes an empty result for one of unknown size, so where it takes the operator, Optimize() throws.",
    "CpuRef takes this {operator}, whose window is larger than its input.",
    "Give the model's inputs their real sizes: here with shapes, or --shapes.",
    "ClassicDelegateUtils.hpp",
    CRASHES,
)
DELEGATE_WIDE = _delegate(
    "int64-parameter",
    "The {subject} of {operator} must be int32: the delegate takes its bytes for that type.",
    "It reads {read} in place of {meant}.",
    "Cast it to int32 at export.",
    effect=CRASHES,
)
DELEGATE_UNCONNECTED = _delegate(
    "constant-operand",
    "The data of {operator} must not be a constant: the delegate takes the operator, and makes no layer for that.",
    "{subject} is one.",
    "Fold the operator into the constant at export.",
    effect=CRASHES,
)
DELEGATE_CONNECTED_TWICE = _delegate(
    "shared-constant",
    "A constant of {operator} must not be an earlier operator's plain operand too, or the delegate connects it twice.",
    "{subject} is.",
    "Give each operator a copy of its own.",
    "ClassicDelegateUtils.hpp",
    CRASHES,
)
DELEGATE_CONSTANT = _delegate(
    "constant-type",
    "A backend must take the constants of an operator: the delegate asks only after it has claimed that, and throws.",
    "None takes {subject}, which is {dtype}.",
    "Store it as int32 or float32, or pass it as an input.",
    "ClassicDelegateUtils.hpp",
    CRASHES,
    endings=releases.CONSTANT_OPERANDS,
)
DELEGATE_UNREAD = _delegate(
    "run.unread-input",
    "To run, each tensor that enters a partition must lead to one that leaves it: Optimize() drops any other, and the "
    "delegate still passes it.",
    "No layer that is kept reads {subject}.",
    "Remove operators whose results nothing reads, and export shapes, axes and padding values as constants.",
    effect=FAILS_AT_LOAD,
    tags=Tag.FIRST_RUN,
)
DELEGATE_OUTPUT_SHAPE = _delegate(
    "output-shape",
    "A tensor that leaves a partition must have LiteRT's shape, or only a part of it is copied out.",
    "The delegate makes {made}, not {wanted}.",
    "Give the axes of SQUEEZE as positive numbers at export, and PACK vectors in place of scalars.",
    "Redefine.hpp",
    WRONG_VALUES,
)
