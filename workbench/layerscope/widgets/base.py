"""The plain controls that every view is built from."""

import contextlib
import threading
from collections.abc import Callable, Iterator
from importlib.resources import files
from typing import Any

import ipywidgets

from layerscope_engine.base.errors import LayerscopeError

from ..render import markup
from .background import failure_text

BLANK = ""
"""The value of a dropdown's empty choice. With None, ipywidgets would show no choice at all."""

_SHARED: dict[type, Any] = {}


def static(*names: str) -> str:
    """The named files of `static/`, joined. A widget's script is one module, so shared code goes before it."""
    return "\n".join((files(__package__) / "static" / name).read_text(encoding="utf-8") for name in names)


def _shared(kind: type) -> Any:
    if kind not in _SHARED or _SHARED[kind].comm is None:
        _SHARED[kind] = kind()
    return _SHARED[kind]


def make(kind: Any, classes: str = "", /, **traits: Any) -> Any:
    """A widget styled by CSS classes. Left alone, each would open a Layout and a Style and never close them."""
    if hasattr(kind, "style"):
        traits["style"] = _shared(kind.style.klass)
    return kind(layout=_shared(ipywidgets.Layout), _dom_classes=classes.split(), **traits)


def box(classes: str, *children: Any) -> Any:
    return make(ipywidgets.Box, classes, children=children)


def html(classes: str = "", value: str = "") -> Any:
    """`value` must come from `markup`, which escapes users' text."""
    return make(ipywidgets.HTML, f"ls-html {classes}", value=value)


def button(label: str, action: Callable[[], object], classes: str = "", **traits: Any) -> Any:
    widget = make(ipywidgets.Button, classes, description=label, **traits)
    widget.on_click(lambda _: action())
    return widget


def control(
    kind: Any, label: str, changed: Callable[[], object] | None = None, classes: str = "", **traits: Any
) -> Any:
    """An input with its label above it."""
    widget = make(kind, f"ls-control {classes}", description=label, **traits)
    if changed:
        widget.observe(lambda _: changed(), "value")
    return widget


def menu(label: str, prompt: str, chosen: Callable[[Any], object], classes: str = "") -> Any:
    """A dropdown that acts on a choice and then shows its prompt again. Fill it with `offer`."""

    def act() -> None:
        if widget.index:
            value, widget.index = widget.value, 0
            chosen(value)

    widget = control(ipywidgets.Dropdown, label, act, f"ls-menu {classes}", options=[(prompt, BLANK)])
    return widget


def offer(dropdown: Any, options: list[tuple[str, Any]], prompt: str = "") -> None:
    """Sets the choices that follow a menu's prompt."""
    dropdown.options = [(prompt, BLANK) if prompt else dropdown.options[0], *options]


def entry(label: str, entered: Callable[[], object] | None = None, classes: str = "", **traits: Any) -> Any:
    """A text input that counts only once the user presses Enter or leaves it."""
    return control(ipywidgets.Text, label, entered, classes, continuous_update=False, **traits)


def unquoted(text: str) -> str:
    """Returns a typed path without the spaces and quotes that come with a pasted one."""
    return text.strip().strip("'\"")


def flag(label: str, changed: Callable[[], object] | None = None, **traits: Any) -> Any:
    widget = make(ipywidgets.Checkbox, "ls-flag", description=label, indent=False, **traits)
    if changed:
        widget.observe(lambda _: changed(), "value")
    return widget


def set_class(widget: Any, name: str, present: object) -> None:
    (widget.add_class if present else widget.remove_class)(name)


def show(widget: Any, visible: object) -> None:
    set_class(widget, "ls-hidden", not visible)


def close_tree(widget: Any) -> None:
    """Closes a widget and its descendants. A view closes its own children."""
    if "ls-view" not in widget._dom_classes:
        for child in getattr(widget, "children", ()):
            close_tree(child)
    widget.close()


@contextlib.contextmanager
def reporting(notice: Any) -> Iterator[None]:
    """Shows bad input's message in `notice`, and clears it on success."""
    try:
        yield
    except LayerscopeError as error:
        notice.value = markup.error(str(error))
    except Exception as error:  # JupyterLab puts a callback's traceback in its log, where nobody would look.
        notice.value = markup.error(failure_text(error))
        raise
    else:
        notice.value = ""


class Quiet(threading.local):
    """True while this thread writes to a view's controls, so that their observers do not take it for the user."""

    def __init__(self) -> None:
        self._depth = 0

    def __bool__(self) -> bool:
        return self._depth > 0

    def __enter__(self) -> None:
        self._depth += 1

    def __exit__(self, *_: object) -> None:
        self._depth -= 1


def on_edit(widget: Any, quiet: Quiet, edited: Callable[[Any], object]) -> None:
    """Calls `edited` with each value that the user gives a control."""
    widget.observe(lambda change: None if quiet else edited(change.new), "value")


class Drawn:
    """Remembers what each part of a view was last drawn from, so that an unchanged part is not drawn again."""

    def __init__(self) -> None:
        self._sources: dict[str, tuple[object, ...]] = {}

    def changed(self, part: str, *sources: object) -> bool:
        before, self._sources[part] = self._sources.get(part), sources
        return before != sources
