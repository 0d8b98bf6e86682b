"""What the parser and the delegate share: objections, StandIns for what they refuse, and the finished Network."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace

from layerscope_engine.base.errors import LayerscopeError
from layerscope_engine.formats.positional.lowering import Handler
from layerscope_engine.formats.tflite import ABSENT, Subgraph, Tensor
from layerscope_engine.formats.tflite.lowering import Lowering, armnn_info
from layerscope_engine.formats.tflite.weights import Stored
from layerscope_engine.graph import Node
from layerscope_engine.layers import Constant
from layerscope_engine.support import Finding, Network, Objection, Rule
from layerscope_engine.support.routes import Refused
from layerscope_engine.tensors import TensorInfo

from ..terminals import with_terminals
from . import rules
from .operators import OPERATORS, UNREAD, Reading


class FrontEnd(Lowering):
    """A front end of Arm NN. Each operator gets all the objections that apply to it."""

    has_host: bool
    """Whether another runtime takes what this route refuses."""
    unknown_operator: Rule
    misfit: Rule

    def __init__(self, graph: Subgraph) -> None:
        super().__init__(graph)
        self.objections: list[Objection] = []
        self.found: list[Finding] = []
        """About the current operator."""

    @property
    def reading(self) -> Reading:
        """The current operator's row in the table."""
        return OPERATORS.get(self.operator.kind, UNREAD)

    @abstractmethod
    def handler(self) -> Handler | None:
        """What reads the current operator, if this route knows it."""

    @abstractmethod
    def check_tensors(self) -> None:
        """Notes what stops the current operator before its handler runs."""

    @abstractmethod
    def check_layers(self, nodes: Sequence[Node]) -> None:
        """Notes what is wrong with the layers that the handler made."""

    def check_outputs(self) -> None:
        """Objects to what is wrong with the finished network's outputs."""

    def describe(self, index: int, *, constant: bool = False) -> TensorInfo:
        tensor = self.graph.tensors[index]
        return armnn_info(tensor, tuple([size for size in tensor.shape if size != -1]) or (1,), constant=constant)

    def touched(self) -> list[Tensor]:
        """The current operator's inputs and outputs."""
        return [self.graph.tensors[i] for i in self.operator.inputs + self.operator.outputs if i != ABSENT]

    def parameter_name(self, position: int) -> str:
        names = self.reading.inputs
        return names[position] if position < len(names) else "axis"

    def note(self, rule: Rule, subject: str = "", /, **values: object) -> None:
        finding = rule(subject, operator=self.operator.kind, **values)
        if finding not in self.found:
            self.found.append(finding)

    def refusal(self, rule: Rule, subject: str = "", /, **values: object) -> Refused:
        return Refused(rule(subject, operator=self.operator.kind, **values))

    def lowered(self) -> Sequence[str]:
        self.found = []
        made = self._attempt()
        refusals = [finding for finding in self.found if not finding.is_about_values]
        self.objections += [
            Objection(finding, self.index, self.operator.kind, fatal=bool(refusals) and not self.has_host)
            for finding in refusals or self.found
        ]
        if made is not None:
            return made
        made = self.stand_in()
        if self.operator.type == "DENSIFY" and self.has(0) and len(made) == 1 and not self.has_host:
            # What follows is judged as it will be once the weights are dense.
            return [self.builder.constant(made[0], self.result(), Stored(self.tensor(0), self.result().shape))]
        return made

    def _attempt(self) -> Sequence[str] | None:
        handler = self.handler()
        if not handler:
            advice = rules.OPERATOR_ADVICE.get(self.operator.kind, rules.OTHER_OPERATOR_ADVICE)
            self.note(self.unknown_operator, advice=advice)
            return None
        self.check_tensors()
        if self.found:
            return None
        first = len(self.builder.nodes)

        def checked(op: FrontEnd) -> str | Sequence[str]:
            made = handler(op)
            self.check_layers(self.builder.nodes[first:])
            if refusals := [finding for finding in self.found if not finding.is_about_values]:
                raise Refused(refusals[0])
            return made

        try:
            return self.handled(checked)
        except Refused as error:
            if error.finding not in self.found:
                self.found.append(error.finding)
        except LayerscopeError as error:
            self.note(self.misfit, cause=str(error))
        return None

    def constant_name(self, value: str) -> str:
        return value

    def network(self, name: str) -> Network:
        graph = with_terminals(self.model(name))
        self.check_outputs()
        nodes = [replace(n, name=self.constant_name(n.name)) if type(n.layer) is Constant else n for n in graph.nodes]
        return Network(replace(graph, nodes=tuple(nodes)), tuple(self.objections))
