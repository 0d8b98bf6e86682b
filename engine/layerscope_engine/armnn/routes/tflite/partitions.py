"""LiteRT cuts a graph into partitions, and the delegate makes a network of each that holds its operators."""

from collections import defaultdict
from collections.abc import Container, Iterator, Sequence
from dataclasses import replace

from layerscope_engine import layers
from layerscope_engine.formats.tflite import ABSENT, Operator, Subgraph
from layerscope_engine.graph import Node
from layerscope_engine.graph.index import live_nodes
from layerscope_engine.support import Finding, Network, Objection, PlanOptions, Reason
from layerscope_engine.support.routes import Part
from layerscope_engine.tensors import Shape, TensorInfo

from . import claims, rules
from .delegate import Delegate

_WITH_SIDE_EFFECTS = {"IF", "WHILE", "CALL_ONCE"}
_FORGET_CONSTANTS = {"PAD", "PADV2", "MIRROR_PAD", "SPLIT", "UNPACK", "LSTM", "UNIDIRECTIONAL_SEQUENCE_LSTM"}
"""The delegate makes no layer for a constant that these read."""
_KEEP_CONSTANTS = {"CONV_2D", "CONV_3D", "DEPTHWISE_CONV_2D", "TRANSPOSE_CONV", "FULLY_CONNECTED", "PRELU"}
"""These get Constant layers that no other operator sees. The rest leave theirs for any later one to find."""


def partitions(graph: Subgraph, taken: Container[int]) -> list[list[int]]:
    """The operators in the order that they run: the delegate's and LiteRT's in turn, each time all that are ready."""
    found: list[list[int]] = []
    made_in: dict[int, int] = {}
    last_effect = 0
    for index, operator in enumerate(graph.operators):
        number = max((made_in.get(tensor, 0) for tensor in operator.inputs), default=0)
        if has_effects := _has_side_effects(graph, operator):
            number = max(number, last_effect)
        is_like_first = (index in taken) == (0 in taken)
        if is_like_first != (number % 2 == 0):
            number += 1
        if has_effects:
            last_effect = number
        if number == len(found):
            found.append([])
        found[number].append(index)
        made_in.update(dict.fromkeys(operator.outputs, number))
    return found


def _has_side_effects(graph: Subgraph, operator: Operator) -> bool:
    tensors = [graph.tensors[index] for index in operator.inputs + operator.outputs if index != ABSENT]
    return operator.type in _WITH_SIDE_EFFECTS or any(tensor.type == "RESOURCE" for tensor in tensors)


def _operands(node: Node) -> list[str]:
    """The values that reach a layer over connections, as against those that it holds."""
    slots = (node.layer.slots[name.partition("[")[0]] for name in node.layer.source_names)
    return [value for slot, value in zip(slots, node.inputs, strict=True) if slot.role == "operand"]


def _trailing(shape: Shape) -> Shape:
    """A shape without its leading ones, which do not count when Arm NN copies a tensor out."""
    first = next((axis for axis, size in enumerate(shape) if size != 1), len(shape))
    return shape[first:]


class Partitioner:
    """Makes the Network of one subgraph, with a Part for each partition."""

    def __init__(self, graph: Subgraph, options: PlanOptions, name: str) -> None:
        self.reader = Delegate(graph)
        self.whole = self.reader.network(name)
        self.graph, self.model, self.options = self.reader.graph, self.whole.graph, options
        self.nodes: dict[int, list[Node]] = defaultdict(list)
        """Each operator's layers, less its constants."""
        for node in self.model.nodes:
            if node.operator is not None and not isinstance(node.layer, layers.Constant):
                self.nodes[node.operator].append(node)
        self.objections: list[Objection] = []
        self.refusals: dict[str, tuple[Reason, ...]] = {}

    def network(self) -> Network:
        graph = self.graph
        taken = {index for index in range(len(graph.operators)) if self._claim(index)}
        self.objections += [found for found in self.reader.if_taken if found.operator in taken]
        self.objections += [
            found for found in self.whole.objections if found.operator in taken or not found.finding.is_about_values
        ]
        groups = partitions(graph, taken)
        last_read = {tensor: n for n, group in enumerate(groups) for i in group for tensor in graph.operators[i].inputs}
        last_read |= dict.fromkeys(graph.outputs, len(groups))
        parts = []
        for number, group in enumerate(groups):
            makers = {tensor: index for index in group for tensor in graph.operators[index].outputs}
            leaving = {tensor: makers[tensor] for tensor in sorted(makers) if last_read.get(tensor, -1) > number}
            parts.append(self._part(group, leaving, hosted=group[0] not in taken))
        return replace(self.whole, objections=tuple(self.objections), parts=tuple(parts))

    def _object(self, finding: Finding, index: int, *, fatal: bool = True) -> None:
        self.objections.append(Objection(finding, index, self.graph.operators[index].kind, fatal))

    def _claim(self, index: int) -> bool:
        operator, nodes = self.graph.operators[index], self.nodes[index]
        if index in self.reader.emptied and any(first.is_reference for first in self.options.backends[:1]):
            self._object(rules.DELEGATE_EMPTY(operator=operator.kind), index)  # Any other backend's check throws.
        if not nodes or isinstance(nodes[0].layer, layers.StandIn):
            return False
        is_shapeless = claims.has_shapeless_result(self.graph, operator)
        for node, layer in claims.questions(nodes, self._declared(operator), is_shapeless=is_shapeless):
            if why := claims.refusals(layer, self.options):
                empty = [info.shape for info in node.layer.tensors.values() if not info.size]
                if is_shapeless or empty:
                    self._object(rules.DELEGATE_SHAPE(shape=empty[0] if empty else ()), index, fatal=False)
                else:
                    self.refusals[node.outputs[0]] = why
                return False
        if is_shapeless and not self.options.infer_shapes:
            self._object(rules.DELEGATE_SCALAR(operator=operator.kind), index)
        return True

    def _declared(self, operator: Operator) -> dict[TensorInfo, TensorInfo]:
        """LiteRT's tensor for each input that the delegate makes in another shape."""
        found = {}
        for tensor in set(operator.inputs) - {ABSENT}:
            made, shape = self.model.tensors.get(self.reader.values[tensor]), self.graph.tensors[tensor].shape
            if made and shape and made.shape != shape:
                found[made] = made.replace(shape=shape)
        return found

    def _part(self, group: Sequence[int], leaving: dict[int, int], *, hosted: bool) -> Part:
        """`leaving` gives the operator that makes each tensor that is read after this partition."""
        values, tensors = self.reader.values, self.model.tensors
        made = {tensor for index in group for tensor in self.graph.operators[index].outputs}
        readers = {tensor: index for index in reversed(group) for tensor in self.graph.operators[index].inputs}
        entering = [t for t in sorted(readers) if t != ABSENT and t not in made and values[t] in tensors]
        entering = [tensor for tensor in entering if values[tensor] not in self.model.constants]
        inputs, outputs = ([values[tensor] for tensor in side] for side in (entering, leaving))

        nodes = [Node(layers.Input.exactly({"input": tensors[name]}), (), (name,), name) for name in inputs]
        found_later: set[str] = set()
        for index in group:
            nodes += self._constants(index, found_later, hosted=hosted)
            nodes += self.nodes[index]
        if not hosted:
            self._check_inputs(live_nodes(nodes, outputs), {values[tensor]: readers[tensor] for tensor in entering})
            self._check_outputs(leaving)
        nodes += [Node(layers.Output(output=tensors[name]), (name,), (), name) for name in outputs]
        refusals = {name: self.refusals[name] for node in nodes for name in node.outputs if name in self.refusals}
        return Part(tuple(nodes), tuple(group), hosted, refusals)

    def _constants(self, index: int, found_later: set[str], *, hosted: bool) -> Iterator[Node]:
        """The Constant nodes of an operator. `found_later` holds those that earlier ones have left, and gains its."""
        operator, nodes = self.graph.operators[index], self.nodes[index]
        operands = dict.fromkeys(value for node in nodes for value in _operands(node))
        flattens = operator.type == "FULLY_CONNECTED" and isinstance(nodes[0].layer, layers.Reshape)
        for name in operands:
            if name not in self.model.constants:
                continue
            layer = layers.Constant.exactly({"output": self.model.tensors[name]})
            is_data = name == nodes[0].inputs[0]
            if hosted or operator.type in _FORGET_CONSTANTS or (is_data and (flattens or operator.type == "PRELU")):
                if name in found_later:
                    continue
                if not hosted:
                    self._object(rules.DELEGATE_UNCONNECTED(name, operator=operator.kind), index)
                found_later.add(name)
            elif operator.type not in _KEEP_CONSTANTS:
                if claims.refusals(layer, self.options):
                    self._object(rules.DELEGATE_CONSTANT(name, dtype=layer.results[0].dtype), index)
                found_later.add(name)
            elif name in found_later and not flattens:
                self._object(rules.DELEGATE_CONNECTED_TWICE(name, operator=operator.kind), index)
            yield Node(layer, (), (name,), name, index, operator.kind)

    def _check_inputs(self, live: Sequence[Node], readers: dict[str, int]) -> None:
        kept = {name for node in live for name in node.outputs}
        for name, index in readers.items():
            if name not in kept:
                self._object(rules.DELEGATE_UNREAD(name), index)

    def _check_outputs(self, leaving: dict[int, int]) -> None:
        for tensor, index in leaving.items():
            made, wanted = self.model.tensors[self.reader.values[tensor]].shape, self.graph.tensors[tensor].shape
            if self.options.infer_shapes and isinstance(layer := self.nodes[index][-1].layer, layers.Stack):
                (made,) = layer.infer_shapes()
            if _trailing(made) != _trailing(wanted):
                self._object(rules.DELEGATE_OUTPUT_SHAPE(made=made, wanted=wanted), index, fatal=False)
