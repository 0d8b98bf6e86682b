"""What Arm NN's deserializer refuses, aborts on or gets wrong."""

from layerscope_engine.support.rules import CRASHES, FAILS_AT_LOAD, WRONG_VALUES, Family

_refuses = Family("deserializer", "Deserializer.cpp")
_aborts = Family("deserializer", "Deserializer.cpp", CRASHES)
_fails = Family("deserializer", "Deserializer.cpp", FAILS_AT_LOAD)
_wrong = Family("deserializer.values", "Deserializer.cpp", WRONG_VALUES)

_AGAIN = "Convert the original model again, with the release that is to read the file."
_DIRECTLY = "Give Arm NN a .tflite instead: the original, or the one that `layerscope fix -o` writes."
_RENEW = "Convert the original model again, or write this one as a .tflite with `layerscope fix -o`."
_BETWEEN = "Put a Reshape to the same shape between the two layers."

NEWER_LAYER = _aborts(
    "newer-layer",
    "Every layer must be of a type that this release of Arm NN has.",
    "The file holds type {number}, which is a later release's.",
    advice=_AGAIN,
)
NEWER_OPERATION = _refuses(
    "newer-operation",
    "Every operation must be one that this release of Arm NN has.",
    "The file holds operation {number}, which is a later release's.",
    advice=_AGAIN,
)
WEIGHTS_PLACE = _refuses(
    "weights-place",
    "Weights must be where the file's feature version constantTensorsAsInputs puts them: {wanted}.",
    "They are {place}, as some older releases wrote them.",
    advice=_RENEW,
)
NO_DESCRIPTOR = _aborts(
    "no-descriptor",
    "A Gather must have a descriptor.",
    "This one is from a release in which it had none.",
    advice=_RENEW,
)
LSTM_OUTPUTS = _refuses(
    "lstm-outputs",
    "A UnidirectionalSequenceLstm must have three outputs: its two states, and the sequence.",
    "This one has only the sequence.",
    advice=_RENEW,
)
LSTM_TENSOR = _refuses(
    "lstm-tensor",
    "{who} must have {subject}, though Arm NN computes without.",
    "This one has none.",
    advice=f"{_DIRECTLY} Or add the tensor, as zeros.",
)
OLD_CONSTANT = _aborts(
    "old-constant",
    "In a file with the old layout of depthwise weights, each Constant layer must have 4 dimensions: all are taken for "
    "such weights.",
    "This one is {shape}.",
    advice=_RENEW,
)
LAYOUT = _aborts("layout", "The data layout of a {kind} must be {allowed}.", "It is {layout}.")
STACK_SHAPE = _refuses(
    "stack-shape",
    "Each input of a Stack must come from a layer whose first output is {wanted}: no other output is looked at.",
    "For input {number}, it is {shape}.",
    advice=_BETWEEN,
)
LAYER_ORDER = _aborts(
    "layer-order",
    "The index of a layer that is read must be the position of a layer with an output: it is taken for one.",
    "This layer reads index {index}, where an Output layer stands, or none.",
    advice=_RENEW,
)
OUTPUT_SLOT = _aborts(
    "output-slot",
    "The number of the slot that an Output layer reads is taken for a layer's index, and that layer's position must be "
    "one of the source's slots.",
    "This one reads slot {slot}.",
    advice=_BETWEEN,
)
TARGET_SHAPE = _refuses(
    "target-shape", "The target of a Reshape must have 1 to 5 dimensions that Arm NN can hold.", "It is {shape}."
)
UNKNOWN_SHAPE = _fails(
    "unknown-shape",
    "Every shape in the file must be known: Arm NN infers none in a deserialised network, whatever the options.",
    "{subject} is {tensor}.",
    advice="Convert a model whose shapes are all fixed.",
)
OUTPUT_SHAPE = _fails(
    "output-shape",
    "The output of a TransposeConvolution2d must follow from its strides and padding: the format has no place for "
    "output_shape.",
    "It is {shape}, where they give {wanted}.",
    advice=_DIRECTLY,
    source="ArmnnSchema.fbs",
)

ACTIVATION = _wrong(
    "activation",
    "An activation function must be one that the deserializer knows: it reads any other as Sigmoid.",
    "This one is {function}.",
    advice=_DIRECTLY,
)
WRAPPED_PADDING = _wrong(
    "wrapped-padding",
    "A TransposeConvolution2d must not have the padding that the TfLite parser makes of SAME with a stride above the "
    "kernel: it wraps around, and the whole result is cropped away.",
    "Its {subject} is {size}.",
    advice="Fix the original .tflite, and convert that.",
    source="TfLiteParser.cpp",
)
RESHAPE_ENCODING = _wrong(
    "reshape-encoding",
    "The output of a Reshape must have the type and quantisation of its source's first output, which replace its own.",
    "The file has {declared}, and the next layer reads {made}.",
    advice=_DIRECTLY,
)
PERMUTED_CONSTANT = _wrong(
    "permuted-constant",
    "In a file with the old layout of depthwise weights, there must be no Constant layer: each is permuted as such "
    "weights are.",
    "This one of {shape} becomes {made}.",
    advice=_RENEW,
)
