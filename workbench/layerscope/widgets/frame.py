"""What the views have in common: a header, the state that they render, and closing all their widgets."""

from collections.abc import Callable, Mapping
from typing import Any

import anywidget
import ipywidgets

from layerscope_engine.graph import Model
from layerscope_engine.support import Target, target_names

from ..render import markup
from ..render.components import stylesheet
from .base import Drawn, Quiet, box, close_tree, control, html, make, on_edit, show, static
from .opener import Opener
from .state import State


class Stylesheet(anywidget.AnyWidget):
    _esm = static("dom.js", "frame.js")
    _css = str(stylesheet()) + static("base.css", "panes.css", "views.css")


class Header:
    """A view's title, and the choice of target and, for a board, of its build."""

    def __init__(self, state: State, title: str, *beside: Any) -> None:
        self._state, self._quiet = state, Quiet()
        self._picker, self._build = control(ipywidgets.Dropdown, "Target"), control(ipywidgets.Dropdown, "Build")
        on_edit(self._picker, self._quiet, lambda name: state.choose(target=name))
        on_edit(self._build, self._quiet, self._choose_build)
        self._devices = html("ls-devices")
        name = html("ls-title", markup.tag("b", title))
        self.widget = box("ls-header", name, *beside, self._devices, self._picker, self._build)

    def _choose_build(self, build: str) -> None:
        if board := self._state.target.board:
            self._state.choose(target=Target.on(board, build))

    def render(self) -> None:
        target = self._state.target
        board, name, _, build = target.board, *target.name.partition(":")
        with self._quiet:
            self._picker.options = tuple(dict.fromkeys([*target_names(), name]))
            self._picker.value = name
            if board:
                self._build.options = board.builds
                self._build.value = build
        show(self._build, board)
        self._devices.value = markup.tag("span.ls-muted", target.devices, title=f"{target}. {target.devices}")


class View(ipywidgets.Box):  # type: ignore[misc]
    """A part of the workbench. Alone it has a state of its own, and a header. Closing it closes every widget in it."""

    def __init__(self, name: str, target: Target | str, state: State | None) -> None:
        self._is_alone, self._state = state is None, state or State(target)
        super().__init__(_dom_classes=["ls-view", name])
        self._closing: list[Callable[[], object]] = [self.layout.close]
        self._renderers: list[Callable[[], object]] = []
        self._quiet, self._drawn = Quiet(), Drawn()
        self.in_sight = True
        """False under another tab, where work that only this view needs can wait."""

    @property
    def target(self) -> str:
        """The name of the target that the verdicts are for."""
        return self._state.target.name

    @target.setter
    def target(self, target: Target | str) -> None:
        self._state.choose(target=target)

    def refresh(self) -> None:
        """Judges anew, as is needed after changing a registered backend in place."""
        self._state.refresh()

    def _arrange(self, title: str, *children: Any, in_header: tuple[Any, ...] = ()) -> None:
        """Puts the view together, and draws it now and after each change of the state."""
        if self._is_alone:
            header = Header(self._state, title, *in_header)
            self._renderers.append(header.render)
            children = (make(Stylesheet, "ls-frame"), header.widget, *children)
        self.children = children
        self._renderers.append(self._render)
        for render in self._renderers:
            self._state.subscribe(render)

    def _render(self) -> None:
        """Draws the state. It is called often, so it skips what `_drawn` says is unchanged."""
        raise NotImplementedError

    def close(self) -> None:
        if self.comm is not None:
            for render in self._renderers:
                self._state.unsubscribe(render)
            for close in self._closing:
                close()
            for child in self.children:
                close_tree(child)
        super().close()

    def __del__(self) -> None:
        """ipywidgets holds a widget until it is closed, so this comes only after that or as Python exits."""

    def __repr__(self) -> str:
        return f"<layerscope {type(self).__name__}: run this cell in JupyterLab to use it>"


class ViewOfModel(View):
    """A view of the open model. Alone, it has the bar that opens one."""

    def __init__(
        self, name: str, source: object, shapes: Mapping[str, object] | None, target: Target | str, state: State | None
    ) -> None:
        super().__init__(name, target, state)
        if source is not None:
            self._state.open(source, shapes)

    @property
    def model(self) -> Model | None:
        """The open model, with any fixes and new sizes. Set it to anything that `ls.load` takes."""
        return self._state.model

    @model.setter
    def model(self, source: object) -> None:
        self._state.open(source)

    def _arrange(self, title: str, *children: Any, in_header: tuple[Any, ...] = ()) -> None:
        if self._is_alone:
            self._opener = Opener(self._state)
            self._renderers.append(self._opener.render)
            children = (self._opener.widget, *children)
        super()._arrange(title, *children, in_header=in_header)
