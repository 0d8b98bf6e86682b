"""Arm NN's ONNX parser: its walk over a file, and the network that it builds."""

from onnx import TypeProto

from layerscope_engine.base.errors import LayerscopeError
from layerscope_engine.formats.onnx import OnnxSource, reference
from layerscope_engine.formats.onnx.document import declared_shape, declared_type, opsets_of, reads, running_order
from layerscope_engine.formats.onnx.weights import type_name, type_number
from layerscope_engine.graph import Model
from layerscope_engine.graph.ops import MISFITS
from layerscope_engine.support import Network, Objection
from layerscope_engine.support.routes import Refused
from layerscope_engine.tensors import MAX_ARMNN_RANK, Shape, TensorInfo

from ..backends_alone import narrow
from ..terminals import with_terminals
from . import rules
from .parser_operators import READERS
from .state import TYPES, Known, ParserState

_MISFIT = "Its attributes do not fit its inputs."


class Parser(ParserState):
    """Reads a file. A refused operator becomes a StandIn with the shapes that it means, and reading goes on."""

    def _check_tensor(self, name: str, kind: str, shape: Shape) -> None:
        if kind not in TYPES:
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
        except (TypeError, AttributeError):
            if reference.conforms(node, opsets_of(self.document.proto.opset_import)):
                raise  # The file is not at fault, so this is a bug in the reader.
            raise self.refusal(rules.MISFIT, cause=_MISFIT) from None
        except MISFITS as error:
            cause = error.message if isinstance(error, LayerscopeError) else _MISFIT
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
    """Returns the network that the parser makes of a model's file."""
    assert isinstance(model.source, OnnxSource)
    return Parser(model.source.document, model.source.meant).network()
