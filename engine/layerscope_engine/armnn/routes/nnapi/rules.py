"""What Arm's NNAPI driver refuses, accepts and then cannot prepare, or gets wrong."""

from layerscope_engine.support import Tag
from layerscope_engine.support.rules import FAILS_AT_LOAD, WRONG_VALUES, Family

_refuses = Family("nnapi", "Converter.cpp")
_fails = Family("nnapi.prepare", "Converter.cpp", FAILS_AT_LOAD)
_wrong = Family("nnapi.values", "Converter.cpp", WRONG_VALUES)

_UTILITIES, _WALK, _HAL = "ConversionUtils.cpp", "ModelToINetworkTransformer.cpp", "ConversionUtils_1_2.hpp"
_DECLARE = "Declare every dimension of it."

OPERATION = _refuses(
    "operation", "The driver must have a converter for the operation.", "{driver} has none for {operator}.",
    advice="{advice}",
)  # fmt: skip
TOO_NEW = _refuses(
    "hal-version",
    "Android gives a driver only what its HAL version can express.",
    "{feature} came after HAL {hal}.",
    source="HalPolicy.cpp",
)
DATA_TYPE = _refuses(
    "data-type", "Every operand must have a type that Arm NN has.", "{operand} is {type}.", source="CanonicalUtils.cpp"
)
TOO_MANY_DIMENSIONS = _refuses(
    "too-many-dimensions", "A tensor has at most {most} dimensions.", "{operand} has {rank}.", source="Tensor.cpp"
)
NOT_CONSTANT = _refuses(
    "not-constant",
    "The {subject} of {operator} must be constant.",
    "{operand} is a {lifetime}.",
    advice="Give it its value when the model is built.",
    source=_UTILITIES,
)
NCHW_FILTER = _refuses(
    "nchw-filter",
    "With NCHW, the filter must be a CONSTANT_COPY or CONSTANT_REFERENCE, which the driver reorders as it converts.",
    "{operand} is a {lifetime}.",
    advice="Use NHWC, or make the filter such a constant.",
)
UNKNOWN_INPUT = _refuses(
    "unknown-input-shape",
    "A dimension of 0, unknown or zero-sized, is allowed in an input only if the driver has computed that input.",
    "{operand} is {shape} and {origin}.",
    advice="Declare its size. The driver never takes a zero-sized tensor.",
    source=_UTILITIES,
)
UNDECLARED_INPUT = _refuses(
    "undeclared-input-shape",
    "For {operator}, the driver goes by each input's declared dimensions.",
    "{operand} is declared as {shape}.",
    advice=_DECLARE,
)
UNKNOWN_OUTPUT = _refuses(
    "unknown-output-shape",
    "The output of {operator} must declare its {what}.",
    "{operand} is declared as {shape}.",
    advice=_DECLARE,
)
UNCONNECTED = _refuses(
    "unconnected",
    "The driver infers an output of unknown shape only from inputs that it has computed itself.",
    "{operand} comes from an operation that it refused.",
    advice="Declare the output's shape.",
    source=_UTILITIES,
)
ZERO_SIZED = _refuses("zero-sized", "An output must not be zero-sized.", "{operand} would be {shape}.")
WHOLE_MODEL = _refuses(
    "whole-model",
    "Once the driver refuses an operation that has an input of unknown shape, it refuses every operation.",
    "It refused operation {number} ({kind}).",
    advice="Declare the shape of every operand.",
    source=_WALK,
)
MISFIT = _refuses("misfit", "The operands of {operator} must fit each other.", "{cause}")
RANK = _refuses(
    "rank",
    "The driver takes {operator} only on 4 dimensions.",
    "{operand} has {rank}.",
    advice="Reshape to 4 dimensions and back.",
)
AXIS_GIVEN = _refuses(
    "axis-given",
    "The driver takes {operator} only without its optional axis.",
    "The axis is given, as {axis}.",
    advice="Leave it out, after moving that axis to the end.",
)
HALF_PARAMETER = _refuses(
    "float16-parameter",
    "The driver reads the parameters of {operator} only as FLOAT32.",
    "They are FLOAT16, as its tensors are.",
    advice="Use TENSOR_FLOAT32 with relaxed computation.",
)
ACTIVATION = _refuses(
    "activation", "A fused activation must be 0, 1, 2, 3, 4 or 6.", "It is {code}.", source=_UTILITIES
)
BLOCK_SIZE = _refuses("block-size", "The block size must be at least 2.", "It is {size}.")
CHANNEL_DIM = _refuses(
    "dequantize-channel-dim", "DEQUANTIZE takes per-channel scales only along dimension 0.", "They run along {axis}."
)
NEGATIVE_PADDING = _refuses(
    "negative-padding",
    "SAME padding of a transposed convolution must not come out negative.",
    "The output of {output} is larger than a filter of {filter} reaches at strides of {strides}.",
    advice="Use a filter at least as large as the stride, or pad the output afterwards.",
    tags=Tag.PADDING,
)
SHRINK = _refuses(
    "shrink-axis",
    "An axis that shrinks needs a positive stride, and a begin and end at most 1 apart.",
    "Axis {axis} goes from {begin} to {end} by {stride}.",
    advice="Set its end to its begin plus 1, and its stride to 1.",
)
SQUEEZE_AXES = _refuses(
    "squeeze-axes", "SQUEEZE must list its axes, and leave one dimension.", "{cause}", advice="Use RESHAPE."
)
LSTM_GROUP = _refuses(
    "lstm-group",
    "The tensors of an LSTM's {group} must be given together, as constants.",
    "It lacks {missing}.",
)
NO_BACKEND = _refuses("no-backend", "A backend must take its {layer} layer{how}.", "{why}", source=_UTILITIES)

NOT_ASKED = _fails(
    "not-asked",
    "The driver accepts this {layer} without asking a backend, so one must take it when the model is prepared.",
    "{why}",
)
GROUPS_OF_UNKNOWN_SHAPE = _fails(
    "grouped-output",
    "A grouped convolution's output must be declared in full, or the driver gives it the shape of one filter's.",
    "{operand} is declared as {shape}.",
    advice=_DECLARE,
)
WEIGHTS_LEFT_UNMADE = _fails(
    "dequantised-weights",
    "A HAL driver makes no layer for a DEQUANTIZE of constant TENSOR_QUANT8_SYMM weights, so nothing feeds them in.",
    "{operand} comes from one.",
    advice="Store the weights as floats.",
    source=_HAL,
)
STATES_LEFT_UNMADE = _fails(
    "sequence-states",
    "The driver connects only the first output of a sequence LSTM.",
    "This one has its two states as outputs as well.",
    advice="Use the form with one output.",
    source=_HAL,
)
SCALAR_INPUT = _fails(
    "scalar-input",
    "The driver makes a tensor of each input of the model, and of the scalar types it can do so only for INT32.",
    "{operand}, the {subject} of {operator}, is a {type} that is not constant.",
    advice="Give it its value when the model is built.",
    source="CanonicalUtils.cpp",
)
_HALF_SCALE = (
    "half-scale",
    "The driver rounds a side times a FLOAT16 scale straight down, where Android first rounds it to FLOAT16.",
    "It resizes to {made}, not {wanted}.",
)
_GIVE_SIZES = "Give the output's width and height in place of scales."
HALF_SCALE_MISFITS = _fails(*_HALF_SCALE, advice=_GIVE_SIZES)

HALF_SCALE = _wrong(*_HALF_SCALE, advice=_GIVE_SIZES)
IGNORED = _wrong(
    "ignored",
    "The driver reads the {subject} only from a constant, and otherwise goes on without it.",
    "{operand} is a {lifetime}.",
    advice="Give it its value when the model is built.",
    source=_UTILITIES,
)
CLIP_NOT_READ = _wrong(
    "clip-not-read",
    "The driver never reads the clips of QUANTIZED_LSTM: the layer gets undefined ones.",
    "The {subject} is {value}.",
    source="ConversionUtils.hpp",
)
DEQUANTISED_WRONGLY = _wrong(
    "dequantised-lstm-weights",
    "The driver dequantises an LSTM's weights itself, and writes every value over the first.",
    "Some come from a DEQUANTIZE.",
    advice="Store the weights as floats.",
    source=_UTILITIES,
)
LEFT_TRANSPOSED = _wrong(
    "concatenation-transposed",
    "The driver transposes to join along this axis, and transposes back only an output that is declared in full.",
    "{operand} is declared as {shape}.",
    advice=_DECLARE,
)
