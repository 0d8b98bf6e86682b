"""Arm NN's ONNX parser: what it knows of each tensor, and the network that it builds."""

from collections.abc import Set
from dataclasses import dataclass
from typing import Any

from onnx import NodeProto, TypeProto

from layerscope_engine.base.errors import LayerscopeError
from layerscope_engine.formats.onnx import OnnxSource
from layerscope_engine.formats.onnx.document import Document, declared_shape, declared_type, reads, running_order
from layerscope_engine.formats.onnx.source import Meant
from layerscope_engine.formats.onnx.weights import External, Stored, type_name, type_number
from layerscope_engine.graph import Model, ModelBuilder
from layerscope_engine.graph.ops import MALFORMED
from layerscope_engine.layers import Layer
from layerscope_engine.support import Finding, Network, Objection, Rule
from layerscope_engine.support.routes import Refused
from layerscope_engine.tensors import F32, MAX_ARMNN_RANK, S32, Shape, TensorInfo

from ..backends_alone import narrow
from ..terminals import with_terminals
from . import rules
from .parser_operators import READERS, fused_products

_TYPES = {"FLOAT": F32, "INT32": S32, "INT64": S32}
_SHAPE_THEIR_OUTPUT = ("Constant", "Flatten", "Unsqueeze")
_ACTIVATIONS = ("Relu", "Sigmoid", "Tanh", "LeakyRelu", "Clip")


@dataclass(slots=True)
class Known:
    """A tensor as the parser has it."""

    value: str
    type: str
    stored: Stored | None = None
    has_layer: bool = True
    """False for an initialiser that no Constant layer has been made of."""
    flattened: bool = False
    """Whether a Gemm has read it as its bias. The parser then takes it for a vector, though its layer stays a row."""


class Parser:
    """An operator that the parser refuses becomes a StandIn with the shapes that it means, and reading goes on."""

    def __init__(self, document: Document, meant: Meant) -> None:
        self.document, self.meant, self.builder = document, meant, ModelBuilder()
        self.declared = document.declared
        self.nodes = document.proto.graph.node
        self.products = fused_products(document)
        self.shaped_anew = {name for node in self.nodes if node.op_type in _SHAPE_THEIR_OUTPUT for name in node.output}
        self.known: dict[str, Known] = {}
        self.broadcast: set[str] = set()
        self.refused: set[str] = set()
        self.objections: list[Objection] = []
        self.unconnected: list[tuple[str, int | None, str]] = []
        self.index: int | None = None
        self.node = NodeProto()
        self.later: Set[str] = set()
        """The current operator's inputs whose makers the file lists after it."""

    def note(self, rule: Rule, subject: str = "", /, **values: object) -> None:
        self._object(self.refusal(rule, subject, **values).finding)

    def refusal(self, rule: Rule, subject: str = "", /, **values: object) -> Refused:
        return Refused(rule(subject, operator=self.node.op_type, **values))

    def _object(self, finding: Finding) -> None:
        self.objections.append(Objection(finding, self.index, self.node.op_type, fatal=not finding.is_about_values))

    def info(self, name: str) -> TensorInfo:
        known = self.known[name]
        info = self.builder.tensors[known.value]
        return info.replace(shape=(info.size,)) if known.flattened else info

    def _meant(self, name: str) -> TensorInfo:
        info = narrow(self.meant.infos.get(name) or TensorInfo(None))
        return info.replace(constant=False) if info.constant else info

    def fixed_shape(self, name: str) -> Shape | None:
        """The shape that the file declares, unless it is open. A resized model counts as exported again."""
        if name not in self.declared:
            return None
        sizes = declared_shape(self.declared[name])
        fixed = tuple([size for size in sizes or () if isinstance(size, int) and 0 < size < 1 << 31])
        if len(fixed) < len(sizes or ()):
            return None
        return self._meant(name).shape if sizes is None or self.meant.resized else fixed

    # What the readers of operators build with.

    def operand(self, name: str) -> str:
        """A tensor that arrives over a connection."""
        keeps_shape = self.node.op_type in _ACTIVATIONS and self.fixed_shape(self.node.output[0]) is not None
        if self.known[name].flattened and self.known[name].has_layer and not keeps_shape:
            raise self.refusal(rules.FLATTENED_BIAS, name)
        self.unconnected.append((name, self.index, self.node.op_type))
        return self.known[name].value

    def check_stored(self, name: str, stored: Stored) -> None:
        if isinstance(stored.weights, External):
            raise self.refusal(rules.EXTERNAL, name)
        if not stored.info.size:
            raise self.refusal(rules.EMPTY, name)

    def constant(self, name: str, role: str, shape: Shape | None = None) -> str:
        """A float constant that gets a layer of its own."""
        known = self.known[name]
        if known.stored is None:
            raise self.refusal(rules.NOT_CONSTANT, name, role=role)
        self.check_types([name])
        self.check_stored(name, known.stored)
        info = self.info(name)
        return self.builder.constant(name, info if shape is None else info.replace(shape=shape), known.stored.weights)

    def check_types(self, names: Any, wanted: str = "FLOAT") -> None:
        for name in filter(None, names):
            if self.known[name].type != wanted:
                raise self.refusal(rules.OPERAND_TYPE, name, wanted=wanted, kind=self.known[name].type)

    def finish(self, kind: type[Layer], *sources: Any, type: str = "FLOAT", **fields: Any) -> None:
        """Adds the layer that gives the operator's output: as the file declares that, or else as it is inferred."""
        name = self.node.output[0]
        output = TensorInfo(self.fixed_shape(name), _TYPES.get(type, F32))
        self.made(self.builder.add(kind, *sources, named=name, output=output, **fields), type)

    def made(self, value: str, type: str, stored: Stored | None = None, *, has_layer: bool = True) -> None:
        self.known[self.node.output[0]] = Known(value, type, stored, has_layer)

    def _check_tensor(self, name: str, kind: str, shape: Shape) -> None:
        if kind not in _TYPES:
            self.note(rules.DATA_TYPE, name, kind=kind)
        elif len(shape) > MAX_ARMNN_RANK:
            self.note(rules.RANK, name, shape=shape)

    def _check_declared(self, name: str, declared: TypeProto) -> None:
        meant = self._meant(name)
        self._check_tensor(name, declared_type(declared), meant.shape)
        if (least := min((size.dim_value for size in declared.tensor_type.shape.dim), default=0)) < 0:
            self.note(rules.NEGATIVE_SIZE, name, size=least)
        elif (
            declared_shape(declared) is None
            and meant.shape not in ((), (1,))
            and name not in self.document.initialisers
            and name not in self.shaped_anew
        ):
            self.note(rules.NO_RANK, name, shape=meant.shape)

    def _begin(self) -> None:
        for name, declared in self.declared.items():
            self._check_declared(name, declared)
        for name, declared in self.document.inputs.items():
            self.known[name] = Known(self.builder.input(name, self._meant(name)), declared_type(declared))
        for name, stored in self.document.initialisers.items():
            if name not in self.declared:
                self._check_tensor(name, stored.type, stored.info.shape)
            value = self.builder.constant(name, narrow(stored.info), stored.weights)
            self.known[name] = Known(value, stored.type, stored, has_layer=False)

    def _read(self) -> None:
        node, later = self.node, self.later
        if node.op_type not in READERS:
            raise self.refusal(
                rules.OPERATOR_WITHOUT_LAYER if self.index in self.meant.without_layers else rules.OPERATOR
            )
        if early := [
            name for name in node.input if name in later and (self.fixed_shape(name) is None or name not in self.known)
        ]:
            raise self.refusal(rules.ORDER, early[0])
        if not all(self.info(name).is_static for name in node.input if name in self.known):
            raise self.refusal(rules.MISFIT, cause="The shape of one of its inputs is only known when the model runs.")
        try:
            READERS[node.op_type](self)
        except Refused:
            raise
        except MALFORMED as error:
            cause = error.message if isinstance(error, LayerscopeError) else "Its attributes do not fit its inputs."
            raise self.refusal(rules.MISFIT, cause=cause) from None
        if node.output[0] in self.known:
            self._check_output(node.output[0])

    def _check_output(self, name: str) -> None:
        shape, meant = self.info(name).shape, self._meant(name)
        if len(shape) > MAX_ARMNN_RANK:
            raise self.refusal(rules.RANK, name, shape=shape)
        sources_agree = all(self.info(n).shape == self._meant(n).shape for n in self.node.input if n in self.known)
        if shape != meant.shape and meant.is_static and sources_agree and self.fixed_shape(name) is None:
            self.note(rules.OTHER_SHAPE, name, shape=shape, meant=meant.shape)

    def _stand_in(self) -> None:
        names = [name for name in self.node.output if name]
        sources = [self.known[name].value for name in reads(self.node) if name in self.known]
        self.refused.update(names)
        for name, value in zip(names, self.builder.stand_in(sources, [*map(self._meant, names)], names), strict=True):
            self.known[name] = Known(value, type_name(type_number(self.meant.infos.get(name, TensorInfo(())).dtype)))

    def network(self) -> Network:
        self._begin()
        outputs = [output.name for output in self.document.proto.graph.output]
        makers = {name: index for index, node in enumerate(self.nodes) for name in node.output}
        for index in running_order(self.nodes, self.known, outputs):
            self.index, self.node = index, self.nodes[index]
            self.builder.begin(self.node.name or next(iter(self.node.output), ""), index, self.node.op_type)
            marks = len(self.builder.nodes), len(self.unconnected)
            self.later = {name for name in self.node.input if makers.get(name, -1) > index}
            try:
                self._read()
            except Refused as error:
                del self.builder.nodes[marks[0] :], self.unconnected[marks[1] :]
                self._object(error.finding)
                self._stand_in()
        for name, at, kind in [*self.unconnected, *((name, None, "") for name in outputs)]:
            if not self.known[name].has_layer:
                self.objections.append(Objection(rules.UNCONNECTED(name), at, kind))
        graph = with_terminals(self.builder.finish([self.known[name].value for name in outputs], self.document.name))
        notes = (rules.NOTE.format(count=len(READERS)),) if any(o.fatal for o in self.objections) else ()
        return Network(graph, tuple(self.objections), notes)


def by_parser(model: Model) -> Network:
    assert isinstance(model.source, OnnxSource)
    return Parser(model.source.document, model.source.meant).network()
