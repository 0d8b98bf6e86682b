"""What the two readings of a model share: what it means to Android, and what Arm's driver makes of it."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from numpy.typing import NDArray

from layerscope_engine.base.errors import LayerscopeError
from layerscope_engine.graph import Model, ModelBuilder
from layerscope_engine.layers import NCHW, NHWC, DataLayout
from layerscope_engine.tensors import Shape, TensorInfo

from ..positional.lowering import Handlers, OperatorLowering
from ..positional.operators import common
from .records import Lifetime, NnapiModel, Operand, Operation
from .signatures import DEFAULTS, SIGNATURES, Parameter

shared = Handlers(common)
"""The handlers that both readings use, unless one has its own."""

_FUSED = {0: "NONE", 1: "RELU", 2: "RELU_N1_TO_1", 3: "RELU6", 4: "TANH", 6: "LOGISTIC"}


class Lowering(OperatorLowering):
    """Walks a graph's operations. `options` holds the current one's scalar inputs, by the names of its signature."""

    operator: Operation
    parameters: tuple[Parameter, ...]

    def __init__(self, graph: NnapiModel) -> None:
        self.graph = graph
        self.builder = ModelBuilder()
        self.values = {}
        self.given: dict[int, str] = {}
        """The current operation's inputs, by position. A handler may put another value in an input's place."""
        self._makers: dict[str, int] = {}

    # What each reading decides.

    @abstractmethod
    def lowered(self) -> Sequence[str]:
        """Adds the current operation's layers, or a StandIn, and returns the values of its outputs."""

    def unknown_scalar(self, position: int) -> Any:
        """What stands for a scalar input that is not constant."""
        return self.known(position)

    def not_constant(self, position: int) -> LayerscopeError:
        return LayerscopeError(f"The {self.parameters[position].name} of {self.operator.kind} must be constant.")

    def unknown_activation(self, code: int) -> LayerscopeError:
        return LayerscopeError(f"No fused activation has the code {code}.")

    def incomplete_lstm(self, group: str, missing: list[str]) -> LayerscopeError:
        return LayerscopeError(f"The LSTM's {group} lacks {', '.join(missing)}.")

    # What handlers read.

    def tensor_name(self, index: int) -> str:
        return self.graph.operand_name(index)

    def operand(self, position: int) -> Operand:
        return self.graph.operands[self.operator.inputs[position]]

    def declared(self, position: int = 0) -> Operand:
        """One of the current operation's outputs."""
        return self.graph.operands[self.operator.outputs[position]]

    def has(self, position: int) -> bool:
        return position < len(self.operator.inputs) and not self.operand(position).omitted

    def value(self, position: int) -> str:
        """As in the driver, each use of a constant is a value of its own."""
        if position not in self.given:
            index, operand = self.operator.inputs[position], self.operand(position)
            if operand.values is None:
                self.given[position] = self.values[index]
            else:
                self.put_constant(position, operand.info(), operand.values)
        return self.given[position]

    def result(self, position: int = 0, shape: Shape | None = None) -> TensorInfo:
        info = self.declared(position).info()
        return info if shape is None or shape == info.shape else info.replace(shape=shape)

    def known(self, position: int) -> NDArray[Any]:
        """The values of an input that must be constant."""
        values = self.operand(position).values
        if values is None:
            raise self.not_constant(position)
        return values

    def ints(self, position: int) -> list[int]:
        return list(self.known(position).ravel().tolist())

    @property
    def layout(self) -> DataLayout:
        return NCHW if self.options["nchw"] else NHWC

    def read_parameters(self) -> None:
        self.parameters = SIGNATURES[self.operator.kind].bind(self.operator, self.graph.operands)

    def read_options(self) -> None:
        given = {}
        for position, parameter in enumerate(self.parameters):
            if parameter.is_scalar:
                values = self.operand(position).values
                given[parameter.name] = self.unknown_scalar(position) if values is None else values.item()
        if "activation" in given:
            if given["activation"] not in _FUSED:
                raise self.unknown_activation(given["activation"])
            given["fused_activation_function"] = _FUSED[given["activation"]]
        self.options = DEFAULTS | given

    def takes(self, name: str) -> bool:
        """Whether the current operation's form has an input of that name."""
        return any(parameter.name == name for parameter in self.parameters)

    # What handlers build with.

    def put_constant(self, position: int, info: TensorInfo, values: NDArray[Any]) -> None:
        self.given[position] = self.builder.constant(self.tensor_name(self.operator.inputs[position]), info, values)

    def retype(self, position: int, info: TensorInfo) -> None:
        """Describes an input anew, also to the layer that makes it."""
        value = self.value(position)
        self.builder.tensors[value] = info
        if value in self._makers:
            node = self.builder.nodes[self._makers[value]]
            if "output" in node.layer.slots and node.outputs[-1] == value:
                self.builder.nodes[self._makers[value]] = replace(node, layer=node.layer.replace(output=info))

    def stand_in(self) -> Sequence[str]:
        """A StandIn that reads the operation's tensors, and its scalars that are not constant."""
        self.given = {}
        read = [
            self.value(position)
            for position, operand in enumerate(self.graph.operands[index] for index in self.operator.inputs)
            if self.has(position)
            and operand.lifetime is not Lifetime.SUBGRAPH
            and (operand.is_tensor or operand.values is None)
        ]
        self.builder.begin(self.label, self.index, self.operator.kind)
        return self.builder.stand_in(read, [self.result(position) for position in range(len(self.operator.outputs))])

    # The walk.

    def model(self) -> Model:
        graph, nodes = self.graph, self.builder.nodes
        for index in graph.inputs:
            if not graph.operands[index].omitted:
                self.values[index] = self.builder.input(self.tensor_name(index), graph.operands[index].info())
        for number, operation in enumerate(graph.operations):
            self.index, self.operator, self.given = number, operation, {}
            self.label, first = f"{operation.kind}_{number}", len(nodes)
            self.name_outputs(self.lowered(), first)
            self._makers |= {value: at for at in range(first, len(nodes)) for value in nodes[at].outputs}
        return self.finished(graph.outputs, graph.name)
