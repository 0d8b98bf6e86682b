"""Turns one operator into layers, for the formats whose operators take their inputs by position: TfLite and NNAPI.

A *handler* reads the current operator through an `OperatorLowering`, and returns the values of its outputs.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Protocol, TypeVar

from layerscope_engine.base.errors import LayerscopeError, ShapeError
from layerscope_engine.graph import Model, ModelBuilder
from layerscope_engine.graph.edits import without_unused_values
from layerscope_engine.layers import Activation, Layer, Reshape
from layerscope_engine.tensors import Shape, TensorInfo, shape_text

Handler = Callable[[Any], str | Sequence[str]]
H = TypeVar("H", bound=Handler)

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


class SourceOperator(Protocol):
    @property
    def kind(self) -> str:
        """The source's name for the operator."""

    @property
    def type(self) -> str:
        """TfLite's name for it, which handlers go by."""

    @property
    def outputs(self) -> Sequence[int]: ...


class OperatorLowering(ABC):
    """Positions are those of the current operator's inputs."""

    builder: ModelBuilder
    operator: SourceOperator
    index: int
    options: Mapping[str, Any]
    label: str
    """The name of the current operator's layers."""
    values: dict[int, str]
    """The value that stands for each of the source's tensors, by its index."""

    # What each format decides.

    @abstractmethod
    def tensor_name(self, index: int) -> str:
        """What the source calls one of its tensors."""

    @abstractmethod
    def has(self, position: int) -> bool:
        """Whether an optional input is given."""

    @abstractmethod
    def value(self, position: int) -> str:
        """An input, as a value of the model."""

    @abstractmethod
    def result(self, position: int = 0, shape: Shape | None = None) -> TensorInfo:
        """An output as the source declares it, or in another shape."""

    @abstractmethod
    def ints(self, position: int) -> list[int]:
        """The values of an input that holds parameters, flat."""

    def output_shape(self, layer: Layer) -> Shape:
        """The shape that a layer gives the current operator's output."""
        return layer.infer_shapes()[0]

    # What handlers read.

    def optional(self, position: int) -> str | None:
        return self.value(position) if self.has(position) else None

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

    def activated(self, value: str) -> str:
        """The value after the operator's fused activation."""
        fused = self.options["fused_activation_function"]
        if fused not in ACTIVATIONS:
            return value
        name = f"{self.builder.nodes[-1].name}:{fused}"
        return self.add(Activation, value, shape=self.builder.tensors[value].shape, name=name, **ACTIVATIONS[fused])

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

    # What the walk over the operators ends each of them, and itself, with.

    def name_outputs(self, made: Sequence[str], first: int) -> None:
        """Gives the outputs of the nodes from `first` on the names of the source's tensors."""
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

    def finished(self, outputs: Sequence[int], name: str) -> Model:
        """The model with these of the source's tensors as its outputs, less the values that nothing touches."""
        return without_unused_values(self.builder.finish([self.values[index] for index in outputs], name))
