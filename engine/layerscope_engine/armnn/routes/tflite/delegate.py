"""How Arm NN's classic LiteRT delegate reads each operator. It sees the shapes that LiteRT worked out."""

from collections.abc import Sequence

import numpy as np

from layerscope_engine import layers
from layerscope_engine.base.errors import LayerscopeError, ShapeError
from layerscope_engine.formats.positional import operators
from layerscope_engine.formats.positional.lowering import Handler, Handlers
from layerscope_engine.formats.tflite import Subgraph, recurrent, values_of
from layerscope_engine.formats.tflite.importer import LiteRtImporter
from layerscope_engine.formats.tflite.lowering import DATA_TYPES, shared
from layerscope_engine.formats.tflite.resizing import settled
from layerscope_engine.graph import Node
from layerscope_engine.layers import Layer
from layerscope_engine.support import Finding, Objection
from layerscope_engine.tensors import MAX_ARMNN_RANK, QS8, Shape, TensorInfo

from . import rules
from .dynamic import known_early
from .front_end import FrontEnd
from .value_mismatches import note_mismatches

own = Handlers()
"""Handlers where the delegate differs from the shared ones."""

_INT32_ONLY = {"SLICE", "STRIDED_SLICE"}
"""The operators whose parameters' type it looks at. Those of the others it takes for int32."""
_WINDOWED = (layers.Convolution2d, layers.DepthwiseConvolution2d, layers.Pooling2d)


class Delegate(FrontEnd):
    """Reads one subgraph as if every backend said yes."""

    has_host = True
    unknown_operator, misfit = rules.DELEGATE_OPERATOR, rules.DELEGATE_FORM

    def __init__(self, graph: Subgraph) -> None:
        self._litert = LiteRtImporter(graph)
        self._litert.model("")
        self._known_early = known_early(graph)
        super().__init__(settled(self._litert))
        self.if_taken: list[Objection] = []
        """What stops the model only where the delegate takes the operator."""
        self.emptied: set[int] = set()
        """The operators whose window is larger than their input."""

    def handler(self) -> Handler | None:
        kind = self.operator.kind
        return own.get(kind) or shared[kind] if self.reading.delegate else None

    def layer_name(self) -> str:
        return f"{self.operator.kind}:{self.index}"

    def describe(self, index: int, *, constant: bool = False) -> TensorInfo:
        """Unlike the parser, it takes int8 without scales as asymmetric, and says 0 for a scale that is left out."""
        info, tensor = super().describe(index, constant=constant), self.graph.tensors[index]
        if info.dtype.is_quantised and not (tensor.quantization and tensor.quantization.scale):
            info = info.replace(scale=0.0)
        return info.replace(dtype=QS8) if tensor.type == "INT8" and not info.scales else info

    def constant(self, index: int) -> str:
        """LiteRT keeps a variable itself, and passes it in."""
        if self.graph.tensors[index].is_variable:
            return self.builder.input(self.tensor_name(index), self.describe(index))
        return super().constant(index)

    def output_shape(self, layer: Layer) -> Shape:
        return layer.results[0].shape

    def fail_if_taken(self, finding: Finding) -> None:
        self.if_taken.append(Objection(finding, self.index, self.operator.kind))

    def ints(self, position: int) -> list[int]:
        tensor, name = self.tensor(position), self.parameter_name(position)
        if tensor.type != "INT32" and (tensor.type != "INT64" or self.operator.type in _INT32_ONLY):
            raise LayerscopeError(f"It reads the {name} only as int32, not as {tensor.type.lower()}.")
        if not tensor.size:
            return []
        if tensor.buffer:
            meant = values_of(tensor).ravel()
        elif (
            self.source(position) in self._known_early
            and (known := self._litert.known(self.source(position))) is not None
        ):
            meant = known.ravel()
        elif self.operator.type == "SLICE":  # What it reads has not been written yet, and is usually zero.
            self.note(rules.DELEGATE_DYNAMIC, name)
            return [0] * tensor.size
        else:
            raise LayerscopeError(f"Its {name} is computed.")
        read = np.frombuffer(meant.tobytes(), "<i4", meant.size).tolist()
        if read != meant.tolist():
            self.fail_if_taken(rules.DELEGATE_WIDE(name, operator=self.operator.kind, meant=meant.tolist(), read=read))
        return list(read)

    def number(self, position: int, name: str, types: Sequence[str]) -> float:
        """An input that holds one value, which the delegate copies into the layer."""
        tensor = self.tensor(position)
        if tensor.size != 1 or tensor.type not in types:
            raise LayerscopeError(f"Its {name} is not one value of a type that it reads: {', '.join(types).lower()}.")
        if not tensor.buffer:
            self.note(rules.DELEGATE_DYNAMIC, name)
            return 0
        return float(values_of(tensor).item())

    def check_tensors(self) -> None:
        for tensor in self.touched():
            if tensor.type not in DATA_TYPES:
                self.note(rules.DELEGATE_TYPE, tensor.name, type=tensor.type.lower())
            if len(tensor.shape) > MAX_ARMNN_RANK:
                self.note(rules.DELEGATE_SHAPE, tensor.name, shape=tensor.shape)

    def check_layers(self, nodes: Sequence[Node]) -> None:
        layer = nodes[0].layer
        if isinstance(layer, _WINDOWED) and _overhangs(layer):
            self.emptied.add(self.index)
            self.note(
                rules.DELEGATE_FORM, cause="Its window is larger than its input, so LiteRT gives it an empty output."
            )
        elif cause := self._unusable(layer):
            self.note(rules.DELEGATE_FORM, cause=cause, inputs=len(self.operator.inputs))
        else:
            note_mismatches(self, nodes)

    def _unusable(self, layer: Layer) -> str:
        kind = self.operator.type
        match layer:
            case _ if self.options.get("fused_activation_function") == "SIGN_BIT":
                return "Its fused activation is SIGN_BIT."
            case layers.Concat() if len(layer.inputs) < 2:
                return "It joins fewer than two tensors."
            case layers.Concat() if not all(info.size for info in layer.inputs):
                return "One of its inputs is empty."
            case layers.Tile() if len(layer.descriptor.multiples) != layer.input.rank:
                return "It tiles a scalar."
            case layers.TransposeConvolution2d() if len(self.operator.inputs) != 3:
                return "It has a fourth input, for a bias. Add the bias in an operator of its own."
            case layers.TransposeConvolution2d() if not (layer.weights.constant and self.tensor(0).buffer):
                return "Its weights or its output shape are not constant."
            case layers.Lstm() | layers.UnidirectionalSequenceLstm() if not all(_members_constant(layer)):
                return "Its weights are not constant."
            case layers.Gather() if layer.output.rank != layer.input0.rank + layer.input1.rank - 1:
                return "It has a scalar index or batch_dims."
            case layers.StridedSlice() if len(layer.descriptor.begin) != len(self.tensor(0).shape):
                return "Its begin, end and stride do not have one entry for each dimension."
            case layers.Transpose() if min(self.ints(1), default=0) < 0:
                return "Its permutation has a negative axis."
            case layers.Reshape() if kind == "SQUEEZE" and layer.input.rank > 4:
                return "Its input has more than 4 dimensions."
            case layers.Reshape() if not layer.output.shape:
                return "It makes a scalar. Keep a dimension of size 1."
            case layers.Splitter() if self.options.get("axis", 0) < 0:
                return "Its axis is negative."
        return ""


def _overhangs(layer: Layer) -> bool:
    try:
        layer.infer_shapes()
    except ShapeError as error:
        return error.field == "input"
    return False


def _members_constant(layer: Layer) -> list[bool]:
    members = [getattr(layer, slot.name) for slot in layer.source_slots if slot.role == "member"]
    return [info.constant for info in members if info]


@own("UNIDIRECTIONAL_SEQUENCE_LSTM")
def sequence_lstm(op: Delegate) -> str:
    return recurrent.armnn_sequence(op, recurrent.lstm_sources(op))


@own("FULLY_CONNECTED")
def fully_connected(op: Delegate) -> str:
    """It flattens only an input of more than two dimensions, and reads no weights_format."""
    return operators.multiply_rows(op, op.result().shape, flatten=op.info(0).rank > 2)


@own("RESHAPE")
def reshape(op: Delegate) -> str:
    """The target is the option, and the output's shape is LiteRT's, which prefers the second input."""
    target = operators.stretched(op.options["new_shape"] or op.ints(1), op.info(0).size)
    if not target:
        raise LayerscopeError("It makes a scalar. Keep a dimension of size 1.")
    return op.add(layers.Reshape, op.value(0), shape=op.result().shape, target_shape=target)


@own("SQUEEZE")
def squeeze(op: Delegate) -> str:
    """Among several axes, it passes over the negative ones."""
    shape, axes = op.shape(0), op.options["squeeze_dims"]
    if len(axes) > 1:
        return op.reshape(op.value(0), [size for axis, size in enumerate(shape) if size != 1 or axis not in axes])
    return op.reshape(op.value(0), operators.squeezed(shape, axes))


@own("PADV2")
def pad_with_value(op: Delegate) -> str:
    value = op.number(2, "padding value", ("FLOAT32", "INT8", "UINT8"))
    return op.add(layers.Pad, op.value(0), pad_list=op.pairs(1), pad_value=value)


@own("FILL")
def fill(op: Delegate) -> str:
    return op.add(layers.Fill, op.value(0), value=op.number(1, "value", ("FLOAT32", "INT32")))
