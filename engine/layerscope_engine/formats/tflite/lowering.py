"""What the three readings of a file share: LiteRT's, the parser's and the delegate's.

Each reading subclasses `Lowering` to say how it types tensors, reads parameters and shapes outputs.
"""

from abc import abstractmethod
from collections.abc import Sequence

from layerscope_engine.base.errors import LayerscopeError
from layerscope_engine.graph import Model, ModelBuilder, Operation
from layerscope_engine.tensors import BOOL, F16, F32, QS8, QSYMM8, QSYMM16, QU8, S32, S64, Shape, TensorInfo

from ..positional.lowering import Handlers, OperatorLowering
from ..positional.operators import common
from .records import ABSENT, Operator, Quantization, Subgraph, Tensor
from .weights import Stored

DATA_TYPES = {
    "FLOAT32": F32, "FLOAT16": F16, "UINT8": QU8, "INT8": QS8, "INT16": QSYMM16, "INT32": S32, "INT64": S64,
    "BOOL": BOOL,
}  # fmt: skip


shared = Handlers(common)
"""The handlers that every reading uses, unless it has its own."""


def armnn_info(tensor: Tensor, shape: Shape, *, constant: bool = False) -> TensorInfo:
    """A tensor as Arm NN's front ends type it. A type that they lack stands as Float32."""
    scales = tensor.quantization or Quantization()
    dtype = DATA_TYPES.get(tensor.type, F32)
    if dtype is QS8 and len(scales.zero_point) != 1:
        dtype = QSYMM8
    if len(scales.scale) > 1:
        axis = abs(scales.quantized_dimension)
        return TensorInfo(shape, dtype, scales=scales.scale, quantization_dim=axis, constant=constant)
    return TensorInfo(shape, dtype, (scales.scale or [1.0])[0], sum(scales.zero_point[:1]), constant=constant)


class Lowering(OperatorLowering):
    """Walks a graph's operators."""

    operator: Operator

    def __init__(self, graph: Subgraph) -> None:
        self.graph = graph
        self.builder = ModelBuilder()
        self.values: dict[int, str] = {}

    # What each reading decides.

    @abstractmethod
    def describe(self, index: int, *, constant: bool = False) -> TensorInfo:
        """The type and shape of one of the file's tensors."""

    @abstractmethod
    def lowered(self) -> Sequence[str]:
        """Adds the current operator's layers, or a StandIn, and returns the values of its outputs."""

    def layer_name(self) -> str:
        return self.tensor_name(self.operator.outputs[0]) if self.operator.outputs else self.operator.kind

    def view_results(self, views: Sequence[Shape]) -> list[TensorInfo]:
        """The outputs of a Splitter with these views."""
        return [self.result(position, view) for position, view in enumerate(views)]

    def state(self, position: int, shape: Shape) -> str:
        """An input that holds a recurrent state, in the shape that the layer needs."""
        value = self.value(position)
        return value if self.shape(position) == shape else self.reshape(value, shape)

    def constant(self, index: int) -> str:
        info = self.describe(index, constant=True)
        return self.builder.constant(self.tensor_name(index), info, Stored(self.graph.tensors[index], info.shape))

    # What handlers read.

    def has(self, position: int) -> bool:
        return position < len(self.operator.inputs) and self.operator.inputs[position] != ABSENT

    def source(self, position: int) -> int:
        if not self.has(position):
            raise LayerscopeError(f"It lacks input {position}.")
        return self.operator.inputs[position]

    def tensor(self, position: int) -> Tensor:
        return self.graph.tensors[self.source(position)]

    def value(self, position: int) -> str:
        return self.values[self.source(position)]

    def every_value(self) -> list[str]:
        return [self.values[index] for index in self.operator.inputs if index != ABSENT]

    def target(self, position: int = 0) -> int:
        """The index of one of the current operator's outputs."""
        if position >= len(self.operator.outputs):
            raise LayerscopeError(f"It lacks output {position}.")
        return self.operator.outputs[position]

    def result(self, position: int = 0, shape: Shape | None = None) -> TensorInfo:
        """An output as the file declares it, or in another shape."""
        info = self.describe(self.target(position))
        return info if shape is None or shape == info.shape else info.replace(shape=shape)

    def tensor_name(self, index: int) -> str:
        return self.graph.tensors[index].name or f"tensor_{index}"

    # What handlers build with.

    def stand_in(
        self, outputs: Sequence[TensorInfo] | None = None, operation: Operation | None = None
    ) -> Sequence[str]:
        if outputs is None:
            outputs = [self.describe(index) for index in self.operator.outputs]
        self.builder.begin(self.label, self.index, self.operator.kind)
        return self.builder.stand_in(self.every_value(), outputs, operation=operation)

    # The walk.

    def model(self, name: str) -> Model:
        for index in self.graph.inputs:
            self.values[index] = self.builder.input(self.tensor_name(index), self.describe(index))
        for number, operator in enumerate(self.graph.operators):
            self.index, self.operator, self.options = number, operator, operator.settings
            self.label = self.layer_name()
            self._declare(self.operator.inputs)
            first = len(self.builder.nodes)
            self.name_outputs(self.lowered(), first)
        self._declare(self.graph.outputs)
        return self.finished(self.graph.outputs, name)

    def _declare(self, indices: Sequence[int]) -> None:
        for index in indices:
            if index != ABSENT and index not in self.values:
                self.values[index] = self.constant(index)
