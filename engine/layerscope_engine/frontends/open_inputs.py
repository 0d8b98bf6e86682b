"""The error for a model whose inputs have no fixed shapes yet."""

from collections.abc import Mapping

from ..errors import LayerscopeError

Declared = tuple[int | str, ...] | None
"""A shape with a name, or "?", for each open dimension. None where even the rank is open."""


class MissingShapes(LayerscopeError):
    """`inputs` holds each input that needs a shape, with what the model declares of it."""

    def __init__(self, inputs: Mapping[str, Declared]) -> None:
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
        super().__init__(
            f"The {subject} not fixed. Give every size: shapes={{{argument}}}, or {flags} on the command line."
        )
        self.inputs = dict(inputs)
        self.args = (self.inputs,)
