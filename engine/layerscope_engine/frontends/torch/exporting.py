"""Exports a private copy of the user's module, for inputs of which only the shapes are known."""

import contextlib
import copy
import inspect
import io
import itertools
import logging
import warnings
from collections.abc import Iterator, Mapping

import torch
from torch import Tensor, nn
from torch.export import ExportedProgram

from ...errors import LayerscopeError, words
from ...tensors import UNKNOWN, Shape, shape_text
from ..open_inputs import MissingShapes, checked_input
from .operators import HANDLERS, name_of

_MOST_ATTEMPTS = 27


def _cause(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0][:400] or type(error).__name__


def private_copy(module: nn.Module) -> nn.Module:
    """On the CPU and in evaluation mode. Whatever happens to the original later does not reach it."""
    tensors = [*module.parameters(), *module.buffers()]
    if any(nn.parameter.is_lazy(tensor) or tensor.is_meta for tensor in tensors):
        raise LayerscopeError(f"{type(module).__name__} has weights without values. Load them, or run it once, first.")
    if isinstance(module, torch.jit.ScriptModule):
        raise LayerscopeError("torch.export does not read TorchScript. Pass the original module, or an .onnx file.")
    # A tensor that autograd computed, such as weight_norm's weight, cannot be copied as it is.
    computed = (held for part in module.modules() for held in vars(part).values() if isinstance(held, Tensor))
    try:
        return copy.deepcopy(module, {id(t): t.detach().clone() for t in computed if not t.is_leaf}).cpu().eval()
    except Exception as error:
        raise LayerscopeError(f"{type(module).__name__} cannot be copied: {_cause(error)}") from error


def input_shapes(module: nn.Module, shapes: Mapping[str, Shape]) -> dict[str, Shape]:
    """By the names of `forward`'s parameters, in their order. Any name serves for a module's only input."""
    parameters = inspect.signature(module.forward).parameters.values()
    named = [p for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
    needed, known = [p.name for p in named if p.default is p.empty], words("input", [p.name for p in named])
    is_open = len(named) < len(parameters)
    if len(shapes) == 1 and len(needed) <= 1 and named and not known.get(*shapes):
        given = dict(shapes)
    else:
        chosen = {(known.get(name) or name) if is_open else known[name]: shape for name, shape in shapes.items()}
        if missing := [name for name in needed or ["x"] * (not shapes) if name not in chosen]:
            raise MissingShapes(dict.fromkeys(missing))
        given = {p.name: chosen[p.name] for p in named if p.name in chosen} | chosen
    if partial := {name: shape for name, shape in given.items() if UNKNOWN in shape}:
        raise MissingShapes({name: tuple(["?" if n == UNKNOWN else n for n in s]) for name, s in partial.items()})
    return {name: checked_input(shape, f"shapes[{name!r}]") for name, shape in given.items()}


@contextlib.contextmanager
def _quietly() -> Iterator[None]:
    """A failed export prints its graph and logs its traceback. The error that follows says all that matters."""
    level = logging.root.manager.disable
    logging.disable(logging.CRITICAL)
    try:
        with warnings.catch_warnings(), contextlib.redirect_stderr(io.StringIO()):
            warnings.simplefilter("ignore")
            yield
    finally:
        logging.disable(level)


def _exported(module: nn.Module, examples: Mapping[str, Tensor]) -> ExportedProgram:
    """Examples go by position as far as the parameters are given without a gap, and then by name."""
    signature = inspect.signature(module.forward).parameters
    takes_more = any(parameter.kind is parameter.VAR_POSITIONAL for parameter in signature.values())
    leading = [name for name, p in signature.items() if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    count = sum(1 for _ in itertools.takewhile(examples.__contains__, leading))
    if takes_more or (len(examples) == 1 and leading and not examples.keys() & signature.keys()):
        count = len(examples)
    pairs = list(examples.items())
    with torch.inference_mode(False), torch.enable_grad():
        program: ExportedProgram = torch.export.export(
            module, tuple(t for _, t in pairs[:count]), dict(pairs[count:]), strict=False
        )
    for node in program.graph.nodes:
        if name_of(node) == "embedding" and node.args[1].meta["val"].dtype not in (torch.int32, torch.int64):
            raise TypeError("An embedding takes integers.")
    return program


def export(module: nn.Module, shapes: Mapping[str, Shape]) -> ExportedProgram:
    """Inputs are floats like the weights. Where the module does not take that, some are integers or Booleans."""
    real = next((p.dtype for p in module.parameters() if p.is_floating_point()), torch.float32)
    choices = itertools.product((real, torch.int64, torch.bool), repeat=len(shapes))
    errors = []
    for types in sorted(itertools.islice(choices, 3**8), key=lambda types: -types.count(real))[:_MOST_ATTEMPTS]:
        try:
            with _quietly():
                examples = {
                    name: torch.empty(shapes[name], dtype=kind) for name, kind in zip(shapes, types, strict=True)
                }
                return _exported(module, examples)
        except Exception as error:  # The module's own code runs here, and may raise anything.
            errors.append(error)
    given = ", ".join(f"{name} of {shape_text(shape)}" for name, shape in shapes.items())
    raise LayerscopeError(
        f"torch.export cannot trace {type(module).__name__} with {given}: {_cause(errors[0])}"
    ) from errors[0]


def decomposed(program: ExportedProgram) -> ExportedProgram:
    """Without mutation, and with each operator that has no handler written in simpler ones."""
    table = torch.export.default_decompositions()
    for overload in [overload for overload in table.keys() if name_of(overload) in HANDLERS]:  # noqa: SIM118
        del table[overload]
    try:
        with _quietly():
            simpler: ExportedProgram = program.run_decompositions(table)
    except Exception as error:
        raise LayerscopeError(f"torch.export cannot simplify the module: {_cause(error)}") from error
    return simpler
