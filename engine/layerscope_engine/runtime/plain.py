"""The CpuRef engine: one plain kernel for each layer."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from layerscope_engine import layers
from layerscope_engine.base.errors import LayerscopeError
from layerscope_engine.graph import Model, Node
from layerscope_engine.layers import Layer
from layerscope_engine.tensors import same_encoding

from .kernels import bound_kernel
from .kernels.storage import computes_in_integers, listed
from .program import REFERENCE, Program, Step

CPU = torch.device("cpu")
KERNEL_ERRORS = (RuntimeError, ValueError, LookupError, ArithmeticError)
"""What torch raises where a layer's tensors contradict each other, or its data is not valid."""

_NO_ARITHMETIC = (layers.Debug, layers.Rank, layers.Shape, layers.Fill)


def to_tensor(values: NDArray[np.generic]) -> Tensor:
    """A tensor on the array's memory, or on a copy where torch cannot use that."""
    return torch.from_numpy(np.require(values, requirements=["C", "A", "W", "E"]))


def computed_in(layer: Layer) -> str:
    """The type of a plain kernel's arithmetic."""
    if layer.copies_stored_values or isinstance(layer, _NO_ARITHMETIC):
        return "copy"
    if layer.moves_values:
        data = layer.sources if isinstance(layer, layers.Concat | layers.Stack) else layer.sources[:1]
        if all(same_encoding(source, result) for source in data for result in layer.results):
            return "copy"
    return layer.sources[0].dtype.storage if layer.sources and computes_in_integers(layer) else "float32"


def plain_step(node: Node) -> Step:
    """The node on the CpuRef engine. The step takes all the node's inputs, constants among them, on any device."""
    kernel = bound_kernel(node)
    return Step((node,), kernel, node.inputs, node.outputs, REFERENCE, computed_in(node.layer), is_reference=True)


def failure(what: str, error: Exception) -> LayerscopeError:
    """Returns the error to show when the kernel of `what` has raised."""
    cause, _, _ = str(error).strip().partition("\n")
    if isinstance(error, KeyError):
        cause = f"it lacks {cause}"
    return LayerscopeError(f"{what} could not be computed: {cause}")


def describe(node: Node) -> str:
    """Names a node for a message, by its type, its name and its operator's number."""
    kind = node.operator_type or node.layer.kind
    named = kind if node.name in ("", kind) else f"{kind} {node.name!r}"
    return named if node.operator is None else f"{named} (operator {node.operator})"


def fold_constants(model: Model) -> tuple[dict[str, Tensor], list[Node]]:
    """Returns the constants with all that follows from them alone, and the nodes that are left to run."""
    known = {name: to_tensor(weights.read()) for name, weights in model.constants.items()}
    left = []
    for node in model.nodes:
        function = bound_kernel(node) if node.inputs and all(name in known for name in node.inputs) else None
        if function is None:
            left.append(node)
            continue
        try:
            known.update(zip(node.outputs, listed(function(*[known[name] for name in node.inputs])), strict=True))
        except KERNEL_ERRORS as error:
            raise failure(describe(node), error) from error
    read = {name for node in left for name in node.inputs} | set(model.outputs)
    return {name: values for name, values in known.items() if name in read}, left


def compile_plain(model: Model) -> Program:
    """Compiles a model for the reference engine."""
    constants, nodes = fold_constants(model)
    return Program(model, REFERENCE, CPU, tuple(map(plain_step, nodes)), constants, model.inputs, model.outputs)
