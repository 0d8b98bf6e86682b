"""An exported graph as layers. An operator that no layers express is a StandIn that torch itself computes."""

from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor, fx
from torch.export import ExportedProgram
from torch.export.graph_signature import InputKind, OutputKind
from torch.utils._pytree import tree_leaves, tree_map, tree_map_only

from layerscope_engine.base.errors import LayerscopeError
from layerscope_engine.graph import InMemory, Model, Operation
from layerscope_engine.graph.ops import MAX_FOLDED, MISFITS, ArrayBuilder, Inexpressible, Value
from layerscope_engine.graph.ops.calls import Operand, TorchName
from layerscope_engine.graph.ops.elementwise import cast
from layerscope_engine.graph.ops.quantised import fuse_quantisation
from layerscope_engine.tensors import UNKNOWN, TensorInfo

from .operators import HANDLERS, NO_LAYER, Call, data_type, name_of

_NAMED = (torch.dtype, torch.layout, torch.memory_format)


def _info(example: object) -> TensorInfo:
    if not isinstance(example, Tensor):
        return TensorInfo((), "Signed64")
    return TensorInfo([n if isinstance(n, int) else UNKNOWN for n in example.shape], data_type(example.dtype))


def _examples(node: fx.Node) -> list[Any]:
    """Returns what tracing made of the node's results."""
    return [leaf for leaf in tree_leaves(node.meta.get("val")) if leaf is not None]


class Lowering:
    """Lowers an exported program to a Model."""

    def __init__(self, program: ExportedProgram) -> None:
        self.program, self.graph = program, ArrayBuilder()
        self.values: dict[fx.Node, Any] = {}
        self.origins: dict[fx.Node, tuple[str, int, str]] = {}

    def model(self, name: str, input_names: Sequence[str] = ()) -> Model:
        nodes, signature = list(self.program.graph.nodes), self.program.graph_signature
        self._place_inputs([node for node in nodes if node.op == "placeholder"], iter(input_names))
        calls = [node for node in nodes if node.op == "call_function"]
        paths = {_path(node) for node in calls}
        parents = {path[:at] for path in paths for at, letter in enumerate(path) if letter == "."} | {""}
        for node in calls:
            if name_of(node) == "getitem":
                self.values[node] = self.values[node.args[0]][node.args[1]]
            elif _examples(node):
                label = f"{_path(node)}.{node.name}".lstrip(".") if _path(node) in parents else _path(node)
                self.origins[node] = label, len(self.origins), name_of(node)
                self.graph.begin(*self.origins[node])
                self.values[node] = self._lowered(node)
        results = zip(self.resolved(nodes[-1].args[0]), signature.output_specs, strict=True)
        outputs = [v for v, spec in results if spec.kind is OutputKind.USER_OUTPUT and isinstance(v, Value)]
        if not outputs:
            raise LayerscopeError(f"{name} returns no tensor.")
        titles = [f"output_{at}" for at in range(len(outputs))] if len(outputs) > 1 else ["output"]
        named = self.graph.named_outputs(list(zip(titles, outputs, strict=True)))
        return self.graph.model(fuse_quantisation(self.graph, named), name)

    def _place_inputs(self, placeholders: Sequence[fx.Node], names: Iterator[str]) -> None:
        held = {**self.program.state_dict, **self.program.constants}
        for node, spec in zip(placeholders, self.program.graph_signature.input_specs, strict=True):
            example = node.meta.get("val")
            if not isinstance(example, Tensor):
                self.values[node] = example
            elif spec.kind is not InputKind.USER_INPUT:
                self.values[node] = self._constant(str(spec.target), held[str(spec.target)])
            elif not _info(example).is_static:
                raise LayerscopeError(f"Input {node.name} has a dynamic shape. Export the module with fixed ones.")
            else:
                made = Value(self.graph, self.graph.input(next(names, node.name), _info(example)))
                self.values[node] = self._typed(made, example)

    def _typed(self, value: Value, example: object) -> Value:
        if isinstance(example, Tensor) and example.is_complex():
            self.graph.foreign_types[value.name] = "complex64"
        return value

    def _constant(self, name: str, tensor: Tensor) -> Value:
        info = _info(tensor)
        stored = torch.complex64 if tensor.is_complex() else getattr(torch, info.dtype.storage)
        values = tensor.detach().to("cpu", stored).numpy(force=True)
        return self._typed(self.graph.weights(name, info, InMemory(values)), tensor)

    def resolved(self, arguments: Any) -> Any:
        """Returns the arguments with each node replaced by its value."""
        return fx.map_arg(arguments, self.values.get)

    def _lowered(self, node: fx.Node) -> Any:
        examples, why = _examples(node), ""
        operands = [leaf for leaf in tree_leaves(self.resolved((node.args, node.kwargs))) if isinstance(leaf, Value)]
        made: list[Value] = []
        try:
            made = self._by_handler(node, operands, examples)
        except Inexpressible as error:
            why = error.message
        except MISFITS:
            why = NO_LAYER
        except (TypeError, AttributeError):
            if not self._reads_run_time_numbers(node):
                raise
            why = NO_LAYER
        if not (made and all(value.is_constant for value in made)):
            made = self._folded(node, operands, examples) or made or self._stand_in(node, operands, examples, why)
        if not isinstance(node.meta["val"], list | tuple):
            return made[0]
        rest = iter(made)
        return [None if example is None else next(rest, None) for example in node.meta["val"]]

    def _reads_run_time_numbers(self, node: fx.Node) -> bool:
        """Says whether an argument that is usually a number, such as an axis or a size, depends on the data."""
        return not all(isinstance(leaf, Tensor) for source in node.all_input_nodes for leaf in _examples(source))

    def _by_handler(self, node: fx.Node, operands: Sequence[Value], examples: Sequence[Any]) -> list[Value]:
        """Calls the handler. It may leave out results that nothing reads; the others must have the traced shapes."""
        handler = HANDLERS.get(name_of(node))
        if not handler or not all(isinstance(example, Tensor) for example in examples):
            raise Inexpressible("")
        if any(e.is_complex() for e in examples) or any(v.name in self.graph.foreign_types for v in operands):
            raise Inexpressible("It computes with complex numbers.")
        if not all(info.is_static for info in [*map(_info, examples), *(value.info for value in operands)]):
            raise Inexpressible("The shape of one of its tensors is only known when the model runs.")
        made = handler(Call(self, node))
        read = [user.args[1] for user in node.users if name_of(user) == "getitem" and user.users]
        if any(at >= len(made) for at in read):  # type: ignore[operator]
            raise Inexpressible(f"No layer gives its output {len(made)}.")
        pairs = list(zip(made, map(_info, examples), strict=False))
        if any(value.shape != info.shape for value, info in pairs):
            raise Inexpressible("Arm NN's layer would give another shape.")
        return [cast(value, info.dtype) for value, info in pairs]

    def _folded(self, node: fx.Node, operands: Sequence[Value], examples: Sequence[Any]) -> list[Value]:
        """Computes what follows from constants alone, such as a mask or a table of positions."""
        target, sizes = node.target, [_info(example).size for example in examples]
        if not isinstance(target, torch._ops.OpOverload) or torch.Tag.nondeterministic_seeded in target.tags:
            return []
        if not all(v.is_constant for v in operands) or max(sizes) > max(MAX_FOLDED, sum(v.size for v in operands)):
            return []

        def tensor(source: fx.Node) -> Any:
            value, example = self.values.get(source), source.meta.get("val")
            if not isinstance(value, Value):
                return value
            values = torch.tensor(self.graph.constants[value.name].read())
            return values.to(example.dtype) if isinstance(example, Tensor) else values.item()

        args, kwargs = tree_map_only(
            torch.device, lambda _: torch.device("cpu"), fx.map_arg((node.args, node.kwargs), tensor)
        )
        try:
            results = tree_leaves(target(*args, **kwargs))
        except (RuntimeError, TypeError, *MISFITS):  # Only torch's own code runs here.
            return []
        return [self._constant(f"{node.name}:constant", torch.as_tensor(r)) for r in results if r is not None]

    def _stand_in(self, node: fx.Node, operands: Sequence[Value], examples: Sequence[Any], why: str) -> list[Value]:
        def recorded(given: object) -> object:
            if isinstance(given, Value):
                return Operand(operands.index(given))
            if isinstance(given, _NAMED):
                return TorchName(str(given).removeprefix("torch."))
            return None if isinstance(given, torch.device) else given

        traced = [leaf for source in node.all_input_nodes for leaf in _examples(source)]
        operation = None
        is_plain = not any(
            isinstance(leaf, torch.SymInt | torch.SymFloat | torch.SymBool) for leaf in (*traced, *examples)
        )
        if isinstance(node.target, torch._ops.OpOverload) and is_plain and name_of(node) != "as_strided":
            args, kwargs = tree_map(recorded, self.resolved((list(node.args), dict(node.kwargs))))
            operation = Operation("aten", {"name": str(node.target), "args": args, "kwargs": kwargs})
        made = self.graph.opaque(operands, [_info(example) for example in examples], operation, why)
        return list(map(self._typed, made, examples))


def _path(node: fx.Node) -> str:
    """Returns the submodule that called the operator, such as layer1.0.conv1."""
    stack = list(node.meta.get("nn_module_stack", {}).values())
    return str(stack[-1][0]) if stack else ""
