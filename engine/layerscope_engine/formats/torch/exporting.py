"""Exports a private copy of the user's module, for inputs of which only the shapes are known."""

import contextlib
import copy
import inspect
import io
import itertools
import logging
import re
import warnings
from collections.abc import Iterator, Mapping

import numpy as np
import torch
from torch import Tensor, nn
from torch.export import ExportedProgram
from torch.utils._pytree import tree_leaves, tree_map_only

from layerscope_engine.base.errors import LayerscopeError, words
from layerscope_engine.tensors import UNKNOWN, Shape, shape_text

from ..open_inputs import MissingShapes, checked_input
from .operators import HANDLERS, name_of

_MOST_ATTEMPTS = 27
_MOST_VALUES_RUN = 1 << 24
_NAMES_OF_INTEGERS = re.compile(r"(.*_)?(ids|attention_mask|tokens|indices)")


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
        if missing := [name for name in needed or ([] if shapes else ["x"]) if name not in chosen]:
            raise MissingShapes(dict.fromkeys(missing), is_module=True)
        given = {p.name: chosen[p.name] for p in named if p.name in chosen} | chosen
    if partial := {name: shape for name, shape in given.items() if UNKNOWN in shape}:
        declared = {name: tuple(["?" if n == UNKNOWN else n for n in shape]) for name, shape in partial.items()}
        raise MissingShapes(declared, is_module=True)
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


def _arguments(module: nn.Module, examples: Mapping[str, object]) -> tuple[tuple[object, ...], dict[str, object]]:
    """Examples go by position as far as the parameters are given without a gap, and then by name."""
    signature = inspect.signature(module.forward).parameters
    takes_more = any(parameter.kind is parameter.VAR_POSITIONAL for parameter in signature.values())
    leading = [name for name, p in signature.items() if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    count = sum(1 for _ in itertools.takewhile(examples.__contains__, leading))
    if takes_more or (len(examples) == 1 and leading and not examples.keys() & signature.keys()):
        count = len(examples)
    pairs = list(examples.items())
    return tuple(given for _, given in pairs[:count]), dict(pairs[count:])


def _exported(module: nn.Module, examples: Mapping[str, object]) -> ExportedProgram:
    with torch.inference_mode(False), torch.enable_grad(), torch.autocast("cpu", enabled=False):
        program: ExportedProgram = torch.export.export(module, *_arguments(module, examples), strict=False)
    for node in program.graph.nodes:
        if name_of(node) == "embedding" and node.args[1].meta["val"].dtype not in (torch.int32, torch.int64):
            raise TypeError("An embedding takes integers.")
    return program


def named_examples(module: nn.Module, given: object) -> dict[str, object]:
    """The user's arguments by the names of `forward`'s parameters, with blank tensors in the place of theirs."""
    signature = inspect.signature(module.forward)
    listed = given if isinstance(given, tuple | list) else [given]
    try:
        bound = signature.bind(**given) if isinstance(given, Mapping) else signature.bind(*listed)
    except TypeError as error:
        raise LayerscopeError(f"They do not fit {type(module).__name__}.forward: {error}.", "example_inputs") from None
    named: dict[str, object] = {}
    for name, value in bound.arguments.items():
        kind = signature.parameters[name].kind
        if kind is inspect.Parameter.VAR_POSITIONAL:
            named |= {f"{name}_{position}": item for position, item in enumerate(value)}
        else:
            named |= value if kind is inspect.Parameter.VAR_KEYWORD else {name: value}

    def blank(values: Tensor | np.ndarray) -> Tensor:
        like = values if isinstance(values, Tensor) else torch.tensor(values)
        with torch.inference_mode(False):
            return torch.empty(checked_input(tuple(like.shape), "example_inputs"), dtype=like.dtype)

    examples: dict[str, object] = tree_map_only((Tensor, np.ndarray), blank, named)
    if not any(isinstance(leaf, Tensor) for leaf in tree_leaves(examples)):
        raise LayerscopeError("They hold no tensor. To give only sizes, use `shapes`.", "example_inputs")
    return examples


def with_shapes(examples: Mapping[str, object], shapes: Mapping[str, Shape]) -> dict[str, object]:
    """The examples, with other shapes for some of their tensors."""
    return {
        name: given.new_empty(checked_input(shapes[name], f"shapes[{name!r}]"))
        if isinstance(given, Tensor) and name in shapes
        else given
        for name, given in examples.items()
    }


def _failure(module: nn.Module, examples: Mapping[str, object], error: Exception, advice: str = "") -> LayerscopeError:
    given = ", ".join(
        f"{name} of {shape_text(tuple(held.shape))} ({str(held.dtype).removeprefix('torch.')})"
        for name, held in examples.items()
        if isinstance(held, Tensor)
    )
    if re.search(r"Cache\b", _cause(error)):
        advice = " Turn the cache off: put use_cache=False in example_inputs, or in the model's configuration."
    return LayerscopeError(f"torch.export cannot trace {type(module).__name__} with {given}: {_cause(error)}{advice}")


def export(module: nn.Module, examples: Mapping[str, object]) -> ExportedProgram:
    try:
        with _quietly():
            return _exported(module, examples)
    except Exception as error:  # The module's own code runs here, and may raise anything.
        raise _failure(module, examples, error) from error


def _guesses(module: nn.Module, shapes: Mapping[str, Shape]) -> list[dict[str, torch.dtype]]:
    """Types for the inputs, the likeliest first: floats like the weights, but integers for ids and attention masks."""
    real = next((p.dtype for p in module.parameters() if p.is_floating_point()), torch.float32)
    orders = [
        (torch.int64, real, torch.bool) if _NAMES_OF_INTEGERS.fullmatch(name) else (real, torch.int64, torch.bool)
        for name in shapes
    ]
    ranks = itertools.islice(itertools.product(range(3), repeat=len(shapes)), 3**8)
    return [
        {name: order[rank] for name, order, rank in zip(shapes, orders, choice, strict=True)}
        for choice in sorted(ranks, key=lambda choice: -choice.count(0))[:_MOST_ATTEMPTS]
    ]


def _runs_untraced(module: nn.Module, examples: Mapping[str, Tensor]) -> bool:
    """Whether the module takes inputs of these types, so that they are not why tracing fails."""
    if sum(held.numel() for held in examples.values()) > _MOST_VALUES_RUN:
        return False
    positional, named = _arguments(module, {name: torch.zeros_like(held) for name, held in examples.items()})
    try:
        with _quietly(), torch.no_grad():
            module(*positional, **named)
    except Exception:  # The module's own code runs here, and may raise anything.
        return False
    return True


def export_guessing(module: nn.Module, shapes: Mapping[str, Shape]) -> ExportedProgram:
    """Exports the module with the first guess at its inputs' types that it takes."""
    failures = []
    for types in _guesses(module, shapes):
        examples: dict[str, Tensor] = {}
        try:
            examples = {name: torch.empty(shapes[name], dtype=dtype) for name, dtype in types.items()}
            with _quietly():
                return _exported(module, examples)
        except Exception as error:  # The module's own code runs here, and may raise anything.
            if _runs_untraced(module, examples):
                raise _failure(module, examples, error) from error
            failures.append((examples, error))
    advice = " The types are a guess: give real ones with example_inputs."
    raise _failure(module, *failures[0], advice) from failures[0][1]


def decomposed(program: ExportedProgram) -> ExportedProgram:
    """Without mutation, and with each operator that has no handler written in simpler ones."""
    table = torch.export.default_decompositions()
    for overload in [overload for overload in table.keys() if name_of(overload) in HANDLERS]:  # noqa: SIM118
        del table[overload]
    try:
        with _quietly(), torch.autocast("cpu", enabled=False):
            simpler: ExportedProgram = program.run_decompositions(table)
    except Exception as error:
        raise LayerscopeError(f"torch.export cannot simplify the module: {_cause(error)}") from error
    return simpler
