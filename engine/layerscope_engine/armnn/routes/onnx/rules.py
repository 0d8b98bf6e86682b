"""What Arm NN's ONNX parser refuses, aborts on or gets wrong."""

from layerscope_engine.support.rules import CRASHES, FAILS_AT_LOAD, WRONG_VALUES, Family

_refuses = Family("onnx", "OnnxParser.cpp")
_aborts = Family("onnx", "OnnxParser.cpp", CRASHES)
_fails = Family("onnx", "OnnxParser.cpp", FAILS_AT_LOAD)
_wrong = Family("onnx.values", "OnnxParser.cpp", WRONG_VALUES)

_SIMPLIFY = "Export with static shapes and fold the constants into initialisers, with onnxsim for example."
_INFER = "Export with static shapes, and save the model after onnx.shape_inference.infer_shapes."

NOTE = 'Arm NN\'s ONNX parser reads only {count} operators. To judge the backends alone, take the route "backends".'

OPERATOR = _refuses(
    "operator",
    "The ONNX parser must know every operator.",
    "It does not read {operator}.",
    advice="Arm NN has the layers for it, or it folds away: convert the model to .tflite, or simplify it.",
)
OPERATOR_WITHOUT_LAYER = _refuses(
    "operator-without-layer",
    "The ONNX parser must know every operator.",
    "It does not read {operator}.",
    advice="Arm NN has no layer for it either: write it with other operators, or split the model there.",
)
DATA_TYPE = _refuses(
    "data-type",
    "Every input, output, initialiser and declared tensor must be FLOAT, INT32 or INT64.",
    "{subject} is {kind}.",
    advice="Export in single precision. A quantised or half-precision model must be a .tflite.",
)
RANK = _refuses("rank", "A tensor has at most 5 dimensions.", "{subject} is {shape}.", source="Tensor.cpp")
NEGATIVE_SIZE = _refuses(
    "negative-size",
    "An open dimension must have a name, or no value at all.",
    "{subject} has a size of {size}.",
    advice="Export with static shapes.",
)
NO_RANK = _fails(
    "no-rank",
    "An input or a declared tensor must have a shape: the parser takes one that has none for a scalar.",
    "{subject} has none, and is {shape}.",
    advice=_INFER,
)
ORDER = _aborts(
    "order",
    "The operators must be in running order.",
    "{subject} is read before it is computed.",
    advice="Sort the graph.",
)
OPERAND_TYPE = _refuses("operand-type", "{operator} takes only {wanted} there.", "{subject} is {kind}.")
OPERAND_COUNT = _refuses(
    "operand-count", "The parser reads {operator} with {wanted} {subject}, none of them left out.", "It has {count}."
)
TWO_SIDES = _refuses(
    "two-sides",
    "The parser reads {operator} only over height and width.",
    "Its input is {shape}.",
    advice="Export it in two dimensions, with a height of 1 for a sequence.",
)
NOT_CONSTANT = _refuses(
    "not-constant", "The {role} of {operator} must be constant.", "{subject} is computed.", advice=_SIMPLIFY
)
EXTERNAL = _refuses(
    "external-data",
    "The parser reads only weights that are inside the file, and dense.",
    "{subject} is not.",
    advice="Save the model without external data.",
)
EMPTY = _refuses("empty-constant", "A constant must have elements.", "{subject} is empty.", advice=_SIMPLIFY)
CONSTANT_FORM = _refuses(
    "constant-form", "A Constant must hold a FLOAT or INT64 tensor.", "It holds {kind}.", advice=_SIMPLIFY
)
CONSTANT_TWICE = _refuses(
    "constant-twice",
    "The parser makes a layer of a constant where {operator} reads it, so no other may have done so.",
    "{subject} has one already.",
    advice="Give each operator its own initialiser, in place of a Constant operator or a shared one.",
)
BROADCAST_TWICE = _refuses(
    "broadcast-twice",
    "Only one Add may broadcast a tensor to a higher rank.",
    "{subject} is broadcast again.",
    advice="Give it the full rank at export.",
)
UNCONNECTED = _fails(
    "unconnected",
    "The parser connects an initialiser only as weights, as a bias, or to an Add.",
    "{subject} is left unconnected.",
    advice="Export it as a Constant operator.",
)
GROUPS = _refuses(
    "groups",
    "A Conv must have one group, or one for each channel.",
    "It has {groups} groups of {channels} channels.",
    advice="Export one Conv for each group.",
)
DEPTHWISE_BIAS = _aborts(
    "depthwise-bias",
    "A depthwise Conv must have no bias: the parser makes the layer without an input for it.",
    "It has {subject}.",
    advice="Export the bias as an Add after the Conv, or convert the model to .tflite.",
)
SCALAR_ADDEND = _aborts(
    "scalar-addend",
    "An Add cannot broadcast a scalar to more than one dimension.",
    "{subject} is a scalar.",
    advice="Give it the shape 1 at export.",
)
CEILING = _fails(
    "ceil-mode",
    "The parser ignores ceil_mode, so rounding down must give the declared shape.",
    "It gives {shape}, not {declared}.",
    advice="Export it with explicit padding at the end.",
)
CLIP_BOUNDS = _aborts(
    "clip-bounds",
    "A Clip must have its bounds as attributes: of inputs, the parser converts the names to numbers.",
    "It has {bounds}.",
    advice="Export with opset 10 or lower, or convert the model to .tflite.",
)
BIAS = _refuses("bias", "The bias of {operator} must be one row, with a value for each column.", "It is {shape}.")
AXIS = _refuses("axis", "The parser takes {operator} only with {wanted}.", "It has {axes}.")
RAW_AXES = _aborts(
    "raw-axes",
    "The axes of an Unsqueeze must be an attribute or a list of numbers: the parser does not read raw bytes.",
    "{subject} is stored as bytes.",
    advice="Export with opset 12 or lower.",
)
RESHAPE_UNDECLARED = _aborts(
    "reshape-undeclared",
    "The file must declare the full shape of a Reshape's output: the parser loses the target shape.",
    "It does not for {subject}.",
    advice=_INFER,
)
RESHAPE_COMPUTED = _refuses(
    "reshape-computed",
    "A Reshape whose target shape is computed must give one or two dimensions.",
    "It gives {shape}.",
    advice=_SIMPLIFY,
)
MISFIT = _fails("misfit", "The layer must fit its tensors as the parser reads them.", "{cause}", advice=_INFER)

IGNORED = _wrong(
    "ignored-attribute",
    "The parser ignores {subject} of {operator}.",
    "The model gives it {value}.",
    advice="Convert the model to .tflite, or export it without.",
)
CLIP_NAMES = _wrong(
    "clip-names",
    "The parser takes the names of a Clip's inputs for its bounds.",
    "It clips to {low} and {high}.",
    advice="Export with opset 10 or lower, where the bounds are attributes.",
)
SWAPPED = _wrong(
    "swapped-factors",
    "The parser takes a MatMul's constant for the right-hand factor.",
    "{subject} is on the left.",
    advice="Transpose the product at export.",
)
OTHER_SHAPE = _wrong(
    "other-shape",
    "The parser works out some shapes differently from ONNX.",
    "It makes {subject} {shape}, where the model means {meant}.",
    advice=_INFER,
)
FLAT_TANH = _wrong(
    "flat-tanh",
    "The parser gives a Tanh a gain of 0.",
    "Every value of its output is 0.",
    advice="Convert the model to .tflite.",
)
NEGATIVE_INDEX = _wrong(
    "negative-index",
    "The parser passes a Gather's negative indices on as they are, and only CpuRef counts them from the end.",
    "{subject} has some.",
    advice="Export indices that count from the start.",
)
DEEP_NORM = _wrong(
    "five-dimensions",
    "The parser passes a BatchNormalization on in any rank, but it is computed over four dimensions only.",
    "Its input is {shape}.",
    advice="Fold it into the weights before it at export.",
)
FLATTENED_BIAS = _refuses(
    "shared-bias",
    "A Constant that is a Gemm's bias must have no later reader: the parser then takes that row for a vector.",
    "{operator} reads {subject} too.",
    advice="Give the Gemm a bias of its own, or one with a single dimension.",
)
