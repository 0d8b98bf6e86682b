"""LiteRT's reading of a file: what the model computes. Like LiteRT, it works out each shape from the inputs."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from layerscope_engine.base.errors import LayerscopeError, brief
from layerscope_engine.graph import Operation
from layerscope_engine.tensors import QS8, QSYMM8, Shape, TensorInfo, shape_text

from ..positional.lowering import Handlers
from .dequantising import Dequantised, can_dequantise
from .folding import FOLDS, MAX_FOLDED, folded
from .lowering import DATA_TYPES, Lowering, shared
from .records import ABSENT, STORAGE, Quantization, Subgraph, Tensor
from .weights import Stored, values_of

own = Handlers()
"""Handlers where LiteRT differs from Arm NN's front ends, and for operators that they lack."""
_ON_COMPLEX = {"RFFT2D": (2,), "RESHAPE": (1, 2), "SQUEEZE": (1,), "COMPLEX_ABS": (1,), "REAL": (1,), "IMAG": (1,)}
"""Each with the numbers of inputs that it can have."""


def _is_foreign(tensor: Tensor) -> bool:
    """Whether no TensorInfo describes the tensor."""
    scales = tensor.quantization or Quantization()
    if scales.details_type != "NONE" or (len(scales.scale) > 1 and any(scales.zero_point)):
        return True
    return tensor.type not in DATA_TYPES and not (tensor.type == "INT4" and tensor.buffer)


class LiteRtImporter(Lowering):
    """Reads one subgraph.

    Args:
        graph: The subgraph.
        shapes: Other shapes for inputs, by index. An operator that cannot follow them is then an error.
        subgraphs: All of the file's, for the operators that are defined by one.
    """

    def __init__(
        self, graph: Subgraph, shapes: Mapping[int, Shape] | None = None, subgraphs: Sequence[Subgraph] = ()
    ) -> None:
        super().__init__(graph)
        self.subgraphs = subgraphs
        self.resizing = bool(shapes)
        self.shapes = dict(shapes or {})
        """The shapes that differ from the file's: of inputs and of variables."""
        self.revised: dict[tuple[int, int], Shape] = {}
        """Constant shapes that have to change with the batch, by operator and input position."""
        self._known: dict[int, NDArray[Any]] = {}
        self._foreign = {index for index, tensor in enumerate(graph.tensors) if _is_foreign(tensor)}

    def describe(self, index: int, *, constant: bool = False) -> TensorInfo:
        tensor = self.graph.tensors[index]
        shape, scales = self.shapes.get(index, tuple(map(abs, tensor.shape))), tensor.quantization or Quantization()
        dtype = QSYMM8 if tensor.type == "INT4" else DATA_TYPES.get(tensor.type, DATA_TYPES["FLOAT32"])
        if dtype.is_float or not any(scales.scale):
            return TensorInfo(shape, dtype, constant=constant)
        if len(scales.scale) == 1:
            return TensorInfo(shape, dtype, scales.scale[0], sum(scales.zero_point[:1]), constant=constant)
        axis = scales.quantized_dimension if 0 <= scales.quantized_dimension < len(shape) else 0
        dtype = QSYMM8 if dtype is QS8 else dtype
        return TensorInfo(shape, dtype, scales=scales.scale, quantization_dim=axis, constant=constant)

    def foreign_types(self) -> dict[str, str]:
        tensors = self.graph.tensors
        if not self._foreign:
            return {}
        used = {name for node in self.builder.nodes for name in node.inputs + node.outputs}
        used.update(self.values.get(index, "") for index in self.graph.inputs + self.graph.outputs)
        return {
            self.values[index]: tensors[index].type.lower() + " with zero points" * (tensors[index].type in DATA_TYPES)
            for index in sorted(self._foreign & self.values.keys())
            if self.values[index] in used
        }

    def known(self, index: int) -> NDArray[Any] | None:
        """A small unquantised tensor's values, where they do not depend on the model's input."""
        tensor = self.graph.tensors[index]
        if index in self._known or not tensor.buffer or tensor.sparsity:
            return self._known.get(index, None if tensor.size else np.zeros(0, int))
        plain = tensor.type in ("INT32", "INT64", "FLOAT32", "BOOL") and index not in self.graph.inputs
        return values_of(tensor) if plain and isinstance(tensor.buffer.held, bytes) else None

    def ints(self, position: int) -> list[int]:
        values = self.known(self.source(position))
        if values is None or values.dtype.kind != "i":
            raise LayerscopeError(f"Its parameter {brief(self.tensor(position).name)} is only known when it runs.")
        return list(values.ravel().tolist())

    def batched(self, position: int, shape: Sequence[int], data: int) -> Sequence[int]:
        """A constant shape that starts with the old batch of input `data`, with the new one in its place."""
        old, new = self.tensor(data).shape, self.shape(data)
        fixed = not self.has(position) or self.tensor(position).buffer
        if not (self.resizing and fixed and old[:1] == tuple(shape[:1]) and old[:1] != new[:1] and old[1:] == new[1:]):
            return shape
        self.revised[self.index, position] = (new[0], *shape[1:])
        return self.revised[self.index, position]

    def state(self, position: int, shape: Shape) -> str:
        if not self.tensor(position).is_variable or self.shape(position) == shape:
            return super().state(position, shape)
        self.shapes[self.source(position)] = shape
        start = Stored(replace(self.tensor(position), shape=shape, buffer=None), shape)
        return self.builder.constant(self.value(position), self.info(position).replace(shape=shape), start)

    def activated(self, value: str) -> str:
        """LiteRT's kernels fuse only the activations that clamp, and pass over the others."""
        return value if self.options["fused_activation_function"] == "TANH" else super().activated(value)

    def shaped(self, value: str, shape: Shape) -> str:
        return value if self.builder.tensors[value].shape == shape else self.reshape(value, shape)

    def operation(self, name: str, *shapes: Shape, **options: Any) -> Sequence[str]:
        """A StandIn that the engine has a kernel for."""
        results = [self.result(position, shape) for position, shape in enumerate(shapes)]
        return self.stand_in(results, Operation(f"tflite.{name}", options))

    def lowered(self) -> Sequence[str]:
        operator = self.operator
        handler = own.get(operator.kind) or shared.get(operator.kind)
        if self._unpacks_foreign_weights():
            tensor = self.tensor(0)
            return [self.builder.constant(self.label, self.result(0, tensor.shape), Dequantised(tensor))]
        if self._works_on_a_spectrum():
            made = self._opaque("The shapes of its outputs cannot be worked out.")
            self.builder.mark(Operation(f"tflite.spectrum.{operator.type.lower()}"))
            return made
        if not handler or not self._foreign.isdisjoint(operator.inputs + operator.outputs):
            return self._opaque("The shapes of its outputs cannot be worked out.")
        try:
            made = self.handled(handler)
        except LayerscopeError as error:
            return self._opaque(error.message)
        self._fold(made)
        return made

    def _works_on_a_spectrum(self) -> bool:
        """Says whether the operator is one of those that the engine can run on complex numbers."""
        operator = self.operator
        if operator.type not in _ON_COMPLEX or len(operator.outputs) != 1 or ABSENT in operator.inputs:
            return False
        types = {self.graph.tensors[index].type for index in operator.inputs[:1] + operator.outputs}
        return len(operator.inputs) in _ON_COMPLEX[operator.type] and types - {"FLOAT32"} == {"COMPLEX64"}

    def _unpacks_foreign_weights(self) -> bool:
        """Says whether the operator dequantises weights with a zero point for each channel, which no layer can read."""
        operator = self.operator
        if operator.type != "DEQUANTIZE" or len(operator.inputs) != 1 or len(operator.outputs) != 1:
            return False
        is_constant = operator.inputs[0] in self._foreign and operator.inputs[0] not in self.graph.inputs
        is_float = self.graph.tensors[operator.outputs[0]].type == "FLOAT32"
        return is_constant and is_float and can_dequantise(self.tensor(0))

    def _opaque(self, reason: str) -> Sequence[str]:
        """A StandIn with the file's shapes, which hold only while its inputs have theirs."""
        for position, index in enumerate(self.operator.inputs if self.resizing else ()):
            if index != ABSENT and self.shape(position) != self.tensor(position).shape:
                raise LayerscopeError(
                    f"Operator {self.index} ({self.operator.kind}) cannot take {shape_text(self.shape(position))} in "
                    f"place of {shape_text(self.tensor(position).shape)}. {reason} Export the model with these shapes.",
                    "shapes",
                )
        return self.stand_in()

    def _fold(self, made: Sequence[str]) -> None:
        kind, results = self.operator.kind, [self.builder.tensors[value] for value in made]
        size = sum(info.size for info in results)
        values: NDArray[Any] | None = None
        if kind in ("SHAPE", "RANK"):
            values = np.array(self.shape(0) if kind == "SHAPE" else [self.info(0).rank])
        elif kind == "RANGE" and size <= MAX_FOLDED and self.tensor(0).type.startswith("INT"):
            values = self.ints(0)[0] + self.ints(2)[0] * np.arange(size)
        elif kind in FOLDS and size <= MAX_FOLDED:
            inputs = [given for i in self.operator.inputs if i != ABSENT and (given := self.known(i)) is not None]
            values = folded(kind, self.options, inputs, size) if len(inputs) == len(self.operator.inputs) else None
        if values is not None:
            for index, info in zip(self.operator.outputs, results, strict=True):
                with np.errstate(invalid="ignore"):
                    stored = values[: info.size].astype(STORAGE[self.graph.tensors[index].type])
                self._known[index], values = stored.reshape(info.shape), values[info.size :]
