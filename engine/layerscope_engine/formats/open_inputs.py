"""The errors for a model whose inputs have no fixed shapes yet, or impossible ones."""

import math
from collections.abc import Mapping

from layerscope_engine.base.errors import LayerscopeError
from layerscope_engine.tensors import Shape, shape_text
from layerscope_engine.tensors.values import MAX_RANK

MAX_INPUT_ELEMENTS = 1 << 32

Declared = tuple[int | str, ...] | None
"""A shape with a name, or "?", for each open dimension. None where even the rank is open."""


class MissingShapes(LayerscopeError):
    """`inputs` holds each input that needs a shape, with what the model declares of it."""

    def __init__(self, inputs: Mapping[str, Declared], is_module: bool = False) -> None:
        shown = [
            repr(name) if shape is None else f"{name!r} ({'×'.join(map(str, shape))})" for name, shape in inputs.items()
        ]
        examples = {
            name: ["..."] if shape is None else [str(size) if isinstance(size, int) else "?" for size in shape]
            for name, shape in inputs.items()
        }
        argument = ", ".join(f"{name!r}: ({', '.join(sizes)})" for name, sizes in examples.items())
        flags = " ".join(f"--shape {name}={','.join(sizes)}" for name, sizes in examples.items())
        subject = f"shape of input {shown[0]} is" if len(shown) == 1 else f"shapes of inputs {', '.join(shown)} are"
        other = "load it with ls.load(module, example_inputs=...)" if is_module else f"{flags} on the command line"
        super().__init__(f"The {subject} not fixed. Give every size: shapes={{{argument}}}, or {other}.")
        self.inputs = dict(inputs)
        self.args = (self.inputs, is_module)


def resizing_text(shapes: Mapping[str, Shape]) -> str:
    """A new size, as `Model.changes` holds it."""
    return f"Resize {', '.join(f'{name} to {shape_text(shape)}' for name, shape in shapes.items())}."


def checked_input(shape: Shape, field: str) -> Shape:
    if len(shape) > MAX_RANK or math.prod(shape) > MAX_INPUT_ELEMENTS or not all(0 < size < 1 << 31 for size in shape):
        raise LayerscopeError(
            f"The shape {shape_text(shape[: MAX_RANK + 1])} is impossible: an input has at most {MAX_RANK} sizes of "
            f"at least 1, and at most {MAX_INPUT_ELEMENTS:,} elements.",
            field,
        )
    return shape
