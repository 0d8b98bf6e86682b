"""What a fixed model is kept in, which decides how its layers are judged: a .tflite file, or only memory."""

import contextlib
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

from layerscope_engine import layers
from layerscope_engine.formats.open_inputs import Declared
from layerscope_engine.formats.tflite import File, TfLiteSource, lower
from layerscope_engine.formats.tflite.emitting import file_of
from layerscope_engine.graph import Model, Node, Weights
from layerscope_engine.graph.derived import Derived
from layerscope_engine.graph.edits import Nodes, extracted
from layerscope_engine.graph.index import Index
from layerscope_engine.layers import Layer
from layerscope_engine.tensors.quantisation import recoded

from .tflite import PASSES, FilePass


class Medium:
    """Layers in memory, which the backends alone judge. Each node is fixed on its own."""

    passes: Sequence[FilePass] = ()
    is_writable = True

    def __init__(self, model: Model) -> None:
        self.model = model

    def numbers(self) -> list[int]:
        """Numbers the model's nodes, so that those which are fixed together share a number."""
        return list(range(len(self.model.nodes)))

    def as_judged(self, model: Model) -> Model:
        """Returns the model as its fixed copies are planned: as one that its source does not hold."""
        return replace(model, nodes=tuple(replace(node) for node in model.nodes))

    def piece(self, nodes: Nodes) -> Model:
        """Returns what some nodes compute, for rewrites to work on."""
        return extracted(self.model, nodes)

    def alone(self, layer: Layer) -> Model:
        """Returns a model of one layer that is judged as this model's layers will be."""
        return replace(Model.of(layer), source=self.model.source)

    def open_axes(self, value: str) -> Sequence[int]:
        """Lists the axes of a value whose sizes can still change. Where its shape is not known, all can."""
        return () if self.model.tensors[value].is_static else (0, 1)

    def open_inputs(self) -> dict[str, Declared]:
        """Returns the inputs that have an open dimension other than the batch, with "?" for each open one."""
        found: dict[str, Declared] = {}
        for name in self.model.inputs:
            info, axes = self.model.tensors[name], self.open_axes(name)
            if any(axes):
                sizes = tuple("?" if axis in axes else size for axis, size in enumerate(info.shape))
                found[name] = sizes if info.is_static else None
        return found

    def operator_for(self, layer: Layer) -> str | None:
        """Names the operator that a layer is written as, if it is written at all."""
        return None

    def unchanged_on_disk(self) -> contextlib.AbstractContextManager[object]:
        """Fails, on leaving it, if the weights' file has changed. That would else pass for a model with no fix."""
        return contextlib.nullcontext()


class TfLiteMedium(Medium):
    """A .tflite file, which the front end judges too. An operator is fixed as a whole."""

    passes = PASSES

    def __init__(self, model: Model, source: TfLiteSource) -> None:
        super().__init__(model)
        self.file, self.is_writable = source.file, not source.file.newer
        self._index = Index(model.nodes, model.outputs)
        self._tensors = {name: self.file.subgraphs[0].tensors[index] for index, name in source.values.items()}

    def numbers(self) -> list[int]:
        after = len(self.file.subgraphs[0].operators) + max(
            (node.operator or 0 for node in self.model.nodes), default=0
        )
        return [after + n if node.operator is None else node.operator for n, node in enumerate(self.model.nodes)]

    def as_judged(self, model: Model) -> Model:
        return model

    def piece(self, nodes: Nodes) -> Model:
        """Weights that the file only stores smaller, as in Float16, count as the constants that they become."""
        piece = super().piece(nodes)
        unpacked = {name: weights for name in piece.inputs if (weights := self._unpacked(name))}
        return replace(
            piece,
            nodes=tuple(_with_constants(node, unpacked.keys()) for node in nodes),
            tensors={**piece.tensors, **{name: piece.tensors[name].replace(constant=True) for name in unpacked}},
            inputs=tuple(name for name in piece.inputs if name not in unpacked),
            constants={**piece.constants, **unpacked},
        )

    def _unpacked(self, value: str) -> Weights | None:
        writer = self._index.writer(value)
        if (
            not writer
            or not isinstance(writer.layer, layers.Dequantize)
            or writer.inputs[0] not in self.model.constants
        ):
            return None
        stored, real = writer.layer.input, writer.layer.output
        return Derived(recoded, (self.model.constants[writer.inputs[0]],), real, (stored, real))

    def alone(self, layer: Layer) -> Model:
        return lower(_file_of(layer))

    def open_axes(self, value: str) -> Sequence[int]:
        signature = self._tensors[value].shape_signature if value in self._tensors else ()
        return [axis for axis, size in enumerate(signature) if size == -1]

    def operator_for(self, layer: Layer) -> str | None:
        return _file_of(layer).subgraphs[0].operators[0].kind

    def unchanged_on_disk(self) -> contextlib.AbstractContextManager[object]:
        return self.file.origin.open() if self.file.origin else contextlib.nullcontext()


def medium_of(model: Model) -> Medium:
    return TfLiteMedium(model, model.source) if isinstance(model.source, TfLiteSource) else Medium(model)


def _file_of(layer: Layer) -> File:
    return file_of(layer, lambda info: bytes(info.nbytes))


def _with_constants(node: Node, values: Collection[str]) -> Node:
    """Tells a node's layer that these of its sources are constant."""
    layer = node.layer
    sources = zip(layer.source_names, node.inputs, strict=True)
    changes: dict[str, Any] = {
        slot: layer.tensors[slot].replace(constant=True)
        for slot, value in sources
        if value in values and slot in layer.slots
    }
    if isinstance(layer, layers.FullyConnected) and "weights" in changes:
        changes["constant_weights"] = True
    return replace(node, layer=layer.replace(**changes)) if changes else node
