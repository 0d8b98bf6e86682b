"""Arm's driver: converts each operation, asks the backends about its layers, and answers for it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from layerscope_engine.base.errors import LayerscopeError, ShapeError
from layerscope_engine.formats.nnapi import NnapiModel
from layerscope_engine.formats.nnapi.lowering import Lowering, shared
from layerscope_engine.formats.nnapi.records import COMPUTED, Lifetime
from layerscope_engine.formats.positional.lowering import Handlers
from layerscope_engine.graph import Node
from layerscope_engine.layers import Constant, Input, Layer
from layerscope_engine.support import Backend, Finding, Objection, Rule, Target
from layerscope_engine.support.routes import Refused
from layerscope_engine.support.rules import CONVERTS, CRASHES
from layerscope_engine.tensors import MAX_ARMNN_RANK, Shape, shape_text

from . import rules
from .policies import Policy, advice_for

own = Handlers()
"""Handlers where the driver takes less than NNAPI allows, or goes another way about it."""

_FLAGS = ("nchw", "align_corners", "half_pixel_centers", "adj_x", "adj_y", "time_major")
_WITHOUT_AXIS = ("L2_NORMALIZATION", "LOCAL_RESPONSE_NORMALIZATION")
_NEED_OUTPUT_SHAPE = ("FILL", "QUANTIZED_16BIT_LSTM")
_NEED_OUTPUT_RANK = ("CONCATENATION", "GATHER", "UNIDIRECTIONAL_SEQUENCE_LSTM", *_WITHOUT_AXIS)


class Question(NamedTuple):
    """What the driver asks the backends about one layer."""

    layer: Layer
    how: str = ""
    """How that differs from the layer that it adds, worded to follow "the driver asks about it"."""
    decides: bool = True
    """False where it does not ask at all, and the backends are first heard when the model is prepared."""


class Refusal(NamedTuple):
    backend: str
    finding: Finding


@dataclass(frozen=True, slots=True)
class Answer:
    """What the driver says of one operation.

    Args:
        index: The operation's position in the model.
        kind: NNAPI's name for it, such as CONV_2D.
        layers: The layers that it becomes, or would become if a backend took it.
        backends: The backends that take its layers.
        reason: Why it is not supported, or None.
        refusals: What each backend says, where none takes a layer.
    """

    index: int
    kind: str
    layers: tuple[Layer, ...] = ()
    backends: tuple[str, ...] = ()
    reason: Finding | None = None
    refusals: tuple[Refusal, ...] = ()

    @property
    def supported(self) -> bool:
        """Whether the driver takes the operation."""
        return self.reason is None

    @property
    def whose(self) -> str | None:
        """Who refuses it: "converter" or "backend"."""
        return None if self.supported else "backend" if self.refusals else "converter"


class _Unsupported(Refused):
    """Takes back the layers of an operation that has been answered for."""


class Driver(Lowering):
    """Without backends, every layer counts as taken. `ruled` holds the answers where they are known beforehand."""

    def __init__(
        self,
        graph: NnapiModel,
        policy: Policy,
        backends: Sequence[Backend],
        target: Target,
        ruled: Sequence[Answer] = (),
    ) -> None:
        super().__init__(graph)
        self.policy, self.backends, self.target, self.ruled = policy, backends, target, ruled
        self.answers: list[Answer] = []
        self.objections: list[Objection] = []
        self.spoiler: int | None = None
        """The first refused operation that has an input of unknown shape."""
        self.questions: dict[Node, Question] = {}
        """Those that a handler puts otherwise than about the layer itself."""
        self.found: list[Finding] = []
        """What goes wrong with the current operation if it is accepted."""
        self._met_unknown = False
        self._asked: dict[Layer, tuple[str | None, tuple[Refusal, ...]]] = {}

    def output_shape(self, layer: Layer) -> Shape:
        return self.declared().dimensions if self.declared().is_static else layer.infer_shapes()[0]

    def unknown_scalar(self, position: int) -> Any:
        name, operand = self.parameters[position].name, self.operand(position)
        unread = name == "multiplier" or (name.endswith("_clip") and self.operator.kind == "QUANTIZED_LSTM")
        if name not in _FLAGS and not unread:
            return super().unknown_scalar(position)
        if operand.type != "INT32" and operand.lifetime is not Lifetime.NO_VALUE:
            self.found.append(self.about_input(rules.SCALAR_INPUT, position))
        return 0

    def newest(self, kind: type[Layer]) -> Node:
        """The layer of that type that was added last."""
        return next(node for node in reversed(self.builder.nodes) if type(node.layer) is kind)

    # What handlers object with.

    def refusal(self, rule: Rule, /, **values: object) -> Refused:
        return Refused(rule(operator=self.operator.kind, **values))

    def about_input(self, rule: Rule, position: int, /, **values: object) -> Finding:
        return self._about(rule, self.operator.inputs[position], self.parameters[position].name, values)

    def about_output(self, rule: Rule, position: int = 0, /, **values: object) -> Finding:
        return self._about(rule, self.operator.outputs[position], "output", values)

    def _about(self, rule: Rule, index: int, subject: str, values: dict[str, object]) -> Finding:
        operand = self.graph.operands[index]
        facts = {
            "operator": self.operator.kind,
            "operand": f"Operand {index}",
            "type": operand.type,
            "lifetime": operand.lifetime,
            "shape": operand.dimensions or "a tensor of unknown rank",
            "rank": len(operand.dimensions),
        }
        return rule(subject, **(facts | values))

    def not_constant(self, position: int) -> Refused:
        return Refused(self.about_input(rules.NOT_CONSTANT, position))

    def unknown_activation(self, code: int) -> Refused:
        return self.refusal(rules.ACTIVATION, code=code)

    def incomplete_lstm(self, group: str, missing: list[str]) -> Refused:
        return self.refusal(rules.LSTM_GROUP, group=group, missing=missing)

    # Before an operation's handler.

    def is_refused(self, index: int) -> bool:
        """Whether an operand comes from an operation that the driver has refused."""
        return index in self.graph.writers and not self.answers[self.graph.writers[index]].supported

    def _check_operation(self) -> None:
        kind, policy = self.operator.kind, self.policy
        if kind not in policy.kinds:
            raise self.refusal(rules.OPERATION, driver=policy.title, advice=advice_for(kind))
        if feature := policy.too_new(self.operator, self.graph.operands):
            raise self.refusal(rules.TOO_NEW, feature=feature, hal=policy.hal)
        self.read_parameters()
        if kind in _WITHOUT_AXIS and self.takes("axis"):
            axis = self.operand(len(self.parameters) - 1).values
            raise self.refusal(rules.AXIS_GIVEN, axis="a variable" if axis is None else axis.item())

    def _faults(self) -> Iterator[Finding]:
        """What is wrong with the types and declared shapes of the operands."""
        kind, tensors = self.operator.kind, [p for p in range(len(self.parameters)) if self.has(p)]
        for position in tensors:
            index, operand = self.operator.inputs[position], self.operand(position)
            if operand.is_foreign:
                yield self.about_input(rules.DATA_TYPE, position)
            if len(operand.dimensions) > MAX_ARMNN_RANK:
                yield self.about_input(rules.TOO_MANY_DIMENSIONS, position, most=MAX_ARMNN_RANK)
            if not operand.is_static:
                self._met_unknown = True
                if operand.lifetime not in COMPUTED:
                    yield self.about_input(rules.UNKNOWN_INPUT, position, origin=f"is a {operand.lifetime}")
                if self.is_refused(index):
                    yield self.about_input(rules.UNKNOWN_INPUT, position, origin="comes from a refused operation")
                if kind in ("CONCATENATION", "RESHAPE"):
                    yield self.about_input(rules.UNDECLARED_INPUT, position)
        for position in range(len(self.operator.outputs)):
            operand = self.declared(position)
            if len(operand.dimensions) > MAX_ARMNN_RANK:
                yield self.about_output(rules.TOO_MANY_DIMENSIONS, position, most=MAX_ARMNN_RANK)
            if not operand.is_static and kind in _NEED_OUTPUT_SHAPE:
                yield self.about_output(rules.UNKNOWN_OUTPUT, position, what="shape")
            if not operand.dimensions and not position and kind in _NEED_OUTPUT_RANK:
                yield self.about_output(rules.UNKNOWN_OUTPUT, position, what="number of dimensions")

    # After it.

    def _check_results(self, made: Sequence[str], nodes: Sequence[Node]) -> None:
        for position, value in enumerate(made):
            declared, shape = self.declared(position), self.builder.tensors[value].shape
            if 0 in shape:
                raise Refused(self.about_output(rules.ZERO_SIZED, position, shape=shape))
            if len(shape) > MAX_ARMNN_RANK:
                raise Refused(
                    self.about_output(rules.TOO_MANY_DIMENSIONS, position, most=MAX_ARMNN_RANK, rank=len(shape))
                )
            sizes = declared.dimensions or shape
            if len(sizes) != len(shape) or any(n not in (0, m) for n, m in zip(sizes, shape, strict=True)):
                raise ShapeError(f"The output is declared as {shape_text(sizes)}, but comes out {shape_text(shape)}.")
            if not declared.is_static and self.operator.kind != "SQUEEZE":
                read = {value for node in nodes for value in node.inputs}
                for at, index in enumerate(self.operator.inputs):
                    if self.is_refused(index) and self.values[index] in read:
                        raise Refused(self.about_input(rules.UNCONNECTED, at))

    def _terminals(self, node: Node) -> Iterator[Layer]:
        """The Input and Constant layers that feed a layer, which the driver asks about too."""
        for slot, value in zip(node.layer.source_names, node.inputs, strict=True):
            if node.layer.slots[slot.partition("[")[0]].role == "operand":
                if value in self.builder.constants:
                    yield Constant.exactly({"output": self.builder.tensors[value]})
                elif value in self.builder.inputs:
                    yield Input.exactly({"input": self.builder.tensors[value]})

    def _ask(self, layer: Layer) -> tuple[str | None, tuple[Refusal, ...]]:
        """The first backend that takes a layer, or else why none does. A check that throws ends the search."""
        if layer not in self._asked:
            taker, refusals = None, list[Refusal]()
            for backend in self.backends:
                found = backend.check(layer, self.target)
                if not found or found[0].effect is CONVERTS:
                    taker, refusals = backend.name, []
                    break
                refusals += [Refusal(backend.name, finding) for finding in dict.fromkeys(found)]
                if found[0].effect is CRASHES:
                    break
            self._asked[layer] = taker, tuple(refusals)
        return self._asked[layer]

    def _answer(self, nodes: Sequence[Node]) -> Answer:
        answer = Answer(self.index, self.operator.kind, tuple(node.layer for node in nodes))
        takers: dict[str, None] = {}
        asked_about = nodes if self.backends else ()
        for node in asked_about:
            main = self.questions.get(node, Question(node.layer))
            for question in (*map(Question, self._terminals(node)), main):
                taker, refusals = self._ask(question.layer)
                why = " ".join(f"{backend}: {finding}" for backend, finding in refusals)
                if refusals and question.decides:
                    how = question.how and f", and the driver asks about it {question.how}"
                    reason = rules.NO_BACKEND(layer=question.layer.kind, how=how, why=why)
                    answer = replace(answer, reason=reason, refusals=refusals)
                    if question.layer == node.layer:
                        return answer  # The layers stay, and the planner finds the same.
                    self.answers.append(answer)
                    raise _Unsupported(reason)
                if refusals:
                    self.found.append(rules.NOT_ASKED(layer=question.layer.kind, why=why))
                elif taker and question is main:
                    takers[taker] = None
        return replace(answer, backends=tuple(takers))

    # The walk.

    def _convert(self) -> Sequence[str]:
        self._check_operation()
        if fault := next(self._faults(), None):
            raise Refused(fault)
        self.read_options()
        first = len(self.builder.nodes)
        made = (own.get(self.operator.type) or shared[self.operator.type])(self)
        made, nodes = [made] if isinstance(made, str) else made, self.builder.nodes[first:]
        self._check_results(made, nodes)
        self.answers.append(self._answer(nodes))
        return made

    def _attempt(self) -> Sequence[str] | None:
        """Adds the operation's answer, and returns its outputs if it keeps its layers."""
        if self.ruled:
            self.answers.append(self.ruled[self.index])
            return None
        try:
            return self.handled(Driver._convert)
        except _Unsupported:
            return None
        except LayerscopeError as error:
            refused = error if isinstance(error, Refused) else self.refusal(rules.MISFIT, cause=str(error))
            self.answers.append(Answer(self.index, self.operator.kind, reason=refused.finding))
            return None

    def lowered(self) -> Sequence[str]:
        self.found, self.questions, self._met_unknown = [], {}, False
        made, kind = self._attempt(), self.operator.kind
        reason = self.answers[-1].reason
        if reason is None:
            self.objections += [
                Objection(f, self.index, kind, not f.is_about_values) for f in dict.fromkeys(self.found)
            ]
        elif made is None:
            self.objections.append(Objection(reason, self.index, kind, fatal=False))
        if reason and self._met_unknown and self.spoiler is None:
            self.spoiler = self.index
        return self.stand_in() if made is None else made
