"""A field for the shape of each of a model's inputs."""

from collections.abc import Callable, Mapping
from typing import Any

from layerscope_engine.base.errors import LayerscopeError
from layerscope_engine.tensors import Shape, read_shape

from ..render import markup
from .base import Quiet, box, close_tree, entry, html, set_class


class ShapeFields:
    """Calls `resize` with the shapes that were entered, once every field holds one."""

    def __init__(self, resize: Callable[[dict[str, Shape]], None]) -> None:
        self._resize, self._quiet = resize, Quiet()
        self._shown: Mapping[str, str] = {}
        self.inputs: dict[str, Any] = {}
        self._errors: dict[str, Any] = {}
        self.widget = box("ls-shapes")

    def show(self, shapes: Mapping[str, str], *, as_hints: bool = False) -> None:
        """With `as_hints`, the fields start empty and must all be filled."""
        if list(shapes) != list(self.inputs):
            self.inputs, self._errors, gone = {}, {}, self.widget.children
            self.widget.children = [self._field(name) for name in shapes]
            for field in gone:
                close_tree(field)
        self._shown = {} if as_hints else shapes
        with self._quiet:
            for name, text in shapes.items():
                self.inputs[name].value, self.inputs[name].placeholder = "" if as_hints else text, text
                self._mark(name, "")

    def _field(self, name: str) -> Any:
        # ipywidgets typesets a control's own label as mathematics, so the name has a widget to itself.
        self.inputs[name], self._errors[name] = entry("Shape", lambda: self._entered(name), "ls-cell"), html()
        label = html("ls-label", markup.tag("div", "Input ", markup.tag("b", name), title=name))
        return box("ls-shape", label, self.inputs[name], self._errors[name])

    def _mark(self, name: str, message: str) -> None:
        set_class(self.inputs[name], "ls-invalid", message)
        self._errors[name].value = markup.field_error(message)

    def _entered(self, edited: str) -> None:
        if self._quiet:
            return
        typed = {name: field.value for name, field in self.inputs.items() if field.value.strip()}
        changed, shapes = {name: text for name, text in typed.items() if text != self._shown.get(name)}, {}
        for name in self.inputs:
            self._mark(name, "")
        for name, text in changed.items():
            try:
                shapes[name] = read_shape(text)
            except LayerscopeError as error:
                self._mark(name, error.message)
        if shapes and len(shapes) == len(changed) and (self._shown or len(typed) == len(self.inputs)):
            try:
                self._resize(shapes)
            except LayerscopeError as error:
                self._mark(edited, error.message)
