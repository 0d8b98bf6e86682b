"""What the deserializer makes of a model that came from a .armnn file."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from layerscope_engine import layers
from layerscope_engine.formats.armnn import ArmnnSource, File, Record
from layerscope_engine.formats.armnn.descriptors import newer_choice
from layerscope_engine.formats.armnn.importer import (
    Importer,
    InNewLayout,
    in_new_layout,
    needs_output_shape,
    stretched,
    wrapped_pads,
)
from layerscope_engine.graph import Model, Weights
from layerscope_engine.layers import Layer
from layerscope_engine.support import Finding, Network, Objection
from layerscope_engine.tensors import TensorInfo, same_encoding
from layerscope_engine.tensors.info import MAX_ARMNN_RANK
from layerscope_engine.tensors.values import MAX_ELEMENTS

from ..terminals import with_terminals
from . import rules
from .checks import binding_failures, first_output_at, refusals


def by_deserializer(model: Model) -> Network:
    assert isinstance(model.source, ArmnnSource)
    return Deserializer(model.source.file).network(model.name)


def _notes(model: Model) -> Iterator[str]:
    if any(node.layer.kind == "Reshape" and node.operator_type != "Reshape" for node in model.nodes):
        yield "An input slot that overrides its tensor is shown as a Reshape, for which Arm NN needs no layer."
    if any(isinstance(layer, layers.UnidirectionalSequenceLstm) and layer.input.is_scaled for layer in model.layers):
        yield (
            "The format has no place for the intermediate scales of an integer UnidirectionalSequenceLstm, so they "
            "are 0. Give Arm NN the original .tflite."
        )


class Deserializer(Importer):
    def __init__(self, file: File) -> None:
        super().__init__(file)
        self.objections: list[Objection] = []
        self._decoded = {
            connection.source
            for record in file.layers
            if record.kind not in ("Output", "Reshape")
            for connection in record.inputs
        }
        """The layers whose output is read by one that heeds its quantisation."""

    def network(self, name: str) -> Network:
        model = self.model(name)
        for record, finding in binding_failures(self.file):
            self._object(record, finding)
        for position in self.file.inputs:
            self._check_shapes(self.file.layers[position])
        return Network(with_terminals(model), tuple(self.objections), tuple(_notes(model)))

    def _object(self, record: Record, finding: Finding) -> None:
        self.objections.append(Objection(finding, record.position, record.kind, fatal=not finding.is_about_values))

    def _check_shapes(self, record: Record) -> None:
        for slot, info in enumerate(record.outputs):
            if not info.is_static:
                self._object(record, rules.UNKNOWN_SHAPE(f"Output {slot}", tensor=str(info)))

    def constant(self, record: Record) -> tuple[TensorInfo, Weights]:
        if self.file.has_new_depthwise_layout:
            return super().constant(record)
        stored = record.members["input"]
        if stored.info.rank != 4:
            self._object(record, rules.OLD_CONSTANT(shape=stored.info.shape))
            return super().constant(record)
        made = in_new_layout(stored.info)
        if made.shape != record.outputs[0].shape or sum(size > 1 for size in made.shape) > 1:
            self._object(record, rules.PERMUTED_CONSTANT(shape=stored.info.shape, made=made.shape))
        return made, InNewLayout(stored)

    def add(self, record: Record, operands: Sequence[str]) -> Sequence[str]:
        found = list(refusals(self.file, record))
        for finding in found:
            self._object(record, finding)
        if found:
            return self.stand_in(record, operands)
        if record.kind == "Activation" and record.descriptor:
            number, function = newer_choice(record), record.descriptor["activation_function"]
            if number is not None or function == "SoftReLu":
                named = function if number is None else f"number {number}, which is a later release's"
                self._object(record, rules.ACTIVATION(function=named))
                record = replace(record, descriptor={**record.descriptor, "activation_function": "Sigmoid"})
        return super().add(record, operands)

    def layer(self, record: Record, sources: Mapping[str, Any], layer: Layer) -> Layer:
        if isinstance(layer, layers.Reshape):
            return self._reshape(record, layer)
        self._check_shapes(record)
        if isinstance(layer, layers.TransposeConvolution2d) and (sides := wrapped_pads(layer)):
            self._object(record, rules.WRAPPED_PADDING(sides[0], size=getattr(layer.descriptor, sides[0])))
        elif isinstance(layer, layers.TransposeConvolution2d) and needs_output_shape(layer):
            self._object(record, rules.OUTPUT_SHAPE(shape=layer.output.shape, wanted=layer.infer_shapes()[0]))
        return layer.replace(axis=None) if isinstance(layer, layers.Splitter) else layer

    def _reshape(self, record: Record, layer: layers.Reshape) -> Layer:
        """The output in the file is passed over, for the input in the target's shape."""
        source = first_output_at(self.file, record.inputs[0])
        assert source, "`refusals` has objected"
        target = stretched(layer.descriptor.target_shape, source)
        if not 1 <= len(target) <= MAX_ARMNN_RANK or math.prod(filter(None, target)) > MAX_ELEMENTS:
            self._object(record, rules.TARGET_SHAPE(shape=target))
            return layer
        made = source.with_shape(target)
        if not same_encoding(made, layer.output) and record.position in self._decoded:
            self._object(record, rules.RESHAPE_ENCODING(declared=str(layer.output), made=str(made)))
        return layer.replace(output=made, target_shape=target)
