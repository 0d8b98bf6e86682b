"""A torch module as a Model, which keeps a private copy of the module for resizing."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import cloudpickle
from torch import nn
from torch.export import ExportedProgram

from ...errors import LayerscopeError, words
from ...layers import InMemory, Model
from ...tensors import Shape
from ..arrays.source import ArraySource
from .exporting import decomposed, export, input_shapes, private_copy
from .lowering import Lowering


@dataclass(frozen=True, eq=False, repr=False)
class TorchSource(ArraySource):
    module: nn.Module | bytes | None = None
    """Packed, once the model has gone to another process. None for a program that the user exported."""

    format = "torch"

    def reshaped(self, model: Model, shapes: Mapping[str, Shape]) -> Model:
        if self.module is None:
            return super().reshaped(model, shapes)
        names, old = words("input", model.inputs), {name: model.tensors[name].shape for name in model.inputs}
        module = cloudpickle.loads(self.module) if isinstance(self.module, bytes) else self.module
        return _traced(module, old | {names[name]: shape for name, shape in shapes.items()})

    def __reduce__(self) -> tuple[Any, ...]:
        """Only resizing needs the module, so a model travels even where the user's class cannot."""
        try:
            packed = cloudpickle.dumps(self.module) if isinstance(self.module, nn.Module) else self.module
        except Exception:  # The module's own attributes decide what is raised.
            packed = None
        return TorchSource, (self.obstacles, self.notes, packed)


def _model(program: ExportedProgram, name: str, module: nn.Module | None, inputs: list[str]) -> Model:
    lowering = Lowering(decomposed(program))
    model = lowering.model(name, inputs)
    return replace(model, source=TorchSource(lowering.graph.obstacles, (), module))


def _traced(module: nn.Module, shapes: Mapping[str, Shape]) -> Model:
    given = input_shapes(module, shapes)
    return _model(export(module, given), type(module).__name__, module, list(given))


def read(source: nn.Module | ExportedProgram, shapes: Mapping[str, Shape] | None = None) -> Model:
    if isinstance(source, nn.Module):
        input_shapes(source, shapes or {})
        return _traced(private_copy(source), shapes or {})
    if shapes:
        raise LayerscopeError("An exported program has its shapes already. Export it again to change them.", "shapes")
    model = _model(source, "ExportedProgram", None, [])
    return replace(model, constants={name: InMemory(held.read().copy()) for name, held in model.constants.items()})
