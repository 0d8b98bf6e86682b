"""Settles the shapes of a file's inputs, from what it declares and what the user gives."""

from collections.abc import Mapping
from dataclasses import dataclass

from layerscope_engine.base.errors import LayerscopeError, brief, words
from layerscope_engine.tensors import UNKNOWN, Shape, shape_text

from ..open_inputs import Declared, MissingShapes, checked_input
from .document import Document, declared_shape, declared_type


@dataclass(frozen=True, slots=True)
class Inputs:
    shapes: Mapping[str, Shape | None]
    """None for what is no tensor."""
    symbols: Mapping[str, int]
    """The sizes that named dimensions have."""
    resized: bool
    """Whether a size that the file fixes was overruled, so that the shapes in the file no longer hold."""
    batch: tuple[int, int] | None
    """The batch size in the file and now, if it was overruled."""
    were_given: bool


def _completed(name: str, declared: Declared, given: Shape | None) -> Declared:
    if given is None:
        return declared and tuple([size or "?" for size in declared])
    if declared is not None and len(given) != len(declared):
        like = "×".join(map(str, declared)) or "a scalar"
        raise LayerscopeError(
            f"Expected {len(declared)} sizes, like {like}, not {shape_text(given)}.", f"shapes[{name!r}]"
        )
    return tuple([new if new != UNKNOWN else declared[at] if declared else "?" for at, new in enumerate(given)])


def settle(document: Document, shapes: Mapping[str, Shape]) -> Inputs:
    """An open dimension that has a name takes the size that another input gives to that name."""
    types = document.inputs
    if len(types) < sum(given.name in types for given in document.proto.graph.input):
        raise LayerscopeError("Two of the model's inputs have the same name.")
    names = words("input", types)
    given = {names[name]: shape for name, shape in shapes.items()}
    declared = {name: declared_shape(kind) for name, kind in types.items()}
    partial = {name: _completed(name, shape, given.get(name)) for name, shape in declared.items()}
    pairs = [
        (axis, old, new)
        for name, shape in partial.items()
        for axis, (old, new) in enumerate(zip(declared[name] or (), shape or (), strict=False))
        if isinstance(new, int) and old != new and old not in (0, "?")
    ]
    symbols = {old: new for _, old, new in pairs if isinstance(old, str)}
    settled: dict[str, Shape | None] = dict.fromkeys(types)
    missing: dict[str, Declared] = {}
    for name, shape in partial.items():
        sizes = [symbols.get(size, UNKNOWN) if isinstance(size, str) else size for size in shape or ()]
        if shape is not None and UNKNOWN not in sizes:
            settled[name] = checked_input(
                tuple(sizes), f"shapes[{name!r}]" if name in given else f"input {brief(name)}"
            )
        elif declared_type(types[name]) not in ("SEQUENCE", "MAP", "OPTIONAL"):
            missing[name] = shape
    if missing:
        raise MissingShapes(missing)
    overruled = [(axis, old, new) for axis, old, new in pairs if isinstance(old, int)]
    batch = next(((old, new) for axis, old, new in overruled if not axis), None)
    return Inputs(settled, symbols, bool(overruled), batch, were_given=bool(given))
