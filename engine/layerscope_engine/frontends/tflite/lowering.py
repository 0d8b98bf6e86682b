"""What the three readings of a file share: LiteRT's, the parser's and the delegate's.

A *handler* turns one operator into layers through a `Lowering`, and returns the values of the operator's outputs.
Each reading subclasses `Lowering` to say how it types tensors, reads parameters and shapes outputs.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeVar

from ...errors import LayerscopeError, ShapeError
from ...layers import Activation, Layer, Model, ModelBuilder, Operation, Reshape
from ...tensors import BOOL, F16, F32, QS8, QSYMM8, QSYMM16, QU8, S32, S64, Shape, TensorInfo, shape_text
from .records import ABSENT, Operator, Quantization, Subgraph, Tensor
from .weights import Stored

Handler = Callable[[Any], str | Sequence[str]]
H = TypeVar("H", bound=Handler)

DATA_TYPES = {
    "FLOAT32": F32, "FLOAT16": F16, "UINT8": QU8, "INT8": QS8, "INT16": QSYMM16, "INT32": S32, "INT64": S64,
    "BOOL": BOOL,
}  # fmt: skip

ACTIVATIONS: dict[str, dict[str, Any]] = {
    "RELU": {"function": "ReLu"},
    "RELU6": {"function": "BoundedReLu", "a": 6},
    "RELU_N1_TO_1": {"function": "BoundedReLu", "a": 1, "b": -1},
    "RELU_0_TO_1": {"function": "BoundedReLu", "a": 1},
    "TANH": {"function": "TanH", "a": 1, "b": 1},
    "LOGISTIC": {"function": "Sigmoid"},
    "ELU": {"function": "Elu", "a": 1},
    "HARD_SWISH": {"function": "HardSwish"},
}


class Handlers(dict[str, Handler]):
    """Handlers by operator kind. `@handlers("ADD", "SUB")` adds one."""

    def __call__(self, *kinds: str) -> Callable[[H], H]:
        def add(handler: H) -> H:
            self.update(dict.fromkeys(kinds, handler))
            return handler

        return add


shared = Handlers()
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
    return TensorInfo(shape, dtype, *(scales.scale or [1.0]), *scales.zero_point[:1], constant=constant)


class Lowering(ABC):
    """Walks a graph's operators. Positions are those of the current operator's inputs."""

    operator: Operator
    index: int
    options: Mapping[str, Any]
    label: str
    """The name of the current operator's layers."""

    def __init__(self, graph: Subgraph) -> None:
        self.graph = graph
        self.builder = ModelBuilder()
        self.values: dict[int, str] = {}

    # What each reading decides.

    @abstractmethod
    def describe(self, index: int, *, constant: bool = False) -> TensorInfo:
        """The type and shape of one of the file's tensors."""

    @abstractmethod
    def ints(self, position: int) -> list[int]:
        """The values of an input that holds parameters, flat."""

    @abstractmethod
    def lowered(self) -> Sequence[str]:
        """Adds the current operator's layers, or a StandIn, and returns the values of its outputs."""

    def layer_name(self) -> str:
        return self.tensor_name(self.operator.outputs[0]) if self.operator.outputs else self.operator.kind

    def output_shape(self, layer: Layer) -> Shape:
        """The shape that a layer gives the current operator's output."""
        return layer.infer_shapes()[0]

    def view_results(self, views: Sequence[Shape]) -> list[TensorInfo]:
        """The outputs of a Splitter with these views."""
        return [self.result(position, view) for position, view in enumerate(views)]

    def state(self, position: int, shape: Shape) -> str:
        """An input that holds a recurrent state, in the shape that the layer needs."""
        value = self.value(position)
        return value if self.shape(position) == shape else self.reshape(value, shape)

    def activated(self, value: str) -> str:
        """The value after the operator's fused activation."""
        fused = self.options["fused_activation_function"]
        if fused not in ACTIVATIONS:
            return value
        name = f"{self.builder.nodes[-1].name}:{fused}"
        return self.add(Activation, value, shape=self.builder.tensors[value].shape, name=name, **ACTIVATIONS[fused])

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

    def optional(self, position: int) -> str | None:
        return self.value(position) if self.has(position) else None

    def every_value(self) -> list[str]:
        return [self.values[index] for index in self.operator.inputs if index != ABSENT]

    def info(self, position: int) -> TensorInfo:
        return self.builder.tensors[self.value(position)]

    def shape(self, position: int, rank: int | None = None) -> Shape:
        shape = self.info(position).shape
        if rank is not None and len(shape) != rank:
            raise ShapeError(f"Input {position} must have {rank} dimensions, but its shape is {shape_text(shape)}.")
        return shape

    def counted(self, position: int, count: int) -> list[int]:
        """Exactly `count` parameters."""
        values = self.ints(position)
        if len(values) != count:
            raise ShapeError(f"Input {position} must hold {count} values, not {len(values)}.")
        return values

    def pairs(self, position: int) -> list[tuple[int, int]]:
        values = self.ints(position)
        return list(zip(values[::2], values[1::2], strict=False))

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

    def add_all(
        self, kind: type[Layer], sources: Mapping[str, Any], name: str | None = None, /, **rest: Any
    ) -> tuple[str, ...]:
        """Adds a layer as `ModelBuilder.add_all` does."""
        self.builder.begin(self.label, self.index, self.operator.kind)
        made = self.builder.add_all(kind, sources, **rest)
        if name is not None:
            self.builder.nodes[-1] = replace(self.builder.nodes[-1], name=name)
        return made

    def add(
        self, kind: type[Layer], /, *sources: Any, shape: Shape | None = None, name: str | None = None, **fields: Any
    ) -> str:
        """Adds a layer whose output has the type of the operator's, and `shape` or else this reading's choice."""
        by_slot = {slot.name: given for slot, given in zip(kind.source_slots, sources, strict=False)}
        output = fields.pop("output", None) or self.result(0, shape)
        (value,) = self.add_all(kind, by_slot, name, output=output, **fields)
        node = self.builder.nodes[-1]
        if shape is None and (chosen := self.output_shape(node.layer)) != output.shape:
            self.builder.tensors[value] = output = output.replace(shape=chosen)
            self.builder.nodes[-1] = replace(node, layer=node.layer.replace(output=output))
        return value

    def reshape(self, value: str, shape: Sequence[int], name: str | None = None) -> str:
        """Adds a Reshape that keeps the value's type."""
        given = self.builder.tensors[value]
        output = given.replace(shape=shape, constant=False)
        if output.size != given.size:
            raise ShapeError(f"{shape_text(given.shape)} cannot be reshaped to {shape_text(output.shape)}.")
        return self.add(Reshape, value, shape=output.shape, name=name, output=output, target_shape=shape)

    def stand_in(
        self, outputs: Sequence[TensorInfo] | None = None, operation: Operation | None = None
    ) -> Sequence[str]:
        if outputs is None:
            outputs = [self.describe(index) for index in self.operator.outputs]
        self.builder.begin(self.label, self.index, self.operator.kind)
        return self.builder.stand_in(self.every_value(), outputs, operation=operation)

    # The walk.

    def handled(self, handler: Handler) -> Sequence[str]:
        """The handler's result. If it raises, none of its layers stay."""
        nodes, tensors = len(self.builder.nodes), len(self.builder.tensors)
        try:
            made = handler(self)
            made = [made] if isinstance(made, str) else made
            if len(made) != len(self.operator.outputs):
                raise ShapeError(f"It makes {len(made)} outputs, but the file gives it {len(self.operator.outputs)}.")
        except LayerscopeError:
            del self.builder.nodes[nodes:]
            while len(self.builder.tensors) > tensors:
                self.builder.constants.pop(self.builder.tensors.popitem()[0], None)
            raise
        return made

    def model(self, name: str) -> Model:
        for index in self.graph.inputs:
            self.values[index] = self.builder.input(self.tensor_name(index), self.describe(index))
        for number, operator in enumerate(self.graph.operators):
            self.index, self.operator, self.options = number, operator, operator.settings
            self.label = self.layer_name()
            self._declare(self.operator.inputs)
            first = len(self.builder.nodes)
            self._name_outputs(self.lowered(), first)
        self._declare(self.graph.outputs)
        model = self.builder.finish([self.values[index] for index in self.graph.outputs], name)
        used = {*model.inputs, *model.outputs, *(v for node in model.nodes for v in node.inputs + node.outputs)}
        return replace(
            model,
            tensors={value: info for value, info in model.tensors.items() if value in used},
            constants={value: weights for value, weights in model.constants.items() if value in used},
        )

    def _declare(self, indices: Sequence[int]) -> None:
        for index in indices:
            if index != ABSENT and index not in self.values:
                self.values[index] = self.constant(index)

    def _name_outputs(self, made: Sequence[str], first: int) -> None:
        """Gives the outputs of the nodes from `first` on the names of the file's tensors."""
        nodes, tensors = self.builder.nodes, self.builder.tensors
        fresh = {value for node in nodes[first:] for value in node.outputs}
        pairs = list(zip(self.operator.outputs, made, strict=True))
        wanted = {value: self.tensor_name(index) for index, value in pairs if value in fresh}
        if any(value != name for value, name in wanted.items()):
            infos = {value: tensors.pop(value) for value in fresh}
            names = {value: self.builder.value(name, infos[value]) for value, name in wanted.items()}
            for at, node in enumerate(nodes[first:], first):
                for value in node.outputs:
                    if value not in names:
                        names[value] = self.builder.value(f"{self.label}:{node.layer.kind}", infos[value])
                inputs, outputs = (tuple([names.get(v, v) for v in side]) for side in (node.inputs, node.outputs))
                nodes[at] = replace(node, inputs=inputs, outputs=outputs)
            pairs = [(index, names.get(value, value)) for index, value in pairs]
        self.values.update(pairs)
