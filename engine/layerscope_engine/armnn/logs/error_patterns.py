"""Which rules an error or a warning stands for, other than a backend's refusal.

A pattern is found anywhere in a line, so what a logger, an exception or Python puts before it does not matter.
The first that is found decides. A named group fills the value of that name in the rules' words.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum, auto

from layerscope_engine.armnn.routes.tflite.rules import OTHER_OPERATOR_ADVICE
from layerscope_engine.layers import LAYER_TYPES

from .device_setup import MISSING_BACKENDS, NO_OPENCL


class Role(Enum):
    """What a message means for the run."""

    STOPS = auto()
    """Arm NN gives up on the model."""
    DECLINES = auto()
    """The delegate or the NNAPI driver says why it leaves one operator to its host."""
    GOES_ON = auto()
    OUTSIDE = auto()
    """The run stops, for a cause that no plan shows: the device, the program or LiteRT."""
    FOLLOWS = auto()
    """It reports that the run stopped, which an earlier message may explain."""
    ROUTINE = auto()
    """It is called a warning, and nothing is wrong."""


@dataclass(frozen=True, slots=True)
class ErrorPattern:
    says: re.Pattern[str]
    rules: tuple[str, ...]
    """Ids, the likeliest first."""
    role: Role
    values: Mapping[str, object] = field(default_factory=dict)
    """For the rules' words, where the line has none."""


def _patterns(role: Role, *rows: tuple[str, str] | tuple[str, str, Mapping[str, object]]) -> list[ErrorPattern]:
    return [ErrorPattern(re.compile(says), tuple(rules.split()), role, *values) for says, rules, *values in rows]


_ANY_OPERATOR = {"operator": "the operator"}
_LAYER = r"(?P<layer>[A-Z]\w{1,40}?)"
_OWN_LAYER = f"(?P<layer>{'|'.join(LAYER_TYPES)})"
"""Where little else in a pattern tells Arm NN's lines from another program's."""
_SHAPE = r"\[[\d,]{1,80}\]"
_VISIT = r"(?:Failed to visit node with error|Exception text): .*"
_CL_CODE = r"CL error.*[Ee]rror code: "
_DELEGATE = r"TfLiteArmnn(?:Opaque)?Delegate: +"

_ROUTINE = _patterns(
    Role.ROUTINE,
    (r"No input files provided, input tensors", ""),
    (r"The input data was generated, note", ""),
    (r"library instance does not support .* parser functionality", ""),
    (r"DEPRECATED: The program option", ""),
    (r"makes use of a deprecated interface to read constant", ""),
)

_DEVICE = [
    *_patterns(
        Role.GOES_ON,
        (r"Can't load lib(?:OpenCL|GLES_mali|mali)", "log.opencl.no-library"),
        (NO_OPENCL, "log.opencl.no-library"),
        (r"(?:Requested unknown backend|backend not registered:) (?P<backends>\w+)", "log.backend.missing"),
        (r"preferred backend: +(?P<backend>\w+), does not have FP16", "log.backend.no-float16"),
        (r"failed to optimized on (?P<backend>\w+)", "log.backend.kept-subgraph"),
        (r'Backend: (?P<backend>\w+) has "AllOrNothing"', "log.backend.kept-subgraph"),
        (
            r"dynamic backend\b|given backend path|given override path|handle to the shared object",
            "log.backend.not-loaded",
        ),
        (r"GpuAcc (?:MLGO )?tuner data", "log.opencl.tuning-file"),
    ),
    *_patterns(
        Role.OUTSIDE,
        (MISSING_BACKENDS, "log.backend.missing"),
        (
            r"No known backend specified|No preferred backends are available|with no backends specified",
            "log.backend.missing",
        ),
        (r"Could not initialize the CL runtime|clGetPlatformIDs|clGetDeviceIDs", "log.opencl.no-device"),
        (r"clGetEventProfil", "log.opencl.profiling"),
        (rf"{_CL_CODE}-(?:4|5|6|61)\b|CL_OUT_OF_|CL_MEM_OBJECT_ALLOCATION_FAILURE", "log.opencl.out-of-memory"),
        (r"clBuildProgram|clCreateKernel|Non uniform workgroup size", "log.opencl.no-kernel"),
        (rf"{_CL_CODE}(?P<code>-\d+)", "log.opencl.error"),
        (r"mali \S+: .*(?:[Ff]ault|stuck|soft-reset|failed)", "log.opencl.gpu-fault"),
        (
            r"cannot open shared object file|undefined symbol|dlopen failed|GLIBC\w*_[\d.]+' not found",
            "log.program.library",
        ),
        (r"Not built with .* support", "log.program.not-built"),
        (r"Unable to determine the model type based on the file name", "log.program.file-name"),
        (r"Unexpected DataType|Unsupported (?:input tensor data|output) type", "log.program.data-type"),
        (
            r"Unknown option for the ArmNN|is mandatory but wasn't|cannot be used together"
            r"|cannot be enabled at the same|input-name and input-tensor-shape must have",
            "log.program.option",
        ),
        (
            r"Buffer doesn't conform to the expected|Cannot find the file|is not a regular file"
            r"|Failed to parse graph file|Failed to load TfLite model|Model provided has model identifier",
            "log.program.file",
        ),
        (
            r"No (?:in|out)put binding found|put layer is associated with id|No tensor supplied for"
            r"|put layer '.*' does not exist|Input with inputName|Number of (?:in|out)put (?:names|files)",
            "log.program.binding",
        ),
        (r"ConstTensor from non-constant TensorInfo", "log.program.input-not-constant"),
        (r"Memory (?:Im|Ex)port failed|attempting to import (?:in|out)put", "log.program.import"),
        (r"std::bad_alloc|^Killed$|Out of memory: Kill", "log.program.memory"),
        (r"Illegal instruction|SIGILL", "log.program.instruction"),
        (
            r"unresolved custom op|Select TensorFlow op|Op builtin_code out of range|Didn't find op for builtin",
            "log.litert.operator",
        ),
        (
            r"lite/(?:kernels|core)/\S+\.cc:\d+ |QuantizationParam has|invalid quantization parameters"
            r"|invalidly specified in schema|Input tensor \d+ lacks data|Unsupported data type \d+ in tensor"
            r"|Does not support type \d+",
            "log.litert.invalid",
        ),
        (r"Not falling back to TfLite Runtime", "log.delegate.no-fallback"),
    ),
]

_OF_DELEGATE = [
    *_patterns(
        Role.STOPS,
        (r"delegate that only supports static-sized", "tflite.delegate.declined"),
        (rf"{_DELEGATE}Exception \(Dimensionality can not be NotSpecified", "tflite.delegate.scalar-result"),
        (r"Unable to parse node:", "log.delegate.changed-answer"),
    ),
    *_patterns(
        Role.GOES_ON,
        (r"Operator DELEGATE \[\d+\] is not supported", "log.delegate.second"),
        (r"Operator (?P<operator>\w*) \[(?P<opcode>\d{1,9})\] is not supported by armnn_", "tflite.delegate.operator"),
        (r"No operators in this model are supported", "log.delegate.nothing-taken"),
    ),
    *_patterns(
        Role.DECLINES,
        (rf"{_VISIT}Unsupported data type", "tflite.delegate.data-type"),
        (rf"{_VISIT}(?:numDimensions must|unknown number of dimensions|holds a scalar)", "tflite.delegate.shape"),
        (rf"{_VISIT}(?:Not constant allocation|ConstTensor from non-constant)", "tflite.delegate.dynamic"),
        (rf"{_VISIT}Dimension index: \d+ not specified", "core.tensor.dynamic-shape"),
        (rf"{_VISIT}Invalid dimension index", "log.tensor.dimension"),
        (rf"{_DELEGATE}Dynamic \w* ?tensors|not allowed to be a dynamic tensor", "tflite.delegate.dynamic"),
        (
            r"Output must be an \(\d+ \+ \d+ - 1\)-D tensor",
            "tflite.delegate.form",
            {
                "operator": "GATHER",
                "cause": "Its output needs the dimensions of its input and indices, less one.",
                "advice": "Gather with a vector of indices and reshape the result, or slice.",
            },
        ),
        (rf"{_DELEGATE}(?:The |.*node:? #-?\d+)|{_VISIT}", "tflite.delegate.form"),
    ),
]

_OF_DRIVER = _patterns(
    Role.DECLINES,
    (
        r"Operation type (?P<operator>\w+) not supported in ArmnnDriver",
        "nnapi.operation",
        {"advice": OTHER_OPERATOR_ADVICE},
    ),
    (r"[Uu]nsupported operation (?:with|at index \d+ has) dynamic inputs", "nnapi.whole-model"),
    (r"Operand type:? \w* ?(?:is )?not supported in ArmnnDriver", "nnapi.data-type"),
    (r": Dynamic output tensors are not supported", "nnapi.unknown-output-shape", {"what": "shape", **_ANY_OPERATOR}),
    (
        r": (?:Operation has invalid (?:\w+ )?(?:in|out)put(?:s\b(?!\. Failed)|$)|Could not read (?:in|out)put"
        r"|Input \d+ has invalid|Only inputs with rank"
        r"|Inputs with rank greater|Unsupported input tensor type: |Optional inputs are not)",
        "log.nnapi.operands",
    ),
)

_OF_PARSER = _patterns(
    Role.STOPS,
    (r"only supports 1 subgraph(?:\. Current one has: (?P<count>\d+))?", "tflite.subgraphs"),
    (r"Operator not supported\. .*opcode:\d+ / (?P<operator>\w+)", "tflite.operator"),
    (r"Operator code (?P<opcode>\d{1,9}) is out of range", "tflite.operator"),
    (r"Operator not supported\. ", "tflite.operator", {"advice": OTHER_OPERATOR_ADVICE}),
    (r"Unsupported data type \d+ = (?P<type>\w*) for tensor", "tflite.data-type"),
    (r"Unsupported input/weights combination", "tflite.weights-type", {"subject": "weights"}),
    (r"parser doesn't support fused activation(?:: \d+/(?P<activation>\w+))?", "tflite.fused-activation"),
    (
        rf"\b{_LAYER}:\d+:\d+: Input 0 and \w+ \d must (?:have the same quantization|be of the same quantized)",
        "tflite.quantisation-mismatch",
    ),
    (r"are not in the same quantization space", "tflite.quantisation-mismatch"),
    (r"New shape defined in reshape parameters", "tflite.reshape-differs"),
    (r"in Reshape layer .*OnnxParser", "onnx.reshape-computed"),
    (r"[Tt]arget shape .*[Rr]eshape|in Reshape layer", "tflite.reshape-target"),
    (
        r"Buffer #\d+ has \d+ bytes|Tensor should be constant|Buffer(?:Ptr)? (?:for buffer:\d+ )?is null",
        "tflite.no-values",
    ),
    (r"Output must be an \(\d+ \+ \d+ - 1\) -D tensor", "tflite.gather-rank"),
    (r"zero_point\.size\(\) = (?P<count>\d+) is not valid", "tflite.zero-points"),
    (
        r"ParseStridedSlice: Invalid input - the (?P<subject>\w+)",
        "tflite.slice-not-constant",
        {"operator": "STRIDED_SLICE"},
    ),
    (r"'(?:i|options->axis)' must be non-negative", "tflite.negative-axis", _ANY_OPERATOR),
    (
        r"Input tensor has unexpected number of dimensions:(?P<rank>\d+)",
        "tflite.rank",
        {"what": "The input of SQUEEZE", "limit": 4},
    ),
    (r"Unsupported operation (?P<operator>\w+) for node", "onnx.operator"),
    (r"'(?P<kind>\w+)' is not a currently supported datatype", "onnx.data-type", {"subject": "A tensor"}),
    (
        r"Datatype \w+ is not valid for tensor .* not in \{(?:onnx::TensorProto::)?(?P<wanted>\w+)",
        "onnx.operand-type",
        {"operator": "The operator"},
    ),
    (r"only supports 2D convolution", "onnx.two-sides", {"operator": "Conv"}),
    (
        r"should be constant in (?:node|Conv layer|BatchNormalization)",
        "onnx.not-constant",
        {"role": "weights or the bias", **_ANY_OPERATOR},
    ),
    (r"Error parsing Convolution node", "onnx.groups"),
    (r"Data type not support for Constant|Value not found for Constant", "onnx.constant-form"),
    (r"bias of following Add|can be converted to 1D|Input C of Gemm", "onnx.bias", _ANY_OPERATOR),
    (r"No tensor data found for Const|number of data provided \(0\)", "onnx.external-data"),
    (r"parser does not support dynamic tensor|dim_value\(\)\)' must be non-negative", "core.load.dynamic-shape"),
    (
        r"registered itself as the producer of tensor:",
        "onnx.constant-twice onnx.broadcast-twice",
        {"operator": "an operator"},
    ),
    (
        r"Layer not supported\. layerIndex|Layer type \d+ not recognized|(?:[Bb]inary|Unary) operation unknown",
        "log.deserializer.layer",
    ),
)

_WORKLOAD = rf"\b{_LAYER}QueueDescriptor: "
_OTHER_SHAPE = rf"Layer: TensorShape set on OutputSlot(?:.*: (?P<shape>{_SHAPE}) != (?P<wanted>{_SHAPE}))?"
_OF_CORE = [
    *_patterns(Role.GOES_ON, (r"Quantization parameters for Softmax layer", "optimize.softmax.requantised")),
    *_patterns(
        Role.STOPS,
        (
            rf"(?P<layer>FullyConnected){_OTHER_SHAPE}",
            "core.load.output-shape",
            {"subject": "output", "advice": "Reshape its input to [rows, features] at export, and its output back."},
        ),
        (rf"\b{_LAYER}{_OTHER_SHAPE}", "core.load.output-shape", {"subject": "output"}),
        (r"Unspecified dimension while using|Dimension index: \d+ not specified", "core.load.dynamic-shape"),
        (
            r"can not be NotSpecified|unknown number of dimensions|numDimensions must be greater than 0"
            r"|holds a scalar value|Dimensionality::Scalar must be",
            "log.tensor.no-rank",
        ),
        (r"numDimensions must be less than", "tflite.rank", {"what": "A tensor", "limit": 5}),
        (r"Invalid dimension index", "log.tensor.dimension"),
        (r"scale parameter has not been set", "core.load.zero-scale"),
        (r"Per Axis Quantization is not supported in Asymmetric", "core.load.per-axis-unsigned"),
        (
            rf"Add{_LAYER}Layer: .* cannot be NULL",
            "core.load.lstm-tensor-missing",
            {"why": "with these options", "subject": "a tensor that it lacks"},
        ),
        (r"The (?:source|destination) tensor is null", "core.load.empty-tensor"),
        (r"Dimension mapping at index \d+ is invalid", "core.descriptor.not-a-permutation"),
        (r"Less than two nodes in graph", "log.graph.empty"),
        (r"A layer already exists with the specified id", "log.graph.listed-twice"),
        (r"GetConnection: Invalid index", "optimize.splitter.unread-output"),
        (
            r"not connected to an output slot|already has a connection|Input connection #\d+ must be connected"
            r"|TensorInfo not set on|layers? not set\.",
            "log.graph.unconnected",
        ),
        (r"Number of inputs provided does not match", "optimize.run.unread-input log.program.binding"),
        (r"MemCopyQueueDescriptor: ", "tflite.run.output-size tflite.run.detection-outputs log.program.buffer"),
        (rf"{_WORKLOAD}.*same number of dimensions in order to be broadcast", "core.load.unequal-ranks"),
        (rf"{_WORKLOAD} ?Tensor type is not supported", "core.load.data-type"),
        (rf"{_WORKLOAD}.*must have identical data types", "core.load.same-data-type"),
        (rf"{_WORKLOAD}.*must have the same number of elements", "core.load.same-size"),
        (
            rf"{_WORKLOAD}.*must have the same quantization space",
            "core.load.same-quantisation",
            {"subject": "output", "other": "input"},
        ),
        (rf"{_WORKLOAD}Expected zero quantization offset for bias", "core.load.bias-offset", {"subject": "biases"}),
        (rf"{_WORKLOAD}Input tensor must have 2 or 4", "core.load.fully-connected-rank"),
        (rf"{_WORKLOAD}.*(?:rank greater than 4|up to 4 dimensions)", "core.load.rank-above-four"),
        (rf"{_WORKLOAD}Expected \d+ but got \d+ dimensions", "core.load.rank"),
        (r"CpuConcatenateBatchKernel\S* Unsupported data type", "neon.concat.int16-batch"),
        (r"ChainReduceLayers.*Assertion", "optimize.reduce.chain-changes-tensor"),
        (rf"\b{_OWN_LAYER}(?:Queue)?Descriptor: \S|QueueDescriptor: |\bin configure\w* \S+:\d+: ", "log.load.workload"),
    ),
]

_WRAPPERS = [
    *_patterns(
        Role.STOPS,
        (r"Failed to parse operator #\d+", "tflite.malformed", _ANY_OPERATOR),
        (r"\[\S*OnnxParser\.cpp:\d+\]", "onnx.misfit"),
        (rf"\b{_OWN_LAYER}Layer: \S", "core.load.no-output-shape"),
        (r"when preparing the network workloads|Network could not be loaded", "log.load.failed"),
        (r"error occurred attempting to execute a workload", "log.inference.failed"),
        (r"Exception \((?!Failed to assign).*caught from optimize", "log.optimize.failed"),
        (r"[Aa]ssertion .* failed", "log.crash.assertion"),
        (r"Segmentation fault|SIGSEGV|Bus error|null pointer dereference", "log.crash.signal"),
    ),
    *_patterns(
        Role.FOLLOWS,
        (r"Failed to assign a backend", "log.optimize.no-backend"),
        (r"Optimize returned nullptr|Unable to optimize the network|caught from optimize", "log.optimize.failed"),
        (r"IRuntime::LoadNetwork failed|caught from LoadNetwork|ModelToINetworkConverter failed", "log.load.failed"),
        (r"EnqueueWorkload failed|\(TfLiteArmNnDelegate\) failed to invoke", "log.inference.failed"),
        (r"Failed to load delegate from", "log.backend.missing log.program.library log.program.option"),
        (
            r"Failed to apply (?:EXTERNAL )?delegate|Could not register ArmNN TfLite|Restored original execution plan"
            r"|\(TfLiteArmNnDelegate\) failed to prepare",
            "log.delegate.not-applied",
        ),
        (r"Node number \d+ \(\w+\) failed to|Registration failed|Failed to allocate tensors", "log.litert.invalid"),
        (r"\bAborted\b|SIGABRT|Benchmarking failed|terminate called(?!.*what\(\))", "log.crash.signal"),
    ),
]

ERROR_PATTERNS = (*_ROUTINE, *_OF_DELEGATE, *_DEVICE, *_OF_DRIVER, *_OF_PARSER, *_OF_CORE, *_WRAPPERS)


def pattern_of(line: str) -> ErrorPattern | None:
    """The first pattern that a line holds."""
    return next((pattern for pattern in ERROR_PATTERNS if pattern.says.search(line)), None)


def said_in(line: str, pattern: ErrorPattern) -> dict[str, str]:
    """The values that the line gives for the pattern's named groups."""
    found = pattern.says.search(line)
    return {name: text.strip() for name, text in found.groupdict().items() if text} if found else {}
