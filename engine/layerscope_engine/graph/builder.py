"""Builds a Model a layer at a time. Every front end lowers its operators through this."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from layerscope_engine.layers import Layer, Reshape, StandIn, Transpose
from layerscope_engine.tensors import Shape, TensorInfo

from .constants import InMemory, Weights
from .model import Model
from .node import Node, Operation

if TYPE_CHECKING:
    from numpy.typing import NDArray


class ModelBuilder:
    """Values are referred to by name. Nodes are credited to the operator last given to `begin`."""

    def __init__(self) -> None:
        self.nodes: list[Node] = []
        self.tensors: dict[str, TensorInfo] = {}
        self.constants: dict[str, Weights] = {}
        self.inputs: list[str] = []
        self.foreign_types: dict[str, str] = {}
        self._origin: tuple[str, int | None, str] = ("", None, "")
        self._copies: dict[str, int] = {}

    def begin(self, name: str, operator: int | None = None, operator_type: str = "") -> None:
        self._origin = name, operator, operator_type

    def value(self, name: str, info: TensorInfo) -> str:
        """Declares a value and returns its name, made unique."""
        unique = name
        while unique in self.tensors:
            self._copies[name] = self._copies.get(name, 0) + 1
            unique = f"{name}#{self._copies[name]}"
        self.tensors[unique] = info
        return unique

    def input(self, name: str, info: TensorInfo) -> str:
        self.inputs.append(self.value(name, info))
        return self.inputs[-1]

    def constant(self, name: str, info: TensorInfo, values: "Weights | NDArray[Any]") -> str:
        name = self.value(name, info if info.constant else info.replace(constant=True))
        self.constants[name] = values if hasattr(values, "read") else InMemory(values)
        return name

    def node(
        self,
        layer: Layer,
        inputs: Sequence[str],
        outputs: Sequence[str] = (),
        *,
        name: str | None = None,
        operation: Operation | None = None,
    ) -> tuple[str, ...]:
        """Adds a finished layer that reads `inputs`. Returns its new values, named after `outputs` where given."""
        origin, operator, operator_type = self._origin
        wanted = outputs or [origin or layer.kind] * len(layer.results)
        made = tuple(self.value(hint, info) for hint, info in zip(wanted, layer.results, strict=True))
        label = origin or layer.kind if name is None else name
        self.nodes.append(Node(layer, tuple(inputs), made, label, operator, operator_type, operation))
        return made

    def mark(self, operation: Operation) -> None:
        """Says what the last node means, where its layer does not."""
        self.nodes[-1] = replace(self.nodes[-1], operation=operation)

    def add_all(
        self,
        kind: type[Layer],
        sources: Mapping[str, str | Sequence[str] | None],
        names: Sequence[str] = (),
        /,
        **rest: Any,
    ) -> tuple[str, ...]:
        """Adds a layer whose sources are values, by slot. `rest` is as for the layer type: outputs and fields."""
        tensors: dict[str, Any] = {}
        inputs: list[str] = []
        for slot in kind.source_slots:
            given = sources.get(slot.name)
            if isinstance(given, str):
                tensors[slot.name] = self.tensors[given]
                inputs.append(given)
            elif given is not None:
                tensors[slot.name] = [self.tensors[value] for value in given]
                inputs += given
        return self.node(kind(**tensors, **rest), inputs, names)

    def add(self, kind: type[Layer], /, *sources: str | Sequence[str] | None, named: str = "", **rest: Any) -> str:
        """Adds a layer with one output, from its sources in declared order: `add(Softmax, x, beta=1)`."""
        by_slot = {slot.name: given for slot, given in zip(kind.source_slots, sources, strict=False)}
        return self.add_all(kind, by_slot, [named] if named else (), **rest)[0]

    def stand_in(
        self,
        inputs: Sequence[str],
        outputs: Sequence[TensorInfo],
        names: Sequence[str] = (),
        operation: Operation | None = None,
    ) -> tuple[str, ...]:
        layer = StandIn.exactly(
            {"inputs": [self.tensors[value] for value in inputs], "outputs": list(outputs)},
            {"num_inputs": len(inputs), "num_outputs": len(outputs)},
        )
        return self.node(layer, inputs, names, operation=operation)

    def reshape(self, value: str, shape: Shape) -> str:
        """The value in that shape. No layer is added where it has the shape already."""
        return value if self.tensors[value].shape == shape else self.add(Reshape, value, target_shape=shape)

    def transpose(self, value: str, order: Sequence[int]) -> str:
        """The value with its axes in that order. No layer is added where nothing moves."""
        return value if list(order) == sorted(order) else self.add(Transpose, value, dim_mappings=order)

    def finish(self, outputs: Sequence[str], name: str = "model") -> Model:
        return Model(
            tuple(self.nodes), self.tensors, tuple(self.inputs), tuple(outputs), self.constants, name,
            foreign_types=self.foreign_types,
        )  # fmt: skip
