"""What a file means: each operator as layers, by its handler, or else as its function's body, or as a StandIn."""

from collections.abc import Mapping, MutableMapping, Sequence
from typing import Any

import onnx
from onnx import AttributeProto, FunctionProto, GraphProto, NodeProto, TypeProto

from layerscope_engine.base.errors import LayerscopeError, ShapeError
from layerscope_engine.graph import Model, Operation
from layerscope_engine.graph.ops import MAX_FOLDED, MISFITS, ArrayBuilder, Inexpressible, Value
from layerscope_engine.graph.ops.quantised import fuse_quantisation
from layerscope_engine.tensors import F32, UNKNOWN, TensorInfo

from . import reference
from .document import (
    Document,
    declared_shape,
    declared_type,
    describe,
    domain_of,
    initialisers_of,
    opsets_of,
    reads,
    running_order,
    subgraphs,
)
from .inputs import Inputs
from .operators import HANDLERS, Held, Operator
from .weights import DATA_TYPES, NEAREST, Stored, densified, stored

MAX_UNROLLED = 50_000
"""The most operators that a model's loops, branches and functions may come to."""
_MAX_NESTING = 32
_GIVEN_SHAPES = " The model may not allow the input shapes that it was given."
_RANDOM = ("Random", "Bernoulli", "Multinomial", "Dropout")
_BY_WIDTH = ("BitCast", "BitwiseNot", "BitShift")

Scope = MutableMapping[str, Held]


def _bound(node: NodeProto, given: Mapping[str, AttributeProto]) -> None:
    """Fills in the attributes that an operator in a function takes from the call."""
    for attribute in list(node.attribute):
        name, wanted = attribute.name, attribute.ref_attr_name
        if wanted in given:
            attribute.CopyFrom(given[wanted])
            attribute.name = name
        elif wanted:
            node.attribute.remove(attribute)
    for graph in subgraphs(node):
        for inner in graph.node:
            _bound(inner, given)


class Lowering:
    """Lowers a file to a Model. All that is nested in an operator of the main graph is credited to that operator."""

    def __init__(self, document: Document, inputs: Inputs) -> None:
        self.document, self.inputs, self.graph = document, inputs, ArrayBuilder()
        self.declared = document.declared
        self.functions = {(function.domain, function.name): function for function in document.proto.functions}
        self.opsets = {"": 1} | opsets_of(document.proto.opset_import)
        self.types: dict[str, str] = {}
        """ONNX's type of each value whose DataType only comes near it."""
        self.values: Scope = {}
        self._depth = self._unrolled = 0

    def model(self) -> Model:
        main, graph, values = self.document.proto.graph, self.graph, self.values
        for name, declared in self.document.inputs.items():
            kind = declared_type(declared)
            info = TensorInfo(self.inputs.shapes[name], DATA_TYPES.get(kind, F32))
            values[name] = self.typed(Value(graph, graph.input(name, info)), kind)
        values.update({name: self.constant(name, held) for name, held in self.document.initialisers.items()})
        names = [output.name for output in main.output]
        self._run(main.node, values, names)
        for name, held in values.items():
            if isinstance(held, Value):
                graph.titles.setdefault(held.name, name)
        outputs = graph.named_outputs([pair for name in names for pair in self._flat(name, values[name])])
        return graph.model(fuse_quantisation(graph, outputs), self.document.name)

    def _flat(self, name: str, held: Held) -> list[tuple[str, Value]]:
        """Returns an output's tensors with their titles. A sequence has several."""
        return [(name, held)] if isinstance(held, Value) else [(f"{name}[{n}]", v) for n, v in enumerate(held or ())]

    def typed(self, value: Value, kind: str) -> Value:
        if kind in NEAREST:
            self.types[value.name] = kind
        elif kind not in DATA_TYPES:
            self.graph.foreign_types[value.name] = kind.lower()
        return value

    def constant(self, name: str, held: Stored) -> Value:
        return self.typed(self.graph.weights(name, held.info, held.weights), held.type)

    def attribute(self, attribute: AttributeProto) -> Any:
        """Returns an attribute's value: text as str, and a tensor as a constant."""
        if attribute.HasField("t"):
            return self.constant(attribute.t.name or "constant", stored(attribute.t, self.document.folder))
        if attribute.HasField("sparse_tensor"):
            return self.constant("constant", densified(attribute.sparse_tensor))
        if attribute.type == AttributeProto.STRINGS:
            return [text.decode(errors="replace") for text in attribute.strings]
        value = onnx.helper.get_attribute_value(attribute)
        return value.decode(errors="replace") if isinstance(value, bytes) else value

    def _run(self, nodes: Sequence[NodeProto], scope: Scope, outputs: Sequence[str]) -> list[Held]:
        read = {*outputs, *(name for node in nodes for name in reads(node))}
        for index in running_order(nodes, scope, outputs):
            node = nodes[index]
            if not self._depth:
                self.graph.begin(node.name or next(iter(node.output), ""), index, node.op_type)
            wanted = max((count for count, name in enumerate(node.output, 1) if name and name in read), default=0)
            try:
                made = self._lowered(Operator(self, node, scope, max(wanted, 1)))
            except LayerscopeError as error:
                if self._depth:
                    raise
                hint = _GIVEN_SHAPES if self.inputs.were_given else ""
                raise LayerscopeError(f"In {describe(node, index)}: {error.message}{hint}") from None
            scope.update({name: held for name, held in zip(node.output, made, strict=False) if name})
        return [scope[name] for name in outputs]

    def _nested(self, nodes: Sequence[NodeProto], scope: Scope, outputs: Sequence[str]) -> list[Held]:
        self._unrolled += len(nodes) + 1
        if self._depth == _MAX_NESTING:
            raise ShapeError(f"Its functions or subgraphs call themselves, or nest more than {_MAX_NESTING} deep.")
        if self._unrolled > MAX_UNROLLED:
            raise Inexpressible(f"Written out, the model's loops and functions exceed {MAX_UNROLLED:,} operators.")
        self._depth += 1
        try:
            return self._run(nodes, scope, outputs)
        finally:
            self._depth -= 1

    def subgraph(self, body: GraphProto, around: Scope, arguments: Sequence[Held] = ()) -> list[Held]:
        """Lowers a branch, or one turn of a loop, and returns its outputs."""
        own: dict[str, Held] = {value.name: held for value, held in zip(body.input, arguments, strict=True)}
        own |= {name: self.constant(name, held) for name, held in initialisers_of(body, self.document.folder).items()}
        made = {name for node in body.node for name in node.output}
        outputs = [value.name for value in body.output]
        outer = {*outputs, *(name for node in body.node for name in reads(node))} - made
        return self._nested(body.node, {name: around[name] for name in outer if name in around} | own, outputs)

    def _call(self, function: FunctionProto, op: Operator) -> list[Held]:
        body, around = FunctionProto.FromString(function.SerializeToString()), self.opsets
        for node in body.node:
            _bound(node, {attribute.name: attribute for attribute in (*function.attribute_proto, *op.node.attribute)})
        scope = dict.fromkeys(body.input) | dict(zip(body.input, op.inputs, strict=False))
        self.opsets = around | opsets_of(body.opset_import)
        try:
            asked = [inner for inner, outer in zip(body.output[: op.wanted], op.node.output, strict=False) if outer]
            made = dict(zip(asked, self._nested(body.node, scope, asked), strict=True))
            return [made.get(name) for name in body.output]
        finally:
            self.opsets = around

    def _defined(self, op: Operator) -> list[Held]:
        """Lowers an operator that ONNX defines in terms of others."""
        function = reference.definition(op.node, op.inputs, self.opsets)
        if function is None:
            raise Inexpressible("")
        return self._call(function, op)

    def _lowered(self, op: Operator) -> Sequence[Held]:
        node = op.node
        try:
            if function := self.functions.get((node.domain, node.op_type)):
                made = self._call(function, op)
            else:
                handler = HANDLERS.get((domain_of(node), node.op_type))
                if not (handler and handler.takes_any):
                    self._check_operands(op)
                made = handler(op) if handler else self._defined(op)
            if len(made) < op.wanted:
                raise Inexpressible(f"No layer gives its output {len(made)}.")
        except Inexpressible as error:
            return self._stand_in(op, error.message)
        except ShapeError:
            raise
        except (TypeError, AttributeError):
            if reference.is_valid(node, op.inputs, self.opsets):
                raise  # The file is not at fault, so this is a bug in the handler.
            return self._misfit(op)
        except LayerscopeError as error:
            raise ShapeError(error.message) from None
        except MISFITS:
            return self._misfit(op)
        return made

    def _misfit(self, op: Operator) -> list[Held]:
        """Returns a StandIn for an operator that its handler cannot take, unless the operator is invalid."""
        if not reference.schema_of(op.node, self.opsets):
            raise ShapeError("Its inputs and attributes do not fit.")
        return self._stand_in(op, "No layer takes these inputs and attributes.")

    def _check_operands(self, op: Operator) -> None:
        for value in op.operands:
            if foreign := self.graph.foreign_types.get(value.name):
                raise Inexpressible(f"It reads a value of type {foreign}.")
            if not value.info.is_static:
                raise Inexpressible("The shape of one of its inputs is only known when the model runs.")

    def _result(self, name: str, inferred: TypeProto | None) -> tuple[TensorInfo, str]:
        """Returns the tensor and ONNX type of a StandIn's output. What cannot be inferred may be declared."""
        declared = None if self._depth else self.declared.get(name)
        kinds = [declared_type(given) for given in (inferred, declared) if given is not None]
        kind = next((kind for kind in kinds if kind != "UNDEFINED"), "FLOAT")
        first, second = (given and declared_shape(given) for given in (inferred, declared))
        if self.inputs.resized or (first is not None and len(first) != len(second or ())):
            second = None
        shape = None if first is None and second is None else [
            a if isinstance(a, int) else b if isinstance(b, int) else self.inputs.symbols.get(b, UNKNOWN)
            for a, b in zip(first or second or (), second or first or (), strict=True)
        ]  # fmt: skip
        return TensorInfo(shape, DATA_TYPES.get(kind, F32)), kind

    def _stand_in(self, op: Operator, why: str) -> list[Held]:
        """Adds a StandIn. Its kernel is the onnx package's reference implementation, where there is one."""
        node, graph = op.node, self.graph
        held = {name: op.scope[name] for name in reads(node)}
        sources = {name: value for name, value in held.items() if isinstance(value, Value)}
        plain = len(sources) == len(held) and not any(v.name in graph.foreign_types for v in sources.values())
        names, inferred, compute = [name for name in node.output if name], {}, None
        if plain and reference.schema_of(node, self.opsets) and self.opsets[""] <= onnx.defs.onnx_opset_version():
            reference.check(node, self.opsets)
            model = reference.alone(node, sources, self.opsets, self.document.proto)
            exact = not self.types and not subgraphs(node)
            inferred, serialised = reference.inferred_types(model, strict=exact), model.SerializeToString()
            sees_width = node.op_type in _BY_WIDTH and any(value.name in self.types for value in sources.values())
            compute = None if sees_width else reference.evaluator(serialised)
        results = [self._result(name, inferred.get(name)) for name in names]
        infos = [info for info, _ in results]
        compute = compute if all(kind in DATA_TYPES for _, kind in results) else None
        if compute and self._folds(op, infos):
            arrays = compute([graph.constants[value.name].read() for value in op.operands])
            made = [graph.array(array, info.dtype) for array, info in zip(arrays, infos, strict=True)]
        else:
            made = graph.opaque(op.operands, infos, compute and Operation("onnx", {"model": serialised}), why)
        by_name = {name: self.typed(value, kind) for name, value, (_, kind) in zip(names, made, results, strict=True)}
        return [by_name.get(name) for name in node.output]

    def _folds(self, op: Operator, results: Sequence[TensorInfo]) -> bool:
        if subgraphs(op.node) or op.node.op_type.startswith(_RANDOM):
            return False
        sizes = [value.size for value in op.operands] + [info.size for info in results]
        return all(value.is_constant for value in op.operands) and max(sizes, default=0) <= MAX_FOLDED
