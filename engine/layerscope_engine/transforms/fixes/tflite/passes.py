"""Runs a pass over the file that holds a model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from layerscope_engine.formats.tflite import TfLiteSource, lower
from layerscope_engine.formats.tflite.validation import check_operators
from layerscope_engine.graph import Model

from ..wiring import Change
from .composites import composites_inlined
from .editor import Editor
from .loops import static_shapes
from .precision import in_float
from .spectra import spectrum_as_products
from .state import first_subgraph, state_outside
from .storage import dense_weights, float_tables, float_weights, weights_inside

FilePass = Callable[[Editor], Change | None]
"""It says what it did, or returns None where there is nothing for it to do."""

PASSES: Sequence[FilePass] = (
    weights_inside, composites_inlined, dense_weights, float_weights, float_tables, state_outside, first_subgraph,
    spectrum_as_products, in_float, static_shapes,
)  # fmt: skip
"""In the order to run them."""
_SIZE_BOUND = (state_outside, spectrum_as_products, static_shapes)
"""Those whose operators hold only for the present sizes of the inputs."""


@dataclass(frozen=True, slots=True)
class Passed:
    """What a pass made of a model."""

    model: Model
    change: Change
    origins: Sequence[int | None]
    """For each of the new model's operators, the number of the old model's that it stands for."""
    operators: frozenset[int]
    """The old model's operators that were changed."""


def run_pass(model: Model, file_pass: FilePass) -> Passed | None:
    """Returns None if the pass changes nothing. Raises a LayerscopeError if it cannot be carried through."""
    assert isinstance(model.source, TfLiteSource)
    before, numbers = model.source.exported(model)
    check_operators(before)
    editor = Editor(before)
    change = file_pass(editor)
    if not change or editor.is_unchanged():
        return None
    if file_pass in _SIZE_BOUND:
        editor.pinned.update(editor.graph.inputs)
    file, positions = editor.result()
    origins = [None if position is None else numbers[position] for position in positions]
    changed = frozenset(number for position in editor.changed() if (number := numbers[position]) is not None)
    return Passed(replace(lower(file, model.name), changes=model.changes), change, origins, changed)
