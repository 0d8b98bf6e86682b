"""Arm NN's classic LiteRT delegate, derived from its source alone. It sees the shapes that LiteRT worked out."""

from collections.abc import Sequence

from layerscope_engine import layers
from layerscope_engine.base.errors import LayerscopeError
from layerscope_engine.formats.positional.lowering import Handler
from layerscope_engine.formats.tflite import File, recurrent, values_of
from layerscope_engine.formats.tflite.importer import LiteRtImporter
from layerscope_engine.formats.tflite.lowering import DATA_TYPES, shared
from layerscope_engine.formats.tflite.resizing import settled
from layerscope_engine.graph import Node
from layerscope_engine.layers import Layer
from layerscope_engine.support import Objection
from layerscope_engine.tensors import MAX_ARMNN_RANK, QS8, Shape, TensorInfo

from . import rules
from .dynamic import dynamic_operators
from .front_end import FrontEnd
from .value_mismatches import note_mismatches

_SCALAR_AS_VECTOR = {"STRIDED_SLICE", "TILE"}
"""The delegate gives their scalar outputs one dimension, as it does a constant's DEQUANTIZE. Others get no shape."""


def _sequence(op: FrontEnd) -> str:
    return recurrent.armnn_sequence(op, recurrent.lstm_sources(op))


class Delegate(FrontEnd):
    has_host = True
    unknown_operator, misfit = rules.DELEGATE_OPERATOR, rules.DELEGATE_FORM

    def __init__(self, file: File) -> None:
        importer = LiteRtImporter(file.subgraphs[0])
        importer.model("")
        super().__init__(settled(importer))
        for index in dynamic_operators(file):
            kind = self.graph.operators[index].kind
            self.objections.append(Objection(rules.DELEGATE_DECLINED(operator=kind), index, kind))

    def handler(self) -> Handler | None:
        if self.operator.type == "UNIDIRECTIONAL_SEQUENCE_LSTM":
            return _sequence
        return shared[self.operator.kind] if self.reading.delegate else None

    def layer_name(self) -> str:
        return f"{self.operator.kind}:{self.index}"

    def describe(self, index: int, *, constant: bool = False) -> TensorInfo:
        """Unlike the parser, it takes int8 without scales as asymmetric."""
        info = super().describe(index, constant=constant)
        return info.replace(dtype=QS8) if self.graph.tensors[index].type == "INT8" and not info.scales else info

    def output_shape(self, layer: Layer) -> Shape:
        return layer.results[0].shape

    def ints(self, position: int) -> list[int]:
        tensor, name = self.tensor(position), self.parameter_name(position)
        if tensor.size and not tensor.buffer:
            raise self.refusal(rules.DELEGATE_DYNAMIC, name)
        if tensor.type != "INT32" and not (tensor.type == "INT64" and tensor.size == 1):
            raise LayerscopeError(f"It reads the {name} only as int32, not as {tensor.type.lower()}.")
        return list(values_of(tensor).ravel().tolist())

    def check_tensors(self) -> None:
        kind, outputs = self.operator.type, [self.graph.tensors[index] for index in self.operator.outputs]
        takes_scalar = kind in _SCALAR_AS_VECTOR or (kind == "DEQUANTIZE" and self.has(0) and self.info(0).constant)
        for tensor in self.touched():
            if tensor.type not in DATA_TYPES:
                self.note(rules.DELEGATE_TYPE, tensor.name, type=tensor.type.lower())
            is_shapeless = not tensor.size or not (tensor.shape or takes_scalar)
            if len(tensor.shape) > MAX_ARMNN_RANK or (is_shapeless and tensor in outputs):
                self.note(rules.DELEGATE_SHAPE, tensor.name, shape=tensor.shape)

    def check_layers(self, nodes: Sequence[Node]) -> None:
        if cause := self._unusable(nodes[0].layer):
            self.note(rules.DELEGATE_FORM, cause=cause)
        else:
            note_mismatches(self, nodes)

    def _unusable(self, layer: Layer) -> str:
        kind, o = self.operator.type, self.options
        match layer:
            case _ if o.get("fused_activation_function") == "SIGN_BIT":
                return "Its fused activation is SIGN_BIT."
            case layers.Concat() if len(layer.inputs) < 2:
                return "It joins fewer than two tensors."
            case layers.TransposeConvolution2d() if len(self.operator.inputs) != 3:
                return "It has a fourth input, for a bias. Add the bias in an operator of its own."
            case layers.TransposeConvolution2d() if not (layer.weights.constant and self.tensor(0).buffer):
                return "Its weights or its output shape are not constant."
            case layers.Gather() if layer.output.rank != layer.input0.rank + layer.input1.rank - 1:
                return "It has a scalar index or batch_dims."
            case layers.StridedSlice() if len(layer.descriptor.begin) != layer.input.rank:
                return "Its begin, end and stride do not have one entry for each dimension."
            case layers.Reshape() if kind == "SQUEEZE" and layer.input.rank > 4:
                return "Its input has more than 4 dimensions."
            case layers.Stack() | layers.Splitter() if o.get("axis", 0) < 0:
                return "Its axis is negative."
            case layers.Pad() if kind == "PADV2" and self.tensor(2).type not in ("FLOAT32", "INT8", "UINT8"):
                return "Its padding value is not float32, int8 or uint8."
        return ""
