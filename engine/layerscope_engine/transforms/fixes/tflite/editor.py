"""A .tflite file while a pass changes its records."""

from dataclasses import replace

from layerscope_engine.formats.tflite import (
    ABSENT,
    File,
    GraphBuilder,
    Operator,
    Subgraph,
    Tensor,
    values_of,
)
from layerscope_engine.formats.tflite.dequantising import Dequantised, can_dequantise
from layerscope_engine.formats.tflite.editing import holding, rebuilt, touched, without_idle_subgraphs
from layerscope_engine.formats.tflite.emitting import emit_layer
from layerscope_engine.formats.tflite.importer import LiteRtImporter
from layerscope_engine.formats.tflite.pins import with_pins
from layerscope_engine.formats.tflite.writer import MAX_BYTES
from layerscope_engine.layers import Reshape
from layerscope_engine.tensors import TensorInfo
from layerscope_engine.tensors.quantisation import Array, recoded

UNPACKING = ("DEQUANTIZE", "DENSIFY")


class Editor(GraphBuilder):
    """For the changes that a Model cannot express: of loops, variables, signatures and storage.

    `slots` holds what stands in the place of each of the original's operators. Tensors keep their indices.
    """

    def __init__(self, file: File) -> None:
        super().__init__()
        self.file, self.graph = file, file.subgraphs[0]
        self.tensors, self.inputs, self.outputs = [*self.graph.tensors], [*self.graph.inputs], [*self.graph.outputs]
        self.signatures = [dict(signature) for signature in file.signature_defs]
        self.slots = [[operator] for operator in self.graph.operators]
        self.makers = {index: number for number, [operator] in enumerate(self.slots) for index in operator.outputs}
        self.drops_subgraphs = False
        """Whether the other subgraphs go, once nothing refers to them."""
        self.pinned: set[int] = set()
        """The tensors whose sizes the new operators rely on."""

    def numbered(self, *kinds: str) -> list[tuple[int, Operator]]:
        """The original's operators of these kinds."""
        return [(number, operator) for number, operator in enumerate(self.graph.operators) if operator.kind in kinds]

    def place(self, number: int) -> None:
        """Puts the operators that were added since the last call in the place of one of the original's."""
        self.slots[number], self.operators = self.operators, []

    def changed(self) -> set[int]:
        """The operators that were replaced, or whose tensors have other shapes."""
        old = self.graph.tensors
        return {
            number
            for number, operator in enumerate(self.graph.operators)
            if self.slots[number] != [operator] or any(self.tensors[i].shape != old[i].shape for i in touched(operator))
        }

    def is_unchanged(self) -> bool:
        return not self.drops_subgraphs and not self.changed() and tuple(self.tensors) == self.graph.tensors

    def info(self, index: int) -> TensorInfo:
        return LiteRtImporter(Subgraph((self.tensors[index],), (), (), ())).describe(0)

    def copy(self, source: int, result: int) -> None:
        """Adds a RESHAPE."""
        layer = Reshape.exactly({"input": self.info(source), "output": self.info(result)})
        emit_layer(self, layer, [source], [result])

    def real_values(self, index: int) -> Array:
        tensor, info = self.unpacked(index), self.info(index)
        if can_dequantise(tensor) and info.is_scaled:
            return Dequantised(tensor).read()
        return recoded(values_of(tensor), info, TensorInfo(info.shape))

    def unpacked(self, index: int) -> Tensor:
        """A tensor, as a constant if the file only decompresses it from one."""
        tensor = self.tensors[index]
        maker = self.graph.operators[self.makers[index]] if index in self.makers and not tensor.buffer else None
        if not maker or maker.type not in UNPACKING or len(maker.inputs) != 1 or maker.inputs[0] == ABSENT:
            return tensor
        source = self.unpacked(maker.inputs[0])
        if not source.buffer or tensor.nbytes > MAX_BYTES:
            return tensor
        return holding(tensor, values_of(source) if maker.type == "DENSIFY" else self.real_values(maker.inputs[0]))

    def is_open(self, number: int) -> bool:
        """Says whether the operator has a tensor with an open dimension other than its batch."""
        return any(-1 in self.tensors[i].shape_signature[1:] for i in touched(self.graph.operators[number]))

    def result(self) -> tuple[File, list[int | None]]:
        """Returns the changed file, and for each of its operators the number of the one that it stands for."""
        placed = [(number, operator) for number, slot in enumerate(self.slots) for operator in slot]
        signed = replace(self.file, signature_defs=tuple(self.signatures))
        file, origins = rebuilt(signed, self.tensors, placed, self.inputs, self.outputs)
        if self.drops_subgraphs:
            file = without_idle_subgraphs(file)
        return with_pins(file, (self.tensors[index].name for index in self.pinned)), origins
