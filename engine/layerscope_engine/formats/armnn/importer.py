"""What a file's records mean: the network that was serialised, in today's form whatever its feature versions."""

import contextlib
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from layerscope_engine import layers
from layerscope_engine.base.errors import ShapeError
from layerscope_engine.graph import Model, ModelBuilder, Weights
from layerscope_engine.layers import Layer
from layerscope_engine.layers.descriptor import Descriptor
from layerscope_engine.layers.recurrent import FullLstm
from layerscope_engine.tensors import Shape, TensorInfo

from ..flatbuffer import Damaged
from .descriptors import descriptor_of, is_newer, layer_type_of
from .records import Connection, File, Record, Stored

if TYPE_CHECKING:
    from numpy.typing import NDArray

Sources = dict[str, str | list[str]]
"""The values that a layer reads, by slot."""

_STORED_NAMES = {"var": "variance"}
_UNSIGNED = 2**32
_STRETCH = _UNSIGNED - 1
"""In a Reshape's target, -1 as an unsigned number."""
_WRAPPED_PAD = 2**30
_OLD_DEPTHWISE_AXES = (3, 2, 0, 1)
"""Where each axis of [M, I, H, W] goes in [H, W, I, M]."""


def in_new_layout(info: TensorInfo) -> TensorInfo:
    """Returns depthwise weights of the shape [M, I, H, W] as [1, H, W, I*M]."""
    multiplier, channels, height, width = info.shape
    moved = info.with_shape((1, height, width, channels * multiplier))
    if info.quantization_dim is None or info.quantization_dim >= info.rank:
        return moved
    return moved.replace(quantization_dim=_OLD_DEPTHWISE_AXES[info.quantization_dim])


@dataclass(frozen=True, slots=True, eq=False)
class InNewLayout:
    """The values of depthwise weights that the file holds as [M, I, H, W]."""

    old: Stored

    def read(self) -> "NDArray[Any]":
        return self.old.read().transpose(2, 3, 1, 0).reshape(in_new_layout(self.old.info).shape)


def is_called_for(slot: str, descriptor: Any) -> bool:
    """Says whether a descriptor switches on one of its layer's optional tensors."""
    if slot == "biases":
        return bool(descriptor.bias_enabled)
    if descriptor.cifg_enabled and (slot.startswith("input_") or "_to_input_" in slot):
        return False
    switches = {"cell_to_": "peephole_enabled", "projection_": "projection_enabled", "_norm_": "layer_norm_enabled"}
    return all(getattr(descriptor, switch) for part, switch in switches.items() if part in slot)


def stretched(target: Shape, source: TensorInfo) -> Shape:
    """Returns a Reshape's target, in which one size may be left to follow from the others."""
    rest = math.prod(size for size in target if size != _STRETCH)
    if target.count(_STRETCH) != 1 or not rest:
        return target
    return tuple(min(source.size // rest, _STRETCH) if size == _STRETCH else size for size in target)


def with_results(
    kind: type[Layer], sources: Mapping[str, Any], results: Sequence[TensorInfo], descriptor: Descriptor
) -> Layer:
    """Returns a layer whose outputs are given in slot order."""
    slots = kind.result_slots
    outputs = {slots[0].name: results} if slots[0].many else dict(zip([s.name for s in slots], results, strict=True))
    return kind.exactly({**sources, **outputs}, descriptor)


class Importer:
    """Builds the Model. Arm NN's deserializer overrides the steps at which it reads a file otherwise."""

    def __init__(self, file: File) -> None:
        self.file, self.builder = file, ModelBuilder()
        self.values: dict[tuple[int, int], str] = {}
        """By the position of a layer and its output slot."""
        self._output_names = {
            (record.inputs[0].source, record.inputs[0].slot): record.name
            for record in (file.layers[position] for position in reversed(file.outputs))
            if record.name
        }
        self._reserved = set(self._output_names.values())

    def model(self, name: str) -> Model:
        file, builder = self.file, self.builder
        for record in (file.layers[position] for position in file.inputs):
            self.values[record.position, 0] = builder.input(record.name or self._name(record, 0), record.outputs[0])
        for record in (file.layers[position] for position in file.order):
            builder.begin(record.name, record.position, record.kind)
            if record.kind == "Constant":
                self.values[record.position, 0] = builder.constant(self._name(record, 0), *self.constant(record))
            elif record.kind not in ("Input", "Output"):
                made = self.add(record, [self._operand(record, connection) for connection in record.inputs])
                self.values.update({(record.position, slot): value for slot, value in enumerate(made)})
        ends = [file.layers[position].inputs[0] for position in file.outputs]
        return builder.finish([self.values[end.source, end.slot] for end in ends], name)

    def _name(self, record: Record, slot: int) -> str:
        """A value takes the name of the Output layer that reads it, or else that of its own layer."""
        if (record.position, slot) in self._output_names:
            return self._output_names[record.position, slot]
        name = f"{record.name}:{slot}" if record.name and slot else record.name
        return name if name and name not in self._reserved else f"{name or record.kind}_{record.position}"

    def _names(self, record: Record) -> list[str]:
        return [self._name(record, slot) for slot in range(len(record.outputs))]

    def constant(self, record: Record) -> tuple[TensorInfo, Weights]:
        """Returns a Constant layer's tensor, as its readers see it, and its values."""
        info, stored = record.outputs[0], record.members.get("input")
        if stored is None or not info.is_static or info.nbytes != stored.info.nbytes:
            raise Damaged(f"the values of {record} do not fit its output")
        return info, Stored(info, stored.buffer)

    def _operand(self, record: Record, connection: Connection) -> str:
        """A Reshape stands for an input slot that sees its source as another tensor."""
        value, seen = self.values[connection.source, connection.slot], connection.seen_as
        info = self.builder.tensors[value]
        if seen is None or seen == info.replace(constant=False):
            return value
        if not seen.is_static or seen.nbytes != self.file.layers[connection.source].outputs[connection.slot].nbytes:
            raise Damaged(f"{record} takes an input as {seen}, which its source does not fit")
        layer = layers.Reshape.exactly({"input": info, "output": seen}, {"target_shape": seen.shape})
        return self.builder.node(layer, [value], [f"{value}:view"])[0]

    def add(self, record: Record, operands: Sequence[str]) -> Sequence[str]:
        """Adds a layer that reads these values. Returns a value for each of the record's outputs."""
        if is_newer(record):
            return self.stand_in(record, operands)
        kind, descriptor = layer_type_of(record), descriptor_of(record)
        sources = self._sources(record, kind, descriptor, operands)
        tensors: dict[str, Any] = {}
        inputs: list[str] = []
        for slot, held in sources.items():
            values = [held] if isinstance(held, str) else held
            infos = [self.builder.tensors[value] for value in values]
            tensors[slot] = infos[0] if isinstance(held, str) else infos
            inputs += values
        results, names = list(record.outputs), self._names(record)
        if kind is layers.UnidirectionalSequenceLstm and len(results) == 1:  # Older files leave out the two states.
            results[:0] = [tensors[state].replace(constant=False) for state in ("output_state_in", "cell_state_in")]
            names[:0] = [f"{names[0]}:output_state", f"{names[0]}:cell_state"]
        if not results or (len(results) != len(kind.result_slots) and not kind.result_slots[0].many):
            raise Damaged(f"{record} has other output slots than any {record.kind} layer has")
        layer = self.layer(record, tensors, with_results(kind, tensors, results, descriptor))
        return self.builder.node(layer, inputs, names, name=record.name)[-len(record.outputs) :]

    def stand_in(self, record: Record, operands: Sequence[str]) -> Sequence[str]:
        return self.builder.stand_in(operands, record.outputs, self._names(record))

    def _sources(self, record: Record, kind: type[Layer], descriptor: Descriptor, operands: Sequence[str]) -> Sources:
        """Operands fill their slots in order. Weights for which none is left are within the layer, as in old files."""
        if kind.source_slots[0].many:
            return {kind.source_slots[0].name: list(operands)}
        sources: Sources = {}
        left = list(operands)
        for slot in kind.source_slots:
            stored = record.members.get(_STORED_NAMES.get(slot.name, slot.name))
            if slot.optional and not is_called_for(slot.name, descriptor):
                continue
            if slot.role == "operand" and left:
                sources[slot.name] = left.pop(0)
            elif stored:
                sources[slot.name] = self._member(record, slot.name, stored)
            elif not (issubclass(kind, FullLstm) and slot.name == "projection_bias"):
                raise Damaged(f"{record} lacks its {slot.name.replace('_', ' ')}")
        if left:
            raise Damaged(f"{record} has more input slots than its descriptor allows")
        return sources

    def _member(self, record: Record, slot: str, stored: Stored) -> str:
        name = f"{record.name or f'{record.kind}_{record.position}'}:{slot}"
        if (record.kind, slot) != ("DepthwiseConvolution2d", "weights") or self.file.has_new_depthwise_layout:
            return self.builder.constant(name, stored.info, stored)
        if stored.info.rank != len(_OLD_DEPTHWISE_AXES):
            raise Damaged(f"the weights of {record} are not of 4 dimensions")
        return self.builder.constant(name, in_new_layout(stored.info), InNewLayout(stored))

    def layer(self, record: Record, sources: Mapping[str, Any], layer: Layer) -> Layer:
        """Completes a layer with what the format has no place for, as far as its tensors tell."""
        if isinstance(layer, layers.ArgMinMax):
            layer = layer.replace(output_type=layer.output.dtype)
        elif isinstance(layer, layers.Reshape):
            layer = layer.replace(target_shape=stretched(layer.descriptor.target_shape, layer.input))
        elif isinstance(layer, layers.TransposeConvolution2d):
            layer = layer.replace(**dict.fromkeys(wrapped_pads(layer), 0))
            if needs_output_shape(layer):
                layer = layer.replace(output_shape_enabled=True, output_shape=layer.output.shape)
        elif isinstance(layer, layers.Stack) and layer.descriptor.axis >= _UNSIGNED - layer.output.rank:
            layer = layer.replace(axis=layer.descriptor.axis - _UNSIGNED + layer.output.rank)  # A negative one.
        elif isinstance(layer, layers.UnidirectionalSequenceLstm):
            layer = with_whole_states(layer)
        if all(info.is_static for info in layer.results):
            return layer
        with contextlib.suppress(ShapeError):
            pairs = zip(layer.results, layer.infer_results(), strict=True)
            results = [given if given.is_static else given.with_shape(inferred.shape) for given, inferred in pairs]
            return with_results(type(layer), sources, results, layer.descriptor)
        return layer


def with_whole_states(layer: layers.UnidirectionalSequenceLstm) -> Layer:
    """Gives the two last states the shapes of the first. Arm NN's TfLite parser can declare others."""
    return layer.replace(
        output_state_out=layer.output_state_out.with_shape(layer.output_state_in.shape),
        cell_state_out=layer.cell_state_out.with_shape(layer.cell_state_in.shape),
    )


def wrapped_pads(layer: layers.TransposeConvolution2d) -> list[str]:
    """Names the fields that hold half of a negative padding, which Arm NN's TfLite parser takes for unsigned."""
    sides = ("pad_top", "pad_bottom", "pad_left", "pad_right")
    return [side for side in sides if getattr(layer.descriptor, side) >= _WRAPPED_PAD]


def needs_output_shape(layer: layers.TransposeConvolution2d) -> bool:
    """Says whether the layer has an output of other sides than its descriptor gives."""
    if not (layer.input.is_static and layer.output.is_static):
        return False
    try:
        return layer.infer_shapes() != (layer.output.shape,)
    except ShapeError:
        return False
