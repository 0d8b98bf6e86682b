"""A torch module as a Model, which keeps a private copy of the module for resizing."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import cloudpickle
from torch import Tensor, nn
from torch.export import ExportedProgram
from torch.utils._pytree import tree_leaves

from layerscope_engine.base.errors import LayerscopeError, words
from layerscope_engine.graph import InMemory, Model, Source
from layerscope_engine.tensors import Shape

from ..array_source import ArraySource
from ..open_inputs import resizing_text
from .exporting import decomposed, export, export_guessing, input_shapes, named_examples, private_copy, with_shapes
from .lowering import Lowering


@dataclass(frozen=True, eq=False, repr=False)
class TorchSource(ArraySource):
    module: nn.Module | bytes | None = None
    """Packed, once the model has gone to another process. None for a program that the user exported."""
    examples: Mapping[str, object] | None = None
    """The user's arguments for the module, with blank tensors. None where only shapes were given."""

    format = "torch"

    def reshaped(self, model: Model, shapes: Mapping[str, Shape]) -> Model:
        if self.module is None:
            return super().reshaped(model, shapes)
        names, old = words("input", model.inputs), {name: model.tensors[name].shape for name in model.inputs}
        module = cloudpickle.loads(self.module) if isinstance(self.module, bytes) else self.module
        new = old | {names[name]: shape for name, shape in shapes.items()}
        if new == old:
            return model
        if self.examples is None:
            resized = _traced(module, new)
        elif all(isinstance(self.examples.get(name), Tensor) for name in new):
            resized = _traced_with(module, with_shapes(self.examples, new))
        else:
            return super().reshaped(model, shapes)
        return replace(resized, changes=(*model.changes, resizing_text(shapes)))

    def __reduce__(self) -> tuple[Any, ...]:
        """Only resizing needs the module, so a model travels even where the user's class cannot."""
        try:
            packed = cloudpickle.dumps(self.module) if isinstance(self.module, nn.Module) else self.module
        except Exception:  # The module's own attributes decide what is raised.
            packed = None
        return partial(TorchSource, as_read=self.as_read), (self.obstacles, self.notes, packed, self.examples)


def _model(
    program: ExportedProgram,
    name: str,
    module: nn.Module | None,
    inputs: list[str],
    examples: Mapping[str, object] | None = None,
) -> Model:
    lowering = Lowering(decomposed(program))
    model = lowering.model(name, inputs)
    return TorchSource(lowering.graph.obstacles, (), module, examples).attached_to(model)


def _traced(module: nn.Module, shapes: Mapping[str, Shape]) -> Model:
    given = input_shapes(module, shapes)
    return _model(export_guessing(module, given), type(module).__name__, module, list(given))


def _traced_with(module: nn.Module, examples: Mapping[str, object]) -> Model:
    """The inputs take their parameters' names, unless an argument is a list or a dictionary of tensors."""
    names = [name for name, given in examples.items() if isinstance(given, Tensor)]
    is_flat = len(names) == sum(isinstance(leaf, Tensor) for leaf in tree_leaves(examples))
    return _model(export(module, examples), type(module).__name__, module, names if is_flat else [], examples)


def read_with_examples(module: nn.Module, example_inputs: object) -> Model:
    examples = named_examples(module, example_inputs)
    return _traced_with(private_copy(module), examples)


def read(source: nn.Module | ExportedProgram, shapes: Mapping[str, Shape] | None = None) -> Model:
    if isinstance(source, nn.Module):
        input_shapes(source, shapes or {})
        return _traced(private_copy(source), shapes or {})
    if shapes:
        raise LayerscopeError("An exported program has its shapes already. Export it again to change them.", "shapes")
    model = _model(source, "ExportedProgram", None, [])
    own = {name: InMemory(held.read().copy()) for name, held in model.constants.items()}
    return model.source.attached_to(replace(model, constants=own, source=Source()))
