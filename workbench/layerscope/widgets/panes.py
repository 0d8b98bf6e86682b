"""The widgets that have a script of their own. Each syncs a few plain values; the objects stay in Python."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any, Literal

import anywidget
import traitlets

from layerscope_engine.support import Status, backend_names, backends_of

from ..render.components import Card
from ..render.style import STATUS_LOOKS, backend_colour
from ..tables.grids import Backends
from .base import box, make, show, static
from .graph_layout import NODE_HEIGHT, NODE_WIDTH, lay_out


class Tabs(anywidget.AnyWidget):
    """One choice among a few names."""

    _esm = static("dom.js", "tabs.js")
    label = traitlets.Unicode().tag(sync=True)
    options = traitlets.List(traitlets.Unicode()).tag(sync=True)
    value = traitlets.Unicode().tag(sync=True)
    badges = traitlets.Dict().tag(sync=True)

    def offer(self, options: Iterable[str]) -> None:
        """The choice stays if it is among the new options."""
        with self.hold_sync():
            self.options = list(options)
            self.value = self.value if self.value in self.options else self.options[0]


def tabs(label: str, options: Iterable[str], changed: Callable[[], object], classes: str = "ls-segments") -> Any:
    names = list(options)
    widget = make(Tabs, classes, label=label, options=names, value=names[0])
    widget.observe(lambda _: changed(), "value")
    return widget


def pages(label: str, contents: Mapping[str, Any], turned: Callable[[], object] = lambda: None) -> tuple[Any, Any]:
    """Tabs, and the box that shows the chosen one's content."""

    def turn() -> None:
        for name, page in contents.items():
            show(page, name == choice.value)

    choice = tabs(label, contents, turn, "ls-tabs")
    turn()
    choice.observe(lambda _: turned(), "value")
    return choice, box("ls-stack", *contents.values())


class BackendPicker(anywidget.AnyWidget):
    """Some of the registered backends, by name."""

    _esm = static("dom.js", "backends.js")
    label = traitlets.Unicode("Backends").tag(sync=True)
    ordered = traitlets.Bool(False).tag(sync=True)
    colours = traitlets.Dict().tag(sync=True)
    value = traitlets.List(traitlets.Unicode()).tag(sync=True)

    def choose(self, backends: Backends) -> None:
        self.colours = {name: backend_colour(name) for name in backend_names()}
        self.value = [backend.name for backend in backends_of(backends)]

    def follow_registry(self) -> None:
        """Where order does not count, a backend that has been registered since is chosen too."""
        names = backend_names()
        new = [] if self.ordered else [name for name in names if name not in self.colours]
        self.choose([name for name in self.value if name in names] + new or None)


class Cards(anywidget.AnyWidget):
    """A list of cards with buttons. It is one widget however many it shows, so nothing is left to close."""

    _esm = static("dom.js", "cards.js")
    items = traitlets.List(traitlets.Dict()).tag(sync=True)

    def __init__(self, **traits: Any) -> None:
        super().__init__(**traits)
        self._actions: dict[tuple[int, str], Callable[[], object]] = {}
        self.on_msg(lambda _, click, __: self.press(click["index"], click["action"]))

    def show(self, cards: Sequence[Card]) -> None:
        self._actions = {(n, label): act for n, card in enumerate(cards) for label, act in card.actions.items()}
        self.items = [{"body": card.body, "colour": card.colour, "actions": list(card.actions)} for card in cards]

    def press(self, index: int, label: str) -> None:
        """Does nothing for a button that has gone since it was clicked."""
        if action := self._actions.get((index, label)):
            action()


@dataclass(frozen=True)
class Column:
    label: str
    kind: Literal["text", "name", "number", "share", "status"] = "text"
    """A name that is too long loses its start, and other text its end."""
    width: int = 80
    grow: float = 0
    digits: int = 0
    compact: bool = False
    """Whether a status shows only its symbol."""
    hint: str = ""


_LEGEND = {
    status.value: look._asdict() | {"severity": list(Status).index(status)} for status, look in STATUS_LOOKS.items()
}


class Table(anywidget.AnyWidget):
    """Sorts, filters and searches in the browser. `selected` is [row, column] in the order given, or None."""

    _esm = static("dom.js", "grid.js")
    label = traitlets.Unicode().tag(sync=True)
    data: Any = traitlets.Dict(default_value={"columns": [], "rows": [], "legend": {}}).tag(sync=True)
    selected = traitlets.Any(None).tag(sync=True)

    def show(self, columns: Sequence[Column], rows: Iterable[Sequence[object]]) -> None:
        """A selection that still names a cell stays."""
        listed = list(rows)
        with self.hold_sync():
            self.data = {"columns": list(map(asdict, columns)), "rows": listed, "legend": _LEGEND}
            if self.selected and not (self.selected[0] < len(listed) and self.selected[1] < len(columns)):
                self.selected = None


@dataclass(frozen=True)
class Paint:
    """How a node looks, or an entry of the legend. `strength` is how much of its colour it takes, from 0 to 1."""

    colour: str
    strength: float
    symbol: str = ""
    note: str = ""


class Graph(anywidget.AnyWidget):
    """A network with pan and zoom. `selected` is a node's number, or None."""

    _esm = static("dom.js", "graph.js")
    drawing = traitlets.Dict(default_value={"nodes": [], "edges": [], "width": 0, "height": 0}).tag(sync=True)
    paint: Any = traitlets.Dict(default_value={"nodes": [], "legend": []}).tag(sync=True)
    selected = traitlets.Any(None).tag(sync=True)

    def draw(self, labels: Sequence[tuple[str, str]], edges: Mapping[tuple[int, int], bool]) -> None:
        """Takes each node's type and name, and for each edge whether it is a copy between backends."""
        laid = lay_out(len(labels), list(edges))
        self.drawing = {
            "nodes": [[*centre, *label] for centre, label in zip(laid.centres, labels, strict=True)],
            "edges": [[*ends, bends, copy] for (ends, copy), bends in zip(edges.items(), laid.bends, strict=True)],
            "width": NODE_WIDTH,
            "height": NODE_HEIGHT,
        }

    def colour(self, nodes: Iterable[Paint], legend: Iterable[Paint]) -> None:
        self.paint = {"nodes": list(map(vars, nodes)), "legend": list(map(vars, legend))}
