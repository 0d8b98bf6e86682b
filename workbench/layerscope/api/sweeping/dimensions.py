"""Dimensions that several of a model's inputs share, such as a sequence's length."""

import re
from collections.abc import Iterable, Mapping

from layerscope_engine.base.errors import LayerscopeError, Vocabulary, brief, words
from layerscope_engine.formats.open_inputs import Declared
from layerscope_engine.graph import Model
from layerscope_engine.tensors import UNKNOWN, Shape
from layerscope_engine.transforms.variation import read_size

from . import axes as values

Places = tuple[tuple[str, int], ...]
"""Inputs by name, each with one of its axes."""

_PLACE = re.compile(r"\s*(.+?)(?:\.shape)?\s*\[\s*(-?\d{1,3})\s*\]\s*")


def read_dimensions(given: object, shapes: Mapping[str, Declared]) -> dict[str, Places]:
    """Reads the user's dimensions, such as {"sequence": "ids[1], mask[1]"}, for inputs of these shapes."""
    if not isinstance(given, Mapping | None):
        raise LayerscopeError(
            f"Expected axes by name, such as {{'sequence': 'ids[1], mask[1]'}}, not {brief(given)}.", "dimensions"
        )
    found = {}
    for name, places in (given or {}).items():
        try:
            found[str(name)] = tuple(_place(text, shapes) for text in _items(places))
        except LayerscopeError as error:
            raise error.within(f"dimensions[{name!r}]") from None
    return found


def _items(places: object) -> list[object]:
    items = re.split(r"(?<=\])\s*,", places) if isinstance(places, str) else places
    return (list(items) if isinstance(items, Iterable) else []) or [places]


def _place(text: object, shapes: Mapping[str, Declared]) -> tuple[str, int]:
    found = _PLACE.fullmatch(text) if isinstance(text, str) else None
    if not found:
        raise LayerscopeError(f"Expected an input with an axis, such as ids[1], not {brief(text)}.")
    name, axis = words("input", shapes)[found[1]], int(found[2])
    rank = len(shapes[name] or ())
    if not -rank <= axis < rank:
        raise LayerscopeError(f"{name} has {rank} dimensions, so it has no axis {axis}.")
    return name, axis % rank


def dimensions_of(model: Model) -> dict[str, Places]:
    """Lists `length`, where the model has inputs of rank 2 or 3, and the dimensions that its file names.

    The length is axis 1 of the first such input, and of the others that have the same size there.
    """
    shapes = {name: model.tensors[name].shape for name in model.inputs}
    lengths = {name: shape[1] for name, shape in shapes.items() if len(shape) in (2, 3)}
    first = next(iter(lengths.values()), None)
    found = {"length": tuple((name, 1) for name, size in lengths.items() if size == first)} if lengths else {}
    return found | model.source.named_dimensions()


def with_dimension(places: Places, shapes: Mapping[str, Shape], size: int) -> dict[str, Shape]:
    """Gives each of these axes the size."""
    return {
        name: tuple(size if (name, axis) in places else old for axis, old in enumerate(shape))
        for name, shape in shapes.items()
    }


def starting_shapes(open_inputs: Mapping[str, Declared], axes: Mapping[str, object]) -> dict[str, Shape]:
    """Gives each open dimension that an axis of the sweep names that axis's first value. The others stay open."""
    swept = Vocabulary("axis", {name: name for name in axes})

    def size(declared: int | str, axis: int) -> int:
        if isinstance(declared, int):
            return declared
        name = swept.get(declared) or (swept.get("batch") if axis == 0 else None)
        if name is None:
            return UNKNOWN
        try:
            return read_size(next((value for piece in values.pieces(axes[name], 0) for value in piece), None))
        except LayerscopeError as error:
            raise error.within(name) from None

    return {
        name: tuple(size(declared, axis) for axis, declared in enumerate(shape))
        for name, shape in open_inputs.items()
        if shape is not None
    }
