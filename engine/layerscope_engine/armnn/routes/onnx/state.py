"""What Arm NN's ONNX parser knows of each tensor while it reads a file."""

from collections import Counter
from collections.abc import Set
from dataclasses import dataclass
from typing import Any

from onnx import NodeProto

from layerscope_engine.formats.onnx.document import Document, declared_shape
from layerscope_engine.formats.onnx.source import Meant
from layerscope_engine.formats.onnx.weights import External, Stored
from layerscope_engine.graph import ModelBuilder
from layerscope_engine.layers import Layer
from layerscope_engine.support import Finding, Objection, Rule
from layerscope_engine.support.routes import Refused
from layerscope_engine.tensors import F32, S32, Shape, TensorInfo

from ..backends_alone import narrow
from . import rules

TYPES = {"FLOAT": F32, "INT32": S32, "INT64": S32}
_SHAPE_THEIR_OUTPUT = ("Constant", "Flatten", "Unsqueeze")
_ACTIVATIONS = ("Relu", "Sigmoid", "Tanh", "LeakyRelu", "Clip")


def fused_products(document: Document) -> tuple[dict[int, int], set[int]]:
    """For each Add of an initialiser and a MatMul, that MatMul; and the MatMuls with no other later reader."""
    graph, products, fused = document.proto.graph, dict[str, int](), dict[int, int]()
    readers = Counter(value.name for value in graph.output)
    for index, node in enumerate(graph.node):
        readers.update(name for name in node.input if name in products)
        if node.op_type == "MatMul":
            products.update(dict.fromkeys(node.output, index))
        if node.op_type == "Add" and any(name in document.initialisers for name in node.input):
            fused.update((index, products[name]) for name in node.input if name in products)
    counts = Counter(fused.values())
    return fused, {index for name, index in products.items() if readers[name] == counts[index]}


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


class ParserState:
    """The network so far and the current operator: what the readers of operators ask, and build with."""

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
        """Returns the shape that the file declares, unless it is open. A resized model counts as exported again."""
        if name not in self.declared:
            return None
        sizes = declared_shape(self.declared[name])
        fixed = tuple([size for size in sizes or () if isinstance(size, int) and 0 < size < 1 << 31])
        if len(fixed) < len(sizes or ()):
            return None
        return self._meant(name).shape if sizes is None or self.meant.resized else fixed

    def operand(self, name: str) -> str:
        """Returns the value of a tensor that arrives over a connection."""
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
        """Adds a float constant that gets a layer of its own."""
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
        output = TensorInfo(self.fixed_shape(name), TYPES.get(type, F32))
        self.made(self.builder.add(kind, *sources, named=name, output=output, **fields), type)

    def made(self, value: str, type: str, stored: Stored | None = None, *, has_layer: bool = True) -> None:
        self.known[self.node.output[0]] = Known(value, type, stored, has_layer)
