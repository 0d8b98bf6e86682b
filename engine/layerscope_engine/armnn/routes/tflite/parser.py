"""Arm NN's TfLiteParser: the operators that it knows, how it types and shapes tensors, and what it checks."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from layerscope_engine import layers
from layerscope_engine.armnn.backends.core.inference import OWN_WAY
from layerscope_engine.base.errors import LayerscopeError, ShapeError
from layerscope_engine.formats.positional.lowering import Handler, Handlers
from layerscope_engine.formats.tflite import ABSENT, File, Tensor
from layerscope_engine.formats.tflite.lowering import DATA_TYPES, shared
from layerscope_engine.formats.tflite.weights import Stored
from layerscope_engine.graph import Node
from layerscope_engine.graph.derived import Derived
from layerscope_engine.layers import Layer
from layerscope_engine.support import Finding, Objection, PlanOptions
from layerscope_engine.tensors import F32, MAX_ARMNN_RANK, QUANTISED_8, S32, S64, Shape, TensorInfo, shape_text
from layerscope_engine.tensors.quantisation import decoded

from . import rules
from .front_end import FrontEnd
from .value_mismatches import note_mismatches

own = Handlers()
"""Handlers where the parser differs from the shared ones."""

_CONVERTIBLE = QUANTISED_8 | {S32, S64}
_WINDOWED = (layers.Convolution2d, layers.DepthwiseConvolution2d, layers.Pooling2d)
SMALLEST_ALLOCATION = 24
"""What malloc really hands out, so that a short copy beyond the requested size harms nothing."""


def is_dynamic(tensor: Tensor) -> bool:
    """Whether the parser works the tensor's shape out itself. It takes a scalar for a tensor of unknown shape."""
    return not tensor.shape or -1 in tensor.shape_signature


def _tensor_faults(tensor: Tensor) -> Iterator[Finding]:
    scales = tensor.quantization
    if tensor.type not in DATA_TYPES:
        yield rules.DATA_TYPE(tensor.name, type=tensor.type.lower())
    elif tensor.type == "INT8" and not scales:
        yield rules.NO_QUANTISATION(tensor.name)
    elif scales and len(scales.scale) <= 1 < len(scales.zero_point):
        yield rules.ZERO_POINTS(tensor.name, count=len(scales.zero_point))
    if len(tensor.shape) > MAX_ARMNN_RANK:
        yield rules.RANK(tensor.name, what="A tensor", limit=MAX_ARMNN_RANK, rank=len(tensor.shape))
    if tensor.buffer and tensor.buffer.outside:
        yield rules.WEIGHTS_OUTSIDE()


class Parser(FrontEnd):
    has_host = False
    unknown_operator, misfit = rules.OPERATOR, rules.MALFORMED

    def __init__(self, file: File, options: PlanOptions) -> None:
        super().__init__(graph := file.subgraphs[0])
        self.infer_shapes = options.infer_shapes
        self.constant_tensors: dict[str, Tensor] = {}
        if len(file.subgraphs) > 1:
            self.objections.append(Objection(rules.SUBGRAPHS(count=len(file.subgraphs))))
        self.objections += [
            Objection(fault) for index in graph.inputs for fault in _tensor_faults(graph.tensors[index])
        ]
        self._float_buffers = {
            graph.tensors[index].buffer
            for operator in graph.operators
            if operator.type in ("CONV_2D", "FULLY_CONNECTED") and operator.inputs
            if operator.inputs[0] != ABSENT and graph.tensors[operator.inputs[0]].type == "FLOAT32"
            for index in operator.inputs[1:]
            if index != ABSENT and DATA_TYPES.get(graph.tensors[index].type) in _CONVERTIBLE
        } - {None}

    def handler(self) -> Handler | None:
        kind = self.operator.kind
        return own.get(kind) or shared[kind] if self.reading.parser else None

    def layer_name(self) -> str:
        return f"{self.reading.parser or 'StandIn'}:0:{self.index}"

    def constant_name(self, value: str) -> str:
        return f"Constant:{self.constant_tensors[value].name if value in self.constant_tensors else value}"

    def constant(self, index: int) -> str:
        """Quantised weights of a float Conv2D or FullyConnected become floats, for all their readers."""
        tensor = self.graph.tensors[index]
        convert = tensor.buffer in self._float_buffers and tensor.type != "FLOAT32"
        return self.new_constant(index, as_float=convert)

    def new_constant(self, index: int, *, as_float: bool = False) -> str:
        tensor, info = self.graph.tensors[index], self.describe(index, constant=True)
        if as_float:
            real = TensorInfo(info.shape, F32, 0.0)
            value = self.builder.constant(
                tensor.name, real, Derived(decoded, (Stored(tensor, info.shape),), real, (info,))
            )
        else:
            value = self.builder.constant(tensor.name, info, Stored(tensor, info.shape))
        self.constant_tensors[value] = tensor
        return value

    def member(self, position: int, data: int, name: str) -> str:
        """Weights that a layer holds itself. They become floats where input `data` is one."""
        index, dtype = self.source(position), self.describe(self.source(position)).dtype
        convert = self.info(data).dtype is F32 and dtype is not F32
        if not self.tensor(position).buffer:
            self.note(rules.NO_VALUES, f"{name} of {self.operator.kind}", cause="It is computed when the model runs.")
        elif convert and dtype not in _CONVERTIBLE:
            self.note(rules.WEIGHTS_TYPE, name, dtype=dtype)
        else:
            return self.new_constant(index, as_float=convert)
        return self.value(position)

    def ints(self, position: int) -> list[int]:
        """The parser copies a parameter's bytes into int32s, whatever its type."""
        tensor, name = self.tensor(position), self.parameter_name(position)
        if not tensor.size:
            return []
        if not tensor.buffer:
            rule = rules.BOUNDS_NOT_CONSTANT if self.operator.type == "STRIDED_SLICE" else rules.PARAMETER_NOT_CONSTANT
            raise self.refusal(rule, name)
        if tensor.type not in ("INT32", "INT64") or tensor.sparsity or not isinstance(tensor.buffer.held, bytes):
            raise LayerscopeError(f"Its {name} must be a short list of whole numbers.")
        values = np.frombuffer(tensor.buffer.held, "<i4", tensor.size).tolist()
        if tensor.type == "INT64":
            meant = np.frombuffer(tensor.buffer.held, "<i8", tensor.size).tolist()
            if self.operator.type in ("PAD", "PADV2"):
                return list(meant)
            if tensor.nbytes > SMALLEST_ALLOCATION:
                raise self.refusal(rules.WIDE_PARAMETER, name, count=tensor.size)
            if values != meant:
                self.note(rules.PARAMETER_GUESSED, name, cause="int64", used=values)
        return list(values)

    def output_shape(self, layer: Layer) -> Shape:
        if not is_dynamic(self.graph.tensors[self.target()]):
            return layer.results[0].shape
        try:
            return _inferred(layer)
        except ShapeError as error:
            if error.field != "input" or not isinstance(layer, _WINDOWED):
                raise self.refusal(rules.NO_SHAPE, cause=error.message) from None
            # Such a model still loads. What follows is judged with the file's shape, not with the wrapped one.
            self.objections.append(Objection(rules.WINDOW_WRAPS(cause=error.message), self.index, self.operator.kind))
            return layer.results[0].shape

    def view_results(self, views: Sequence[Shape]) -> list[TensorInfo]:
        """Splits keep the file's shapes, open dimensions and all."""
        results = []
        for position, view in enumerate(views):
            tensor = self.graph.tensors[self.target(position)]
            is_open = not tensor.shape or -1 in tensor.shape_signature[1:]
            if is_open and not self.infer_shapes:
                self.note(rules.OPEN_DIMENSION, shape=tensor.shape_signature)
            results.append(self.result(position, view if is_open or self.operator.type == "UNPACK" else None))
        return results

    def check_tensors(self) -> None:
        operator = self.operator
        self.found += dict.fromkeys(fault for tensor in self.touched() for fault in _tensor_faults(tensor))
        if self.reading.needs_options and (operator.options is None or operator.options_table):
            self.note(rules.NO_OPTIONS)
        fused = self.options.get("fused_activation_function", "NONE")
        is_read = operator.type not in ("TRANSPOSE_CONV", "L2_NORMALIZATION")
        if is_read and fused not in ("NONE", "RELU", "RELU6", "TANH"):
            self.note(rules.FUSED_ACTIVATION, activation=fused)
        if "second input" in self.reading.matches and self.has(0) and self.has(1):
            self._check_match("second input", self.info(1))
        if "output" in self.reading.matches and self.has(0) and operator.outputs:
            self._check_match("output", self.result())

    def _check_match(self, subject: str, other: TensorInfo) -> None:
        first = self.info(0)
        differs = not first.scales and (first.scale, first.offset) != (other.scale, other.offset)
        if first.dtype.is_quantised and other.dtype.is_quantised and (differs or first.dtype is not other.dtype):
            texts = [f"{info.dtype} (scale {info.scale:.9g}, offset {info.offset})" for info in (first, other)]
            self.note(rules.SAME_QUANTISATION, subject, first=texts[0], other=texts[1])

    def check_layers(self, nodes: Sequence[Node]) -> None:
        for node in nodes:
            for position, value in enumerate(node.inputs):
                tensor = self.constant_tensors.get(value)
                if tensor and (tensor.buffer.size < tensor.nbytes if tensor.buffer else True):
                    self._check_valueless(node.layer.source_names[position], tensor)
            if (rank := max(info.rank for info in node.layer.results)) > MAX_ARMNN_RANK:
                self.note(rules.RANK, what="A tensor", limit=MAX_ARMNN_RANK, rank=rank)
        note_mismatches(self, nodes)

    def check_outputs(self) -> None:
        """An application gets each output's size from the file or from a detector, whatever the parser worked out."""
        self._check_bindings()
        makers = {value: node for node in self.builder.nodes for value in node.outputs}
        detectors = [node for node in self.builder.nodes if isinstance(node.layer, layers.DetectionPostProcess)]
        if detectors:
            self._check_detection_outputs(detectors)
            return
        for index in self.graph.outputs:
            maker, declared = makers.get(value := self.values[index]), self.describe(index)
            made = self.builder.tensors[value]
            if maker and made.size != declared.size:
                finding = rules.OUTPUT_SIZE(self.tensor_name(index), made=made.shape, declared=declared.shape)
                self.objections.append(Objection(finding, maker.operator, maker.operator_type))

    def _check_bindings(self) -> None:
        graph = self.graph
        for index, count in Counter(graph.outputs).items():
            if count > 1:
                self.objections.append(Objection(rules.OUTPUT_TWICE(self.tensor_name(index), count=count)))
        for ends, indices in (("inputs", graph.inputs), ("outputs", graph.outputs)):
            for name, count in Counter(graph.tensors[index].name for index in dict.fromkeys(indices)).items():
                if count > 1:
                    self.objections.append(Objection(rules.SHARED_NAME(name, count=count, ends=ends)))

    def _check_detection_outputs(self, detectors: Sequence[Node]) -> None:
        listed = [info for node in detectors for info in node.layer.results]
        for position, index in enumerate(self.graph.outputs):
            made = self.builder.tensors[self.values[index]]
            if position >= len(listed):
                taken = "the parser reads past the list's end"
            elif listed[position].size != made.size:
                taken = f"the parser takes it for {shape_text(listed[position].shape)}"
            else:
                continue
            finding = rules.DETECTION_OUTPUTS(self.tensor_name(index), position=position, made=made.shape, taken=taken)
            self.objections.append(Objection(finding, detectors[0].operator, detectors[0].operator_type))

    def _check_valueless(self, slot: str, tensor: Tensor) -> None:
        """Only an LSTM's state is made up, as zeros."""
        if tensor.buffer or not slot.endswith("state_in"):
            kind = "sparse" if tensor.buffer else "a variable" if tensor.is_variable else "empty"
            self.note(rules.NO_VALUES, f"{slot} of {self.operator.kind}", cause=f"It is {kind}.")


def _inferred(layer: Layer) -> Shape:
    """The shape that Arm NN infers, where that is not what the layer means."""
    if isinstance(layer, layers.TransposeConvolution2d):
        layer = layer.replace(output_shape_enabled=False)
    infer = OWN_WAY.get(type(layer))
    return (infer(layer) if infer else layer.infer_shapes())[0]
